//! Messages as frames on a pipe.
//!
//! A frame is three little-endian `u32` lengths, then the message in postcard without its output,
//! then stdout, then stderr. Large output thus passes from buffer to pipe to buffer uncopied.

use std::collections::VecDeque;
use std::io::{self, IoSlice};
use std::mem;
use std::os::fd::OwnedFd;
use std::pin::Pin;
use std::task::{Context, Poll, ready};

use bytes::{Buf, Bytes, BytesMut};
use serde::Serialize;
use serde::de::DeserializeOwned;
use tokio::io::Interest;
use tokio::io::unix::AsyncFd;
use tokio::net::unix::pipe;

use crate::message::{Command, Output, Report};
use crate::platform;

const HEADER_BYTES: usize = 12;
/// Shorter output is copied: cheaper than sharing, and it keeps no large buffer alive.
const COPY_BYTES_MAX: usize = 4 << 10;
/// The least room that a read is given.
const READ_BYTES_MIN: usize = 16 << 10;
const SLICES_MAX: usize = 16;

/// What a frame carries.
pub(super) trait Message: Serialize + DeserializeOwned {
    /// A longer frame is refused before it is read.
    const FRAME_BYTES_MAX: u64 = u32::MAX as u64;

    fn output(&mut self) -> Option<&mut Output> {
        None
    }
}

impl Message for Command {}

impl Message for Report {
    const FRAME_BYTES_MAX: u64 = 1 << 20;

    fn output(&mut self) -> Option<&mut Output> {
        self.output_mut()
    }
}

/// The reading end.
pub(super) struct Reader {
    pipe: pipe::Receiver,
    frames: Decoder,
}

impl Reader {
    pub fn new(pipe: OwnedFd) -> io::Result<Self> {
        Ok(Self { pipe: pipe::Receiver::from_owned_fd(pipe)?, frames: Decoder::default() })
    }

    /// Reads once. The other end's closing is an error.
    pub fn poll_fill(&mut self, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        self.frames.make_room();
        match ready!(tokio_util::io::poll_read_buf(
            Pin::new(&mut self.pipe),
            cx,
            &mut self.frames.buffer
        ))? {
            0 => Poll::Ready(Err(io::ErrorKind::UnexpectedEof.into())),
            _ => Poll::Ready(Ok(())),
        }
    }

    /// The next message among those read.
    pub fn next<M: Message>(&mut self) -> io::Result<Option<M>> {
        self.frames.next()
    }

    /// Whether the other end has written something that was not read yet.
    pub fn is_behind(&self) -> bool {
        rustix::io::ioctl_fionread(&self.pipe).is_ok_and(|bytes| bytes > 0)
    }
}

#[derive(Default)]
struct Decoder {
    buffer: BytesMut,
    /// What the frame at the front of `buffer` still lacks.
    missing_bytes: usize,
}

impl Decoder {
    fn make_room(&mut self) {
        // The rest of a large frame gets little spare room, as what follows it there is copied again.
        self.buffer.reserve(if self.missing_bytes > 0 {
            self.missing_bytes + HEADER_BYTES
        } else {
            READ_BYTES_MIN
        });
    }

    fn next<M: Message>(&mut self) -> io::Result<Option<M>> {
        self.missing_bytes = 0;
        let Some(mut header) = self.buffer.get(..HEADER_BYTES) else { return Ok(None) };
        let lengths = [(); 3].map(|()| header.get_u32_le());
        if lengths.into_iter().map(u64::from).sum::<u64>() > M::FRAME_BYTES_MAX {
            return Err(malformed("a frame is too long"));
        }
        let [message_bytes, stdout_bytes, stderr_bytes] = lengths.map(|length| length as usize);
        let frame_bytes = HEADER_BYTES + message_bytes + stdout_bytes + stderr_bytes;
        if self.buffer.len() < frame_bytes {
            self.missing_bytes = frame_bytes - self.buffer.len();
            return Ok(None);
        }
        let mut message: M = postcard::from_bytes(&self.buffer[HEADER_BYTES..][..message_bytes])
            .map_err(malformed)?;
        self.buffer.advance(HEADER_BYTES + message_bytes);
        let output = Output { stdout: self.take(stdout_bytes), stderr: self.take(stderr_bytes) };
        if let Some(place) = message.output() {
            *place = output;
        }
        Ok(Some(message))
    }

    fn take(&mut self, length: usize) -> Bytes {
        if length > COPY_BYTES_MAX {
            return self.buffer.split_to(length).freeze();
        }
        let copy = Bytes::copy_from_slice(&self.buffer[..length]);
        self.buffer.advance(length);
        copy
    }
}

pub(super) fn malformed(cause: impl Into<Box<dyn std::error::Error + Send + Sync>>) -> io::Error {
    io::Error::new(io::ErrorKind::InvalidData, cause)
}

/// Frames that are not written yet: all of `chunks`, then `tail`.
#[derive(Default)]
struct Encoder {
    chunks: VecDeque<Bytes>,
    tail: Vec<u8>,
}

impl Encoder {
    fn push<M: Message>(&mut self, mut message: M) {
        let output = message.output().map(mem::take).unwrap_or_default();
        let start = self.tail.len();
        self.tail.extend([0; HEADER_BYTES]);
        self.tail = postcard::to_extend(&message, mem::take(&mut self.tail))
            .expect("messages are plain data");
        let lengths =
            [self.tail.len() - start - HEADER_BYTES, output.stdout.len(), output.stderr.len()];
        for (place, length) in self.tail[start..].chunks_exact_mut(4).zip(lengths) {
            place.copy_from_slice(
                &u32::try_from(length).expect("messages are below 4 GiB").to_le_bytes(),
            );
        }
        for stream in [output.stdout, output.stderr] {
            if stream.len() > COPY_BYTES_MAX {
                self.seal_tail();
                self.chunks.push_back(stream);
            } else {
                self.tail.extend_from_slice(&stream);
            }
        }
    }

    fn seal_tail(&mut self) {
        if !self.tail.is_empty() {
            self.chunks.push_back(mem::take(&mut self.tail).into());
        }
    }

    fn is_empty(&self) -> bool {
        self.chunks.is_empty() && self.tail.is_empty()
    }

    fn write_all(&mut self, pipe: &OwnedFd) -> io::Result<()> {
        while !self.is_empty() {
            let mut slices = [IoSlice::new(&[]); SLICES_MAX];
            let parts = self.chunks.iter().map(|chunk| &chunk[..]).chain([&self.tail[..]]);
            let count = slices
                .iter_mut()
                .zip(parts)
                .map(|(slice, part)| *slice = IoSlice::new(part))
                .count();
            let written = rustix::io::retry_on_intr(|| rustix::io::writev(pipe, &slices[..count]))?;
            self.advance(written);
        }
        Ok(())
    }

    fn advance(&mut self, mut bytes: usize) {
        while let Some(chunk) = self.chunks.front_mut() {
            if bytes < chunk.len() {
                return chunk.advance(bytes);
            }
            bytes -= chunk.len();
            self.chunks.pop_front();
        }
        if bytes == self.tail.len() {
            self.tail.clear();
        } else if bytes > 0 {
            self.seal_tail();
            self.advance(bytes);
        }
    }
}

/// The writing end.
pub(super) struct Writer {
    pipe: AsyncFd<OwnedFd>,
    frames: Encoder,
    widened: bool,
}

impl Writer {
    pub fn new(pipe: OwnedFd) -> io::Result<Self> {
        rustix::io::ioctl_fionbio(&pipe, true)?;
        // SAFETY: an `OwnedFd` keeps one open descriptor, and it is never swapped for another.
        let pipe = unsafe { AsyncFd::register_with_interest(pipe, Interest::WRITABLE) }?;
        Ok(Self { pipe, frames: Encoder::default(), widened: false })
    }

    pub fn push<M: Message>(&mut self, message: M) {
        self.frames.push(message);
    }

    /// Writes what the pipe takes now, and tells whether that was all.
    pub fn try_flush(&mut self) -> bool {
        self.frames.write_all(self.pipe.get_ref()).is_ok()
    }

    pub fn poll_flush(&mut self, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        while !self.frames.is_empty() {
            let mut readiness = ready!(self.pipe.poll_write_ready(cx))?;
            match readiness.try_io(|pipe| self.frames.write_all(pipe.get_ref())) {
                Ok(result) => result?,
                // Only now, because the kernel rations large pipes.
                Err(_full) if !mem::replace(&mut self.widened, true) => {
                    platform::widen_pipe(self.pipe.get_ref())
                }
                Err(_full) => {}
            }
        }
        Poll::Ready(Ok(()))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn output(stdout_bytes: usize, stderr_bytes: usize) -> Output {
        let filled = |bytes: usize| (0..=250u8).cycle().take(bytes).collect();
        Output { stdout: filled(stdout_bytes), stderr: filled(stderr_bytes) }
    }

    #[test]
    fn frames_survive_being_cut_anywhere() {
        let sent = [
            output(0, 0),
            output(3, 70_000),
            output(5_000, 2),
            output(9, 9),
            output(80_000, 80_000),
        ];
        for step in [1, 11, 4_097, 1 << 20] {
            let (mut encoder, mut decoder, mut received) =
                (Encoder::default(), Decoder::default(), Vec::new());
            for output in sent.clone() {
                encoder.push(Report::Output { group: 1, pod: 2, container: 0, output });
            }
            while !encoder.is_empty() {
                let front = encoder.chunks.front().map_or(&encoder.tail[..], |chunk| &chunk[..]);
                let piece = &front[..step.min(front.len())];
                decoder.buffer.extend_from_slice(piece);
                encoder.advance(piece.len());
                while let Some(mut report) = decoder.next::<Report>().unwrap() {
                    received.push(report.output_mut().unwrap().clone());
                }
            }
            assert!(received == sent, "in steps of {step}");
        }
    }

    #[test]
    fn a_report_that_is_too_long_or_not_a_report_is_refused() {
        let too_long = [[0; 4], [0xff; 4], [0xff; 4]].concat();
        let unknown = [&[1, 0, 0, 0][..], &[0; 8], &[99]].concat();
        for bytes in [too_long, unknown] {
            let mut decoder = Decoder { buffer: bytes[..].into(), missing_bytes: 0 };
            assert_eq!(decoder.next::<Report>().unwrap_err().kind(), io::ErrorKind::InvalidData);
        }
    }
}
