//! The runner's own settings, which a job carries in annotations and labels.

use std::{borrow::Cow, fmt, time::Duration};

use crate::{Job, ObjectMeta, PodSpec, Quantity, keys};

/// The first retry delay unless a job says otherwise.
pub const DEFAULT_BACKOFF: Duration = Duration::from_secs(10);

/// The queue of a job that names none.
pub const DEFAULT_QUEUE: &str = "default";

/// A job's `priorityClassName`. Higher ones compare greater.
#[derive(
    Clone,
    Copy,
    Debug,
    Default,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Hash,
    serde::Serialize,
    serde::Deserialize,
)]
#[serde(rename_all = "lowercase")]
pub enum Priority {
    /// Served after the others.
    Low,
    /// The default.
    #[default]
    Normal,
    /// Served before the others.
    High,
}

impl Priority {
    /// Every class, rising.
    pub const ALL: [Self; 3] = [Self::Low, Self::Normal, Self::High];

    /// The class's name.
    pub const fn as_str(self) -> &'static str {
        match self {
            Self::Low => "low",
            Self::Normal => "normal",
            Self::High => "high",
        }
    }

    /// The class of this name.
    pub fn from_name(name: &str) -> Option<Self> {
        Self::ALL.into_iter().find(|class| class.as_str() == name)
    }
}

impl fmt::Display for Priority {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.as_str())
    }
}

/// The items of a comma-separated list.
pub(crate) fn comma_list(text: &str) -> impl Iterator<Item = &str> {
    text.split(',').map(str::trim).filter(|item| !item.is_empty())
}

impl ObjectMeta {
    /// On a pod or its template: the fuel for containers that set none.
    pub fn fuel(&self) -> Option<Quantity> {
        self.annotation(keys::FUEL)?.parse().ok()
    }
}

/// Each setting is read from the job's metadata, or else from its pod template's.
impl Job {
    pub(crate) fn setting(&self, key: &str) -> Option<&str> {
        self.metadata.annotation(key).or_else(|| self.spec.template.metadata.annotation(key))
    }

    /// The path of the annotation `key` where this job has it, for a problem with its value.
    pub fn annotation_path(&self, key: &str) -> String {
        let on_job = self.metadata.annotations.contains_key(key);
        format!("{}metadata.annotations[{key}]", if on_job { "" } else { "spec.template." })
    }

    /// The first retry delay.
    pub fn backoff(&self) -> Duration {
        let written = self.setting(keys::BACKOFF).map(humantime::parse_duration);
        written.and_then(Result::ok).unwrap_or(DEFAULT_BACKOFF)
    }

    /// The names of the jobs that must complete first.
    pub fn after(&self) -> impl Iterator<Item = &str> {
        comma_list(self.setting(keys::AFTER).unwrap_or_default())
    }

    /// The glob with one pod for each file that it matches.
    pub fn each(&self) -> Option<&str> {
        self.setting(keys::EACH)
    }

    /// The guest path to read as stdin, which may hold `$(VAR)`.
    pub fn stdin(&self) -> Option<&str> {
        self.setting(keys::STDIN)
    }

    /// The host folder that receives what pods leave in `/out`.
    pub fn output(&self) -> Option<&str> {
        self.setting(keys::OUTPUT)
    }

    /// The names of the embedder's sets of host functions that the job asks for.
    pub fn host_functions(&self) -> impl Iterator<Item = &str> {
        comma_list(self.setting(keys::HOST_FUNCTIONS).unwrap_or_default())
    }

    /// The name of the job's queue.
    pub fn queue(&self) -> &str {
        let on_template = || self.spec.template.metadata.label(keys::QUEUE);
        self.metadata.label(keys::QUEUE).or_else(on_template).unwrap_or(DEFAULT_QUEUE)
    }

    /// The job's priority.
    pub fn priority(&self) -> Priority {
        Priority::from_name(&self.spec.template.spec.priority_class_name).unwrap_or_default()
    }

    /// The spec that pods run with: the template's, with the fuel annotation applied.
    pub fn pod_spec(&self) -> Cow<'_, PodSpec> {
        let mut spec = Cow::Borrowed(&self.spec.template.spec);
        if let Some(fuel) = self.metadata.fuel().or_else(|| self.spec.template.metadata.fuel()) {
            spec.to_mut().set_default_fuel(fuel);
        }
        spec
    }
}
