//! The calls about the image store.

use bytes::Bytes;
use http::Method;
use runner_engine::{Credentials, Image, ImageOptions, PullProgress};

use super::streams::after_pulls;
use super::transport::Call;
use super::{Client, Error, ImageDetail};
use crate::wire::{ImageQuery, PullRequest};

impl Client {
    /// Stores a module as an image. The data folders in `options` must be absolute.
    pub async fn add_image(
        &self,
        name: &str,
        module: Bytes,
        options: &ImageOptions,
    ) -> Result<Image, Error> {
        let query =
            ImageQuery { name: name.into(), options: Some(serde_json::to_string(options)?) };
        let call = Call::extension(Method::PUT, "image").query(&query);
        self.fetch(call.body("application/wasm", module)).await
    }

    /// Fetches an image from its registry into the store.
    pub async fn pull_image(
        &self,
        reference: &str,
        credentials: Option<Credentials>,
        mut on_pull: impl FnMut(PullProgress),
    ) -> Result<Image, Error> {
        let request = PullRequest { reference: reference.into(), credentials };
        let call = Call::extension(Method::POST, "images/pull").json(&request)?;
        after_pulls(self.send(call).await?, |_, progress| on_pull(progress)).await
    }

    /// The stored images, by name.
    pub async fn images(&self) -> Result<Vec<Image>, Error> {
        self.fetch(Call::extension(Method::GET, "images")).await
    }

    /// A stored image, and what its module declares.
    pub async fn inspect_image(&self, name: &str) -> Result<ImageDetail, Error> {
        self.fetch(Call::extension(Method::GET, "image").query(&[("name", name)])).await
    }

    /// Forgets an image's name. Jobs that exist keep their module.
    pub async fn remove_image(&self, name: &str) -> Result<(), Error> {
        self.fetch(Call::extension(Method::DELETE, "image").query(&[("name", name)])).await
    }
}
