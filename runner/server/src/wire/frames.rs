//! The framing of our own streams: a tag byte, a big-endian `u32` length, and that many bytes.
//!
//! Pods' output travels raw, so that it is neither encoded nor copied.

use bytes::{BufMut, Bytes};
use runner_engine::{Output, Stream};
use serde::Serialize;

use super::Status;

pub(crate) const CONTENT_TYPE: &str = "application/vnd.wasm.runner.frames";

pub(crate) const HEADER_BYTES: usize = 5;

/// A JSON message.
pub(crate) const MESSAGE: u8 = 0;
pub(crate) const STDOUT: u8 = 1;
pub(crate) const STDERR: u8 = 2;
/// A `Status`, after which the stream ends.
pub(crate) const FAILURE: u8 = 3;

/// Output below this size is cheaper to copy than to write on its own.
const COPY_BYTES_MAX: usize = 4 << 10;

/// Frames on their way out.
#[derive(Default)]
pub(crate) struct Frames {
    chunks: Vec<Bytes>,
    open: Vec<u8>,
}

impl Frames {
    pub fn of_message(message: &impl Serialize) -> Vec<Bytes> {
        Frames::default().finish_with(message)
    }

    pub fn of_failure(status: &Status) -> Vec<Bytes> {
        let mut frames = Frames::default();
        frames.json(FAILURE, status);
        frames.finish()
    }

    pub fn output(&mut self, Output { stream, bytes }: Output) {
        let tag = if stream == Stream::Stdout { STDOUT } else { STDERR };
        self.open.put_slice(&header(tag, bytes.len()));
        if bytes.len() <= COPY_BYTES_MAX {
            self.open.put_slice(&bytes);
        } else {
            self.chunks.extend([std::mem::take(&mut self.open).into(), bytes]);
        }
    }

    pub fn finish_with(mut self, message: &impl Serialize) -> Vec<Bytes> {
        self.json(MESSAGE, message);
        self.finish()
    }

    pub fn finish(mut self) -> Vec<Bytes> {
        if !self.open.is_empty() {
            self.chunks.push(self.open.into());
        }
        self.chunks
    }

    fn json(&mut self, tag: u8, value: &impl Serialize) {
        let start = self.open.len();
        self.open.put_bytes(0, HEADER_BYTES);
        if let Err(error) = serde_json::to_writer(&mut self.open, value) {
            self.open.truncate(start);
            return self.json(FAILURE, &Status::internal(error));
        }
        let header = header(tag, self.open.len() - start - HEADER_BYTES);
        self.open[start..][..HEADER_BYTES].copy_from_slice(&header);
    }
}

fn header(tag: u8, length: usize) -> [u8; HEADER_BYTES] {
    let length = u32::try_from(length).expect("the engine's limits keep a frame far below 4 GiB");
    let [a, b, c, d] = length.to_be_bytes();
    [tag, a, b, c, d]
}
