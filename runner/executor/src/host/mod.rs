//! Turns commands into running pods, in whichever process runs them.

mod group;
mod shared;

use std::io;
use std::sync::{Arc, Weak};

use cap_std::fs::Dir;
use runner_manifest::{Digest, Reason};
use runner_sandbox::HostFunctions;
use rustc_hash::FxHashMap;
use rustix::io::Errno;
use tokio_util::task::TaskTracker;

pub(crate) use self::group::Group;
pub(crate) use self::shared::{Instances, ShareKey, Shared};
use crate::files::grants::OpenGrants;
use crate::message::{Command, ContainerEnd, GroupId, Output, PodId, Report, Termination, Walls};
use crate::modules::Code;
use crate::outbox::Outbox;
use crate::pod::Pod;
use crate::template::{HostPath, PodTemplate};

/// What differs between a worker and the caller's own process.
pub(crate) trait Site: Send + Sync {
    fn code(&self, digest: &Digest) -> Option<Code>;

    fn host_functions(&self) -> &[HostFunctions];

    /// The folder to make scratch folders in.
    fn scratch_folder(&self) -> io::Result<Arc<Dir>>;

    /// How the names of staging folders in `output` begin.
    fn staging_prefix(&self, output: &HostPath) -> io::Result<String>;

    /// Gives up all host files but `grants`, if this process is one that can. Called before guest code runs.
    fn confine(&self, grants: &OpenGrants) -> Result<Option<Walls>, Fault>;
}

/// Why a pod or container did not run.
#[derive(Debug)]
pub(crate) enum Fault {
    /// What it asks for cannot be given. It fails with [`Reason::StartError`].
    Pod(String),
    /// The host is at fault. The pod is lost.
    Host(String),
}

impl Fault {
    /// Blames the host for `error` if it has run out of something, and else the pod.
    pub fn of_io(error: &io::Error, message: impl ToString) -> Self {
        match Errno::from_io_error(error) {
            Some(Errno::NOSPC | Errno::DQUOT | Errno::NOMEM | Errno::MFILE | Errno::NFILE) => {
                Self::Host(message.to_string())
            }
            _ => Self::Pod(message.to_string()),
        }
    }

    pub fn not_compiled(digest: &Digest) -> Self {
        Self::Host(format!("the compiled code of {digest} is not in the cache"))
    }

    /// The last report of a pod that this kept from starting.
    pub fn into_report(self, group: GroupId, pod: PodId) -> Report {
        match self {
            Self::Host(message) => Report::PodLost { group, pod, message, suspect: false },
            Self::Pod(message) => {
                let termination = Termination::start_error(message);
                let last =
                    Some(ContainerEnd { container: 0, termination, output: Output::default() });
                Report::PodEnded { group, pod, succeeded: false, last, failure: None }
            }
        }
    }

    pub fn no_scratch_space(error: io::Error) -> Self {
        Self::Host(format!("cannot write to the scratch folder: {error}"))
    }

    pub fn group_not_open() -> Self {
        Self::Host("the pod's group is not open".into())
    }
}

/// What all pods of a host use.
pub(crate) struct Services {
    pub site: Arc<dyn Site>,
    pub outbox: Outbox,
    /// Work on files that is too long for a thread that runs pods.
    pub chores: TaskTracker,
}

/// The open groups of one process.
pub(crate) struct Host {
    services: Arc<Services>,
    groups: FxHashMap<GroupId, Arc<Group>>,
    shared: FxHashMap<ShareKey, Weak<Shared>>,
    /// What the group that closed last had, for a next one like it.
    lingering: Option<Arc<Shared>>,
}

impl Host {
    pub fn new(services: Arc<Services>) -> Self {
        Self {
            services,
            groups: FxHashMap::default(),
            shared: FxHashMap::default(),
            lingering: None,
        }
    }

    /// Carries out `command`. A pod that it starts is for the caller to run.
    pub fn apply(&mut self, command: Command) -> Option<Pod> {
        match command {
            Command::Open { group, template, pods_max } => self.open(group, template, pods_max),
            Command::Resize { group, pods_max } => self.groups.get(&group)?.resize(pods_max),
            Command::Stop { group, pod, reason } => self.groups.get(&group)?.stop(pod, reason),
            Command::Close { group } => self.close(group),
            Command::Start { group, pod, identity, input, restarts, delay, isolate: _ } => {
                if let Some(group) = self.groups.get(&group) {
                    return Some(Pod {
                        stop: group.enlist(pod),
                        group: group.clone(),
                        id: pod,
                        identity,
                        input,
                        restarts,
                        delay,
                    });
                }
                self.services.outbox.push(Fault::group_not_open().into_report(group, pod));
            }
        }
        None
    }

    fn open(&mut self, id: GroupId, template: Arc<PodTemplate>, pods_max: u32) {
        let key = ShareKey::of(&template);
        let shared = self.shared.get(&key).and_then(Weak::upgrade).unwrap_or_else(|| {
            if self.shared.len() == self.shared.capacity() {
                self.shared.retain(|_, shared| shared.strong_count() > 0);
            }
            let shared = Arc::new(Shared::new(key.clone()));
            self.shared.insert(key, Arc::downgrade(&shared));
            shared
        });
        self.groups.insert(
            id,
            Arc::new(Group::new(id, template, pods_max, shared, self.services.clone())),
        );
    }

    fn close(&mut self, id: GroupId) {
        if let Some(group) = self.groups.remove(&id) {
            group.stop_all(Reason::Stopped);
            self.lingering = Some(group.shared.clone());
        }
    }

    /// Frees the instance pool that was kept for a group that did not come.
    pub fn stop_lingering(&mut self) {
        self.lingering = None;
    }

    pub fn close_all(&mut self) {
        self.groups.drain().for_each(|(_, group)| group.stop_all(Reason::Stopped));
        self.stop_lingering();
    }
}
