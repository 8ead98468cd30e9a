//! The server, and its life from first request to stop.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use runner_engine::Runner;
use tokio::net::UnixListener;

use crate::activity::{Activity, Users};
use crate::listeners::Listeners;
use crate::{api, serving};

/// The settings of a [`Server`].
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Options {
    /// A private folder, which keeps the port, certificate and token that kubectl was given.
    pub state_dir: PathBuf,
    /// What a client's version must equal. Default: [`VERSION`](crate::VERSION).
    pub version: String,
    /// The pool's size where a client wishes for no other. Default: `None`, the size that it has.
    pub pool: Option<runner_manifest::Resources>,
}

impl Options {
    /// The defaults.
    pub fn new(state_dir: impl Into<PathBuf>) -> Self {
        Options { state_dir: state_dir.into(), version: crate::VERSION.into(), pool: None }
    }
}

/// Serves the API of one [`Runner`]. Clones are handles to the same server.
#[derive(Clone)]
pub struct Server(Arc<Shared>);

struct Shared {
    runner: Runner,
    options: Options,
    activity: Activity,
    listeners: Listeners,
}

impl Server {
    /// A server that has no port open. Call it on a tokio runtime.
    pub fn new(runner: Runner, options: Options) -> Self {
        let listeners = Listeners::new(&runner);
        Server(Arc::new(Shared { runner, options, activity: Activity::default(), listeners }))
    }

    /// Serves `socket`, and the port of a kubeconfig that was issued before, until the server is
    /// stopped and its last answers are sent. The runner is left running.
    ///
    /// Whoever can connect to `socket` can give jobs any file that this process may use.
    pub async fn serve(&self, socket: UnixListener) {
        self.reopen_kubectl_listener().await;
        serving::serve(socket, None, api::for_owner(self), self.activity().stopping()).await;
        self.listeners().closed().await;
    }

    /// Refuses new requests and ends streams. Other requests under way are still answered.
    pub fn stop(&self) {
        self.activity().stop_if(|_| true);
    }

    /// Stops the server once it has had no request, no open port and no job that is unfinished or
    /// scheduled for `quiet`. It does not wake up before.
    pub async fn stop_when_idle(&self, quiet: Duration) {
        loop {
            self.runner().idle().await;
            self.activity().quiet_for(quiet).await;
            let ended = self.runner().usage().await.is_err();
            let unused = |users| users == Users::default() && (ended || self.runner().is_idle());
            if self.activity().stop_if(unused) {
                return;
            }
        }
    }

    pub(crate) fn runner(&self) -> &Runner {
        &self.0.runner
    }

    pub(crate) fn options(&self) -> &Options {
        &self.0.options
    }

    pub(crate) fn activity(&self) -> &Activity {
        &self.0.activity
    }

    pub(crate) fn listeners(&self) -> &Listeners {
        &self.0.listeners
    }
}

impl std::fmt::Debug for Server {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Server").field("options", self.options()).finish_non_exhaustive()
    }
}
