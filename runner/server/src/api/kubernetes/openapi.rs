//! As much OpenAPI as tells kubectl that the server validates, so that it need not.

use axum::Router;
use axum::routing::get;
use runner_manifest::Kind;
use serde_json::{Value, json};

use super::body::{APPLY_PATCH, JSON_PATCH};
use super::discovery::{API_VERSIONS, answer, kinds_of};
use crate::Server;
use crate::wire::{MERGE_PATCH, paths};

const ROOT: &str = "/openapi/v3";

/// OpenAPI 2 in protobuf, with no field but its version. For a `List`, kubectl insists on
/// validating against this, and passes the kinds that it does not describe.
const EMPTY_V2: &[u8] = b"\x0a\x032.0";

pub(super) fn routes() -> Router<Server> {
    let routes =
        Router::new().route("/openapi/v2", get(async || EMPTY_V2)).route(ROOT, answer(index));
    API_VERSIONS.into_iter().fold(routes, |routes, api_version| {
        routes.route(&url(api_version), answer(move || document(api_version)))
    })
}

fn url(api_version: &str) -> String {
    format!("{ROOT}{}", paths::root(api_version))
}

fn index() -> Value {
    let entry = |api_version| {
        (paths::root(api_version).split_off(1), json!({"serverRelativeURL": url(api_version)}))
    };
    json!({"paths": Value::from_iter(API_VERSIONS.map(entry))})
}

fn document(api_version: &str) -> Value {
    let path = |kind| {
        let path = format!("{}/{{name}}", paths::collection(kind, Some("{namespace}")));
        (path, json!({"patch": patch_operation(kind)}))
    };
    json!({
        "openapi": "3.0.0",
        "info": {"title": "runner", "version": crate::VERSION},
        "paths": Value::from_iter(kinds_of(api_version).map(path)),
        "components": {"schemas": {}},
    })
}

/// Strategic merge patches are taken but not listed, so that kubectl makes them from the types
/// that it has built in, rather than look for their schemas here.
fn patch_operation(kind: Kind) -> Value {
    json!({
        "x-kubernetes-group-version-kind": {"group": kind.group(), "version": "v1", "kind": kind},
        "parameters": [{"name": "fieldValidation", "in": "query", "schema": {"type": "string"}}],
        "requestBody": {"content": {JSON_PATCH: {}, MERGE_PATCH: {}, APPLY_PATCH: {}}},
        "responses": {"200": {"description": "The object"}},
    })
}
