//! Rules for a Job's failure policy and success policy.

use super::{job::Draft, names::Form};
use crate::{
    ExitCodeOperator, IndexSet, OnExitCodes, PodFailureAction, PodSpec, SuccessPolicyRule,
    problem::{Findings, Path},
};

const RULES_MAX: usize = 20;
const CONDITIONS_MAX: usize = 20;
const EXIT_CODES_MAX: usize = 255;
const INDEXES_BYTES_MAX: usize = 64 << 10;

impl Findings {
    fn list_len(&mut self, path: &Path<'_>, len: usize, min: usize, max: usize) {
        if len < min {
            self.error(path, "must have at least one item");
        } else if len > max {
            self.error(path, format!("must have at most {max} items"));
        }
    }

    pub(super) fn failure_policy(&mut self, path: &Path<'_>, draft: &Draft<'_>) {
        let Some(policy) = &draft.spec.pod_failure_policy else { return };
        let path = path.field("rules");
        self.list_len(&path, policy.rules.len(), 0, RULES_MAX);
        for (path, rule) in path.items(&policy.rules) {
            match rule.action {
                None => self
                    .error(&path.field("action"), "is required")
                    .hint("write `Count`, `Ignore`, `FailIndex` or `FailJob`"),
                Some(PodFailureAction::FailIndex) if !draft.has_limit_per_index() => {
                    self.error(
                        &path.field("action"),
                        "`FailIndex` requires `backoffLimitPerIndex`",
                    );
                }
                Some(_) => {}
            }
            let conditions = &rule.on_pod_conditions;
            let matchers = [
                ("onExitCodes", rule.on_exit_codes.is_some()),
                ("onPodConditions", !conditions.is_empty()),
            ];
            self.exactly_one(&path, &matchers);
            if let Some(codes) = &rule.on_exit_codes {
                self.exit_codes(&path.field("onExitCodes"), codes, &draft.spec.template.spec);
            }
            let path = path.field("onPodConditions");
            self.list_len(&path, conditions.len(), 0, CONDITIONS_MAX);
            for (path, condition) in path.items(conditions) {
                self.name(&path.field("type"), &condition.r#type, Form::QualifiedName);
            }
        }
    }

    fn exit_codes(&mut self, path: &Path<'_>, codes: &OnExitCodes, pod: &PodSpec) {
        if codes.operator.is_none() {
            self.error(&path.field("operator"), "is required").hint("write `In` or `NotIn`");
        }
        if codes.container_name.as_ref().is_some_and(|name| pod.container(name).is_none()) {
            self.error(&path.field("containerName"), "must name a container of the pod template");
        }
        let path = path.field("values");
        self.list_len(&path, codes.values.len(), 1, EXIT_CODES_MAX);
        if !codes.values.is_sorted() {
            self.error(&path, "must be in rising order");
        }
        for (index, code) in codes.values.iter().enumerate().take(EXIT_CODES_MAX) {
            if *code == 0 && codes.operator == Some(ExitCodeOperator::In) {
                self.error(&path.index(index), "must not be 0 with `In`, since 0 is no failure");
            }
            if codes.values[..index].contains(code) {
                self.error(&path.index(index), format!("{code} is listed twice"));
            }
        }
    }

    pub(super) fn success_policy(&mut self, path: &Path<'_>, draft: &Draft<'_>) {
        let Some(policy) = draft.spec.success_policy.as_ref().filter(|_| draft.is_indexed()) else {
            return;
        };
        let path = path.field("rules");
        self.list_len(&path, policy.rules.len(), 1, RULES_MAX);
        for (path, rule) in path.items(&policy.rules) {
            self.success_rule(&path, rule, draft.completions.unwrap_or(u32::MAX));
        }
    }

    fn success_rule(&mut self, path: &Path<'_>, rule: &SuccessPolicyRule, completions: u32) {
        if *rule == SuccessPolicyRule::default() {
            self.error(path, "must have `succeededIndexes`, `succeededCount` or both");
        }
        let indexes = (rule.succeeded_indexes.as_ref()).and_then(|text| {
            self.succeeded_indexes(&path.field("succeededIndexes"), text, completions)
        });
        let (count_max, why) = match indexes {
            Some(indexes) => (indexes.len(), ", the number of indexes in `succeededIndexes`"),
            None => (completions, ", the number of completions"),
        };
        self.at_most(&path.field("succeededCount"), rule.succeeded_count, count_max, why);
    }

    fn succeeded_indexes(
        &mut self,
        path: &Path<'_>,
        text: &str,
        completions: u32,
    ) -> Option<IndexSet> {
        let message = match text.parse::<IndexSet>() {
            _ if text.len() > INDEXES_BYTES_MAX => {
                format!("must be at most {INDEXES_BYTES_MAX} bytes")
            }
            Ok(indexes) if indexes.last().is_none_or(|last| last < completions) => {
                return Some(indexes);
            }
            Ok(_) => format!("must be below {completions}, the number of completions"),
            Err(error) => error.to_string(),
        };
        self.error(path, message);
        None
    }
}
