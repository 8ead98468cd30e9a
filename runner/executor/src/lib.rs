//! Runs pods of WebAssembly containers, in process or in confined workers.
