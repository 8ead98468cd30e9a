//! A Kubernetes node that runs WebAssembly pods.
