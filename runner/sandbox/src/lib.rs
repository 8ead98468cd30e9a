//! Runs one WASI command in wasmtime, within its limits.
