//! Containers' output on disk, within limits.
//!
//! Each start of a container writes a series of segments, `CONTAINER-START-SEGMENT.log`, of which
//! the last two are kept, for its last two starts. A segment is a series of [frames](frame).

mod frame;
mod read;

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io::{self, Write};
use std::path::PathBuf;
use std::sync::{Arc, Mutex, Weak};

use jiff::Timestamp;
use runner_executor::{ContainerIndex, Output};
use tokio::sync::watch;

pub(crate) use self::read::{Options, Reader};
use crate::{lock, unblock};

/// A segment that has reached this size is followed by a new one.
const SEGMENT_BYTES: u64 = 10 << 20;
const SEGMENTS_KEPT: u64 = 2;
const STARTS_KEPT: u64 = 2;
/// Past this total, the logs of the pods that finished first are dropped.
const FINISHED_BYTES_MAX: u64 = 4 << 30;

/// One start of one container.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Start {
    container: ContainerIndex,
    number: u64,
}

/// How far the log of a [`Start`] has come.
#[derive(Clone, Copy, Default)]
struct Extent {
    /// The last segment, and its size.
    segment: u64,
    segment_bytes: u64,
    /// Whether more may come.
    is_open: bool,
}

impl Extent {
    fn first_segment(self) -> u64 {
        self.segment.saturating_sub(SEGMENTS_KEPT - 1)
    }
}

/// The logs of one pod. One task writes them, and any number read.
pub(crate) struct PodLogs {
    folder: PathBuf,
    extents: watch::Sender<BTreeMap<Start, Extent>>,
}

impl PodLogs {
    /// Finds what an earlier process left in `folder`, which need not exist.
    pub async fn open(folder: PathBuf) -> Arc<Self> {
        unblock(move || {
            let mut extents = BTreeMap::<Start, Extent>::new();
            for file in folder.read_dir().into_iter().flatten().flatten() {
                let Some((start, segment)) = parse_file_name(&file.file_name().to_string_lossy())
                else {
                    continue;
                };
                let extent = extents.entry(start).or_default();
                if segment >= extent.segment {
                    *extent = Extent {
                        segment,
                        segment_bytes: file.metadata().map_or(0, |it| it.len()),
                        is_open: false,
                    };
                }
            }
            Arc::new(Self { folder, extents: watch::Sender::new(extents) })
        })
        .await
    }

    /// The last start of a container, or the one that many before it, if it is kept.
    pub fn start(&self, container: ContainerIndex, back: usize) -> Option<Start> {
        self.extents.borrow().keys().rev().filter(|it| it.container == container).nth(back).copied()
    }

    /// Begins the log of a container's next start, unless it has been begun.
    pub async fn begin(self: &Arc<Self>, container: ContainerIndex) {
        if self.open_start(container).is_some() {
            return;
        }
        let start =
            Start { container, number: self.start(container, 0).map_or(0, |last| last.number + 1) };
        let logs = self.clone();
        unblock(move || {
            // It marks the start for a later process. Writing will tell if the disk is at fault.
            let _ =
                fs::create_dir_all(&logs.folder).and_then(|()| File::create(logs.file(start, 0)));
            logs.extents.send_modify(|all| {
                _ = all.insert(start, Extent { is_open: true, ..Extent::default() })
            });
            if let Some(number) = start.number.checked_sub(STARTS_KEPT) {
                logs.remove(Start { container, number });
            }
        })
        .await;
    }

    /// After an error, this start's log is ended, and takes nothing more.
    pub async fn append(
        self: &Arc<Self>,
        container: ContainerIndex,
        output: Output,
    ) -> io::Result<()> {
        let Some((start, extent)) = self.open_start(container).filter(|_| !output.is_empty())
        else {
            return Ok(());
        };
        let logs = self.clone();
        let written = unblock(move || logs.write(start, extent, &output)).await;
        written.inspect_err(|_| self.end(container))
    }

    pub fn end(&self, container: ContainerIndex) {
        self.end_if(|start| start.container == container);
    }

    pub fn end_all(&self) {
        self.end_if(|_| true);
    }

    fn end_if(&self, applies: impl Fn(&Start) -> bool) {
        self.extents.send_modify(|all| {
            all.iter_mut().for_each(|(start, extent)| extent.is_open &= !applies(start))
        });
    }

    fn open_start(&self, container: ContainerIndex) -> Option<(Start, Extent)> {
        let start = self.start(container, 0)?;
        self.extent(start).filter(|extent| extent.is_open).map(|extent| (start, extent))
    }

    fn extent(&self, start: Start) -> Option<Extent> {
        self.extents.borrow().get(&start).copied()
    }

    fn write(&self, start: Start, before: Extent, output: &Output) -> io::Result<()> {
        let mut extent = before;
        if extent.segment_bytes >= SEGMENT_BYTES {
            (extent.segment, extent.segment_bytes) = (extent.segment + 1, 0);
        }
        let frames = frame::encode(Timestamp::now(), [&output.stdout, &output.stderr]);
        File::options()
            .append(true)
            .create(true)
            .open(self.file(start, extent.segment))?
            .write_all(&frames)?;
        extent.segment_bytes += frames.len() as u64;
        self.extents.send_modify(|all| _ = all.insert(start, extent));
        (before.first_segment()..extent.first_segment())
            .try_for_each(|old| fs::remove_file(self.file(start, old)))
    }

    /// Blocks.
    fn remove(&self, start: Start) {
        let Some(extent) = self.extent(start) else { return };
        self.extents.send_modify(|all| _ = all.remove(&start));
        for segment in extent.first_segment()..=extent.segment {
            let _ = fs::remove_file(self.file(start, segment));
        }
    }

    /// About what is on disk.
    fn bytes(&self) -> u64 {
        let size =
            |it: &Extent| (it.segment - it.first_segment()) * SEGMENT_BYTES + it.segment_bytes;
        self.extents.borrow().values().map(size).sum()
    }

    fn file(&self, Start { container, number }: Start, segment: u64) -> PathBuf {
        self.folder.join(format!("{container}-{number}-{segment}.log"))
    }
}

fn parse_file_name(name: &str) -> Option<(Start, u64)> {
    let (container, rest) = name.strip_suffix(".log")?.split_once('-')?;
    let (number, segment) = rest.split_once('-')?;
    Some((
        Start { container: container.parse().ok()?, number: number.parse().ok()? },
        segment.parse().ok()?,
    ))
}

/// Bounds the logs of finished pods, which a cluster may keep by the thousand.
pub(crate) struct Retention {
    bytes_max: u64,
    /// In the order of finishing, with their sizes.
    finished: Mutex<Vec<(Weak<PodLogs>, u64)>>,
}

impl Default for Retention {
    fn default() -> Self {
        Self { bytes_max: FINISHED_BYTES_MAX, finished: Mutex::default() }
    }
}

impl Retention {
    /// Counts the logs of a pod that has finished, and makes room for them.
    pub async fn keep(&self, logs: &Arc<PodLogs>) {
        for logs in self.surplus_after(logs) {
            let starts: Vec<Start> = logs.extents.borrow().keys().copied().collect();
            unblock(move || starts.into_iter().for_each(|start| logs.remove(start))).await;
        }
    }

    fn surplus_after(&self, logs: &Arc<PodLogs>) -> Vec<Arc<PodLogs>> {
        let mut finished = lock(&self.finished);
        finished.retain(|(logs, _)| logs.strong_count() > 0);
        finished.push((Arc::downgrade(logs), logs.bytes()));
        let mut total = 0;
        let last_over = finished.iter().rposition(|(_, bytes)| {
            total += bytes;
            total > self.bytes_max
        });
        finished
            .drain(..last_over.map_or(0, |it| it + 1))
            .filter_map(|(logs, _)| logs.upgrade())
            .collect()
    }
}

#[cfg(test)]
mod tests;
