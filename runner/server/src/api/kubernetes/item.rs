//! One stored thing of any kind, and the forms in which it is sent.

use std::borrow::Cow;
use std::sync::Arc;

use http::HeaderMap;
use http::header::ACCEPT;
use runner_engine::{JobPod, JobRun, Runner};
use runner_manifest::{DEFAULT_QUEUE, Kind, Object, ObjectMeta, Queue};
use serde::{Deserialize, Serialize, Serializer};
use serde_json::json;

use super::Target;
use crate::api::tables::Rows;
use crate::wire::{ListMeta, Row, Status, Table};

pub(super) const META_V1: &str = "meta.k8s.io/v1";

#[derive(Clone)]
pub(super) enum Item {
    Job(Arc<JobRun>),
    Pod(JobPod),
    Other(Arc<Object>),
}

impl Item {
    pub async fn find(runner: &Runner, target: &Target) -> Result<Self, runner_engine::Error> {
        let Target { kind, namespace, name } = target;
        Ok(match kind {
            Kind::Job => Item::Job(runner.job(namespace, name)?.run()?),
            Kind::Pod => Item::Pod(runner.pod(namespace, name).await?),
            _ if let Some(queue) = built_in(runner, *kind, name) => Item::Other(queue.into()),
            _ => Item::Other(runner.get(*kind, namespace, name)?.into()),
        })
    }

    /// Its name, uid and labels. For its version, see [`version`](Self::version).
    pub fn metadata(&self) -> Cow<'_, ObjectMeta> {
        match self {
            Item::Job(run) => Cow::Borrowed(&run.job().metadata),
            Item::Pod(pod) => {
                Cow::Owned(pod.identity().metadata(&pod.run().job().pod_template_metadata()))
            }
            Item::Other(object) => Cow::Borrowed(object.metadata()),
        }
    }

    pub fn version(&self) -> String {
        match self {
            Item::Job(run) => run.version().to_string(),
            Item::Pod(pod) => pod.version().to_string(),
            Item::Other(object) => object.metadata().resource_version.clone(),
        }
    }
}

/// The queue `default`, if that is what is named. It exists even while none of its name is stored.
pub(super) fn built_in(runner: &Runner, kind: Kind, name: &str) -> Option<Object> {
    (kind == Kind::Queue && name == DEFAULT_QUEUE && runner.get(kind, "", name).is_err())
        .then(|| Object::Queue(Queue { metadata: ObjectMeta::named(name), ..Queue::default() }))
}

impl Serialize for Item {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match self {
            Item::Job(run) => Kind::Job.tag(&run.to_job()).serialize(serializer),
            Item::Pod(pod) => Kind::Pod.tag(&pod.to_pod()).serialize(serializer),
            Item::Other(object) => object.serialize(serializer),
        }
    }
}

/// How much of its object a table's row carries.
#[derive(Clone, Copy, Default, Deserialize)]
pub(super) enum Include {
    None,
    #[default]
    Metadata,
    Object,
}

/// Whether the client's first choice is a table.
pub(super) fn wants_table(headers: &HeaderMap) -> bool {
    let accept = headers.get(ACCEPT).and_then(|value| value.to_str().ok()).unwrap_or_default();
    let first = accept.split(',').next().unwrap_or_default();
    first.split(';').any(|parameter| parameter.trim() == "as=Table")
}

/// Turns items into rows.
pub(super) struct Tabulator {
    pub rows: Rows,
    include: Include,
}

/// How a request wants its items.
#[derive(Clone, Copy)]
pub(super) struct View {
    pub kind: Kind,
    pub history: bool,
    /// `None` for whole objects.
    pub table: Option<Include>,
}

impl View {
    pub async fn tabulator(self, runner: &Runner) -> Result<Option<Tabulator>, Status> {
        let Some(include) = self.table else { return Ok(None) };
        Ok(Some(Tabulator { rows: Rows::new(runner, self.kind, self.history).await?, include }))
    }
}

impl Tabulator {
    pub fn row(&self, item: &Item) -> Row {
        let cells = match item {
            Item::Job(run) => self.rows.job(run),
            Item::Pod(pod) => self.rows.pod(pod),
            Item::Other(object) => self.rows.object(object),
        };
        let object = match self.include {
            Include::None => None,
            Include::Metadata => {
                let metadata =
                    ObjectMeta { resource_version: item.version(), ..item.metadata().into_owned() };
                Some(
                    json!({"kind": "PartialObjectMetadata", "apiVersion": META_V1, "metadata": metadata}),
                )
            }
            Include::Object => Some(json!(item)),
        };
        Row { cells, object }
    }

    pub fn table_of(&self, item: &Item) -> Table {
        Table {
            api_version: META_V1.into(),
            metadata: ListMeta { resource_version: item.version(), next: String::new() },
            columns: self.rows.columns(),
            rows: vec![self.row(item)],
        }
    }
}
