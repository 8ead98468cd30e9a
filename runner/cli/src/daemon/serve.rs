//! `runner serve`: the daemon itself.

use std::fs::{self, File, Permissions};
use std::os::unix::fs::PermissionsExt;
use std::time::{Duration, Instant};

use anyhow::{Context, anyhow};
use runner_engine::Runner;
use runner_manifest::Resources;
use runner_server::{Options, Server};
use tokio::net::UnixListener;
use tokio::signal::unix::{SignalKind, signal};

use super::config::{Config, PoolSize};
use super::{StateDir, process};
use crate::error::{Error, Result};
use crate::platform;

/// Threads for reading the store and other work that blocks.
const BLOCKING_THREADS_MAX: usize = 8;
/// How long to wait for a daemon that is on its way in or out.
const HANDOVER_TIME_MAX: Duration = Duration::from_secs(60);
const HANDOVER_POLL_PERIOD: Duration = Duration::from_millis(2);

/// Run the daemon in the foreground
///
/// Other commands start it on demand, so this is only for a service manager, or to watch its log.
/// It stays until `runner stop`, Ctrl-C or SIGTERM.
#[derive(clap::Args)]
pub struct Args {
    /// Leave the terminal, close stderr once ready, and exit when idle
    #[arg(long, hide = true)]
    on_demand: bool,
}

/// Call this before anything opens a file or starts a thread.
pub fn run(Args { on_demand }: &Args) -> Result<()> {
    if *on_demand {
        // SAFETY: nothing has been opened yet.
        unsafe { process::leave_client() }?;
    }
    process::set_limits();
    let state = StateDir::open()?;
    let config = Config::read(&state.config_file()).map_err(Error::Refused)?;
    let size = PoolSize::from_env().map_err(Error::Refused)?;
    let Some(lock) = take_lock(&state)? else {
        let pid = state.pid().map(|pid| format!(" (pid {pid})")).unwrap_or_default();
        return Err(Error::refused(format!(
            "a daemon is running already{pid}; `runner stop` ends it"
        )));
    };
    // The lock goes with the process, so whoever waits for it knows that the daemon is gone.
    std::mem::forget(lock);
    process::start_log(&state, !on_demand);
    let runtime = tokio::runtime::Builder::new_current_thread()
        .enable_all()
        .max_blocking_threads(BLOCKING_THREADS_MAX)
        .build()
        .context("cannot start the daemon's runtime")?;
    let outcome = runtime.block_on(async {
        let configured = config.pool().over(runner_engine::default_pool());
        let pool = size.over(configured);
        let runner = open(&state, &config, pool).await?;
        let mut options = Options::new(state.path());
        // The variables of a daemon that was started on demand are only one command's wish.
        options.pool = Some(if *on_demand { configured } else { pool });
        let server = Server::new(runner.clone(), options);
        let served = serve(&state, server, on_demand.then(|| config.idle_timeout())).await;
        runner.shutdown().await;
        served
    });
    runtime.shutdown_timeout(Duration::from_secs(1));
    match &outcome {
        Ok(()) => tracing::info!("stopped"),
        Err(error) if *on_demand => tracing::error!("{error:#}"),
        Err(_) => {}
    }
    Ok(outcome?)
}

/// Gives `None` if another daemon serves.
fn take_lock(state: &StateDir) -> anyhow::Result<Option<File>> {
    let deadline = Instant::now() + HANDOVER_TIME_MAX;
    while Instant::now() < deadline {
        if let Some(lock) = state.try_lock_daemon()? {
            return Ok(Some(lock));
        }
        if std::os::unix::net::UnixStream::connect(state.socket()).is_ok() {
            return Ok(None);
        }
        std::thread::sleep(HANDOVER_POLL_PERIOD);
    }
    Err(anyhow!(
        "another daemon holds {} and does not answer; its pid is in daemon.pid",
        state.path().display()
    ))
}

async fn open(state: &StateDir, config: &Config, pool: Resources) -> anyhow::Result<Runner> {
    let builder = Runner::builder()
        .pool(pool)
        .state_dir(state.path())
        .workers(platform::own_executable()?, config.require_walls)
        .caps(config.caps)
        .disk_limits(config.disk);
    let builder =
        config.allowed_paths.iter().fold(builder, |builder, path| builder.allow_path(path));
    let runner =
        builder.build().await.map_err(|error| anyhow!("the daemon cannot start: {error}"))?;
    tracing::info!(version = runner_server::VERSION, pid = std::process::id(), %pool, "started");
    Ok(runner)
}

/// Serves until it is told to stop, or with a timeout until it has been idle for that long.
async fn serve(
    state: &StateDir,
    server: Server,
    idle_timeout: Option<Duration>,
) -> anyhow::Result<()> {
    let (mut terminate, mut interrupt) =
        (signal(SignalKind::terminate())?, signal(SignalKind::interrupt())?);
    // A full disk must not keep the daemon from starting: deleting a job is the way out of one.
    if let Err(error) = fs::write(state.pid_file(), format!("{}\n", std::process::id())) {
        tracing::warn!(%error, "cannot write daemon.pid");
    }
    let listener = listen(state).context("cannot listen on the daemon's socket")?;
    if let Some(timeout) = idle_timeout {
        process::release_client()?;
        let server = server.clone();
        tokio::spawn(async move { server.stop_when_idle(timeout).await });
    }
    let stopper = server.clone();
    tokio::spawn(async move {
        tokio::select! {
            _ = terminate.recv() => {}
            _ = interrupt.recv() => {}
        }
        stopper.stop();
    });
    server.serve(listener).await;
    for file in [state.socket(), state.pid_file()] {
        let _ = fs::remove_file(file);
    }
    Ok(())
}

fn listen(state: &StateDir) -> std::io::Result<UnixListener> {
    let socket = state.socket();
    // That of a daemon that crashed, if any.
    let _ = fs::remove_file(&socket);
    let listener = UnixListener::bind(&socket)?;
    fs::set_permissions(&socket, Permissions::from_mode(0o600))?;
    Ok(listener)
}
