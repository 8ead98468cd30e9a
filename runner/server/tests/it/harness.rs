//! A server with an engine whose pods run in this process.

use std::path::PathBuf;

use bytes::Bytes;
use http_body_util::{BodyExt, Full};
use hyper_util::rt::TokioIo;
use runner_engine::{Applied, Apply, JobEvent, OutputMode, Runner};
use runner_manifest::{Object, Resources};
use runner_server::client::Updates;
use runner_server::{Client, Options, Server};
use serde_json::{Value, json};
use tempfile::TempDir;
use tokio::net::{UnixListener, UnixStream};
use tokio::task::JoinHandle;

pub const POOL: Resources = Resources::new(2000, 2 << 30);

/// A module that writes `length` bytes to stdout `times` times, and exits with `code`.
/// The bytes are "hi\n", and then zeros.
pub fn writer(length: u32, times: u32, code: u8) -> String {
    format!(
        r#"(module
          (import "wasi_snapshot_preview1" "fd_write" (func $write (param i32 i32 i32 i32) (result i32)))
          (import "wasi_snapshot_preview1" "proc_exit" (func $exit (param i32)))
          (memory (export "memory") 2)
          (data (i32.const 16) "hi\n")
          (func (export "_start") (local $done i32)
            (i32.store (i32.const 0) (i32.const 16))
            (i32.store (i32.const 4) (i32.const {length}))
            (loop $again
              (drop (call $write (i32.const 1) (i32.const 0) (i32.const 1) (i32.const 8)))
              (local.set $done (i32.add (local.get $done) (i32.const 1)))
              (br_if $again (i32.lt_u (local.get $done) (i32.const {times}))))
            (call $exit (i32.const {code}))))"#
    )
}

/// A module that sleeps for an hour.
const SLEEPER: &str = r#"(module
  (import "wasi_snapshot_preview1" "poll_oneoff" (func $poll (param i32 i32 i32 i32) (result i32)))
  (memory (export "memory") 1)
  (func (export "_start")
    (i32.store (i32.const 16) (i32.const 1))
    (i64.store (i32.const 24) (i64.const 3600000000000))
    (drop (call $poll (i32.const 0) (i32.const 64) (i32.const 1) (i32.const 128)))))"#;

/// It has the images `hi`, `fail` and `sleep`.
pub struct Daemon {
    pub runner: Runner,
    pub server: Server,
    pub client: Client,
    pub socket: PathBuf,
    pub serving: JoinHandle<()>,
    pub folder: TempDir,
}

impl Daemon {
    pub async fn start() -> Self {
        Self::of_version(runner_server::VERSION).await
    }

    pub async fn of_version(version: &str) -> Self {
        let folder = tempfile::tempdir().unwrap();
        let runner = Runner::builder().pool(POOL).state_dir(folder.path()).build().await.unwrap();
        for (name, module) in
            [("hi", writer(3, 1, 0)), ("fail", writer(3, 1, 3)), ("sleep", SLEEPER.into())]
        {
            runner.add_module(name, module).await.unwrap();
        }
        let mut options = Options::new(folder.path());
        options.version = version.into();
        let (server, socket) = (Server::new(runner.clone(), options), folder.path().join("socket"));
        let (served, listener) = (server.clone(), UnixListener::bind(&socket).unwrap());
        let serving = tokio::spawn(async move { served.serve(listener).await });
        Daemon {
            runner,
            server,
            client: Client::at(&socket).version(version),
            socket,
            serving,
            folder,
        }
    }

    pub async fn apply(&self, object: Value) -> Applied {
        self.client.apply(&apply_of([object]), |_, _| {}).await.unwrap().remove(0)
    }

    pub async fn follow(&self, applied: &Applied) -> Updates {
        let runs = vec![(applied.run.unwrap(), applied.cursor.clone())];
        self.client.follow(runs, OutputMode::Results).await.unwrap()
    }

    /// Applies a job, and gives its output once it has ended.
    pub async fn run(&self, job: Value) -> Vec<u8> {
        output_of(self.follow(&self.apply(job).await).await).await
    }

    /// Starts a job of `sleep`, and waits until its pod runs.
    pub async fn keep_busy(&self, name: &str) -> Applied {
        let applied = self.apply(job(name, "sleep", 1)).await;
        let handle = self.runner.job("default", name).unwrap();
        handle.wait_until(|run| run.status().active == 1).await.unwrap();
        applied
    }

    /// Sends a request such as `GET /metrics`, as a client other than ours would.
    pub async fn request(
        &self,
        line: &str,
        content_type: &str,
        body: impl Into<Bytes>,
    ) -> (u16, String) {
        let stream = TokioIo::new(UnixStream::connect(&self.socket).await.unwrap());
        let (mut sender, connection) = hyper::client::conn::http1::handshake(stream).await.unwrap();
        tokio::spawn(connection);
        let (method, uri) = line.split_once(' ').unwrap();
        let request =
            http::Request::builder().method(method).uri(uri).header("content-type", content_type);
        let response =
            sender.send_request(request.body(Full::new(body.into())).unwrap()).await.unwrap();
        let (code, body) =
            (response.status().as_u16(), response.collect().await.unwrap().to_bytes());
        (code, String::from_utf8(body.into()).unwrap())
    }

    pub async fn get(&self, uri: &str) -> Value {
        serde_json::from_str(&self.request(&format!("GET {uri}"), "", "").await.1).unwrap()
    }
}

pub fn apply_of(objects: impl IntoIterator<Item = Value>) -> Apply {
    Apply::of(objects.into_iter().map(|object| Object::from_json(object).unwrap().0))
}

/// An Indexed job whose failures are not retried.
pub fn job(name: &str, image: &str, completions: u32) -> Value {
    json!({"apiVersion": "batch/v1", "kind": "Job", "metadata": {"name": name}, "spec": {
        "completions": completions, "completionMode": "Indexed", "backoffLimit": 0,
        "template": {"spec": {"restartPolicy": "Never", "containers": [{"name": "main", "image": image}]}},
    }})
}

pub fn config_map(name: &str) -> Value {
    json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": name}, "data": {"key": "value"}})
}

pub fn bytes_of(events: Vec<JobEvent>) -> impl Iterator<Item = u8> {
    events
        .into_iter()
        .flat_map(|event| if let JobEvent::Output(it) = event { it.bytes } else { Bytes::new() })
}

pub async fn output_of(mut updates: Updates) -> Vec<u8> {
    let mut output = Vec::new();
    while let Some(updates) = updates.next().await.unwrap() {
        output.extend(updates.into_iter().flat_map(|update| bytes_of(update.events)));
    }
    output
}
