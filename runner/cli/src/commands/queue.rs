//! `runner queue`

use std::io::{self, Write};

use console::Term;
use runner_engine::admission::{PoolUsage, QueueUsage, Resources};
use runner_engine::{Admission, Waiting};
use runner_manifest::Kind;
use runner_server::client;

use crate::daemon::Daemon;
use crate::error::Result;
use crate::output::Notation;
use crate::target::Target;
use crate::terminal::{Sink, Table, units};

/// The lines of a terminal that the page leaves free, beside those for the queues.
const SPARE_LINES: usize = 9;

/// Show how full the pool and its queues are, and why each waiting job waits
#[derive(clap::Args)]
#[command(
    after_help = "Examples:\n  runner queue -w\n  runner queue -o json | jq '.waiting[] | {name, verdict, reason}'"
)]
pub struct Args {
    /// Print this and not tables
    #[arg(short = 'o', long = "output", alias = "format")]
    format: Option<Notation>,
    /// Show it again whenever it changes
    #[arg(long, short)]
    watch: bool,
}

impl Args {
    pub async fn run(self) -> Result<()> {
        let (client, mut out) = (Daemon::locate()?.client, Sink::stdout()?);
        if !self.watch {
            let admission = client.admission().await?;
            match self.format {
                Some(notation) => notation.write(&mut out, &admission)?,
                None => write_tables(&mut out, &admission, usize::MAX)?,
            }
            return Ok(out.finish()?);
        }
        let mut changes = client.watch_admission().await?;
        while let Some(admission) = changes.next().await? {
            match self.format {
                Some(notation) => notation.write_next(&mut out, &admission)?,
                None if out.is_terminal() => {
                    let terminal = Term::stdout();
                    terminal.clear_screen()?;
                    let lines = usize::from(terminal.size().0);
                    write_tables(
                        &mut out,
                        &admission,
                        lines.saturating_sub(SPARE_LINES + admission.usage.queues.len()),
                    )?;
                }
                None => {
                    write_tables(&mut out, &admission, usize::MAX).and_then(|()| writeln!(out))?
                }
            }
            out.flush()?;
        }
        Err(client::Error::Stopped.into())
    }
}

fn write_tables(
    out: &mut impl Write,
    Admission { usage, waiting }: &Admission,
    jobs_max: usize,
) -> io::Result<()> {
    let PoolUsage { capacity, used, free, pods } = usage.pool;
    writeln!(
        out,
        "Pool: {capacity}\nUsed: {used}, by {}\nFree: {free}\n",
        units::counted(pods, "pod")
    )?;
    let header = [
        "QUEUE",
        "CPU USED",
        "CPU FREE",
        "MEMORY USED",
        "MEMORY FREE",
        "GUARANTEED",
        "MAX",
        "PENDING",
    ];
    Table::new(header).write(out, usage.queues.iter().map(queue_row))?;
    if waiting.is_empty() {
        return writeln!(out, "\nNo job is waiting.");
    }
    writeln!(out)?;
    let header = ["JOB", "QUEUE", "PRIORITY", "ACTIVE", "WAITED", "VERDICT", "REASON"];
    Table::new(header).write(out, waiting.iter().take(jobs_max).map(job_row))?;
    match waiting.len().saturating_sub(jobs_max) {
        0 => Ok(()),
        more => writeln!(out, "and {} more", units::count(more as u64)),
    }
}

fn queue_row(queue: &QueueUsage) -> [String; 8] {
    let both = |resources: Resources| format!("{}, {}", resources.cpu(), resources.memory());
    [
        queue.name.clone(),
        queue.used.cpu().to_string(),
        queue.free.cpu().to_string(),
        queue.used.memory().to_string(),
        queue.free.memory().to_string(),
        if queue.guaranteed.is_zero() { "-".to_owned() } else { both(queue.guaranteed) },
        both(queue.max),
        queue
            .pending_max
            .map_or(queue.pending.to_string(), |max| format!("{}/{max}", queue.pending)),
    ]
}

fn job_row(job: &Waiting) -> [String; 7] {
    [
        Target::new(Kind::Job, &job.namespace, &job.name).to_string(),
        job.queue.clone(),
        job.priority.to_string(),
        job.active.to_string(),
        units::age(job.since),
        job.verdict.to_string(),
        job.reason.clone(),
    ]
}
