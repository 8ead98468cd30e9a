//! The daemon itself, and its ports.

use axum::Json;
use axum::extract::State;

use crate::Server;
use crate::wire::{DaemonInfo, ListenRequest, Status};

pub(super) async fn info(State(server): State<Server>) -> Result<Json<DaemonInfo>, Status> {
    Ok(Json(DaemonInfo {
        version: server.options().version.clone(),
        pid: std::process::id(),
        pool: server.runner().usage().await?.pool.capacity,
        idle: server.runner().is_idle(),
    }))
}

pub(super) async fn stop(State(server): State<Server>) -> Result<Json<DaemonInfo>, Status> {
    tracing::info!("stopping on request");
    server.stop();
    info(State(server)).await
}

pub(super) async fn kubeconfig(
    State(server): State<Server>,
    Json(request): Json<ListenRequest>,
) -> Result<Json<String>, Status> {
    server.issue_kubeconfig(request.port).await.map(Json)
}

pub(super) async fn revoke_kubeconfig(State(server): State<Server>) -> Result<Json<bool>, Status> {
    server.revoke_kubeconfig().await.map(Json)
}

#[cfg(feature = "console")]
pub(super) async fn console(
    State(server): State<Server>,
    Json(request): Json<ListenRequest>,
) -> Result<Json<String>, Status> {
    server.open_console(request.port).await.map(Json)
}
