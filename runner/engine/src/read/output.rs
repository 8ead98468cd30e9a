//! Turns the chunks in pods' records into bytes, a bounded amount at a time.

use std::collections::BTreeMap;
use std::ops::Range;

use bytes::{Bytes, BytesMut};
use runner_store::{Attempt, Chunk, ChunkData, Extent, Log, RunId, Store, StoreError, Stream};
use serde::{Deserialize, Serialize};

use crate::JobPod;

/// What one step of a reader gathers at most, which bounds the memory of each reader.
const STEP_BYTES_MAX: u64 = 1 << 20;

/// Pieces below this size are joined, so that a reader does not pay for each pod.
const JOIN_BYTES_MAX: usize = 16 << 10;

/// How much of an attempt's end is searched for its last lines.
const TAIL_BYTES_MAX: u64 = 1 << 20;

/// Bytes that pods wrote to one stream. They are a guest's: escape them on a terminal.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Output {
    /// The stream.
    pub stream: Stream,
    /// The bytes.
    pub bytes: Bytes,
}

/// How far a reader has come in the pods that it has begun and not finished, by sequence number.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Positions(BTreeMap<u64, Vec<Position>>);

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
struct Position {
    container: u16,
    restarts: u32,
    bytes_read: u64,
    mid_line: bool,
}

/// How an attempt's output is to be shown.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Style {
    /// Starts each line with the names of its pod and container.
    pub prefix: bool,
    /// Leaves out all but this many last lines of what was there when the reader came.
    pub tail_lines: Option<usize>,
}

/// Collects one step's output.
pub(crate) struct Gather<'a> {
    store: &'a dyn Store,
    run: RunId,
    log: Option<Box<dyn Log + 'a>>,
    pieces: Vec<Output>,
    joined: BytesMut,
    joined_stream: Stream,
    room_bytes: u64,
}

impl<'a> Gather<'a> {
    pub fn new(store: &'a dyn Store, run: RunId) -> Self {
        let (pieces, joined, joined_stream) = (Vec::new(), BytesMut::new(), Stream::Stdout);
        Gather { store, run, log: None, pieces, joined, joined_stream, room_bytes: STEP_BYTES_MAX }
    }

    /// Adds what is new in the `wanted` attempts of `pod`, and says whether all of that had room.
    pub fn pod(
        &mut self,
        pod: &JobPod,
        wanted: impl Fn(&Attempt) -> bool,
        style: Style,
        positions: &mut Positions,
    ) -> Result<bool, StoreError> {
        let record = &*pod.record;
        let earlier = positions.0.remove(&record.sequence).unwrap_or_default();
        let mut kept = Vec::new();
        let mut whole = true;
        for attempt in &record.attempts {
            let (container, restarts) = (attempt.container, attempt.restarts);
            let known =
                earlier.iter().find(|it| (it.container, it.restarts) == (container, restarts));
            // An attempt that was begun is finished, even if a later one has made it unwanted.
            let mut position = match known {
                Some(position) => *position,
                None if !wanted(attempt) => continue,
                None => {
                    let tail = style
                        .tail_lines
                        .map(|lines| self.tail_start(attempt, lines, TAIL_BYTES_MAX));
                    let bytes_read = tail.transpose()?.unwrap_or(0);
                    Position { container, restarts, bytes_read, mid_line: false }
                }
            };
            let prefix = style.prefix.then(|| prefix(pod, attempt));
            whole &= self.attempt(attempt, &mut position, prefix.as_deref())?;
            if !whole || record.outcome.is_none() || record.attempts.len() > 1 {
                kept.push(position);
            }
        }
        if !whole || record.outcome.is_none() {
            positions.0.insert(record.sequence, kept);
        }
        Ok(whole)
    }

    /// The last `lines` lines of an attempt's output, or of them the last `bytes_max` bytes.
    pub fn tail(
        &mut self,
        attempt: &Attempt,
        lines: usize,
        bytes_max: u64,
    ) -> Result<Vec<u8>, StoreError> {
        let start = self.tail_start(attempt, lines, bytes_max)?;
        self.bytes(attempt, start..u64::MAX)
    }

    /// All that was gathered.
    pub fn finish(mut self) -> Vec<Output> {
        self.close_joined();
        self.pieces
    }

    fn attempt(
        &mut self,
        attempt: &Attempt,
        position: &mut Position,
        prefix: Option<&str>,
    ) -> Result<bool, StoreError> {
        let start = position.bytes_read;
        for (chunk, part) in parts(attempt, start..start + self.room_bytes) {
            let bytes = self.read(chunk, part)?;
            position.bytes_read += bytes.len() as u64;
            self.room_bytes = self.room_bytes.saturating_sub(bytes.len() as u64);
            let Some(prefix) = prefix else {
                self.push(chunk.stream, bytes);
                continue;
            };
            for line in bytes.split_inclusive(|byte| *byte == b'\n') {
                let lead = if position.mid_line { "" } else { prefix };
                self.join(chunk.stream, lead.as_bytes());
                self.join(chunk.stream, line);
                position.mid_line = !line.ends_with(b"\n");
            }
        }
        let whole = position.bytes_read >= attempt.output_bytes();
        if whole && position.mid_line && attempt.ending.is_some() {
            self.join(self.joined_stream, b"\n");
            position.mid_line = false;
        }
        Ok(whole)
    }

    fn tail_start(
        &mut self,
        attempt: &Attempt,
        lines: usize,
        bytes_max: u64,
    ) -> Result<u64, StoreError> {
        let end = attempt.output_bytes();
        let window = self.bytes(attempt, end.saturating_sub(bytes_max)..end)?;
        let last_lines = window.split_inclusive(|byte| *byte == b'\n').rev().take(lines);
        Ok(end - last_lines.map(|line| line.len() as u64).sum::<u64>())
    }

    fn bytes(&mut self, attempt: &Attempt, range: Range<u64>) -> Result<Vec<u8>, StoreError> {
        let mut bytes = Vec::new();
        for (chunk, part) in parts(attempt, range) {
            bytes.extend_from_slice(&self.read(chunk, part)?);
        }
        Ok(bytes)
    }

    fn read(&mut self, chunk: &Chunk, part: Range<u64>) -> Result<Bytes, StoreError> {
        match &chunk.data {
            ChunkData::Inline(bytes) => {
                let within = |at| usize::try_from(at).expect("a part lies within its chunk");
                Ok(bytes.slice(within(part.start)..within(part.end)))
            }
            ChunkData::Logged(extent) => {
                let log = match &mut self.log {
                    Some(log) => log,
                    unopened => unopened.insert(self.store.log(self.run)?),
                };
                log.read(Extent { offset: extent.offset + part.start, len: part.end - part.start })
            }
        }
    }

    fn push(&mut self, stream: Stream, bytes: Bytes) {
        if bytes.len() < JOIN_BYTES_MAX {
            self.join(stream, &bytes);
        } else {
            self.close_joined();
            self.pieces.push(Output { stream, bytes });
        }
    }

    fn join(&mut self, stream: Stream, bytes: &[u8]) {
        if stream != self.joined_stream {
            self.close_joined();
            self.joined_stream = stream;
        }
        self.joined.extend_from_slice(bytes);
    }

    fn close_joined(&mut self) {
        if !self.joined.is_empty() {
            self.pieces
                .push(Output { stream: self.joined_stream, bytes: self.joined.split().freeze() });
        }
    }
}

/// The chunks that `range` of an attempt's output touches, each with the part of it in the range.
fn parts(attempt: &Attempt, range: Range<u64>) -> impl Iterator<Item = (&Chunk, Range<u64>)> {
    let mut next_start = 0;
    attempt.output.iter().filter_map(move |chunk| {
        let (start, size) = (next_start, chunk.size_bytes());
        next_start += size;
        let part = range.start.saturating_sub(start)..range.end.saturating_sub(start).min(size);
        (!part.is_empty()).then_some((chunk, part))
    })
}

fn prefix(pod: &JobPod, attempt: &Attempt) -> String {
    let container = pod.run.job.spec.template.spec.all_containers().nth(attempt.container.into());
    format!("[pod/{}/{}] ", pod.identity().name, container.map_or("", |it| &it.name))
}
