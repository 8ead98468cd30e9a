//! A command's side of the daemon: reaching it, starting it on demand, and stopping it.

use std::io::{self, Read};
use std::os::unix::process::CommandExt;
use std::process::{Command, Stdio};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use anyhow::{Context, anyhow};
use runner_manifest::printable;
use runner_server::client::{self, Client};
use tokio::net::UnixStream;

use super::StateDir;
use super::config::{CPU_VARIABLE, MEMORY_VARIABLE, PoolSize};
use super::state_dir::HOME_VARIABLE;
use crate::error::{Error, Result, StartFailure, error_text};
use crate::terminal::warn;

/// How often a daemon is started that is killed, or leaves, before it can be called.
const STARTS_MAX: usize = 5;
const STOP_TIME_MAX: Duration = Duration::from_secs(60);
const STOP_POLL_PERIOD: Duration = Duration::from_millis(2);

/// The user's daemon, whether or not it runs just now.
pub struct Daemon {
    state: Arc<StateDir>,
    /// Each of its calls starts the daemon if need be.
    pub client: Client,
}

impl Daemon {
    /// Finds the state directory. Nothing is started before the first call.
    pub fn locate() -> Result<Self> {
        let pool = PoolSize::from_env().map_err(Error::Refused)?;
        let state = Arc::new(StateDir::open()?);
        let (shared, has_warned) = (Arc::clone(&state), AtomicBool::new(false));
        let client = Client::new(move || connect(Arc::clone(&shared))).pool(pool.wish());
        let client = client.on_warning(move |warning| {
            // Every call of a command draws the same one.
            if !has_warned.swap(true, Ordering::Relaxed) {
                warn(printable(warning));
            }
        });
        Ok(Self { state, client })
    }

    /// After a lost connection: whether the daemon ended on purpose, and so should stay down.
    pub fn was_stopped(&self) -> bool {
        !self.state.pid_file().exists()
    }

    /// Stops the daemon and waits until it is gone. Says whether there was one.
    pub async fn stop(&self) -> Result<bool> {
        let (client, deadline) = (Client::at(self.state.socket()), Instant::now() + STOP_TIME_MAX);
        let (mut was_running, mut told) = (false, None);
        // Another command may start a new daemon at once, which is not ours to wait for.
        while self.state.try_lock_daemon()?.is_none()
            && told.zip(self.state.pid()).is_none_or(|(a, b)| a == b)
        {
            was_running = true;
            if told.is_none() {
                told = match tokio::time::timeout_at(deadline.into(), client.stop()).await {
                    Ok(Ok(info)) => Some(info.pid),
                    // It is starting, or leaving already.
                    Ok(Err(client::Error::Connect(_) | client::Error::Disconnected(_)))
                    | Err(_) => None,
                    Ok(Err(error)) => return Err(error.into()),
                };
            }
            if Instant::now() >= deadline {
                let pid_file = self.state.pid_file();
                let advice = format!("to end it, which loses nothing: kill -9 $(cat {pid_file:?})");
                return Err(anyhow!(
                    "the daemon has not stopped within {STOP_TIME_MAX:?}; {advice}"
                )
                .into());
            }
            tokio::time::sleep(STOP_POLL_PERIOD).await;
        }
        Ok(was_running)
    }
}

async fn connect(state: Arc<StateDir>) -> io::Result<UnixStream> {
    if let Ok(stream) = UnixStream::connect(state.socket()).await {
        return Ok(stream);
    }
    let stream = tokio::task::spawn_blocking(move || start(&state)).await?.map_err(|error| {
        error
            .downcast::<StartFailure>()
            .map_or_else(|other| io::Error::other(format!("{other:#}")), io::Error::other)
    })?;
    stream.set_nonblocking(true)?;
    UnixStream::from_std(stream)
}

/// Of commands that race, one starts the daemon and the others find it when their turn comes.
fn start(state: &StateDir) -> anyhow::Result<std::os::unix::net::UnixStream> {
    let turn = state.start_lock_file()?;
    turn.lock().context("cannot lock the state directory")?;
    let connect = || std::os::unix::net::UnixStream::connect(state.socket());
    if let Ok(stream) = connect() {
        return Ok(stream);
    }
    let mut starts = 0;
    loop {
        starts += 1;
        let mut child = daemon_command(state)?.spawn().context("cannot start the daemon")?;
        let mut report = String::new();
        child.stderr.take().context("no pipe from the daemon")?.read_to_string(&mut report)?;
        if let Ok(stream) = connect() {
            // Should it end before this command does, it must not linger as a zombie.
            std::thread::Builder::new().spawn(move || child.wait())?;
            return Ok(stream);
        }
        if report.is_empty() {
            // It may have closed the pipe and be out of reach all the same.
            child.kill()?;
        }
        let status = child.wait()?;
        if report.is_empty() && starts < STARTS_MAX {
            continue;
        }
        if report.is_empty() {
            report = error_text(format!(
                "the daemon did not start ({status}); see {}",
                state.log_file().display()
            ));
        }
        return Err(StartFailure { exit_code: status.code(), report }.into());
    }
}

/// The daemon serves every terminal, so it takes nothing from this one but the size of the pool.
fn daemon_command(state: &StateDir) -> io::Result<Command> {
    let mut command = Command::new(std::env::current_exe()?);
    command.arg0("runner").args(["serve", "--on-demand"]).current_dir("/");
    command.env_clear().env(HOME_VARIABLE, state.path());
    command.envs(
        [CPU_VARIABLE, MEMORY_VARIABLE]
            .into_iter()
            .filter_map(|name| Some((name, std::env::var_os(name)?))),
    );
    command.stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::piped());
    Ok(command)
}
