//! The loopback ports, which are opened only when the owner asks.

#[cfg(feature = "console")]
mod console;
mod kubectl;

use std::net::{Ipv4Addr, SocketAddr};

use axum::Router;
use axum::serve::ListenerExt;
use runner_engine::Runner;
use tokio::net::TcpListener;
use tokio::sync::Mutex;
use tokio::task::JoinHandle;
use tokio_util::sync::CancellationToken;

use crate::Server;
use crate::serving::{self, TlsAcceptor};
use crate::wire::{Reason, Status};

pub(crate) struct Listeners {
    kubectl: Mutex<Option<Listening>>,
    #[cfg(feature = "console")]
    console: console::ConsoleListener,
}

/// A port that is being served.
struct Listening {
    port: u16,
    close: CancellationToken,
    task: JoinHandle<()>,
}

impl Listeners {
    #[cfg_attr(not(feature = "console"), expect(unused_variables))]
    pub fn new(runner: &Runner) -> Self {
        Listeners {
            kubectl: Mutex::default(),
            #[cfg(feature = "console")]
            console: console::ConsoleListener::new(runner),
        }
    }

    /// Closes every port.
    pub async fn closed(&self) {
        Listening::close(self.kubectl.lock().await.take()).await;
        #[cfg(feature = "console")]
        self.console.close().await;
    }
}

impl Listening {
    fn start(
        server: &Server,
        port: Port,
        tls: Option<TlsAcceptor>,
        router: Router,
    ) -> Result<Self, Status> {
        let keeps_alive = server.activity().listener().ok_or_else(Status::stopping)?;
        let close = server.activity().stopping().child_token();
        let listener = port.listener.tap_io(|stream| drop(stream.set_nodelay(true)));
        let closed = close.clone();
        let task = tokio::spawn(async move {
            serving::serve(listener, tls, router, &closed).await;
            drop(keeps_alive);
        });
        tracing::info!(address = %port.address, "listening");
        Ok(Listening { port: port.address.port(), close, task })
    }

    async fn close(listening: Option<Self>) {
        if let Some(Listening { close, task, .. }) = listening {
            close.cancel();
            let _ = task.await;
        }
    }
}

/// A bound port on loopback.
struct Port {
    listener: TcpListener,
    address: SocketAddr,
}

impl Port {
    /// With 0, takes any free port.
    async fn bind(port: u16) -> Result<Self, Status> {
        let bound = TcpListener::bind((Ipv4Addr::LOCALHOST, port)).await;
        let bound =
            bound.and_then(|listener| Ok(Port { address: listener.local_addr()?, listener }));
        bound.map_err(|error| {
            let advice = "free that port, or choose another with --port";
            Status::new(
                Reason::Conflict,
                format!("cannot listen on 127.0.0.1:{port}: {error}; {advice}"),
            )
        })
    }
}
