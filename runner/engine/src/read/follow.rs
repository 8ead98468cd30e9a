//! The event stream of any number of jobs.
//!
//! A follower pulls from the store at its own pace and the engine keeps nothing for it, so a slow
//! one neither holds up a job nor takes memory.

use std::collections::{BTreeMap, BTreeSet, HashMap, VecDeque};
use std::sync::Arc;

use runner_control::Waiting;
use runner_manifest::Reason;
use runner_store::{Attempt, Outcome, PodRecord, RunId, Store, StoreError};

use super::output::{Gather, Style};
use super::pages::page;
use super::pod::deciding_attempt;
use super::walk::{Reach, Route};
use crate::definition::Lease;
use crate::{
    Cursor, Error, Failure, JobEvent, JobPod, JobRun, OutputMode, PodOrder, PodPlace, Progress,
    Runner, Update,
};

/// The failures of one job that one step gives.
const STEP_FAILURES_MAX: usize = 256;
/// The jobs that one step reads.
const STEP_JOBS_MAX: usize = 256;
/// A step reads no further job once it has this much output.
const STEP_BYTES_MAX: usize = 1 << 20;
/// Verdicts are kept current for this many jobs at the head of the line.
const VERDICTS_MAX: usize = 16;
const TAIL_LINES: usize = 10;
const TAIL_BYTES_MAX: u64 = 2048;

/// Follows jobs until each has finished. Made by [`Runner::follow`].
#[derive(Debug)]
pub struct Follower {
    runner: Runner,
    mode: OutputMode,
    /// The jobs that have not had their last event, by their position in the request.
    jobs: BTreeMap<usize, Followed>,
    positions: HashMap<RunId, usize>,
    /// Those that may have something new.
    due: BTreeSet<usize>,
    version: u64,
}

#[derive(Clone, Debug)]
struct Followed {
    run: RunId,
    _lease: Option<Lease>,
    cursor: Cursor,
    progress: Option<Progress>,
    waiting: Option<Waiting>,
}

/// What reading one job gave.
struct Step {
    position: usize,
    job: Followed,
    events: Vec<JobEvent>,
    reach: Reach,
}

impl Follower {
    pub(crate) fn new(runner: Runner, runs: Vec<(RunId, Cursor)>, mode: OutputMode) -> Self {
        let catalog = runner.catalog();
        let mut positions = HashMap::new();
        let mut jobs = BTreeMap::new();
        for (position, (run, cursor)) in runs.into_iter().enumerate() {
            if *positions.entry(run).or_insert(position) == position {
                let _lease = catalog.run(run).map(|run| Lease::new(&run.definition));
                jobs.insert(
                    position,
                    Followed { run, _lease, cursor, progress: None, waiting: None },
                );
            }
        }
        let (due, version) = (jobs.keys().copied().collect(), catalog.version());
        drop(catalog);
        Follower { runner, mode, jobs, positions, due, version }
    }

    /// Waits for news, or gives `None` once every job has had its last event. Cancel safe.
    ///
    /// # Errors
    /// If the store cannot be read, or the runner stops.
    pub async fn next(&mut self) -> Result<Option<Vec<Update>>, Error> {
        let mut commits = self.runner.commits();
        while !self.jobs.is_empty() {
            commits.mark_unchanged();
            let work = self.work();
            let head = self.jobs.values().take(VERDICTS_MAX).map(|job| job.run).collect();
            let verdicts = self.runner.verdicts(head).await?;
            let (mode, first) =
                (self.mode, self.jobs.keys().copied().take(STEP_JOBS_MAX).collect());
            let runs: Vec<_> = work.iter().filter_map(|(_, _, run)| run.clone()).collect();
            let steps = self.runner.read(move |store| read_jobs(store, work, first, mode)).await;
            // Of a job that went meanwhile, the store may have given only a part.
            if runs.iter().any(|run| self.runner.catalog().run(run.id()).is_none()) {
                continue;
            }
            let updates = self.advance(steps?, verdicts);
            let awaited = runs.iter().filter(|run| run.is_awaited).map(|run| run.id());
            self.runner
                .mark_delivered(awaited.filter(|run| !self.positions.contains_key(run)).collect());
            if !updates.is_empty() {
                return Ok(Some(updates));
            }
            if self.due.is_empty() {
                commits.changed().await.map_err(|_| Error::ShutDown)?;
            }
        }
        Ok(None)
    }

    /// The jobs to read now, each with its run unless that is gone.
    fn work(&mut self) -> Vec<(usize, Followed, Option<Arc<JobRun>>)> {
        let catalog = self.runner.catalog();
        match catalog.runs_changed_since(self.version) {
            Some(runs) => self.due.extend(runs.filter_map(|run| self.positions.get(&run))),
            None => self.due.extend(self.jobs.keys()),
        }
        self.version = catalog.version();
        let with_run = |position: &usize| {
            let job = &self.jobs[position];
            (*position, job.clone(), catalog.run(job.run).cloned())
        };
        self.due.iter().take(STEP_JOBS_MAX).map(with_run).collect()
    }

    fn advance(
        &mut self,
        steps: Vec<Step>,
        verdicts: Vec<(RunId, Option<Waiting>)>,
    ) -> Vec<Update> {
        let head = self.jobs.keys().next().copied();
        let mut updates = Vec::new();
        for Step { position, job, events, reach } in steps {
            if !events.is_empty() {
                updates.push(Update { run: job.run, events, cursor: job.cursor.clone() });
            }
            if reach != Reach::More {
                self.due.remove(&position);
            }
            if reach == Reach::End {
                self.jobs.remove(&position);
                self.positions.remove(&job.run);
            } else {
                self.jobs.insert(position, job);
            }
        }
        if head != self.jobs.keys().next().copied() {
            // Their results were held back behind those of the old head.
            self.due.extend(self.jobs.keys().take(STEP_JOBS_MAX));
        }
        for (run, waiting) in verdicts {
            let job = self.positions.get(&run).and_then(|position| self.jobs.get_mut(position));
            // A job that runs and merely wants more pods is not waiting, as a user sees it.
            let waiting = waiting.filter(|waiting| waiting.active == 0);
            if let Some(job) = job.filter(|job| job.waiting != waiting) {
                job.waiting.clone_from(&waiting);
                let events = vec![JobEvent::Waiting(waiting.map(Box::new))];
                updates.push(Update { run, events, cursor: job.cursor.clone() });
            }
        }
        updates
    }
}

/// Reads the jobs of `work`. `line` has the first of all unfinished jobs, in the order of output.
fn read_jobs(
    store: &dyn Store,
    work: Vec<(usize, Followed, Option<Arc<JobRun>>)>,
    mut line: VecDeque<usize>,
    mode: OutputMode,
) -> Result<Vec<Step>, StoreError> {
    let mut steps = Vec::new();
    let mut bytes = 0;
    for (position, mut job, run) in work {
        let has_turn = mode != OutputMode::Results || line.front() == Some(&position);
        let (events, reach) = match run {
            Some(run) => job.read(store, &run, has_turn.then_some(mode))?,
            None => (vec![JobEvent::Deleted], Reach::End),
        };
        if reach == Reach::End {
            line.pop_front_if(|first| *first == position);
        }
        for event in &events {
            if let JobEvent::Output(output) = event {
                bytes += output.bytes.len();
            }
        }
        steps.push(Step { position, job, events, reach });
        if bytes >= STEP_BYTES_MAX {
            break;
        }
    }
    Ok(steps)
}

impl Followed {
    /// `mode` is `None` while the output of an earlier job goes first.
    fn read(
        &mut self,
        store: &dyn Store,
        run: &Arc<JobRun>,
        mode: Option<OutputMode>,
    ) -> Result<(Vec<JobEvent>, Reach), StoreError> {
        let mut events = Vec::new();
        let output = match mode {
            Some(mode) => self.read_output(store, run, mode, &mut events)?,
            None => Reach::CaughtUp,
        };
        let more_failures = self.read_failures(store, run, &mut events)?;
        let notices = run.notices().filter(|notice| notice.version > self.cursor.version);
        events.extend(notices.cloned().map(JobEvent::Notice));
        self.cursor.version = self.cursor.version.max(run.version);
        if self.progress.replace(run.progress()) != self.progress {
            events.push(JobEvent::Progress(run.progress()));
        }
        let reach = if more_failures { Reach::More } else { output };
        if reach == Reach::End {
            events.push(JobEvent::Finished(Box::new(run.to_job()), run.usage.clone()));
        }
        Ok((events, reach))
    }

    fn read_output(
        &mut self,
        store: &dyn Store,
        run: &Arc<JobRun>,
        mode: OutputMode,
        events: &mut Vec<JobEvent>,
    ) -> Result<Reach, StoreError> {
        let Cursor { results_from, attempts_from, .. } = self.cursor;
        let order = match mode {
            OutputMode::Results => PodOrder::Index,
            OutputMode::Stream => PodOrder::Ending,
            OutputMode::Silent if run.status.is_finished() => return Ok(Reach::End),
            OutputMode::Silent => return Ok(Reach::CaughtUp),
        };
        // A retry fills slots that the walk has passed, so its results get a walk of their own.
        let retried_at = &run.history.retried_at;
        let retries = *self.cursor.retries.get_or_insert(retried_at.len());
        let next_retry = retried_at.get(retries).copied().filter(|_| mode == OutputMode::Results);
        let results = results_from..next_retry.unwrap_or(u64::MAX);
        let wanted = |pod: &PodRecord, attempt: &Attempt| {
            let is_new = pod.outcome.is_none() || pod.ordinal >= attempts_from;
            let completed =
                attempt.ending.as_ref().is_some_and(|it| it.reason == Reason::Completed);
            let is_result = pod.succeeded() && completed && results.contains(&pod.ordinal);
            is_result || (mode == OutputMode::Stream && is_new)
        };
        let route = Route {
            order,
            slots: 0..=u64::MAX,
            follow: next_retry.is_none(),
            wanted,
            style: Style::default(),
        };
        let (pieces, reach) = self.cursor.walk.step(store, run, &route)?;
        events.extend(pieces.into_iter().map(JobEvent::Output));
        if let (Reach::End, Some(ordinal)) = (reach, next_retry) {
            let (walk, retries) = (Default::default(), Some(retries + 1));
            self.cursor =
                Cursor { walk, retries, results_from: ordinal.max(results_from), ..self.cursor };
            return Ok(Reach::More);
        }
        Ok(reach)
    }

    /// Says whether there are more.
    fn read_failures(
        &mut self,
        store: &dyn Store,
        run: &Arc<JobRun>,
        events: &mut Vec<JobEvent>,
    ) -> Result<bool, StoreError> {
        let restarts = run.history.restarts.iter().filter(|pod| pod.version > self.cursor.version);
        let mut pods: Vec<_> = restarts
            .map(|record| (JobPod { run: Arc::clone(run), record: Arc::new(record.clone()) }, true))
            .collect();
        let mut next = run.pods_ended;
        if !run.usage.failures.is_empty() && self.cursor.failures_from < run.pods_ended {
            let from = PodPlace { slot: 0, ordinal: self.cursor.failures_from };
            let page = page(store, run, PodOrder::Unsuccessful, from, STEP_FAILURES_MAX)?;
            next = page.next.map_or(next, |place| place.ordinal.min(next));
            pods.extend(page.pods.into_iter().map(|pod| (pod, false)));
        }
        let mut gather = Gather::new(store, run.id());
        for (pod, in_place) in pods {
            let Some(Outcome::Failed { retry_in, .. }) = pod.record.outcome else { continue };
            let tail =
                deciding_attempt(&pod.record).map(|it| gather.tail(it, TAIL_LINES, TAIL_BYTES_MAX));
            let tail = String::from_utf8_lossy(&tail.transpose()?.unwrap_or_default()).into_owned();
            let failure = Failure { pod: pod.summary(), tail, retry_in, in_place };
            events.push(JobEvent::Failure(Box::new(failure)));
        }
        self.cursor.failures_from = self.cursor.failures_from.max(next);
        Ok(next < run.pods_ended)
    }
}

/// The events of one job. Made by [`JobHandle::events`](crate::JobHandle::events).
#[derive(Debug)]
pub struct JobEvents {
    follower: Follower,
    ready: VecDeque<JobEvent>,
}

impl JobEvents {
    pub(crate) fn new(follower: Follower) -> Self {
        JobEvents { follower, ready: VecDeque::new() }
    }

    /// Waits for the next event, or gives `None` after the job's last. Cancel safe.
    ///
    /// # Errors
    /// If the store cannot be read, or the runner stops.
    pub async fn next(&mut self) -> Result<Option<JobEvent>, Error> {
        if self.ready.is_empty() {
            let updates = self.follower.next().await?.unwrap_or_default();
            self.ready.extend(updates.into_iter().flat_map(|update| update.events));
        }
        Ok(self.ready.pop_front())
    }
}
