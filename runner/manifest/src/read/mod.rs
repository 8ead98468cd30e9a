//! From bytes to objects: YAML, then JSON values, then types, with every problem on the way.

pub(crate) mod advice;
mod decode;
mod document;
mod manifest;
mod source;
mod yaml;

pub use decode::OBJECT_PARTS_MAX;
pub use manifest::{Diagnostics, Manifest, parse};
pub use yaml::{
    ALIAS_EXPANSION_MAX, MANIFEST_BYTES_MAX, MANIFEST_DEPTH_MAX, MANIFEST_NODES_MAX, to_yaml,
};
