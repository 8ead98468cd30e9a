//! Names, local store and OCI registries for WebAssembly images.
