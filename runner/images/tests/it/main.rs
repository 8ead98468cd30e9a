//! The image store, on a real disk and against a mock registry.

#[cfg(feature = "oci")]
mod credentials;
mod names;
#[cfg(feature = "oci")]
mod pull;
mod store;
