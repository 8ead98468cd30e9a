//! The names by which a driver and the controller refer to jobs and pods.

use serde::{Deserialize, Serialize};

/// One run of a job. The driver chooses it, and must keep it across restarts and never use it
/// twice, since a saved [`JobState`](crate::JobState) refers to its dependencies by it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct JobId(pub u64);

/// A live pod. The controller chooses it, in rising order, unique for the controller's life.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct PodId(pub u64);
