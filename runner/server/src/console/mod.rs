//! The web console.
//!
//! The browser loads one shell page. Each view is HTML that is rendered here and sent again, as a
//! server-sent event, whenever it differs; the page patches itself to match. Views show a bounded
//! part of what there is, so neither side's work follows the number of pods.

mod actions;
mod format;
mod guard;
mod history;
mod live;
mod logs;
mod shell;
mod views;

use std::net::SocketAddr;
use std::sync::Arc;

use axum::routing::{get, post};
use axum::{Router, middleware};
use runner_engine::Runner;

use guard::Guard;
use history::History;

/// The console of one engine. It opens no port: serve the router of a [`Site`].
#[derive(Clone, Debug)]
pub struct Console {
    runner: Runner,
    history: Arc<History>,
}

/// The console at one address, with a token of its own.
#[derive(Clone, Debug)]
pub struct Site {
    /// Answers every request to that address, and refuses those without the token.
    pub router: Router,
    /// What to open in a browser. It holds the token.
    pub url: String,
}

impl Console {
    /// Starts recording the pool's use, so that the charts reach back before the first visit.
    ///
    /// # Panics
    /// Outside a tokio runtime.
    pub fn new(runner: Runner) -> Self {
        Console { history: Arc::new(History::record(runner.clone())), runner }
    }

    /// The console for a listener on the loopback `address`. Its buttons call the handlers of
    /// `api`, which is not otherwise reachable through it.
    ///
    /// # Errors
    /// If the system has no randomness for the token.
    pub fn site(&self, api: Router, address: SocketAddr) -> Result<Site, getrandom::Error> {
        let guard = Arc::new(Guard::new(address)?);
        let url = format!("http://{address}/?token={}", guard.token());
        let router = Router::new()
            .route("/", get(shell::page).with_state(Arc::clone(&guard)))
            .route("/assets/{name}", get(shell::asset))
            .route("/views/pool", get(live::view::<views::Pool>))
            .route("/views/jobs", get(live::view::<views::Jobs>))
            .route("/views/job", get(live::view::<views::Job>))
            .route("/views/graph", get(live::view::<views::Graph>))
            .route("/logs", get(logs::stream))
            .route("/actions", post(actions::forward).with_state(api))
            .with_state(self.clone())
            .layer(middleware::from_fn_with_state(guard, guard::check));
        Ok(Site { router, url })
    }
}
