//! Reads a run's pods a page at a time, the stored ones and the live ones together.

use std::sync::Arc;

use runner_store::{PodRecord, Scan, Store, StoreError};
use serde::{Deserialize, Serialize};

use crate::{JobPod, JobRun};

/// Live pods have no ordinal yet. They sort after all that have one, by their sequence numbers.
const LIVE_ORDINALS: u64 = 1 << 52;

/// An order of a run's pods.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum PodOrder {
    /// By index, or in a job without indexes by start. The pods of one index come oldest first.
    #[default]
    Index,
    /// In the order of ending, and then the live pods.
    Ending,
    /// Only those that failed or were stopped, in the order of ending.
    Unsuccessful,
}

/// A place in a [`PodOrder`]. The default is the beginning.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct PodPlace {
    /// In [`PodOrder::Index`], the index, or the number of pods started before. Otherwise 0.
    pub slot: u64,
    /// The number of pods that ended before.
    pub ordinal: u64,
}

/// Some of a run's pods.
#[derive(Clone, Debug)]
pub struct PodPage {
    /// The pods, in order.
    pub pods: Vec<JobPod>,
    /// Where the next page starts, unless this is the last.
    pub next: Option<PodPlace>,
}

impl PodPlace {
    pub(crate) fn of(pod: &PodRecord, order: PodOrder) -> Self {
        PodPlace {
            slot: if order == PodOrder::Index { pod.slot() } else { 0 },
            ordinal: if pod.outcome.is_some() { pod.ordinal } else { LIVE_ORDINALS + pod.sequence },
        }
    }

    pub(crate) fn after(pod: &PodRecord, order: PodOrder) -> Self {
        let place = PodPlace::of(pod, order);
        PodPlace { ordinal: place.ordinal + 1, ..place }
    }
}

/// Up to `limit` pods from `from` on, as they were at the moment of `run`. Blocks.
pub(crate) fn page(
    store: &dyn Store,
    run: &Arc<JobRun>,
    order: PodOrder,
    from: PodPlace,
    limit: usize,
) -> Result<PodPage, StoreError> {
    let PodPlace { slot, ordinal } = from;
    let scan = match order {
        PodOrder::Index => Scan::BySlot { slot, ordinal },
        PodOrder::Ending => Scan::ByEnding { ordinal },
        PodOrder::Unsuccessful => Scan::Unsuccessful { ordinal },
    };
    let limit = limit.max(1);
    let stored = store.pods(run.id(), scan, limit)?;
    let full = stored.last().filter(|_| stored.len() == limit);
    let mut next = full.map(|last| PodPlace::after(last, order));

    // The store may be a commit ahead of `run`, which has those pods as live or not at all.
    let known = stored.into_iter().filter(|pod| pod.ordinal < run.pods_ended);
    let mut records: Vec<_> = known.map(Arc::new).collect();
    if order != PodOrder::Unsuccessful && !run.live.is_empty() {
        let on_page = |place| place >= from && next.is_none_or(|next| place < next);
        records.extend(run.live.iter().filter(|pod| on_page(PodPlace::of(pod, order))).cloned());
        records.sort_unstable_by_key(|pod| PodPlace::of(pod, order));
        next = records.get(limit).map(|first_left| PodPlace::of(first_left, order)).or(next);
        records.truncate(limit);
    }
    let pods = records.into_iter().map(|record| JobPod { run: Arc::clone(run), record });
    Ok(PodPage { pods: pods.collect(), next })
}

/// The pod with this place in the job and this sequence number. Blocks.
pub(crate) fn find(
    store: &dyn Store,
    run: &Arc<JobRun>,
    index: Option<u32>,
    sequence: u64,
) -> Result<Option<JobPod>, StoreError> {
    let slot = index.map_or(sequence, u64::from);
    let mut from = Some(PodPlace { slot, ordinal: 0 });
    while let Some(place) = from.filter(|place| place.slot == slot) {
        let page = page(store, run, PodOrder::Index, place, 16)?;
        let is_it = |pod: &JobPod| (pod.record.index, pod.record.sequence) == (index, sequence);
        if let Some(pod) = page.pods.into_iter().find(is_it) {
            return Ok(Some(pod));
        }
        from = page.next;
    }
    Ok(None)
}

/// Up to `limit` pods that changed after `version`, in the order of their versions. Blocks.
pub(crate) fn changed_since(
    store: &dyn Store,
    run: &Arc<JobRun>,
    version: u64,
    limit: usize,
) -> Result<Vec<JobPod>, StoreError> {
    // Versions rise with ordinals, so the first changed pod can be found by halving.
    let (mut ordinal, mut end) = (0, run.pods_ended);
    while ordinal < end {
        let middle = ordinal.midpoint(end);
        let pods = store.pods(run.id(), Scan::ByEnding { ordinal: middle }, 1)?;
        if pods.first().is_some_and(|pod| pod.version <= version) {
            ordinal = middle + 1;
        } else {
            end = middle;
        }
    }
    let limit_with_live = limit + run.live.len();
    let from = PodPlace { slot: 0, ordinal };
    let mut pods = page(store, run, PodOrder::Ending, from, limit_with_live)?.pods;
    pods.retain(|pod| pod.record.outcome.is_some());
    let live = run.live.iter().filter(|pod| pod.version > version);
    pods.extend(live.map(|record| JobPod { run: Arc::clone(run), record: Arc::clone(record) }));
    pods.sort_unstable_by_key(JobPod::version);
    pods.truncate(limit);
    Ok(pods)
}
