//! A job's `scale` subresource, whose replicas are its parallelism.

use axum::Json;
use axum::extract::State;
use runner_manifest::{COUNT_MAX, Job, Problem};
use serde_json::{Value, json};

use super::Target;
use super::body::Write;
use crate::Server;
use crate::wire::{Reason, Status};

pub(super) async fn get(
    State(server): State<Server>,
    target: Target,
) -> Result<Json<Value>, Status> {
    let job = server.runner().job(&target.namespace, &target.name)?;
    Ok(Json(scale_of(&job.run()?.to_job())))
}

pub(super) async fn replace(
    State(server): State<Server>,
    target: Target,
    write: Write,
) -> Result<Json<Value>, Status> {
    let document = write.document()?;
    change(&server, &target, write.dry_run, |_| Ok(document)).await
}

pub(super) async fn patch(
    State(server): State<Server>,
    target: Target,
    write: Write,
) -> Result<Json<Value>, Status> {
    let patch = write.patch()?;
    change(&server, &target, write.dry_run, |mut scale| patch.apply_to(&mut scale).map(|()| scale))
        .await
}

async fn change(
    server: &Server,
    target: &Target,
    dry_run: bool,
    edit: impl FnOnce(Value) -> Result<Value, Status>,
) -> Result<Json<Value>, Status> {
    let handle = server.runner().job(&target.namespace, &target.name)?;
    let mut job = handle.run()?.to_job();
    let scale = edit(scale_of(&job))?;
    if !scale["spec"].is_object() {
        return Err(Status::bad_request("a Scale needs a `spec`"));
    }
    let version = scale["metadata"]["resourceVersion"].as_str().unwrap_or_default();
    if !version.is_empty() && version != scale_of(&job)["metadata"]["resourceVersion"] {
        return Err(Status::new(
            Reason::Conflict,
            "the job has been changed since its scale was read",
        ));
    }
    let about = |status: Status| status.about(target.kind, &target.name);
    let replicas = replicas_of(&scale).map_err(about)?;
    if dry_run {
        job.spec.parallelism = Some(replicas);
    } else {
        job = handle.scale(replicas).await.map_err(|error| about(error.into()))?;
    }
    Ok(Json(scale_of(&job)))
}

/// Kubernetes leaves out a zero.
fn replicas_of(scale: &Value) -> Result<u32, Status> {
    let written = &scale["spec"]["replicas"];
    let replicas = if written.is_null() { Some(0) } else { written.as_u64() };
    replicas.and_then(|it| u32::try_from(it).ok()).filter(|&it| it <= COUNT_MAX).ok_or_else(|| {
        let message = format!("must be a whole number from 0 to {COUNT_MAX}");
        Status::invalid(vec![Problem::new("spec.replicas", message)])
    })
}

/// Its version is the job's generation, since a busy job's own version never stays long enough
/// for a read and a write.
fn scale_of(Job { metadata, spec, status }: &Job) -> Value {
    json!({
        "kind": "Scale",
        "apiVersion": "autoscaling/v1",
        "metadata": {
            "name": metadata.name,
            "namespace": metadata.namespace(),
            "uid": metadata.uid,
            "resourceVersion": metadata.generation.to_string(),
            "creationTimestamp": metadata.creation_timestamp,
        },
        "spec": {"replicas": spec.parallelism()},
        "status": {
            "replicas": status.active,
            "selector": spec.selector.as_ref().map(ToString::to_string),
        },
    })
}
