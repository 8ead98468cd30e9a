//! A store that lives and dies with its process.

use std::collections::BTreeMap;
use std::sync::{PoisonError, RwLock, RwLockReadGuard, RwLockWriteGuard};

use bytes::Bytes;

use crate::batch::PodRow;
use crate::{Batch, Extent, Log, PodRecord, RunId, Scan, Space, Store, StoreError};

/// What a pod costs beside its encoded record: a pointer, a place in the slot index, and the
/// allocator's share.
const POD_OVERHEAD_BYTES: usize = 64;

/// Logs grow by pages, so that a long one is never copied and never holds twice its size.
const PAGE_BYTES: usize = 64 << 10;

/// Records and logs in memory.
///
/// The bound is the size of its "disk": the store reports what is free of it, and the engine keeps
/// within that as it does on a real disk.
#[derive(Debug)]
pub struct MemoryStore {
    capacity_bytes: u64,
    contents: RwLock<Contents>,
}

#[derive(Debug, Default)]
struct Contents {
    documents: BTreeMap<String, Vec<u8>>,
    runs: BTreeMap<RunId, Run>,
    removed_runs: Vec<RunId>,
    used_bytes: usize,
}

#[derive(Debug, Default)]
struct Run {
    /// Encoded records by ordinal, which are a fifth of the size of decoded ones.
    pods: Vec<Box<[u8]>>,
    by_slot: BTreeMap<(u64, u64), usize>,
    unsuccessful: BTreeMap<u64, usize>,
    pages: Vec<Vec<u8>>,
    used_bytes: usize,
}

impl MemoryStore {
    /// An empty store that means to hold at most `capacity_bytes`.
    pub fn new(capacity_bytes: u64) -> Self {
        MemoryStore { capacity_bytes, contents: RwLock::default() }
    }

    fn write(&self) -> RwLockWriteGuard<'_, Contents> {
        self.contents.write().unwrap_or_else(PoisonError::into_inner)
    }

    fn read(&self) -> RwLockReadGuard<'_, Contents> {
        self.contents.read().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Run {
    /// Returns the bytes that the pod takes.
    fn add_pod(&mut self, pod: &PodRow, encoded: &[u8]) -> usize {
        let size = encoded.len() + POD_OVERHEAD_BYTES;
        self.by_slot.insert((pod.slot, pod.ordinal), self.pods.len());
        if !pod.succeeded {
            self.unsuccessful.insert(pod.ordinal, self.pods.len());
        }
        self.pods.push(encoded.into());
        self.used_bytes += size;
        size
    }

    fn append_log(&mut self, mut bytes: &[u8]) {
        self.used_bytes += bytes.len();
        while !bytes.is_empty() {
            if self.pages.last().is_none_or(|page| page.len() == PAGE_BYTES) {
                self.pages.push(Vec::new());
            }
            let page = self.pages.last_mut().expect("a page was just made");
            let (now, rest) = bytes.split_at(bytes.len().min(PAGE_BYTES - page.len()));
            page.reserve_exact(now.len());
            page.extend_from_slice(now);
            bytes = rest;
        }
    }

    fn scan(&self, scan: Scan) -> Box<dyn Iterator<Item = usize> + '_> {
        match scan {
            Scan::BySlot { slot, ordinal } => {
                Box::new(self.by_slot.range((slot, ordinal)..).map(|(_, place)| *place))
            }
            Scan::ByEnding { ordinal } => {
                Box::new(usize::try_from(ordinal).unwrap_or(usize::MAX)..self.pods.len())
            }
            Scan::Unsuccessful { ordinal } => {
                Box::new(self.unsuccessful.range(ordinal..).map(|(_, place)| *place))
            }
        }
    }
}

impl Store for MemoryStore {
    fn commit(&self, batch: &Batch) -> Result<(), StoreError> {
        let mut guard = self.write();
        let contents = &mut *guard;
        for (key, document) in &batch.documents {
            let old = match document {
                Some(body) => contents.documents.insert(key.clone(), body.clone()),
                None => contents.documents.remove(key),
            };
            contents.used_bytes += document.as_ref().map_or(0, Vec::len);
            contents.used_bytes -= old.map_or(0, |body| body.len());
        }
        for (pod, record) in batch.pods() {
            contents.used_bytes += contents.runs.entry(pod.run).or_default().add_pod(pod, record);
        }
        for (run, append) in &batch.logs {
            for piece in &append.pieces {
                contents.runs.entry(*run).or_default().append_log(piece);
                contents.used_bytes += piece.len();
            }
        }
        contents.removed_runs.extend(&batch.removed_runs);
        Ok(())
    }

    fn sweep(&self) -> Result<bool, StoreError> {
        let mut contents = self.write();
        while let Some(run) = contents.removed_runs.pop() {
            contents.used_bytes -= contents.runs.remove(&run).map_or(0, |run| run.used_bytes);
        }
        Ok(false)
    }

    fn document(&self, key: &str) -> Result<Option<Vec<u8>>, StoreError> {
        Ok(self.read().documents.get(key).cloned())
    }

    fn documents(&self, prefix: &str) -> Result<Vec<Vec<u8>>, StoreError> {
        let contents = self.read();
        let matching = contents.documents.iter().filter(|(key, _)| key.starts_with(prefix));
        Ok(matching.map(|(_, body)| body.clone()).collect())
    }

    fn pods(&self, run: RunId, scan: Scan, limit: usize) -> Result<Vec<PodRecord>, StoreError> {
        let contents = self.read();
        let Some(run) = contents.runs.get(&run) else { return Ok(Vec::new()) };
        let decode = |place: usize| {
            postcard::from_bytes(&run.pods[place]).expect("this store encoded the record")
        };
        Ok(run.scan(scan).take(limit).map(decode).collect())
    }

    fn log(&self, run: RunId) -> Result<Box<dyn Log + '_>, StoreError> {
        Ok(Box::new(MemoryLog { store: self, run }))
    }

    fn space(&self) -> Result<Space, StoreError> {
        let free_bytes = self.capacity_bytes.saturating_sub(self.read().used_bytes as u64);
        Ok(Space { capacity_bytes: self.capacity_bytes, free_bytes })
    }
}

struct MemoryLog<'a> {
    store: &'a MemoryStore,
    run: RunId,
}

impl Log for MemoryLog<'_> {
    fn read(&self, extent: Extent) -> Result<Bytes, StoreError> {
        let contents = self.store.read();
        let run = contents.runs.get(&self.run).ok_or(StoreError::Removed)?;
        let in_memory = |number| usize::try_from(number).expect("a committed extent is in memory");
        let (offset, len) = (in_memory(extent.offset), in_memory(extent.len));
        let mut bytes = Vec::with_capacity(len);
        while bytes.len() < len {
            let at = offset + bytes.len();
            let page = &run.pages[at / PAGE_BYTES][at % PAGE_BYTES..];
            assert!(!page.is_empty(), "the extent lies past the end of the log");
            bytes.extend_from_slice(&page[..page.len().min(len - bytes.len())]);
        }
        Ok(bytes.into())
    }
}
