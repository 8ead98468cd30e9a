//! The daemon's side of the workers.
//!
//! The caller's own task writes commands and reads reports, so a pod passes through no other task.
//! A caretaker task does what is rare: slow writes, the spare, and workers that idle, hang or die.

use std::future::poll_fn;
use std::mem;
use std::path::PathBuf;
use std::pin::Pin;
use std::sync::{Arc, Mutex};
use std::task::{Context, Poll, Waker};
use std::time::Duration;

use tokio::runtime::Handle;
use tokio::time::{Sleep, sleep};
use tokio_util::task::TaskTracker;

use super::routes::{Launcher, Leaving, Routes};
use crate::executor::SetupError;
use crate::files::workspace::ScratchRoot;
use crate::lock;
use crate::message::{Command, GroupId, Report};
use crate::modules::Modules;

/// How often workers are looked over, while there are any.
const TICK: Duration = Duration::from_millis(500);
/// A new spare starts this long after the last was taken, when a small job is out of its way.
const SPARE_DELAY: Duration = Duration::from_millis(1);

pub(crate) struct Workers(Arc<Supervisor>);

struct Supervisor {
    state: Mutex<State>,
    launcher: Launcher,
    runtime: Handle,
    chores: TaskTracker,
}

#[derive(Default)]
struct State {
    routes: Routes,
    receiver: Option<Waker>,
    caretaker: Option<Waker>,
    is_shut_down: bool,
}

fn wake(waker: &mut Option<Waker>) {
    if let Some(waker) = waker.take() {
        waker.wake();
    }
}

impl Workers {
    pub fn new(
        modules: Modules,
        scratch_dir: Option<PathBuf>,
        program: PathBuf,
        walls_required: bool,
    ) -> Result<Self, SetupError> {
        let chores = TaskTracker::new();
        let launcher = Launcher {
            program,
            walls_required,
            modules,
            scratch: ScratchRoot::new(scratch_dir, &chores)?,
        };
        let supervisor = Arc::new(Supervisor {
            state: Mutex::default(),
            launcher,
            runtime: Handle::current(),
            chores,
        });
        let mut caretaker = Caretaker {
            supervisor: supervisor.clone(),
            tick: None,
            spare_due: None,
            spare_tried_after: None,
        };
        supervisor.chores.spawn(poll_fn(move |cx| caretaker.poll(cx)));
        Ok(Self(supervisor))
    }

    pub fn send(&self, commands: impl IntoIterator<Item = Command>) {
        let _for_new_pipes = self.0.runtime.enter();
        let state = &mut *lock(&self.0.state);
        let launched = state.routes.launched();
        let accepted = commands
            .into_iter()
            .filter(|command| !state.is_shut_down || matches!(command, Command::Start { .. }));
        accepted.for_each(|command| state.routes.route(command, &self.0.launcher));
        let has_new_worker = state.routes.launched() != launched;
        if !state.routes.try_flush() || has_new_worker {
            wake(&mut state.caretaker);
        }
        if has_new_worker || !state.routes.reports.is_empty() {
            wake(&mut state.receiver);
        }
    }

    pub fn poll_reports(&self, cx: &mut Context<'_>, held: &[GroupId]) -> Poll<Vec<Report>> {
        let mut state = lock(&self.0.state);
        let batch = state.routes.poll_reports(cx, held);
        if !state.routes.leaving.is_empty() {
            wake(&mut state.caretaker);
        }
        state.receiver = batch.is_empty().then(|| cx.waker().clone());
        if batch.is_empty() { Poll::Pending } else { Poll::Ready(batch) }
    }

    fn begin_shutdown(&self) {
        let mut state = lock(&self.0.state);
        state.is_shut_down = true;
        state.routes.dismiss_all();
        wake(&mut state.caretaker);
        self.0.chores.close();
    }

    pub async fn shutdown(&self) {
        self.begin_shutdown();
        self.0.chores.wait().await;
    }
}

impl Drop for Workers {
    fn drop(&mut self) {
        self.begin_shutdown();
    }
}

impl Supervisor {
    /// Blocks until the kernel has run the new process, which on a busy machine takes a while.
    fn start_spare(self: Arc<Self>) {
        // If this fails, so will the start of a pod, which reports why.
        let Ok(spare) = self.launcher.spawn() else { return };
        let mut state = lock(&self.state);
        if state.is_shut_down || state.routes.spare.is_some() {
            self.chores.spawn(self.clone().see_off((spare, None)));
        } else {
            state.routes.spare = Some(spare);
        }
    }

    /// Ends a worker, reports the pods that it had, and removes its files.
    async fn see_off(self: Arc<Self>, (link, cause): Leaving) {
        let (lost, workspace) = link.end(cause).await;
        if !lost.is_empty() {
            let mut state = lock(&self.state);
            state.routes.reports.extend(lost);
            wake(&mut state.receiver);
        }
        if !workspace.is_unused() {
            self.chores.spawn_blocking(|| drop(workspace));
        }
    }
}

struct Caretaker {
    supervisor: Arc<Supervisor>,
    tick: Option<Pin<Box<Sleep>>>,
    spare_due: Option<Pin<Box<Sleep>>>,
    /// [`Routes::launched`] at the last try, so that a program that cannot start is not tried for ever.
    spare_tried_after: Option<u64>,
}

impl Caretaker {
    fn poll(&mut self, cx: &mut Context<'_>) -> Poll<()> {
        let supervisor = self.supervisor.clone();
        let mut state = lock(&supervisor.state);
        state.caretaker = Some(cx.waker().clone());
        state.routes.poll_flush(cx);
        while is_due(&mut self.tick, TICK, state.routes.has_workers(), cx) {
            state.routes.tick();
        }
        for leaving in mem::take(&mut state.routes.leaving) {
            supervisor.chores.spawn(supervisor.clone().see_off(leaving));
        }
        if state.is_shut_down {
            return Poll::Ready(());
        }
        let launched = Some(state.routes.launched());
        let wants_spare = state.routes.spare.is_none() && self.spare_tried_after != launched;
        if is_due(&mut self.spare_due, SPARE_DELAY, wants_spare, cx) {
            self.spare_tried_after = launched;
            let starter = supervisor.clone();
            supervisor.chores.spawn_blocking(|| starter.start_spare());
        }
        Poll::Pending
    }
}

/// Whether `wanted` has been true for `delay`, as kept by `timer`, which then starts over.
fn is_due(
    timer: &mut Option<Pin<Box<Sleep>>>,
    delay: Duration,
    wanted: bool,
    cx: &mut Context<'_>,
) -> bool {
    let is_due =
        wanted && timer.get_or_insert_with(|| Box::pin(sleep(delay))).as_mut().poll(cx).is_ready();
    if is_due || !wanted {
        *timer = None;
    }
    is_due
}
