//! Kubernetes' `Table`: objects as rows, with columns that the server chooses.

use runner_manifest::ObjectMeta;
use serde::{Deserialize, Serialize};

/// Objects as rows of text.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(tag = "kind")]
pub struct Table {
    #[serde(rename = "apiVersion")]
    pub(crate) api_version: String,
    /// The version that the rows are from, and where the next page starts.
    pub metadata: ListMeta,
    /// The columns.
    #[serde(rename = "columnDefinitions")]
    pub columns: Vec<Column>,
    /// The rows.
    pub rows: Vec<Row>,
}

/// What a page of a list says about itself.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct ListMeta {
    /// A watch from this version misses no change to the list.
    pub resource_version: String,
    /// Asks for the next page. Empty on the last.
    #[serde(rename = "continue", skip_serializing_if = "String::is_empty")]
    pub next: String,
}

/// A column of a [`Table`].
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Column {
    /// Its heading, which kubectl prints in capitals.
    pub name: String,
    /// 0, or 1 for a column that only `-o wide` shows.
    pub priority: u8,
    pub(crate) r#type: String,
    pub(crate) format: String,
    pub(crate) description: String,
}

/// A row of a [`Table`].
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Row {
    /// One for each column, safe to print on a terminal.
    pub cells: Vec<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) object: Option<serde_json::Value>,
}

impl Row {
    /// The object's metadata. A [`Client`](crate::Client) has it sent for lists of all namespaces.
    pub fn metadata(&self) -> Option<ObjectMeta> {
        ObjectMeta::deserialize(&self.object.as_ref()?["metadata"]).ok()
    }
}
