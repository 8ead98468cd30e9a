//! An engine leaves nothing behind. This test has a process of its own, to count what is in it.
#![cfg(target_os = "linux")]

use std::fs;

use runner_engine::{Runner, blocking};

const JOB: &str = "
apiVersion: batch/v1
kind: Job
metadata: {name: busy}
spec:
  completions: 2
  template:
    spec:
      restartPolicy: Never
      containers: [{name: main, image: tool, args: [write, /tmp/file, text, ';', echo, ready, ';', spin]}]
";

fn entries(folder: impl AsRef<std::path::Path>) -> usize {
    fs::read_dir(folder).unwrap().count()
}

#[test]
fn a_dropped_runner_leaves_no_thread_descriptor_or_file() {
    let temporary = tempfile::tempdir().unwrap();
    // SAFETY: this is the process's only test, and it has started no thread.
    unsafe { std::env::set_var("TMPDIR", temporary.path()) };
    let footprint =
        || (entries("/proc/self/task"), entries("/proc/self/fd"), entries(temporary.path()));
    let (threads, ..) = footprint();
    // The first use opens tokio's signal pipe and wasmtime's page map, which the process keeps.
    run_and_drop(temporary.path());
    let (_, descriptors, _) = footprint();
    run_and_drop(temporary.path());
    assert_eq!(footprint(), (threads, descriptors, 0));
}

fn run_and_drop(temporary: &std::path::Path) {
    let runner = blocking::Runner::new(Runner::builder()).unwrap();
    runner
        .add_module("tool", &include_bytes!("../../../guest-examples/tool/tool.wasm")[..])
        .unwrap();
    let job = runner.submit_yaml(JOB).unwrap();
    runner.block_on(job.handle().wait_until(|run| run.usage().output_bytes == 12)).unwrap();
    assert_eq!(entries(temporary), 1);
}
