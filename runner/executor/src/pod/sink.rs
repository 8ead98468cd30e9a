//! Gathers what a container prints into few, large reports.

use std::future::poll_fn;
use std::mem;
use std::pin::Pin;
use std::sync::{Arc, Mutex};
use std::task::{Context, Poll, ready};
use std::time::Duration;

use runner_sandbox::Stream;
use tokio::time::{Sleep, sleep};

use crate::host::{Group, Services};
use crate::lock;
use crate::message::{ContainerIndex, GroupId, Output, PodId, Report};

/// Output is sent once this much has gathered...
const CHUNK_BYTES_MAX: usize = 256 << 10;
/// ...or less, so that a group's pods together hold about this much...
const GROUP_BYTES: usize = 8 << 20;
/// ...or once it has waited this long.
const WAIT_MAX: Duration = Duration::from_millis(50);
/// To keep the two streams in order, output is also sent when stdout follows stderr, this many times.
const TURNS_MAX: u32 = 256;

pub(super) struct Sink {
    services: Arc<Services>,
    group: GroupId,
    pod: PodId,
    container: ContainerIndex,
    chunk_bytes: usize,
    gathered: Mutex<Gathered>,
}

#[derive(Default)]
struct Gathered {
    stdout: Vec<u8>,
    stderr: Vec<u8>,
    turns: u32,
    /// Whether the last turn was sent without waiting for room.
    overdrawn: bool,
}

impl Gathered {
    fn len(&self) -> usize {
        self.stdout.len() + self.stderr.len()
    }

    fn take(&mut self) -> Output {
        Output {
            stdout: mem::take(&mut self.stdout).into(),
            stderr: mem::take(&mut self.stderr).into(),
        }
    }
}

impl Sink {
    pub fn new(group: &Group, pod: PodId, container: ContainerIndex) -> Arc<Self> {
        let chunk_bytes = (GROUP_BYTES / group.pods_max() as usize).clamp(1, CHUNK_BYTES_MAX);
        let services = group.services.clone();
        Arc::new(Self {
            services,
            group: group.id,
            pod,
            container,
            chunk_bytes,
            gathered: Mutex::default(),
        })
    }

    /// What has not been sent.
    pub fn take(&self) -> Output {
        lock(&self.gathered).take()
    }

    /// Runs `container`, and sends what it leaves waiting. One that ends in its first time slice needs no timer.
    pub async fn flushing_during<F: Future>(&self, mut container: Pin<&mut F>) -> F::Output {
        let mut timer: Option<Pin<Box<Sleep>>> = None;
        poll_fn(|cx| {
            let ending = container.as_mut().poll(cx);
            if ending.is_ready() || lock(&self.gathered).len() == 0 {
                timer = None;
                return ending;
            }
            ready!(timer.get_or_insert_with(|| Box::pin(sleep(WAIT_MAX))).as_mut().poll(cx));
            ready!(self.services.outbox.poll_room(cx));
            self.send(self.take());
            timer = None;
            // The container may be waiting for the room that this has made.
            cx.waker().wake_by_ref();
            Poll::Pending
        })
        .await
    }

    fn send(&self, output: Output) {
        let Self { ref services, group, pod, container, .. } = *self;
        services.outbox.push(Report::Output { group, pod, container, output });
    }
}

impl runner_sandbox::Output for Sink {
    fn poll_ready(&self, cx: &mut Context<'_>) -> Poll<()> {
        let mut gathered = lock(&self.gathered);
        let is_full = gathered.len() >= self.chunk_bytes;
        if is_full || gathered.overdrawn {
            ready!(self.services.outbox.poll_room(cx));
            gathered.overdrawn = false;
        }
        if is_full {
            let output = gathered.take();
            // As much again is likely to come, and growing to that size would copy it.
            gathered.stdout.reserve_exact(output.stdout.len());
            self.send(output);
        }
        Poll::Ready(())
    }

    fn write(&self, stream: Stream, bytes: &[u8]) {
        let mut gathered = lock(&self.gathered);
        if stream == Stream::Stdout && !gathered.stderr.is_empty() && gathered.turns < TURNS_MAX {
            gathered.turns += 1;
            gathered.overdrawn = true;
            self.send(gathered.take());
        }
        match stream {
            Stream::Stdout => gathered.stdout.extend_from_slice(bytes),
            Stream::Stderr => gathered.stderr.extend_from_slice(bytes),
        }
    }
}
