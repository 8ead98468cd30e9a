//! The ways to answer: with warnings, with a stream, with an error.

use std::convert::Infallible;
use std::io;

use axum::body::Body;
use axum::response::{IntoResponse, IntoResponseParts, Response, ResponseParts};
use bytes::Bytes;
use futures_util::{StreamExt, stream};
use http::header::{CONTENT_TYPE, WARNING};
use http::{HeaderValue, StatusCode};
use serde::Serialize;
use tokio::sync::mpsc;

use crate::Server;
use crate::wire::frames::{self, Frames};
use crate::wire::{Reason, Status, WatchEvent, WatchKind};

/// Texts for `Warning` headers, which kubectl and our client print.
#[derive(Default)]
pub(super) struct Warnings(pub Vec<String>);

impl IntoResponseParts for Warnings {
    type Error = Infallible;

    fn into_response_parts(self, mut parts: ResponseParts) -> Result<ResponseParts, Infallible> {
        for text in self.0 {
            let quoted = serde_json::Value::from(runner_manifest::printable(&text));
            if let Ok(value) = HeaderValue::from_bytes(format!("299 - {quoted}").as_bytes()) {
                parts.headers_mut().append(WARNING, value);
            }
        }
        Ok(parts)
    }
}

/// Turns axum's own rejections, which are plain text, into `Status` objects.
pub(super) async fn errors_as_status(response: Response) -> Response {
    let is_json = response.headers().get(CONTENT_TYPE).is_some_and(|it| it == "application/json");
    if response.status().is_success() || is_json {
        return response;
    }
    let (reason, code) = (reason_of(response.status()), response.status());
    let text = axum::body::to_bytes(response.into_body(), usize::MAX).await.unwrap_or_default();
    let message =
        if text.is_empty() { code.to_string().into() } else { String::from_utf8_lossy(&text) };
    Status::new(reason, message).into_response()
}

fn reason_of(code: StatusCode) -> Reason {
    match code {
        StatusCode::METHOD_NOT_ALLOWED => Reason::MethodNotAllowed,
        StatusCode::PAYLOAD_TOO_LARGE => Reason::RequestEntityTooLarge,
        StatusCode::UNSUPPORTED_MEDIA_TYPE => Reason::UnsupportedMediaType,
        _ if code.is_client_error() => Reason::BadRequest,
        _ => Reason::InternalError,
    }
}

/// What a streamed body holds, which decides how it tells of a failure midway.
#[derive(Clone, Copy)]
pub(super) enum Format {
    /// Our frames.
    Frames,
    /// Lines of a watch.
    Events,
    /// One JSON document.
    Json,
    /// Raw output.
    Text,
}

impl Format {
    fn content_type(self) -> &'static str {
        match self {
            Self::Frames => frames::CONTENT_TYPE,
            Self::Events | Self::Json => "application/json",
            Self::Text => "text/plain",
        }
    }

    fn failure(self, status: Status) -> io::Result<Vec<Bytes>> {
        match self {
            Self::Frames => Ok(Frames::of_failure(&status)),
            Self::Events => {
                let mut line = Vec::new();
                write_event(&mut line, WatchKind::Error, &status);
                Ok(vec![line.into()])
            }
            // These have no room for it, so the connection is broken off.
            Self::Json | Self::Text => Err(io::Error::other(status.message)),
        }
    }
}

/// Appends `value` as JSON.
pub(super) fn write_json(buffer: &mut Vec<u8>, value: &impl Serialize) {
    serde_json::to_writer(buffer, value).expect("objects and tables have a JSON form");
}

/// Appends one line of a watch.
pub(super) fn write_event(buffer: &mut Vec<u8>, kind: WatchKind, object: &impl Serialize) {
    write_json(buffer, &WatchEvent { kind, object });
    buffer.push(b'\n');
}

/// Where a stream's producer puts its bytes. It holds one batch, so a slow reader slows only that.
#[derive(Clone)]
pub(super) struct Sink(mpsc::Sender<io::Result<Vec<Bytes>>>);

impl Sink {
    /// A reader that has gone is no error: the producer is then dropped.
    pub async fn send(&self, chunks: Vec<Bytes>) {
        let _ = self.0.send(Ok(chunks)).await;
    }

    pub async fn send_bytes(&self, bytes: impl Into<Bytes>) {
        self.send(vec![bytes.into()]).await;
    }

    pub async fn send_message(&self, message: &impl Serialize) {
        self.send(Frames::of_message(message)).await;
    }

    /// Leaves the message out if the reader is behind.
    pub fn offer_message(&self, message: &impl Serialize) {
        if let Ok(room) = self.0.try_reserve() {
            room.send(Ok(Frames::of_message(message)));
        }
    }
}

/// Answers with what `produce` sends, until it returns or the reader goes.
pub(super) fn streamed<F>(format: Format, produce: impl FnOnce(Sink) -> F) -> Response
where
    F: Future<Output = Result<(), Status>> + Send + 'static,
{
    let (sender, mut receiver) = mpsc::channel(1);
    let producer = produce(Sink(sender.clone()));
    tokio::spawn(async move {
        let outcome = tokio::select! {
            () = sender.closed() => return,
            outcome = producer => outcome,
        };
        if let Err(status) = outcome {
            let _ = sender.send(format.failure(status)).await;
        }
    });
    let chunks = stream::poll_fn(move |context| receiver.poll_recv(context)).flat_map(|batch| {
        stream::iter(
            batch.map_or_else(|error| vec![Err(error)], |it| it.into_iter().map(Ok).collect()),
        )
    });
    ([(CONTENT_TYPE, format.content_type())], Body::from_stream(chunks)).into_response()
}

/// As [`streamed`], for a stream that only reads and may never end: a stop of the server ends it.
pub(super) fn streamed_until_stop<F>(
    server: &Server,
    format: Format,
    produce: impl FnOnce(Sink) -> F,
) -> Response
where
    F: Future<Output = Result<(), Status>> + Send + 'static,
{
    let stopping = server.activity().stopping().clone();
    streamed(format, |sink| {
        let producer = stopping.run_until_cancelled_owned(produce(sink));
        async { producer.await.unwrap_or_else(|| Err(Status::stopping())) }
    })
}
