//! Inputs about whole jobs.

use jiff::Timestamp;
use runner_manifest::{Job, Resources};

use super::Controller;
use super::entry::{Entry, NoticeLog, Preparation};
use crate::admission::GrantId;
use crate::job::{JobMachine, Rules};
use crate::{JobId, JobSetup, JobState, Phase};

/// Why a job cannot be retried.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum RetryError {
    /// The controller has no such job.
    #[error("the job does not exist")]
    Unknown,
    /// It is complete.
    #[error("the job is complete, so there is nothing to retry")]
    Complete,
    /// It has not finished.
    #[error("the job has not finished")]
    Unfinished,
    /// A job that it runs after has failed or was deleted.
    #[error("{0}")]
    Dependency(String),
    /// Its pod can no longer fit, or its queue is gone.
    #[error("LIMIT_ERROR: {0}")]
    Limit(String),
}

impl Controller {
    /// Adds a new job, or restores one from its `saved` state, finished or not.
    ///
    /// This cannot fail; call [`check`](Self::check) first for a new job. One that cannot fit or
    /// has no queue ends with [`LIMIT_ERROR`](crate::reasons::LIMIT_ERROR). Jobs may come in any order, as long as
    /// each one's queue and dependencies are added before the next [`settle`](Self::settle).
    /// Among equals, the job added first starts first.
    ///
    /// A restored job's pods in flight run again, uncharged. Its deadline and backoff continue.
    /// Its dependencies come from `saved`, and `setup.after` is ignored.
    ///
    /// # Panics
    ///
    /// If the controller has a job with this id.
    pub fn add_job(&mut self, id: JobId, setup: JobSetup, saved: Option<JobState>, now: Timestamp) {
        let machine = match saved {
            Some(state) => JobMachine::restore(id, setup.rules, state),
            None => JobMachine::new(id, setup.rules, &setup.after),
        };
        let mut entry = Box::new(Entry {
            machine,
            name: setup.name,
            namespace: setup.namespace,
            queue: setup.queue,
            priority: setup.priority,
            need: setup.need,
            preparation_need: setup.preparation,
            preparation: Preparation::Done,
            hold: None,
            faults: 0,
            enrolled: false,
            doubts_dependencies: true,
            waiting_since: Some(now),
            notices: NoticeLog::default(),
            expired: false,
            timer: None,
            unsettled: false,
        });
        entry.reset_preparation();
        if !entry.machine.phase().is_finished() {
            // Enrolling at once lets the next `check` count the job as pending. A refusal is
            // met again, and acted on, when the job is settled.
            let _ = entry.enroll(&mut self.admission);
        }
        assert!(self.jobs.insert(id, entry).is_none(), "{id:?} was added twice");
        self.link_dependencies(id);
        self.touch(id);
    }

    /// Takes over the mutable fields of `job`'s spec: this scales, suspends and resumes. The
    /// caller has checked that no immutable field differs.
    pub fn update_job(&mut self, id: JobId, job: &Job, _now: Timestamp) {
        if let Some(entry) = self.touch(id) {
            entry.machine.update(Rules::of(job));
        }
    }

    /// Runs a failed job again, for the work that did not succeed, with a fresh backoff budget and
    /// deadline. `failed` in its status keeps counting. Jobs that its failure held go on waiting
    /// for it, and each gets [`Notice::Retried`](crate::Notice::Retried).
    ///
    /// # Errors
    ///
    /// If the job has not failed, or would fail again at once without running.
    pub fn retry_job(&mut self, id: JobId, _now: Timestamp) -> Result<(), RetryError> {
        let entry = self.jobs.get(&id).filter(|entry| !entry.machine.is_removed());
        let entry = entry.ok_or(RetryError::Unknown)?;
        match entry.machine.phase() {
            Phase::Failed => {}
            Phase::Complete => return Err(RetryError::Complete),
            _ => return Err(RetryError::Unfinished),
        }
        if let Some(message) = self.broken_dependency(entry) {
            return Err(RetryError::Dependency(message));
        }
        self.admission.ledger().place(&entry.queue, entry.need).map_err(RetryError::Limit)?;
        self.revive(id);
        Ok(())
    }

    /// Fails a job for a reason of the driver's, such as a module that does not compile. Its
    /// live pods are stopped. A job whose ending is already decided keeps that ending.
    pub fn fail_job(&mut self, id: JobId, reason: &str, message: &str, now: Timestamp) {
        if let Some(entry) = self.touch(id) {
            entry.machine.fail(reason, message, now);
        }
    }

    /// Stops a job's pods and then forgets it, with [`Action::Gone`](crate::Action::Gone). A
    /// preparation's grant is released at once, so cancel that work. Jobs that wait for this one
    /// fail with [`DEPENDENCY_FAILED`](crate::reasons::DEPENDENCY_FAILED).
    ///
    /// Remove a run that a rerun has superseded, too, or a dependency's retry could revive it.
    pub fn remove_job(&mut self, id: JobId, _now: Timestamp) {
        if let Some(entry) = self.touch(id) {
            entry.machine.remove();
        }
    }

    /// Ends a job's preparation and releases its grant. Its pods may start.
    pub fn prepared(&mut self, id: JobId, _now: Timestamp) {
        let Some(entry) = self.touch(id) else { return };
        if let Preparation::Running(grant) = entry.preparation {
            entry.preparation = Preparation::Done;
            self.release_preparation(grant);
        }
    }

    /// Asks for a new preparation of `need`, in place of the one under way if there is one. The
    /// job starts no pod until that is done; its live pods run on.
    pub fn prepare(&mut self, id: JobId, need: Resources, _now: Timestamp) {
        let Some(entry) = self.touch(id) else { return };
        entry.preparation_need = Some(need);
        let grant = entry.reset_preparation();
        self.release_preparation(grant);
    }

    /// Reports that the host, not the job, made a preparation fail. The verdict is EXCEPTION, and
    /// it is tried again after 100 ms, doubling to 30 s.
    pub fn preparation_lost(&mut self, id: JobId, message: &str, now: Timestamp) {
        let Some(entry) = self.touch(id) else { return };
        entry.hold_for_fault(message, now);
        let grant = entry.reset_preparation();
        self.release_preparation(grant);
    }

    pub(super) fn release_preparation(&mut self, grant: Option<GrantId>) {
        if let Some(grant) = grant {
            self.admission.release(grant, false);
        }
    }
}
