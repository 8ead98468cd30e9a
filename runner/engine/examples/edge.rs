//! Runs a job on a device that has no compiler, on one thread, and reports what memory that took.
//!
//! ```sh
//! runner image compile --target aarch64-unknown-linux-gnu -o hello.cwasm hello.wasm
//! cargo build --profile edge -p runner-engine --no-default-features --example edge
//! edge hello.cwasm 10000
//! ```

use std::error::Error;
use std::io::Write;
use std::{env, fs, io};

use runner_engine::manifest::Resources;
use runner_engine::{JobEvent, Runner};

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<(), Box<dyn Error>> {
    let mut args = env::args().skip(1);
    let artifact = fs::read(args.next().ok_or("usage: edge ARTIFACT [PODS]")?)?;
    let pods: u32 = args.next().map_or(Ok(1), |pods| pods.parse())?;

    let runner = Runner::builder().pool(Resources::new(1000, 64 << 20)).build().await?;
    // SAFETY: whoever starts this program chooses the artifact, and has its rights anyway.
    unsafe { runner.add_trusted_artifact("task", &artifact) }?;
    eprintln!("idle: {}", memory("VmRSS:"));

    let manifest = format!(
        "
        apiVersion: batch/v1
        kind: Job
        metadata: {{name: edge}}
        spec:
          completions: {pods}
          completionMode: Indexed
          backoffLimit: 0
          template:
            spec:
              restartPolicy: Never
              containers: [{{name: main, image: task, resources: {{limits: {{memory: 16Mi}}}}}}]"
    );
    let job = runner.submit_yaml(&manifest).await?;
    let mut events = job.events();
    while let Some(event) = events.next().await? {
        match event {
            JobEvent::Output(output) => io::stdout().write_all(&output.bytes)?,
            JobEvent::Failure(failure) => {
                return Err(format!("{}: {}", failure.pod.reason, failure.pod.message).into());
            }
            _ => {}
        }
    }
    eprintln!("{} pods succeeded; peak: {}", job.wait().await?.succeeded, memory("VmHWM:"));
    Ok(())
}

/// A line of what Linux knows of this process's memory.
fn memory(field: &str) -> String {
    let status = fs::read_to_string("/proc/self/status").unwrap_or_default();
    status.lines().find_map(|line| line.strip_prefix(field)).unwrap_or("unknown").trim().into()
}
