//! A gateway that lets jobs read its thermometer, and starts none while its battery is low.

use std::sync::Arc;
use std::sync::atomic::{AtomicU8, Ordering};

use runner_engine::admission::{PoolUsage, Request, Timestamp, Wake};
use runner_engine::{Error, HostFunctions, Judge, Judgment, LogOptions, Runner};

const JOB: &str = "
apiVersion: batch/v1
kind: Job
metadata:
  name: read-room
  annotations: {wasm.runner/host-functions: sensor}
spec:
  template:
    spec:
      restartPolicy: Never
      containers: [{name: main, image: thermostat}]
";

/// The charge in percent, which something else keeps current.
struct Battery(Arc<AtomicU8>);

impl Judge for Battery {
    fn judge(&mut self, _: &Request<'_>, _: &PoolUsage, _: Timestamp) -> Judgment {
        match self.0.load(Ordering::Relaxed) {
            20.. => Judgment::Ok,
            low => Judgment::NotOk {
                reason: format!("the battery is at {low}%"),
                wake: Wake::Key("battery"),
            },
        }
    }
}

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<(), Error> {
    let charge = Arc::new(AtomicU8::new(12));
    let runner = Runner::builder()
        .host_functions(HostFunctions::new("sensor").function("celsius", |_memory, ()| 21.5_f32))
        .judge(Battery(Arc::clone(&charge)))
        .build()
        .await?;
    runner.add_module("thermostat", include_str!("sensor.wat")).await?;

    let job = runner.submit_yaml(JOB).await?;
    let waiting = job.waiting().await?.expect("the battery holds the job back");
    println!("{}: {}", waiting.verdict, waiting.reason);
    assert_eq!(waiting.reason, "the battery is at 12%");

    charge.store(80, Ordering::Relaxed);
    runner.wake("battery").await?;
    job.wait().await?;
    let said = job.logs(&LogOptions::default())?.read_to_end().await?;
    print!("the room is {}", String::from_utf8_lossy(&said));
    assert_eq!(said, b"warm\n");
    Ok(())
}

#[test]
fn the_example_runs() -> Result<(), Error> {
    main()
}
