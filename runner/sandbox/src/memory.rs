//! One limit over all of a guest's memories, tables and GC heap.

use wasmtime::{ResourceLimiter, Result};

/// The most elements in one table: three times what the largest known program needs.
pub(crate) const TABLE_ELEMENTS_MAX: usize = 1 << 21;

pub(crate) const TABLE_ELEMENT_BYTES: u64 = 8;

pub(crate) struct MemoryBudget {
    limit_bytes: u64,
    /// Nothing shrinks while a guest runs, so this is also the peak.
    used_bytes: u64,
    /// The last grant, which wasmtime may yet fail to carry out.
    pending_bytes: u64,
    refused: bool,
    grown: bool,
}

impl MemoryBudget {
    pub fn new(limit_bytes: u64, used_bytes: u64) -> Self {
        Self { limit_bytes, used_bytes, pending_bytes: 0, refused: false, grown: false }
    }

    pub fn limit_bytes(&self) -> u64 {
        self.limit_bytes
    }

    pub fn peak_bytes(&self) -> u64 {
        self.used_bytes
    }

    /// Whether the guest was ever denied memory.
    pub fn refused(&self) -> bool {
        self.refused
    }

    /// Confirms the last grant, and tells whether there was one since the last call.
    pub fn take_growth(&mut self) -> bool {
        self.pending_bytes = 0;
        std::mem::take(&mut self.grown)
    }

    fn grow(&mut self, bytes: u64, within_own_maximum: bool) -> bool {
        self.pending_bytes = 0;
        if self.used_bytes.saturating_add(bytes) > self.limit_bytes {
            self.refused = true;
            return false;
        }
        if within_own_maximum {
            self.used_bytes += bytes;
            self.pending_bytes = bytes;
            self.grown = true;
        }
        within_own_maximum
    }

    fn undo_grant(&mut self) {
        self.refused |= self.pending_bytes > 0;
        self.used_bytes -= std::mem::take(&mut self.pending_bytes);
    }
}

impl ResourceLimiter for MemoryBudget {
    fn memory_growing(&mut self, now: usize, desired: usize, max: Option<usize>) -> Result<bool> {
        Ok(self.grow(desired.saturating_sub(now) as u64, max.is_none_or(|max| desired <= max)))
    }

    fn memory_grow_failed(&mut self, _: wasmtime::Error) -> Result<()> {
        self.undo_grant();
        Ok(())
    }

    fn table_growing(&mut self, now: usize, desired: usize, max: Option<usize>) -> Result<bool> {
        let bytes = match desired {
            ..=TABLE_ELEMENTS_MAX => desired.saturating_sub(now) as u64 * TABLE_ELEMENT_BYTES,
            _ => u64::MAX,
        };
        Ok(self.grow(bytes, desired <= max.unwrap_or(TABLE_ELEMENTS_MAX)))
    }

    fn table_grow_failed(&mut self, _: wasmtime::Error) -> Result<()> {
        self.undo_grant();
        Ok(())
    }
}
