//! The HTTP API and web console of the WebAssembly job runner.
