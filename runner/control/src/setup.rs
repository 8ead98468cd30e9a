//! What the controller needs to know of a job.

use runner_manifest::{Job, Priority, Resources, RestartPolicy};

use crate::job::Rules;
use crate::{Demand, JobId};

/// A job as the controller sees it. Make one with [`JobSetup::new`], then adjust the fields.
#[derive(Clone, Debug)]
pub struct JobSetup {
    /// The name shown in verdicts. Default: the job's name.
    pub name: String,
    /// The job's namespace.
    pub namespace: String,
    /// Its queue.
    pub queue: String,
    /// Its priority.
    pub priority: Priority,
    /// What each of its pods holds.
    pub need: Resources,
    /// The jobs that must complete first. Default: none; the driver resolves the names.
    pub after: Vec<JobId>,
    /// What the job holds between [`Action::Prepare`](crate::Action::Prepare) and the driver's
    /// answer. Zero is granted at once. Default: `None`, for no preparation.
    pub preparation: Option<Resources>,
    pub(crate) rules: Rules,
    zero_resource: Option<String>,
}

impl JobSetup {
    /// Reads a job that has been defaulted and validated.
    pub fn new(job: &Job) -> Self {
        let pod = job.pod_spec();
        Self {
            name: job.metadata.name.clone(),
            namespace: job.metadata.namespace().to_owned(),
            queue: job.queue().to_owned(),
            priority: job.priority(),
            need: pod.need(),
            after: Vec::new(),
            preparation: None,
            rules: Rules::of(job),
            zero_resource: pod.zero_resource(),
        }
    }

    /// What [`Controller::check`](crate::Controller::check) asks about this job.
    pub fn demand(&self) -> Demand<'_> {
        Demand {
            name: &self.name,
            queue: &self.queue,
            priority: self.priority,
            need: self.need,
            zero_resource: self.zero_resource.as_deref(),
            replaces: None,
        }
    }
}

/// Whether the job's containers restart in place. Use this, not the template's `restartPolicy`.
///
/// Restarts in place never count against `backoffLimitPerIndex`, so one bad input of an `each` job
/// would restart for ever. Such a job tries again with a new pod instead.
pub fn restarts_in_place(job: &Job) -> bool {
    job.spec.template.spec.restart_policy() == RestartPolicy::OnFailure && job.each().is_none()
}
