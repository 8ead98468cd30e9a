//! The warnings that `kubectl describe pod` lists.

use jiff::Timestamp;
use k8s_openapi::api::core::v1::Event;
use kube::api::{DynamicObject, PostParams};
use serde_json::json;
use tokio::sync::mpsc;

use crate::cluster::{Cluster, call};
use crate::pod::{Cause, PodName};

/// Further events are dropped. A pod's status has all that matters.
const UNSENT_MAX: usize = 256;

pub(crate) struct Events {
    node_name: String,
    unsent: mpsc::Sender<DynamicObject>,
}

impl Events {
    /// Also gives the work of sending them.
    pub fn new(cluster: &Cluster, node_name: &str) -> (Self, impl Future<Output = ()> + use<>) {
        let (unsent, mut queue) = mpsc::channel::<DynamicObject>(UNSENT_MAX);
        let cluster = cluster.clone();
        let sending = async move {
            while let Some(event) = queue.recv().await {
                let events = cluster.untyped::<Event>(event.metadata.namespace.as_deref());
                let _ = call(events.create(&PostParams::default(), &event)).await;
            }
        };
        (Self { node_name: node_name.into(), unsent }, sending)
    }

    pub fn warn(&self, pod: &PodName, cause: &Cause) {
        let (PodName { namespace, name, uid }, now) = (pod, Timestamp::now());
        let event = json!({
            "apiVersion": "v1",
            "kind": "Event",
            "metadata": {"generateName": format!("{name}-"), "namespace": namespace},
            "involvedObject": {"apiVersion": "v1", "kind": "Pod", "namespace": namespace, "name": name, "uid": uid},
            "type": "Warning",
            "reason": cause.reason,
            "message": cause.message,
            "source": {"component": "runner", "host": self.node_name},
            "firstTimestamp": now,
            "lastTimestamp": now,
            "count": 1,
        });
        let _ = self.unsent.try_send(serde_json::from_value(event).expect("this is an object"));
    }
}
