//! The engine as an embedder has it: in this process, with its store in memory.

use std::fs;
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use runner_engine::{Apply, OutputMode, Runner};

use crate::example;
use crate::workload::{Outcome, Workload};

/// A job's logs may take a quarter of the store, and the largest case has a gigabyte.
const STORE_BYTES: u64 = 8 << 30;

/// Times a workload on a new engine that has compiled this example, and checks how it ends.
pub fn apply(image: &str, workload: &Workload) -> Result<Duration> {
    let (time, outcome) = follow(image, workload, Outcome::keeping_output())?;
    workload.check(&outcome)?;
    Ok(time)
}

/// Times a workload that must print `bytes` bytes, which are not kept.
pub fn drain(image: &str, workload: &Workload, bytes: u64) -> Result<Duration> {
    let (time, outcome) = follow(image, workload, Outcome::default())?;
    ensure!(outcome.stdout_bytes == bytes, "{} of {bytes} bytes came", outcome.stdout_bytes);
    Ok(time)
}

fn follow(image: &str, workload: &Workload, mut outcome: Outcome) -> Result<(Duration, Outcome)> {
    tokio::runtime::Runtime::new()?.block_on(async {
        let runner = Runner::builder().store_in_memory(STORE_BYTES).build().await?;
        runner.add_module(image, fs::read(example(image))?).await?;
        runner
            .submit_yaml(&Workload::single(image, &[], "").named("warm-up").manifest())
            .await?
            .wait()
            .await?;

        let apply = Apply::of(workload.objects()?);
        let started = Instant::now();
        let applied = runner.apply(apply).await?;
        let runs = applied.into_iter().filter_map(|job| Some((job.run?, job.cursor))).collect();
        let mut follower = runner.follow(runs, OutputMode::Results);
        while let Some(updates) = follower.next().await? {
            outcome.record(updates)?;
        }
        let time = started.elapsed();
        runner.shutdown().await;
        Ok((time, outcome))
    })
}
