//! Amounts of the pool.

use std::fmt;

use crate::Quantity;

/// An amount of CPU and memory, shown as `250m CPU, 512Mi memory`.
#[derive(
    Clone, Copy, Debug, Default, PartialEq, Eq, Hash, serde::Serialize, serde::Deserialize,
)]
#[serde(rename_all = "camelCase")]
pub struct Resources {
    /// Thousandths of a core.
    pub cpu_millis: u64,
    /// Bytes of memory.
    pub memory_bytes: u64,
}

impl Resources {
    /// Nothing.
    pub const ZERO: Self = Self::new(0, 0);
    /// No bound.
    pub const MAX: Self = Self::new(u64::MAX, u64::MAX);

    /// An amount from its parts.
    pub const fn new(cpu_millis: u64, memory_bytes: u64) -> Self {
        Self { cpu_millis, memory_bytes }
    }

    /// The CPU, which is shown as `250m` or `2`.
    pub fn cpu(self) -> Quantity {
        Quantity::from_millis(self.cpu_millis)
    }

    /// The memory, which is shown as `512Mi`.
    pub fn memory(self) -> Quantity {
        Quantity::from_bytes(self.memory_bytes)
    }

    /// Whether both parts are zero.
    pub fn is_zero(self) -> bool {
        self == Self::ZERO
    }

    /// Whether neither part is more than that of `room`.
    pub const fn fits_in(self, room: Self) -> bool {
        self.cpu_millis <= room.cpu_millis && self.memory_bytes <= room.memory_bytes
    }

    /// How many times this amount fits in `room`; `u64::MAX` for nothing.
    pub fn times_in(self, room: Self) -> u64 {
        let times = room.zip(self, |room, need| room.checked_div(need).unwrap_or(u64::MAX));
        times.cpu_millis.min(times.memory_bytes)
    }

    /// The sum, unless a part overflows.
    pub fn checked_add(self, other: Self) -> Option<Self> {
        let cpu_millis = self.cpu_millis.checked_add(other.cpu_millis)?;
        Some(Self::new(cpu_millis, self.memory_bytes.checked_add(other.memory_bytes)?))
    }

    /// The difference, unless a part would be negative.
    pub fn checked_sub(self, other: Self) -> Option<Self> {
        other.fits_in(self).then(|| self.saturating_sub(other))
    }

    /// The sum, each part stopping at its maximum.
    pub fn saturating_add(self, other: Self) -> Self {
        self.zip(other, u64::saturating_add)
    }

    /// The difference, each part stopping at zero.
    pub fn saturating_sub(self, other: Self) -> Self {
        self.zip(other, u64::saturating_sub)
    }

    /// This amount `count` times, each part stopping at its maximum.
    pub fn saturating_mul(self, count: u64) -> Self {
        self.zip(Self::new(count, count), u64::saturating_mul)
    }

    /// The larger of each part.
    pub fn max(self, other: Self) -> Self {
        self.zip(other, u64::max)
    }

    /// The smaller of each part.
    pub fn min(self, other: Self) -> Self {
        self.zip(other, u64::min)
    }

    fn zip(self, other: Self, join: impl Fn(u64, u64) -> u64) -> Self {
        Self::new(
            join(self.cpu_millis, other.cpu_millis),
            join(self.memory_bytes, other.memory_bytes),
        )
    }
}

impl fmt::Display for Resources {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} CPU, {} memory", self.cpu(), self.memory())
    }
}
