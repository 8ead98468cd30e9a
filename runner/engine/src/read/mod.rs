//! The readers' side: they see only what has been committed, and decide nothing.

pub(crate) mod catalog;
mod event;
mod follow;
mod logs;
mod lookup;
mod output;
pub(crate) mod pages;
pub(crate) mod pod;
pub(crate) mod run;
mod walk;
mod watch;

pub use event::{Cursor, Failure, JobEvent, OutputMode, Update};
pub use follow::{Follower, JobEvents};
pub use logs::{LogOptions, Logs};
pub use lookup::Listing;
pub use output::Output;
pub use pages::{PodOrder, PodPage, PodPlace};
pub use pod::{JobPod, PodSummary};
pub use run::{JobRun, JobUsage, Notice, Progress};
pub use watch::{Change, ChangeKind, Subject, Watch};
