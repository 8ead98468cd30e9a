//! The part of a Job's spec that decides how its pods are counted.

use std::time::Duration;

use runner_manifest::{
    ConditionStatus, IndexSet, Job, OnPodCondition, PodFailureAction, PodFailurePolicyRule,
    PodReplacementPolicy,
};

use crate::ContainerExit;

#[derive(Clone, Debug)]
pub(crate) struct Rules {
    pub parallelism: u32,
    /// `None` for a work queue.
    pub completions: Option<u32>,
    pub indexed: bool,
    pub suspended: bool,
    pub backoff_first: Duration,
    pub backoff_limit: u32,
    pub backoff_limit_per_index: Option<u32>,
    pub max_failed_indexes: Option<u32>,
    pub active_deadline: Option<Duration>,
    pub ttl: Option<Duration>,
    /// Whether a terminating pod keeps its slot, and is counted only when it has ended.
    pub replaces_only_failed: bool,
    /// Whether an index that waits for its retry keeps its slot, as in Kubernetes. In an `each`
    /// job it does not, or a few bad inputs would hold up all the others.
    pub retry_holds_slot: bool,
    failure_policy: Vec<PodFailurePolicyRule>,
    success_policy: Vec<SuccessRule>,
}

#[derive(Clone, Debug)]
struct SuccessRule {
    /// `None` for all of them.
    indexes: Option<IndexSet>,
    needed: u32,
    /// How many of `indexes` have succeeded, kept current so that a success costs O(log n).
    succeeded: u32,
}

impl Rules {
    pub fn of(job: &Job) -> Self {
        let spec = &job.spec;
        let success_rules = spec.success_policy.iter().flat_map(|policy| &policy.rules);
        let success_policy = success_rules.map(|rule| {
            let mut indexes = rule.indexes();
            if let Some(indexes) = &mut indexes {
                indexes.truncate(spec.completions().unwrap_or(0));
            }
            let needed = rule.succeeded_count.or(indexes.as_ref().map(IndexSet::len));
            SuccessRule { indexes, needed: needed.unwrap_or(u32::MAX).max(1), succeeded: 0 }
        });
        Self {
            parallelism: spec.parallelism(),
            completions: spec.completions(),
            indexed: spec.is_indexed() && spec.completions().is_some(),
            suspended: spec.is_suspended(),
            backoff_first: job.backoff(),
            backoff_limit: spec.backoff_limit(),
            backoff_limit_per_index: spec.backoff_limit_per_index,
            max_failed_indexes: spec.max_failed_indexes,
            active_deadline: spec.active_deadline(),
            ttl: spec.ttl_after_finished(),
            replaces_only_failed: spec.pod_replacement_policy() == PodReplacementPolicy::Failed,
            retry_holds_slot: job.each().is_none(),
            failure_policy: spec.pod_failure_policy.clone().unwrap_or_default().rules,
            success_policy: success_policy.collect(),
        }
    }

    /// The action of the first failure rule that matches, and how it matched.
    pub fn match_failure(
        &self,
        namespace: &str,
        pod: &str,
        exits: &[ContainerExit<'_>],
    ) -> Option<(PodFailureAction, String)> {
        self.failure_policy.iter().enumerate().find_map(|(position, rule)| {
            let evidence = match &rule.on_exit_codes {
                Some(codes) => {
                    let ContainerExit { name, exit_code, .. } =
                        exits.iter().find(|exit| codes.matches(exit.name, exit.exit_code))?;
                    format!(
                        "Container {name} for pod {namespace}/{pod} failed with exit code {exit_code}"
                    )
                }
                None => {
                    let found = rule.on_pod_conditions.iter().find(|it| has_condition(it, exits))?;
                    format!("Pod {namespace}/{pod} has condition {}", found.r#type)
                }
            };
            let action = rule.action();
            Some((action, format!("{evidence} matching {action} rule at index {position}")))
        })
    }

    /// Notes that `index` has just succeeded.
    pub fn note_success(&mut self, index: u32) {
        for rule in &mut self.success_policy {
            rule.succeeded += u32::from(rule.indexes.as_ref().is_none_or(|it| it.contains(index)));
        }
    }

    /// Notes all the indexes that have succeeded so far.
    pub fn recount_successes(&mut self, completed: &IndexSet) {
        for rule in &mut self.success_policy {
            rule.succeeded = rule.indexes.as_ref().map_or(completed.len(), |indexes| {
                let mut union = completed.clone();
                indexes.ranges().for_each(|range| union.insert_range(range));
                indexes.len() - (union.len() - completed.len())
            });
        }
    }

    /// The position of the first success rule that is met.
    pub fn met_success_rule(&self) -> Option<usize> {
        self.success_policy.iter().position(|rule| rule.succeeded >= rule.needed)
    }
}

/// Whether a failed pod has the condition that a kubelet would have left on it. None is ever a
/// `DisruptionTarget`: a pod that the host loses is not put to the policy at all.
fn has_condition(pattern: &OnPodCondition, exits: &[ContainerExit<'_>]) -> bool {
    let holds = match pattern.r#type.as_str() {
        "PodScheduled" => true,
        "Initialized" => !exits.iter().any(|exit| exit.init && exit.exit_code != 0),
        "Ready" | "ContainersReady" | "PodReadyToStartContainers" => false,
        _ => return false,
    };
    pattern.status == ConditionStatus::from(holds)
}
