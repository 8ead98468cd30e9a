//! An embeddable runner of Kubernetes-style Jobs whose pods are WebAssembly modules.
