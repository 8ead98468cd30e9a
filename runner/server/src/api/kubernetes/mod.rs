//! The calls that Kubernetes has, at its paths.

mod body;
mod delete;
mod derived;
mod discovery;
mod item;
mod log;
mod merge;
mod openapi;
mod protobuf;
mod read;
mod scale;
mod scan;
mod select;
mod watch;
mod write;

use axum::extract::{FromRequestParts, Path};
use axum::routing::get;
use axum::{Extension, Router};
use http::request::Parts;
use runner_manifest::Kind;
use serde::Deserialize;

use crate::Server;
use crate::wire::{Status, paths};

pub(super) fn routes() -> Router<Server> {
    let kinds = Kind::ALL.into_iter().map(routes_of);
    kinds.fold(discovery::routes().merge(derived::routes()).merge(openapi::routes()), Router::merge)
}

fn routes_of(kind: Kind) -> Router<Server> {
    let collection = paths::collection(kind, Some("{namespace}"));
    let one = format!("{collection}/{{name}}");
    let (mut on_all, mut on_one) = (get(read::list), get(read::get).delete(delete::one));
    if kind != Kind::Pod {
        on_all = on_all.post(write::create).delete(delete::all);
        on_one = on_one.put(write::replace).patch(write::patch);
    }
    let mut routes = Router::new().route(&collection, on_all).route(&one, on_one);
    if kind.namespaced() {
        routes = routes.route(&paths::collection(kind, None), get(read::list));
    }
    routes = match kind {
        Kind::Job => routes
            .route(&format!("{one}/scale"), get(scale::get).put(scale::replace).patch(scale::patch))
            .route(&format!("{one}/status"), get(read::get)),
        Kind::Pod => routes.route(&format!("{one}/log"), get(log::log)),
        _ => routes,
    };
    routes.layer(Extension(kind))
}

/// What a request's path is about.
#[derive(Clone)]
struct Target {
    kind: Kind,
    /// Empty for all namespaces, and for a kind that has none.
    namespace: String,
    /// Empty for a collection.
    name: String,
}

impl Target {
    fn namespace(&self) -> Option<&str> {
        Some(self.namespace.as_str()).filter(|namespace| !namespace.is_empty())
    }
}

/// The parameters of a path.
#[derive(Default, Deserialize)]
#[serde(default)]
struct Names {
    namespace: String,
    name: String,
}

impl FromRequestParts<Server> for Target {
    type Rejection = Status;

    async fn from_request_parts(parts: &mut Parts, server: &Server) -> Result<Self, Status> {
        let names = Path::<Names>::from_request_parts(parts, server).await;
        let Path(Names { namespace, name }) = names.map_err(Status::bad_request)?;
        let kind = *parts.extensions.get().expect("the route has a kind");
        Ok(Target { kind, namespace, name })
    }
}

/// Reads a flag of a query as Kubernetes does.
fn flag<'de, D: serde::Deserializer<'de>>(deserializer: D) -> Result<bool, D::Error> {
    let text = String::deserialize(deserializer)?;
    Ok(text != "0" && !text.eq_ignore_ascii_case("false"))
}
