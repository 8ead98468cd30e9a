//! `wasi:io`: streams over files and output, and waiting.
//!
//! Every stream is always ready. Output's backpressure is applied at the guest's next host call.

use std::sync::Arc;
use std::time::Duration;

use rustix::io::Errno;
use rustix::time::ClockId;
use wasmtime::component::Resource;
use wasmtime::{Result, format_err};
use wasmtime_wasi::p2::bindings::io::{error, poll, streams};
use wasmtime_wasi::p2::{DynInputStream, DynOutputStream, DynPollable, StreamError, StreamResult};

use super::State;
use crate::Stream;
use crate::failure::{Failure, Outcome};
use crate::fs::{File, Position};
use crate::fuel::price;
use crate::guest::{PIECE_BYTES, now};

#[derive(Clone)]
pub(super) enum Reader {
    Stdin,
    File { file: Arc<File>, offset: u64 },
}

#[derive(Clone)]
pub(super) enum Writer {
    Output(Stream),
    File { file: Arc<File>, position: Position },
}

/// A pollable: the reading of the monotonic clock from which it is ready.
pub(super) struct ReadyAt(pub Duration);

impl From<Failure> for StreamError {
    fn from(failure: Failure) -> Self {
        match failure {
            Failure::Errno(errno) => Self::LastOperationFailed(errno.into()),
            Failure::Halt(halt) => Self::Trap(halt.into()),
        }
    }
}

impl State {
    /// Reads up to one piece.
    pub(super) fn read_piece(&mut self, file: &File, length: u64, offset: u64) -> Outcome<Vec<u8>> {
        let mut piece = vec![0; length.try_into().unwrap_or(PIECE_BYTES).min(PIECE_BYTES)];
        let count = self.guest.fs.read(file, &mut piece, offset)?;
        piece.truncate(count);
        Ok(piece)
    }

    fn read_stream(
        &mut self,
        stream: &Resource<DynInputStream>,
        length: u64,
    ) -> StreamResult<Vec<u8>> {
        let (file, start) = match self.get::<Reader>(stream).map_err(StreamError::Trap)?.clone() {
            Reader::Stdin => (self.stdin.clone().ok_or(StreamError::Closed)?, self.stdin_offset),
            Reader::File { file, offset } => (file, offset),
        };
        let piece = self.read_piece(&file, length, start)?;
        let end = start.saturating_add(piece.len() as u64);
        match self.get(stream).map_err(StreamError::Trap)? {
            Reader::Stdin => self.stdin_offset = end,
            Reader::File { offset, .. } => *offset = end,
        }
        if piece.is_empty() && length > 0 { Err(StreamError::Closed) } else { Ok(piece) }
    }

    fn write_stream(
        &mut self,
        stream: &Resource<DynOutputStream>,
        piece: &[u8],
    ) -> StreamResult<()> {
        check_permitted(piece.len() as u64)?;
        match self.get::<Writer>(stream).map_err(StreamError::Trap)?.clone() {
            Writer::Output(output) => {
                self.guest.must_wait_for_output = true;
                self.guest.print(output, piece).map_err(Failure::Halt)?;
            }
            Writer::File { file, position } => {
                let end = self.guest.fs.write(&file, piece, position)?;
                if let Position::At(_) = position {
                    let moved_on = Writer::File { file, position: Position::At(end) };
                    *self.get(stream).map_err(StreamError::Trap)? = moved_on;
                }
            }
        }
        Ok(())
    }

    /// Sleeps until the monotonic clock reads `instant`, and gives a reading no earlier than that.
    async fn sleep_until(&mut self, instant: Duration) -> Result<Duration> {
        let present = now(ClockId::Monotonic);
        if instant > present {
            self.guest.meter.sleep(instant - present).await?;
        }
        Ok(present.max(instant))
    }
}

/// The length of a write, if `check-write` allows it.
fn check_permitted(length: u64) -> StreamResult<usize> {
    let length = usize::try_from(length).ok().filter(|&length| length <= PIECE_BYTES);
    length.ok_or_else(|| StreamError::trap("it wrote more than check-write permits"))
}

impl error::Host for State {}

impl error::HostError for State {
    fn to_debug_string(&mut self, error: Resource<error::Error>) -> Result<String> {
        Ok(self.get::<Errno>(&error)?.kind().to_string())
    }

    fn drop(&mut self, error: Resource<error::Error>) -> Result<()> {
        self.remove::<Errno>(&error)
    }
}

impl poll::Host for State {
    async fn poll(&mut self, pollables: Vec<Resource<DynPollable>>) -> Result<Vec<u32>> {
        self.guest.meter.charge_each(pollables.len(), price::ELEMENT);
        let instants = (pollables.into_iter())
            .map(|pollable| Ok(self.get::<ReadyAt>(&pollable)?.0))
            .collect::<Result<Vec<_>>>()?;
        let first = instants.iter().min().ok_or_else(|| format_err!("it polled an empty list"))?;
        let present = self.sleep_until(*first).await?;
        Ok((0..).zip(instants).filter(|(_, at)| *at <= present).map(|(index, _)| index).collect())
    }
}

impl poll::HostPollable for State {
    async fn ready(&mut self, pollable: Resource<DynPollable>) -> Result<bool> {
        Ok(self.get::<ReadyAt>(&pollable)?.0 <= now(ClockId::Monotonic))
    }

    async fn block(&mut self, pollable: Resource<DynPollable>) -> Result<()> {
        let instant = self.get::<ReadyAt>(&pollable)?.0;
        self.sleep_until(instant).await.map(drop)
    }

    fn drop(&mut self, pollable: Resource<DynPollable>) -> Result<()> {
        self.remove::<ReadyAt>(&pollable)
    }
}

impl streams::Host for State {
    fn convert_stream_error(&mut self, error: StreamError) -> Result<streams::StreamError> {
        match error {
            StreamError::Closed => Ok(streams::StreamError::Closed),
            StreamError::LastOperationFailed(error) => {
                let errno: Errno = error.downcast()?;
                Ok(streams::StreamError::LastOperationFailed(self.insert(errno)?))
            }
            StreamError::Trap(error) => Err(error),
        }
    }
}

type Input = Resource<DynInputStream>;
type Output = Resource<DynOutputStream>;

impl streams::HostInputStream for State {
    fn read(&mut self, stream: Input, length: u64) -> StreamResult<Vec<u8>> {
        self.read_stream(&stream, length)
    }

    async fn blocking_read(&mut self, stream: Input, length: u64) -> StreamResult<Vec<u8>> {
        self.read_stream(&stream, length)
    }

    fn skip(&mut self, stream: Input, length: u64) -> StreamResult<u64> {
        Ok(self.read_stream(&stream, length)?.len() as u64)
    }

    async fn blocking_skip(&mut self, stream: Input, length: u64) -> StreamResult<u64> {
        self.skip(stream, length)
    }

    fn subscribe(&mut self, _: Input) -> Result<Resource<DynPollable>> {
        self.insert(ReadyAt(Duration::ZERO))
    }

    async fn drop(&mut self, stream: Input) -> Result<()> {
        self.remove::<Reader>(&stream)
    }
}

impl streams::HostOutputStream for State {
    fn check_write(&mut self, _: Output) -> StreamResult<u64> {
        Ok(PIECE_BYTES as u64)
    }

    fn write(&mut self, stream: Output, bytes: Vec<u8>) -> StreamResult<()> {
        self.write_stream(&stream, &bytes)
    }

    async fn blocking_write_and_flush(
        &mut self,
        stream: Output,
        bytes: Vec<u8>,
    ) -> StreamResult<()> {
        self.write_stream(&stream, &bytes)
    }

    fn write_zeroes(&mut self, stream: Output, length: u64) -> StreamResult<()> {
        self.write_stream(&stream, &vec![0; check_permitted(length)?])
    }

    async fn blocking_write_zeroes_and_flush(
        &mut self,
        stream: Output,
        length: u64,
    ) -> StreamResult<()> {
        self.write_zeroes(stream, length)
    }

    fn flush(&mut self, _: Output) -> StreamResult<()> {
        Ok(())
    }

    async fn blocking_flush(&mut self, _: Output) -> StreamResult<()> {
        Ok(())
    }

    fn splice(&mut self, to: Output, from: Input, length: u64) -> StreamResult<u64> {
        let piece = self.read_stream(&from, length)?;
        self.write_stream(&to, &piece)?;
        Ok(piece.len() as u64)
    }

    async fn blocking_splice(&mut self, to: Output, from: Input, length: u64) -> StreamResult<u64> {
        self.splice(to, from, length)
    }

    fn subscribe(&mut self, _: Output) -> Result<Resource<DynPollable>> {
        self.insert(ReadyAt(Duration::ZERO))
    }

    async fn drop(&mut self, stream: Output) -> Result<()> {
        self.remove::<Writer>(&stream)
    }
}
