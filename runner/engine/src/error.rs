//! What a call to the engine can fail with.

use runner_executor::SetupError;
use runner_images::ImageError;
use runner_manifest::{Diagnostics, Kind, Problem};
use runner_store::StoreError;
use serde::{Deserialize, Serialize};

/// Why the engine did not do what was asked. But for [`Error::Unsaved`], nothing has changed.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// A manifest's text does not parse or validate.
    #[error("{0}")]
    Manifest(#[from] Diagnostics),
    /// Objects cannot be accepted, now or later: a bad field, a missing module, a `LIMIT_ERROR`.
    #[error("{}", lines(.0))]
    Refused(Vec<Refusal>),
    /// The verdict is `NOT_OK`: a queue has all the pending jobs that it takes. Submit again later.
    #[error("NOT_OK: {0}")]
    Later(String),
    /// There is no such object.
    #[error("{} {name:?} not found", .kind.singular())]
    NotFound {
        /// What was looked for.
        kind: Kind,
        /// Its name.
        name: String,
    },
    /// An object of this name exists, and the call only creates.
    #[error("{} {name:?} already exists", .kind.singular())]
    AlreadyExists {
        /// The object's kind.
        kind: Kind,
        /// Its name.
        name: String,
    },
    /// The object's state does not allow it, such as a retry of a job that has not failed.
    #[error("{0}")]
    Conflict(String),
    /// The changes since the version that a watch asked for are no longer known. List again.
    #[error("the resource version is too old")]
    Expired,
    /// A module is not a WASI command that this build can run.
    #[error("{0}")]
    Module(String),
    /// The host kept a module from being checked: no process could start, say.
    #[error("{0}")]
    Host(String),
    /// An image could not be stored, found or pulled.
    #[error(transparent)]
    Image(#[from] ImageError),
    /// The change has been made, but the store could not take it. It is tried again until it can.
    #[error("{0}. The change is in effect, and is saved as soon as that is possible")]
    Unsaved(StoreError),
    /// The store could not be opened or read, or takes no changes at present.
    #[error(transparent)]
    Store(#[from] StoreError),
    /// A folder for code or scratch space is not usable.
    #[error(transparent)]
    Setup(#[from] SetupError),
    /// The runner has been shut down.
    #[error("the runner has stopped")]
    ShutDown,
}

/// A problem with one of the objects of an [`Apply`](crate::Apply).
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Refusal {
    /// The object's position.
    pub object: usize,
    /// The field, what is wrong with it, and what to do.
    pub problem: Problem,
}

impl Error {
    pub(crate) fn not_found(kind: Kind, name: &str) -> Self {
        Error::NotFound { kind, name: name.to_owned() }
    }

    pub(crate) fn refused(object: usize, problem: Problem) -> Self {
        Error::Refused(vec![Refusal { object, problem }])
    }
}

fn lines(refusals: &[Refusal]) -> String {
    refusals.iter().map(|refusal| refusal.problem.to_string()).collect::<Vec<_>>().join("\n")
}
