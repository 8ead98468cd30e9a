//! Decides between the stored copy of an image and its registry.

use runner_manifest::ImagePullPolicy;
use serde::{Deserialize, Serialize};

use crate::{Credentials, Image, ImageError, ImageName, ImageStore, Reference};

/// How much of a module has arrived.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct PullProgress {
    /// The bytes so far.
    pub received_bytes: u64,
    /// The module's size.
    pub total_bytes: u64,
}

impl ImageStore {
    /// The image for a stored name or a reference, pulled if `policy` says so.
    ///
    /// A name without a registry is never pulled, whatever the policy. A file is the caller's to
    /// read, and to store with [`put_blob`](Self::put_blob).
    ///
    /// # Errors
    /// Those of [`get`](Self::get) and [`pull`](Self::pull).
    pub async fn resolve(
        &self,
        name: &ImageName,
        policy: ImagePullPolicy,
        credentials: Option<&Credentials>,
        progress: impl FnMut(PullProgress) + Send,
    ) -> Result<Image, ImageError> {
        let stored = self.get(&name.to_string());
        let ImageName::Registry(reference) = name else { return stored };
        match (policy, stored) {
            (ImagePullPolicy::Never, Err(ImageError::NotFound { .. })) => Err(ImageError::Pull {
                reference: reference.to_string(),
                reason:
                    "imagePullPolicy is Never, and it is not stored. `runner image pull` fetches it"
                        .to_owned(),
            }),
            (ImagePullPolicy::Always, _) | (_, Err(ImageError::NotFound { .. })) => {
                self.pull(reference, credentials, progress).await
            }
            (_, stored) => stored,
        }
    }

    /// Refuses, since this build lacks the `oci` feature.
    ///
    /// # Errors
    /// Always [`ImageError::Pull`].
    #[cfg(not(feature = "oci"))]
    pub async fn pull(
        &self,
        reference: &Reference,
        _credentials: Option<&Credentials>,
        _progress: impl FnMut(PullProgress) + Send,
    ) -> Result<Image, ImageError> {
        Err(ImageError::Pull {
            reference: reference.to_string(),
            reason: "this build has no `oci` feature".to_owned(),
        })
    }

    /// Fetches an image from its registry and stores it under its reference. A module that is
    /// already in the store is not downloaded again. Needs a tokio runtime with I/O and time.
    ///
    /// The HTTP client takes its cryptography from rustls' process-wide default. If the program
    /// has not chosen one by the first pull, `ring` becomes that default.
    ///
    /// # Errors
    /// [`ImageError::ContainerImage`], [`ImageError::Unauthorized`], [`ImageError::TooLarge`], or
    /// [`ImageError::Pull`] with the cause.
    #[cfg(feature = "oci")]
    pub async fn pull(
        &self,
        reference: &Reference,
        credentials: Option<&Credentials>,
        progress: impl FnMut(PullProgress) + Send,
    ) -> Result<Image, ImageError> {
        crate::registry::pull(self, reference, credentials, progress).await
    }
}
