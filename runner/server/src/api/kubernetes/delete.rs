//! Deletions. They are complete when they are answered.

use axum::Json;
use axum::extract::{Query, State};
use runner_engine::{Error, Runner};
use runner_manifest::{Kind, format_uid};
use serde::Deserialize;
use serde_json::{Value, json};

use super::Target;
use super::body::Write;
use super::item::Item;
use super::read::ListQuery;
use super::scan::Scan;
use crate::Server;
use crate::wire::{Reason, Status};

/// Kubernetes' `DeleteOptions`.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Options {
    dry_run: Vec<String>,
    propagation_policy: String,
    preconditions: Preconditions,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Preconditions {
    uid: Option<String>,
    resource_version: Option<String>,
}

pub(super) async fn one(
    State(server): State<Server>,
    target: Target,
    write: Write,
) -> Result<Json<Value>, Status> {
    let options = Options::read(&write, target.kind)?;
    if super::item::built_in(server.runner(), target.kind, &target.name).is_some() {
        let message = "queue \"default\" is built in, and has no settings to delete";
        return Err(Status::new(crate::wire::Reason::NotFound, message));
    }
    let item = Item::find(server.runner(), &target).await?;
    options.check(&item)?;
    options.delete(server.runner(), target.kind, &item).await?;
    // kubectl waits until no object of this name and uid is left, but a pod leaves its record.
    let uid = if target.kind == Kind::Pod { format_uid(0) } else { item.metadata().uid.clone() };
    let (group, kind) = (target.kind.group(), target.kind.plural());
    Ok(success(&json!({"name": target.name, "group": group, "kind": kind, "uid": uid})))
}

pub(super) async fn all(
    State(server): State<Server>,
    target: Target,
    Query(query): Query<ListQuery>,
    write: Write,
) -> Result<Json<Value>, Status> {
    let (kind, options) = (target.kind, Options::read(&write, target.kind)?);
    let mut scan = Scan::new(server.runner(), query.selector(target)?, None).await?;
    while let Some(items) = scan.next(usize::MAX).await? {
        for item in &items {
            options.check(item)?;
            match options.delete(server.runner(), kind, item).await {
                Err(Error::NotFound { .. }) => {}
                outcome => outcome?,
            }
        }
    }
    Ok(success(&json!({"group": kind.group(), "kind": kind.plural()})))
}

fn success(details: &Value) -> Json<Value> {
    Json(json!({"kind": "Status", "apiVersion": "v1", "status": "Success", "details": details}))
}

impl Options {
    fn read(write: &Write, kind: Kind) -> Result<Self, Status> {
        let document = if write.is_empty() { json!({}) } else { write.document()? };
        let mut options = Options::deserialize(document).map_err(Status::bad_request)?;
        options.dry_run.extend(write.dry_run.then(|| "All".into()));
        if options.propagation_policy == "Orphan" && matches!(kind, Kind::Job | Kind::CronJob) {
            return Err(Status::bad_request(format!("what a {kind} made cannot outlive it here")));
        }
        Ok(options)
    }

    fn check(&self, item: &Item) -> Result<(), Status> {
        let Preconditions { uid, resource_version } = &self.preconditions;
        if uid.as_ref().is_some_and(|uid| *uid != item.metadata().uid)
            || resource_version.as_ref().is_some_and(|version| *version != item.version())
        {
            return Err(Status::new(
                Reason::Conflict,
                "the object does not meet the preconditions",
            ));
        }
        Ok(())
    }

    async fn delete(&self, runner: &Runner, kind: Kind, item: &Item) -> Result<(), Error> {
        if !self.dry_run.is_empty() {
            return Ok(());
        }
        let metadata = item.metadata();
        runner.delete(kind, metadata.namespace(), &metadata.name).await
    }
}
