//! Keeps a page up to date with server-sent events.

use std::time::Duration;

use axum::extract::{Query, State};
use axum::response::IntoResponse;
use axum::response::sse::{Event, Sse};
use futures_util::stream;
use runner_engine::{Error, Runner};
use tokio::time::{Instant, sleep, timeout};

use super::Console;
use super::views::{self, View};

/// The least time between two updates of a page.
pub(super) const PAUSE_MIN: Duration = Duration::from_millis(250);

/// A view that is slow to render waits this many times as long, so that jobs keep the machine.
const PAUSE_PER_RENDER_TIME: u32 = 10;

/// The most that a slow render adds to the time between updates.
const PAUSE_MAX: Duration = Duration::from_secs(2);

/// Ages and charts move on without any change in the engine.
const CLOCK_TICK: Duration = Duration::from_secs(1);

/// One page's stream. It is polled only as fast as the browser reads, and queues nothing.
struct Feed<V> {
    console: Console,
    view: V,
    sent: String,
    /// The resource version that was last rendered, and the pause that this earned.
    rendered: Option<(u64, Duration)>,
}

impl<V: View> Feed<V> {
    /// The view's HTML once it differs from what was last sent, or `None` if the engine has ended.
    async fn next(&mut self) -> Option<&str> {
        let runner = &self.console.runner;
        loop {
            if let Some((version, pause)) = self.rendered {
                sleep(pause).await;
                let change =
                    timeout(CLOCK_TICK.saturating_sub(pause), changed_since(runner, version));
                change.await.unwrap_or(Ok(())).ok()?;
            }
            let (began, version) = (Instant::now(), runner.version());
            let html = match self.view.render(&self.console).await {
                Ok(html) => html,
                Err(Error::ShutDown) => return None,
                Err(error) => views::problem(&error),
            };
            let pause = (began.elapsed() * PAUSE_PER_RENDER_TIME).clamp(PAUSE_MIN, PAUSE_MAX);
            self.rendered = Some((version, pause));
            if html != self.sent {
                self.sent = html;
                return Some(&self.sent);
            }
        }
    }
}

/// Each event is the whole view, as a JSON string.
pub(super) async fn view<V: View>(
    State(console): State<Console>,
    Query(view): Query<V>,
) -> impl IntoResponse {
    let feed = Feed { console, view, sent: String::new(), rendered: None };
    Sse::new(stream::unfold(feed, |mut feed| async {
        let event = Event::default().json_data(feed.next().await?);
        Some((event, feed))
    }))
}

/// Waits until anything has changed after a resource version.
pub(super) async fn changed_since(runner: &Runner, version: u64) -> Result<(), Error> {
    if runner.version() > version {
        return Ok(());
    }
    match runner.watch(version).next().await {
        Ok(_) | Err(Error::Expired) => Ok(()),
        Err(error) => Err(error),
    }
}
