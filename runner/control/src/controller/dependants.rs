//! Jobs that run after others.
//!
//! A job's state lists the dependencies that it still awaits. One that completes is struck off for
//! good, so it may then be deleted. One that fails or goes fails the job, and stays listed so that
//! its retry can find the job again.

use jiff::Timestamp;

use super::Controller;
use super::entry::Entry;
use crate::{Action, JobId, Notice, Phase, reasons};

impl Controller {
    /// The jobs that wait for `job`, or that failed because it did.
    pub fn dependants(&self, job: JobId) -> Vec<JobId> {
        let links = self.dependants.range((job, JobId(0))..=(job, JobId(u64::MAX)));
        links.map(|&(_, dependant)| dependant).collect()
    }

    /// The display names of the jobs that `job` still waits for.
    pub fn awaited(&self, job: JobId) -> Vec<String> {
        let entry = self.jobs.get(&job);
        entry.iter().flat_map(|entry| entry.machine.awaited().values().cloned()).collect()
    }

    /// Has `dependant` wait for `rerun` in place of `old`, even if `old` had completed. If a
    /// dependency had failed it and none is failed now, it is revived. A job that has started a
    /// pod is left alone. Call this after adding `rerun`, in the batch that removes `old`.
    pub fn repoint(&mut self, dependant: JobId, old: JobId, rerun: JobId, _now: Timestamp) {
        let Some(entry) = self.touch(dependant) else { return };
        if entry.machine.has_started() || entry.machine.phase() == Phase::Complete {
            return;
        }
        entry.machine.stop_awaiting(old);
        entry.machine.await_job(rerun, "");
        entry.doubts_dependencies = true;
        self.dependants.remove(&(old, dependant));
        self.link_dependencies(dependant);
        if self.can_go_on(dependant) {
            self.revive(dependant);
        }
    }

    /// Ties `job` to what it awaits, striking off what is complete and learning the names of the
    /// rest. A dependency may be added later in the batch, so this is repeated when settling.
    pub(super) fn link_dependencies(&mut self, job: JobId) {
        let Some(entry) = self.jobs.get(&job) else { return };
        for dependency in entry.machine.awaited().keys().copied().collect::<Vec<_>>() {
            self.dependants.insert((dependency, job));
            let Some(found) = self.jobs.get(&dependency) else { continue };
            if found.machine.phase() == Phase::Complete {
                self.strike_off(dependency, job);
            } else {
                let name = found.name.clone();
                if let Some(entry) = self.jobs.get_mut(&job) {
                    entry.machine.await_job(dependency, &name);
                }
            }
        }
    }

    fn strike_off(&mut self, dependency: JobId, dependant: JobId) {
        self.dependants.remove(&(dependency, dependant));
        if let Some(entry) = self.touch(dependant) {
            entry.machine.stop_awaiting(dependency);
        }
    }

    /// Tells the dependants of a job that has finished or is being removed.
    pub(super) fn tell_dependants(&mut self, job: JobId, completed: bool) {
        for dependant in self.dependants(job) {
            if completed {
                self.strike_off(job, dependant);
            } else if let Some(entry) = self.touch(dependant) {
                entry.doubts_dependencies = true;
            }
        }
    }

    /// Fails `job` if something that it awaits can no longer complete.
    pub(super) fn check_dependencies(&mut self, job: JobId, now: Timestamp) {
        if self.jobs.get(&job).is_none_or(|entry| entry.machine.phase().is_finished()) {
            return;
        }
        self.link_dependencies(job);
        let broken = self.jobs.get(&job).and_then(|entry| self.broken_dependency(entry));
        if let Some((message, entry)) = broken.zip(self.jobs.get_mut(&job)) {
            entry.machine.fail(reasons::DEPENDENCY_FAILED, &message, now);
        }
    }

    /// Says which of the job's dependencies has failed or is gone, if one has.
    pub(super) fn broken_dependency(&self, entry: &Entry) -> Option<String> {
        entry.machine.awaited().iter().find_map(|(dependency, name)| {
            match self.jobs.get(dependency).filter(|found| !found.machine.is_removed()) {
                None if name.is_empty() => Some("a job that it runs after was deleted".to_owned()),
                None => Some(format!("it runs after job \"{name}\", which was deleted")),
                Some(found) if found.machine.phase() == Phase::Failed => {
                    Some(format!("it runs after job \"{name}\", which failed"))
                }
                Some(_) => None,
            }
        })
    }

    /// Whether a dependency failed the job, and none is broken now.
    fn can_go_on(&self, job: JobId) -> bool {
        self.jobs.get(&job).is_some_and(|entry| {
            entry.machine.failed_for(reasons::DEPENDENCY_FAILED)
                && self.broken_dependency(entry).is_none()
        })
    }

    /// Lets a failed job run again, and with it all that only its failure held.
    pub(super) fn revive(&mut self, job: JobId) {
        let mut revivable = vec![job];
        while let Some(next) = revivable.pop() {
            if next != job && !self.can_go_on(next) {
                continue;
            }
            let Some(entry) = self.touch(next) else { continue };
            if entry.machine.phase() != Phase::Failed {
                continue;
            }
            entry.machine.retry();
            entry.expired = false;
            entry.doubts_dependencies = true;
            self.actions.push_back(Action::Notice { job: next, notice: Notice::Retried });
            revivable.extend(self.dependants(next));
        }
    }
}
