//! The names of labels, annotations, resources and variables that mean something to the runner.

/// The prefix of the runner's own labels, annotations and resources.
pub const PREFIX: &str = "wasm.runner/";

/// Annotation: the first retry delay.
pub const BACKOFF: &str = "wasm.runner/backoff";
/// Annotation: comma-separated jobs that must complete first.
pub const AFTER: &str = "wasm.runner/after";
/// Annotation: a glob, with one pod for each file that it matches.
pub const EACH: &str = "wasm.runner/each";
/// Annotation: a guest path to read as stdin.
pub const STDIN: &str = "wasm.runner/stdin";
/// Annotation: the host folder that receives what pods leave in `/out`.
pub const OUTPUT: &str = "wasm.runner/output";
/// Annotation: comma-separated names of an embedder's sets of host functions.
pub const HOST_FUNCTIONS: &str = "wasm.runner/host-functions";
/// A container's limit, or an annotation for containers without one: the fuel for each start.
pub const FUEL: &str = "wasm.runner/fuel";
/// Label: the job's queue.
pub const QUEUE: &str = "wasm.runner/queue";

/// Annotation set by the runner: the value of `completions` that `each` gave.
pub const INPUT_COUNT: &str = "wasm.runner/input-count";
/// Annotation set by the runner: a value of `parallelism` that the user did not write.
pub const DEFAULTED_PARALLELISM: &str = "wasm.runner/defaulted-parallelism";
/// Annotation set by the runner when it shows a job: the number of the run. Defaulting drops it.
pub const RUN: &str = "wasm.runner/run";
/// Annotation set by the runner on a pod: the file that `each` gave it.
pub const INPUT: &str = "wasm.runner/input";

/// Label: the name of a pod's job.
pub const JOB_NAME: &str = "batch.kubernetes.io/job-name";
/// Label: the older spelling of [`JOB_NAME`].
pub const JOB_NAME_LEGACY: &str = "job-name";
/// Label: the uid of a pod's job.
pub const CONTROLLER_UID: &str = "batch.kubernetes.io/controller-uid";
/// Label: the older spelling of [`CONTROLLER_UID`].
pub const CONTROLLER_UID_LEGACY: &str = "controller-uid";
/// The labels that follow from a job's uid and name.
pub const IDENTITY_LABELS: [&str; 4] =
    [CONTROLLER_UID, JOB_NAME, CONTROLLER_UID_LEGACY, JOB_NAME_LEGACY];
/// Label and annotation: a pod's index.
pub const COMPLETION_INDEX: &str = "batch.kubernetes.io/job-completion-index";
/// Annotation: how often a pod's index has failed before.
pub const INDEX_FAILURE_COUNT: &str = "batch.kubernetes.io/job-index-failure-count";
/// Annotation: the time for which a CronJob created a job.
pub const CRON_SCHEDULED_TIME: &str = "batch.kubernetes.io/cronjob-scheduled-timestamp";

/// Resource: cores.
pub const CPU: &str = "cpu";
/// Resource: bytes of memory.
pub const MEMORY: &str = "memory";
/// Resource: bytes written.
pub const EPHEMERAL_STORAGE: &str = "ephemeral-storage";

/// Variable: a pod's index.
pub const JOB_COMPLETION_INDEX: &str = "JOB_COMPLETION_INDEX";
/// Variable: the guest path of the file that `each` gave a pod.
pub const JOB_INPUT: &str = "JOB_INPUT";
