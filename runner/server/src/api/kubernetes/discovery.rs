//! What kubectl asks first: the server's version, groups and resources.

use axum::extract::State;
use axum::routing::{MethodRouter, get};
use axum::{Json, Router};
use runner_manifest::Kind;
use serde_json::{Value, json};

use crate::Server;
use crate::wire::paths;

/// Every `apiVersion` that is served.
pub(super) const API_VERSIONS: [&str; 3] = ["v1", "batch/v1", "wasm.runner/v1"];

/// The minor version of the Kubernetes whose rules we follow.
const KUBERNETES_MINOR: &str = "34";

pub(super) fn routes() -> Router<Server> {
    let mut routes = Router::new()
        .route("/version", get(version))
        .route("/api", get(async || Json(json!({"kind": "APIVersions", "versions": ["v1"]}))))
        .route("/apis", get(groups));
    for api_version in API_VERSIONS {
        routes = routes.route(&paths::root(api_version), answer(move || resources(api_version)));
    }
    routes
}

/// Makes the document only when it is asked for, which keeps the daemon's start short.
pub(super) fn answer(
    make: impl Fn() -> Value + Clone + Send + Sync + 'static,
) -> MethodRouter<Server> {
    get(move || std::future::ready(Json(make())))
}

async fn version(State(server): State<Server>) -> Json<Value> {
    let ours = server.options().version.replace('+', ".");
    Json(json!({
        "major": "1",
        "minor": KUBERNETES_MINOR,
        "gitVersion": format!("v1.{KUBERNETES_MINOR}.0+runner-{ours}"),
        "platform": format!("{}/{}", std::env::consts::OS, std::env::consts::ARCH),
    }))
}

async fn groups() -> Json<Value> {
    let group = |api_version: &str| {
        let (name, version) = api_version.split_once('/')?;
        let version = json!({"groupVersion": api_version, "version": version});
        Some(json!({"name": name, "versions": [version], "preferredVersion": version}))
    };
    let groups: Vec<_> = API_VERSIONS.into_iter().filter_map(group).collect();
    Json(json!({"kind": "APIGroupList", "apiVersion": "v1", "groups": groups}))
}

pub(super) fn kinds_of(api_version: &str) -> impl Iterator<Item = Kind> {
    Kind::ALL.into_iter().filter(move |kind| kind.api_version() == api_version)
}

fn resources(api_version: &str) -> Value {
    let mut resources: Vec<_> = kinds_of(api_version).map(resource).collect();
    match api_version {
        "v1" => resources.extend([
            json!({"name": "pods/log", "namespaced": true, "kind": "Pod", "verbs": ["get"]}),
            json!({"name": "events", "singularName": "event", "shortNames": ["ev"],
                   "namespaced": true, "kind": "Event", "verbs": ["list"]}),
            json!({"name": "namespaces", "singularName": "namespace", "shortNames": ["ns"],
                   "namespaced": false, "kind": "Namespace", "verbs": ["create", "get", "list"]}),
        ]),
        "batch/v1" => resources.extend([
            json!({"name": "jobs/status", "namespaced": true, "kind": "Job", "verbs": ["get"]}),
            json!({"name": "jobs/scale", "namespaced": true, "group": "autoscaling",
                   "version": "v1", "kind": "Scale", "verbs": ["get", "patch", "update"]}),
        ]),
        _ => {}
    }
    json!({"kind": "APIResourceList", "apiVersion": "v1", "groupVersion": api_version, "resources": resources})
}

fn resource(kind: Kind) -> Value {
    let verbs: &[&str] = match kind {
        Kind::Pod => &["delete", "get", "list", "watch"],
        _ => &["create", "delete", "deletecollection", "get", "list", "patch", "update", "watch"],
    };
    let in_all = matches!(kind, Kind::Job | Kind::CronJob | Kind::Pod);
    json!({
        "name": kind.plural(),
        "singularName": kind.singular(),
        "shortNames": kind.short_names(),
        "categories": Vec::from_iter(in_all.then_some("all")),
        "namespaced": kind.namespaced(),
        "kind": kind.name(),
        "verbs": verbs,
    })
}
