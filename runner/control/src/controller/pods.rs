//! Inputs about single pods.

use jiff::Timestamp;

use super::Controller;
use super::entry::Entry;
use crate::backoff::until;
use crate::{Count, Counted, PodId, PodOutcome};

impl Controller {
    /// Reports that a pod's sandbox is gone, which releases its grant. Returns how the pod was
    /// counted, or `None` if it is not live, in which case nothing changes.
    pub fn pod_ended(
        &mut self,
        pod: PodId,
        outcome: PodOutcome<'_>,
        now: Timestamp,
    ) -> Option<Counted> {
        let job = self.admission.release(pod.into(), true)?;
        let entry = self.touch(job)?;
        entry.faults = 0;
        entry.machine.pod_ended(pod, outcome, &entry.namespace, now)
    }

    /// Reports that a pod was lost through a host fault. The verdict is EXCEPTION: its work runs
    /// again after 100 ms, doubling to 30 s, and the job is not charged.
    ///
    /// `suspect` says that the pod was running in a worker that died, and so may be the cause.
    /// After two such losses of the same work the job runs one pod at a time, and from the fourth
    /// the pod counts as failed. The controller then knows no exit code, so no rule of a failure
    /// policy applies.
    pub fn pod_lost(
        &mut self,
        pod: PodId,
        message: &str,
        suspect: bool,
        now: Timestamp,
    ) -> Option<Counted> {
        let job = self.admission.release(pod.into(), false)?;
        let entry = self.touch(job)?;
        let mut counted = entry.machine.pod_lost(pod, suspect, now)?;
        if counted.count == Count::NotCounted && counted.retry_in.is_some() {
            entry.hold_for_fault(message, now);
            counted.retry_in = counted.retry_in.max(entry.held_until().map(|at| until(at, now)));
        }
        Some(counted)
    }

    /// Reports that a container failed and will restart in place at `restart_at`.
    pub fn container_failed(&mut self, pod: PodId, restart_at: Timestamp) {
        if let Some(entry) = self.touch_owner(pod) {
            entry.machine.container_failed(pod, restart_at);
        }
    }

    /// Reports that a container has begun a restart in place. These count against `backoffLimit`.
    pub fn container_restarted(&mut self, pod: PodId, now: Timestamp) {
        if let Some(entry) = self.touch_owner(pod) {
            entry.machine.container_restarted(pod, now);
        }
    }

    /// Stops a pod that a user deleted. It counts as failed: at once, or with
    /// `podReplacementPolicy: Failed` when it ends, if it then has failed.
    pub fn delete_pod(&mut self, pod: PodId, now: Timestamp) {
        if let Some(entry) = self.touch_owner(pod) {
            entry.machine.delete_pod(pod, now);
        }
    }

    fn touch_owner(&mut self, pod: PodId) -> Option<&mut Entry> {
        self.touch(self.admission.holder(pod.into())?)
    }
}
