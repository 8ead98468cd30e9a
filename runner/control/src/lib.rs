//! Pure state machines for jobs, admission, dependencies and schedules.
//!
//! Nothing here reads a clock, a file or a thread. A driver tells the [`Controller`] what happened
//! and when, and gets back what to do and when to call again:
//!
//! 1. Feed it a batch of inputs, such as [`Controller::add_job`] or [`Controller::pod_ended`].
//! 2. Call [`Controller::settle`], which fires due timers and runs admission once.
//! 3. Carry out each [`Controller::poll_action`].
//! 4. Save [`Controller::state`] for each of [`Controller::take_changed`], in one transaction.
//! 5. Sleep until the next input or [`Controller::next_deadline`].

mod action;
mod admission;
mod backoff;
mod controller;
mod cron;
mod dependencies;
mod ids;
mod job;
mod setup;

pub use action::{Action, Notice, PodStart, StopCause};
pub use admission::{
    Demand, Judge, Judgment, LIVE_PODS_MAX, PoolUsage, Purpose, QUEUES_MAX, QueueError, QueueUsage,
    Refusal, Request, Resource, Usage, Verdict, WaitCause, Waiting, Wake,
};
pub use backoff::{BACKOFF_MAX, backoff_delay};
pub use controller::{Controller, RetryError};
pub use cron::{CRON_ACTIVE_MAX, CronPlan, CronRun, CronSkip, manual_run, plan_cron};
pub use dependencies::{DependencyError, dependency_order};
pub use ids::{JobId, PodId};
pub use job::{ContainerExit, Count, Counted, JobState, Phase, PodOutcome, reasons};
pub use setup::{JobSetup, restarts_in_place};
