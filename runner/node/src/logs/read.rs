//! Reads one start's log in pieces, as `kubectl logs` asks for it.

use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom};
use std::sync::Arc;

use jiff::Timestamp;

use super::{Extent, PodLogs, Start, frame};
use crate::unblock;

const READ_BYTES_MAX: u64 = 4 * frame::FRAME_BYTES_MAX;
const DROPPED_NOTE: &[u8] =
    b"[runner: earlier output was dropped, as the node keeps only the end of a long log]\n";

#[derive(Clone, Copy, Default)]
pub(crate) struct Options {
    pub follow: bool,
    pub tail_lines: Option<u64>,
    pub since: Option<Timestamp>,
    pub timestamps: bool,
    pub limit_bytes: Option<u64>,
}

/// Memory stays bounded however long the log or its lines are.
pub(crate) struct Reader {
    logs: Arc<PodLogs>,
    start: Start,
    options: Options,
    segment: u64,
    offset: u64,
    /// The segment and offset at which the log ended when it was asked for.
    end: (u64, u64),
    lines_to_skip: u64,
    is_in_line: bool,
}

impl Reader {
    pub async fn new(logs: Arc<PodLogs>, start: Start, options: Options) -> io::Result<Self> {
        let extent = logs.extent(start).unwrap_or_default();
        let (first, end) = (extent.first_segment(), (extent.segment, extent.segment_bytes));
        let from = |segment, options| Self {
            logs: logs.clone(),
            start,
            options,
            segment,
            offset: 0,
            end,
            lines_to_skip: 0,
            is_in_line: false,
        };
        let Some(tail_lines) = options.tail_lines else { return Ok(from(0, options)) };
        let (mut counter, mut lines) = (from(first, Options::default()), 0);
        while let Some(piece) = counter.next().await? {
            lines += piece.iter().filter(|&&byte| byte == b'\n').count() as u64;
        }
        Ok(match (lines + u64::from(counter.is_in_line)).checked_sub(tail_lines) {
            Some(lines_to_skip) => Self { lines_to_skip, ..from(first, options) },
            None => from(0, options),
        })
    }

    /// The next piece, which is never empty, or `None` at the end.
    pub async fn next(&mut self) -> io::Result<Option<Vec<u8>>> {
        let mut changes = self.logs.extents.subscribe();
        while self.options.limit_bytes != Some(0)
            && (self.options.follow || (self.segment, self.offset) < self.end)
        {
            let Some(extent) = changes.borrow_and_update().get(&self.start).copied() else { break };
            match self.read(extent).await? {
                Some(piece) if piece.is_empty() => {}
                Some(piece) => return Ok(Some(self.within_limit(piece))),
                None if self.options.follow && extent.is_open => _ = changes.changed().await,
                None => break,
            }
        }
        Ok(None)
    }

    /// Moves on towards the end of `extent`, and gives what is wanted of what it passed.
    async fn read(&mut self, extent: Extent) -> io::Result<Option<Vec<u8>>> {
        if self.segment < extent.first_segment() {
            (self.segment, self.offset, self.lines_to_skip) = (extent.first_segment(), 0, 0);
            let line_end: &[u8] = if std::mem::take(&mut self.is_in_line) { b"\n" } else { b"" };
            return Ok(Some([line_end, DROPPED_NOTE].concat()));
        }
        let (path, offset, is_last) =
            (self.logs.file(self.start, self.segment), self.offset, self.segment >= extent.segment);
        let length = if is_last {
            extent.segment_bytes.saturating_sub(offset).min(READ_BYTES_MAX)
        } else {
            READ_BYTES_MAX
        };
        let read = unblock(move || {
            let (mut file, mut bytes) = (File::open(path)?, Vec::new());
            file.seek(SeekFrom::Start(offset))?;
            file.take(length).read_to_end(&mut bytes).map(|_| bytes)
        });
        let bytes = match read.await {
            // The writer has just dropped it, which the next extent will show.
            Err(_)
                if self
                    .logs
                    .extent(self.start)
                    .is_none_or(|now| now.first_segment() > self.segment) =>
            {
                return Ok(Some(Vec::new()));
            }
            other => other?,
        };
        let (mut rest, mut piece) = (&bytes[..], Vec::new());
        while let Some((time, text)) = frame::take(&mut rest) {
            self.select(time, text, &mut piece);
        }
        match bytes.len() - rest.len() {
            0 if is_last => return Ok(None),
            0 => (self.segment, self.offset) = (self.segment + 1, 0),
            taken => self.offset += taken as u64,
        }
        Ok(Some(piece))
    }

    fn select(&mut self, time: Timestamp, text: &[u8], piece: &mut Vec<u8>) {
        let stamp = if self.options.timestamps { format!("{time:.9} ") } else { String::new() };
        for line in text.split_inclusive(|&byte| byte == b'\n') {
            let is_whole = line.ends_with(b"\n");
            if self.lines_to_skip > 0 {
                self.lines_to_skip -= u64::from(is_whole);
            } else if self.options.since.is_none_or(|since| time >= since) {
                if !std::mem::replace(&mut self.is_in_line, !is_whole) {
                    piece.extend_from_slice(stamp.as_bytes());
                }
                piece.extend_from_slice(line);
            }
        }
    }

    fn within_limit(&mut self, mut piece: Vec<u8>) -> Vec<u8> {
        if let Some(left) = &mut self.options.limit_bytes {
            piece.truncate(usize::try_from(*left).unwrap_or(usize::MAX));
            *left -= piece.len() as u64;
        }
        piece
    }
}
