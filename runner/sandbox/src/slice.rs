//! Shares a thread between guests: time slices, throttling and stopping.
//!
//! A guest yields every few dozen microseconds, by waking itself. Passed on to tokio, such a wake
//! would keep its run queue full and starve its timers and I/O. So those wakes end here, and once a
//! time slice is over the task yields in the way that tokio provides for.

use std::pin::pin;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::task::{Context, Poll, Wake, Waker};
use std::time::{Duration, Instant};

use runner_manifest::Reason;
use rustix::time::ClockId;
use tokio::sync::Notify;

use crate::Stop;
use crate::guest::now;

const TIME_SLICE: Duration = Duration::from_millis(1);

/// The most idle time that a throttled guest may make up for. Covers timers that fire late.
const CATCH_UP_MAX: Duration = Duration::from_millis(20);

/// Runs `guest` to its end, or drops it and gives the reason when it is stopped.
pub(crate) async fn run_sliced<T>(
    guest: impl Future<Output = T>,
    stop: &Stop,
    cpu_millis: Option<u64>,
) -> Result<T, Reason> {
    let mut guest = pin!(guest);
    let mut throttle = cpu_millis.and_then(Throttle::new);
    let alarm = Arc::new(Alarm::default());
    let waker = Waker::from(Arc::clone(&alarm));
    loop {
        let began = Instant::now();
        if let Some(throttle) = &mut throttle {
            throttle.begin_slice();
        }
        let runnable = loop {
            if let Some(reason) = stop.reason() {
                return Err(reason);
            }
            if let Poll::Ready(result) = guest.as_mut().poll(&mut Context::from_waker(&waker)) {
                return Ok(result);
            }
            let runnable = alarm.take();
            if !runnable || began.elapsed() >= TIME_SLICE {
                break runnable;
            }
        };
        let resume_at = throttle.as_mut().and_then(Throttle::end_slice);
        let next_turn = async {
            match resume_at {
                Some(instant) => tokio::time::sleep_until(instant).await,
                None if runnable => tokio::task::yield_now().await,
                None => {}
            }
            while !runnable && !alarm.take() {
                alarm.bell.notified().await;
            }
        };
        tokio::select! {
            biased;
            reason = stop.stopped() => return Err(reason),
            () = next_turn => {}
        }
    }
}

/// The guest's waker.
#[derive(Default)]
struct Alarm {
    rung: AtomicBool,
    bell: Notify,
}

impl Alarm {
    fn take(&self) -> bool {
        self.rung.swap(false, Ordering::AcqRel)
    }
}

impl Wake for Alarm {
    fn wake(self: Arc<Self>) {
        self.wake_by_ref();
    }

    fn wake_by_ref(self: &Arc<Self>) {
        self.rung.store(true, Ordering::Release);
        self.bell.notify_one();
    }
}

/// Spaces out a guest's slices so that they add up to its share of a core.
struct Throttle {
    cpu_millis: u32,
    /// When the CPU time used so far will have been earned.
    paid_at: tokio::time::Instant,
    thread_time_at_start: Duration,
}

impl Throttle {
    /// `None` if one thread cannot exceed the limit.
    fn new(cpu_millis: u64) -> Option<Self> {
        let cpu_millis = u32::try_from(cpu_millis.max(1)).ok().filter(|&millis| millis < 1000)?;
        let paid_at = tokio::time::Instant::now();
        Some(Self { cpu_millis, paid_at, thread_time_at_start: Duration::ZERO })
    }

    fn begin_slice(&mut self) {
        self.thread_time_at_start = now(ClockId::ThreadCPUTime);
    }

    /// When the next slice may begin, unless that is now.
    fn end_slice(&mut self) -> Option<tokio::time::Instant> {
        let used = now(ClockId::ThreadCPUTime).saturating_sub(self.thread_time_at_start);
        let present = tokio::time::Instant::now();
        let earliest = present.checked_sub(CATCH_UP_MAX).unwrap_or(present);
        self.paid_at = self.paid_at.max(earliest) + used * 1000 / self.cpu_millis;
        (self.paid_at > present).then_some(self.paid_at)
    }
}
