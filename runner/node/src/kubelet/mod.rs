//! The part of a kubelet's HTTPS API that `kubectl logs` reaches through the API server.

mod auth;

use std::io;
use std::net::SocketAddr;
use std::sync::Arc;

use axum::body::Body;
use axum::extract::{Path, Query, State};
use axum::http::StatusCode;
use axum::http::header::{CONTENT_TYPE, X_CONTENT_TYPE_OPTIONS};
use axum::response::IntoResponse;
use axum::routing::get;
use axum::{Router, middleware};
use futures_util::stream;
use jiff::{SignedDuration, Timestamp};
use runner_server::serving::{self, CancellationToken, Identity, TlsAcceptor};
use serde::Deserialize;
use tokio::net::TcpListener;

use crate::cluster::Cluster;
use crate::logs::{Options, Reader, Start};
use crate::node::Node;
use crate::pod::PodView;
use crate::{Config, Error};

/// The API server passes the text on to its caller. For `exec` it first tries it as YAML, so a
/// refusal that can meet one has no colon.
type Refusal = (StatusCode, String);

pub(crate) struct Endpoint {
    pub address: SocketAddr,
    listener: TcpListener,
    tls: TlsAcceptor,
}

impl Endpoint {
    pub async fn bind(config: &Config, cluster: &Cluster) -> Result<Self, Error> {
        let ip = match config.address {
            Some(ip) if ip.is_unspecified() => {
                return Err(Error::setting(
                    format!("the address {ip}"),
                    "give the one at which the API server reaches this machine",
                ));
            }
            Some(ip) => ip,
            None => cluster
                .own_address()
                .await
                .map_err(|error| Error::setting("the API server's address", error))?,
        };
        let identity = match &config.identity {
            Some(identity) => Ok(identity.clone()),
            None => Identity::self_signed(vec![config.name.clone(), ip.to_string()]),
        };
        let verifier = auth::certificate_verifier(config, cluster)?;
        let tls = identity
            .and_then(|it| it.acceptor(verifier))
            .map_err(|error| Error::setting("TLS", error))?;
        let wanted = SocketAddr::new(ip, config.port);
        let unusable = |error: io::Error| Error::setting(format!("the address {wanted}"), error);
        let listener = TcpListener::bind(wanted).await.map_err(unusable)?;
        Ok(Self { address: listener.local_addr().map_err(unusable)?, listener, tls })
    }

    /// Serves until it is dropped.
    pub async fn serve(self, node: Arc<Node>) {
        let only_logs =
            "this node serves only logs, as a WebAssembly pod has no shell, ports or statistics";
        let router = Router::new()
            .route("/containerLogs/{namespace}/{pod}/{container}", get(container_logs))
            .route("/healthz", get(async || "ok"))
            .fallback(async move || (StatusCode::NOT_IMPLEMENTED, only_logs))
            .layer(middleware::from_fn_with_state(Arc::new(auth::Gate::new(&node)), auth::admit))
            .with_state(node);
        serving::serve(self.listener, Some(self.tls), router, &CancellationToken::new()).await;
    }
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct LogQuery {
    follow: bool,
    previous: bool,
    timestamps: bool,
    tail_lines: Option<u64>,
    limit_bytes: Option<u64>,
    since_seconds: Option<i64>,
    since_time: Option<Timestamp>,
}

async fn container_logs(
    State(node): State<Arc<Node>>,
    Path((namespace, pod, container)): Path<(String, String, String)>,
    Query(query): Query<LogQuery>,
) -> Result<impl IntoResponse, Refusal> {
    let absent = (StatusCode::NOT_FOUND, format!("pod {pod:?} is not on this node"));
    let view = node.directory.get(namespace, pod.clone()).ok_or(absent)?;
    let start = choose_start(&view, &container, query.previous).map_err(|why| {
        (StatusCode::BAD_REQUEST, format!("container {container:?} in pod {pod:?} {why}"))
    })?;
    let LogQuery { follow, timestamps, tail_lines, limit_bytes, .. } = query;
    let ago = |seconds| Timestamp::now().checked_sub(SignedDuration::from_secs(seconds)).ok();
    let since = query.since_time.or(query.since_seconds.and_then(ago));
    let reader = Reader::new(
        view.logs,
        start,
        Options { follow, tail_lines, since, timestamps, limit_bytes },
    )
    .await;
    let reader = reader.map_err(|error| {
        (StatusCode::INTERNAL_SERVER_ERROR, format!("cannot read the log: {error}"))
    })?;
    let pieces = stream::try_unfold(reader, |mut reader| async {
        io::Result::Ok(reader.next().await?.map(|piece| (piece, reader)))
    });
    Ok((
        [(CONTENT_TYPE, "text/plain"), (X_CONTENT_TYPE_OPTIONS, "nosniff")],
        Body::from_stream(pieces),
    ))
}

/// As for a kubelet, the `previous` start is the one that `lastState` describes.
fn choose_start(view: &PodView, container: &str, previous: bool) -> Result<Start, String> {
    let status = view.status.borrow();
    let found = (0..).zip(status.containers()).find(|(_, it)| it.name == container);
    let (position, container) = found.ok_or("never started")?;
    let has_ended_before = container.last_state.terminated.is_some();
    let back = match &container.state.waiting {
        _ if previous && !has_ended_before => return Err("has no previous start".into()),
        Some(waiting) if !has_ended_before => {
            return Err(format!("is waiting to start: {}", waiting.reason));
        }
        Some(_) => 0,
        None => usize::from(previous),
    };
    Ok(view.logs.start(position, back).ok_or("has no log left on this node")?)
}
