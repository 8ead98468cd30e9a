//! What every object has: its name, labels and bookkeeping.

use std::collections::BTreeMap;

use jiff::Timestamp;

/// Labels or annotations.
pub type StringMap = BTreeMap<String, String>;

/// A Kubernetes structure that is kept as written and not looked into.
pub type OpaqueMap = Box<serde_json::Map<String, serde_json::Value>>;

/// The namespace of an object that names none.
pub const DEFAULT_NAMESPACE: &str = "default";

api_structs! {
    /// An object's name, labels and bookkeeping.
    pub struct ObjectMeta {
        /// Unique among the objects of its kind in its namespace.
        pub name: String,
        /// A prefix for a random name, used when `name` is empty.
        pub generate_name: String,
        /// Empty means the namespace that the object is applied to.
        pub namespace: String,
        /// Set by the runner: tells apart objects that had the same name.
        pub uid: String,
        /// Set by the runner: changes whenever the object does.
        pub resource_version: String,
        /// Set by the runner: rises whenever the spec changes.
        pub generation: u64,
        /// Set by the runner: when the object was stored.
        #[cfg_attr(test, schemars(with = "Option<String>"))]
        pub creation_timestamp: Option<Timestamp>,
        /// Set by the runner: when deletion was asked for.
        #[cfg_attr(test, schemars(with = "Option<String>"))]
        pub deletion_timestamp: Option<Timestamp>,
        /// Set by a cluster: the time that a deleted pod has to end.
        pub deletion_grace_period_seconds: Option<u64>,
        /// Keys and values to select objects by.
        pub labels: StringMap,
        /// Keys and values for tools. Those under `wasm.runner/` configure the runner.
        pub annotations: StringMap,
        /// The objects that this one belongs to.
        pub owner_references: Vec<OwnerReference>,
        /// No effect here.
        pub finalizers: Vec<String>,
        /// A cluster's bookkeeping, dropped when a manifest is read.
        pub managed_fields: Vec<OpaqueMap>,
        /// A cluster's bookkeeping, dropped when a manifest is read.
        pub self_link: String,
    }

    /// Points from an object to its owner.
    pub struct OwnerReference {
        /// The owner's API version.
        pub api_version: String,
        /// The owner's kind.
        pub kind: String,
        /// The owner's name.
        pub name: String,
        /// The owner's uid.
        pub uid: String,
        /// Whether the owner manages this object.
        pub controller: Option<bool>,
        /// Whether the owner's deletion waits for this object's.
        pub block_owner_deletion: Option<bool>,
    }

    /// Points to any object.
    pub struct ObjectReference {
        /// Its API version.
        pub api_version: String,
        /// Its kind.
        pub kind: String,
        /// Its namespace.
        pub namespace: String,
        /// Its name.
        pub name: String,
        /// Its uid.
        pub uid: String,
        /// The version that was seen.
        pub resource_version: String,
    }

    /// Points to an object in the same namespace.
    pub struct LocalObjectReference {
        /// Its name.
        pub name: String,
    }
}

api_enums! {
    /// Whether a condition holds.
    pub enum ConditionStatus {
        /// It holds.
        #[default]
        True,
        /// It does not hold.
        False,
        /// Nobody knows.
        Unknown,
    }
}

impl From<bool> for ConditionStatus {
    fn from(holds: bool) -> Self {
        if holds { Self::True } else { Self::False }
    }
}

impl ObjectMeta {
    /// Metadata with only a name.
    pub fn named(name: impl Into<String>) -> Self {
        Self { name: name.into(), ..Self::default() }
    }

    /// The namespace, or `default`.
    pub fn namespace(&self) -> &str {
        if self.namespace.is_empty() { DEFAULT_NAMESPACE } else { &self.namespace }
    }

    /// The value of a label.
    pub fn label(&self, key: &str) -> Option<&str> {
        self.labels.get(key).map(String::as_str)
    }

    /// The value of an annotation.
    pub fn annotation(&self, key: &str) -> Option<&str> {
        self.annotations.get(key).map(String::as_str)
    }

    /// The owner that manages this object.
    pub fn controller(&self) -> Option<&OwnerReference> {
        self.owner_references.iter().find(|owner| owner.controller == Some(true))
    }

    /// Gives an object without a name one from `generateName` and the caller's random number.
    pub fn assign_generated_name(&mut self, random: u64) {
        if self.name.is_empty() && !self.generate_name.is_empty() {
            self.name = crate::vocabulary::generated_name(&self.generate_name, random);
        }
    }

    /// A reference that marks this object, of the given kind, as another's controller.
    pub fn as_controller(&self, kind: crate::Kind) -> OwnerReference {
        OwnerReference {
            api_version: kind.api_version().into(),
            kind: kind.name().into(),
            name: self.name.clone(),
            uid: self.uid.clone(),
            controller: Some(true),
            block_owner_deletion: Some(true),
        }
    }
}
