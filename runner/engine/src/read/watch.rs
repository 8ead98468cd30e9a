//! Watches of all objects, in Kubernetes' manner.

use std::sync::Arc;

use runner_manifest::Object;
use runner_store::RunId;

use crate::{Error, JobRun, Runner};

/// An object that differs from what a watcher last saw. Changes in quick succession come as one.
#[derive(Clone, Debug)]
pub struct Change {
    /// The resource version of the change.
    pub version: u64,
    /// What happened.
    pub kind: ChangeKind,
    /// The object as it is now, or as it last was.
    pub subject: Subject,
}

/// What happened to an object.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ChangeKind {
    /// It is new.
    Added,
    /// It has changed. For a job, this may be no more than one of its pods.
    Modified,
    /// It is gone. For a job, it may have become history.
    Deleted,
}

/// What a [`Change`] is about.
#[derive(Clone, Debug)]
pub enum Subject {
    /// A job.
    Job(Arc<JobRun>),
    /// A run in a job's history.
    EarlierRun(RunId),
    /// An object of any other kind.
    Object(Arc<Object>),
}

/// The changes after some resource version. Made by [`Runner::watch`].
#[derive(Debug)]
pub struct Watch {
    pub(crate) runner: Runner,
    pub(crate) version: u64,
}

impl Watch {
    /// Waits for changes, and gives them in order. Cancel safe.
    ///
    /// # Errors
    /// [`Error::Expired`] if the version is from before the runner started, or thousands of
    /// deletions ago, and [`Error::ShutDown`].
    pub async fn next(&mut self) -> Result<Vec<Change>, Error> {
        let mut commits = self.runner.commits();
        loop {
            commits.mark_unchanged();
            let changes =
                self.runner.catalog().changes_since(self.version).ok_or(Error::Expired)?;
            if let Some(last) = changes.last() {
                self.version = last.version;
                return Ok(changes);
            }
            commits.changed().await.map_err(|_| Error::ShutDown)?;
        }
    }
}
