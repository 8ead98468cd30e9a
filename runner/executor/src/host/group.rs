//! An open group, in the process that runs its pods.

use std::sync::atomic::{AtomicU32, Ordering::Relaxed};
use std::sync::{Arc, Mutex, OnceLock};

use runner_manifest::Reason;
use runner_sandbox::Stop;
use rustc_hash::FxHashMap;

use super::shared::{Shared, Slots};
use super::{Fault, Services};
use crate::lock;
use crate::message::{GroupId, PodId, Report};
use crate::pod::PodPlan;
use crate::template::PodTemplate;

pub(crate) struct Group {
    pub id: GroupId,
    pub template: Arc<PodTemplate>,
    pub services: Arc<Services>,
    pub(super) shared: Arc<Shared>,
    pods_max: AtomicU32,
    /// How many containers a pod runs at once.
    width: u32,
    live: Mutex<FxHashMap<PodId, Stop>>,
    plan: OnceLock<PodPlan>,
    planning: Mutex<()>,
}

impl Group {
    pub(super) fn new(
        id: GroupId,
        template: Arc<PodTemplate>,
        pods_max: u32,
        shared: Arc<Shared>,
        services: Arc<Services>,
    ) -> Self {
        let (live, plan, planning) = Default::default();
        let sidecars =
            template.spec.init_containers.iter().filter(|container| container.is_sidecar());
        let width = u32::try_from(template.spec.containers.len() + sidecars.count())
            .unwrap_or(u32::MAX)
            .max(1);
        Self {
            id,
            template,
            services,
            shared,
            pods_max: pods_max.into(),
            width,
            live,
            plan,
            planning,
        }
    }

    pub fn pods_max(&self) -> u32 {
        self.pods_max.load(Relaxed).max(1)
    }

    pub(super) fn resize(&self, pods_max: u32) {
        if self.pods_max.swap(pods_max, Relaxed) > pods_max {
            self.shared.shrink(self.pods_max().saturating_mul(self.width));
        }
    }

    /// Works out, for the first pod, all that the pods have in common. After a failure the next pod tries again.
    pub fn plan(&self, indexed: bool) -> Result<&PodPlan, Fault> {
        if let Some(plan) = self.plan.get() {
            return Ok(plan);
        }
        let _alone = lock(&self.planning);
        if let Some(plan) = self.plan.get() {
            return Ok(plan);
        }
        let site = &self.services.site;
        let grants = self.shared.grants()?;
        let walls = site.confine(&grants)?;
        let plan = PodPlan::new(&self.template, &grants, site, indexed)?;
        if let Some(walls) = walls {
            self.services.outbox.push(Report::Confined { group: self.id, walls });
        }
        Ok(self.plan.get_or_init(|| plan))
    }

    /// Takes room for one pod in the instance pool.
    pub fn reserve(&self) -> Result<Slots, Fault> {
        let all_pods = self.pods_max().saturating_mul(self.width);
        self.shared.reserve(self.width, all_pods, &self.template, &*self.services.site)
    }

    pub(super) fn enlist(&self, pod: PodId) -> Stop {
        lock(&self.live).entry(pod).or_default().clone()
    }

    /// Sends the last report of `pod`.
    pub fn finish(&self, pod: PodId, report: Report) {
        lock(&self.live).remove(&pod);
        self.services.outbox.push(report);
    }

    pub(super) fn stop(&self, pod: PodId, reason: Reason) {
        if let Some(stop) = lock(&self.live).get(&pod) {
            stop.stop(reason);
        }
    }

    pub(super) fn stop_all(&self, reason: Reason) {
        lock(&self.live).values().for_each(|stop| stop.stop(reason));
    }
}
