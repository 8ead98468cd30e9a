//! Delays that double, and the time arithmetic around them.

use std::time::Duration;

use jiff::Timestamp;

/// The longest delay between two tries of a pod or container.
pub const BACKOFF_MAX: Duration = Duration::from_secs(6 * 60);

const FAULT_DELAY_FIRST: Duration = Duration::from_millis(100);
const FAULT_DELAY_MAX: Duration = Duration::from_secs(30);

/// The delay after `failures` failures in a row: none for 0, `first` for 1, then doubling up to
/// [`BACKOFF_MAX`].
///
/// A container's first restart in place comes at once, so pass the restarts it has had so far.
///
/// ```
/// # use {runner_control::backoff_delay, std::time::Duration};
/// let first = Duration::from_secs(10);
/// let delays = [0, 1, 2, 3, 99].map(|failures| backoff_delay(first, failures).as_secs());
/// assert_eq!(delays, [0, 10, 20, 40, 360]);
/// ```
pub fn backoff_delay(first: Duration, failures: u32) -> Duration {
    doubled(first, failures).min(BACKOFF_MAX)
}

/// The delay after `faults` host faults in a row.
pub(crate) fn fault_delay(faults: u32) -> Duration {
    doubled(FAULT_DELAY_FIRST, faults).min(FAULT_DELAY_MAX)
}

fn doubled(first: Duration, times: u32) -> Duration {
    match times.checked_sub(1) {
        None => Duration::ZERO,
        Some(doublings) => first.saturating_mul(2u32.saturating_pow(doublings)),
    }
}

/// `delay` after `time`, or the end of time.
pub(crate) fn after(time: Timestamp, delay: Duration) -> Timestamp {
    time.checked_add(delay).unwrap_or(Timestamp::MAX)
}

/// How long it is from `now` until `time`; zero once it has passed.
pub(crate) fn until(time: Timestamp, now: Timestamp) -> Duration {
    Duration::try_from(time.duration_since(now)).unwrap_or_default()
}
