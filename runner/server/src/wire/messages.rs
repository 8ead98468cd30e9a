//! The bodies and queries of the calls that Kubernetes does not have.

use std::collections::BTreeMap;
use std::path::PathBuf;

use runner_engine::{
    Credentials, Cursor, Image, JobUsage, ModuleInfo, Notice, OutputMode, PodOrder, Progress,
    PullProgress, RunId, Waiting, Walls,
};
use runner_manifest::{Digest, Job, Resources};
use serde::{Deserialize, Serialize};

/// A running daemon.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct DaemonInfo {
    /// Its version.
    pub version: String,
    /// Its process id.
    pub pid: u32,
    /// The size of its pool.
    pub pool: Resources,
    /// Whether no job is unfinished and none is scheduled.
    pub idle: bool,
}

/// The pool size that a client asks for. What is `None` is as the daemon is configured.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct PoolWish {
    /// Thousandths of a core.
    pub cpu_millis: Option<u64>,
    /// Bytes of memory.
    pub memory_bytes: Option<u64>,
}

/// One run of a job, with all that `describe` shows.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct JobDetail {
    /// The run's id.
    pub run: RunId,
    /// Which run of its name this is, from 1.
    pub number: u32,
    /// The object, with its status.
    pub job: Job,
    /// The folder of its manifest.
    pub folder: Option<PathBuf>,
    /// Its counts.
    pub progress: Progress,
    /// What it has used.
    pub usage: JobUsage,
    /// Why it is not starting a pod, if it wants one.
    pub waiting: Option<Waiting>,
    /// Its latest notices, oldest first.
    pub notices: Vec<Notice>,
    /// The kernel's walls around its worker, once a pod has started.
    pub walls: Option<Walls>,
    /// Each `image` as it is written, and the module that it was pinned to.
    pub images: BTreeMap<String, Digest>,
    /// For following all of its result, but only the news from now on.
    pub cursor: Cursor,
}

/// A failed job that goes on.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Retried {
    /// Its run.
    pub run: RunId,
    /// For following just what runs again.
    pub cursor: Cursor,
}

/// A stored image, looked into.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct ImageDetail {
    /// The image.
    pub image: Image,
    /// What its module declares.
    pub module: ModuleInfo,
    /// The file that holds the module.
    pub file: PathBuf,
}

/// One line of a watch.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct WatchEvent<T> {
    /// What happened.
    #[serde(rename = "type")]
    pub kind: WatchKind,
    /// The object as it is now or last was, or a table of that one row.
    pub object: T,
}

/// What a [`WatchEvent`] tells.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "UPPERCASE")]
pub enum WatchKind {
    /// The object is new.
    Added,
    /// It has changed.
    Modified,
    /// It is gone.
    Deleted,
    /// The watch has failed. The client gives this as an error.
    Error,
}

#[derive(Serialize, Deserialize)]
pub(crate) struct FollowRequest {
    pub runs: Vec<(RunId, Cursor)>,
    #[serde(default)]
    pub output: OutputMode,
}

#[derive(Serialize, Deserialize)]
pub(crate) struct PullRequest {
    pub reference: String,
    pub credentials: Option<Credentials>,
}

/// A message of a call that may pull images before it answers.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) enum Progressing<T> {
    Pull { image: String, progress: PullProgress },
    Done(T),
}

#[derive(Default, Serialize, Deserialize)]
pub(crate) struct RunQuery {
    /// The run's number. Default: the latest.
    pub run: Option<u32>,
    pub order: Option<PodOrder>,
}

#[derive(Serialize, Deserialize)]
pub(crate) struct ImageQuery {
    pub name: String,
    /// `ImageOptions` as JSON, since the body is the module.
    pub options: Option<String>,
}

#[derive(Default, Serialize, Deserialize)]
pub(crate) struct ListenRequest {
    pub port: Option<u16>,
}
