//! The calls that Kubernetes does not have, below `/apis/wasm.runner/v1`.

mod admission;
mod apply;
mod daemon;
mod images;
mod jobs;

use axum::Router;
use axum::extract::DefaultBodyLimit;
use axum::routing::{get, post, put};

pub(super) use jobs::logs_of_pod;

use crate::Server;
use crate::wire::UPLOAD_BYTES_MAX;

/// The calls for anyone who is let in.
pub(super) fn routes() -> Router<Server> {
    Router::new()
        .route("/follow", post(jobs::follow).layer(DefaultBodyLimit::max(UPLOAD_BYTES_MAX)))
        .route("/suspend", post(jobs::suspend))
        .route("/admission", get(admission::get))
        .route("/admission/watch", get(admission::watch))
        .route("/images", get(images::list))
        .route("/namespaces/{namespace}/jobs/{name}/detail", get(jobs::detail))
        .route("/namespaces/{namespace}/jobs/{name}/runs", get(jobs::runs))
        .route("/namespaces/{namespace}/jobs/{name}/pods", get(jobs::pods))
        .route("/namespaces/{namespace}/jobs/{name}/logs", get(jobs::job_logs))
        .route("/namespaces/{namespace}/jobs/{name}/retry", post(jobs::retry))
        .route("/namespaces/{namespace}/pods/{name}/logs", get(jobs::pod_logs))
        .route("/namespaces/{namespace}/cronjobs/{name}/run", post(jobs::run_cron_job))
}

/// The calls that take paths on the host or credentials, or that control the daemon.
pub(super) fn owner_routes() -> Router<Server> {
    let routes = Router::new()
        .route("/apply", post(apply::apply))
        .route("/image", put(images::add).get(images::inspect).delete(images::remove))
        .layer(DefaultBodyLimit::max(UPLOAD_BYTES_MAX))
        .route("/images/pull", post(images::pull))
        .route("/daemon", get(daemon::info).delete(daemon::stop))
        .route("/kubeconfig", post(daemon::kubeconfig).delete(daemon::revoke_kubeconfig));
    #[cfg(feature = "console")]
    let routes = routes.route("/console", post(daemon::console));
    routes
}
