//! A pod's `log` subresource: its stdout and stderr together, as they are.

use axum::extract::{Query, State};
use axum::response::Response;
use runner_engine::LogOptions;
use serde::Deserialize;

use super::{Target, flag};
use crate::Server;
use crate::api::extension::logs_of_pod;
use crate::api::reply::{Format, streamed_until_stop};
use crate::wire::Status;

/// Kubernetes' `PodLogOptions`.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(super) struct LogQuery {
    container: Option<String>,
    #[serde(deserialize_with = "flag")]
    follow: bool,
    #[serde(deserialize_with = "flag")]
    previous: bool,
    tail_lines: Option<usize>,
    limit_bytes: Option<usize>,
    #[serde(deserialize_with = "flag")]
    timestamps: bool,
    since_seconds: Option<String>,
    since_time: Option<String>,
}

pub(super) async fn log(
    State(server): State<Server>,
    target: Target,
    Query(query): Query<LogQuery>,
) -> Result<Response, Status> {
    if query.timestamps || query.since_seconds.is_some() || query.since_time.is_some() {
        return Err(Status::bad_request(
            "logs hold no times here, so --timestamps and --since cannot work",
        ));
    }
    let LogQuery { container, follow, previous, tail_lines, .. } = query;
    let options = LogOptions { container, follow, previous, tail_lines, ..LogOptions::default() };
    let mut logs = logs_of_pod(server.runner(), &target.namespace, target.name, options).await?;
    let mut room_bytes = query.limit_bytes.unwrap_or(usize::MAX);
    Ok(streamed_until_stop(&server, Format::Text, async move |sink| {
        while room_bytes > 0
            && let Some(mut output) = logs.next().await?
        {
            output.bytes.truncate(room_bytes);
            room_bytes -= output.bytes.len();
            sink.send_bytes(output.bytes).await;
        }
        Ok(())
    }))
}
