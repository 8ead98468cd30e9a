//! Says why jobs wait. Nothing is stored for this, so the numbers are those of the moment.

use jiff::Timestamp;

use super::Controller;
use super::entry::{Entry, Preparation};
use crate::admission::Obstacle;
use crate::job::Want;
use crate::{Action, JobId, LIVE_PODS_MAX, Notice, Verdict, WaitCause, Waiting};

impl Controller {
    /// Why the job is not starting a pod. `None` if it wants none: it has all that its
    /// parallelism allows, is suspended, or is ending.
    pub fn waiting(&self, job: JobId, now: Timestamp) -> Option<Waiting> {
        let entry = self.jobs.get(&job)?;
        let want = entry.machine.want(now);
        let waiting = |cause, reason| Waiting {
            name: entry.name.clone(),
            namespace: entry.namespace.clone(),
            queue: entry.queue.clone(),
            priority: entry.priority,
            active: entry.machine.active(),
            verdict: if cause == WaitCause::Fault { Verdict::Exception } else { Verdict::NotOk },
            cause,
            reason,
            resource: None,
            needed: None,
            free: None,
            blocking_job: None,
            since: entry.waiting_since.unwrap_or(now),
            until: None,
        };
        Some(match (want, &entry.hold) {
            (Want::Nothing, _) => return None,
            (Want::Parallelism, _) => waiting(WaitCause::Parallelism, "parallelism is 0".into()),
            (Want::Dependencies, _) => {
                let blocking_job = entry.machine.awaited().values().next().cloned();
                Waiting { blocking_job, ..waiting(WaitCause::Dependency, awaited_sentence(entry)) }
            }
            (Want::Backoff(until), _) => {
                let seconds = crate::backoff::until(until, now).as_millis().div_ceil(1000);
                let reason = format!("backing off after a failure; next try in {seconds}s");
                Waiting { until: Some(until), ..waiting(WaitCause::Backoff, reason) }
            }
            (Want::Pod, Some(hold)) => {
                Waiting { until: entry.held_until(), ..waiting(hold.cause, hold.reason.clone()) }
            }
            (Want::Pod, None) if matches!(entry.preparation, Preparation::Running(_)) => {
                let reason = "its modules are being prepared".into();
                Waiting { verdict: Verdict::Ok, ..waiting(WaitCause::Preparation, reason) }
            }
            (Want::Pod, None) => match self.admission.obstacle(job, now) {
                Some(obstacle) => {
                    self.explain(entry, obstacle, waiting(obstacle.cause, String::new()))
                }
                None => Waiting {
                    verdict: Verdict::Ok,
                    ..waiting(WaitCause::Order, "about to start".into())
                },
            },
        })
    }

    /// All waiting jobs: those in line for room in the order they are served, then the others by
    /// id.
    pub fn waiting_jobs(&self, now: Timestamp) -> Vec<(JobId, Waiting)> {
        let jobs = self.admission.enrolled().into_iter();
        jobs.filter_map(|job| Some((job, self.waiting(job, now)?))).collect()
    }

    fn explain(&self, entry: &Entry, obstacle: Obstacle, mut waiting: Waiting) -> Waiting {
        let blocker = obstacle.blocker.and_then(|job| self.jobs.get(&job));
        let blocker_name = blocker.map_or("", |blocker| &blocker.name);
        let numbers = obstacle.shortage.map(|shortage| shortage.to_string()).unwrap_or_default();
        waiting.reason = match obstacle.cause {
            WaitCause::Queue => format!("{numbers} in queue \"{}\"", entry.queue),
            WaitCause::Claim => format!("the free room is kept for job \"{blocker_name}\""),
            WaitCause::Order => format!("in line behind job \"{blocker_name}\""),
            WaitCause::PodCap => format!("{LIVE_PODS_MAX} pods are live, the most there can be"),
            _ => numbers,
        };
        if entry.preparation == Preparation::Wanted && obstacle.shortage.is_some() {
            waiting.reason.insert_str(0, "compiling ");
        }
        waiting.blocking_job = blocker.map(|blocker| blocker.name.clone());
        waiting.resource = obstacle.shortage.map(|shortage| shortage.resource);
        waiting.needed = obstacle.shortage.map(|shortage| shortage.needed);
        waiting.free = obstacle.shortage.map(|shortage| shortage.free);
        waiting
    }

    /// Gives notice that `job` waits for `cause`, if that is news.
    pub(super) fn note_waiting(&mut self, job: JobId, cause: WaitCause, now: Timestamp) {
        if self.jobs.get_mut(&job).is_some_and(|entry| entry.notices.admit(cause, now))
            && let Some(waiting) = self.waiting(job, now)
        {
            let notice = Notice::Waiting(Box::new(waiting));
            self.actions.push_back(Action::Notice { job, notice });
        }
    }
}

fn awaited_sentence(entry: &Entry) -> String {
    const NAMED_MAX: usize = 3;
    let awaited = entry.machine.awaited();
    let names: Vec<_> =
        awaited.values().take(NAMED_MAX).map(|name| format!("\"{name}\"")).collect();
    let names = names.join(", ");
    match awaited.len() {
        1 => format!("waits for job {names} to complete"),
        ..=NAMED_MAX => format!("waits for jobs {names} to complete"),
        all => format!("waits for jobs {names} and {} more to complete", all - NAMED_MAX),
    }
}
