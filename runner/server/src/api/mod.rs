//! The routes, and what stands before them on each kind of listener.

mod extension;
pub(crate) mod gate;
mod kubernetes;
mod metrics;
mod reply;
pub(crate) mod tables;

use axum::Router;
use axum::extract::{DefaultBodyLimit, State};
use axum::middleware::{from_fn, from_fn_with_state, map_response};
use axum::routing::get;

use crate::Server;
use crate::wire::paths::EXTENSION;
use crate::wire::{Reason, Status};

/// The largest body of a request that is no upload. Kubernetes has the same.
const BODY_BYTES_MAX: usize = 3 << 20;

/// The whole API, for the Unix socket.
pub(crate) fn for_owner(server: &Server) -> Router {
    routes(extension::owner_routes())
        .layer(from_fn_with_state(server.clone(), gate::admit_owner))
        .with_state(server.clone())
}

/// The API without the calls that name the host's files or control the daemon. It checks no token.
pub(crate) fn for_token_holder(server: &Server) -> Router {
    routes(extension::owner_routes().route_layer(from_fn(gate::forbid)))
        .layer(from_fn_with_state(server.clone(), gate::admit))
        .with_state(server.clone())
}

fn routes(owner_routes: Router<Server>) -> Router<Server> {
    kubernetes::routes()
        .nest(EXTENSION, extension::routes().merge(owner_routes))
        .route("/metrics", get(metrics::metrics))
        .route("/healthz", get(health))
        .fallback(async || {
            Status::new(Reason::NotFound, "the server could not find the requested resource")
        })
        .layer(DefaultBodyLimit::max(BODY_BYTES_MAX))
        .layer(map_response(reply::errors_as_status))
}

/// Answers only while the engine does.
async fn health(server: State<Server>) -> Result<&'static str, Status> {
    server.runner().usage().await?;
    Ok("ok")
}
