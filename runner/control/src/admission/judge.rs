//! Plug-in judges, which can refuse what the ledger would allow.

use jiff::Timestamp;
use runner_manifest::{Priority, Resources};

use super::{PoolUsage, Verdict};

/// An extra condition on starting pods, such as free disk or battery level.
///
/// Every judge is asked before every grant, so an answer must be cheap and must not block: read a
/// value that something else keeps current. The worst answer wins.
///
/// ```
/// use std::sync::Arc;
/// use std::sync::atomic::{AtomicU8, Ordering};
///
/// use runner_control::{Judge, Judgment, PoolUsage, Request, Wake};
///
/// struct Battery(Arc<AtomicU8>);
///
/// impl Judge for Battery {
///     fn judge(&mut self, _: &Request<'_>, _: &PoolUsage, _: jiff::Timestamp) -> Judgment {
///         match self.0.load(Ordering::Relaxed) {
///             20.. => Judgment::Ok,
///             percent => Judgment::NotOk {
///                 reason: format!("the battery is at {percent}%"),
///                 wake: Wake::Key("battery"),
///             },
///         }
///     }
/// }
/// ```
pub trait Judge: Send {
    /// Decides on `request`. An `Ok` is no promise that the pod starts: another judge may refuse.
    fn judge(&mut self, request: &Request<'_>, pool: &PoolUsage, now: Timestamp) -> Judgment;
}

/// What a judge is asked about.
#[derive(Clone, Copy, Debug)]
pub struct Request<'a> {
    /// The job's display name.
    pub name: &'a str,
    /// Its queue.
    pub queue: &'a str,
    /// Its priority.
    pub priority: Priority,
    /// What would be reserved.
    pub need: Resources,
    /// What for.
    pub purpose: Purpose,
}

/// The occasion of a [`Request`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Purpose {
    /// The job is being submitted. Only [`Judgment::LimitError`] has an effect.
    Submission,
    /// The job's modules are about to be compiled.
    Preparation,
    /// A pod is about to start.
    Pod,
}

/// A judge's answer.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Judgment {
    /// No objection.
    Ok,
    /// Not now. The job steps out of line, keeping its place, until `wake`.
    NotOk {
        /// A sentence for the user.
        reason: String,
        /// When to ask again.
        wake: Wake,
    },
    /// The judge could not tell. It is asked again after 100 ms, doubling to 30 s.
    Exception {
        /// A sentence for the user.
        reason: String,
    },
    /// Never. The submission is refused, or the job fails.
    LimitError {
        /// A sentence for the user.
        reason: String,
    },
}

impl Judgment {
    pub(crate) fn verdict(&self) -> Verdict {
        match self {
            Self::Ok => Verdict::Ok,
            Self::NotOk { .. } => Verdict::NotOk,
            Self::Exception { .. } => Verdict::Exception,
            Self::LimitError { .. } => Verdict::LimitError,
        }
    }
}

/// When a refused job is judged again.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Wake {
    /// At this time, and no sooner than a millisecond after the refusal.
    At(Timestamp),
    /// When [`Controller::wake`](crate::Controller::wake) is called with this key.
    Key(&'static str),
}

/// The added judges.
#[derive(Default)]
pub(crate) struct Panel(Vec<Box<dyn Judge>>);

impl Panel {
    pub fn add(&mut self, judge: Box<dyn Judge>) {
        self.0.push(judge);
    }

    /// The worst judgment; the first of them if several are as bad.
    pub fn judge(&mut self, request: &Request<'_>, pool: &PoolUsage, now: Timestamp) -> Judgment {
        let judgments = self.0.iter_mut().map(|judge| judge.judge(request, pool, now));
        judgments.fold(
            Judgment::Ok,
            |worst, next| {
                if next.verdict() > worst.verdict() { next } else { worst }
            },
        )
    }
}
