//! The Node object and its lease: what tells the cluster that this node is there.

use std::net::SocketAddr;
use std::time::Duration;

use jiff::Timestamp;
use k8s_openapi::api::coordination::v1::Lease;
use k8s_openapi::api::core::v1::Node;
use kube::Api;
use kube::api::{DynamicObject, Patch, PatchParams, PostParams};
use runner_manifest::keys;
use serde_json::{Value, json};
use tokio::time::{Instant, sleep, timeout};

use crate::cluster::{CallError, Cluster, RETRY_DELAY, Trouble, call};
use crate::state::StateFolder;
use crate::{Config, Error};

/// The key of the node's label and of its taint, which the RuntimeClass selects and tolerates.
const MARK: &str = "wasm.runner/node";
const LEASE_NAMESPACE: &str = "kube-node-lease";
const LEASE_SECONDS: u64 = 40;
const BEAT_PERIOD: Duration = Duration::from_secs(10);
/// How often a status that has not changed is written all the same.
const STATUS_PERIOD: Duration = Duration::from_mins(5);
/// An API server that is starting refuses everyone, so a refusal is believed only after this long.
const REFUSAL_TIME_MAX: Duration = Duration::from_secs(30);
const LEAVING_TIME_MAX: Duration = Duration::from_secs(2);
/// No node runs out of fuel, but the scheduler places a pod with a fuel limit only where some is
/// on offer. This is about the largest amount that the API server takes.
const FUEL_CAPACITY: &str = "9P";
/// Neither `linux` nor `windows`, so that DaemonSets which select those pass this node by.
const OS: &str = "wasi";
const ARCHITECTURE: &str = "wasm32";

pub(crate) struct Membership {
    name: String,
    machine_id: String,
    nodes: Api<DynamicObject>,
    leases: Api<DynamicObject>,
    /// The status, but for its conditions.
    description: Value,
    reported_at: Option<Instant>,
}

enum Fault {
    Call(CallError),
    /// The Node is not a runner's.
    Foreign,
    /// The Node is that of another runner, which is ready.
    Rival,
}

impl From<CallError> for Fault {
    fn from(error: CallError) -> Self {
        Self::Call(error)
    }
}

impl Membership {
    pub fn new(
        config: &Config,
        cluster: &Cluster,
        state: &StateFolder,
        address: SocketAddr,
    ) -> Self {
        let capacity = json!({
            keys::CPU: config.pool.cpu(),
            keys::MEMORY: config.pool.memory(),
            keys::EPHEMERAL_STORAGE: state.disk_bytes.to_string(),
            keys::FUEL: FUEL_CAPACITY,
            "pods": config.pods_max.to_string(),
        });
        let description = json!({
            "capacity": capacity,
            "allocatable": capacity,
            // Without the directive, a patch would add to the addresses of an earlier start.
            "addresses": [{"type": "InternalIP", "address": address.ip()}, {"$patch": "replace"}],
            "daemonEndpoints": {"kubeletEndpoint": {"Port": address.port()}},
            "nodeInfo": {
                "machineID": state.machine_id,
                "operatingSystem": OS,
                "architecture": ARCHITECTURE,
                "osImage": "WASI",
                "kubeletVersion": concat!("v1.34.0-runner.", env!("CARGO_PKG_VERSION")),
                "containerRuntimeVersion": concat!("runner://", env!("CARGO_PKG_VERSION")),
            },
        });
        Self {
            name: config.name.clone(),
            machine_id: state.machine_id.clone(),
            nodes: cluster.untyped::<Node>(None),
            leases: cluster.untyped::<Lease>(Some(LEASE_NAMESPACE)),
            description,
            reported_at: None,
        }
    }

    /// Registers, waiting for the API server if need be.
    pub async fn join(&mut self) -> Result<(), Error> {
        let (mut trouble, mut refused_since) = (Trouble::default(), None);
        loop {
            match self.beat().await {
                Ok(()) => return Ok(()),
                Err(Fault::Call(error)) => {
                    let is_refusal = matches!(error.code(), Some(401 | 403 | 422));
                    refused_since = is_refusal.then(|| refused_since.unwrap_or_else(Instant::now));
                    if refused_since.is_some_and(|since| since.elapsed() > REFUSAL_TIME_MAX) {
                        return Err(Error::Refused(error.to_string()));
                    }
                    trouble.failed("joining", &error);
                }
                // It may be this node's forerunner, whose end the cluster has yet to notice.
                Err(Fault::Rival) => {
                    trouble.failed("joining", &"another runner is ready under this name")
                }
                Err(Fault::Foreign) => return Err(self.name_taken("a node that is not a runner")),
            }
            sleep(RETRY_DELAY).await;
        }
    }

    /// Keeps the node ready. It ends only if another has taken its place.
    pub async fn keep(&mut self) -> Error {
        const DOING: &str = "renewing the lease";
        let (mut trouble, mut pause) = (Trouble::default(), BEAT_PERIOD);
        loop {
            sleep(pause).await;
            pause = match self.beat().await {
                Ok(()) => {
                    trouble.passed(DOING);
                    BEAT_PERIOD
                }
                Err(Fault::Call(error)) => {
                    trouble.failed(DOING, &error);
                    RETRY_DELAY
                }
                Err(Fault::Rival | Fault::Foreign) => {
                    return self.name_taken("a node that joined later");
                }
            };
        }
    }

    /// Says that the node takes no pods. If that fails, the lease runs out and says the same.
    pub async fn leave(&self) {
        let ready = condition(None, "Ready", "False", "NodeStopped", "the runner was stopped");
        let _ = timeout(LEAVING_TIME_MAX, self.patch_status(json!({"conditions": [ready]}))).await;
    }

    async fn beat(&mut self) -> Result<(), Fault> {
        let node = match call(self.nodes.get_opt(&self.name)).await? {
            Some(node) => node,
            None => call(self.nodes.create(&PostParams::default(), &self.new_node())).await?,
        };
        if !node.metadata.labels.as_ref().is_some_and(|labels| labels.contains_key(MARK)) {
            return Err(Fault::Foreign);
        }
        let status = &node.data["status"];
        let is_ready = find_condition(status, "Ready").is_some_and(|it| it["status"] == "True");
        if is_ready && status["nodeInfo"]["machineID"] != self.machine_id {
            return Err(Fault::Rival);
        }
        self.renew_lease(&node).await?;
        if !is_ready || self.reported_at.is_none_or(|at| at.elapsed() > STATUS_PERIOD) {
            self.patch_status(self.ready_status(status)).await?;
            self.reported_at = Some(Instant::now());
        }
        Ok(())
    }

    fn new_node(&self) -> DynamicObject {
        let labels = json!({
            MARK: "true",
            "kubernetes.io/hostname": self.name,
            "kubernetes.io/os": OS,
            "kubernetes.io/arch": ARCHITECTURE,
        });
        let node = json!({
            "apiVersion": "v1",
            "kind": "Node",
            "metadata": {"name": self.name, "labels": labels},
            "spec": {"taints": [{"key": MARK, "value": "true", "effect": "NoSchedule"}]},
        });
        serde_json::from_value(node).expect("this is an object")
    }

    fn ready_status(&self, before: &Value) -> Value {
        let admits = "the runner admits only what fits its pool";
        let conditions = [
            ("MemoryPressure", "False", "PoolBounded", admits),
            ("DiskPressure", "False", "StorageBounded", "the runner limits what each pod writes"),
            ("PIDPressure", "False", "PoolBounded", admits),
            ("Ready", "True", "RunnerReady", "the runner takes WebAssembly pods"),
        ];
        let conditions = conditions.map(|(kind, status, reason, message)| {
            condition(find_condition(before, kind), kind, status, reason, message)
        });
        let mut status = self.description.clone();
        status["conditions"] = conditions.as_slice().into();
        status
    }

    async fn patch_status(&self, status: Value) -> Result<(), CallError> {
        let patch = Patch::Strategic(json!({"status": status}));
        call(self.nodes.patch_status(&self.name, &PatchParams::default(), &patch)).await.map(drop)
    }

    async fn renew_lease(&self, node: &DynamicObject) -> Result<(), CallError> {
        let owner = json!({"apiVersion": "v1", "kind": "Node", "name": self.name, "uid": node.metadata.uid});
        let lease = Patch::Apply(json!({
            "apiVersion": "coordination.k8s.io/v1",
            "kind": "Lease",
            "metadata": {"name": self.name, "ownerReferences": [owner]},
            "spec": {
                "holderIdentity": self.name,
                "leaseDurationSeconds": LEASE_SECONDS,
                "renewTime": format!("{:.6}", Timestamp::now()),
            },
        }));
        call(self.leases.patch(&self.name, &PatchParams::apply("runner-node").force(), &lease))
            .await
            .map(drop)
    }

    fn name_taken(&self, holder: &'static str) -> Error {
        Error::NameTaken { name: self.name.clone(), holder }
    }
}

fn find_condition<'a>(status: &'a Value, kind: &str) -> Option<&'a Value> {
    status["conditions"].as_array()?.iter().find(|condition| condition["type"] == kind)
}

fn condition(
    before: Option<&Value>,
    kind: &str,
    status: &str,
    reason: &str,
    message: &str,
) -> Value {
    let now = json!(Timestamp::now());
    let since =
        before.filter(|it| it["status"] == status).map_or(&now, |it| &it["lastTransitionTime"]);
    json!({
        "type": kind,
        "status": status,
        "reason": reason,
        "message": message,
        "lastHeartbeatTime": now,
        "lastTransitionTime": since,
    })
}
