//! Compiles guests and runs them in a throwaway pod.

use std::io;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::sync::{Arc, LazyLock, Mutex};
use std::task::{Context, Poll, Waker};

use cap_std::fs::Dir;
use runner_sandbox::{
    Access, ArtifactHeader, CompileOptions, Container, Ending, HostFunctions, Image, Limits,
    LoadError, MemoryLayout, Mount, Mounts, Output, Sandbox, Scratch, Source, Stop, Storage,
    Stream, compile,
};
use tempfile::TempDir;

pub static TOOL: LazyLock<Image> = LazyLock::new(|| image(&example("tool/tool.wasm")));

/// The same program as a module and as a component.
pub static HOSTILE: LazyLock<[Image; 2]> = LazyLock::new(|| {
    ["hostile/hostile.wasm", "hostile/hostile-component.wasm"].map(|path| image(&example(path)))
});

pub fn example(path: &str) -> Vec<u8> {
    let examples = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../guest-examples");
    std::fs::read(examples.join(path)).unwrap()
}

pub fn artifact(module: &[u8], layout: MemoryLayout) -> Vec<u8> {
    compile(module, &CompileOptions { layout, target: None, parallel: false }).unwrap()
}

pub fn load(artifact: &[u8], live: u32, granted: &[HostFunctions]) -> Result<Image, LoadError> {
    let header = ArtifactHeader::read(artifact)?;
    let sandbox = Sandbox::new(header.layout, [&header.info], live, 8 << 20).unwrap();
    // SAFETY: the tests pass only what `compile` returned.
    unsafe { sandbox.load_trusted(artifact, granted) }
}

pub fn image(module: &[u8]) -> Image {
    load(&artifact(module, MemoryLayout::detect()), 64, &[]).unwrap()
}

pub fn open(folder: &Path) -> Arc<Dir> {
    Arc::new(Dir::open_ambient_dir(folder, cap_std::ambient_authority()).unwrap())
}

/// Output and scratch space.
pub struct Host {
    pub root: TempDir,
    pub stdout: Mutex<Vec<u8>>,
    pub stderr: Mutex<Vec<u8>>,
    pub volumes_opened: Mutex<Vec<String>>,
    pub full: AtomicBool,
    pub waiting: Mutex<Option<Waker>>,
}

impl Output for Host {
    fn poll_ready(&self, context: &mut Context<'_>) -> Poll<()> {
        if !self.full.load(SeqCst) {
            return Poll::Ready(());
        }
        *self.waiting.lock().unwrap() = Some(context.waker().clone());
        Poll::Pending
    }

    fn write(&self, stream: Stream, bytes: &[u8]) {
        let kept = if stream == Stream::Stdout { &self.stdout } else { &self.stderr };
        kept.lock().unwrap().extend(bytes);
    }
}

impl Scratch for Host {
    fn open(&self, volume: &str) -> io::Result<Arc<Dir>> {
        self.volumes_opened.lock().unwrap().push(volume.to_owned());
        let folder = self.root.path().join(volume);
        std::fs::create_dir_all(&folder)?;
        Ok(open(&folder))
    }
}

pub struct Pod {
    pub host: Arc<Host>,
    pub container: Container,
}

impl Pod {
    pub fn new() -> Self {
        let host = Arc::new(Host {
            root: TempDir::new().unwrap(),
            stdout: Mutex::default(),
            stderr: Mutex::default(),
            volumes_opened: Mutex::default(),
            full: false.into(),
            waiting: Mutex::default(),
        });
        let container = Container {
            args: Default::default(),
            env: Default::default(),
            working_dir: None,
            stdin: None,
            mounts: Mounts::default(),
            own_mounts: Vec::new(),
            scratch: host.clone(),
            limits: Limits { fuel: Some(10_000_000_000), memory_bytes: 16 << 20, cpu_millis: None },
            storage: Storage::new(1 << 20),
            output: host.clone(),
            stop: Stop::default(),
        };
        Self { host, container }
    }

    pub fn mount(&mut self, path: &str, source: Source, access: Access) {
        self.container.own_mounts.push(Mount::new(path, source, access).unwrap());
    }

    /// Mounts a new host folder that holds `note`, and lies beside a file `secret`.
    pub fn mount_folder(&mut self, name: &str, access: Access) -> PathBuf {
        let folder = self.host.root.path().join(name);
        std::fs::create_dir_all(&folder).unwrap();
        std::fs::write(folder.join("note"), "a note").unwrap();
        std::fs::write(folder.join("../secret"), "a secret").unwrap();
        self.mount(name, Source::Folder(open(&folder)), access);
        folder
    }

    pub fn with_args(&self, line: &str) -> Container {
        let args = ["guest"].into_iter().chain(line.split_whitespace()).collect();
        Container { args, ..self.container.clone() }
    }

    pub async fn run(&self, image: &Image, line: &str) -> Ending {
        image.run(self.with_args(line)).await.unwrap()
    }

    /// What a run prints, on stdout and then on stderr.
    pub async fn prints(&self, image: &Image, line: &str) -> String {
        let ending = self.run(image, line).await;
        assert_ne!(ending.reason, runner_manifest::Reason::Trap, "{}", ending.message);
        let kept = [&self.host.stdout, &self.host.stderr];
        String::from_utf8(kept.map(|bytes| std::mem::take(&mut *bytes.lock().unwrap())).concat())
            .unwrap()
    }

    /// Runs the hostile guest's `steps` in one go, and checks how each is answered. Gives the output.
    pub async fn expect(&self, image: &Image, steps: &[(&str, &str)]) -> String {
        let line = steps.iter().map(|(step, _)| *step).collect::<Vec<_>>().join(" ; ");
        let printed = self.prints(image, &line).await;
        let answers = printed.lines().filter_map(|line| Some(line.split_once(": ")?.1));
        let actual: Vec<_> = steps.iter().map(|(step, _)| *step).zip(answers).collect();
        assert_eq!(actual, steps, "as a {:?}", image.info().kind);
        printed
    }
}
