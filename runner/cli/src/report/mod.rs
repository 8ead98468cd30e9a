//! Shows what followed jobs do: their output, their failures, why they wait and how far they are.
//!
//! The reporter has a thread of its own. Whoever reads our output can block that thread for as
//! long as they like, and Ctrl-C is still heard.

mod failure;
mod progress;
mod screen;
pub mod summary;

use std::collections::HashMap;
use std::io;
use std::time::{Duration, Instant};

use runner_engine::admission::WaitCause;
use runner_engine::{Failure, JobEvent, JobUsage, Progress, RunId, Stream, Update, Waiting};
use runner_manifest::{Job, printable};
use screen::Screen;
use tokio::sync::{mpsc, oneshot};

use crate::target::Target;
use crate::terminal::{caution, faint};

/// Failures past this many are only counted.
const FAILURES_SHOWN_MAX: usize = 100;
/// In a pipe, at most this many lines say why jobs wait.
const WAITS_SHOWN_MAX: usize = 100;
/// In a pipe, the time between two lines of progress.
const PLAIN_PROGRESS_PERIOD: Duration = Duration::from_secs(10);

/// How much to say.
#[derive(Clone, Copy)]
pub struct Manner {
    /// Only the guests' output.
    pub is_quiet: bool,
    /// Stdout is kept for something else than the guests'.
    pub hides_stdout: bool,
    /// Failed attempts have shown their output already.
    pub is_streaming: bool,
}

/// What is known of a followed job.
pub struct Followed {
    pub target: Target,
    pub run: RunId,
    pub end: Option<End>,
    progress: Progress,
    waiting: Option<Box<Waiting>>,
    /// What is being compiled for it, in words.
    compiling: Option<String>,
    /// The wait that was last written as a line.
    wait_shown: Option<WaitCause>,
}

pub enum End {
    Finished(Box<Job>, JobUsage),
    Deleted,
}

impl Followed {
    pub fn new(target: Target, run: RunId) -> Self {
        Self {
            target,
            run,
            end: None,
            progress: Progress::default(),
            waiting: None,
            compiling: None,
            wait_shown: None,
        }
    }

    pub fn finished(&self) -> Option<&Job> {
        match &self.end {
            Some(End::Finished(job, _)) => Some(job),
            _ => None,
        }
    }

    pub fn is_complete(&self) -> bool {
        self.finished().is_some_and(|job| job.status.is_complete())
    }
}

pub enum Message {
    Updates(Vec<Update>),
    /// Time has passed. A job that ends before the first tick shows no progress at all.
    Tick,
    Line(String),
    /// A line that even a quiet command prints.
    Farewell(String),
}

type Outcome = oneshot::Receiver<io::Result<Vec<Followed>>>;

/// Starts the reporter. When the sender is dropped, or stdout fails, it gives back the jobs.
pub fn start(jobs: Vec<Followed>, manner: Manner) -> io::Result<(mpsc::Sender<Message>, Outcome)> {
    let now = Instant::now();
    let reporter = Reporter {
        screen: Screen::new()?,
        positions: jobs.iter().enumerate().map(|(position, job)| (job.run, position)).collect(),
        jobs,
        manner,
        started: now,
        progress_shown: (now, String::new()),
        failures: 0,
        waits_shown: Vec::new(),
    };
    let (messages, inbox) = mpsc::channel(2);
    let (done, outcome) = oneshot::channel();
    std::thread::Builder::new()
        .name("reporter".into())
        .spawn(|| done.send(reporter.run(inbox)).is_ok())?;
    Ok((messages, outcome))
}

struct Reporter {
    screen: Screen,
    jobs: Vec<Followed>,
    positions: HashMap<RunId, usize>,
    manner: Manner,
    started: Instant,
    progress_shown: (Instant, String),
    failures: usize,
    waits_shown: Vec<WaitCause>,
}

impl Reporter {
    fn run(mut self, mut inbox: mpsc::Receiver<Message>) -> io::Result<Vec<Followed>> {
        while let Some(message) = inbox.blocking_recv() {
            match message {
                Message::Updates(updates) => {
                    updates.into_iter().try_for_each(|it| self.update(it))?
                }
                Message::Tick => self.tick()?,
                Message::Line(line) => self.say(line)?,
                Message::Farewell(line) => self.screen.farewell(&line)?,
            }
            self.screen.flush()?;
        }
        self.screen.finish(!self.manner.is_quiet)?;
        Ok(self.jobs)
    }

    fn update(&mut self, update: Update) -> io::Result<()> {
        let Some(&position) = self.positions.get(&update.run) else { return Ok(()) };
        let mut events = update.events.into_iter().peekable();
        while let Some(event) = events.next() {
            let job = &mut self.jobs[position];
            match event {
                JobEvent::Output(output)
                    if self.manner.hides_stdout && output.stream == Stream::Stdout => {}
                JobEvent::Output(output) => self.screen.guest(&output)?,
                JobEvent::Progress(progress) => self.progress(position, progress)?,
                JobEvent::Waiting(waiting) => job.waiting = waiting,
                JobEvent::Failure(failure) if failure::is_overtaken(&failure, events.peek()) => {}
                JobEvent::Failure(failure) => self.failure(&failure)?,
                JobEvent::Notice(notice) if notice.reason == "Compiling" => {
                    job.compiling = Some(notice.message)
                }
                // The others repeat a verdict, the progress or the summary.
                JobEvent::Notice(notice) if notice.reason == "LogsTooLarge" => {
                    let line = format!(
                        "{} {}",
                        caution(format!("{}:", job.target)),
                        printable(&notice.message)
                    );
                    self.say(line)?;
                }
                JobEvent::Notice(_) => {}
                JobEvent::Finished(object, usage) => job.end = Some(End::Finished(object, usage)),
                JobEvent::Deleted => job.end = Some(End::Deleted),
            }
        }
        Ok(())
    }

    fn progress(&mut self, position: usize, progress: Progress) -> io::Result<()> {
        let job = &mut self.jobs[position];
        let was_suspended = std::mem::replace(&mut job.progress, progress).suspended;
        if progress.active > 0 {
            job.wait_shown = None;
        }
        let line = match (was_suspended, progress.suspended) {
            (false, true) => {
                format!(
                    "{} is suspended; `runner resume {}` lets it go on",
                    job.target,
                    job.target.as_arguments()
                )
            }
            (true, false) => format!("{} resumed", job.target),
            _ => return Ok(()),
        };
        self.say(line)
    }

    fn failure(&mut self, failure: &Failure) -> io::Result<()> {
        self.failures += 1;
        if self.failures <= FAILURES_SHOWN_MAX {
            self.say(failure::describe(failure, !self.manner.is_streaming))?;
        } else if self.failures == FAILURES_SHOWN_MAX + 1 {
            self.say(faint("Further failures are only counted; `runner get pods` lists them."))?;
        }
        Ok(())
    }

    fn tick(&mut self) -> io::Result<()> {
        if self.manner.is_quiet {
            return Ok(());
        }
        if self.screen.is_live() {
            return self.screen.set_rows(&progress::rows(&self.jobs, self.started.elapsed()));
        }
        // Among many jobs, one speaks for all that wait for the same cause.
        let is_crowd = self.jobs.len() > summary::JOBS_LISTED_MAX;
        for (cause, line) in
            self.jobs.iter_mut().filter_map(|job| progress::new_wait(job, is_crowd))
        {
            if self.waits_shown.len() < WAITS_SHOWN_MAX
                && !(is_crowd && self.waits_shown.contains(&cause))
            {
                self.screen.line(line)?;
                self.waits_shown.push(cause);
            }
        }
        if self.progress_shown.0.elapsed() >= PLAIN_PROGRESS_PERIOD {
            let line = progress::line(&self.jobs);
            if line != self.progress_shown.1 {
                self.screen.line(&line)?;
            }
            self.progress_shown = (Instant::now(), line);
        }
        Ok(())
    }

    fn say(&mut self, line: impl std::fmt::Display) -> io::Result<()> {
        if self.manner.is_quiet { Ok(()) } else { self.screen.line(line) }
    }
}
