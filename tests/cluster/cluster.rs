//! A control plane, a registry and two nodes, and short ways to use them.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use runner_test_support::{
    Home, JobManifest, Json, Output, Process, Value, checkout, guest, home, job, json, wait_for,
    wait_until,
};

use crate::control_plane::ControlPlane;
use crate::registry::Registry;

pub const NODES: [&str; 2] = ["node-a", "node-b"];

/// The fields are dropped in this order, so the folder goes last.
pub struct Cluster {
    pub nodes: BTreeMap<String, Process>,
    pub plane: ControlPlane,
    pub registry: Registry,
    /// The reference of `tool.wasm` in the registry. The nodes also have it stored, as `tool`.
    pub tool: String,
    kubeconfig: PathBuf,
    pub home: Home,
}

impl Cluster {
    pub fn start() -> Self {
        let home = home!();
        let plane = ControlPlane::start(home.root().join("control-plane"));
        for file in ["deploy/runtime-class.yaml", "deploy/rbac.yaml"] {
            plane.apply(fs::read_to_string(checkout(file)).unwrap());
        }
        let kubeconfig =
            plane.kubeconfig_with_token("node", &plane.token("kube-system", "runner-node"));
        let registry = Registry::start(home.root().join("registry"), false);
        let tool = registry.push("tool", &fs::read(guest("tool")).unwrap());
        home.cli("image add tool tool.wasm").success();
        home.cli("stop").success();
        fs::create_dir(home.work().join("granted")).unwrap();
        let mut cluster = Self { nodes: BTreeMap::new(), plane, registry, tool, kubeconfig, home };
        cluster.clear();
        cluster
    }

    /// Leaves two ready nodes and no pods, whatever a scenario did.
    pub fn clear(&mut self) {
        self.plane.start_api_server();
        NODES.into_iter().for_each(|name| self.start_node(name));
        self.kubectl("delete jobs --all --all-namespaces");
        // Deleting a collection takes one call, where kubectl would make one for each pod.
        self.kubectl("delete --raw /api/v1/namespaces/default/pods");
        self.kubectl("delete pods --all --all-namespaces");
    }

    pub fn print_state(&self) {
        println!("{}", self.plane.kubectl("get nodes,jobs,pods --all-namespaces -o wide").stdout());
        for (name, node) in &self.nodes {
            println!("--- {name}\n{}", node.so_far().stderr);
        }
    }

    /// A node with a pool of 2 CPUs and 1Gi: room for four pods with the default limits.
    pub fn spawn_node(&self, name: &str, kubeconfig: &Path, more: &[&str]) -> Process {
        let mut command = self.home.command(&[
            "node",
            "--name",
            name,
            "--cpu=2",
            "--memory=1Gi",
            "--port=0",
            "--allow-path=granted",
        ]);
        Process::spawn(command.arg("--kubeconfig").arg(kubeconfig).args(more))
    }

    /// Does nothing if it runs.
    pub fn start_node(&mut self, name: &str) {
        self.launch_node(name);
        self.nodes[name].wait_for_stderr("joined the cluster");
        wait_until("the cluster to trust the node", || {
            self.get(&format!("node {name}")).list("spec.taints").len() == 1
        });
    }

    /// As [`Self::start_node`], without waiting for it.
    pub fn launch_node(&mut self, name: &str) {
        if !self.nodes.get_mut(name).is_some_and(Process::is_running) {
            self.nodes.insert(name.into(), self.spawn_node(name, &self.kubeconfig, &[]));
        }
    }

    /// With SIGKILL.
    pub fn kill_node(&mut self, name: &str) {
        self.nodes.remove(name);
    }

    pub fn node_kubeconfig(&self) -> &Path {
        &self.kubeconfig
    }

    /// The folder in which a node keeps a pod's status and logs.
    pub fn pod_folder(&self, pod: &Value) -> PathBuf {
        self.home
            .state()
            .join("nodes")
            .join(pod.text("spec.nodeName"))
            .join("pods")
            .join(pod.text("metadata.uid"))
    }

    /// A path in the folder that the nodes grant.
    pub fn granted(&self, name: &str) -> String {
        self.home.work().join("granted").join(name).to_str().unwrap().into()
    }

    /// A job that runs the words of `script` with the tool from the registry.
    pub fn job(&self, name: &str, script: &str) -> JobManifest {
        job(name).image(&self.tool).script(script).pod("runtimeClassName", "wasm-runner")
    }

    /// Creates the one pod of `job`, under its name and with no owner.
    pub fn create_pod(&self, job: JobManifest) {
        let (metadata, spec) = (job.0.at("metadata"), job.0.at("spec.template.spec"));
        self.plane
            .apply(json!({"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": spec}));
    }

    /// Runs kubectl, which must succeed.
    #[track_caller]
    pub fn kubectl(&self, line: &str) -> Output {
        self.plane.kubectl(line).success()
    }

    #[track_caller]
    pub fn get(&self, what: &str) -> Value {
        self.kubectl(&format!("get {what} -o json")).json()
    }

    pub fn pods_of(&self, job: &str) -> Vec<Value> {
        self.get(&format!("pods -l job-name={job}")).list("items").to_vec()
    }

    /// Waits until the STATUS column of `kubectl get pods` has `status` for `pod`, and gives the pod.
    #[track_caller]
    pub fn shows(&self, pod: &str, status: &str) -> Value {
        wait_until(&format!("pod {pod} to show {status}"), || {
            self.kubectl(&format!("get pod {pod} --no-headers")).stdout().split_whitespace().nth(2)
                == Some(status)
        });
        self.get(&format!("pod {pod}"))
    }

    /// Waits until a job has ended, and gives it.
    #[track_caller]
    pub fn ended(&self, job: &str) -> Value {
        let has_ended =
            |job: &Value| job.condition("Complete").or(job.condition("Failed")).is_some();
        wait_for(&format!("job {job} to end"), || {
            Some(self.get(&format!("job {job}"))).filter(has_ended)
        })
    }

    #[track_caller]
    pub fn logs(&self, what: &str) -> String {
        self.kubectl(&format!("logs {what}")).stdout()
    }
}

/// The status of a pod's first container.
pub fn main_of(pod: &Value) -> &Value {
    pod.at("status.containerStatuses.0")
}

#[track_caller]
pub fn assert_contains(text: &str, part: &str) {
    assert!(text.contains(part), "no {part:?} in {text:?}");
}
