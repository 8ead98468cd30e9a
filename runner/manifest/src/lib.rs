//! Kubernetes-style manifests for WebAssembly jobs: parsing, defaults and validation.

mod types;
mod vocabulary;

pub use types::*;
pub use vocabulary::*;
