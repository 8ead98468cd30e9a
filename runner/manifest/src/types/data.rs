//! Objects that hold data for pods: ConfigMap, Secret and PersistentVolumeClaim.

use std::{collections::BTreeMap, fmt};

use base64::{Engine, prelude::BASE64_STANDARD};
use serde::{Deserialize, Deserializer, Serialize, Serializer};

use crate::{LabelSelector, ObjectMeta, OpaqueMap, ResourceList, ResourceRequirements, StringMap};

api_structs! {
    /// Settings that pods read as variables or files.
    pub struct ConfigMap {
        /// Name, labels and annotations.
        pub metadata: ObjectMeta = always,
        /// Whether the data can no longer change.
        pub immutable: Option<bool>,
        /// Text, by key.
        pub data: StringMap,
        /// Bytes in base64, by key. Pods see them as files only.
        pub binary_data: BTreeMap<String, Blob>,
    }

    /// Like a ConfigMap, but its values show in no message or log.
    pub struct Secret {
        /// Name, labels and annotations.
        pub metadata: ObjectMeta = always,
        /// Whether the data can no longer change.
        pub immutable: Option<bool>,
        /// Bytes in base64, by key.
        pub data: BTreeMap<String, Blob>,
        /// Text, by key. Defaulting moves it into `data`.
        pub string_data: BTreeMap<String, SecretText>,
        /// What the keys mean. Default `Opaque`.
        pub r#type: String,
    }

    /// A named folder that the runner keeps across pods and jobs.
    pub struct PersistentVolumeClaim {
        /// Name, labels and annotations.
        pub metadata: ObjectMeta = always,
        /// What a cluster would provide.
        pub spec: PersistentVolumeClaimSpec = always,
        /// Set by the runner.
        pub status: PersistentVolumeClaimStatus = always,
    }

    /// What a cluster would provide for a claim.
    pub struct PersistentVolumeClaimSpec {
        /// Such as `ReadWriteOnce`. On one machine, every pod can use the claim.
        pub access_modes: Vec<String>,
        /// No effect here.
        pub selector: Option<LabelSelector>,
        /// `requests.storage`, which reserves nothing here.
        pub resources: ResourceRequirements,
        /// No effect here.
        pub volume_name: String,
        /// No effect here.
        pub storage_class_name: Option<String>,
        /// `Filesystem`.
        pub volume_mode: Option<String>,
        /// Refused: a claim starts empty.
        pub data_source: Option<OpaqueMap>,
        /// Refused: a claim starts empty.
        pub data_source_ref: Option<OpaqueMap>,
        /// No effect here.
        pub volume_attributes_class_name: Option<String>,
    }

    /// The state of a claim.
    pub struct PersistentVolumeClaimStatus {
        /// `Bound`, once its folder exists.
        pub phase: String,
        /// As in the spec.
        pub access_modes: Vec<String>,
        /// As in the spec.
        pub capacity: ResourceList,
        /// The host folder with the claim's files. Not in Kubernetes.
        pub path: String,
    }
}

impl ConfigMap {
    /// Every key with its bytes, from `data` and `binaryData`.
    pub fn entries(&self) -> impl Iterator<Item = (&str, &[u8])> {
        let text = self.data.iter().map(|(key, text)| (key.as_str(), text.as_bytes()));
        text.chain(blob_entries(&self.binary_data))
    }
}

impl Secret {
    /// Every key of a defaulted Secret, with its bytes.
    pub fn entries(&self) -> impl Iterator<Item = (&str, &[u8])> {
        blob_entries(&self.data)
    }
}

fn blob_entries(blobs: &BTreeMap<String, Blob>) -> impl Iterator<Item = (&str, &[u8])> {
    blobs.iter().map(|(key, blob)| (key.as_str(), blob.0.as_slice()))
}

/// Bytes that are base64 in JSON, and hidden from `Debug`.
#[derive(Clone, Default, PartialEq, Eq)]
#[cfg_attr(test, derive(schemars::JsonSchema), schemars(with = "String"))]
pub struct Blob(pub Vec<u8>);

impl fmt::Debug for Blob {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "<{} bytes>", self.0.len())
    }
}

impl Serialize for Blob {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(&BASE64_STANDARD.encode(&self.0))
    }
}

impl<'de> Deserialize<'de> for Blob {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        // Kubernetes lets base64 be wrapped over lines.
        let text = String::deserialize(deserializer)?.replace(['\r', '\n'], "");
        // The decoder's own error would quote a byte of the secret.
        let refuse = |_| serde::de::Error::custom("is not valid base64");
        BASE64_STANDARD.decode(text).map(Self).map_err(refuse)
    }
}

/// Text that is hidden from `Debug`.
#[derive(Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(transparent)]
pub struct SecretText(pub String);

impl fmt::Debug for SecretText {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "<{} bytes>", self.0.len())
    }
}
