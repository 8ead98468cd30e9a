//! An executor in a temporary folder, with the `tool` guest loaded.

use std::collections::VecDeque;
use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::sync::{Arc, LazyLock};
use std::time::Duration;

use runner_executor::*;
use runner_manifest::{PodIdentity, Reason};
use runner_sandbox::{CompileOptions, MemoryLayout};
use serde_json::{Value, json};
use tempfile::TempDir;

/// Only a hang takes this long.
const PATIENCE: Duration = Duration::from_secs(1000);

static TOOL: LazyLock<Vec<u8>> = LazyLock::new(|| {
    let module =
        std::fs::read(concat!(env!("CARGO_MANIFEST_DIR"), "/../../guest-examples/tool/tool.wasm"))
            .unwrap();
    runner_sandbox::compile(
        &module,
        &CompileOptions { layout: MemoryLayout::detect(), target: None, parallel: false },
    )
    .unwrap()
});

#[derive(Clone, Copy, Debug)]
pub enum Mode {
    InProcess,
    Workers,
}

pub const MODES: [Mode; 2] = [Mode::InProcess, Mode::Workers];

pub struct Rig {
    pub executor: Executor,
    reports: Reports,
    received: VecDeque<Report>,
    groups: GroupId,
    pub held: Vec<GroupId>,
    pub folder: Arc<TempDir>,
}

/// All that was reported of one pod.
#[derive(Debug, Default)]
pub struct Ended {
    pub succeeded: bool,
    pub stdout: String,
    pub stderr: String,
    /// Both streams.
    pub log: String,
    pub last: Option<Termination>,
    pub failure: Option<PodFailure>,
    /// Each report in a few words.
    pub story: Vec<String>,
}

impl Ended {
    pub fn reason(&self) -> Reason {
        self.last.as_ref().expect("a container ended last").reason
    }

    /// The stdout of a pod that must have succeeded.
    #[track_caller]
    pub fn output(self) -> String {
        assert!(self.succeeded, "{self:#?}");
        self.stdout
    }

    /// The message of a pod that must not have started.
    #[track_caller]
    pub fn start_error(self) -> String {
        assert_eq!((self.succeeded, self.reason()), (false, Reason::StartError), "{self:#?}");
        self.last.unwrap().message
    }

    fn hear(&mut self, output: &Output) {
        self.stdout += str::from_utf8(&output.stdout).unwrap();
        self.stderr += str::from_utf8(&output.stderr).unwrap();
        self.log += str::from_utf8(&[&output.stdout[..], &output.stderr].concat()).unwrap();
    }
}

/// A container that runs `tool` on the words of `script`.
pub fn tool(script: &str) -> Value {
    json!({"name": "main", "image": "tool", "args": script.split(' ').collect::<Vec<_>>()})
}

/// `base` with the fields of `more`.
pub fn with(mut base: Value, more: Value) -> Value {
    base.as_object_mut().unwrap().extend(more.as_object().unwrap().clone());
    base
}

/// A pod spec with one container, which is not restarted.
pub fn pod_of(container: Value) -> Value {
    json!({"restartPolicy": "Never", "containers": [container]})
}

pub fn start(group: GroupId, pod: PodId) -> Command {
    start_on(group, pod, None)
}

/// Starts a pod whose index is its id.
pub fn start_on(group: GroupId, pod: PodId, input: Option<OsString>) -> Command {
    let identity = PodIdentity {
        name: format!("job-{pod}-abcde"),
        uid: 1,
        index: pod.try_into().ok(),
        index_failures: None,
    };
    Command::Start {
        group,
        pod,
        identity,
        input,
        restarts: 0,
        delay: Duration::ZERO,
        isolate: false,
    }
}

/// Every file under `folder`, as `path=contents`, and every empty folder, as `path/`.
pub fn tree(folder: &Path) -> Vec<String> {
    let mut found = Vec::new();
    for entry in folder.read_dir().unwrap().map(Result::unwrap) {
        let name = entry.file_name().to_string_lossy().into_owned();
        if !entry.file_type().unwrap().is_dir() {
            found.push(format!("{name}={}", std::fs::read_to_string(entry.path()).unwrap()));
            continue;
        }
        let inside = tree(&entry.path());
        found.extend(inside.is_empty().then(|| format!("{name}/")));
        found.extend(inside.into_iter().map(|path| format!("{name}/{path}")));
    }
    found.sort();
    found
}

pub async fn eventually(mut condition: impl FnMut() -> bool) {
    let waiting = async {
        while !condition() {
            tokio::time::sleep(Duration::from_millis(5)).await;
        }
    };
    tokio::time::timeout(Duration::from_secs(60), waiting).await.expect("the condition comes true");
}

impl Rig {
    pub fn new(mode: Mode) -> Self {
        Self::configured(mode, Arc::new(tempfile::tempdir().unwrap()), |_| {})
    }

    pub fn configured(mode: Mode, folder: Arc<TempDir>, adjust: impl FnOnce(&mut Config)) -> Self {
        let path = |name| folder.path().join(name);
        let mut config = Config {
            cache_dir: Some(path("cache")),
            scratch_dir: Some(path("scratch")),
            ..Config::default()
        };
        if let Mode::Workers = mode {
            // A name of its own tells this rig's children from those of other tests.
            let program = path("program");
            if !program.exists() {
                std::os::unix::fs::symlink(std::env::current_exe().unwrap(), &program).unwrap();
            }
            config.isolation = Isolation::Workers { program, walls_required: false };
        }
        adjust(&mut config);
        let (executor, reports) = Executor::new(config).unwrap();
        Self { executor, reports, received: VecDeque::new(), groups: 0, held: Vec::new(), folder }
    }

    pub fn path(&self, relative: impl AsRef<Path>) -> PathBuf {
        self.folder.path().join(relative)
    }

    pub fn host_path(&self, relative: &str) -> HostPath {
        HostPath::new(self.folder.path(), relative)
    }

    pub fn write(&self, relative: impl AsRef<Path>, text: &str) {
        let path = self.path(relative);
        std::fs::create_dir_all(path.parent().unwrap()).unwrap();
        std::fs::write(path, text).unwrap();
    }

    /// A template for `spec`, whose host paths are relative to the rig's folder.
    pub fn template(&self, spec: Value) -> PodTemplate {
        // SAFETY: this process compiled it.
        let (digest, info) = unsafe { self.executor.modules().add_precompiled(&TOOL) }.unwrap();
        let image = Image {
            digest,
            info,
            name: "tool".into(),
            env: Default::default(),
            data: Default::default(),
        };
        let spec: runner_manifest::PodSpec = serde_json::from_value(spec).unwrap();
        let host_volumes = spec
            .volumes
            .iter()
            .filter_map(|it| Some((it.name.clone(), self.host_path(&it.host_path.as_ref()?.path))));
        PodTemplate {
            host_volumes: host_volumes.collect(),
            spec,
            images: [("tool".into(), image)].into(),
            restart_delay: Duration::from_secs(10),
            ..PodTemplate::default()
        }
    }

    pub fn open(&mut self, template: PodTemplate, pods_max: u32) -> GroupId {
        self.groups += 1;
        self.executor.send([Command::Open {
            group: self.groups,
            template: Arc::new(template),
            pods_max,
        }]);
        self.groups
    }

    /// Opens a group for `spec` and starts its pod 0.
    pub fn launch(&mut self, spec: Value) -> GroupId {
        let group = self.open(self.template(spec), 1);
        self.executor.send([start(group, 0)]);
        group
    }

    /// Runs one pod to its end.
    pub async fn run(&mut self, template: PodTemplate) -> Ended {
        self.run_on(template, None).await
    }

    pub async fn run_on(&mut self, template: PodTemplate, input: Option<OsString>) -> Ended {
        let group = self.open(template, 1);
        self.executor.send([start_on(group, 0, input)]);
        let ended = self.ended().await;
        self.executor.send([Command::Close { group }]);
        ended
    }

    pub async fn run_spec(&mut self, spec: Value) -> Ended {
        self.run(self.template(spec)).await
    }

    pub async fn next_of_any_kind(&mut self) -> Report {
        if self.received.is_empty() {
            self.received.extend(
                tokio::time::timeout(
                    PATIENCE,
                    std::future::poll_fn(|cx| self.reports.poll_recv(cx, &self.held)),
                )
                .await
                .expect("a report comes"),
            );
        }
        self.received.pop_front().expect("no batch is empty")
    }

    /// The next report about a pod.
    pub async fn next(&mut self) -> Report {
        loop {
            let report = self.next_of_any_kind().await;
            if report.pod().is_some() {
                return report;
            }
        }
    }

    /// Gathers reports until a pod ends.
    pub async fn ended(&mut self) -> Ended {
        let mut ended = Ended::default();
        let tell = |end: &ContainerEnd| format!("{} {:?}", end.container, end.termination.reason);
        loop {
            match self.next().await {
                Report::Output { output, .. } => ended.hear(&output),
                Report::ContainerStarted { container, restarts, .. } => {
                    ended.story.push(format!("{container} starts #{restarts}"))
                }
                Report::ContainerEnded { end, restart_in, .. } => {
                    ended.hear(&end.output);
                    ended.story.push(
                        tell(&end)
                            + &restart_in
                                .map(|delay| format!(", again in {delay:?}"))
                                .unwrap_or_default(),
                    );
                }
                Report::PodEnded { succeeded, last, failure, .. } => {
                    last.iter().for_each(|end| ended.hear(&end.output));
                    ended
                        .story
                        .push(format!("end: {}", last.as_ref().map_or("none ran".into(), tell)));
                    return Ended {
                        succeeded,
                        last: last.map(|end| end.termination),
                        failure: failure.map(|it| *it),
                        ..ended
                    };
                }
                other => panic!("unexpected {other:?}"),
            }
        }
    }

    /// The message of the next report, which must be of a lost pod, and whether that is suspect.
    pub async fn lost(&mut self) -> (String, bool) {
        match self.next().await {
            Report::PodLost { message, suspect, .. } => (message, suspect),
            other => panic!("unexpected {other:?}"),
        }
    }

    /// The ids of this rig's child processes.
    #[cfg(target_os = "linux")]
    pub fn children(&self) -> Vec<rustix::process::Pid> {
        let program = self.path("program").into_os_string().into_encoded_bytes();
        let processes = Path::new("/proc").read_dir().unwrap().map(Result::unwrap);
        let ours = processes.filter(|it| {
            std::fs::read(it.path().join("cmdline")).is_ok_and(|line| line.starts_with(&program))
        });
        ours.filter_map(|it| rustix::process::Pid::from_raw(it.file_name().to_str()?.parse().ok()?))
            .collect()
    }

    /// The children that have run pods, as opposed to a spare.
    #[cfg(target_os = "linux")]
    pub fn workers(&self) -> Vec<rustix::process::Pid> {
        let has_scratch = |pid: &rustix::process::Pid| {
            let descriptors =
                Path::new(&format!("/proc/{pid}/fd")).read_dir().into_iter().flatten().flatten();
            descriptors
                .filter_map(|it| it.path().read_link().ok())
                .any(|target| target.starts_with(self.path("scratch")))
        };
        self.children().into_iter().filter(has_scratch).collect()
    }
}
