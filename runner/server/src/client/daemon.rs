//! The calls about the daemon itself.

use http::Method;

use super::transport::Call;
use super::{Client, DaemonInfo, Error};
use crate::wire::ListenRequest;

impl Client {
    /// The daemon's version, process and pool.
    pub async fn info(&self) -> Result<DaemonInfo, Error> {
        self.fetch(Call::extension(Method::GET, "daemon")).await
    }

    /// Tells the daemon to stop, whatever it is doing. It has yet to exit when this returns.
    pub async fn stop(&self) -> Result<DaemonInfo, Error> {
        self.fetch(Call::extension(Method::DELETE, "daemon")).await
    }

    /// Opens the console's listener unless it is open, and gives its URL with the token.
    pub async fn console_url(&self, port: Option<u16>) -> Result<String, Error> {
        self.fetch(Call::extension(Method::POST, "console").json(&ListenRequest { port })?).await
    }

    /// Opens the listener for kubectl unless it is open, and gives a kubeconfig in YAML.
    ///
    /// Without `port`, it keeps the port that it had, or at first takes a free one.
    pub async fn kubeconfig(&self, port: Option<u16>) -> Result<String, Error> {
        self.fetch(Call::extension(Method::POST, "kubeconfig").json(&ListenRequest { port })?).await
    }

    /// Closes that listener and voids every kubeconfig so far. Says whether there was one.
    pub async fn revoke_kubeconfig(&self) -> Result<bool, Error> {
        self.fetch(Call::extension(Method::DELETE, "kubeconfig")).await
    }
}
