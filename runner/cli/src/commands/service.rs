//! The small commands about the runner itself: `console`, `kubeconfig`, `stop` and the like.

use std::io::{self, IsTerminal, Write};

use clap::CommandFactory;

use crate::daemon::Daemon;
use crate::error::Result;
use crate::terminal::{faint, say};

/// Print the address of the web console
///
/// It listens on this machine only, until the daemon stops. Whoever has the address can steer jobs.
#[derive(clap::Args)]
#[command(after_help = "Example:\n  xdg-open \"$(runner console)\"")]
pub struct Console {
    /// Listen on this port [default: a free one]
    #[arg(long)]
    port: Option<u16>,
}

impl Console {
    pub async fn run(self) -> Result<()> {
        let url = Daemon::locate()?.client.console_url(self.port).await?;
        Ok(writeln!(io::stdout(), "{url}")?)
    }
}

/// Print a kubeconfig with which kubectl talks to this runner
///
/// It opens a TLS listener on this machine, and keeps working after the daemon restarts.
#[derive(clap::Args)]
#[command(
    after_help = "Example:\n  (umask 077; runner kubeconfig > runner.yaml)\n  kubectl --kubeconfig runner.yaml get jobs"
)]
pub struct Kubeconfig {
    /// Listen on this port [default: the last one, or at first a free one]
    #[arg(long)]
    port: Option<u16>,
    /// Close the listener, and void every kubeconfig so far
    #[arg(long, conflicts_with = "port")]
    revoke: bool,
}

impl Kubeconfig {
    pub async fn run(self) -> Result<()> {
        let client = Daemon::locate()?.client;
        if self.revoke {
            say(if client.revoke_kubeconfig().await? {
                "Every kubeconfig is void."
            } else {
                "There is no kubeconfig to revoke."
            });
            return Ok(());
        }
        io::stdout().write_all(client.kubeconfig(self.port).await?.as_bytes())?;
        if io::stdout().is_terminal() {
            say(faint("Keep this in a private file, and name that in KUBECONFIG."));
        }
        Ok(())
    }
}

/// Stop the daemon
///
/// Running pods are stopped, and nothing is lost: the next command starts the daemon again, and
/// unfinished jobs go on.
#[derive(clap::Args)]
pub struct Stop {}

impl Stop {
    pub async fn run(self) -> Result<()> {
        say(if Daemon::locate()?.stop().await? {
            "The daemon has stopped."
        } else {
            "No daemon is running."
        });
        Ok(())
    }
}

/// Print the script that completes commands and flags in a shell
#[derive(clap::Args)]
#[command(after_help = "Examples:\n  source <(runner completions bash)\n  \
    runner completions fish > ~/.config/fish/completions/runner.fish")]
pub struct Completions {
    /// The shell
    shell: clap_complete::Shell,
}

impl Completions {
    pub fn run(self) -> Result<()> {
        // The generator would panic at a closed pipe.
        let mut script = Vec::new();
        clap_complete::generate(self.shell, &mut super::Cli::command(), "runner", &mut script);
        Ok(io::stdout().write_all(&script)?)
    }
}

/// Print the version
#[derive(clap::Args)]
pub struct Version {}

impl Version {
    pub fn run(self) -> Result<()> {
        Ok(io::stdout().write_all(super::Cli::command().render_version().as_bytes())?)
    }
}
