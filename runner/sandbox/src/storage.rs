//! The budget for all that a pod writes.

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use cap_std::fs::Dir;

/// What each new file, folder or link costs, beyond its data.
pub(crate) const ENTRY_BYTES: u64 = 4096;

/// The part of that which is never given back, and what a rename costs. On ext4 a folder keeps the
/// room of every name that it has held.
pub(crate) const NAME_BYTES: u64 = 512;

/// How deep [`Storage::give_back_contents`] looks. What lies deeper stays counted.
const REFUND_DEPTH_MAX: u32 = 64;

/// A budget of bytes for logs, files and folder entries. Clones share it.
///
/// Containers that share scratch space must share one budget, since removing a file there gives
/// its bytes back.
#[derive(Debug, Clone)]
pub struct Storage(Arc<Budget>);

#[derive(Debug)]
struct Budget {
    limit_bytes: u64,
    used_bytes: AtomicU64,
    has_links: AtomicBool,
    open_files: Mutex<OpenFiles>,
}

impl Storage {
    /// A new budget, with nothing used.
    pub fn new(limit_bytes: u64) -> Self {
        Self(Arc::new(Budget {
            limit_bytes,
            used_bytes: 0.into(),
            has_links: false.into(),
            open_files: Mutex::default(),
        }))
    }

    /// The size of the budget.
    pub fn limit_bytes(&self) -> u64 {
        self.0.limit_bytes
    }

    /// How much of it is in use.
    pub fn used_bytes(&self) -> u64 {
        self.0.used_bytes.load(Relaxed)
    }

    /// Gives back what was paid for all that is in a scratch `folder`, which is about to be removed.
    /// It must hold no links, and no container may be using it.
    pub fn give_back_contents(&self, folder: &Dir) {
        self.give_back(contents_bytes(folder, REFUND_DEPTH_MAX));
    }

    /// Whether any container that shares this budget has made a symbolic link.
    pub(crate) fn has_links(&self) -> bool {
        self.0.has_links.load(Relaxed)
    }

    pub(crate) fn note_link(&self) {
        self.0.has_links.store(true, Relaxed);
    }

    /// Takes as much of `bytes` as is left, and returns that amount.
    pub(crate) fn take_up_to(&self, bytes: usize) -> usize {
        let granted =
            |used: u64| bytes.min((self.0.limit_bytes - used).try_into().unwrap_or(bytes));
        granted(self.0.used_bytes.update(Relaxed, Relaxed, |used| used + granted(used) as u64))
    }

    /// Takes all of `bytes` or nothing.
    pub(crate) fn take(&self, bytes: u64) -> bool {
        let fit = |used: u64| used.checked_add(bytes).filter(|&sum| sum <= self.0.limit_bytes);
        self.0.used_bytes.try_update(Relaxed, Relaxed, fit).is_ok()
    }

    /// Returns `bytes` that were taken.
    pub(crate) fn give_back(&self, bytes: u64) {
        self.0.used_bytes.update(Relaxed, Relaxed, |used| used.saturating_sub(bytes));
    }

    /// Held from measuring a file to changing it, so that two containers cannot race for a refund.
    pub(crate) fn lock(&self) -> MutexGuard<'_, OpenFiles> {
        self.0.open_files.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

fn contents_bytes(folder: &Dir, depth: u32) -> u64 {
    let entries = folder.entries().into_iter().flatten().map_while(Result::ok);
    let sizes = entries.filter_map(|entry| match entry.metadata().ok()? {
        file if !file.is_dir() => Some(file.len()),
        _ => Some(contents_bytes(&entry.open_dir().ok()?, depth.checked_sub(1)?)),
    });
    sizes.map(|bytes| bytes + ENTRY_BYTES - NAME_BYTES).sum()
}

/// How often each scratch file is open, by device and inode.
#[derive(Debug, Default)]
pub(crate) struct OpenFiles(BTreeMap<(u64, u64), u32>);

impl OpenFiles {
    pub fn open(&mut self, identity: (u64, u64)) {
        *self.0.entry(identity).or_default() += 1;
    }

    /// Tells whether that was the file's last descriptor.
    pub fn close(&mut self, identity: (u64, u64)) -> bool {
        let others = self.0.remove(&identity).map_or(0, |count| count - 1);
        if others > 0 {
            self.0.insert(identity, others);
        }
        others == 0
    }

    pub fn contains(&self, identity: (u64, u64)) -> bool {
        self.0.contains_key(&identity)
    }
}
