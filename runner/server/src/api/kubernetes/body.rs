//! The bodies of writes: whole objects and patches, in each media type.

use axum::extract::{FromRequest, Query, Request};
use axum::response::Response;
use bytes::Bytes;
use http::header::CONTENT_TYPE;
use serde::Deserialize;
use serde_json::Value;

use super::{merge, protobuf};
use crate::Server;
use crate::wire::{MERGE_PATCH, Reason, Status};

pub(super) const JSON_PATCH: &str = "application/json-patch+json";
pub(super) const APPLY_PATCH: &str = "application/apply-patch+yaml";
const STRATEGIC_PATCH: &str = "application/strategic-merge-patch+json";

/// The most operations in a JSON patch.
const PATCH_OPERATIONS_MAX: usize = 1000;

/// A request that changes something.
pub(super) struct Write {
    media_type: String,
    bytes: Bytes,
    pub dry_run: bool,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct WriteQuery {
    dry_run: Option<String>,
}

impl FromRequest<Server> for Write {
    type Rejection = Response;

    async fn from_request(request: Request, server: &Server) -> Result<Self, Self::Rejection> {
        let content_type =
            request.headers().get(CONTENT_TYPE).and_then(|value| value.to_str().ok());
        let media_type =
            content_type.and_then(|it| it.split(';').next()).unwrap_or("application/json");
        let media_type = media_type.trim().to_owned();
        let read = <(Query<WriteQuery>, Bytes)>::from_request(request, server).await;
        read.map(|(query, bytes)| Write { media_type, bytes, dry_run: query.dry_run.is_some() })
    }
}

/// A change to a document.
pub(super) enum Patch {
    Json(json_patch::Patch),
    Merge(Value),
    Strategic(Value),
    /// Server-side apply: the fields that the client cares about.
    Apply(Value),
}

impl Write {
    pub fn is_empty(&self) -> bool {
        self.bytes.is_empty()
    }

    /// The body as a whole document.
    pub fn document(&self) -> Result<Value, Status> {
        match self.media_type.as_str() {
            "application/json" => self.json(),
            "application/yaml" => self.yaml(),
            protobuf::MEDIA_TYPE => protobuf::to_json(&self.bytes),
            _ => Err(self.unsupported("application/json or application/yaml")),
        }
    }

    pub fn patch(&self) -> Result<Patch, Status> {
        match self.media_type.as_str() {
            JSON_PATCH => self.json().map(Patch::Json),
            MERGE_PATCH => self.json().map(Patch::Merge),
            STRATEGIC_PATCH => self.json().map(Patch::Strategic),
            APPLY_PATCH => self.yaml().map(Patch::Apply),
            _ => Err(self
                .unsupported(&[JSON_PATCH, MERGE_PATCH, STRATEGIC_PATCH, APPLY_PATCH].join(", "))),
        }
    }

    fn json<T: serde::de::DeserializeOwned>(&self) -> Result<T, Status> {
        let read = serde_json::from_slice(&self.bytes);
        read.map_err(|error| Status::bad_request(format!("the body is not valid: {error}")))
    }

    /// The library's message would quote the text, which may be a Secret's.
    fn yaml(&self) -> Result<Value, Status> {
        serde_saphyr::from_slice(&self.bytes).map_err(|error| {
            let line = error.location().map_or(1, |location| location.line());
            Status::bad_request(format!("the body is not valid YAML, at line {line}"))
        })
    }

    fn unsupported(&self, accepted: &str) -> Status {
        let message = format!("the body is {:?}, and must be one of {accepted}", self.media_type);
        Status::new(Reason::UnsupportedMediaType, message)
    }
}

impl Patch {
    pub fn apply_to(&self, document: &mut Value) -> Result<(), Status> {
        match self {
            Patch::Json(patch) => apply_json_patch(document, patch)?,
            Patch::Merge(patch) => json_patch::merge(document, patch),
            Patch::Strategic(patch) => {
                merge::strategic(document, patch).map_err(Status::bad_request)?
            }
            Patch::Apply(applied) => {
                merge::apply(document, applied).map_err(Status::bad_request)?
            }
        }
        Ok(())
    }
}

/// Each `copy` can double a document and each `move` can deepen it, so both are held in check.
fn apply_json_patch(document: &mut Value, patch: &json_patch::Patch) -> Result<(), Status> {
    let too_large = |what| Err(Status::new(Reason::RequestEntityTooLarge, what));
    if patch.len() > PATCH_OPERATIONS_MAX {
        return too_large(format!("a JSON patch has at most {PATCH_OPERATIONS_MAX} operations"));
    }
    let mut copied_bytes = 0;
    for operation in patch.iter() {
        use json_patch::PatchOperation::{Add, Copy, Move, Replace};
        let placed = match operation {
            Add(add) => Some(&add.value),
            Replace(replace) => Some(&replace.value),
            Copy(copy) => document.pointer(copy.from.as_str()),
            Move(moved) => document.pointer(moved.from.as_str()),
            _ => None,
        };
        copied_bytes += placed.map_or(0, |value| value.to_string().len());
        let depth = operation.path().count() + placed.map_or(0, depth_of);
        if copied_bytes > crate::api::BODY_BYTES_MAX || depth > runner_manifest::MANIFEST_DEPTH_MAX
        {
            return too_large("the JSON patch makes the object too large or too deep".into());
        }
        json_patch::patch_unsafe(document, std::slice::from_ref(operation)).map_err(|error| {
            Status::invalid(vec![runner_manifest::Problem::new(
                error.path.as_str(),
                error.kind.to_string(),
            )])
        })?;
    }
    Ok(())
}

fn depth_of(value: &Value) -> usize {
    let deepest = match value {
        Value::Array(items) => items.iter().map(depth_of).max(),
        Value::Object(fields) => fields.values().map(depth_of).max(),
        _ => None,
    };
    deepest.map_or(0, |depth| depth + 1)
}
