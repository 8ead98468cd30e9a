//! Events and namespaces, which are not stored: they follow from what is.

use std::collections::BTreeSet;

use axum::extract::{Path, Query, State};
use axum::response::{IntoResponse, Response};
use axum::routing::get;
use axum::{Json, Router};
use http::{HeaderMap, StatusCode};
use jiff::Timestamp;
use runner_engine::{JobRun, Notice};
use runner_manifest::{DEFAULT_NAMESPACE, Kind, LabelSelector, StringMap, printable};
use serde_json::{Value, json};

use super::Names;
use super::body::Write;
use super::item::{META_V1, wants_table};
use super::read::ListQuery;
use super::select::FieldSelector;
use crate::Server;
use crate::api::reply::Warnings;
use crate::api::tables::{age, columns};
use crate::wire::{ListMeta, Reason, Row, Status, Table};

const EVENT_FIELDS: [&str; 7] = [
    "involvedObject.apiVersion",
    "involvedObject.kind",
    "involvedObject.name",
    "involvedObject.namespace",
    "involvedObject.uid",
    "reason",
    "type",
];

pub(super) fn routes() -> Router<Server> {
    Router::new()
        .route("/api/v1/events", get(events))
        .route("/api/v1/namespaces", get(namespaces).post(create_namespace))
        .route("/api/v1/namespaces/{namespace}", get(namespace))
        .route("/api/v1/namespaces/{namespace}/events", get(events))
}

/// An object and its row.
type Entry = (Value, Vec<String>);

async fn events(
    State(server): State<Server>,
    Path(names): Path<Names>,
    Query(query): Query<ListQuery>,
    headers: HeaderMap,
) -> Result<Response, Status> {
    let filter = Filter::new(&query, &EVENT_FIELDS)?;
    let runs = server.runner().jobs(Some(&*names.namespace).filter(|it| !it.is_empty()), false);
    let job_name = filter.fields.required("involvedObject.name");
    let wanted =
        runs.items.iter().filter(|run| job_name.is_none_or(|name| run.job().metadata.name == name));
    let mut notices: Vec<_> =
        wanted.flat_map(|run| run.notices().map(move |notice| (run, notice))).collect();
    notices.sort_by_key(|(_, notice)| notice.version);
    let now = Timestamp::now();
    let entries = notices.into_iter().map(|(run, notice)| event(run, notice, now));
    let names = ["Last Seen", "Type", "Reason", "Object", "Message"];
    Ok(list("Event", &names, filter.apply(entries), runs.version, &headers))
}

fn event(run: &JobRun, notice: &Notice, now: Timestamp) -> Entry {
    let job = &run.job().metadata;
    let severity = if notice.warning { "Warning" } else { "Normal" };
    let (time, message) = (format!("{:.0}", notice.time), printable(&notice.message));
    let event = json!({
        "kind": "Event",
        "apiVersion": "v1",
        "metadata": {
            "name": format!("{}.{:x}", job.name, notice.version),
            "namespace": job.namespace(),
            "resourceVersion": notice.version.to_string(),
            "creationTimestamp": time,
        },
        "involvedObject": {
            "apiVersion": Kind::Job.api_version(),
            "kind": Kind::Job,
            "name": job.name,
            "namespace": job.namespace(),
            "uid": job.uid,
        },
        "type": severity,
        "reason": notice.reason,
        "message": message,
        "source": {"component": "runner"},
        "firstTimestamp": time,
        "lastTimestamp": time,
        "count": 1,
    });
    let (seen, object) = (age(now, Some(notice.time)), format!("job/{}", job.name));
    (event, vec![seen, severity.into(), notice.reason.clone(), object, message.into()])
}

/// Every namespace exists. Those that hold something are listed.
async fn namespaces(
    State(server): State<Server>,
    Query(query): Query<ListQuery>,
    headers: HeaderMap,
) -> Result<Response, Status> {
    let (runner, filter) = (server.runner(), Filter::new(&query, &[])?);
    let runs = runner.jobs(None, false);
    let mut names = BTreeSet::from([DEFAULT_NAMESPACE.to_owned()]);
    names.extend(runs.items.iter().map(|run| run.job().metadata.namespace().to_owned()));
    for kind in Kind::ALL.into_iter().filter(|kind| !matches!(kind, Kind::Job | Kind::Pod)) {
        names.extend(
            runner.objects(kind, None).items.iter().map(|it| it.metadata().namespace().to_owned()),
        );
    }
    let entries =
        names.into_iter().map(|name| (namespace_named(&name), vec![name, "Active".into()]));
    Ok(list("Namespace", &["Name", "Status"], filter.apply(entries), runs.version, &headers))
}

async fn namespace(Path(name): Path<String>) -> Json<Value> {
    Json(namespace_named(&name))
}

/// Lets a script that begins with `kubectl create namespace` go on.
async fn create_namespace(write: Write) -> Result<impl IntoResponse, Status> {
    let document = write.document()?;
    let name = document["metadata"]["name"]
        .as_str()
        .ok_or_else(|| Status::bad_request("a namespace needs a name"))?;
    let warnings = Warnings(vec!["every namespace exists here, so nothing is stored".into()]);
    Ok((StatusCode::CREATED, warnings, Json(namespace_named(name))))
}

fn namespace_named(name: &str) -> Value {
    json!({"kind": "Namespace", "apiVersion": "v1", "metadata": {"name": name}, "status": {"phase": "Active"}})
}

struct Filter {
    fields: FieldSelector,
    /// Whether the label selector lets through an object without labels.
    unlabelled: bool,
}

impl Filter {
    fn new(query: &ListQuery, known: &[&str]) -> Result<Self, Status> {
        if query.watch {
            return Err(Status::new(
                Reason::MethodNotAllowed,
                "events and namespaces cannot be watched",
            ));
        }
        let labels: LabelSelector = query.label_selector.parse().map_err(Status::bad_request)?;
        let fields = FieldSelector::parse(&query.field_selector, known)?;
        Ok(Filter { fields, unlabelled: labels.matches(&StringMap::new()) })
    }

    fn apply(&self, entries: impl Iterator<Item = Entry>) -> impl Iterator<Item = Entry> {
        entries.filter(|(object, _)| {
            let value_of = |field: &str| field.split('.').fold(object, |value, key| &value[key]);
            self.unlabelled
                && self.fields.matches(|field| value_of(field).as_str().unwrap_or_default().into())
        })
    }
}

fn list(
    kind: &str,
    column_names: &[&str],
    entries: impl Iterator<Item = Entry>,
    version: u64,
    headers: &HeaderMap,
) -> Response {
    let metadata = ListMeta { resource_version: version.to_string(), next: String::new() };
    if wants_table(headers) {
        let rows = entries.map(|(object, cells)| Row { cells, object: Some(object) }).collect();
        let columns = columns(column_names, &[]);
        return Json(Table { api_version: META_V1.into(), metadata, columns, rows })
            .into_response();
    }
    let items: Vec<_> = entries.map(|(object, _)| object).collect();
    Json(json!({"kind": format!("{kind}List"), "apiVersion": "v1", "metadata": metadata, "items": items})).into_response()
}
