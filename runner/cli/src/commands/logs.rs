//! `runner logs`

use std::io::Write;

use futures_util::FutureExt;
use runner_engine::LogOptions;
use runner_manifest::Kind;
use runner_server::client::{self, Logs};

use crate::daemon::Daemon;
use crate::error::{Error, Result};
use crate::target::{Namespace, Target};
use crate::terminal::Sink;

const EXAMPLES: &str = "\
Examples:
  runner logs job/pi               All of its pods, in index order
  runner logs -f job/pi --prefix   Follow them, naming the pod of each line
  runner logs job/pi --index 7     One index, with its failed attempts
  runner logs job/pi --run 1       An earlier run";

/// Print what a job's pods, or one pod, wrote to stdout and stderr
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// `job/NAME`, `pod/NAME`, or the name of either
    #[arg(value_name = "JOB|POD", required = true, num_args = 1..=2)]
    words: Vec<String>,
    /// Go on until the pods have ended
    #[arg(long, short)]
    follow: bool,
    /// Only the pods of this index
    #[arg(long, value_name = "N")]
    index: Option<u32>,
    /// Only this container
    #[arg(long, short, value_name = "NAME")]
    container: Option<String>,
    /// The start before the last, of containers that restarted
    #[arg(long, short)]
    previous: bool,
    /// Begin each line with its pod and container
    #[arg(long)]
    prefix: bool,
    /// Only this many last lines of each container; -1 for all
    #[arg(long, value_name = "N", allow_negative_numbers = true, value_parser = clap::value_parser!(i64).range(-1..))]
    tail: Option<i64>,
    /// An earlier run of the job; `runner get jobs --all` lists them
    #[arg(long, value_name = "N")]
    run: Option<u32>,
    #[command(flatten)]
    namespace: Namespace,
}

impl Args {
    pub async fn run(self) -> Result<()> {
        let mut logs = self.open().await?;
        let mut out = Sink::stdout()?;
        loop {
            // What has come is shown before waiting for more.
            let next = match logs.next().now_or_never() {
                Some(next) => next,
                None => {
                    out.flush()?;
                    logs.next().await
                }
            };
            match next? {
                Some(output) => out.write_all(&output.bytes)?,
                None => return Ok(out.finish()?),
            }
        }
    }

    async fn open(&self) -> Result<Logs> {
        let targets = Target::parse_all(&self.words, &self.namespace, &[Kind::Job, Kind::Pod])?;
        let [Target { kind, namespace, name }] = &targets[..] else {
            return Err(Error::refused("name one job or pod, as in `runner logs job/pi`"));
        };
        let options = LogOptions {
            pod: None,
            index: self.index,
            container: self.container.clone(),
            previous: self.previous,
            follow: self.follow,
            prefix: self.prefix,
            tail_lines: self.tail.and_then(|lines| lines.try_into().ok()),
        };
        let client = Daemon::locate()?.client;
        let is_about_job = self.run.is_some() || self.index.is_some();
        if *kind == Kind::Pod {
            if is_about_job {
                return Err(Error::refused(
                    "--run and --index choose among a job's pods; name the job",
                ));
            }
            return Ok(client.pod_logs(namespace, name, &options).await?);
        }
        match client.job_logs(namespace, name, self.run, &options).await {
            Err(client::Error::NotFound(_)) if self.words == [name.as_str()] && !is_about_job => {
                client.pod_logs(namespace, name, &options).await.map_err(|error| match error {
                    client::Error::NotFound(_) => {
                        Error::refused(format!("there is no job or pod {name:?}"))
                    }
                    error => error.into(),
                })
            }
            logs => Ok(logs?),
        }
    }
}
