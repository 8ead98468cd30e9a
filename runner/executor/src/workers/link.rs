//! The daemon's end of one worker, which it does not trust.

use std::io;
use std::path::Path;
use std::process::Stdio;
use std::task::{Context, Poll};
use std::time::Duration;

use rustc_hash::{FxHashMap, FxHashSet};
use tokio::process::Child;

use super::WORKER_ARGUMENT;
use super::process::{Exit, spawn};
use super::wire::{Reader, Writer, malformed};
use super::worker::Setup;
use crate::files::workspace::Workspace;
use crate::message::{Command, ContainerEnd, GroupId, PodId, Report, Walls};

/// A worker is killed once a pod has ignored a stop for this many ticks of the supervisor.
const STOP_TICKS_MAX: u32 = 10;
/// No honest report tells of a longer time, and a much longer one could overflow a date.
const DURATION_MAX: Duration = Duration::from_hours(100 * 365 * 24);

/// A worker process, from its time as a spare to its end.
pub(super) struct Link {
    child: Child,
    commands: Writer,
    reports: Reader,
    pub workspace: Workspace,
    /// The groups that are open in it.
    pub groups: FxHashSet<GroupId>,
    live: FxHashMap<(GroupId, PodId), LivePod>,
    /// What it said before it ran any guest.
    walls: Option<Walls>,
    idle_ticks: u32,
}

struct LivePod {
    containers: usize,
    /// How long ago it was told to stop.
    stop_ticks: Option<u32>,
}

impl Link {
    pub fn spawn(program: &Path, workspace: Workspace) -> io::Result<Self> {
        let ((commands_in, commands), (reports, reports_out)) = (io::pipe()?, io::pipe()?);
        let child =
            spawn(program, &[WORKER_ARGUMENT], Stdio::from(commands_in), Stdio::from(reports_out))?;
        let (commands, reports) = (Writer::new(commands.into())?, Reader::new(reports.into())?);
        let (groups, live) = Default::default();
        Ok(Self { child, commands, reports, workspace, groups, live, walls: None, idle_ticks: 0 })
    }

    pub fn is_running(&mut self) -> bool {
        matches!(self.child.try_wait(), Ok(None))
    }

    pub fn set_up(&mut self, setup: Setup) {
        self.commands.push(setup);
    }

    /// Queues a [`Command::Start`] for a pod with that many `containers`.
    pub fn start(&mut self, group: GroupId, pod: PodId, containers: usize, command: Command) {
        self.live.insert((group, pod), LivePod { containers, stop_ticks: None });
        self.idle_ticks = 0;
        self.commands.push(command);
    }

    pub fn open(&mut self, group: GroupId, command: impl FnOnce() -> Command) {
        if self.groups.insert(group) {
            self.commands.push(command());
        }
    }

    /// Queues a resize, stop or close, if it concerns this worker.
    pub fn offer(&mut self, command: &Command) {
        let concerns = match *command {
            Command::Resize { group, .. } => self.groups.contains(&group),
            Command::Stop { group, pod, .. } => {
                self.live.get_mut(&(group, pod)).map(LivePod::told_to_stop).is_some()
            }
            Command::Close { group } if self.groups.remove(&group) => {
                self.live
                    .iter_mut()
                    .filter(|((of, _), _)| *of == group)
                    .for_each(|(_, pod)| pod.told_to_stop());
                true
            }
            _ => false,
        };
        if concerns {
            self.commands.push(command.clone());
        }
    }

    /// Writes the queued commands, and tells whether the pipe took them all.
    pub fn try_flush(&mut self) -> bool {
        self.commands.try_flush()
    }

    /// Writes what [`Link::try_flush`] left. A dead worker shows when its reports end, not here.
    pub fn poll_flush(&mut self, cx: &mut Context<'_>) {
        let _ = self.commands.poll_flush(cx);
    }

    /// Reads once and adds the reports to `batch`. After an error the worker must go.
    pub fn poll_reports(
        &mut self,
        cx: &mut Context<'_>,
        batch: &mut Vec<Report>,
    ) -> io::Result<()> {
        let before = batch.len();
        while batch.len() == before && self.reports.poll_fill(cx)? == Poll::Ready(()) {
            while let Some(mut report) = self.reports.next()? {
                if self.admit(&mut report)? {
                    batch.push(report);
                }
            }
        }
        Ok(())
    }

    /// Checks `report` against what the worker was asked to do, and tells whether to pass it on.
    fn admit(&mut self, report: &mut Report) -> io::Result<bool> {
        if let Report::Confined { group, walls } = report {
            *walls = *self.walls.get_or_insert(*walls);
            return Ok(self.groups.contains(group));
        }
        let key = (report.group(), report.pod().unwrap_or_default());
        let pod = self
            .live
            .get(&key)
            .ok_or_else(|| malformed("it reported on a pod that is not its own"))?;
        if !is_plausible(report, pod.containers) {
            return Err(malformed("it sent a report that cannot be true"));
        }
        if matches!(report, Report::PodEnded { .. } | Report::PodLost { .. }) {
            self.live.remove(&key);
        }
        Ok(true)
    }

    pub fn is_idle(&self) -> bool {
        self.live.is_empty()
    }

    /// Counts a tick, and gives the number of ticks in a row that it has been idle.
    ///
    /// # Errors
    /// If a pod ignores a stop.
    pub fn tick(&mut self) -> io::Result<u32> {
        self.idle_ticks = if self.is_idle() { self.idle_ticks + 1 } else { 0 };
        // While reports go unread the pod's end may be among them, unless nobody wants them any more.
        if self.groups.is_empty() || !self.reports.is_behind() {
            for ticks in self.live.values_mut().filter_map(|pod| pod.stop_ticks.as_mut()) {
                *ticks += 1;
                if *ticks > STOP_TICKS_MAX {
                    return Err(io::Error::other("it did not stop a pod in time"));
                }
            }
        }
        Ok(self.idle_ticks)
    }

    /// Kills the worker if it still runs, and waits for that. Gives the last reports of its pods.
    pub async fn end(mut self, cause: Option<io::Error>) -> (Vec<Report>, Workspace) {
        let _ = self.child.start_kill();
        let exit = Exit::of(&mut self.child)
            .await
            .map_or_else(|error| error.to_string(), |exit| exit.summary());
        let message = match &cause {
            Some(cause) if cause.kind() == io::ErrorKind::UnexpectedEof => {
                format!("the worker process died ({exit})")
            }
            Some(cause) => format!("the worker process was killed: {cause}"),
            None => "the executor shut down".into(),
        };
        if cause.is_some() {
            tracing::warn!(pods = self.live.len(), "{message}");
        }
        let suspect = cause.is_some();
        let mut pods: Vec<_> = self.live.into_keys().collect();
        pods.sort_unstable();
        let lost = pods.into_iter().map(|(group, pod)| Report::PodLost {
            group,
            pod,
            message: message.clone(),
            suspect,
        });
        (lost.collect(), self.workspace)
    }
}

impl LivePod {
    fn told_to_stop(&mut self) {
        self.stop_ticks.get_or_insert(0);
    }
}

/// Whether `report` names one of a pod's `containers`, and times that there can be.
fn is_plausible(report: &Report, containers: usize) -> bool {
    let is_end = |end: &ContainerEnd| {
        usize::from(end.container) < containers && end.termination.duration <= DURATION_MAX
    };
    match report {
        Report::Output { container, .. } | Report::ContainerStarted { container, .. } => {
            usize::from(*container) < containers
        }
        Report::ContainerEnded { end, restart_in, .. } => {
            is_end(end) && restart_in.is_none_or(|delay| delay <= DURATION_MAX)
        }
        Report::PodEnded { last, .. } => last.as_ref().is_none_or(is_end),
        Report::Confined { .. } | Report::PodLost { .. } => true,
    }
}
