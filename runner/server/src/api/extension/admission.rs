//! The pool and the verdicts.

use std::time::Duration;

use axum::Json;
use axum::extract::State;
use axum::response::Response;
use runner_engine::Admission;

use crate::Server;
use crate::api::reply::{Format, streamed_until_stop};
use crate::wire::Status;

/// The least time between two looks at the verdicts.
const PACE: Duration = Duration::from_millis(250);

pub(super) async fn get(State(server): State<Server>) -> Result<Json<Admission>, Status> {
    Ok(Json(server.runner().admission().await?))
}

pub(super) async fn watch(State(server): State<Server>) -> Response {
    let runner = server.runner().clone();
    streamed_until_stop(&server, Format::Frames, async move |sink| {
        let mut last = None;
        loop {
            let version = runner.version();
            let admission = runner.admission().await?;
            if last.as_ref() != Some(&admission) {
                sink.send_message(&admission).await;
            }
            last = Some(admission);
            tokio::time::sleep(PACE).await;
            // Verdicts can change without a commit, but only while there is a job to judge.
            if runner.is_idle() {
                let _changed_or_ended = runner.watch(version).next().await;
            }
        }
    })
}
