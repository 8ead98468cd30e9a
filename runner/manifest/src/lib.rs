//! Kubernetes-style manifests for WebAssembly jobs: parsing, defaults and validation.
