//! Compiling for here and for elsewhere, and loading the result.

use runner_manifest::Digest;
use runner_sandbox::{
    ArtifactHeader, CompileError, CompileOptions, LoadError, MemoryLayout, Sandbox, cache_key,
    compile, inspect,
};

use crate::rig::{Pod, artifact, example, load};

const EMPTY: &[u8] = br#"(module (memory 1) (func (export "_start")))"#;

fn cross_compile(target: &str) -> Result<Vec<u8>, CompileError> {
    let target = Some(target.to_owned());
    compile(EMPTY, &CompileOptions { layout: MemoryLayout::Compact, target, parallel: false })
}

#[tokio::test]
async fn an_artifact_carries_its_description_and_loads_from_a_file() {
    for path in ["hello/hello.wasm", "hello-component/hello-component.wasm"] {
        let (module, layout, pod) = (example(path), MemoryLayout::detect(), Pod::new());
        let file = pod.host.root.path().join("artifact");
        std::fs::write(&file, artifact(&module, layout)).unwrap();
        let sandbox = Sandbox::new(layout, [&inspect(&module).unwrap()], 1, 1 << 20).unwrap();
        // SAFETY: it was just compiled.
        let image = unsafe { sandbox.load_trusted_file(&file, &[]) }.unwrap();
        assert_eq!(*image.info(), inspect(&module).unwrap());
        assert!(pod.prints(&image, "").await.starts_with("hello"));
    }
}

#[test]
fn an_artifact_for_another_device_is_refused() {
    let other = if cfg!(target_arch = "x86_64") { "aarch64" } else { "x86_64" };
    for (target, named) in [
        (&*format!("{other}-unknown-linux-gnu"), other),
        ("armv7-unknown-linux-gnueabihf", "pulley32"),
    ] {
        let refused = load(&cross_compile(target).unwrap(), 1, &[]).err().unwrap();
        assert!(matches!(&refused, LoadError::Mismatch(why) if why.contains(named)), "{refused}");
    }
    assert!(matches!(cross_compile("toaster"), Err(CompileError::Target { .. })));
}

#[test]
fn an_artifact_for_another_layout_is_refused() {
    let sandbox = Sandbox::new(MemoryLayout::Compact, [], 1, 1 << 20).unwrap();
    // SAFETY: it was just compiled.
    let refused = unsafe { sandbox.load_trusted(&artifact(EMPTY, MemoryLayout::Wide), &[]) };
    assert!(matches!(refused, Err(LoadError::Mismatch(why)) if why.contains("Wide")));
}

#[test]
fn a_truncated_artifact_is_damaged() {
    let whole = artifact(EMPTY, MemoryLayout::Compact);
    for part in [&whole[..0], &whole[..whole.len() - 1], &whole[whole.len() - 21..]] {
        assert!(matches!(ArtifactHeader::read(part), Err(LoadError::Damaged)));
    }
}

#[test]
fn the_cache_key_follows_the_module_and_the_layout() {
    let key = |module: &[u8], layout| cache_key(&Digest::of(module), layout);
    assert_eq!(key(b"a", MemoryLayout::Wide), key(b"a", MemoryLayout::Wide));
    assert_ne!(key(b"a", MemoryLayout::Wide), key(b"b", MemoryLayout::Wide));
    assert_ne!(key(b"a", MemoryLayout::Wide), key(b"a", MemoryLayout::Compact));
}
