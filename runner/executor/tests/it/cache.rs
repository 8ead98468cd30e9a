//! Compiling, and the code cache.

use std::os::unix::fs::{FileExt, PermissionsExt};
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use runner_executor::*;
use runner_manifest::Digest;

use crate::rig::*;

const PLENTY: u64 = 1 << 30;

fn exits_with(code: u8) -> Bytes {
    let import = r#"(import "wasi_snapshot_preview1" "proc_exit" (func $exit (param i32)))"#;
    format!(r#"(module {import} (memory (export "memory") 1) (func (export "_start") (call $exit (i32.const {code}))))"#).into()
}

/// A small module whose one function takes a compiler much time and memory.
fn costly() -> Bytes {
    let body =
        "(loop (local.set 0 (i32.load (local.get 0))) (br_if 0 (local.get 0)))".repeat(30_000);
    format!(r#"(module (memory (export "memory") 1) (func (export "_start") (local i32) {body}))"#)
        .into()
}

async fn compile(rig: &Rig, module: &Bytes, memory_bytes_max: u64) -> Result<Digest, CompileError> {
    let digest = Digest::of(module);
    rig.executor
        .modules()
        .compile(&digest, ModuleSource::Bytes(module.clone()), memory_bytes_max)
        .await
        .map(|()| digest)
}

fn template_of(rig: &Rig, module: &Bytes) -> PodTemplate {
    let mut template = rig.template(pod_of(tool("")));
    let image = template.images.get_mut("tool").unwrap();
    (image.digest, image.info) = (Digest::of(module), runner_sandbox::inspect(module).unwrap());
    template
}

fn cache_files(rig: &Rig) -> Vec<PathBuf> {
    rig.path("cache").read_dir().unwrap().map(|entry| entry.unwrap().path()).collect()
}

#[tokio::test]
async fn compiled_code_is_private_and_outlives_the_executor() {
    for mode in MODES {
        let (first, module) = (Rig::new(mode), exits_with(7));
        let (one, other) =
            tokio::join!(compile(&first, &module, PLENTY), compile(&first, &module, PLENTY));
        assert_eq!((one.unwrap(), cache_files(&first).len()), (other.unwrap(), 1));
        assert_eq!(first.path("cache").metadata().unwrap().permissions().mode() & 0o777, 0o700);
        first.executor.shutdown().await;

        let mut second = Rig::configured(mode, first.folder.clone(), |_| {});
        assert!(!second.executor.modules().is_compiled(&Digest::of(&module)));
        assert!(second.executor.modules().load_cached(&Digest::of(&module)).await);
        assert_eq!(second.run(template_of(&second, &module)).await.last.unwrap().exit_code, 7);
    }
}

#[tokio::test]
async fn without_folders_an_executor_still_compiles_and_runs() {
    for mode in MODES {
        let folder = Arc::new(tempfile::tempdir().unwrap());
        let mut rig = Rig::configured(mode, folder, |config| {
            (config.cache_dir, config.scratch_dir) = (None, None)
        });
        compile(&rig, &exits_with(7), PLENTY).await.unwrap();
        assert_eq!(rig.run(template_of(&rig, &exits_with(7))).await.last.unwrap().exit_code, 7);
        assert_eq!(rig.run_spec(pod_of(tool("write /tmp/f x ; cat /tmp/f"))).await.output(), "x");
        rig.executor.shutdown().await;
    }
}

#[tokio::test]
async fn a_damaged_entry_is_never_run_and_is_compiled_again() {
    for mode in MODES {
        let (mut rig, module) = (Rig::new(mode), exits_with(7));
        let digest = compile(&rig, &module, PLENTY).await.unwrap();
        let entry = std::fs::File::options().write(true).open(&cache_files(&rig)[0]).unwrap();
        entry.write_all_at(b"damage", 4096).unwrap();
        // On a coarse clock, the write alone may leave the file's time as it was.
        entry.set_modified(std::time::UNIX_EPOCH).unwrap();
        assert!(!rig.executor.modules().load_cached(&digest).await);

        let group = rig.open(template_of(&rig, &module), 1);
        rig.executor.send([start(group, 0)]);
        assert_eq!(
            rig.lost().await,
            (format!("the compiled code of {digest} is not in the cache"), false)
        );
        compile(&rig, &module, PLENTY).await.unwrap();
        rig.executor.send([start(group, 1)]);
        assert_eq!(rig.ended().await.last.unwrap().exit_code, 7);
    }
}

#[tokio::test]
async fn a_full_cache_drops_old_code_but_not_that_of_an_open_group() {
    for mode in MODES {
        let mut rig = Rig::configured(mode, Arc::new(tempfile::tempdir().unwrap()), |config| {
            config.cache_bytes_max = 1
        });
        rig.open(template_of(&rig, &exits_with(0)), 1);
        let mut digests = Vec::new();
        for code in 0..4 {
            digests.push(compile(&rig, &exits_with(code), PLENTY).await.unwrap());
        }
        let kept: Vec<_> =
            digests.iter().map(|digest| rig.executor.modules().is_compiled(digest)).collect();
        assert_eq!((&kept[..], cache_files(&rig).len()), (&[true, false, false, true][..], 2));
    }
}

#[tokio::test]
async fn a_bad_or_swapped_module_is_invalid_and_a_missing_file_is_the_hosts_fault() {
    for mode in MODES {
        let rig = Rig::new(mode);
        let no_entry = compile(&rig, &"(module)".into(), PLENTY).await;
        assert!(
            matches!(&no_entry, Err(CompileError::Invalid(message)) if message.contains("_start")),
            "{no_entry:?}"
        );
        let (modules, digest) = (rig.executor.modules(), Digest::of(&exits_with(0)));
        let swapped = modules.compile(&digest, ModuleSource::Bytes(exits_with(1)), PLENTY).await;
        assert!(
            matches!(&swapped, Err(CompileError::Invalid(message)) if message.contains("damaged")),
            "{swapped:?}"
        );
        let missing =
            modules.compile(&digest, ModuleSource::File(rig.path("absent")), PLENTY).await;
        assert!(matches!(missing, Err(CompileError::Host(_))), "{missing:?}");
        assert_eq!(cache_files(&rig).len(), 0);
    }
}

#[cfg(target_os = "linux")]
#[tokio::test]
async fn a_compiler_stops_at_its_limit_of_memory() {
    let (rig, memory_bytes_max) = (Rig::new(Mode::Workers), 16 << 20);
    assert_eq!(
        compile(&rig, &costly(), memory_bytes_max).await,
        Err(CompileError::OutOfMemory { memory_bytes_max })
    );
    assert_eq!(cache_files(&rig).len(), 0);
}

#[tokio::test]
async fn a_compiler_stops_at_its_limit_of_time() {
    let time_max = Duration::from_millis(20);
    let rig = Rig::configured(Mode::Workers, Arc::new(tempfile::tempdir().unwrap()), |config| {
        config.compile_time_max = time_max
    });
    assert_eq!(compile(&rig, &costly(), PLENTY).await, Err(CompileError::TimedOut { time_max }));
    assert_eq!(cache_files(&rig).len(), 0);
}

#[tokio::test]
async fn inspecting_gives_the_same_before_and_after_compiling() {
    for mode in MODES {
        let rig = Rig::new(mode);
        let inspect = async |module: Bytes| {
            let modules = rig.executor.modules().clone();
            tokio::task::spawn_blocking(move || modules.inspect(&Digest::of(&module), &module))
                .await
                .unwrap()
        };
        let expected = Ok(runner_sandbox::inspect(&exits_with(0)).unwrap());
        assert_eq!(inspect(exits_with(0)).await, expected);
        compile(&rig, &exits_with(0), PLENTY).await.unwrap();
        assert_eq!(inspect(exits_with(0)).await, expected);
        let refusal = runner_sandbox::inspect(b"text").unwrap_err().to_string();
        assert_eq!(inspect("text".into()).await, Err(CompileError::Invalid(refusal)));
        assert_eq!(cache_files(&rig).len(), 1);
    }
}
