//! The record of one named image.

use std::collections::BTreeMap;
use std::iter;
use std::path::PathBuf;

use jiff::Timestamp;
use runner_manifest::Digest;
use serde::{Deserialize, Serialize};

/// A module with a name, and what it needs around it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Image {
    /// The name in its canonical form.
    pub name: String,
    /// The module's digest, for [`ImageStore::blob_path`](crate::ImageStore::blob_path).
    pub digest: Digest,
    /// The module's size.
    pub size_bytes: u64,
    /// Default variables. A container's own `env` overrides them.
    pub env: BTreeMap<String, String>,
    /// Folders that every container of this image sees, read-only.
    pub data: Vec<DataFolder>,
    /// Where it came from: a file, or a reference with the digest of its manifest.
    pub source: String,
    /// When it was added or last pulled.
    pub added: Timestamp,
}

impl Image {
    /// All that a job must pin to keep this image: the module and each data folder.
    pub fn digests(&self) -> impl Iterator<Item = Digest> {
        iter::once(self.digest).chain(self.data.iter().map(|folder| folder.digest))
    }
}

/// A read-only folder that is part of an image, such as a standard library.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct DataFolder {
    /// The absolute path at which the guest sees it.
    pub guest_path: String,
    /// The digest of its contents, for [`ImageStore::data_path`](crate::ImageStore::data_path).
    pub digest: Digest,
    /// The total size of its files.
    pub size_bytes: u64,
}

/// What [`ImageStore::add`](crate::ImageStore::add) stores beside the module.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct ImageOptions {
    /// Default variables.
    pub env: BTreeMap<String, String>,
    /// Host folders to copy into the store, each with its absolute path in the guest.
    pub data: Vec<(PathBuf, String)>,
    /// Where the module came from, for people to read.
    pub source: String,
}
