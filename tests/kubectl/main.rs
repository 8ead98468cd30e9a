//! Stock kubectl against the daemon: `just test-kubectl`.

mod access;
mod reading;
mod writing;

use std::fmt::Display;

use runner_test_support::{Home, Output, Process, home};

/// A daemon with the images `tool` and `hello`, and a kubectl that is set up for it.
struct Cluster {
    home: Home,
}

impl Cluster {
    fn start() -> Self {
        Self::in_home(home!())
    }

    fn in_home(home: Home) -> Self {
        home.cli("image add tool tool.wasm").success();
        home.cli("image add hello hello.wasm").success();
        let kubeconfig = home.write("kubeconfig", home.cli("kubeconfig").success().stdout());
        let cache = home.root().join("kubectl-cache");
        Cluster { home: home.env("KUBECONFIG", kubeconfig).env("KUBECACHEDIR", cache) }
    }

    /// Starts `kubectl LINE`, where the line is a shell's.
    fn spawn(&self, line: &str) -> Process {
        Process::spawn(self.home.program("sh").args(["-c", &format!("exec kubectl {line}")]))
    }

    fn run(&self, line: &str) -> Output {
        self.spawn(line).finish()
    }

    /// The stdout of a command that must succeed without a warning.
    #[track_caller]
    fn ok(&self, line: &str) -> String {
        let output = self.run(line).success();
        assert_eq!(output.stderr, "", "kubectl {line}");
        output.stdout()
    }

    #[track_caller]
    fn apply(&self, manifest: impl Display) -> String {
        self.ok(&format!("apply -f {}", self.home.manifest([manifest])))
    }

    #[track_caller]
    fn wait_for(&self, condition: &str, job: &str) {
        self.ok(&format!("wait --for=condition={condition} --timeout=100s job/{job}"));
    }

    /// One field, such as `spec.parallelism`, of an object such as `job/pi`.
    #[track_caller]
    fn field(&self, object: &str, path: &str) -> String {
        self.ok(&format!("get {object} -o 'jsonpath={{.{path}}}'"))
    }
}

fn tool(name: &str, script: &str) -> runner_test_support::JobManifest {
    runner_test_support::job(name).image("tool").script(script)
}

/// One object of each kind that can be applied, all named `one`, with a label.
fn every_kind(label: &str) -> String {
    let metadata = format!("metadata: {{name: one, labels: {{{label}}}}}");
    let pod = "{spec: {restartPolicy: Never, containers: [{name: main, image: hello}]}}";
    [
        format!("apiVersion: batch/v1\nkind: Job\n{metadata}\nspec: {{template: {pod}}}"),
        format!("apiVersion: batch/v1\nkind: CronJob\n{metadata}\nspec: {{schedule: '@yearly', jobTemplate: {{spec: {{template: {pod}}}}}}}"),
        format!("apiVersion: v1\nkind: ConfigMap\n{metadata}\ndata: {{key: value}}"),
        format!("apiVersion: v1\nkind: Secret\n{metadata}\ndata: {{key: aHVzaA==}}"),
        format!("apiVersion: v1\nkind: PersistentVolumeClaim\n{metadata}\nspec: {{accessModes: [ReadWriteOnce], resources: {{requests: {{storage: 1Gi}}}}}}"),
        format!("apiVersion: wasm.runner/v1\nkind: Queue\n{metadata}\nspec: {{max: {{cpu: '1'}}}}"),
    ]
    .join("\n---\n")
}

const EVERY_KIND: &str = "job,cronjob,configmap,secret,pvc,queue";

/// The lines of a table, with single spaces.
fn rows(table: &str) -> Vec<String> {
    table.lines().map(|line| line.split_whitespace().collect::<Vec<_>>().join(" ")).collect()
}
