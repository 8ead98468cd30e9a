//! Every way for a command not to succeed, with its message and its exit code.

use std::fmt::Display;
use std::io::{self, ErrorKind};

use runner_manifest::printable_lines;
use runner_server::client;

use crate::terminal::{bad, say};

const EXIT_JOB_FAILED: u8 = 1;
const EXIT_REFUSED: u8 = 2;
const EXIT_RUNNER_FAILED: u8 = 3;
const EXIT_TIMED_OUT: u8 = 124;
pub const EXIT_INTERRUPTED: u8 = 130;

pub type Result<T, E = Error> = std::result::Result<T, E>;

#[derive(Debug)]
pub enum Error {
    /// A job failed or was deleted. The summary has said so.
    JobFailed,
    /// A job's module does not compile. The summary has said so.
    Uncompilable,
    /// What the user asked for cannot be done.
    Refused(anyhow::Error),
    /// The same, as whole reports that are safe to print.
    Reports(Vec<String>),
    /// The runner is at fault, or the machine.
    Failed(anyhow::Error),
    /// The daemon answered with an error, or not at all.
    Client(client::Error),
    /// Stdout cannot be written.
    Output(io::Error),
    /// `--timeout` has passed.
    TimedOut(String),
    /// Ctrl-C.
    Interrupted,
}

/// A daemon that this command started has exited, with this code and these words.
#[derive(Debug, thiserror::Error)]
#[error("{report}")]
pub struct StartFailure {
    pub exit_code: Option<i32>,
    pub report: String,
}

impl Error {
    pub fn refused(message: impl Display) -> Self {
        Self::Refused(anyhow::anyhow!("{message}"))
    }

    /// Tells the user, and gives the exit code.
    pub fn report(self) -> u8 {
        let (text, exit_code) = match self {
            Self::JobFailed => return EXIT_JOB_FAILED,
            Self::Uncompilable => return EXIT_REFUSED,
            Self::Interrupted => return EXIT_INTERRUPTED,
            // As in `runner logs | head`: the reader has all that it wants.
            Self::Output(error) if error.kind() == ErrorKind::BrokenPipe => return 0,
            Self::Output(error) => {
                (error_text(format!("cannot write the output: {error}")), EXIT_RUNNER_FAILED)
            }
            Self::Refused(error) => (error_text(format!("{error:#}")), EXIT_REFUSED),
            Self::Reports(reports) => (
                reports.iter().map(|it| it.trim_end()).collect::<Vec<_>>().join("\n\n"),
                EXIT_REFUSED,
            ),
            Self::Failed(error) => (error_text(format!("{error:#}")), EXIT_RUNNER_FAILED),
            Self::TimedOut(message) => (error_text(message), EXIT_TIMED_OUT),
            Self::Client(error) => explain(&error),
        };
        say(text);
        exit_code
    }
}

fn explain(error: &client::Error) -> (String, u8) {
    let advice = match error {
        client::Error::Connect(cause) => match cause.get_ref().and_then(|it| it.downcast_ref()) {
            Some(StartFailure { exit_code, report }) => {
                let is_refusal = *exit_code == Some(EXIT_REFUSED.into());
                return (
                    report.trim_end().to_owned(),
                    if is_refusal { EXIT_REFUSED } else { EXIT_RUNNER_FAILED },
                );
            }
            None => "",
        },
        client::Error::Stopped => "; unfinished jobs go on when the next command starts it",
        client::Error::Disconnected(_) => {
            "; `runner get jobs` starts it again and shows where things stand"
        }
        _ => "",
    };
    (
        error_text(format!("{error}{advice}")),
        if error.is_refusal() { EXIT_REFUSED } else { EXIT_RUNNER_FAILED },
    )
}

/// A message as an error that is safe to print.
pub fn error_text(message: impl Display) -> String {
    format!("{} {}", bad("error:"), printable_lines(&message.to_string()))
}

impl From<client::Error> for Error {
    fn from(error: client::Error) -> Self {
        Self::Client(error)
    }
}

/// Other files have their errors wrapped with a name, so a bare one is from writing the output.
impl From<io::Error> for Error {
    fn from(error: io::Error) -> Self {
        Self::Output(error)
    }
}

impl From<anyhow::Error> for Error {
    fn from(error: anyhow::Error) -> Self {
        Self::Failed(error)
    }
}
