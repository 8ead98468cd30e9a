//! Fuel for what is not an instruction: host calls and sleep.
//!
//! wasmtime counts instructions. Setting its counter would restart the interval at which it
//! yields, so the host's share is counted here, and the sum is checked at every host call and yield.

use std::time::Duration;

use tokio::time::Instant;

use crate::failure::Halt;

/// What host work costs, at roughly ten fuel to a nanosecond, as instructions do.
pub(crate) mod price {
    /// Any call out of the guest.
    pub const CALL: u64 = 200;
    /// A byte copied in or out.
    pub const BYTE: u64 = 1;
    /// An element of a list of buffers, strings or events.
    pub const ELEMENT: u64 = 200;
    pub const RANDOM_BYTE: u64 = 20;
    /// A request to the host's kernel: a read, a write, a folder entry, random bytes.
    pub const SYSTEM_CALL: u64 = 5_000;
    /// Looking up a path.
    pub const PATH: u64 = 20_000;
    /// A byte of a path or of a link's target, where links are followed a name at a time.
    pub const WALKED_BYTE: u64 = 200;
    /// Flushing a file to disk.
    pub const SYNC: u64 = 10_000_000;
}

/// The fuel that a guest may spend on instructions before it offers the thread to others. Small,
/// since an instruction that misses the cache takes hundreds of times longer than most.
pub(crate) const YIELD_INTERVAL: u64 = 500_000;

/// The same for host work.
const HOST_YIELD_INTERVAL: u64 = 200_000;

pub(crate) struct Meter {
    limit: u64,
    instructions: u64,
    host: u64,
    host_since_yield: u64,
    asleep_since: Option<Instant>,
}

impl Meter {
    pub fn new(limit: Option<u64>) -> Self {
        let limit = limit.unwrap_or(u64::MAX);
        Self { limit, instructions: 0, host: 0, host_since_yield: 0, asleep_since: None }
    }

    pub fn limit(&self) -> u64 {
        self.limit
    }

    /// Records what is left of the limit by wasmtime's count.
    pub fn observe(&mut self, store_fuel: u64) {
        self.instructions = self.limit - store_fuel;
    }

    pub fn charge(&mut self, fuel: u64) {
        self.host = self.host.saturating_add(fuel);
        self.host_since_yield = self.host_since_yield.saturating_add(fuel);
    }

    pub fn charge_each(&mut self, count: usize, price: u64) {
        self.charge((count as u64).saturating_mul(price));
    }

    pub fn check(&self) -> Result<(), Halt> {
        if self.spent() > self.limit { Err(Halt::OutOfFuel) } else { Ok(()) }
    }

    /// Whether enough host work has been done to yield. Answering starts the next interval.
    pub fn take_yield(&mut self) -> bool {
        let due = self.host_since_yield >= HOST_YIELD_INTERVAL;
        if due {
            self.host_since_yield = 0;
        }
        due
    }

    pub fn used(&self) -> u64 {
        self.spent().min(self.limit)
    }

    /// Sleeps for `duration`, or until the fuel is gone, at one fuel a nanosecond.
    pub async fn sleep(&mut self, duration: Duration) -> Result<(), Halt> {
        let until_empty = self.limit.saturating_sub(self.spent()).saturating_add(1);
        self.asleep_since = Some(Instant::now());
        tokio::time::sleep(duration.min(Duration::from_nanos(until_empty))).await;
        self.wake();
        self.check()
    }

    /// Charges for the sleep in progress, if there is one.
    pub fn wake(&mut self) {
        if let Some(since) = self.asleep_since.take() {
            self.charge(since.elapsed().as_nanos().try_into().unwrap_or(u64::MAX));
        }
    }

    fn spent(&self) -> u64 {
        self.instructions.saturating_add(self.host)
    }
}
