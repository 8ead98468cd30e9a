//! Draws the consequences of a batch of inputs.

use std::collections::BTreeSet;
use std::time::Duration;

use jiff::Timestamp;
use runner_manifest::Resources;

use super::Controller;
use super::entry::{Entry, Hold, Preparation};
use crate::admission::{Admission, Offer};
use crate::backoff::after;
use crate::job::Want;
use crate::{Action, JobId, Judgment, Phase, WaitCause, Wake, reasons};

/// Keeps a judge that names a time in the past from being asked in a loop.
const JUDGE_WAIT_MIN: Duration = Duration::from_millis(1);

impl Controller {
    /// Fires the timers that are due, applies the Job rules to the jobs that had inputs, and then
    /// starts every pod that admission allows.
    pub fn settle(&mut self, now: Timestamp) {
        while let Some(&(_, job)) = self.timers.first().filter(|&&(time, _)| time <= now) {
            self.timers.pop_first();
            if let Some(entry) = self.touch(job) {
                entry.timer = None;
            }
        }
        loop {
            while let Some(job) = self.unsettled.pop_front() {
                self.settle_job(job, now);
            }
            let Some(offer) = self.admission.next_offer(now) else { break };
            self.take_offer(&offer, now);
        }
        while let Some((job, cause)) = self.admission.pop_blocked() {
            self.note_waiting(job, cause, now);
        }
    }

    fn settle_job(&mut self, job: JobId, now: Timestamp) {
        let Some(entry) = self.jobs.get_mut(&job) else { return };
        if std::mem::take(&mut entry.doubts_dependencies) {
            self.check_dependencies(job, now);
        }
        let Some(entry) = self.jobs.get_mut(&job) else { return };
        entry.unsettled = false;
        if entry.held_until().is_some_and(|time| time <= now) {
            entry.hold = None;
        }
        let was_finished = entry.machine.phase().is_finished();
        if !was_finished && let Err(reason) = entry.enroll(&mut self.admission) {
            entry.machine.fail(reasons::LIMIT_ERROR, &reason, now);
        }
        entry.machine.advance(now, &mut self.actions);
        if entry.machine.announce_change() {
            self.changed.push(job);
        }
        if entry.machine.is_removed() {
            self.settle_removed(job);
        } else if entry.machine.phase().is_finished() {
            self.settle_finished(job, was_finished, now);
        } else {
            self.settle_unfinished(job, now);
        }
    }

    fn settle_unfinished(&mut self, job: JobId, now: Timestamp) {
        let Some(entry) = self.jobs.get_mut(&job) else { return };
        let want = entry.machine.want(now);
        let mut asked = None;
        if want == Want::Pod && entry.hold.is_none() {
            match entry.next_need(&self.admission) {
                Ok(Some(need)) if need == Resources::ZERO => {
                    entry.preparation = Preparation::Running(None);
                    self.actions.push_back(Action::Prepare { job, granted: need });
                }
                Ok(need) => asked = need,
                Err(reason) => return self.fail_job(job, reasons::LIMIT_ERROR, &reason, now),
            }
        }
        self.admission.ask(job, asked);
        entry.waiting_since = (want != Want::Nothing).then(|| entry.waiting_since.unwrap_or(now));
        let cause = match want {
            Want::Pod => entry.hold.as_ref().map(|hold| hold.cause),
            Want::Backoff(_) => Some(WaitCause::Backoff),
            Want::Dependencies => Some(WaitCause::Dependency),
            Want::Parallelism => Some(WaitCause::Parallelism),
            Want::Nothing => None,
        };
        let timer = entry.machine.next_deadline(want).into_iter().chain(entry.held_until()).min();
        entry.set_timer(&mut self.timers, timer);
        if let Some(cause) = cause {
            self.note_waiting(job, cause, now);
        }
    }

    fn settle_finished(&mut self, job: JobId, was_finished: bool, now: Timestamp) {
        self.stand_down(job);
        let Some(entry) = self.jobs.get_mut(&job) else { return };
        let expiry = entry.machine.expiry().filter(|_| !entry.expired);
        entry.set_timer(&mut self.timers, expiry.filter(|&time| time > now));
        if expiry.is_some_and(|time| time <= now) {
            entry.expired = true;
            self.actions.push_back(Action::Expired { job });
        }
        if !was_finished {
            let completed = entry.machine.phase() == Phase::Complete;
            self.tell_dependants(job, completed);
        }
    }

    fn settle_removed(&mut self, job: JobId) {
        self.stand_down(job);
        let Some(entry) = self.jobs.get_mut(&job) else { return };
        entry.set_timer(&mut self.timers, None);
        let completed = entry.machine.phase() == Phase::Complete;
        if entry.machine.live() == 0 {
            for &dependency in entry.machine.awaited().keys() {
                self.dependants.remove(&(dependency, job));
            }
            self.jobs.remove(&job);
            self.actions.push_back(Action::Gone { job });
        }
        self.tell_dependants(job, completed);
    }

    /// Gives up all but the live pods of a job that will start no more.
    fn stand_down(&mut self, job: JobId) {
        let Some(entry) = self.jobs.get_mut(&job).filter(|entry| entry.enrolled) else { return };
        if let Some(Hold { wake: Wake::Key(key), .. }) = entry.hold.take() {
            self.sleepers.remove(&(key, job));
        }
        (entry.faults, entry.waiting_since) = (0, None);
        let grant = entry.reset_preparation();
        entry.enrolled = entry.machine.live() > 0;
        let enrolled = entry.enrolled;
        self.release_preparation(grant);
        self.admission.ask(job, None);
        if !enrolled {
            self.admission.withdraw(job);
        }
    }

    /// Puts admission's choice before the judges, and acts on their word.
    fn take_offer(&mut self, offer: &Offer, now: Timestamp) {
        let job = offer.job;
        self.touch(job);
        let Some(entry) = self.jobs.get_mut(&job) else { return };
        let pool = self.admission.pool_usage();
        match self.judges.judge(&entry.request(offer.need), &pool, now) {
            Judgment::Ok if entry.preparation == Preparation::Done => {
                let pod = self.admission.grant(offer, true).into();
                entry.waiting_since = None;
                self.actions.push_back(Action::StartPod(entry.machine.start_pod(pod, now)));
            }
            Judgment::Ok => {
                entry.preparation = Preparation::Running(Some(self.admission.grant(offer, false)));
                self.actions.push_back(Action::Prepare { job, granted: offer.need });
            }
            Judgment::NotOk { reason, mut wake } => {
                match &mut wake {
                    Wake::At(time) => *time = after(now, JUDGE_WAIT_MIN).max(*time),
                    Wake::Key(key) => self.sleepers.extend([(*key, job)]),
                }
                entry.hold = Some(Hold { cause: WaitCause::Judge, reason, wake });
            }
            Judgment::Exception { reason } => entry.hold_for_fault(&reason, now),
            Judgment::LimitError { reason } => {
                entry.machine.fail(reasons::LIMIT_ERROR, &reason, now)
            }
        }
    }
}

impl Entry {
    /// Makes the job known to admission, if it is not.
    pub(super) fn enroll(&mut self, admission: &mut Admission) -> Result<(), String> {
        if !self.enrolled {
            let queue = admission.ledger().place(&self.queue, self.need)?;
            admission.enroll(self.machine.id(), queue, self.priority, !self.machine.has_started());
            self.enrolled = true;
        }
        Ok(())
    }

    /// What a job that wants a pod must be granted next, or why its pod can never start.
    fn next_need(&self, admission: &Admission) -> Result<Option<Resources>, String> {
        let ceiling = admission.ceiling(self.machine.id());
        if self.machine.live() == 0 && !self.need.fits_in(ceiling) {
            admission.ledger().place(&self.queue, self.need)?;
        }
        Ok(match self.preparation {
            Preparation::Wanted => self.preparation_need.map(|need| need.min(ceiling)),
            Preparation::Running(_) => None,
            Preparation::Done => Some(self.need),
        })
    }

    fn set_timer(&mut self, timers: &mut BTreeSet<(Timestamp, JobId)>, timer: Option<Timestamp>) {
        if self.timer != timer {
            let job = self.machine.id();
            if let Some(old) = std::mem::replace(&mut self.timer, timer) {
                timers.remove(&(old, job));
            }
            timers.extend(timer.map(|time| (time, job)));
        }
    }
}
