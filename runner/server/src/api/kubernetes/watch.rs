//! Watches: a line for each change to the items that a selector matches.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;
use std::time::Duration;

use axum::response::Response;
use runner_engine::{
    Change, ChangeKind, Error, JobPod, PodOrder, PodPlace, RunId, Runner, Subject,
};
use runner_manifest::Kind;

use super::item::{Item, View};
use super::read::ListQuery;
use super::scan::Scan;
use super::select::Selector;
use crate::Server;
use crate::api::reply::{Format, Sink, streamed_until_stop, write_event};
use crate::wire::{Status, WatchKind};

/// The pause after a batch of changes, so that those of a busy job come as one.
const PACE: Duration = Duration::from_millis(50);

/// How many pods of one job are read at once.
const PAGE_PODS: usize = 256;

pub(super) fn watch(
    server: &Server,
    selector: Arc<Selector>,
    view: View,
    query: &ListQuery,
) -> Result<Response, Status> {
    if query.send_initial_events {
        return Err(Status::bad_request(
            "sendInitialEvents is not supported: list, and then watch",
        ));
    }
    let since = match query.resource_version.as_str() {
        "" | "0" => None,
        text => {
            Some(text.parse().map_err(|_| Status::bad_request("resourceVersion is not a number"))?)
        }
    };
    let timeout = query.timeout_seconds.filter(|&seconds| seconds > 0).unwrap_or(u32::MAX);
    let runner = server.runner().clone();
    Ok(streamed_until_stop(server, Format::Events, async move |sink| {
        let watcher =
            Watcher { runner, selector, view, sink, shown: HashSet::new(), live: HashMap::new() };
        tokio::time::timeout(Duration::from_secs(timeout.into()), watcher.run(since))
            .await
            .unwrap_or(Ok(()))
    }))
}

struct Watcher {
    runner: Runner,
    selector: Arc<Selector>,
    view: View,
    sink: Sink,
    /// The uids of the objects that the client has, to tell it of one that no longer matches.
    shown: HashSet<String>,
    /// The same for pods, of which only the live ones can change.
    live: HashMap<u128, JobPod>,
}

type Event = (WatchKind, Item);

impl Watcher {
    /// Without a version to start from, all that exists comes first, as added.
    async fn run(mut self, since: Option<u64>) -> Result<(), Status> {
        let mut version = match since {
            Some(version) => self.recall(version).await?,
            None => self.send_existing().await?,
        };
        let mut changes = self.runner.watch(version);
        loop {
            let changes = changes.next().await?;
            let latest = changes.last().map_or(version, |change| change.version);
            if self.view.kind == Kind::Pod {
                self.send_pods(&changes, version, latest).await?;
            } else {
                let events =
                    changes.into_iter().filter_map(|change| self.object_event(change)).collect();
                self.send(events).await?;
            }
            version = latest;
            tokio::time::sleep(PACE).await;
        }
    }

    async fn send_existing(&mut self) -> Result<u64, Status> {
        let mut scan = Scan::new(&self.runner, Arc::clone(&self.selector), None).await?;
        while let Some(items) = scan.next(usize::MAX).await? {
            let events = items.into_iter().filter_map(|item| self.event(item)).collect();
            self.send(events).await?;
        }
        Ok(scan.version)
    }

    /// Notes what the client will have from its list.
    async fn recall(&mut self, version: u64) -> Result<u64, Status> {
        if self.view.kind != Kind::Pod {
            let mut scan = Scan::new(&self.runner, Arc::clone(&self.selector), None).await?;
            while let Some(items) = scan.next(usize::MAX).await? {
                self.shown.extend(items.iter().map(|item| item.metadata().uid.clone()));
            }
            return Ok(version);
        }
        for run in self.runner.jobs(self.selector.target.namespace(), false).items {
            if run.status().active > 0
                && self.selector.may_match_pods_of(&run)
                && let Ok(job) = self.runner.run(run.id())
            {
                let live = PodPlace { slot: 0, ordinal: run.pods_ended() };
                let page = job.pods(PodOrder::Ending, live, run.status().active as usize).await;
                let known = page
                    .into_iter()
                    .flat_map(|page| page.pods)
                    .filter(|pod| pod.version() <= version);
                known.for_each(|pod| drop(self.event(Item::Pod(pod))));
            }
        }
        Ok(version)
    }

    fn object_event(&mut self, change: Change) -> Option<Event> {
        let item = match change.subject {
            Subject::Job(run) if self.view.kind == Kind::Job => Item::Job(run),
            Subject::Object(object) if object.kind() == self.view.kind => Item::Other(object),
            _ => return None,
        };
        match change.kind {
            ChangeKind::Deleted => {
                let was_shown = self.shown.remove(&item.metadata().uid);
                (was_shown || self.selector.matches(&item)).then_some((WatchKind::Deleted, item))
            }
            ChangeKind::Added => {
                self.shown.remove(&item.metadata().uid);
                self.event(item)
            }
            ChangeKind::Modified => self.event(item),
        }
    }

    /// What to tell of an item that exists.
    fn event(&mut self, item: Item) -> Option<Event> {
        let matches = self.selector.matches(&item);
        let was_shown = match &item {
            Item::Pod(pod) if matches && !pod.phase().is_finished() => {
                self.live.insert(pod.identity().uid, pod.clone()).is_some()
            }
            Item::Pod(pod) => self.live.remove(&pod.identity().uid).is_some(),
            _ if matches => !self.shown.insert(item.metadata().uid.clone()),
            _ => self.shown.remove(&item.metadata().uid),
        };
        match (was_shown, matches) {
            (false, true) => Some((WatchKind::Added, item)),
            (true, true) => Some((WatchKind::Modified, item)),
            (true, false) => Some((WatchKind::Deleted, item)),
            (false, false) => None,
        }
    }

    /// Sends the pods that changed after `version` and up to `latest`, in the order of versions.
    async fn send_pods(
        &mut self,
        changes: &[Change],
        mut version: u64,
        latest: u64,
    ) -> Result<(), Status> {
        let (mut changed, mut deleted) = (Vec::new(), HashSet::new());
        for change in changes {
            match &change.subject {
                Subject::Job(run) if change.kind == ChangeKind::Deleted => {
                    deleted.insert(run.id());
                }
                Subject::Job(run) if self.selector.may_match_pods_of(run) => changed.push(run.id()),
                _ => {}
            }
        }
        while version < latest {
            let (pods, reached) = self.pods_changed(&changed, version, latest).await?;
            let events = pods.into_iter().filter_map(|pod| self.event(Item::Pod(pod))).collect();
            self.send(events).await?;
            version = reached;
        }
        let gone = self.live.extract_if(|_, pod| deleted.contains(&pod.run().id()));
        let events = gone.map(|(_, pod)| (WatchKind::Deleted, Item::Pod(pod))).collect();
        self.send(events).await
    }

    /// The next of those pods, and the version up to which they are complete.
    async fn pods_changed(
        &self,
        runs: &[RunId],
        version: u64,
        latest: u64,
    ) -> Result<(Vec<JobPod>, u64), Status> {
        let (mut pods, mut reached) = (Vec::new(), latest);
        for job in runs.iter().filter_map(|&run| self.runner.run(run).ok()) {
            let page = match job.pods_changed_since(version, PAGE_PODS).await {
                Err(Error::NotFound { .. }) => continue,
                page => page?,
            };
            if let Some(last) = page.get(PAGE_PODS - 1) {
                reached = reached.min(last.version());
            }
            pods.extend(page);
        }
        pods.retain(|pod| pod.version() <= reached);
        pods.sort_by_key(JobPod::version);
        Ok((pods, reached))
    }

    async fn send(&self, events: Vec<Event>) -> Result<(), Status> {
        if events.is_empty() {
            return Ok(());
        }
        let tabulator = self.view.tabulator(&self.runner).await?;
        for events in events.chunks(PAGE_PODS) {
            let mut lines = Vec::new();
            for (kind, item) in events {
                match &tabulator {
                    Some(tabulator) => write_event(&mut lines, *kind, &tabulator.table_of(item)),
                    None => write_event(&mut lines, *kind, item),
                }
            }
            self.sink.send_bytes(lines).await;
        }
        Ok(())
    }
}
