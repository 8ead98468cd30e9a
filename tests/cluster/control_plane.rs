//! etcd, the API server, the controller manager and the scheduler, from PATH. There is no kubelet.

use std::fs;
use std::net::TcpListener;
use std::path::{Path, PathBuf};
use std::process::Command;

use runner_test_support::{Output, Process, json, wait_until};

/// Dropping it ends its programs.
pub struct ControlPlane {
    /// Holds `ca.crt`, and `NAME.crt` and `NAME.key` for each certificate.
    pub folder: PathBuf,
    port: u16,
    etcd_url: String,
    api_server: Option<Process>,
    others: Vec<Process>,
}

impl ControlPlane {
    pub fn start(folder: PathBuf) -> Self {
        fs::create_dir(&folder).unwrap();
        let listeners = [(); 3].map(|()| TcpListener::bind("127.0.0.1:0").unwrap());
        let [port, client, peer] = listeners.map(|it| it.local_addr().unwrap().port());
        let [etcd_url, peer_url] = [client, peer].map(|port| format!("http://127.0.0.1:{port}"));
        let mut plane =
            Self { folder, port, etcd_url: etcd_url.clone(), api_server: None, others: Vec::new() };
        plane.make_authority("ca");
        plane.make_certificate("server", "/CN=kube-apiserver", "ca");
        plane.make_certificate(
            "kubelet-client",
            "/O=system:masters/CN=kube-apiserver-kubelet-client",
            "ca",
        );
        plane.kubeconfig_with_certificate("admin", "/O=system:masters/CN=admin");

        plane.others.push(plane.spawn(&format!(
            "etcd --data-dir etcd --unsafe-no-fsync --initial-cluster default={peer_url}
             --listen-client-urls {etcd_url} --advertise-client-urls {etcd_url}
             --listen-peer-urls {peer_url} --initial-advertise-peer-urls {peer_url}"
        )));
        plane.start_api_server();
        let client = "--kubeconfig admin.kubeconfig --secure-port 0 --leader-elect=false --kube-api-qps 200 --kube-api-burst 200";
        plane.others.push(plane.spawn(&format!("kube-controller-manager {client} --flex-volume-plugin-dir plugins --root-ca-file ca.crt")));
        plane.others.push(plane.spawn(&format!("kube-scheduler {client}")));
        plane.wait_until_ok("get serviceaccount default");
        plane
    }

    /// Does nothing if it runs.
    pub fn start_api_server(&mut self) {
        if self.api_server.is_some() {
            return;
        }
        let Self { port, etcd_url, .. } = &*self;
        let mut server = self.spawn(&format!(
            "kube-apiserver --etcd-servers {etcd_url} --secure-port {port}
             --bind-address 127.0.0.1 --advertise-address 127.0.0.1 --endpoint-reconciler-type none
             --service-cluster-ip-range 10.0.0.0/24 --client-ca-file ca.crt
             --authorization-mode Node,RBAC --enable-admission-plugins NodeRestriction
             --tls-cert-file server.crt --tls-private-key-file server.key
             --kubelet-client-certificate kubelet-client.crt --kubelet-client-key kubelet-client.key
             --service-account-issuer local --service-account-key-file server.key
             --service-account-signing-key-file server.key"
        ));
        wait_until("the API server", || {
            assert!(server.is_running(), "{}", server.so_far());
            self.kubectl("get --raw /readyz").code == Some(0)
        });
        self.api_server = Some(server);
    }

    pub fn kill_api_server(&mut self) {
        self.api_server = None;
    }

    /// Runs kubectl as the administrator, with the words of `line`.
    pub fn kubectl(&self, line: &str) -> Output {
        self.spawn_kubectl(line).finish()
    }

    pub fn spawn_kubectl(&self, line: &str) -> Process {
        self.spawn(&format!("kubectl --kubeconfig admin.kubeconfig --cache-dir cache {line}"))
    }

    pub fn wait_until_ok(&self, line: &str) {
        wait_until(line, || self.kubectl(line).code == Some(0));
    }

    /// Applies the objects in `manifest`.
    pub fn apply(&self, manifest: impl ToString) {
        fs::write(self.folder.join("manifest.yaml"), manifest.to_string()).unwrap();
        self.kubectl("apply --validate=strict -f manifest.yaml").success();
    }

    /// Starts the words of `line` in the control plane's folder.
    pub fn spawn(&self, line: &str) -> Process {
        let mut words = line.split_whitespace();
        Process::spawn(Command::new(words.next().unwrap()).args(words).current_dir(&self.folder))
    }

    pub fn make_authority(&self, name: &str) {
        self.openssl_req(name, &format!("-subj /CN={name}"));
    }

    pub fn make_certificate(&self, name: &str, subject: &str, authority: &str) {
        let extensions = "-addext basicConstraints=CA:FALSE -addext subjectAltName=IP:127.0.0.1";
        self.openssl_req(
            name,
            &format!("-subj {subject} -CA {authority}.crt -CAkey {authority}.key {extensions}"),
        );
    }

    fn openssl_req(&self, name: &str, options: &str) {
        let line = format!(
            "openssl req -x509 -newkey rsa:2048 -nodes -days 2 -keyout {name}.key -out {name}.crt {options}"
        );
        self.spawn(&line).finish().success();
    }

    pub fn token(&self, namespace: &str, account: &str) -> String {
        self.kubectl(&format!("create token {account} -n {namespace} --duration 2h"))
            .success()
            .stdout()
            .trim()
            .into()
    }

    pub fn kubeconfig_with_token(&self, name: &str, token: &str) -> PathBuf {
        self.kubeconfig(name, &json!({"token": token}))
    }

    pub fn kubeconfig_with_certificate(&self, name: &str, subject: &str) -> PathBuf {
        self.make_certificate(name, subject, "ca");
        self.kubeconfig(name, &json!({"client-certificate": format!("{name}.crt"), "client-key": format!("{name}.key")}))
    }

    fn kubeconfig(&self, name: &str, user: &serde_json::Value) -> PathBuf {
        let server = json!({"server": format!("https://127.0.0.1:{}", self.port), "certificate-authority": "ca.crt"});
        let config = json!({
            "apiVersion": "v1",
            "kind": "Config",
            "clusters": [{"name": "local", "cluster": server}],
            "users": [{"name": name, "user": user}],
            "contexts": [{"name": "local", "context": {"cluster": "local", "user": name}}],
            "current-context": "local",
        });
        let file = self.folder.join(Path::new(name).with_extension("kubeconfig"));
        fs::write(&file, config.to_string()).unwrap();
        file
    }
}
