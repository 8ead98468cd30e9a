//! Decides whether a request is served: the daemon may be stopping, or of another version.

use std::time::Duration;

use axum::body::Body;
use axum::extract::{Request, State};
use axum::middleware::Next;
use axum::response::{IntoResponse, Response};
use http::HeaderValue;
use http_body_util::BodyExt;
use runner_manifest::Resources;

use super::reply::Warnings;
use crate::Server;
use crate::wire::paths::EXTENSION;
use crate::wire::{POOL_HEADER, PoolWish, Reason, Status, VERSION_HEADER};

/// How much of a refused request is read, and for how long.
const REFUSED_BYTES_MAX: usize = 256 << 10;
const REFUSED_TIME_MAX: Duration = Duration::from_secs(2);

/// Counts a request as activity until its answer has been sent.
pub(super) async fn admit(
    State(server): State<Server>,
    request: Request,
    next: Next,
) -> Result<Response, Status> {
    let in_use = server.activity().request().ok_or_else(Status::stopping)?;
    let response = next.run(request).await;
    Ok(response.map(|body| {
        Body::new(body.map_err(move |error| {
            let _held_by_the_body = &in_use;
            error
        }))
    }))
}

/// As [`admit`], after acting on the client's version and on its wish for the pool.
pub(super) async fn admit_owner(
    State(server): State<Server>,
    request: Request,
    next: Next,
) -> Response {
    let version = HeaderValue::from_str(&server.options().version);
    let answer = async {
        let [version, wish] = [VERSION_HEADER, POOL_HEADER].map(|name| {
            request
                .headers()
                .get(name)
                .map(|it| String::from_utf8_lossy(it.as_bytes()).into_owned())
        });
        let mut warnings = Warnings::default();
        // Any version can ask who the daemon is, and stop it.
        if request.uri().path().strip_prefix(EXTENSION) != Some("/daemon") {
            if let Some(version) = version {
                check_version(&server, &version)?;
            }
            if let Some(wish) = wish {
                let wish = serde_urlencoded::from_str(&wish).map_err(Status::bad_request)?;
                warnings.0.extend(resize(&server, wish).await?);
            }
        }
        Ok::<_, Status>((warnings, admit(State(server), request, next).await?))
    };
    let mut response = answer.await.into_response();
    response
        .headers_mut()
        .extend(version.map(|it| (http::HeaderName::from_static(VERSION_HEADER), it)));
    response
}

/// Stands before the calls that a token does not allow.
pub(super) async fn forbid(request: Request, _: Next) -> Status {
    let message = "this call is served only on the runner's Unix socket";
    refuse(request, Status::new(Reason::Forbidden, message)).await
}

/// Reads a small body first. A client that is still sending it would see only a broken pipe.
pub(crate) async fn refuse(request: Request, status: Status) -> Status {
    let body = axum::body::to_bytes(request.into_body(), REFUSED_BYTES_MAX);
    let _unwanted = tokio::time::timeout(REFUSED_TIME_MAX, body).await;
    status
}

/// An idle daemon makes way for a client of another version.
fn check_version(server: &Server, theirs: &str) -> Result<(), Status> {
    let ours = &server.options().version;
    if theirs == ours {
        return Ok(());
    }
    if server.activity().stop_if(|users| users.requests == 0 && server.runner().is_idle()) {
        tracing::info!(version = theirs, "making way for a client of another version");
        return Err(Status::stopping());
    }
    let message = format!(
        "this is runner {theirs}, but the daemon is {ours} and still has work. Wait for it, or \
         end it with `runner stop`: its jobs then go on under this version"
    );
    Err(Status::new(Reason::OtherVersion, message))
}

/// Gives what the client should be told: that the pool has changed, or cannot be as it wished.
async fn resize(server: &Server, wish: PoolWish) -> Result<Option<String>, Status> {
    let _in_use = server.activity().request().ok_or_else(Status::stopping)?;
    let runner = server.runner();
    let pool = runner.usage().await?.pool.capacity;
    let is_idle = runner.is_idle();
    let usual = server.options().pool.filter(|_| is_idle).unwrap_or(pool);
    let wanted = Resources::new(
        wish.cpu_millis.unwrap_or(usual.cpu_millis),
        wish.memory_bytes.unwrap_or(usual.memory_bytes),
    );
    if wanted == pool {
        return Ok(None);
    }
    if wanted.cpu_millis == 0 || wanted.memory_bytes == 0 {
        return Err(Status::bad_request(format!("a pool of {wanted} could run nothing")));
    }
    if !is_idle {
        return Ok(Some(format!(
            "the pool stays at {pool} rather than {wanted}, since the daemon has jobs that are \
             unfinished or scheduled. After `runner stop` they go on in the new pool"
        )));
    }
    match runner.resize(wanted).await {
        Ok(()) => Ok(Some(format!("the pool is resized to {wanted} (it was {pool})"))),
        // The queues may be guaranteed more than the usual size, which is no fault of this call.
        Err(_) if wish == PoolWish::default() => Ok(None),
        Err(error) => Err(error.into()),
    }
}
