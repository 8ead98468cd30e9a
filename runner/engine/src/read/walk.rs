//! Walks through a run's pods and gathers their output, for logs and for results.

use std::ops::RangeInclusive;
use std::sync::Arc;

use runner_store::{Attempt, PodRecord, Store, StoreError};
use serde::{Deserialize, Serialize};

use super::output::{Gather, Positions, Style};
use super::pages::page;
use crate::{JobRun, Output, PodOrder, PodPlace};

/// The pods that one step reads at most.
const STEP_PODS_MAX: u64 = 2048;

/// Where a walk is.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Walk {
    place: PodPlace,
    positions: Positions,
}

/// What a walk reads.
pub(crate) struct Route<F> {
    pub order: PodOrder,
    pub slots: RangeInclusive<u64>,
    /// Whether the walk goes on as the job does, and so must not pass a pod that is yet to come.
    pub follow: bool,
    pub wanted: F,
    pub style: Style,
}

/// How far a step came.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Reach {
    /// There is more to read now.
    More,
    /// There will be more when the job has gone on.
    CaughtUp,
    /// There will be no more.
    End,
}

impl Walk {
    /// Gathers the next output of `run`. Blocks.
    pub fn step(
        &mut self,
        store: &dyn Store,
        run: &Arc<JobRun>,
        route: &Route<impl Fn(&PodRecord, &Attempt) -> bool>,
    ) -> Result<(Vec<Output>, Reach), StoreError> {
        let by_index = route.order == PodOrder::Index;
        let waits = route.follow && !run.status.is_finished();
        let last_slot = *route.slots.end();
        // The first slot that is wanted has none before it to wait for.
        let open_slot = run.open_slot.max(*route.slots.start());
        let last_slot = if waits && by_index { last_slot.min(open_slot) } else { last_slot };
        self.place.slot = self.place.slot.max(*route.slots.start());
        // Most slots have one pod, so this seldom reads what it then cannot use.
        let limit = last_slot.saturating_sub(self.place.slot).saturating_add(4).min(STEP_PODS_MAX);
        let limit = usize::try_from(limit).expect("a step is small");
        let page = page(store, run, route.order, self.place, limit)?;

        let mut gather = Gather::new(store, run.id());
        let mut reach = if page.next.is_some() { Reach::More } else { Reach::CaughtUp };
        let mut met_live_pod = false;
        for pod in &page.pods {
            if by_index && pod.record.slot() > last_slot {
                reach = Reach::CaughtUp;
                break;
            }
            let wanted = |attempt: &Attempt| (route.wanted)(&pod.record, attempt);
            if !gather.pod(pod, wanted, route.style, &mut self.positions)? {
                reach = Reach::More;
                break;
            }
            // A followed pod is met again once it has ended, so the walk stays before it.
            met_live_pod = route.follow && pod.record.outcome.is_none();
            if met_live_pod {
                reach = Reach::CaughtUp;
                if by_index {
                    break;
                }
            } else {
                self.place = PodPlace::after(&pod.record, route.order);
            }
        }
        // A page can be all pods that are newer than `run`; the next commit shows them.
        if page.pods.is_empty() && route.follow {
            reach = Reach::CaughtUp;
        } else if page.pods.is_empty() {
            self.place = page.next.unwrap_or(self.place);
        }
        let closed = !waits || (!met_live_pod && run.is_settled(&route.slots));
        Ok((gather.finish(), if reach == Reach::CaughtUp && closed { Reach::End } else { reach }))
    }
}
