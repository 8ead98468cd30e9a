//! The console's port. The console checks its own token, which ends with the daemon.

use runner_engine::Runner;
use tokio::sync::Mutex;

use super::{Listening, Port};
use crate::console::Console;
use crate::wire::Status;
use crate::{Server, api};

pub(super) struct ConsoleListener {
    console: Console,
    open: Mutex<Option<(Listening, String)>>,
}

impl ConsoleListener {
    pub fn new(runner: &Runner) -> Self {
        ConsoleListener { console: Console::new(runner.clone()), open: Mutex::default() }
    }

    pub async fn close(&self) {
        Listening::close(self.open.lock().await.take().map(|(listening, _)| listening)).await;
    }
}

impl Server {
    /// The console's URL. Unless it is open there already, it moves to `port`.
    pub(crate) async fn open_console(&self, port: Option<u16>) -> Result<String, Status> {
        let ConsoleListener { console, open } = &self.listeners().console;
        let mut open = open.lock().await;
        if let Some((listening, url)) = &*open
            && port.is_none_or(|port| port == listening.port)
        {
            return Ok(url.clone());
        }
        let port = Port::bind(port.unwrap_or(0)).await?;
        let site =
            console.site(api::for_token_holder(self), port.address).map_err(Status::internal)?;
        let listening = Listening::start(self, port, None, site.router)?;
        Listening::close(open.replace((listening, site.url.clone())).map(|(old, _)| old)).await;
        Ok(site.url)
    }
}
