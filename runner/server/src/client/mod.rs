//! The typed client of the API, for a daemon's Unix socket.
//!
//! Each call has a connection of its own. A call that a stopping daemon did not serve is sent
//! again, so a connector that starts a daemon when there is none makes a stop invisible.

mod daemon;
mod error;
mod images;
mod jobs;
mod objects;
mod streams;
mod transport;

use std::path::PathBuf;
use std::sync::Arc;
use std::{fmt, io};

use futures_util::FutureExt;
use futures_util::future::BoxFuture;
use tokio::net::UnixStream;

pub use crate::wire::{
    Column, DaemonInfo, ImageDetail, JobDetail, ListMeta, PoolWish, Retried, Row, Table,
    WatchEvent, WatchKind,
};
pub use error::Error;
pub use objects::{List, Pages, Selection};
pub use streams::{Logs, Messages, Updates, Watch};

/// Calls a daemon. Clones are cheap.
#[derive(Clone)]
pub struct Client {
    connect: Arc<dyn Fn() -> BoxFuture<'static, io::Result<UnixStream>> + Send + Sync>,
    on_warning: Arc<dyn Fn(&str) + Send + Sync>,
    version: String,
    pool: Option<PoolWish>,
}

impl Client {
    /// A client that gets each connection from `connect`.
    pub fn new<F>(connect: impl Fn() -> F + Send + Sync + 'static) -> Self
    where
        F: Future<Output = io::Result<UnixStream>> + Send + 'static,
    {
        Client {
            connect: Arc::new(move || connect().boxed()),
            on_warning: Arc::new(|_| {}),
            version: crate::VERSION.into(),
            pool: None,
        }
    }

    /// A client of whatever listens at `socket`.
    pub fn at(socket: impl Into<PathBuf>) -> Self {
        let socket = socket.into();
        Self::new(move || UnixStream::connect(socket.clone()))
    }

    /// The version to present. Default: [`VERSION`](crate::VERSION).
    ///
    /// An idle daemon of another version stops, and the call goes to the connector's next one. A
    /// busy one answers [`Error::OtherVersion`], except to [`info`](Self::info) and
    /// [`stop`](Self::stop).
    #[must_use]
    pub fn version(mut self, version: impl Into<String>) -> Self {
        self.version = version.into();
        self
    }

    /// Has each call that starts jobs first resize an idle daemon's pool, which says so in a
    /// warning. A busy daemon keeps its size, and serves the call.
    #[must_use]
    pub fn pool(mut self, wish: PoolWish) -> Self {
        self.pool = Some(wish);
        self
    }

    /// Receives the daemon's warnings. Default: they are dropped.
    #[must_use]
    pub fn on_warning(mut self, warn: impl Fn(&str) + Send + Sync + 'static) -> Self {
        self.on_warning = Arc::new(warn);
        self
    }
}

impl fmt::Debug for Client {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Client").field("version", &self.version).finish_non_exhaustive()
    }
}
