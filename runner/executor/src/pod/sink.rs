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
        let Gathered { stdout, stderr } = mem::take(&mut *lock(&self.gathered));
        Output { stdout: stdout.into(), stderr: stderr.into() }
    }

    /// Runs `container`, and sends what it leaves waiting. One that ends in its first time slice needs no timer.
    pub async fn flushing_during<F: Future>(&self, mut container: Pin<&mut F>) -> F::Output {
        let mut timer: Option<Pin<Box<Sleep>>> = None;
        poll_fn(|cx| {
            let ending = container.as_mut().poll(cx);
            if ending.is_ready() || self.gathered_bytes() == 0 {
                timer = None;
                return ending;
            }
            ready!(timer.get_or_insert_with(|| Box::pin(sleep(WAIT_MAX))).as_mut().poll(cx));
            ready!(self.poll_send(cx));
            timer = None;
            // The container may be waiting for the room that this has made.
            cx.waker().wake_by_ref();
            Poll::Pending
        })
        .await
    }

    fn gathered_bytes(&self) -> usize {
        let gathered = lock(&self.gathered);
        gathered.stdout.len() + gathered.stderr.len()
    }

    fn poll_send(&self, cx: &mut Context<'_>) -> Poll<()> {
        let Self { ref services, group, pod, container, .. } = *self;
        ready!(services.outbox.poll_room(cx));
        services.outbox.push(Report::Output { group, pod, container, output: self.take() });
        Poll::Ready(())
    }
}

impl runner_sandbox::Output for Sink {
    fn poll_ready(&self, cx: &mut Context<'_>) -> Poll<()> {
        let stdout_bytes = {
            let gathered = lock(&self.gathered);
            if gathered.stdout.len() + gathered.stderr.len() < self.chunk_bytes {
                return Poll::Ready(());
            }
            gathered.stdout.len()
        };
        ready!(self.poll_send(cx));
        // As much again is likely to come, and growing to that size would copy it.
        lock(&self.gathered).stdout.reserve_exact(stdout_bytes);
        Poll::Ready(())
    }

    fn write(&self, stream: Stream, bytes: &[u8]) {
        let mut gathered = lock(&self.gathered);
        match stream {
            Stream::Stdout => gathered.stdout.extend_from_slice(bytes),
            Stream::Stderr => gathered.stderr.extend_from_slice(bytes),
        }
    }
}
