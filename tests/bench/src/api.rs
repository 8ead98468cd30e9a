//! The daemon's HTTP API, on its Unix socket.

use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use runner_engine::manifest::{Kind, Pod};
use runner_engine::{Apply, LogOptions, OutputMode};
use runner_server::client::{Client, Selection};
use tokio::runtime::{Builder, Runtime};

use crate::home::Home;
use crate::workload::{Outcome, Workload};

pub struct Api {
    client: Client,
    runtime: Runtime,
}

impl Api {
    pub fn connect(home: &Home) -> Result<Self> {
        let runtime = Builder::new_current_thread().enable_all().build()?;
        Ok(Self { client: Client::at(home.state().join("daemon.sock")), runtime })
    }

    /// Times a request for each job and one that follows them all, and checks how they end.
    pub fn apply(&self, workload: &Workload) -> Result<Duration> {
        let (objects, mut outcome) = (workload.objects()?, Outcome::keeping_output());
        let time = self.time(async {
            let mut runs = Vec::new();
            for object in objects {
                let applied = self.client.apply(&Apply::of([object]), |_, _| {}).await?;
                runs.extend(applied.into_iter().filter_map(|job| Some((job.run?, job.cursor))));
            }
            let mut follower = self.client.follow(runs, OutputMode::Results).await?;
            while let Some(updates) = follower.next().await? {
                outcome.record(updates)?;
            }
            Ok(())
        })?;
        workload.check(&outcome)?;
        Ok(time)
    }

    /// Times reading a job's log, which must have `bytes` bytes.
    pub fn drain_log(&self, job: &str, bytes: u64) -> Result<Duration> {
        self.time(async {
            let mut logs =
                self.client.job_logs("default", job, None, &LogOptions::default()).await?;
            let mut total = 0;
            while let Some(output) = logs.next().await? {
                total += output.bytes.len() as u64;
            }
            ensure!(total == bytes, "{total} of {bytes} bytes came");
            Ok(())
        })
    }

    pub fn page_of_pods(&self) -> Result<Duration> {
        self.time(async {
            let page = self.client.list::<Pod>(Kind::Pod, &Selection::default()).next().await?;
            ensure!(page.is_some_and(|page| !page.items.is_empty()), "the page has no pods");
            Ok(())
        })
    }

    fn time(&self, calls: impl Future<Output = Result<()>>) -> Result<Duration> {
        let started = Instant::now();
        self.runtime.block_on(calls)?;
        Ok(started.elapsed())
    }
}
