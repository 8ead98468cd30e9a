//! Label and field selectors.

use runner_engine::JobRun;
use runner_manifest::{Kind, LabelSelector, Object, keys};

use super::Target;
use super::item::Item;
use crate::wire::Status;

/// Conditions such as `metadata.name=pi,status.phase!=Failed`.
#[derive(Debug, Default)]
pub(super) struct FieldSelector(Vec<FieldRule>);

#[derive(Debug)]
struct FieldRule {
    field: String,
    equal: bool,
    value: String,
}

impl FieldSelector {
    /// Fields other than those in `known`, a name and a namespace are refused.
    pub fn parse(text: &str, known: &[&str]) -> Result<Self, Status> {
        let known = [&["metadata.name", "metadata.namespace"], known].concat();
        let rule = |term: &str| {
            let split = |operator| Some((term.split_once(operator)?, operator != "!="));
            let ((field, value), equal) =
                ["!=", "==", "="].into_iter().find_map(split).ok_or_else(|| {
                    Status::bad_request(format!(
                        "invalid field selector {term:?}: write FIELD=VALUE"
                    ))
                })?;
            if !known.contains(&field) {
                let message =
                    format!("cannot select by the field {field:?}, only by {}", known.join(", "));
                return Err(Status::bad_request(message));
            }
            Ok(FieldRule { field: field.into(), equal, value: value.into() })
        };
        text.split(',')
            .filter(|term| !term.is_empty())
            .map(rule)
            .collect::<Result<_, _>>()
            .map(Self)
    }

    pub fn matches(&self, value_of: impl Fn(&str) -> String) -> bool {
        self.0.iter().all(|rule| (value_of(&rule.field) == rule.value) == rule.equal)
    }

    /// The one value that `field` can have, if it is pinned down.
    pub fn required(&self, field: &str) -> Option<&str> {
        self.0.iter().find(|rule| rule.equal && rule.field == field).map(|rule| &*rule.value)
    }
}

/// Which items a request is about.
pub(super) struct Selector {
    pub target: Target,
    /// Whether earlier runs and their pods count.
    pub history: bool,
    labels: LabelSelector,
    fields: FieldSelector,
}

impl Selector {
    pub fn new(target: Target, labels: &str, fields: &str, history: bool) -> Result<Self, Status> {
        let known: &[&str] = match target.kind {
            Kind::Job => &["status.successful"],
            Kind::Pod => &["status.phase"],
            Kind::Secret => &["type"],
            _ => &[],
        };
        let labels = labels.parse().map_err(Status::bad_request)?;
        Ok(Selector { target, history, labels, fields: FieldSelector::parse(fields, known)? })
    }

    /// The only name that can match.
    pub fn name(&self) -> Option<&str> {
        self.fields.required("metadata.name")
    }

    pub fn matches(&self, item: &Item) -> bool {
        let (run, index) = match item {
            Item::Pod(pod) => {
                (pod.run(), self.selects_indexes().then(|| pod.identity().index).flatten())
            }
            _ => {
                let metadata = item.metadata();
                return self.covers(metadata.namespace())
                    && self.labels.matches(&metadata.labels)
                    && self.fields.matches(|field| value_of(item, field));
            }
        };
        let (index, shared) = (index.map(|it| it.to_string()), &run.job().spec.template.metadata);
        let label = |key: &str| {
            if key == keys::COMPLETION_INDEX { index.as_deref() } else { shared.label(key) }
        };
        self.covers(run.job().metadata.namespace())
            && self.labels.matches_with(label)
            && self.fields.matches(|field| value_of(item, field))
    }

    /// Whether some pod of `run` can match, by the labels that all of them share.
    pub fn may_match_pods_of(&self, run: &JobRun) -> bool {
        let shared = &run.job().spec.template.metadata;
        let is_own = |key: &str| key == keys::COMPLETION_INDEX;
        let LabelSelector { match_labels, match_expressions } = &self.labels;
        self.covers(run.job().metadata.namespace())
            && match_labels
                .iter()
                .all(|(key, value)| is_own(key) || shared.label(key) == Some(value))
            && match_expressions
                .iter()
                .all(|it| is_own(&it.key) || it.is_met_by(shared.label(&it.key)))
    }

    fn selects_indexes(&self) -> bool {
        self.labels.match_labels.contains_key(keys::COMPLETION_INDEX)
            || self.labels.match_expressions.iter().any(|it| it.key == keys::COMPLETION_INDEX)
    }

    fn covers(&self, namespace: &str) -> bool {
        self.target.namespace().is_none_or(|wanted| wanted == namespace)
    }
}

fn value_of(item: &Item, field: &str) -> String {
    match (item, field) {
        (_, "metadata.name") => item.metadata().name.clone(),
        (_, "metadata.namespace") => item.metadata().namespace.clone(),
        (Item::Job(run), _) => run.status().succeeded.to_string(),
        (Item::Pod(pod), _) => pod.phase().to_string(),
        (Item::Other(object), _) => match &**object {
            Object::Secret(secret) => secret.r#type.clone(),
            _ => String::new(),
        },
    }
}
