//! Runs pods as tasks on the caller's runtime.

use std::io;
use std::path::PathBuf;
use std::sync::{Arc, Mutex};
use std::task::{Context, Poll};
use std::time::Duration;

use cap_std::ambient_authority;
use cap_std::fs::Dir;
use runner_manifest::Digest;
use runner_sandbox::HostFunctions;
use rustc_hash::FxHashMap;
use tokio::runtime::Handle;
use tokio_util::task::{AbortOnDropHandle, TaskTracker};

use crate::executor::SetupError;
use crate::files::grants::OpenGrants;
use crate::files::workspace::{ScratchRoot, Workspace};
use crate::host::{Fault, Host, Services, Site};
use crate::lock;
use crate::message::{Command, GroupId, Report, Walls};
use crate::modules::{Code, Modules, Pins};
use crate::outbox::Outbox;
use crate::template::HostPath;

/// How long an instance pool is kept after its last group has closed.
const LINGER: Duration = Duration::from_secs(1);

pub(crate) struct InProcess {
    host: Arc<Mutex<Host>>,
    services: Arc<Services>,
    site: Arc<OwnProcess>,
    pins: Mutex<FxHashMap<GroupId, Pins>>,
    linger_timer: Mutex<Option<AbortOnDropHandle<()>>>,
    runtime: Handle,
}

impl InProcess {
    pub fn new(
        modules: Modules,
        scratch_dir: Option<PathBuf>,
        host_functions: Vec<HostFunctions>,
    ) -> Result<Self, SetupError> {
        let chores = TaskTracker::new();
        let workspace = Mutex::new(Some(Workspace::new(ScratchRoot::new(scratch_dir, &chores)?)));
        let site = Arc::new(OwnProcess { modules, host_functions, workspace });
        let services = Arc::new(Services { site: site.clone(), outbox: Outbox::default(), chores });
        let host = Arc::new(Mutex::new(Host::new(services.clone())));
        Ok(Self {
            host,
            services,
            site,
            pins: Mutex::default(),
            linger_timer: Mutex::default(),
            runtime: Handle::current(),
        })
    }

    pub fn send(&self, commands: impl IntoIterator<Item = Command>) {
        let mut host = lock(&self.host);
        for command in commands {
            match &command {
                Command::Open { group, template, .. } => {
                    drop(lock(&self.pins).insert(*group, self.site.modules.pin(template)))
                }
                Command::Close { group } => self.closing(*group),
                _ => {}
            }
            if let Some(pod) = host.apply(command) {
                self.services.chores.spawn_on(pod.run(), &self.runtime);
            }
        }
    }

    fn closing(&self, group: GroupId) {
        lock(&self.pins).remove(&group);
        let host = Arc::downgrade(&self.host);
        let timer = self.runtime.spawn(async move {
            tokio::time::sleep(LINGER).await;
            if let Some(host) = host.upgrade() {
                lock(&host).stop_lingering();
            }
        });
        *lock(&self.linger_timer) = Some(AbortOnDropHandle::new(timer));
    }

    pub fn poll_reports(&self, cx: &mut Context<'_>) -> Poll<Vec<Report>> {
        self.services.outbox.poll_take(cx)
    }

    pub async fn shutdown(&self) {
        lock(&self.host).close_all();
        let chores = &self.services.chores;
        chores.close();
        chores.wait().await;
        let workspace = lock(&self.site.workspace).take();
        if let Some(workspace) = workspace.filter(|workspace| !workspace.is_unused()) {
            chores.spawn_blocking(|| drop(workspace));
            chores.wait().await;
        }
    }
}

impl Drop for InProcess {
    fn drop(&mut self) {
        lock(&self.host).close_all();
    }
}

struct OwnProcess {
    modules: Modules,
    host_functions: Vec<HostFunctions>,
    /// `None` after a shutdown.
    workspace: Mutex<Option<Workspace>>,
}

impl OwnProcess {
    fn with_workspace<T>(&self, action: impl FnOnce(&Workspace) -> io::Result<T>) -> io::Result<T> {
        action(
            lock(&self.workspace)
                .as_ref()
                .ok_or_else(|| io::Error::other("the executor has shut down"))?,
        )
    }
}

impl Site for OwnProcess {
    fn code(&self, digest: &Digest) -> Option<Code> {
        self.modules.code(digest)
    }

    fn host_functions(&self) -> &[HostFunctions] {
        &self.host_functions
    }

    fn scratch_folder(&self) -> io::Result<Arc<Dir>> {
        Dir::open_ambient_dir(self.with_workspace(Workspace::scratch_folder)?, ambient_authority())
            .map(Arc::new)
    }

    fn staging_prefix(&self, output: &HostPath) -> io::Result<String> {
        self.with_workspace(|workspace| workspace.staging_prefix(output))
    }

    fn confine(&self, _grants: &OpenGrants) -> Result<Option<Walls>, Fault> {
        Ok(None)
    }
}
