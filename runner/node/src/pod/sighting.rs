//! A pod as the cluster last showed it.

use std::sync::Arc;

use jiff::Timestamp;
use kube::api::DynamicObject;
use runner_manifest::{ConditionStatus, Invalid, Pod, Reason};
use tokio::sync::watch;

use super::status::{Cause, READY};

/// The latest sighting of one pod. The channel closes when the pod is gone from the cluster.
pub(crate) type Sightings = watch::Receiver<Arc<Sighting>>;

#[derive(Clone, Debug)]
pub(crate) struct PodName {
    pub namespace: String,
    pub name: String,
    pub uid: String,
}

pub(crate) struct Sighting {
    pub name: PodName,
    /// Empty if it is `unreadable`.
    pub pod: Pod,
    pub unreadable: Option<Invalid>,
    /// Whether its phase is final.
    pub is_finished: bool,
    /// Once it is being deleted, the time that it has to end. After that only finalizers keep it.
    pub grace_seconds: Option<i64>,
}

impl Sighting {
    pub fn new(object: DynamicObject) -> Self {
        let DynamicObject { mut metadata, data: mut json, .. } = object;
        metadata.managed_fields = None;
        json["metadata"] = serde_json::json!(metadata);
        let is_finished = matches!(json["status"]["phase"].as_str(), Some("Succeeded" | "Failed"));
        let (pod, unreadable) = Pod::from_json(json)
            .map_or_else(|invalid| (Pod::default(), Some(invalid)), |pod| (pod, None));
        Self {
            name: PodName {
                namespace: metadata.namespace.unwrap_or_default(),
                name: metadata.name.unwrap_or_default(),
                uid: metadata.uid.unwrap_or_default(),
            },
            pod,
            unreadable,
            is_finished,
            grace_seconds: metadata
                .deletion_timestamp
                .map(|_| metadata.deletion_grace_period_seconds.unwrap_or(0)),
        }
    }

    pub fn is_ready(&self) -> bool {
        self.pod
            .status
            .conditions
            .iter()
            .any(|it| it.r#type == READY && it.status == ConditionStatus::True)
    }
}

/// Why a pod must not go on.
#[derive(Clone, Copy)]
pub(super) enum Halt {
    /// It is deleted, or the cluster has given it up.
    Unwanted,
    Deadline,
}

impl Halt {
    /// Waits until the pod, which has been on the node `since` then, must not go on.
    pub async fn wait(mut sightings: Sightings, since: Timestamp) -> Self {
        loop {
            let seen = sightings.borrow_and_update().clone();
            if seen.is_finished || seen.grace_seconds.is_some() {
                return Self::Unwanted;
            }
            let active = Timestamp::now().duration_since(since).try_into().unwrap_or_default();
            let left =
                seen.pod.spec.active_deadline().map(|deadline| deadline.saturating_sub(active));
            if left.is_some_and(|left| left.is_zero()) {
                return Self::Deadline;
            }
            tokio::select! {
                changed = sightings.changed() => if changed.is_err() {
                    return Self::Unwanted;
                },
                () = tokio::time::sleep(left.unwrap_or_default()), if left.is_some() => {}
            }
        }
    }

    /// What its running containers end with.
    pub fn reason(self) -> Reason {
        match self {
            Self::Unwanted => Reason::Stopped,
            Self::Deadline => Reason::DeadlineExceeded,
        }
    }

    /// What the pod ends with.
    pub fn cause(self) -> Option<Cause> {
        let message = "the pod was on the node for longer than its activeDeadlineSeconds";
        matches!(self, Self::Deadline).then(|| Cause::new(self.reason().as_str(), message))
    }
}
