//! The library as an embedder uses it, with pods in this process.

mod lifecycle;
mod reading;
mod room;
mod slow_readers;
mod stored;
mod time;

use runner_engine::manifest::{Job, Object, Resources};
use runner_engine::{Builder, JobEvent, JobHandle, LogOptions, Runner, Stream};
use serde_json::{Value, json};

const TOOL: &[u8] = include_bytes!("../../../../guest-examples/tool/tool.wasm");
const PROBE: &[u8] = include_bytes!("../../../../guest-examples/probe/probe.wasm");

fn builder() -> Builder {
    Runner::builder().pool(Resources::new(2000, 2 << 30))
}

async fn start(builder: Builder) -> Runner {
    let runner = builder.build().await.unwrap();
    runner.add_module("tool", TOOL).await.unwrap();
    runner.add_module("probe", PROBE).await.unwrap();
    runner
}

/// A job of the `tool` guest, where `#` in the script is the pod's index. `spec` adds fields.
fn tool(name: &str, script: &str, spec: Value) -> Job {
    job(name, "tool", &script.replace('#', "$(JOB_COMPLETION_INDEX)"), spec)
}

fn job(name: &str, image: &str, args: &str, mut spec: Value) -> Job {
    let args: Vec<_> = args.split_whitespace().collect();
    let policy = spec.as_object_mut().unwrap().remove("restartPolicy").unwrap_or("Never".into());
    let containers = json!([{"name": "main", "image": image, "args": args}]);
    spec["template"] = json!({"spec": {"restartPolicy": policy, "containers": containers}});
    let job =
        json!({"apiVersion": "batch/v1", "kind": "Job", "metadata": {"name": name}, "spec": spec});
    let Object::Job(job) = Object::from_json(job).unwrap().0 else { unreachable!() };
    job
}

/// `job` with `folder` at `/in`.
fn mounting(mut job: Job, folder: &std::path::Path) -> Job {
    let pod = &mut job.spec.template.spec;
    pod.volumes =
        serde_json::from_value(json!([{"name": "in", "hostPath": {"path": folder}}])).unwrap();
    pod.containers[0].volume_mounts =
        serde_json::from_value(json!([{"name": "in", "mountPath": "/in"}])).unwrap();
    job
}

fn indexed(completions: u32) -> Value {
    json!({"completions": completions, "completionMode": "Indexed"})
}

async fn logs(job: &JobHandle, options: LogOptions) -> String {
    String::from_utf8(job.logs(&options).unwrap().read_to_end().await.unwrap()).unwrap()
}

async fn events(job: &JobHandle) -> Vec<JobEvent> {
    let (mut events, mut all) = (job.events(), Vec::new());
    while let Some(event) = events.next().await.unwrap() {
        all.push(event);
    }
    all
}

fn stdout<'a>(events: impl IntoIterator<Item = &'a JobEvent>) -> String {
    let pieces = events.into_iter().filter_map(|event| match event {
        JobEvent::Output(output) if output.stream == Stream::Stdout => Some(&output.bytes[..]),
        _ => None,
    });
    String::from_utf8(pieces.collect::<Vec<_>>().concat()).unwrap()
}

fn numbers(range: std::ops::Range<u32>) -> String {
    range.map(|number| format!("{number}\n")).collect()
}
