//! The worker process: commands come on stdin, and reports leave on stdout.
//!
//! Waking another thread costs more than a small pod does. So the thread that reads a command runs
//! the pod's first time slice itself, for as long as pods turn out to be small.

use std::fs::File;
use std::future::poll_fn;
use std::io::{self, Write};
use std::num::NonZero;
use std::os::fd::{AsFd, OwnedFd};
use std::path::PathBuf;
use std::pin::Pin;
use std::sync::atomic::{AtomicU8, Ordering::Relaxed};
use std::sync::{Arc, OnceLock};
use std::task::{Context, Poll, Waker};
use std::time::{Duration, Instant};

use cap_std::ambient_authority;
use cap_std::fs::Dir;
use runner_manifest::Digest;
use runner_sandbox::{Access, HostFunctions};
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
use serde::{Deserialize, Serialize};
use tokio_util::task::TaskTracker;

use super::threads::Threads;
use super::wire::{Message, Reader, Writer};
use crate::files::grants::OpenGrants;
use crate::host::{Fault, Host, Services, Site};
use crate::message::Walls;
use crate::modules::{Artifact, Code};
use crate::outbox::Outbox;
use crate::platform;
use crate::pod::Pod;
use crate::template::{HostPath, any_path};

/// Enough for a thousand containers that each hold all the descriptors they may.
const DESCRIPTORS_MAX: u64 = 1 << 19;
/// A pod that ends within this time is small.
const SMALL_POD_TIME_MAX: Duration = Duration::from_micros(100);
/// After this many pods in a row that were not small, pods go straight to other threads.
const SLOW_PODS_MAX: u8 = 3;
/// Reports of small pods are sent when this many have gathered, or half of what a group runs at once.
const UNSENT_PODS_MAX: u32 = 64;

/// The first message to a worker. All the others are commands.
#[derive(Serialize, Deserialize)]
pub(super) struct Setup {
    pub code: Vec<(Digest, Code)>,
    #[serde(with = "any_path")]
    pub scratch_folder: PathBuf,
    pub staging_prefix: String,
    pub walls_required: bool,
}

impl Message for Setup {}

/// The child's `main`.
pub(super) fn main() -> i32 {
    platform::end_with_parent();
    platform::name_process(c"runner-worker");
    platform::keep_freed_memory();
    let Err(error) = run();
    if error.kind() == io::ErrorKind::UnexpectedEof {
        return 0;
    }
    let _ = writeln!(io::stderr(), "{error}");
    1
}

fn run() -> io::Result<std::convert::Infallible> {
    let descriptors = Some(
        getrlimit(Resource::Nofile)
            .maximum
            .map_or(DESCRIPTORS_MAX, |hard| hard.min(DESCRIPTORS_MAX)),
    );
    // Some systems allow less than they say; the inherited limit then stays.
    let _ = setrlimit(Resource::Nofile, Rlimit { current: descriptors, maximum: descriptors });
    // A core file would hold Secrets.
    super::compiler::lower(Resource::Core, 0)?;
    let cores = std::thread::available_parallelism().map_or(1, NonZero::get);
    // Never dropped, which would wait for whatever is being cleaned.
    let runtime =
        Box::leak(Box::new(tokio::runtime::Builder::new_current_thread().enable_all().build()?));
    runtime.block_on(async {
        let mut commands = Reader::new(io::stdin().as_fd().try_clone_to_owned()?)?;
        let reports = Writer::new(io::stdout().as_fd().try_clone_to_owned()?)?;
        let seccomp = platform::restrict_system_calls();
        // A spare waits here.
        let setup = loop {
            match commands.next::<Setup>()? {
                Some(setup) => break setup,
                None => poll_fn(|cx| commands.poll_fill(cx)).await?,
            }
        };
        let scratch = Arc::new(Dir::open_ambient_dir(&setup.scratch_folder, ambient_authority())?);
        let site = Arc::new(Confinement { setup, scratch, seccomp, walls: OnceLock::new() });
        let services = Arc::new(Services {
            site: site.clone(),
            outbox: Outbox::default(),
            chores: TaskTracker::new(),
        });
        let host = Host::new(services.clone());
        let mut worker = Worker {
            commands,
            reports,
            host,
            site,
            services,
            threads: Threads::new(cores),
            slow_pods: Arc::default(),
        };
        poll_fn(|cx| worker.poll(cx)).await
    })
}

struct Worker {
    commands: Reader,
    reports: Writer,
    host: Host,
    site: Arc<Confinement>,
    services: Arc<Services>,
    threads: Arc<Threads>,
    /// How many pods in a row were not small.
    slow_pods: Arc<AtomicU8>,
}

impl Worker {
    fn poll(&mut self, cx: &mut Context<'_>) -> Poll<io::Result<std::convert::Infallible>> {
        loop {
            self.obey(cx)?;
            let sent = self.send_reports(cx)?;
            if self.commands.poll_fill(cx)?.is_pending() && !sent {
                return Poll::Pending;
            }
        }
    }

    /// Carries out the commands that have been read.
    fn obey(&mut self, cx: &mut Context<'_>) -> io::Result<()> {
        let mut unsent_pods = 0;
        while let Some(command) = self.commands.next()? {
            let Some(pod) = self.host.apply(command) else { continue };
            let batch = (pod.group.pods_max() / 2).min(UNSENT_PODS_MAX);
            self.services.outbox.receiver_is_awake();
            self.start(pod);
            unsent_pods += 1;
            // The daemon can then refill one half of the slots while the other half runs.
            if unsent_pods >= batch {
                unsent_pods = 0;
                self.send_reports(cx)?;
            }
        }
        Ok(())
    }

    fn start(&self, pod: Pod) {
        let mut running = Box::pin(pod.run());
        let slow_pods = &self.slow_pods;
        // Landlock binds one thread and those that it starts later. A pod puts it up, or else ends,
        // in its first slice; until then no other thread may exist.
        if slow_pods.load(Relaxed) < SLOW_PODS_MAX || self.site.walls.get().is_none() {
            if first_slice(running.as_mut(), &mut Context::from_waker(Waker::noop()), slow_pods)
                .is_pending()
            {
                assert!(
                    self.site.walls.get().is_some(),
                    "a pod is running in a worker without walls"
                );
                self.threads.spawn(running);
            }
            return;
        }
        let (slow_pods, mut is_first) = (slow_pods.clone(), true);
        self.threads.spawn(poll_fn(move |cx| match std::mem::take(&mut is_first) {
            true => first_slice(running.as_mut(), cx, &slow_pods),
            false => running.as_mut().poll(cx),
        }));
    }

    /// Sends one batch, and tells whether another could follow at once.
    ///
    /// Reports stay in the outbox, where they hold back output, until the pipe has taken earlier ones.
    fn send_reports(&mut self, cx: &mut Context<'_>) -> io::Result<bool> {
        if self.reports.poll_flush(cx)?.is_pending() {
            return Ok(false);
        }
        let Poll::Ready(reports) = self.services.outbox.poll_take(cx) else { return Ok(false) };
        reports.into_iter().for_each(|report| self.reports.push(report));
        Ok(self.reports.poll_flush(cx)?.is_ready())
    }
}

/// Polls a pod for the first time, and notes whether it was small.
fn first_slice(
    pod: Pin<&mut impl Future<Output = ()>>,
    cx: &mut Context<'_>,
    slow_pods: &AtomicU8,
) -> Poll<()> {
    let began = Instant::now();
    let poll = pod.poll(cx);
    let count = match poll {
        Poll::Ready(()) if began.elapsed() <= SMALL_POD_TIME_MAX => 0,
        Poll::Ready(()) => slow_pods.load(Relaxed).saturating_add(1),
        Poll::Pending => SLOW_PODS_MAX,
    };
    slow_pods.store(count, Relaxed);
    poll
}

/// A worker's surroundings. All its groups have the same code and grants.
struct Confinement {
    setup: Setup,
    scratch: Arc<Dir>,
    seccomp: bool,
    walls: OnceLock<Walls>,
}

impl Confinement {
    fn restrict_files(&self, grants: &OpenGrants) -> io::Result<bool> {
        let mut allowed =
            vec![(OwnedFd::from(self.scratch.try_clone()?), Access::ReadWriteWithLinks)];
        for (grant, opened) in grants.iter() {
            allowed.push((opened.handle()?, grant.access()));
        }
        for (_, code) in &self.setup.code {
            if let Artifact::File(path) = &code.artifact {
                allowed.push((File::open(path)?.into(), Access::ReadOnly));
            }
        }
        Ok(platform::restrict_files(
            &allowed.iter().map(|(handle, access)| (handle.as_fd(), *access)).collect::<Vec<_>>(),
        ))
    }
}

impl Site for Confinement {
    fn code(&self, digest: &Digest) -> Option<Code> {
        self.setup.code.iter().find(|(known, _)| known == digest).map(|(_, code)| code.clone())
    }

    fn host_functions(&self) -> &[HostFunctions] {
        &[]
    }

    fn scratch_folder(&self) -> io::Result<Arc<Dir>> {
        Ok(self.scratch.clone())
    }

    fn staging_prefix(&self, _output: &HostPath) -> io::Result<String> {
        Ok(self.setup.staging_prefix.clone())
    }

    fn confine(&self, grants: &OpenGrants) -> Result<Option<Walls>, Fault> {
        let walls = match self.walls.get() {
            Some(walls) => *walls,
            None => {
                let landlock = self
                    .restrict_files(grants)
                    .map_err(|error| Fault::Host(format!("cannot confine the worker: {error}")))?;
                *self.walls.get_or_init(|| Walls { landlock, seccomp: self.seccomp })
            }
        };
        let missing = [(walls.landlock, "Landlock"), (walls.seccomp, "seccomp")]
            .into_iter()
            .find(|(stands, _)| !stands);
        match missing {
            Some((_, wall)) if self.setup.walls_required => Err(Fault::Host(format!(
                "the configuration requires {wall}, which this kernel does not offer"
            ))),
            _ => Ok(Some(walls)),
        }
    }
}
