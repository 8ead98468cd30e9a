//! Group commit: all that changed goes to the store in one batch, and only then to the readers.

use std::collections::BTreeSet;
use std::mem;
use std::path::PathBuf;
use std::pin::Pin;
use std::sync::{Arc, PoisonError};
use std::task::{Context, Poll, ready};
use std::time::Duration;

use runner_control::Phase;
use runner_executor::GroupId;
use runner_store::{Batch, RunId, Store, StoreError};
use tokio::sync::{oneshot, watch};
use tokio::task::JoinHandle;
use tokio::time::Instant;

use super::run::{Dirt, Run, Standing};
use super::{Actor, job_id};
use crate::documents::{Checkpoint, Writer};
use crate::judges::StoreFault;
use crate::platform;
use crate::read::catalog::Edit;

/// Commits that nobody waits for are this far apart, so that a flush serves many pods.
const INTERVAL: Duration = Duration::from_millis(20);

/// A job whose indexes are in very many ranges is slow to save. That gets a tenth of the time.
const INTERVAL_PER_STAGING: u32 = 10;

/// The wait before a commit that failed is tried again.
const RETRY: Duration = Duration::from_millis(500);

/// With this much output of one run uncommitted, its reports wait, and so do its pods that write.
const RUN_PENDING_BYTES_MAX: u64 = 4 << 20;
/// With this much output or records of all runs uncommitted, all reports wait.
const PENDING_BYTES_MAX: u64 = 16 << 20;
const PENDING_RECORD_BYTES_MAX: usize = 1 << 20;

type Acknowledgement = oneshot::Sender<Result<(), StoreError>>;

/// Changes on their way to the store.
#[derive(Default)]
struct Pending {
    batch: Batch,
    edits: Vec<Edit>,
    /// The file systems that pods of this batch wrote their results to.
    flush_first: BTreeSet<PathBuf>,
    bytes: u64,
    held: Vec<GroupId>,
    acknowledgements: Vec<Acknowledgement>,
}

/// A try at a commit that has ended.
pub(super) struct Done {
    pending: Pending,
    version: u64,
    took: Duration,
    /// Whether more is left to sweep.
    result: Result<bool, StoreError>,
}

pub(super) struct Committer {
    pending: Pending,
    dirty: Vec<RunId>,
    under_way: Option<JoinHandle<Done>>,
    not_before: Instant,
    hurried: bool,
    sweep_due: bool,
    durable: bool,
    committed: watch::Sender<()>,
    fault: StoreFault,
}

impl Committer {
    pub fn new(durable: bool, committed: watch::Sender<()>, fault: StoreFault) -> Self {
        Committer {
            pending: Pending::default(),
            dirty: Vec::new(),
            under_way: None,
            not_before: Instant::now(),
            hurried: false,
            // A crash may have cut a sweep short.
            sweep_due: durable,
            durable,
            committed,
            fault,
        }
    }

    pub fn batch(&mut self) -> &mut Batch {
        &mut self.pending.batch
    }

    pub fn documents(&mut self) -> Writer<'_> {
        Writer(&mut self.pending.batch)
    }

    /// Shows readers a change once the batch is committed.
    pub fn show(&mut self, edit: Edit) {
        self.pending.edits.push(edit);
    }

    pub fn touch(&mut self, id: RunId, run: &mut Run, dirt: Dirt) {
        if run.dirt == Dirt::Clean {
            self.dirty.push(id);
        }
        run.dirt = run.dirt.max(dirt);
    }

    /// Counts output that went into the batch for `run`.
    pub fn add_bytes(&mut self, run: &Run, bytes: u64) {
        self.pending.bytes += bytes;
        let append = self.pending.batch.logs.get(&run.definition.id);
        if append.is_some_and(|append| run.tally.log_bytes - append.offset >= RUN_PENDING_BYTES_MAX)
            && let Some((group, _)) =
                run.group.filter(|(group, _)| !self.pending.held.contains(group))
        {
            self.pending.held.push(group);
        }
    }

    /// The groups that write faster than the disk does. Holding back only them starves no other.
    pub fn held(&self) -> &[GroupId] {
        &self.pending.held
    }

    /// Lets a group's reports through, since its output is no longer kept.
    pub fn release(&mut self, group: GroupId) {
        self.pending.held.retain(|held| *held != group);
    }

    /// A completion must not outlive a power cut that its files do not.
    pub fn flush_first(&mut self, roots: &[PathBuf]) {
        for root in roots {
            if self.durable && !self.pending.flush_first.contains(root) {
                self.pending.flush_first.insert(root.clone());
            }
        }
    }

    /// Has the next commit start as soon as it can.
    pub fn hurry(&mut self) {
        self.hurried = true;
    }

    pub fn sweep_is_due(&self) -> bool {
        self.sweep_due
    }

    pub fn has_room(&self) -> bool {
        self.pending.bytes < PENDING_BYTES_MAX
            && self.pending.batch.record_bytes() < PENDING_RECORD_BYTES_MAX
    }

    /// Why nothing can be stored at present.
    pub fn fault(&self) -> Option<StoreError> {
        self.fault.current().clone()
    }

    fn has_work(&self) -> bool {
        let Pending { edits, acknowledgements, .. } = &self.pending;
        self.sweep_due
            || !(self.dirty.is_empty() && edits.is_empty() && acknowledgements.is_empty())
    }

    pub fn due_at(&self) -> Option<Instant> {
        (self.under_way.is_none() && self.has_work()).then_some(self.not_before)
    }

    fn is_due(&self) -> bool {
        let pressed = || {
            self.hurried
                || self.sweep_due
                || self.pending.bytes >= RUN_PENDING_BYTES_MAX / 4
                || !self.has_room()
        };
        self.due_at().is_some_and(|at| {
            !self.pending.acknowledgements.is_empty()
                || (pressed() && self.fault.current().is_none())
                || at <= Instant::now()
        })
    }

    pub fn poll_done(&mut self, cx: &mut Context<'_>) -> Poll<Done> {
        let Some(under_way) = &mut self.under_way else { return Poll::Pending };
        let joined = ready!(Pin::new(under_way).poll(cx));
        self.under_way = None;
        match joined {
            Ok(done) => Poll::Ready(done),
            Err(error) if error.is_panic() => std::panic::resume_unwind(error.into_panic()),
            // The runtime is shutting down, and will drop the actor.
            Err(_) => Poll::Pending,
        }
    }
}

impl Actor {
    pub(super) fn touch(&mut self, id: RunId, dirt: Dirt) {
        if let Some(run) = self.runs.get_mut(&id) {
            self.committer.touch(id, run, dirt);
        }
    }

    /// Tells when all changes so far are stored and visible.
    pub fn next_commit(&mut self) -> oneshot::Receiver<Result<(), StoreError>> {
        let (acknowledgement, acknowledged) = oneshot::channel();
        self.committer.pending.acknowledgements.push(acknowledgement);
        acknowledged
    }

    pub(super) fn commit_if_due(&mut self) {
        if self.committer.is_due() {
            self.begin_commit();
        }
    }

    /// Stores what is left when the engine stops.
    pub(super) async fn commit_last(&mut self) {
        for last in [false, true] {
            if last && self.committer.has_work() {
                self.begin_commit();
            }
            if self.committer.under_way.is_some() {
                let done = std::future::poll_fn(|cx| self.committer.poll_done(cx)).await;
                self.finish_commit(done);
            }
        }
    }

    /// Puts a run's present state into the pending batch.
    pub(super) fn stage(&mut self, id: RunId) {
        let Some(run) = self.runs.get_mut(&id) else { return };
        let dirt = mem::replace(&mut run.dirt, Dirt::Clean);
        if dirt == Dirt::Clean || run.standing != Standing::Current {
            return;
        }
        let job = job_id(id);
        let (status, state) = (self.controller.status(job), self.controller.state(job));
        let (status, state) = status.zip(state).expect("the controller has every current run");
        // The version before the run's own is for the end of the run that it succeeds.
        let (_, version) = (self.versions.next(), self.versions.next());
        let pods_started = state.pods_started();
        if dirt == Dirt::Durable {
            let final_status = status.is_finished().then(|| status.clone());
            let checkpoint = Checkpoint { version, state, final_status, tally: run.tally.clone() };
            self.committer.documents().checkpoint(id, &checkpoint);
        }
        self.committer.show(Edit::Run(run.snapshot(status, pods_started, version)));
        if self.controller.phase(job) == Some(Phase::Suspended) {
            self.close_group(id);
        }
    }

    fn begin_commit(&mut self) {
        let began = Instant::now();
        for id in mem::take(&mut self.committer.dirty) {
            self.stage(id);
        }
        // Pods that were just admitted need not wait for the hand-over to another thread.
        self.send_commands();
        let committer = &mut self.committer;
        committer.not_before = began + INTERVAL.max(began.elapsed() * INTERVAL_PER_STAGING);
        committer.hurried = false;
        let mut pending = mem::take(&mut committer.pending);
        let sweep = committer.sweep_due;
        let (store, version) = (Arc::clone(&self.shared.store), self.versions.next());
        committer.under_way = Some(tokio::task::spawn_blocking(move || {
            let result = write(&*store, &mut pending, sweep);
            Done { pending, version, took: began.elapsed(), result }
        }));
    }

    pub(super) fn finish_commit(&mut self, done: Done) {
        let Done { mut pending, version, took, result } = done;
        let acknowledgements = mem::take(&mut pending.acknowledgements);
        self.stats.commit_time += took;
        let earlier_fault =
            mem::replace(&mut *self.committer.fault.current(), result.clone().err());
        let mut catalog = self.shared.catalog.write().unwrap_or_else(PoisonError::into_inner);
        match &result {
            Ok(sweep_due) => {
                self.stats.commits += 1;
                self.committer.sweep_due = *sweep_due;
                catalog.publish(pending.edits, version);
                if earlier_fault.is_some() {
                    tracing::info!("the store takes commits again");
                    self.controller.wake(StoreFault::WAKE);
                }
            }
            Err(error) => {
                self.stats.commits_failed += 1;
                if earlier_fault.as_ref() != Some(error) {
                    tracing::error!(%error, "cannot commit; no pod starts until that works again");
                }
                let later = mem::replace(&mut self.committer.pending, pending);
                self.committer.pending.merge(later);
                self.committer.not_before = Instant::now() + RETRY;
            }
        }
        catalog.stats = self.stats.clone();
        drop(catalog);
        self.committer.committed.send_replace(());
        for acknowledgement in acknowledgements {
            // Its caller may have stopped waiting.
            let _ = acknowledgement.send(result.clone().map(drop));
        }
        self.tidy_up();
    }
}

impl Pending {
    fn merge(&mut self, later: Pending) {
        self.batch.merge(later.batch);
        // Only the last snapshot of a run counts, or they would pile up for as long as it fails.
        let mut kept = BTreeSet::new();
        let all = mem::take(&mut self.edits).into_iter().chain(later.edits).rev();
        self.edits =
            all.filter(|edit| edit.snapshot_of().is_none_or(|run| kept.insert(run))).collect();
        self.edits.reverse();
        self.flush_first.extend(later.flush_first);
        self.bytes += later.bytes;
        self.held.extend(later.held);
        self.acknowledgements.extend(later.acknowledgements);
    }
}

/// Blocks. Says whether more is left to sweep.
fn write(store: &dyn Store, pending: &mut Pending, sweep: bool) -> Result<bool, StoreError> {
    for root in mem::take(&mut pending.flush_first) {
        // A user's folder that has gone must not stop the store.
        if let Err(error) = platform::flush_file_system(&root) {
            tracing::warn!(?root, %error, "cannot flush what pods wrote");
        }
    }
    store.commit(&pending.batch)?;
    // What this batch removes is swept by the next, since readers have not yet seen it go.
    let removes_runs = pending.batch.removes_runs();
    // Freed here, off the actor's thread.
    pending.batch = Batch::default();
    if removes_runs || !sweep {
        return Ok(removes_runs);
    }
    store.sweep().or_else(|error| {
        tracing::warn!(%error, "cannot free deleted jobs");
        // On a full disk it is worth trying again, at the pace of a commit that failed.
        if matches!(error, StoreError::Full { .. }) { Err(error) } else { Ok(false) }
    })
}
