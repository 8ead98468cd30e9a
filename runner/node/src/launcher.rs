//! Starts pods on the executor, and hands each its own reports.

use std::collections::HashMap;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use runner_executor::{Command, Executor, GroupId, PodId, PodTemplate, Report, Reports};
use runner_manifest::{PodIdentity, Reason};
use tokio::sync::mpsc;

use crate::lock;

/// With this many reports of one pod unread, the executor is made to wait.
const UNREAD_MAX: usize = 4;
/// A cluster sends whole pods and no templates, so each is the only one of its group.
const ONLY_POD: PodId = 0;

pub(crate) struct Launcher {
    executor: Executor,
    launched: AtomicU64,
    readers: Mutex<HashMap<GroupId, mpsc::Sender<Report>>>,
}

/// A pod on the executor. Dropping it stops the pod.
pub(crate) struct Launch<'a> {
    launcher: &'a Launcher,
    group: GroupId,
    reports: mpsc::Receiver<Report>,
}

impl Launcher {
    pub fn new(executor: Executor) -> Self {
        Self { executor, launched: AtomicU64::default(), readers: Mutex::default() }
    }

    /// With `isolate`, the pod gets a worker to itself.
    pub fn launch(
        &self,
        template: PodTemplate,
        identity: PodIdentity,
        isolate: bool,
    ) -> Launch<'_> {
        let group = self.launched.fetch_add(1, Relaxed);
        let (sender, reports) = mpsc::channel(UNREAD_MAX);
        lock(&self.readers).insert(group, sender);
        self.executor.send([
            Command::Open { group, template: Arc::new(template), pods_max: 1 },
            Command::Start {
                group,
                pod: ONLY_POD,
                identity,
                input: None,
                restarts: 0,
                delay: Duration::ZERO,
                isolate,
            },
        ]);
        Launch { launcher: self, group, reports }
    }

    /// Passes reports on, for ever.
    pub async fn deliver(&self, mut reports: Reports) {
        let mut has_warned = false;
        loop {
            for report in reports.recv().await {
                if let Report::Confined { walls, .. } = report {
                    if !(walls.landlock && walls.seccomp
                        || std::mem::replace(&mut has_warned, true))
                    {
                        tracing::warn!(?walls, "this kernel cannot fully confine workers");
                    }
                    continue;
                }
                let reader = lock(&self.readers).get(&report.group()).cloned();
                if let Some(reader) = reader {
                    let _ = reader.send(report).await;
                }
            }
        }
    }
}

impl Launch<'_> {
    /// The pod's next report. Cancel safe.
    pub async fn next(&mut self) -> Report {
        self.reports.recv().await.expect("the launcher keeps the sender")
    }

    /// Ends the pod, which still reports.
    pub fn stop(&self, reason: Reason) {
        self.launcher.executor.send([Command::Stop { group: self.group, pod: ONLY_POD, reason }]);
    }
}

impl Drop for Launch<'_> {
    fn drop(&mut self) {
        lock(&self.launcher.readers).remove(&self.group);
        self.launcher.executor.send([Command::Close { group: self.group }]);
    }
}
