//! Label selectors, as objects and as the text of `-l`.

use std::{fmt, str::FromStr};

use crate::{
    StringMap,
    types::{api_enums, api_structs},
};

api_structs! {
    /// Selects the objects whose labels meet every requirement. An empty one selects all.
    pub struct LabelSelector {
        /// Labels that must have these values.
        pub match_labels: StringMap,
        /// Other requirements.
        pub match_expressions: Vec<LabelRequirement>,
    }

    /// A requirement on one label.
    pub struct LabelRequirement {
        /// The label's key.
        pub key: String,
        /// What is required of it. Required.
        pub operator: Option<LabelOperator>,
        /// The values for `In` and `NotIn`.
        pub values: Vec<String>,
    }
}

api_enums! {
    /// What is required of a label.
    pub enum LabelOperator {
        /// It has one of the values.
        #[default]
        In,
        /// It is missing, or has none of the values.
        NotIn,
        /// It is there.
        Exists,
        /// It is missing.
        DoesNotExist,
    }
}

impl LabelSelector {
    /// Whether it selects everything.
    pub fn is_empty(&self) -> bool {
        self.match_labels.is_empty() && self.match_expressions.is_empty()
    }

    /// Whether `labels` meet every requirement.
    pub fn matches(&self, labels: &StringMap) -> bool {
        self.matches_with(|key| labels.get(key))
    }

    /// Whether the labels that `label` looks up meet every requirement.
    pub fn matches_with<V: AsRef<str>>(&self, label: impl Fn(&str) -> Option<V>) -> bool {
        let meets = |it: &LabelRequirement| it.is_met_by(label(&it.key).as_ref().map(V::as_ref));
        self.match_labels
            .iter()
            .all(|(key, value)| label(key).is_some_and(|it| it.as_ref() == value))
            && self.match_expressions.iter().all(meets)
    }
}

impl LabelRequirement {
    /// Whether the label's value, or its absence, meets the requirement.
    pub fn is_met_by(&self, value: Option<&str>) -> bool {
        let listed = value.is_some_and(|value| self.values.iter().any(|it| it == value));
        match self.operator.unwrap_or_default() {
            LabelOperator::In => listed,
            LabelOperator::NotIn => !listed,
            LabelOperator::Exists => value.is_some(),
            LabelOperator::DoesNotExist => value.is_none(),
        }
    }

    fn parse(term: &str) -> Option<Self> {
        let (key, operator, values) = if let Some((head, list)) = term.split_once('(') {
            let operator = match head.trim().split_once(' ')? {
                (key, word) if word.trim() == "in" => (key, LabelOperator::In),
                (key, word) if word.trim() == "notin" => (key, LabelOperator::NotIn),
                _ => return None,
            };
            (operator.0, operator.1, list.strip_suffix(')')?.split(',').collect())
        } else if let Some((key, value)) = term.split_once("!=") {
            (key, LabelOperator::NotIn, vec![value])
        } else if let Some((key, value)) = term.split_once("==").or(term.split_once('=')) {
            (key, LabelOperator::In, vec![value])
        } else if let Some(key) = term.strip_prefix('!') {
            (key, LabelOperator::DoesNotExist, vec![])
        } else {
            (term, LabelOperator::Exists, vec![])
        };
        let key = key.trim().to_owned();
        let values: Vec<String> = values.into_iter().map(|it| it.trim().to_owned()).collect();
        let is_plain =
            |it: &String| it.bytes().all(|b| b.is_ascii_alphanumeric() || b"-_./".contains(&b));
        let is_valid = !key.is_empty() && is_plain(&key) && values.iter().all(is_plain);
        is_valid.then_some(Self { key, operator: Some(operator), values })
    }
}

/// A part of a selector's text that is no requirement.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{0:?} is not a label requirement: write key=value, key!=value, key in (a,b), key or !key")]
pub struct InvalidSelector(pub String);

impl FromStr for LabelSelector {
    type Err = InvalidSelector;

    /// Reads `app=web,tier!=db,env in (a,b),!old`.
    fn from_str(text: &str) -> Result<Self, InvalidSelector> {
        let mut selector = Self::default();
        if text.trim().is_empty() {
            return Ok(selector);
        }
        let mut in_list = false;
        let ends_term = |c| {
            in_list = (in_list || c == '(') && c != ')';
            c == ',' && !in_list
        };
        for term in text.split(ends_term).map(str::trim) {
            let parsed =
                LabelRequirement::parse(term).ok_or_else(|| InvalidSelector(term.into()))?;
            match (parsed.operator.unwrap_or_default(), parsed.values.as_slice()) {
                (LabelOperator::In, [value])
                    if !selector.match_labels.contains_key(&parsed.key) =>
                {
                    selector.match_labels.insert(parsed.key, value.clone());
                }
                _ => selector.match_expressions.push(parsed),
            }
        }
        Ok(selector)
    }
}

impl fmt::Display for LabelSelector {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let labels = self.match_labels.iter().map(|(key, value)| format!("{key}={value}"));
        let expressions =
            self.match_expressions.iter().map(|it| match it.operator.unwrap_or_default() {
                LabelOperator::In => format!("{} in ({})", it.key, it.values.join(",")),
                LabelOperator::NotIn => format!("{} notin ({})", it.key, it.values.join(",")),
                LabelOperator::Exists => it.key.clone(),
                LabelOperator::DoesNotExist => format!("!{}", it.key),
            });
        f.write_str(&labels.chain(expressions).collect::<Vec<_>>().join(","))
    }
}
