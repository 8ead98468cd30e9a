//! A request to create or change objects, and its answer.

use std::collections::BTreeMap;
use std::path::PathBuf;

use runner_images::Credentials;
use runner_manifest::Object;
use runner_store::RunId;
use serde::{Deserialize, Serialize};

use crate::Cursor;

/// Objects to create or change: all of them, or none.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct Apply {
    /// The objects, in any order.
    pub objects: Vec<Submission>,
    /// What to do about those that exist.
    pub mode: ApplyMode,
    /// Absolute paths on the host that the objects may use beyond their folders.
    pub allowed_paths: Vec<PathBuf>,
    /// The caller's own absolute folder, if the caller may read any file of this user's. For
    /// objects without a folder, paths are relative to it, and module files may lie anywhere.
    pub working_dir: Option<PathBuf>,
    /// Credentials for pulling images, by the registry's host. They are not stored.
    pub credentials: BTreeMap<String, Credentials>,
    /// The caller will [follow](crate::Runner::follow) the jobs. One with `ttlSecondsAfterFinished`
    /// then stays until a follower has been given its end, for up to a minute past its time.
    pub will_follow: bool,
    /// Checks everything, and changes nothing.
    pub dry_run: bool,
}

/// An object, and where it came from.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Submission {
    /// The object. It is defaulted and validated, whoever did so before.
    pub object: Object,
    /// The absolute folder of its manifest. Module files and host paths are relative to it, and
    /// host paths stay inside it or in [`Apply::allowed_paths`].
    pub folder: Option<PathBuf>,
}

/// What an apply does about an object that exists already.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum ApplyMode {
    /// A finished job runs again. An unfinished one takes the new mutable fields and goes on, and
    /// is refused if its template, modules, inputs or folder differ. Other objects are updated.
    #[default]
    Run,
    /// As `Run`, but an unfinished job is deleted and started anew.
    Replace,
    /// Kubernetes' create: an object that exists is an error.
    Create,
    /// Kubernetes' update: an object that does not exist is an error, a job never runs again, and
    /// a `resourceVersion` from before the last change of spec or metadata is a conflict.
    Update,
}

/// What became of one object.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Applied {
    /// The object as stored.
    pub object: Object,
    /// What was done.
    pub effect: Effect,
    /// For a job, the run to [follow](crate::Runner::follow). `None` in a dry run.
    pub run: Option<RunId>,
    /// Where to follow it from: all of its result, but only the news from now on.
    pub cursor: Cursor,
}

/// What an apply did to an object.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Effect {
    /// It is new.
    Created,
    /// It existed, and has changed.
    Configured,
    /// It existed just so.
    Unchanged,
    /// It is a job that was suspended, and goes on.
    Resumed,
    /// It is a job that had finished, and runs again.
    Rerun,
    /// It is a job that took the place of an unfinished one.
    Replaced,
}

impl Apply {
    /// An apply of objects that have no folder.
    pub fn of(objects: impl IntoIterator<Item = Object>) -> Self {
        let objects = objects.into_iter().map(|object| Submission { object, folder: None });
        Apply { objects: objects.collect(), ..Apply::default() }
    }
}
