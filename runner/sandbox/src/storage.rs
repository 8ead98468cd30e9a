//! The budget for all that a pod writes.

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

/// What each new file, folder or link costs, beyond its data.
pub(crate) const ENTRY_BYTES: u64 = 4096;

/// The part of that which is never given back, and what a rename costs. On ext4 a folder keeps the
/// room of every name that it has held.
pub(crate) const NAME_BYTES: u64 = 512;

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
    open_files: Mutex<OpenFiles>,
}

impl Storage {
    /// A new budget, with nothing used.
    pub fn new(limit_bytes: u64) -> Self {
        Self(Arc::new(Budget { limit_bytes, used_bytes: 0.into(), open_files: Mutex::default() }))
    }

    /// The size of the budget.
    pub fn limit_bytes(&self) -> u64 {
        self.0.limit_bytes
    }

    /// How much of it is in use.
    pub fn used_bytes(&self) -> u64 {
        self.0.used_bytes.load(Relaxed)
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
