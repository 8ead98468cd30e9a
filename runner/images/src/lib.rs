//! Turns what a manifest says in `image:` into a module on disk.
//!
//! [`ImageName`] tells a file from a stored name from a registry reference. [`ImageStore`] keeps
//! modules and data folders under their digests, so that a job goes on running what it was created
//! with. With the `oci` feature, [`ImageStore::resolve`] also pulls from OCI registries.
//!
//! This crate does not look inside modules: the sandbox decides whether one can run.
//!
//! ```
//! use runner_images::{ImageOptions, ImageStore};
//!
//! # let state = tempfile::tempdir()?;
//! let store = ImageStore::open(state.path())?;
//! store.add("empty", b"(module)", ImageOptions::default())?;
//!
//! let image = store.get("empty:latest")?;
//! assert_eq!(std::fs::read(store.blob_path(&image.digest))?, b"(module)");
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod credentials;
mod data;
mod error;
mod image;
mod name;
#[cfg(feature = "oci")]
mod registry;
mod resolve;
mod store;

pub use credentials::Credentials;
pub use error::ImageError;
pub use image::{DataFolder, Image, ImageOptions};
pub use name::{ImageName, Reference};
pub use resolve::PullProgress;
pub use store::{ImageStore, MODULE_BYTES_MAX};
