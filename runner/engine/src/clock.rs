//! The time that jobs go by.

use jiff::Timestamp;
use tokio::time::Instant;

/// Wall-clock time that does not jump: a device that learns the date while a job runs must not
/// pass the job's deadline by years. It follows tokio's clock, so tests can pause it.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Clock {
    wall: Timestamp,
    monotonic: Instant,
}

impl Clock {
    /// A clock that agrees with the wall clock now.
    pub fn set() -> Self {
        Clock { wall: Timestamp::now(), monotonic: Instant::now() }
    }

    pub fn now(&self) -> Timestamp {
        self.wall.saturating_add(self.monotonic.elapsed()).expect("a duration has no calendar unit")
    }

    /// When the clock shows `time`, unless that is too far off to wait for.
    pub fn instant(&self, time: Timestamp) -> Option<Instant> {
        self.monotonic.checked_add(time.duration_since(self.wall).try_into().unwrap_or_default())
    }
}
