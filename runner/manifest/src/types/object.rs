//! The kinds of object, and a value of any of them.

use std::{fmt, str::FromStr};

use serde::{Deserialize, Serialize};

use crate::{ConfigMap, CronJob, Job, ObjectMeta, PersistentVolumeClaim, Queue, Secret};

/// A kind of object.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub enum Kind {
    /// See [`Job`].
    Job,
    /// See [`CronJob`].
    CronJob,
    /// See [`Pod`](crate::Pod). Jobs make pods; a manifest cannot.
    Pod,
    /// See [`ConfigMap`].
    ConfigMap,
    /// See [`Secret`].
    Secret,
    /// See [`PersistentVolumeClaim`].
    PersistentVolumeClaim,
    /// See [`Queue`].
    Queue,
}

impl Kind {
    /// Every kind.
    pub const ALL: [Self; 7] = [
        Self::Job,
        Self::CronJob,
        Self::Pod,
        Self::ConfigMap,
        Self::Secret,
        Self::PersistentVolumeClaim,
        Self::Queue,
    ];

    const fn names(self) -> (&'static str, &'static str, &'static str, &'static [&'static str]) {
        match self {
            Self::Job => ("Job", "job", "jobs", &[]),
            Self::CronJob => ("CronJob", "cronjob", "cronjobs", &["cj"]),
            Self::Pod => ("Pod", "pod", "pods", &["po"]),
            Self::ConfigMap => ("ConfigMap", "configmap", "configmaps", &["cm"]),
            Self::Secret => ("Secret", "secret", "secrets", &[]),
            Self::PersistentVolumeClaim => (
                "PersistentVolumeClaim",
                "persistentvolumeclaim",
                "persistentvolumeclaims",
                &["pvc"],
            ),
            Self::Queue => ("Queue", "queue", "queues", &[]),
        }
    }

    /// The value of `kind`: `CronJob`.
    pub const fn name(self) -> &'static str {
        self.names().0
    }

    /// The name on a command line: `cronjob`.
    pub const fn singular(self) -> &'static str {
        self.names().1
    }

    /// The name in a URL: `cronjobs`.
    pub const fn plural(self) -> &'static str {
        self.names().2
    }

    /// Abbreviations: `cj`.
    pub const fn short_names(self) -> &'static [&'static str] {
        self.names().3
    }

    /// The value of `apiVersion`: `batch/v1`.
    pub const fn api_version(self) -> &'static str {
        match self {
            Self::Job | Self::CronJob => "batch/v1",
            Self::Queue => "wasm.runner/v1",
            Self::Pod | Self::ConfigMap | Self::Secret | Self::PersistentVolumeClaim => "v1",
        }
    }

    /// The API group: `batch`, or empty for the core group.
    pub fn group(self) -> &'static str {
        self.api_version().split_once('/').map_or("", |(group, _)| group)
    }

    /// Whether objects of this kind live in a namespace.
    pub const fn namespaced(self) -> bool {
        !matches!(self, Self::Queue)
    }
}

impl fmt::Display for Kind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name())
    }
}

/// A word that names no [`Kind`].
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("unknown kind {0:?}: use job, cronjob, pod, configmap, secret, pvc or queue")]
pub struct UnknownKind(pub String);

impl FromStr for Kind {
    type Err = UnknownKind;

    /// Reads a kind as kubectl does: `Job`, `jobs`, `job.batch`, `cj`.
    fn from_str(text: &str) -> Result<Self, UnknownKind> {
        let lower = text.to_ascii_lowercase();
        let (word, group) = lower.split_once('.').unwrap_or((&lower, ""));
        let is_named = |kind: &Self| {
            (group.is_empty() || group == kind.group())
                && (word == kind.singular()
                    || word == kind.plural()
                    || kind.short_names().contains(&word))
        };
        Self::ALL.into_iter().find(is_named).ok_or_else(|| UnknownKind(text.into()))
    }
}

/// Serialises any object's fields after its `apiVersion` and `kind`.
#[derive(Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct WithKind<'a, T> {
    api_version: &'static str,
    kind: Kind,
    #[serde(flatten)]
    body: &'a T,
}

impl Kind {
    /// Pairs `body` with this kind's `apiVersion` and `kind`, to serialise it as a whole document.
    pub fn tag<T: Serialize>(self, body: &T) -> WithKind<'_, T> {
        WithKind { api_version: self.api_version(), kind: self, body }
    }
}

macro_rules! objects {
    ($($kind:ident),*) => {
        /// Any object that a manifest can hold.
        ///
        /// It serialises with `apiVersion` and `kind`; the types inside do not (see [`Kind::tag`]).
        /// Deserialising is for stored objects: it neither defaults nor validates.
        #[derive(Clone, Debug, PartialEq)]
        #[expect(clippy::large_enum_variant, reason = "most objects are the largest, a Job")]
        pub enum Object {
            $(#[doc = concat!("A [`", stringify!($kind), "`].")] $kind($kind),)*
        }

        impl Object {
            /// The object's kind.
            pub fn kind(&self) -> Kind {
                match self { $(Self::$kind(_) => Kind::$kind,)* }
            }

            /// The object's metadata.
            pub fn metadata(&self) -> &ObjectMeta {
                match self { $(Self::$kind(object) => &object.metadata,)* }
            }

            /// The object's metadata, to change.
            pub fn metadata_mut(&mut self) -> &mut ObjectMeta {
                match self { $(Self::$kind(object) => &mut object.metadata,)* }
            }

            /// Reads the fields of an object whose kind is known.
            pub(crate) fn deserialize_kind<'de, D: serde::Deserializer<'de>>(
                kind: Kind,
                fields: D,
            ) -> Result<Self, D::Error> {
                match kind {
                    $(Kind::$kind => $kind::deserialize(fields).map(Self::$kind),)*
                    Kind::Pod => Err(serde::de::Error::custom("only a Job can make a Pod")),
                }
            }
        }

        impl Serialize for Object {
            fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
                match self { $(Self::$kind(object) => Kind::$kind.tag(object).serialize(serializer),)* }
            }
        }

        $(impl From<$kind> for Object {
            fn from(object: $kind) -> Self {
                Self::$kind(object)
            }
        })*
    };
}
objects!(Job, CronJob, ConfigMap, Secret, PersistentVolumeClaim, Queue);

impl Object {
    /// The object's name.
    pub fn name(&self) -> &str {
        &self.metadata().name
    }

    /// The Job, if this is one.
    pub fn as_job(&self) -> Option<&Job> {
        if let Self::Job(job) = self { Some(job) } else { None }
    }
}
