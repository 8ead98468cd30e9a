//! Pulls a module from an OCI registry.

use std::error::Error;
use std::time::Duration;
use std::{fs, iter};

use futures_util::TryStreamExt;
use oci_client::Client;
use oci_client::client::{ClientConfig, ClientProtocol};
use oci_client::errors::{OciDistributionError, OciErrorCode};
use oci_client::manifest::{self, ImageIndexEntry, OciImageManifest, OciManifest};
use oci_client::secrets::RegistryAuth;
use runner_manifest::Digest;
use tokio::time::timeout;

use crate::{
    Credentials, Image, ImageError, ImageOptions, ImageStore, MODULE_BYTES_MAX, PullProgress,
    Reference,
};

const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);
/// The longest that a registry may stay silent.
const READ_TIMEOUT: Duration = Duration::from_secs(30);
/// For signing in and reading manifests. The client has no size limit for those, only this one.
const MANIFEST_TIMEOUT: Duration = Duration::from_secs(30);
const DOWNLOAD_TIMEOUT: Duration = Duration::from_secs(30 * 60);
/// How much of a registry's own words an error repeats.
const REASON_CHARS_MAX: usize = 400;

/// The CNCF's layer type, and the older one of wasm-to-oci.
const WASM_LAYER_TYPES: [&str; 2] = ["application/wasm", manifest::WASM_LAYER_MEDIA_TYPE];
const CONTAINER_CONFIG_TYPES: [&str; 2] =
    [manifest::IMAGE_CONFIG_MEDIA_TYPE, manifest::IMAGE_DOCKER_CONFIG_MEDIA_TYPE];

pub(crate) async fn pull(
    store: &ImageStore,
    reference: &Reference,
    credentials: Option<&Credentials>,
    progress: impl FnMut(PullProgress) + Send,
) -> Result<Image, ImageError> {
    let pull = Pull::new(reference, credentials)?;
    let (manifest, source) = pull.within(MANIFEST_TIMEOUT, pull.manifest()).await?;
    let layer = pull.module_layer(&manifest)?;

    let path = store.blob_path(&layer.digest);
    let stored = move || fs::read(path).ok().filter(|module| Digest::of(module) == layer.digest);
    let module = match pull.blocking(stored).await? {
        Some(module) => module,
        None => pull.within(DOWNLOAD_TIMEOUT, pull.download(layer, progress)).await?,
    };
    if !module.starts_with(b"\0asm") {
        return Err(pull.failed("its layer is not WebAssembly"));
    }
    let (store, name) = (store.clone(), reference.to_string());
    pull.blocking(move || {
        store.add(&name, &module, ImageOptions { source, ..ImageOptions::default() })
    })
    .await?
}

/// A layer without its `urls`, which the client would follow to any host.
#[derive(Clone, Copy)]
struct Layer {
    digest: Digest,
    size_bytes: u64,
}

struct Pull<'a> {
    reference: &'a Reference,
    remote: oci_client::Reference,
    client: Client,
    auth: RegistryAuth,
}

impl<'a> Pull<'a> {
    fn new(
        reference: &'a Reference,
        credentials: Option<&Credentials>,
    ) -> Result<Self, ImageError> {
        // This fails only if the program has chosen a provider, which then serves.
        #[allow(
            deprecated,
            reason = "ring lacks post-quantum key exchange, but builds with a C compiler alone"
        )]
        let _ = rustls::crypto::ring::default_provider().install_default();
        let config = ClientConfig {
            protocol: if reference.is_loopback() {
                ClientProtocol::Http
            } else {
                ClientProtocol::Https
            },
            connect_timeout: Some(CONNECT_TIMEOUT),
            read_timeout: Some(READ_TIMEOUT),
            user_agent: concat!("runner/", env!("CARGO_PKG_VERSION")),
            ..ClientConfig::default()
        };
        let failed = |error: &dyn Error| ImageError::Pull {
            reference: reference.to_string(),
            reason: causes(error),
        };
        Ok(Self {
            reference,
            remote: reference.to_string().parse().map_err(|error| failed(&error))?,
            client: Client::try_from(config).map_err(|error| failed(&error))?,
            auth: credentials.map_or(RegistryAuth::Anonymous, |user| {
                RegistryAuth::Basic(user.username.clone(), user.password.clone())
            }),
        })
    }

    /// The manifest, through an index if there is one, and the reference pinned to its digest.
    async fn manifest(&self) -> Result<(OciImageManifest, String), ImageError> {
        let (top, digest) = self.fetch_manifest(&self.remote).await?;
        let source = self.remote.clone_with_digest(digest).to_string();
        let index = match top {
            OciManifest::Image(manifest) => return Ok((manifest, source)),
            OciManifest::ImageIndex(index) => index,
        };
        let entry = self.wasm_entry(&index.manifests)?;
        let digest = self.digest(&entry.digest)?;
        match self.fetch_manifest(&self.remote.clone_with_digest(digest.to_string())).await?.0 {
            OciManifest::Image(manifest) => Ok((manifest, source)),
            OciManifest::ImageIndex(_) => Err(self.failed("its index holds another index")),
        }
    }

    async fn fetch_manifest(
        &self,
        remote: &oci_client::Reference,
    ) -> Result<(OciManifest, String), ImageError> {
        self.client.pull_manifest(remote, &self.auth).await.map_err(|error| self.explain(&error))
    }

    /// The entry for a wasm platform, or else one that names no platform.
    fn wasm_entry<'e>(
        &self,
        entries: &'e [ImageIndexEntry],
    ) -> Result<&'e ImageIndexEntry, ImageError> {
        let is_wasm = |entry: &&ImageIndexEntry| {
            entry
                .platform
                .as_ref()
                .is_some_and(|platform| platform.architecture.to_string().starts_with("wasm"))
        };
        match entries
            .iter()
            .find(is_wasm)
            .or_else(|| entries.iter().find(|entry| entry.platform.is_none()))
        {
            Some(entry) => Ok(entry),
            None if entries.is_empty() => Err(self.failed("its index is empty")),
            None => Err(self.container_image()),
        }
    }

    fn module_layer(&self, manifest: &OciImageManifest) -> Result<Layer, ImageError> {
        let mut modules = manifest
            .layers
            .iter()
            .filter(|layer| WASM_LAYER_TYPES.contains(&layer.media_type.as_str()));
        let layer = match (modules.next(), modules.next()) {
            (Some(layer), None) => layer,
            (Some(_), Some(_)) => {
                return Err(
                    self.failed("it has several wasm layers, and a container runs one module")
                );
            }
            (None, _) if CONTAINER_CONFIG_TYPES.contains(&manifest.config.media_type.as_str()) => {
                return Err(self.container_image());
            }
            (None, _) => {
                return Err(self.failed(format!(
                    "it has no `application/wasm` layer; its type is {:?}",
                    manifest.config.media_type
                )));
            }
        };
        let size_bytes =
            u64::try_from(layer.size).map_err(|_| self.failed("its layer has a negative size"))?;
        if size_bytes > MODULE_BYTES_MAX {
            return Err(ImageError::TooLarge { size_bytes });
        }
        Ok(Layer { digest: self.digest(&layer.digest)?, size_bytes })
    }

    async fn download(
        &self,
        layer: Layer,
        mut progress: impl FnMut(PullProgress),
    ) -> Result<Vec<u8>, ImageError> {
        let digest = layer.digest.to_string();
        let blob = self.client.pull_blob_stream(&self.remote, digest.as_str()).await;
        // The stream checks the digest when it ends, but not the size.
        let mut chunks = blob.map_err(|error| self.explain(&error))?.stream;
        let mut module = Vec::new();
        while let Some(chunk) =
            chunks.try_next().await.map_err(|error| self.failed(causes(&error)))?
        {
            let received_bytes = (module.len() + chunk.len()) as u64;
            if received_bytes > layer.size_bytes {
                return Err(self.failed(format!(
                    "its layer is longer than the {} bytes that it declares",
                    layer.size_bytes
                )));
            }
            module.extend_from_slice(&chunk);
            progress(PullProgress { received_bytes, total_bytes: layer.size_bytes });
        }
        Ok(module)
    }

    async fn within<T>(
        &self,
        limit: Duration,
        step: impl Future<Output = Result<T, ImageError>>,
    ) -> Result<T, ImageError> {
        timeout(limit, step).await.map_err(|_| {
            self.failed(format!("the registry took more than {} s", limit.as_secs()))
        })?
    }

    async fn blocking<T: Send + 'static>(
        &self,
        work: impl FnOnce() -> T + Send + 'static,
    ) -> Result<T, ImageError> {
        tokio::task::spawn_blocking(work).await.map_err(|error| self.failed(error))
    }

    fn digest(&self, text: &str) -> Result<Digest, ImageError> {
        text.parse().map_err(|_| self.failed(format!("{text:?} is not a sha256 digest")))
    }

    fn explain(&self, error: &OciDistributionError) -> ImageError {
        use OciDistributionError::{
            AuthenticationFailure, RegistryError, ServerError, UnauthorizedError,
        };
        use OciErrorCode::{Denied, ManifestUnknown, NameUnknown, Unauthorized};
        let code = match error {
            RegistryError { envelope, .. } => envelope.errors.first().map(|error| &error.code),
            _ => None,
        };
        match (error, code) {
            (
                UnauthorizedError { .. } | AuthenticationFailure(_) | ServerError { code: 403, .. },
                _,
            )
            | (_, Some(Denied | Unauthorized)) => ImageError::Unauthorized {
                reference: self.reference.to_string(),
                registry: self.reference.registry().to_owned(),
            },
            (_, Some(ManifestUnknown | NameUnknown)) => {
                self.failed("the registry has no such image")
            }
            _ => self.failed(causes(error)),
        }
    }

    fn container_image(&self) -> ImageError {
        ImageError::ContainerImage { reference: self.reference.to_string() }
    }

    /// A reason may quote the registry, so it is cut short and loses its control characters.
    fn failed(&self, reason: impl ToString) -> ImageError {
        let reason =
            reason.to_string().chars().filter(|c| !c.is_control()).take(REASON_CHARS_MAX).collect();
        ImageError::Pull { reference: self.reference.to_string(), reason }
    }
}

/// The HTTP client puts what matters, such as "connection refused", at the end of its chain.
fn causes(error: &dyn Error) -> String {
    let sources = iter::successors(error.source(), |&cause| cause.source());
    iter::once(error.to_string())
        .chain(sources.map(ToString::to_string))
        .collect::<Vec<_>>()
        .join(": ")
}
