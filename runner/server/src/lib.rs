//! The HTTP API of the WebAssembly job runner, its typed client, and its web console.
//!
//! The API is a subset of Kubernetes', with one group of its own. A [`Server`] offers it on a Unix
//! socket, where a [`Client`] calls it, and on request also to `kubectl`, over TLS on loopback.
//!
//! ```
//! use runner_engine::Runner;
//! use runner_server::{Client, Options, Server};
//!
//! # #[tokio::main(flavor = "current_thread")]
//! # async fn main() -> Result<(), Box<dyn std::error::Error>> {
//! let folder = tempfile::tempdir()?;
//! let socket = folder.path().join("socket");
//! let listener = tokio::net::UnixListener::bind(&socket)?;
//! let server = Server::new(Runner::builder().build().await?, Options::new(folder.path()));
//! let serving = tokio::spawn(async move { server.serve(listener).await });
//!
//! let client = Client::at(socket);
//! assert!(client.info().await?.idle);
//! client.stop().await?;
//! serving.await?;
//! # Ok(()) }
//! ```

mod activity;
mod api;
pub mod client;
#[cfg(feature = "console")]
pub mod console;
mod listeners;
mod server;
pub mod serving;
pub mod text;
mod token;
mod wire;

pub use client::Client;
pub use server::{Options, Server};

/// The version that a [`Server`] and a [`Client`] present unless they are given another.
pub const VERSION: &str = env!("CARGO_PKG_VERSION");
