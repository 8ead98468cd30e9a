//! Waits for jobs: feeds their events to the reporter, outlasts a crash of the daemon, and hears Ctrl-C.

use std::collections::{HashMap, HashSet};
use std::time::Duration;

use anyhow::Context;
use runner_engine::{Cursor, JobEvent, OutputMode, RunId};
use runner_server::client;
use tokio::sync::mpsc::Sender;
use tokio::time::{Instant, MissedTickBehavior, interval_at, timeout};

use crate::daemon::Daemon;
use crate::error::{Error, Result};
use crate::interrupt::Interrupt;
use crate::report::{self, Followed, Manner, Message};
use crate::target::Target;
use crate::terminal::units::counted;

const FIRST_TICK_AFTER: Duration = Duration::from_millis(200);
const TICK_PERIOD: Duration = Duration::from_millis(100);
/// How often in a row the daemon may die without a word to this command.
const RECONNECTS_MAX: usize = 20;
/// After Ctrl-C, how long to wait for whoever reads our output.
const FAREWELL_TIME_MAX: Duration = Duration::from_millis(500);
/// After Ctrl-C, how long to wait for the daemon to suspend the jobs.
const SUSPEND_TIME_MAX: Duration = Duration::from_secs(10);
/// The most jobs that a suggested command names.
const JOBS_NAMED_MAX: usize = 8;

/// A run to wait for.
pub struct Awaited {
    pub target: Target,
    pub run: RunId,
    pub cursor: Cursor,
    /// Whether this command started or resumed it, so that Ctrl-C suspends it.
    pub is_ours: bool,
}

pub struct Follow {
    pub mode: OutputMode,
    pub is_quiet: bool,
    pub hides_stdout: bool,
    pub time_max: Option<Duration>,
}

/// The runs that have not had their last event, each with its place among all.
type Unfinished = HashMap<RunId, (usize, Awaited)>;

impl Follow {
    /// Shows the jobs until all have ended, and gives how they did.
    pub async fn run(
        &self,
        daemon: &Daemon,
        jobs: Vec<Awaited>,
        mut interrupt: Interrupt,
    ) -> Result<Vec<Followed>> {
        let followed = jobs.iter().map(|job| Followed::new(job.target.clone(), job.run)).collect();
        let manner = Manner {
            hides_stdout: self.hides_stdout,
            is_quiet: self.is_quiet,
            is_streaming: self.mode == OutputMode::Stream,
        };
        let (reporter, mut outcome) =
            report::start(followed, manner).context("cannot start reporting")?;
        let mut unfinished =
            jobs.into_iter().enumerate().map(|(place, job)| (job.run, (place, job))).collect();
        let relayed = tokio::select! {
            relayed = relay(daemon, &mut unfinished, self.mode, &reporter) => relayed,
            () = tick(&reporter) => Ok(()),
            () = tokio::time::sleep(self.time_max.unwrap_or(Duration::MAX)) => Err(timed_out(&unfinished)),
            () = interrupt.pressed() => Err(Error::Interrupted),
        };
        if let Err(Error::Interrupted) = relayed {
            let farewell = suspend(daemon, unfinished.values().map(|(_, job)| job)).await;
            let last_words = async {
                let _ = reporter.send(Message::Farewell(farewell)).await;
                drop(reporter);
                (&mut outcome).await
            };
            let _ = timeout(FAREWELL_TIME_MAX, last_words).await;
            return Err(Error::Interrupted);
        }
        drop((reporter, interrupt));
        let followed = outcome.await.context("the reporter failed")??;
        relayed.map(|()| followed)
    }
}

/// Ends only if the reporter has.
async fn tick(reporter: &Sender<Message>) {
    let mut ticks = interval_at(Instant::now() + FIRST_TICK_AFTER, TICK_PERIOD);
    ticks.set_missed_tick_behavior(MissedTickBehavior::Delay);
    loop {
        ticks.tick().await;
        if reporter.send(Message::Tick).await.is_err() {
            return;
        }
    }
}

async fn relay(
    daemon: &Daemon,
    jobs: &mut Unfinished,
    mode: OutputMode,
    reporter: &Sender<Message>,
) -> Result<()> {
    let mut reconnects = 0;
    loop {
        match relay_connection(daemon, jobs, mode, reporter, &mut reconnects).await {
            Err(client::Error::Disconnected(_)) if daemon.was_stopped() => {
                return Err(client::Error::Stopped.into());
            }
            Err(client::Error::Disconnected(_)) if reconnects < RECONNECTS_MAX => {
                if reconnects == 0 {
                    let _ = reporter
                        .send(Message::Line("The daemon has died; starting it again.".into()))
                        .await;
                }
                reconnects += 1;
            }
            outcome => return Ok(outcome?),
        }
    }
}

async fn relay_connection(
    daemon: &Daemon,
    jobs: &mut Unfinished,
    mode: OutputMode,
    reporter: &Sender<Message>,
    reconnects: &mut usize,
) -> Result<(), client::Error> {
    let mut in_order: Vec<_> = jobs.values().collect();
    in_order.sort_by_key(|(place, _)| place);
    let runs = in_order.into_iter().map(|(_, job)| (job.run, job.cursor.clone())).collect();
    let mut stream = daemon.client.follow(runs, mode).await?;
    while !jobs.is_empty() {
        let ended_early =
            || client::Error::Disconnected("the events ended before the jobs did".into());
        let updates = stream.next().await?.ok_or_else(ended_early)?;
        *reconnects = 0;
        for update in &updates {
            if matches!(update.events.last(), Some(JobEvent::Finished(..) | JobEvent::Deleted)) {
                jobs.remove(&update.run);
            } else if let Some((_, job)) = jobs.get_mut(&update.run) {
                job.cursor.clone_from(&update.cursor);
            }
        }
        if reporter.send(Message::Updates(updates)).await.is_err() {
            break;
        }
    }
    Ok(())
}

fn timed_out(jobs: &Unfinished) -> Error {
    Error::TimedOut(format!(
        "timed out waiting for {}",
        name_all(jobs.values().map(|(_, job)| &job.target).collect())
    ))
}

/// Suspends those of the jobs that are ours, and says where things stand.
pub async fn suspend<'a>(daemon: &Daemon, jobs: impl Iterator<Item = &'a Awaited>) -> String {
    let (ours, others): (Vec<_>, Vec<_>) = jobs.partition(|job| job.is_ours);
    let mut going_on: Vec<_> = others.into_iter().map(|job| &job.target).collect();
    let runs: Vec<_> = ours.iter().map(|job| job.run).collect();
    let mut suspended = Vec::new();
    if !runs.is_empty() {
        match timeout(SUSPEND_TIME_MAX, daemon.client.suspend_runs(&runs)).await {
            Ok(Ok(runs)) => {
                let runs: HashSet<_> = runs.into_iter().collect();
                suspended.extend(
                    ours.iter().filter(|job| runs.contains(&job.run)).map(|job| &job.target),
                );
                suspended.sort_by_key(|job| &job.name);
            }
            Ok(Err(_)) => going_on.extend(ours.iter().map(|job| &job.target)),
            Err(_) => {
                return "Interrupted. The daemon does not answer, so jobs may still be running."
                    .to_owned();
            }
        }
    }
    let mut text = "Interrupted.".to_owned();
    if !suspended.is_empty() {
        let resume =
            resume_command(&suspended).map(|it| format!(", or `{it}`,")).unwrap_or_default();
        text += &format!(
            " Suspended {}; the same command{resume} goes on from here.",
            name_all(suspended)
        );
    }
    if !going_on.is_empty() {
        text += &format!(" Left {} as before.", name_all(going_on));
    }
    text
}

/// The command that resumes them all, if there is one that is short enough to show.
fn resume_command(jobs: &[&Target]) -> Option<String> {
    let (last, others) = jobs.split_last()?;
    if jobs.len() > JOBS_NAMED_MAX || others.iter().any(|job| job.namespace != last.namespace) {
        return None;
    }
    let others: String = others.iter().map(|job| job.kind_and_name() + " ").collect();
    Some(format!("runner resume {others}{}", last.as_arguments()))
}

fn name_all(targets: Vec<&Target>) -> String {
    match targets[..] {
        [target] => target.to_string(),
        _ => counted(targets.len(), "job"),
    }
}
