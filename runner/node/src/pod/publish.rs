//! Brings a pod's status to the cluster, and completes its deletion.

use std::time::Duration;

use k8s_openapi::api::core::v1::Pod;
use kube::Api;
use kube::api::{DeleteParams, DynamicObject, Patch, PatchParams, Preconditions};
use runner_manifest::PodPhase;
use serde_json::{Value, json};
use tokio::sync::watch;
use tokio::time::{sleep, timeout};

use super::sighting::{PodName, Sighting, Sightings};
use super::status::Status;
use crate::cluster::{CallError, RETRY_DELAY, Trouble, call};
use crate::node::Node;

/// Changes within this time go out together, so a short pod costs the API server one write.
const GATHERING_TIME: Duration = Duration::from_millis(200);

/// Runs until the pod is gone from the cluster. The pod never waits for this.
pub(super) async fn publish(
    node: &Node,
    mut statuses: watch::Receiver<Status>,
    mut sightings: Sightings,
) {
    let pod = sightings.borrow().name.clone();
    let pods = node.cluster.untyped::<Pod>(Some(&pod.namespace));
    let (mut published, mut trouble) = (None, Trouble::default());
    while sightings.has_changed().is_ok() {
        if is_due(&statuses.borrow(), published.as_ref(), &sightings.borrow()) {
            let _ = timeout(GATHERING_TIME, statuses.wait_for(Status::is_finished)).await;
        }
        let (status, seen) =
            (statuses.borrow_and_update().clone(), sightings.borrow_and_update().clone());
        let sending = async {
            if is_due(&status, published.as_ref(), &seen) {
                let patch = Patch::Strategic(patch(node, &pod, &status));
                call(pods.patch_status(&pod.name, &PatchParams::default(), &patch)).await?;
            }
            if status.is_finished() && seen.grace_seconds.is_some_and(|seconds| seconds > 0) {
                delete(&pods, &pod).await?;
            }
            Ok::<_, CallError>(())
        };
        if let Err(error) = sending.await {
            // The watch will tell of a pod that is gone, and the lease of a server that is.
            if !matches!(error.code(), None | Some(404 | 409)) {
                trouble.failed(&format!("reporting on {}/{}", pod.namespace, pod.name), &error);
            }
            sleep(RETRY_DELAY).await;
            continue;
        }
        published = Some(status);
        tokio::select! {
            Ok(()) = statuses.changed() => {}
            _ = sightings.changed() => {}
        }
    }
}

fn is_due(status: &Status, published: Option<&Status>, seen: &Sighting) -> bool {
    // The cluster marks the pods of a node that it has not heard from as not ready.
    let is_doubted =
        status.is_ready() && seen.pod.status.phase == PodPhase::Running && !seen.is_ready();
    !seen.is_finished && (published != Some(status) || is_doubted)
}

/// A patch leaves alone what it does not name, so all that is empty is named as null.
fn patch(node: &Node, pod: &PodName, status: &Status) -> Value {
    let mut fields = json!(status.get());
    name_missing(&mut fields, &["reason", "message", "initContainerStatuses", "containerStatuses"]);
    for condition in fields["conditions"].as_array_mut().into_iter().flatten() {
        name_missing(condition, &["reason", "message"]);
    }
    fields["hostIP"] = json!(node.address);
    fields["hostIPs"] = json!([{"ip": node.address}, {"$patch": "replace"}]);
    // With the uid, it cannot land on a later pod of the same name.
    json!({"metadata": {"uid": pod.uid}, "status": fields})
}

fn name_missing(object: &mut Value, fields: &[&str]) {
    for field in fields {
        object[field] = object[field].take();
    }
}

async fn delete(pods: &Api<DynamicObject>, pod: &PodName) -> Result<(), CallError> {
    let this_one = Preconditions { uid: Some(pod.uid.clone()), resource_version: None };
    let at_once = DeleteParams::default().grace_period(0).preconditions(this_one);
    call(pods.delete(&pod.name, &at_once)).await.map(drop)
}
