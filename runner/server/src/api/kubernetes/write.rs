//! Creates, replaces and patches. None of these has a folder, and none runs a job again.

use axum::Json;
use axum::extract::State;
use axum::response::{IntoResponse, Response};
use http::StatusCode;
use runner_engine::{Apply, ApplyMode, Error, Runner};
use runner_manifest::{Object, Problem};
use serde_json::{Value, json};

use super::Target;
use super::body::{Patch, Write};
use crate::Server;
use crate::api::reply::Warnings;
use crate::wire::{Reason, Status};

/// How often a patch is applied anew because another write came between its read and its write.
const PATCH_TRIES_MAX: usize = 8;

pub(super) async fn create(
    State(server): State<Server>,
    target: Target,
    write: Write,
) -> Result<Response, Status> {
    let change = Change { runner: server.runner(), target: &target, dry_run: write.dry_run };
    change.store(write.document()?, ApplyMode::Create, &[]).await
}

pub(super) async fn replace(
    State(server): State<Server>,
    target: Target,
    write: Write,
) -> Result<Response, Status> {
    let change = Change { runner: server.runner(), target: &target, dry_run: write.dry_run };
    let is_built_in = super::item::built_in(server.runner(), target.kind, &target.name).is_some();
    let mode = if is_built_in { ApplyMode::Create } else { ApplyMode::Update };
    change.store(write.document()?, mode, &[]).await
}

pub(super) async fn patch(
    State(server): State<Server>,
    target: Target,
    write: Write,
) -> Result<Response, Status> {
    let change = Change { runner: server.runner(), target: &target, dry_run: write.dry_run };
    let patch = write.patch()?;
    for _ in 1..PATCH_TRIES_MAX {
        match change.patch(&patch).await {
            Err(status) if matches!(status.reason, Reason::Conflict | Reason::AlreadyExists) => {}
            outcome => return outcome,
        }
    }
    change.patch(&patch).await
}

struct Change<'a> {
    runner: &'a Runner,
    target: &'a Target,
    dry_run: bool,
}

impl Change<'_> {
    async fn patch(&self, patch: &Patch) -> Result<Response, Status> {
        let Target { kind, namespace, name } = self.target;
        let (mut document, mode, known) = match self.runner.get(*kind, namespace, name) {
            Err(_) if let Some(queue) = super::item::built_in(self.runner, *kind, name) => {
                (json!(queue), ApplyMode::Create, Vec::new())
            }
            Err(Error::NotFound { .. }) if matches!(patch, Patch::Apply(_)) => {
                (json!({}), ApplyMode::Create, Vec::new())
            }
            found => {
                let mut object = found?;
                (json!(object), ApplyMode::Update, object.check().unwrap_or_default())
            }
        };
        patch.apply_to(&mut document).map_err(|status| status.about(*kind, name))?;
        self.store(document, mode, &known).await
    }

    /// Warnings that are `known` of the stored object are not given again.
    async fn store(
        &self,
        mut document: Value,
        mode: ApplyMode,
        known: &[Problem],
    ) -> Result<Response, Status> {
        self.agree_with_path(&mut document)?;
        let name = document["metadata"]["name"].as_str().unwrap_or_default().to_owned();
        let about = |status: Status| status.about(self.target.kind, &name);
        let (object, warnings) =
            Object::from_json(document).map_err(|it| about(Status::invalid(it.problems)))?;
        let apply = Apply { mode, dry_run: self.dry_run, ..Apply::of([object]) };
        let applied = self.runner.apply(apply).await.map_err(|error| about(error.into()))?;
        let code = if mode == ApplyMode::Create { StatusCode::CREATED } else { StatusCode::OK };
        let warnings = warnings.iter().filter(|it| !known.contains(it)).map(Problem::to_string);
        Ok((code, Warnings(warnings.collect()), Json(&applied[0].object)).into_response())
    }

    /// Fills in what the path says and the document does not, and refuses a contradiction.
    fn agree_with_path(&self, document: &mut Value) -> Result<(), Status> {
        let Target { kind, namespace, name } = self.target;
        agree(document, "apiVersion", kind.api_version())?;
        agree(document, "kind", kind.name())?;
        agree(&mut document["metadata"], "namespace", namespace)?;
        agree(&mut document["metadata"], "name", name)
    }
}

fn agree(parent: &mut Value, field: &str, expected: &str) -> Result<(), Status> {
    if !parent.is_object() && !parent.is_null() {
        return Err(Status::bad_request(format!("what should hold `{field}` is not an object")));
    }
    let written = &parent[field];
    if expected.is_empty() || written == expected {
        Ok(())
    } else if written.is_null() || written == "" {
        parent[field] = expected.into();
        Ok(())
    } else {
        Err(Status::bad_request(format!(
            "`{field}` must be {expected:?}, as in the request's path"
        )))
    }
}
