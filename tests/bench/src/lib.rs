//! Benchmarks of the runner beside its peers.
