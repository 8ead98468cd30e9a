//! How guest memories lie in the host's address space.

use rustix::mm::{MapFlags, ProtFlags, mmap_anonymous, munmap};
use serde::{Deserialize, Serialize};

/// How guest memories lie in the address space. Compiled code depends on it.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum MemoryLayout {
    /// Each memory reserves over 4 GiB of addresses in a pool, so that code needs no bounds checks
    /// and an instance starts in microseconds.
    Wide,
    /// Each memory maps little more than it uses, and code checks its bounds. Works everywhere.
    Compact,
}

/// The room that [`MemoryLayout::Wide`] asks for: about a thousand memories.
const WIDE_ADDRESS_BYTES: u64 = 4 << 40;

impl MemoryLayout {
    /// The fastest layout that fits this process, found with one trial reservation.
    ///
    /// It is `Compact` on 32-bit and 39-bit systems and under `ulimit -v`. Detect it once and pass
    /// it on, since a child process with limits of its own may see another answer.
    pub fn detect() -> Self {
        let Ok(bytes) = usize::try_from(WIDE_ADDRESS_BYTES) else { return Self::Compact };
        // SAFETY: the kernel picks unused addresses, and exactly those are unmapped again.
        let reserved = unsafe {
            mmap_anonymous(std::ptr::null_mut(), bytes, ProtFlags::empty(), MapFlags::PRIVATE)
                .and_then(|start| munmap(start, bytes))
        };
        if reserved.is_ok() { Self::Wide } else { Self::Compact }
    }
}
