//! Turns the buttons of a job into requests to the API's handlers.

use askama::filters::urlencode_strict;
use axum::body::Body;
use axum::extract::{Request, State};
use axum::http::{Method, StatusCode, header};
use axum::response::{IntoResponse, Response};
use axum::{Form, Router};
use serde::Deserialize;
use serde_json::json;
use tower::ServiceExt;

#[derive(Deserialize)]
pub(super) struct Order {
    namespace: String,
    name: String,
    verb: Verb,
    #[serde(default)]
    parallelism: Option<u32>,
}

#[derive(Clone, Copy, Deserialize)]
#[serde(rename_all = "lowercase")]
enum Verb {
    Scale,
    Suspend,
    Resume,
    Retry,
    Delete,
}

/// Answers as the API does: with the job, or with a `Status` that says what is wrong.
pub(super) async fn forward(State(api): State<Router>, Form(order): Form<Order>) -> Response {
    let (Ok(namespace), Ok(name)) =
        (urlencode_strict(&order.namespace), urlencode_strict(&order.name));
    let job = format!("namespaces/{namespace}/jobs/{name}");
    let object = format!("/apis/batch/v1/{job}");
    let patch = |spec| {
        Request::patch(&object)
            .header(header::CONTENT_TYPE, "application/merge-patch+json")
            .body(Body::from(json!({ "spec": spec }).to_string()))
    };
    let plain =
        |method, path: &str| Request::builder().method(method).uri(path).body(Body::empty());
    let request = match (order.verb, order.parallelism) {
        (Verb::Scale, Some(parallelism)) => patch(json!({ "parallelism": parallelism })),
        (Verb::Scale, None) => return refuse("to scale a job, give its parallelism"),
        (Verb::Suspend, _) => patch(json!({ "suspend": true })),
        (Verb::Resume, _) => patch(json!({ "suspend": false })),
        (Verb::Retry, _) => plain(Method::POST, &format!("/apis/wasm.runner/v1/{job}/retry")),
        (Verb::Delete, _) => plain(Method::DELETE, &object),
    };
    match request {
        Ok(request) => api.oneshot(request).await.into_response(),
        Err(error) => refuse(&error.to_string()),
    }
}

fn refuse(message: &str) -> Response {
    (StatusCode::UNPROCESSABLE_ENTITY, message.to_owned()).into_response()
}
