//! Reports on their way out of the process that runs pods.

use std::mem;
use std::sync::Mutex;
use std::task::{Context, Poll, Waker};

use crate::lock;
use crate::message::{Output, Report};

/// Past this, pods wait before they send more output or restart a container.
const BYTES_MAX: usize = 1 << 20;

/// A queue from many pods to one receiver.
///
/// Pushing always succeeds, so that a stopped pod can end. It is bounded all the same, since
/// whatever a pod can repeat waits for [`Outbox::poll_room`] first.
#[derive(Default)]
pub(crate) struct Outbox(Mutex<Queue>);

#[derive(Default)]
struct Queue {
    reports: Vec<Report>,
    bytes: usize,
    receiver: Option<Waker>,
    waiting_for_room: Vec<Waker>,
}

impl Outbox {
    pub fn push(&self, mut report: Report) {
        let bytes =
            size_of::<Report>() + report.output_mut().map_or(0, |output| Output::len(output));
        let receiver = {
            let mut queue = lock(&self.0);
            queue.bytes += bytes;
            queue.reports.push(report);
            queue.receiver.take()
        };
        if let Some(receiver) = receiver {
            receiver.wake();
        }
    }

    pub fn poll_room(&self, cx: &mut Context<'_>) -> Poll<()> {
        let mut queue = lock(&self.0);
        if queue.bytes < BYTES_MAX {
            return Poll::Ready(());
        }
        if !queue.waiting_for_room.iter().any(|waker| waker.will_wake(cx.waker())) {
            queue.waiting_for_room.push(cx.waker().clone());
        }
        Poll::Pending
    }

    /// Takes everything, if there is anything.
    pub fn poll_take(&self, cx: &mut Context<'_>) -> Poll<Vec<Report>> {
        let mut queue = lock(&self.0);
        if queue.reports.is_empty() {
            queue.receiver = Some(cx.waker().clone());
            return Poll::Pending;
        }
        let like_the_last = Vec::with_capacity(queue.reports.len());
        let reports = mem::replace(&mut queue.reports, like_the_last);
        let waiting = mem::take(&mut queue.waiting_for_room);
        queue.bytes = 0;
        drop(queue);
        waiting.into_iter().for_each(Waker::wake);
        Poll::Ready(reports)
    }

    /// Says that the receiver is awake and will poll again, so that no push need wake it.
    #[cfg(feature = "workers")]
    pub fn receiver_is_awake(&self) {
        lock(&self.0).receiver = None;
    }
}
