//! Records and logs of WebAssembly jobs, in memory or on disk.
