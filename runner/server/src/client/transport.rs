//! Builds a request, and gets it to a daemon that will serve it.

use std::error::Error as _;
use std::io;
use std::time::Duration;

use bytes::Bytes;
use http::header::{ACCEPT, CONTENT_TYPE, HOST, WARNING};
use http::{Method, Request, Response};
use http_body_util::{BodyExt, Full};
use hyper::body::Incoming;
use hyper_util::rt::TokioIo;
use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use serde::Serialize;
use serde::de::DeserializeOwned;
use tokio::time::Instant;

use super::{Client, Error};
use crate::wire::paths::EXTENSION;
use crate::wire::{POOL_HEADER, Status, UPLOAD_BYTES_MAX, VERSION_HEADER};

/// How long a call is sent again while daemons are stopping.
const RESEND_TIME_MAX: Duration = Duration::from_secs(30);
const RESEND_PAUSE: Duration = Duration::from_millis(5);

const JSON: &str = "application/json";

/// A request that can be sent more than once.
#[derive(Clone, Debug)]
pub(super) struct Call {
    method: Method,
    uri: String,
    accept: &'static str,
    content_type: &'static str,
    body: Bytes,
    starts_jobs: bool,
}

impl Call {
    pub fn new(method: Method, uri: String) -> Self {
        Call {
            method,
            uri,
            accept: JSON,
            content_type: JSON,
            body: Bytes::new(),
            starts_jobs: false,
        }
    }

    /// A call below the root of our own API group.
    pub fn extension(method: Method, path: &str) -> Self {
        Self::new(method, format!("{EXTENSION}/{path}"))
    }

    pub fn query(mut self, query: &impl Serialize) -> Self {
        let query = serde_urlencoded::to_string(query).expect("a query is flat");
        if !query.is_empty() {
            self.uri.push(if self.uri.contains('?') { '&' } else { '?' });
            self.uri.push_str(&query);
        }
        self
    }

    /// Only such a call carries the client's wish for the pool.
    pub fn starting_jobs(self) -> Self {
        Call { starts_jobs: true, ..self }
    }

    pub fn accept(self, accept: &'static str) -> Self {
        Call { accept, ..self }
    }

    pub fn body(self, content_type: &'static str, body: impl Into<Bytes>) -> Self {
        Call { content_type, body: body.into(), ..self }
    }

    pub fn json(self, body: &impl Serialize) -> Result<Self, Error> {
        let body = serde_json::to_vec(body).map_err(|error| Error::Rejected(error.to_string()))?;
        Ok(self.body(JSON, body))
    }
}

/// `text` as one segment of a path.
pub(super) fn segment(text: &str) -> String {
    utf8_percent_encode(text, NON_ALPHANUMERIC).to_string()
}

impl Client {
    /// Makes a call whose answer is one JSON value.
    pub(super) async fn fetch<T: DeserializeOwned>(&self, call: Call) -> Result<T, Error> {
        read_json(self.send(call).await?).await
    }

    /// Makes a call, and gives the body of a successful answer.
    pub(super) async fn send(&self, call: Call) -> Result<Incoming, Error> {
        if call.body.len() > UPLOAD_BYTES_MAX {
            let limit_mib = UPLOAD_BYTES_MAX >> 20;
            return Err(Error::Rejected(format!("the request is larger than {limit_mib} MiB")));
        }
        let deadline = Instant::now() + RESEND_TIME_MAX;
        loop {
            match self.send_once(&call).await {
                Err(Error::Stopped) if Instant::now() < deadline => {
                    tokio::time::sleep(RESEND_PAUSE).await;
                }
                outcome => return outcome,
            }
        }
    }

    /// Fails with [`Error::Stopped`] only if the daemon has done nothing for the call.
    async fn send_once(&self, call: &Call) -> Result<Incoming, Error> {
        let request = self.request(call)?;
        let stream = (self.connect)().await.map_err(Error::Connect)?;
        let (mut sender, connection) =
            hyper::client::conn::http1::handshake(TokioIo::new(stream)).await?;
        tokio::spawn(connection);
        let response = sender.try_send_request(request).await.map_err(|mut failure| {
            let unsent = failure.take_message().is_some();
            let error = failure.into_error();
            if unsent || was_left_unread(&error) { Error::Stopped } else { error.into() }
        })?;
        self.report_warnings(&response);
        if response.status().is_success() {
            return Ok(response.into_body());
        }
        Err(read_json::<Status>(response.into_body()).await?.into())
    }

    fn request(&self, call: &Call) -> Result<Request<Full<Bytes>>, Error> {
        let mut request = Request::builder()
            .method(call.method.clone())
            .uri(&call.uri)
            .header(HOST, "runner")
            .header(ACCEPT, call.accept)
            .header(CONTENT_TYPE, call.content_type)
            .header(VERSION_HEADER, &self.version);
        if let Some(wish) = self.pool.filter(|_| call.starts_jobs) {
            let wish = serde_urlencoded::to_string(wish).expect("a wish is flat");
            request = request.header(POOL_HEADER, wish);
        }
        let request = request.body(Full::new(call.body.clone()));
        request.map_err(|error| Error::Rejected(error.to_string()))
    }

    fn report_warnings(&self, response: &Response<Incoming>) {
        for value in response.headers().get_all(WARNING) {
            // The text is quoted as JSON would quote it.
            let quoted = value.as_bytes().strip_prefix(b"299 - ").unwrap_or_default();
            if let Ok(text) = serde_json::from_slice::<String>(quoted) {
                (self.on_warning)(&text);
            }
        }
    }
}

/// A Unix socket is reset, rather than ended, only if its peer closed it with bytes unread.
fn was_left_unread(error: &hyper::Error) -> bool {
    let cause = error.source().and_then(|cause| cause.downcast_ref::<io::Error>());
    cause.is_some_and(|cause| {
        matches!(cause.kind(), io::ErrorKind::ConnectionReset | io::ErrorKind::BrokenPipe)
    })
}

async fn read_json<T: DeserializeOwned>(body: Incoming) -> Result<T, Error> {
    Ok(serde_json::from_slice(&body.collect().await?.to_bytes())?)
}
