//! Starting and ending a child process.

use std::io;
use std::path::Path;
use std::process::{ExitStatus, Stdio};

use runner_manifest::printable;
use tokio::io::AsyncReadExt;
use tokio::process::{Child, Command};

/// How much of a child's stderr is read. The child cannot write more than a pipe holds.
const STDERR_BYTES_MAX: u64 = 64 << 10;
/// How much of it goes in a message.
const LAST_WORDS_CHARS_MAX: usize = 400;

/// Starts `program` with nothing of this process: no variables, folder or terminal signals.
pub(super) fn spawn(
    program: &Path,
    arguments: &[&str],
    stdin: Stdio,
    stdout: Stdio,
) -> io::Result<Child> {
    let mut command = Command::new(program);
    command.args(arguments).env_clear().current_dir("/").process_group(0).kill_on_drop(true);
    let child = command.stdin(stdin).stdout(stdout).stderr(Stdio::piped()).spawn();
    child.map_err(|error| {
        io::Error::new(error.kind(), format!("cannot start {}: {error}", program.display()))
    })
}

/// How a child ended.
pub(super) struct Exit {
    pub status: ExitStatus,
    pub stderr: String,
}

impl Exit {
    /// Waits for `child`. Its stderr is read only afterwards; see `platform::end_with_parent`.
    pub async fn of(child: &mut Child) -> io::Result<Self> {
        let status = child.wait().await?;
        let mut stderr = Vec::new();
        if let Some(pipe) = child.stderr.take() {
            pipe.take(STDERR_BYTES_MAX).read_to_end(&mut stderr).await?;
        }
        Ok(Self { status, stderr: String::from_utf8_lossy(&stderr).trim().to_owned() })
    }

    /// The status and the start of what the child said, on one line.
    pub fn summary(&self) -> String {
        let words = self
            .stderr
            .chars()
            .take(LAST_WORDS_CHARS_MAX)
            .map(|it| if it == '\n' { ' ' } else { it });
        match words.collect::<String>().as_str() {
            "" => self.status.to_string(),
            words => format!("{}; {}", self.status, printable(words)),
        }
    }
}
