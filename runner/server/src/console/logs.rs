//! Streams what one pod writes, or what a job's latest pods write.
//!
//! A job can write more than anybody could read, so this is a view of the end of its logs: it
//! passes over pods and bytes to stay current, and says where it left bytes out.

use std::collections::VecDeque;
use std::time::Duration;

use axum::extract::{Query, State};
use axum::http::StatusCode;
use axum::response::IntoResponse;
use axum::response::sse::{Event, Sse};
use base64::prelude::{BASE64_STANDARD, Engine};
use bytes::Bytes;
use futures_util::StreamExt;
use futures_util::stream::{self, BoxStream, SelectAll};
use runner_engine::{Error, JobHandle, LogOptions, Output, PodOrder, PodPlace, RunId, Stream};
use runner_manifest::PodIdentity;
use serde::{Deserialize, Serialize, Serializer};
use tokio::time::{Instant, sleep, timeout_at};

use super::Console;
use super::live::PAUSE_MIN;

/// Of the pods that ended since the last update, this many of the latest are shown.
const ENDED_PODS_MAX: u8 = 16;

/// The pods that one stream follows at once.
const FOLLOWED_PODS_MAX: usize = 48;

/// How many pods are remembered as shown. Well above the two limits before it.
const SHOWN_PODS_MAX: usize = 256;

/// The lines shown of what a pod had written already, if it is the only one, and among others.
const TAIL_LINES_ALONE: usize = 2000;
const TAIL_LINES_AMONG_OTHERS: usize = 50;

/// How long one update may spend reading.
const READ_TIME_MAX: Duration = Duration::from_millis(50);

/// The output in one update. Past it, the oldest is left out.
const UPDATE_BYTES_MAX: usize = 64 << 10;

#[derive(Deserialize)]
pub(super) struct Source {
    run: u64,
    pod: Option<String>,
}

/// One event of the stream.
#[derive(Default, Serialize)]
#[serde(rename_all = "camelCase")]
struct Update {
    /// What was left out before `pieces`.
    skipped_bytes: usize,
    pieces: VecDeque<Piece>,
    #[serde(skip)]
    size_bytes: usize,
}

#[derive(Serialize)]
struct Piece {
    pod: String,
    /// How many pods the stream took up before this one.
    #[serde(skip)]
    rank: u64,
    /// The pod's index, in an Indexed job.
    index: Option<u32>,
    stderr: bool,
    /// A piece may end within a character, so the browser does the decoding.
    #[serde(serialize_with = "base64")]
    bytes: Bytes,
}

struct Tail {
    job: JobHandle,
    only_pod: Option<String>,
    /// Least lately seen first.
    shown: VecDeque<String>,
    followed: SelectAll<BoxStream<'static, Piece>>,
    next_rank: u64,
}

pub(super) async fn stream(
    State(console): State<Console>,
    Query(source): Query<Source>,
) -> Result<impl IntoResponse, (StatusCode, String)> {
    let tail = console.runner.run(RunId(source.run)).and_then(|job| Tail::new(job, source.pod));
    let tail = tail.map_err(|error| (StatusCode::NOT_FOUND, error.to_string()))?;
    Ok(Sse::new(stream::unfold((tail, Duration::ZERO), |(mut tail, pause)| async move {
        sleep(pause).await;
        let event = Event::default().json_data(tail.next().await.ok()?);
        Some((event, (tail, PAUSE_MIN)))
    })))
}

impl Tail {
    fn new(job: JobHandle, only_pod: Option<String>) -> Result<Self, Error> {
        let mut tail = Tail {
            job,
            only_pod,
            shown: VecDeque::new(),
            followed: SelectAll::new(),
            next_rank: 0,
        };
        if let Some(pod) = tail.only_pod.clone() {
            tail.follow(pod, None)?;
        }
        Ok(tail)
    }

    async fn next(&mut self) -> Result<Update, Error> {
        loop {
            let run = self.job.run()?;
            if self.only_pod.is_none() {
                self.follow_latest(run.pods_ended()).await?;
            }
            let mut update = Update::default();
            let deadline = Instant::now() + READ_TIME_MAX;
            while let Ok(Some(piece)) = timeout_at(deadline, self.followed.next()).await {
                update.push(piece);
            }
            if !update.pieces.is_empty() {
                update.pieces.make_contiguous().sort_by_key(|piece| piece.rank);
                return Ok(update);
            }
            sleep(PAUSE_MIN).await;
            if self.followed.is_empty() {
                self.job.wait_until(|now| now.version() > run.version()).await?;
            }
        }
    }

    async fn follow_latest(&mut self, pods_ended: u64) -> Result<(), Error> {
        let from = PodPlace { slot: 0, ordinal: pods_ended.saturating_sub(ENDED_PODS_MAX.into()) };
        for pod in self.job.pods(PodOrder::Ending, from, FOLLOWED_PODS_MAX).await?.pods {
            let PodIdentity { name, index, .. } = pod.identity();
            if let Some(place) = self.shown.iter().position(|shown| *shown == name) {
                self.shown.remove(place);
            } else if self.followed.len() < FOLLOWED_PODS_MAX {
                self.follow(name.clone(), index)?;
            } else {
                continue;
            }
            self.shown.push_back(name);
        }
        self.shown.drain(..self.shown.len().saturating_sub(SHOWN_PODS_MAX));
        Ok(())
    }

    fn follow(&mut self, pod: String, index: Option<u32>) -> Result<(), Error> {
        let run = self.job.run()?;
        let alone = self.only_pod.is_some() || run.job().spec.completions() == Some(1);
        let logs = self.job.logs(&LogOptions {
            pod: Some(pod.clone()),
            follow: true,
            prefix: run.job().spec.template.spec.all_containers().nth(1).is_some(),
            tail_lines: Some(if alone { TAIL_LINES_ALONE } else { TAIL_LINES_AMONG_OTHERS }),
            ..LogOptions::default()
        })?;
        let outputs = stream::unfold(Some(logs), |logs| async {
            let mut logs = logs?;
            match logs.next().await {
                Ok(output) => Some((output?, Some(logs))),
                Err(error) => {
                    let bytes = format!("\n[the log cannot be read: {error}]\n").into();
                    Some((Output { stream: Stream::Stderr, bytes }, None))
                }
            }
        });
        let rank = self.next_rank;
        self.next_rank += 1;
        let pieces = outputs.map(move |Output { stream, bytes }| Piece {
            pod: pod.clone(),
            rank,
            index,
            stderr: stream == Stream::Stderr,
            bytes,
        });
        self.followed.push(pieces.boxed());
        Ok(())
    }
}

impl Update {
    fn push(&mut self, piece: Piece) {
        self.size_bytes += piece.bytes.len();
        self.pieces.push_back(piece);
        while self.size_bytes > UPDATE_BYTES_MAX
            && let Some(oldest) = self.pieces.front_mut()
        {
            let cut = oldest.bytes.len().min(self.size_bytes - UPDATE_BYTES_MAX);
            oldest.bytes = oldest.bytes.slice(cut..);
            self.size_bytes -= cut;
            self.skipped_bytes += cut;
            if oldest.bytes.is_empty() {
                self.pieces.pop_front();
            }
        }
    }
}

fn base64<S: Serializer>(bytes: &Bytes, serializer: S) -> Result<S::Ok, S::Error> {
    serializer.serialize_str(&BASE64_STANDARD.encode(bytes))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_update_keeps_the_end_of_a_flood_and_counts_the_rest() {
        let mut update = Update::default();
        for (byte, len) in [(b'a', 10), (b'b', 3 * UPDATE_BYTES_MAX), (b'c', 4)] {
            update.push(Piece {
                pod: "p".into(),
                rank: 0,
                index: None,
                stderr: false,
                bytes: vec![byte; len].into(),
            });
        }
        let kept: Vec<_> = update.pieces.iter().map(|it| (it.bytes[0], it.bytes.len())).collect();
        assert_eq!(kept, [(b'b', UPDATE_BYTES_MAX - 4), (b'c', 4)]);
        assert_eq!(update.skipped_bytes, 10 + 2 * UPDATE_BYTES_MAX + 4);
    }
}
