//! Goes through the items that a selector matches, a batch at a time, from any place.

use std::collections::VecDeque;
use std::sync::Arc;

use base64::Engine;
use base64::prelude::BASE64_URL_SAFE_NO_PAD;
use runner_engine::{Error, JobRun, PodOrder, PodPlace, Runner};
use runner_manifest::{DEFAULT_QUEUE, Kind};
use serde::{Deserialize, Serialize};

use super::Target;
use super::item::{Item, built_in};
use super::select::Selector;
use crate::wire::Status;

/// How many items are read and encoded between two yields to other tasks.
const BATCH_ITEMS_MAX: usize = 256;

/// Where a list goes on: what a `continue` token holds.
#[derive(Serialize, Deserialize)]
pub(super) struct Bookmark {
    /// That of the first page, so that a watch from any page's version misses nothing.
    version: u64,
    key: Key,
    place: PodPlace,
}

/// A namespace, a name and a run's id. The engine lists things in this order.
type Key = (String, String, u64);

impl Bookmark {
    pub fn parse(token: &str) -> Result<Option<Self>, Status> {
        if token.is_empty() {
            return Ok(None);
        }
        let json = BASE64_URL_SAFE_NO_PAD.decode(token).unwrap_or_default();
        serde_json::from_slice(&json)
            .map_err(|_| Status::bad_request("the continue token is not valid"))
    }
}

pub(super) struct Scan {
    runner: Runner,
    selector: Arc<Selector>,
    pub version: u64,
    /// The items that are left or, in a scan of pods, the jobs that have them.
    left: VecDeque<Item>,
    /// Among the pods of the first of those jobs.
    place: PodPlace,
}

impl Scan {
    pub async fn new(
        runner: &Runner,
        selector: Arc<Selector>,
        from: Option<Bookmark>,
    ) -> Result<Self, Status> {
        let (items, version) = candidates(runner, &selector).await?;
        let (runner, left) = (runner.clone(), VecDeque::from(items));
        let mut scan = Scan { runner, selector, version, left, place: PodPlace::default() };
        if let Some(Bookmark { version, key, place }) = from {
            scan.version = version;
            scan.left.drain(..scan.left.partition_point(|item| key_of(item) < key));
            if scan.left.front().is_some_and(|item| key_of(item) == key) {
                scan.place = place;
            }
        }
        Ok(scan)
    }

    /// The token for what is left, or nothing at the end.
    pub fn token(&self) -> String {
        let Some(next) = self.left.front() else { return String::new() };
        let bookmark = Bookmark { version: self.version, key: key_of(next), place: self.place };
        BASE64_URL_SAFE_NO_PAD.encode(serde_json::json!(bookmark).to_string())
    }

    /// Up to `limit` more items, perhaps none; or `None` at the end.
    pub async fn next(&mut self, limit: usize) -> Result<Option<Vec<Item>>, Status> {
        let limit = limit.min(BATCH_ITEMS_MAX);
        match self.left.front() {
            None => Ok(None),
            Some(Item::Job(run)) if self.selector.target.kind == Kind::Pod => {
                let (pods, next) = match self.pods_of(run, limit).await {
                    Err(Error::NotFound { .. }) => (Vec::new(), None),
                    page => page?,
                };
                self.place = next.unwrap_or_default();
                self.left.drain(..usize::from(next.is_none()));
                Ok(Some(pods))
            }
            Some(_) => Ok(Some(self.left.drain(..limit.min(self.left.len())).collect())),
        }
    }

    async fn pods_of(
        &self,
        run: &JobRun,
        limit: usize,
    ) -> Result<(Vec<Item>, Option<PodPlace>), Error> {
        let job = self.runner.run(run.id())?;
        let mut page_size = BATCH_ITEMS_MAX;
        loop {
            let page = job.pods(PodOrder::Index, self.place, page_size).await?;
            let pods = page.pods.into_iter().map(Item::Pod).enumerate();
            let matching: Vec<_> = pods.filter(|(_, pod)| self.selector.matches(pod)).collect();
            // A place is known only for a page's end, so a page with too many is read again, shorter.
            match matching.get(limit) {
                Some((first_extra, _)) => page_size = *first_extra,
                None => return Ok((matching.into_iter().map(|(_, pod)| pod).collect(), page.next)),
            }
        }
    }
}

async fn candidates(runner: &Runner, selector: &Selector) -> Result<(Vec<Item>, u64), Status> {
    let Target { kind, namespace, .. } = &selector.target;
    let (mut items, version): (Vec<_>, _) = match (kind, selector.name()) {
        (Kind::Pod, Some(name)) if !namespace.is_empty() => {
            let version = runner.version();
            match runner.pod(namespace, name).await {
                Err(Error::NotFound { .. }) => (Vec::new(), version),
                pod => (vec![Item::Pod(pod?)], version),
            }
        }
        (Kind::Job | Kind::Pod, _) => {
            let runs = runner.jobs(selector.target.namespace(), selector.history);
            (runs.items.into_iter().map(Item::Job).collect(), runs.version)
        }
        _ => {
            let mut objects = runner.objects(*kind, selector.target.namespace());
            if let Some(queue) = built_in(runner, *kind, DEFAULT_QUEUE) {
                let place = objects.items.partition_point(|it| it.name() < DEFAULT_QUEUE);
                objects.items.insert(place, queue.into());
            }
            (objects.items.into_iter().map(Item::Other).collect(), objects.version)
        }
    };
    items.retain(|item| match item {
        Item::Job(run) if *kind == Kind::Pod => selector.may_match_pods_of(run),
        _ => selector.matches(item),
    });
    Ok((items, version))
}

fn key_of(item: &Item) -> Key {
    let run = if let Item::Job(run) = item { run.id().0 } else { 0 };
    let metadata = item.metadata();
    (metadata.namespace().into(), metadata.name.clone(), run)
}
