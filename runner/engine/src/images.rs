//! The calls of a [`Runner`] that give names to modules.

use std::path::PathBuf;
use std::sync::Arc;

use bytes::Bytes;
use runner_executor::ModuleInfo;
use runner_images::{Credentials, Image, ImageName, ImageOptions, ImageStore, PullProgress};
use runner_manifest::Digest;

use crate::runner::unblock;
use crate::{Error, Runner};

impl Runner {
    /// Lets jobs use a `.wasm` or `.wat` module as `image: NAME`, for as long as the engine runs.
    /// It is compiled when the first of them is about to start.
    ///
    /// # Errors
    /// [`Error::Module`] if it is not a WASI command.
    #[cfg(feature = "compiler")]
    pub async fn add_module(&self, name: &str, module: impl Into<Bytes>) -> Result<Digest, Error> {
        let (runner, name, module) = (self.clone(), name.to_owned(), module.into());
        unblock(move || runner.shared.resolver.modules.add(&name, module)).await?
    }

    /// Lets jobs use the artifact of `runner image compile` as `image: NAME`.
    ///
    /// # Safety
    /// The artifact is native code, and runs with all the rights of this process. It must be the
    /// unchanged output of a compiler that you trust: never a file from a job's author.
    ///
    /// # Errors
    /// [`Error::Module`] if it was made for another device, or with other settings.
    pub unsafe fn add_trusted_artifact(
        &self,
        name: &str,
        artifact: &[u8],
    ) -> Result<Digest, Error> {
        // SAFETY: the caller vouches for the artifact.
        unsafe { self.shared.resolver.modules.add_precompiled(name, artifact) }
    }

    /// Stores a module as an image, with its default variables and data folders.
    ///
    /// # Errors
    /// [`Error::Module`] if it is not a WASI command, [`Error::Image`], and [`Error::Conflict`]
    /// if the runner has no state directory.
    pub async fn add_image(
        &self,
        name: &str,
        module: Bytes,
        options: ImageOptions,
    ) -> Result<Image, Error> {
        let (runner, images, name) = (self.clone(), self.image_store()?, name.to_owned());
        unblock(move || {
            let resolver = &runner.shared.resolver;
            let info = resolver.modules.inspect(Digest::of(&module), &module)?;
            info.check_imports(&resolver.host_functions)
                .map_err(|error| Error::Module(error.to_string()))?;
            Ok(images.add(&name, &module, options)?)
        })
        .await?
    }

    /// Fetches an image from its registry into the store.
    ///
    /// # Errors
    /// As [`add_image`](Self::add_image).
    pub async fn pull_image(
        &self,
        reference: &str,
        credentials: Option<&Credentials>,
        progress: impl FnMut(PullProgress) + Send,
    ) -> Result<Image, Error> {
        let ImageName::Registry(reference) = reference.parse()? else {
            return Err(Error::Image(runner_images::ImageError::InvalidName {
                name: reference.to_owned(),
                reason: "to be pulled it needs a registry, as in ghcr.io/team/tool:1.0",
            }));
        };
        Ok(self.image_store()?.pull(&reference, credentials, progress).await?)
    }

    /// The stored images, by name.
    ///
    /// # Errors
    /// As [`add_image`](Self::add_image).
    pub async fn images(&self) -> Result<Vec<Image>, Error> {
        let images = self.image_store()?;
        Ok(unblock(move || images.list()).await??)
    }

    /// A stored image, what its module declares, and the file that holds the module.
    ///
    /// # Errors
    /// As [`add_image`](Self::add_image).
    pub async fn inspect_image(&self, name: &str) -> Result<(Image, ModuleInfo, PathBuf), Error> {
        let (runner, images, name) = (self.clone(), self.image_store()?, name.to_owned());
        unblock(move || {
            let image = images.get(&name)?;
            let info = runner.shared.resolver.modules.inspect_stored(image.digest)?;
            let file = images.blob_path(&image.digest);
            Ok((image, info, file))
        })
        .await?
    }

    /// Forgets an image's name. Jobs that exist keep their module.
    ///
    /// # Errors
    /// As [`add_image`](Self::add_image).
    pub async fn remove_image(&self, name: &str) -> Result<(), Error> {
        let (images, name) = (self.image_store()?, name.to_owned());
        unblock(move || images.remove(&name)).await??;
        self.collect_images().await
    }

    /// Frees the modules that neither a name nor a job keeps.
    pub(crate) async fn collect_images(&self) -> Result<(), Error> {
        // An apply under way has stored modules that no job keeps yet. A later call will do.
        let Ok(no_apply) = Arc::clone(&self.shared.resolver.applying).try_write_owned() else {
            return Ok(());
        };
        let keep = self.change(|actor| Ok(actor.pinned_blobs())).await?;
        let shared = Arc::clone(&self.shared);
        unblock(move || {
            let _no_apply = no_apply;
            Ok(shared.resolver.modules.collect(&keep)?)
        })
        .await?
    }

    fn image_store(&self) -> Result<ImageStore, Error> {
        let images = self.shared.resolver.modules.store().cloned();
        images.ok_or_else(|| {
            Error::Conflict("images need a state directory; add a module instead".into())
        })
    }
}
