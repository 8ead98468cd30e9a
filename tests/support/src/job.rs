//! Job manifests, built briefly.

use std::fmt;

use serde_json::{Value, json};

/// A Job that runs `tool.wasm` once and is not retried: `restartPolicy: Never`, `backoffLimit: 0`,
/// and a backoff of 10 ms in case the limit is raised. It displays as JSON.
pub fn job(name: &str) -> JobManifest {
    JobManifest(json!({
        "apiVersion": "batch/v1",
        "kind": "Job",
        "metadata": {"name": name, "annotations": {"wasm.runner/backoff": "10ms"}},
        "spec": {
            "backoffLimit": 0,
            "template": {"spec": {
                "restartPolicy": "Never",
                "containers": [{"name": "main", "image": "tool.wasm"}],
            }},
        },
    }))
}

/// A manifest in the making. See [`job`].
#[derive(Clone, Debug)]
pub struct JobManifest(pub Value);

impl JobManifest {
    /// Sets the image, such as `hello.wasm`.
    pub fn image(self, image: &str) -> Self {
        self.container("image", image)
    }

    /// Sets the container's arguments.
    pub fn args<'a>(self, args: impl IntoIterator<Item = &'a str>) -> Self {
        self.container("args", Value::from_iter(args))
    }

    /// Sets the container's arguments to the words of `line`: `.script("echo hi ; exit 3")`.
    pub fn script(self, line: &str) -> Self {
        self.args(line.split_whitespace())
    }

    /// Makes the job Indexed, with that many completions.
    pub fn indexed(self, completions: u32) -> Self {
        self.spec("completionMode", "Indexed").spec("completions", completions)
    }

    /// Sets a field of the job's `spec`.
    pub fn spec(mut self, field: &str, value: impl Into<Value>) -> Self {
        self.0["spec"][field] = value.into();
        self
    }

    /// Sets a field of the pod's `spec`.
    pub fn pod(mut self, field: &str, value: impl Into<Value>) -> Self {
        self.pod_spec()[field] = value.into();
        self
    }

    /// Sets a field of the container.
    pub fn container(mut self, field: &str, value: impl Into<Value>) -> Self {
        self.first_container()[field] = value.into();
        self
    }

    /// Sets one of the container's `resources.limits`.
    pub fn limit(mut self, resource: &str, quantity: &str) -> Self {
        self.first_container()["resources"]["limits"][resource] = quantity.into();
        self
    }

    /// Sets one of the container's `resources.requests`.
    pub fn request(mut self, resource: &str, quantity: &str) -> Self {
        self.first_container()["resources"]["requests"][resource] = quantity.into();
        self
    }

    /// Sets an annotation of the job, such as `wasm.runner/after`.
    pub fn annotation(mut self, key: &str, value: &str) -> Self {
        self.0["metadata"]["annotations"][key] = value.into();
        self
    }

    /// Sets a label of the job.
    pub fn label(mut self, key: &str, value: &str) -> Self {
        self.0["metadata"]["labels"][key] = value.into();
        self
    }

    /// Adds a variable to the container's environment.
    pub fn env(mut self, name: &str, value: &str) -> Self {
        push(&mut self.first_container()["env"], json!({"name": name, "value": value}));
        self
    }

    /// Mounts a volume, such as `json!({"emptyDir": {}})`, at `guest`.
    pub fn volume(mut self, guest: &str, mut source: Value) -> Self {
        let name = format!("v{}", self.pod_spec()["volumes"].as_array().map_or(0, Vec::len));
        source["name"] = name.as_str().into();
        push(&mut self.pod_spec()["volumes"], source);
        push(
            &mut self.first_container()["volumeMounts"],
            json!({"name": name, "mountPath": guest}),
        );
        self
    }

    /// Mounts a host folder, writable, at `guest`. The folder is made if it is missing.
    pub fn host_path(self, host: &str, guest: &str) -> Self {
        self.volume(guest, json!({"hostPath": {"path": host, "type": "DirectoryOrCreate"}}))
    }

    fn pod_spec(&mut self) -> &mut Value {
        &mut self.0["spec"]["template"]["spec"]
    }

    fn first_container(&mut self) -> &mut Value {
        &mut self.pod_spec()["containers"][0]
    }
}

impl fmt::Display for JobManifest {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{:#}", self.0)
    }
}

fn push(list: &mut Value, item: Value) {
    match list {
        Value::Array(items) => items.push(item),
        _ => *list = json!([item]),
    }
}
