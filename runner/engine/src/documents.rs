//! What the engine keeps in the store's documents, as JSON.
//!
//! A run has three, so that what changes often is small: its [`Definition`], its [`Spec`] and its
//! [`Checkpoint`]. A change to any type here is a change of the stored format.

use std::sync::Arc;

use runner_control::JobState;
use runner_manifest::{Job, JobStatus, Kind, Object};
use runner_store::{Batch, RunId};
use serde::{Deserialize, Serialize};

use crate::JobUsage;
use crate::definition::{Definition, Name, Origin, Pins};
use crate::read::run::History;

const DEFINITIONS: &str = "definition/";
const SPECS: &str = "spec/";
const CHECKPOINTS: &str = "checkpoint/";
const OBJECTS: &str = "object/";
const PINNED: &str = "pinned/";

/// A run's metadata and spec.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Spec {
    pub job: Arc<Job>,
    /// The resource version at which they last changed.
    pub version: u64,
}

/// How far a run has come.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Checkpoint {
    pub version: u64,
    pub state: JobState,
    /// The status of a finished run, for when it is history and the controller has forgotten it.
    pub final_status: Option<JobStatus>,
    pub tally: Tally,
}

/// What the engine itself counts of a run.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Tally {
    pub pods_ended: u64,
    /// The length of the run's log.
    pub log_bytes: u64,
    /// The run's output when it was last suspended for having too much.
    pub output_bytes_excused: u64,
    /// Whether it is removed once it has finished, and whoever applied it has yet to hear that.
    pub is_awaited: bool,
    pub usage: JobUsage,
    pub history: Arc<History>,
}

/// An object of any kind but Job.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct KeptObject {
    pub object: Arc<Object>,
    pub version: u64,
    /// The version at which more than its status last changed.
    pub spec_version: u64,
    pub for_jobs: Option<ForJobs>,
}

/// What a CronJob hands to each of its jobs.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct ForJobs {
    pub origin: Origin,
    /// Only the images: files are looked at anew for each job.
    pub pins: Pins,
}

/// All that a store held when it was opened.
#[derive(Default)]
pub(crate) struct Stored {
    /// Oldest first.
    pub runs: Vec<(Definition, Spec, Checkpoint)>,
    pub objects: Vec<KeptObject>,
    /// The ConfigMaps and Secrets that runs keep, as they were then.
    pub pinned: Vec<KeptObject>,
}

#[cfg(feature = "sqlite")]
impl Stored {
    pub fn load(
        store: &dyn runner_store::Store,
        database: &std::path::Path,
    ) -> Result<Self, runner_store::StoreError> {
        use runner_store::{Store, StoreError};

        let damaged = |detail: String| StoreError::Damaged { path: database.to_owned(), detail };
        fn all<T: serde::de::DeserializeOwned>(
            store: &dyn Store,
            prefix: &str,
            damaged: impl Fn(String) -> StoreError,
        ) -> Result<Vec<T>, StoreError> {
            // The parser's own words could quote a Secret.
            let unreadable = |_| damaged(format!("a record under {prefix} is unreadable"));
            let bodies = store.documents(prefix)?;
            bodies.iter().map(|body| serde_json::from_slice(body).map_err(unreadable)).collect()
        }
        let definitions: Vec<Definition> = all(store, DEFINITIONS, damaged)?;
        let (specs, checkpoints) = (all(store, SPECS, damaged)?, all(store, CHECKPOINTS, damaged)?);
        if definitions.len() != specs.len() || definitions.len() != checkpoints.len() {
            return Err(damaged("some jobs lack a part".into()));
        }
        let runs = definitions.into_iter().zip(specs).zip(checkpoints);
        Ok(Stored {
            runs: runs
                .map(|((definition, spec), checkpoint)| (definition, spec, checkpoint))
                .collect(),
            objects: all(store, OBJECTS, damaged)?,
            pinned: all(store, PINNED, damaged)?,
        })
    }
}

/// Writes documents to a batch.
pub(crate) struct Writer<'a>(pub &'a mut Batch);

impl Writer<'_> {
    pub fn definition(self, definition: &Definition) {
        self.put(numbered(DEFINITIONS, definition.id.0), Some(definition));
    }

    pub fn spec(self, run: RunId, spec: &Spec) {
        self.put(numbered(SPECS, run.0), Some(spec));
    }

    pub fn checkpoint(self, run: RunId, checkpoint: &Checkpoint) {
        self.put(numbered(CHECKPOINTS, run.0), Some(checkpoint));
    }

    pub fn remove_run(self, run: RunId) {
        let keys = [DEFINITIONS, SPECS, CHECKPOINTS].map(|prefix| (numbered(prefix, run.0), None));
        self.0.documents.extend(keys);
        self.0.remove_run(run);
    }

    pub fn object(self, kind: Kind, name: &Name, object: Option<&KeptObject>) {
        self.put(format!("{OBJECTS}{kind}/{}/{}", name.namespace, name.name), object);
    }

    pub fn pinned(self, version: u64, object: Option<&KeptObject>) {
        self.put(numbered(PINNED, version), object);
    }

    fn put(self, key: String, document: Option<&impl Serialize>) {
        // Only a path that is not UTF-8 could fail, and an apply refuses those.
        let body = document.map(|it| serde_json::to_vec(it).expect("a document is valid JSON"));
        self.0.documents.insert(key, body);
    }
}

/// Padded, so that keys sort as their numbers do.
fn numbered(prefix: &str, number: u64) -> String {
    format!("{prefix}{number:020}")
}
