//! End-to-end tests through the `runner` binary, one module for each topic.
