//! The Distribution project's registry (Debian's `docker-registry`), on loopback.

use std::fs;
use std::path::PathBuf;
use std::process::Command;

use runner_manifest::Digest;
use runner_test_support::{Process, json, wait_for};

pub const USER: &str = "user";
pub const PASSWORD: &str = "secret";

pub struct Registry {
    pub host: String,
    folder: PathBuf,
    _process: Process,
}

impl Registry {
    /// One that `is_private` wants [`USER`] and [`PASSWORD`].
    pub fn start(folder: PathBuf, is_private: bool) -> Self {
        fs::create_dir(&folder).unwrap();
        let mut config = json!({
            "version": "0.1",
            "http": {"addr": "127.0.0.1:0"},
            "storage": {"filesystem": {"rootdirectory": folder.join("data")}},
        });
        if is_private {
            let users = folder.join("users");
            Process::spawn(Command::new("htpasswd").arg("-Bbc").arg(&users).args([USER, PASSWORD]))
                .finish()
                .success();
            config["auth"] = json!({"htpasswd": {"realm": "test", "path": users}});
        }
        fs::write(folder.join("config.yaml"), config.to_string()).unwrap();
        let process = Process::spawn(
            Command::new("docker-registry").args(["serve", "config.yaml"]).current_dir(&folder),
        );
        let host = wait_for("the registry", || {
            Some(
                process
                    .so_far()
                    .stderr
                    .split_once("listening on ")?
                    .1
                    .split_once('"')?
                    .0
                    .to_owned(),
            )
        });
        Self { host, folder, _process: process }
    }

    /// Gives the reference.
    pub fn push(&self, name: &str, module: &[u8]) -> String {
        let base = format!("http://{}/v2/{name}", self.host);
        let upload = |media_type: &str, bytes: &[u8]| {
            let (digest, location) =
                (Digest::of(bytes), self.send("POST", &format!("{base}/blobs/uploads/"), "", b""));
            self.send(
                "PUT",
                &format!("{location}&digest={digest}"),
                "application/octet-stream",
                bytes,
            );
            json!({"mediaType": media_type, "digest": digest, "size": bytes.len()})
        };
        let media_type = "application/vnd.oci.image.manifest.v1+json";
        let manifest = json!({
            "schemaVersion": 2,
            "mediaType": media_type,
            "config": upload("application/vnd.wasm.config.v0+json", b"{}"),
            "layers": [upload("application/wasm", module)],
        });
        self.send(
            "PUT",
            &format!("{base}/manifests/1"),
            media_type,
            manifest.to_string().as_bytes(),
        );
        format!("{}/{name}:1", self.host)
    }

    /// Gives the answer's `Location`.
    fn send(&self, method: &str, url: &str, content_type: &str, body: &[u8]) -> String {
        fs::write(self.folder.join("body"), body).unwrap();
        let mut curl = Command::new("curl");
        curl.args([
            "--fail",
            "--silent",
            "--show-error",
            "--noproxy",
            "*",
            "--request",
            method,
            url,
        ])
        .args([
            "--user",
            &format!("{USER}:{PASSWORD}"),
            "--header",
            &format!("Content-Type: {content_type}"),
        ])
        .args(["--data-binary", "@body", "--write-out", "%header{location}"]);
        Process::spawn(curl.current_dir(&self.folder)).finish().success().stdout()
    }
}
