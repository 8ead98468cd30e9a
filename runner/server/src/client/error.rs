//! What a call through the client can fail with.

use std::io;

use runner_engine::Refusal;

use crate::wire::{Reason, Status};

/// Why a call failed. Messages may quote a manifest, so escape them on a terminal.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// Objects of an apply are at fault. Nothing was stored.
    #[error("{}", .0.iter().map(|it| it.problem.to_string()).collect::<Vec<_>>().join("\n"))]
    Refused(Vec<Refusal>),
    /// There is no such object, run or image.
    #[error("{0}")]
    NotFound(String),
    /// The request is at fault in another way, or does not suit the object's state.
    #[error("{0}")]
    Rejected(String),
    /// The verdict is `NOT_OK`: a queue has all the jobs that it takes. Apply again later.
    #[error("{0}")]
    Later(String),
    /// The version that a watch started from is too old. List again.
    #[error("the resource version is too old")]
    Expired,
    /// The daemon has another version, and is too busy to make way.
    #[error("{0}")]
    OtherVersion(String),
    /// The daemon failed, or its answer made no sense.
    #[error("{0}")]
    Failed(String),
    /// The daemon was told to stop, and ended this stream.
    #[error("the runner was stopped")]
    Stopped,
    /// The connection broke, as it does when the daemon is killed. The request may have been served.
    #[error("lost the connection to the runner: {0}")]
    Disconnected(String),
    /// The connector failed. No request was served.
    #[error("cannot reach the runner: {0}")]
    Connect(io::Error),
}

impl Error {
    /// Whether the fault is the caller's rather than the runner's.
    pub fn is_refusal(&self) -> bool {
        matches!(self, Self::Refused(_) | Self::NotFound(_) | Self::Rejected(_) | Self::Later(_))
    }
}

impl From<Status> for Error {
    fn from(status: Status) -> Self {
        match status.reason {
            Reason::NotFound => Self::NotFound(status.message),
            Reason::TooManyRequests => Self::Later(status.message),
            Reason::Expired => Self::Expired,
            Reason::OtherVersion => Self::OtherVersion(status.message),
            Reason::InternalError => Self::Failed(status.message),
            Reason::Stopping => Self::Stopped,
            _ => status.into_refusals().map_or_else(Self::Rejected, Self::Refused),
        }
    }
}

impl From<hyper::Error> for Error {
    fn from(error: hyper::Error) -> Self {
        Self::Disconnected(error.to_string())
    }
}

impl From<serde_json::Error> for Error {
    fn from(error: serde_json::Error) -> Self {
        Self::Failed(format!("a message to or from the runner is not valid: {error}"))
    }
}
