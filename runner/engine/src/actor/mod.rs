//! The one task that changes anything.
//!
//! It feeds requests, the executor's reports and the time to the controller, carries out the
//! controller's actions, and commits the results in groups. It never waits for a reader, and it
//! waits for the store only by taking no more reports while much is uncommitted.

mod actions;
mod apply;
mod commit;
mod decide;
mod jobs;
mod objects;
mod prepare;
mod removal;
mod reports;
mod restore;
mod run;

use std::collections::{BTreeMap, HashMap};
use std::future::poll_fn;
use std::pin::pin;
use std::sync::Arc;
use std::task::Poll;

use jiff::Timestamp;
use runner_control::{Controller, JobId, Waiting};
use runner_executor::{Command, Executor, GroupId, Reports};
use runner_manifest::{Digest, Kind, Resources};
use runner_store::RunId;
use rustc_hash::FxHashMap;
use tokio::sync::{mpsc, watch};
use tokio::time::{Instant, sleep_until};

use self::commit::Committer;
use self::removal::Removals;
use self::run::Run;
use crate::clock::Clock;
use crate::definition::Name;
use crate::documents::KeptObject;
use crate::judges::StoreFault;
use crate::runner::Shared;
use crate::{DiskLimits, Runner, Stats};

/// A call to make on the actor.
pub(crate) type Request = Box<dyn FnOnce(&mut Actor) + Send>;

/// What an actor is made from.
pub(crate) struct Parts {
    pub shared: Arc<Shared>,
    pub controller: Controller,
    pub executor: Executor,
    pub committed: watch::Sender<()>,
    pub store_fault: StoreFault,
    pub disk: DiskLimits,
    pub own_requests: mpsc::WeakSender<Request>,
}

pub(crate) struct Actor {
    pub controller: Controller,
    shared: Arc<Shared>,
    executor: Executor,
    own_requests: mpsc::WeakSender<Request>,
    clock: Clock,
    /// The time of the inputs being handled, read once for all of them.
    now: Timestamp,
    versions: Versions,

    runs: FxHashMap<RunId, Run>,
    /// Oldest first. The last is the job of that name, and the others are its history.
    runs_by_name: HashMap<Name, Vec<RunId>>,
    groups: FxHashMap<GroupId, RunId>,
    objects: BTreeMap<(Kind, Name), KeptObject>,
    /// The ConfigMaps and Secrets that runs keep, by version, each with the number of those runs.
    pinned: HashMap<u64, (KeptObject, usize)>,
    /// The modules and data folders that runs and CronJobs keep, each with their number.
    blobs: HashMap<Digest, usize>,

    commands: Vec<Command>,
    committer: Committer,
    removals: Removals,
    stats: Stats,
    /// The output at which a job is suspended.
    job_output_bytes_max: u64,
    stopping: bool,
}

/// Hands out resource versions, which also serve as ids. They start from the time in microseconds,
/// so they rise across restarts even where the last ones were never stored.
struct Versions(u64);

impl Versions {
    fn next(&mut self) -> u64 {
        self.0 += 1;
        self.0
    }
}

fn job_id(run: RunId) -> JobId {
    JobId(run.0)
}

fn run_id(job: JobId) -> RunId {
    RunId(job.0)
}

impl Actor {
    pub async fn run(mut self, mut inbox: mpsc::Receiver<Request>, mut reports: Reports) {
        let mut timer = pin!(sleep_until(Instant::now()));
        let mut timer_is_set = true;
        while !self.stopping {
            // Each source is polled in each round, so that a busy one starves no other.
            poll_fn(|cx| {
                let commit = self.committer.poll_done(cx);
                let request = inbox.poll_recv(cx);
                let has_room = self.committer.has_room();
                let batch = if has_room {
                    reports.poll_recv(cx, self.committer.held())
                } else {
                    Poll::Pending
                };
                let timed_out = timer_is_set && timer.as_mut().poll(cx).is_ready();
                if commit.is_pending() && request.is_pending() && batch.is_pending() && !timed_out {
                    return Poll::Pending;
                }
                self.now = self.clock.now();
                if let Poll::Ready(done) = commit {
                    self.finish_commit(done);
                }
                if let Poll::Ready(batch) = batch {
                    batch.into_iter().for_each(|report| self.handle_report(report));
                }
                match request {
                    Poll::Ready(Some(request)) => {
                        // A request is judged by the state that a caller could see next.
                        self.settle();
                        request(&mut self);
                    }
                    Poll::Ready(None) => self.stop(),
                    Poll::Pending => {}
                }
                Poll::Ready(())
            })
            .await;
            self.settle();
            self.remove_expired();
            self.commit_if_due();
            self.send_commands();

            let wake_at = self.wake_at();
            timer_is_set = wake_at.is_some();
            if let Some(wake_at) = wake_at.filter(|at| *at != timer.deadline()) {
                timer.as_mut().reset(wake_at);
            }
            tokio::task::coop::consume_budget().await;
        }
        self.commit_last().await;
        self.runs.clear();
        self.executor.shutdown().await;
        drop(self);
        drop(inbox);
    }

    /// Draws the consequences of all inputs so far.
    fn settle(&mut self) {
        loop {
            self.controller.settle(self.now);
            let mut gave_input = false;
            while let Some(action) = self.controller.poll_action() {
                gave_input |= self.handle_action(action);
            }
            if !gave_input {
                break;
            }
        }
        for job in self.controller.take_changed() {
            self.touch(run_id(job), run::Dirt::Durable);
        }
    }

    fn send_commands(&mut self) {
        if !self.commands.is_empty() {
            self.executor.send(self.commands.drain(..));
        }
    }

    fn wake_at(&self) -> Option<Instant> {
        let control = self.controller.next_deadline().and_then(|time| self.clock.instant(time));
        [control, self.committer.due_at(), self.removals.due_at()].into_iter().flatten().min()
    }

    /// Runs a task that has a handle to the engine, unless all others have been dropped.
    fn spawn<F: Future<Output = ()> + Send + 'static>(&self, task: impl FnOnce(Runner) -> F) {
        if let Some(requests) = self.own_requests.upgrade() {
            tokio::spawn(task(Runner { requests, shared: Arc::clone(&self.shared) }));
        }
    }

    pub fn now(&self) -> Timestamp {
        self.now
    }

    pub fn waiting(&self, run: RunId) -> Option<Waiting> {
        self.controller.waiting(job_id(run), self.now)
    }

    pub fn resize(&mut self, pool: Resources) {
        self.controller.resize(pool, self.now);
        for run in self.groups.values().copied().collect::<Vec<_>>() {
            self.resize_group(run);
        }
    }

    pub fn stop(&mut self) {
        self.stopping = true;
    }
}
