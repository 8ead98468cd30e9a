//! Why an image could not be had.

use std::io;
use std::path::{Path, PathBuf};

use crate::MODULE_BYTES_MAX;

/// Why an image could not be named, stored or pulled.
///
/// [`Store`](Self::Store) is a fault of the runner's own disk. The others refuse what was asked.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum ImageError {
    /// The text is not an image name, or not the kind that the call needs.
    #[error("invalid image name {name:?}: {reason}")]
    InvalidName {
        /// The name as given.
        name: String,
        /// The rule that it breaks.
        reason: &'static str,
    },
    /// The store has no such image.
    #[error(
        "image {name:?} is not in the image store. A pod runs a WebAssembly module, not a \
         container image: {hint}"
    )]
    NotFound {
        /// The name that was looked up.
        name: String,
        /// What to do about it.
        hint: String,
    },
    /// The module is larger than [`MODULE_BYTES_MAX`].
    #[error("the module has {size_bytes} bytes, and the limit is {} MiB", MODULE_BYTES_MAX >> 20)]
    TooLarge {
        /// The module's size, or the size that a registry declares for it.
        size_bytes: u64,
    },
    /// A default variable cannot be put in an environment.
    #[error(
        "invalid variable {name:?}: a name is not empty and has no `=`, and neither it nor the value has a NUL"
    )]
    InvalidEnv {
        /// The variable's name.
        name: String,
    },
    /// A data folder cannot be copied, or cannot be mounted where asked.
    #[error("cannot use {path:?} as image data: {reason}")]
    Data {
        /// The host file or guest path at fault.
        path: PathBuf,
        /// What is wrong with it.
        reason: String,
    },
    /// The reference names an image for a container runtime.
    #[error(
        "{reference} is a Linux container image, and a pod here runs a WebAssembly module. Build \
         the program for WASI (wasm32-wasip1 or wasm32-wasip2), then name the .wasm file or push \
         it as an `application/wasm` layer"
    )]
    ContainerImage {
        /// The reference that was pulled.
        reference: String,
    },
    /// The registry wants credentials, or other ones.
    #[error(
        "cannot pull {reference}: access denied. Check the name, or sign in with `docker login {registry}`"
    )]
    Unauthorized {
        /// The reference that was pulled.
        reference: String,
        /// The registry's host.
        registry: String,
    },
    /// The registry could not be reached, or did not give a usable image.
    #[error("cannot pull {reference}: {reason}")]
    Pull {
        /// The reference that was pulled.
        reference: String,
        /// What went wrong.
        reason: String,
    },
    /// Docker's configuration or a pull secret is unusable.
    #[error("cannot read the credentials for {registry}: {reason}")]
    Credentials {
        /// The registry's host.
        registry: String,
        /// What went wrong. It never quotes a secret.
        reason: String,
    },
    /// The store's own files cannot be read or written.
    #[error("the image store failed at {path:?}: {cause}")]
    Store {
        /// The file or folder at fault.
        path: PathBuf,
        /// The system's error.
        cause: io::Error,
    },
}

impl ImageError {
    /// For `map_err` on a call that touches `path` in the store.
    pub(crate) fn at(path: &Path) -> impl FnOnce(io::Error) -> Self {
        move |cause| Self::Store { path: path.to_owned(), cause }
    }

    pub(crate) fn data(path: impl Into<PathBuf>, reason: impl ToString) -> Self {
        Self::Data { path: path.into(), reason: reason.to_string() }
    }
}
