//! Answers that arrive bit by bit. No `next` here loses anything if it is cancelled.

use std::collections::VecDeque;
use std::marker::PhantomData;

use bytes::{Buf, Bytes};
use http_body_util::BodyExt;
use hyper::body::Incoming;
use runner_engine::{JobEvent, Output, PullProgress, Stream, Update};
use serde::de::DeserializeOwned;
use serde_json::value::RawValue;

use super::{Error, WatchEvent, WatchKind};
use crate::wire::frames::{FAILURE, HEADER_BYTES, STDERR, STDOUT};
use crate::wire::{Progressing, Status};

/// A body, and what is left of its last chunk.
#[derive(Debug)]
struct Chunks {
    body: Incoming,
    rest: Bytes,
}

impl Chunks {
    fn new(body: Incoming) -> Self {
        Chunks { body, rest: Bytes::new() }
    }

    /// Waits until there is something in `rest`, or gives `false` at the body's end.
    async fn fill(&mut self) -> Result<bool, Error> {
        while self.rest.is_empty() {
            let Some(frame) = self.body.frame().await else { return Ok(false) };
            self.rest = frame?.into_data().unwrap_or_default();
        }
        Ok(true)
    }

    fn take_up_to(&mut self, length: usize) -> Bytes {
        self.rest.split_to(length.min(self.rest.len()))
    }
}

/// A whole frame, in the pieces that it arrived in.
#[derive(Debug)]
struct Frame {
    stream: Option<Stream>,
    pieces: Vec<Bytes>,
}

impl Frame {
    fn json<T: DeserializeOwned>(&self) -> Result<T, Error> {
        Ok(serde_json::from_slice(&self.pieces.concat())?)
    }

    fn into_outputs(self) -> impl Iterator<Item = Output> {
        let pieces = self.pieces.into_iter();
        pieces.filter_map(move |bytes| Some(Output { stream: self.stream?, bytes }))
    }
}

#[derive(Debug)]
struct FrameReader {
    chunks: Chunks,
    header: Vec<u8>,
    pieces: Vec<Bytes>,
    received_bytes: usize,
}

impl FrameReader {
    fn new(body: Incoming) -> Self {
        let chunks = Chunks::new(body);
        FrameReader { chunks, header: Vec::new(), pieces: Vec::new(), received_bytes: 0 }
    }

    async fn next(&mut self) -> Result<Option<Frame>, Error> {
        while self.header.len() < HEADER_BYTES {
            if !self.chunks.fill().await? {
                return if self.header.is_empty() { Ok(None) } else { Err(cut_short()) };
            }
            self.header.extend(self.chunks.take_up_to(HEADER_BYTES - self.header.len()));
        }
        let (tag, length) = (self.header[0], (&self.header[1..]).get_u32() as usize);
        while self.received_bytes < length {
            if !self.chunks.fill().await? {
                return Err(cut_short());
            }
            let piece = self.chunks.take_up_to(length - self.received_bytes);
            self.received_bytes += piece.len();
            self.pieces.push(piece);
        }
        self.header.clear();
        self.received_bytes = 0;
        let stream = match tag {
            STDOUT => Some(Stream::Stdout),
            STDERR => Some(Stream::Stderr),
            _ => None,
        };
        let frame = Frame { stream, pieces: std::mem::take(&mut self.pieces) };
        if tag == FAILURE { Err(frame.json::<Status>()?.into()) } else { Ok(Some(frame)) }
    }
}

fn cut_short() -> Error {
    Error::Disconnected("the answer is cut short".into())
}

/// A stream of values.
#[derive(Debug)]
pub struct Messages<T> {
    frames: FrameReader,
    message: PhantomData<fn() -> T>,
}

impl<T: DeserializeOwned> Messages<T> {
    pub(super) fn new(body: Incoming) -> Self {
        Messages { frames: FrameReader::new(body), message: PhantomData }
    }

    /// The next value, or `None` after the last. Cancel safe.
    pub async fn next(&mut self) -> Result<Option<T>, Error> {
        self.frames.next().await?.map(|frame| frame.json()).transpose()
    }
}

/// The answer of a call that first reports on the images that it pulls.
pub(super) async fn after_pulls<T: DeserializeOwned>(
    body: Incoming,
    mut on_pull: impl FnMut(&str, PullProgress),
) -> Result<T, Error> {
    let mut messages = Messages::new(body);
    loop {
        match messages.next().await?.ok_or_else(cut_short)? {
            Progressing::Pull { image, progress } => on_pull(&image, progress),
            Progressing::Done(answer) => return Ok(answer),
        }
    }
}

/// What pods wrote.
#[derive(Debug)]
pub struct Logs {
    frames: FrameReader,
    ready: VecDeque<Output>,
}

impl Logs {
    pub(super) fn new(body: Incoming) -> Self {
        Logs { frames: FrameReader::new(body), ready: VecDeque::new() }
    }

    /// The next bytes, which may end inside a line or a character. Cancel safe.
    pub async fn next(&mut self) -> Result<Option<Output>, Error> {
        while self.ready.is_empty() {
            let Some(frame) = self.frames.next().await? else { break };
            self.ready.extend(frame.into_outputs());
        }
        Ok(self.ready.pop_front())
    }
}

/// The events of followed jobs.
#[derive(Debug)]
pub struct Updates {
    frames: FrameReader,
    /// The bytes of the output events in the message that is yet to come.
    outputs: Vec<Frame>,
}

impl Updates {
    pub(super) fn new(body: Incoming) -> Self {
        Updates { frames: FrameReader::new(body), outputs: Vec::new() }
    }

    /// The next updates, or `None` once every job has had its last event. Cancel safe.
    ///
    /// Events come whole and with their cursor, or not at all. So after
    /// [`Error::Disconnected`], following again from the last cursors gives each byte once.
    pub async fn next(&mut self) -> Result<Option<Vec<Update>>, Error> {
        let mut updates: Vec<Update> = loop {
            match self.frames.next().await? {
                None => return Ok(None),
                Some(frame) if frame.stream.is_some() => self.outputs.push(frame),
                Some(frame) => break frame.json()?,
            }
        };
        let mut outputs = self.outputs.drain(..);
        for update in &mut updates {
            for event in std::mem::take(&mut update.events) {
                if let JobEvent::Output(_) = event {
                    let frame = outputs.next().ok_or_else(cut_short)?;
                    update.events.extend(frame.into_outputs().map(JobEvent::Output));
                } else {
                    update.events.push(event);
                }
            }
        }
        Ok(Some(updates))
    }
}

/// The changes to some objects.
#[derive(Debug)]
pub struct Watch<T> {
    chunks: Chunks,
    line: Vec<u8>,
    object: PhantomData<fn() -> T>,
}

impl<T: DeserializeOwned> Watch<T> {
    pub(super) fn new(body: Incoming) -> Self {
        Watch { chunks: Chunks::new(body), line: Vec::new(), object: PhantomData }
    }

    /// The next change, or `None` if the watch has ended. Cancel safe.
    pub async fn next(&mut self) -> Result<Option<WatchEvent<T>>, Error> {
        while self.line.last() != Some(&b'\n') {
            if !self.chunks.fill().await? {
                return Ok(None);
            }
            let end = self.chunks.rest.iter().position(|&byte| byte == b'\n');
            self.line.extend(self.chunks.take_up_to(end.map_or(usize::MAX, |end| end + 1)));
        }
        let line = std::mem::take(&mut self.line);
        let WatchEvent::<&RawValue> { kind, object } = serde_json::from_slice(&line)?;
        if kind == WatchKind::Error {
            return Err(serde_json::from_str::<Status>(object.get())?.into());
        }
        Ok(Some(WatchEvent { kind, object: serde_json::from_str(object.get())? }))
    }
}
