//! The node's images: those that its operator stored, and those that it pulls for pods.

use std::collections::HashMap;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use runner_engine::pod_parts::stored_image;
use runner_executor::{CompileError, Image, ModuleInfo, ModuleSource, Modules};
use runner_images::{Credentials, ImageError, ImageName, ImageStore};
use runner_manifest::{Digest, ImagePullPolicy};
use tokio::time::{Instant, sleep};

use crate::{Error, lock, unblock};

/// A pulled image that no pod has asked for in this long is removed.
const UNUSED_TIME_MAX: Duration = Duration::from_hours(24);
const SWEEP_PERIOD: Duration = Duration::from_hours(1);

pub(crate) struct Images {
    pub code: Modules,
    stored: ImageStore,
    pulled_folder: PathBuf,
    /// By namespace, so that what one pulled with its secret is not open to the others.
    pulled: Mutex<HashMap<String, Arc<Pulled>>>,
    /// Held while a module is inspected, which bounds the memory that this takes.
    infos: tokio::sync::Mutex<HashMap<Digest, ModuleInfo>>,
}

struct Pulled {
    store: ImageStore,
    /// Held during a pull, so that a job's pods download their image once.
    turn: tokio::sync::Mutex<()>,
    used_at: Mutex<HashMap<String, Instant>>,
}

/// An image that is on this node.
pub(crate) struct Found {
    store: ImageStore,
    name: ImageName,
    image: runner_images::Image,
}

impl Found {
    pub fn source(&self) -> ModuleSource {
        ModuleSource::File(self.store.blob_path(&self.image.digest))
    }
}

impl Images {
    pub fn open(state_dir: &Path, node_folder: &Path, code: Modules) -> Result<Self, Error> {
        let (stored_folder, pulled_folder) = (state_dir.join("images"), node_folder.join("pulled"));
        let stored = ImageStore::open(&stored_folder)
            .map_err(io::Error::other)
            .map_err(Error::at(&stored_folder))?;
        Ok(Self {
            code,
            stored,
            pulled_folder,
            pulled: Mutex::default(),
            infos: Default::default(),
        })
    }

    /// Finds an image for a pod of `namespace`, and pulls it if `policy` says so.
    pub async fn find(
        &self,
        namespace: &str,
        name: ImageName,
        policy: ImagePullPolicy,
        logins: &[Credentials],
    ) -> Result<Found, ImageError> {
        let is_pullable = matches!(name, ImageName::Registry(_));
        let may_be_old = policy != ImagePullPolicy::Always;
        match get(&self.stored, &name).await {
            Err(ImageError::NotFound { .. }) if is_pullable => {}
            Ok(_) if is_pullable && !may_be_old => {}
            stored => return Ok(Found { store: self.stored.clone(), name, image: stored? }),
        }
        let pulled = self.pulled(namespace)?;
        let image = match get(&pulled.store, &name).await {
            Ok(image) if may_be_old => image,
            _ => pulled.pull(&name, policy, logins).await?,
        };
        lock(&pulled.used_at).insert(image.name.clone(), Instant::now());
        Ok(Found { store: pulled.store.clone(), name, image })
    }

    /// Checks the module, in a confined process, and gives the image as pods run it.
    pub async fn inspect(&self, found: &Found) -> Result<Image, CompileError> {
        let (digest, mut infos) = (found.image.digest, self.infos.lock().await);
        let info = match infos.get(&digest) {
            Some(info) => info.clone(),
            None => {
                let (code, file) = (self.code.clone(), found.store.blob_path(&digest));
                unblock(move || code.inspect(&digest, &std::fs::read(file)?)).await?
            }
        };
        infos.insert(digest, info.clone());
        Ok(stored_image(&found.store, &found.name, found.image.clone(), info))
    }

    /// Removes the pulled images that are out of use, for ever.
    pub async fn sweep(&self) {
        let began = Instant::now();
        loop {
            sleep(SWEEP_PERIOD).await;
            self.infos.lock().await.clear();
            let folders = self.pulled_folder.read_dir().into_iter().flatten().flatten();
            for namespace in folders.map(|folder| folder.file_name()).collect::<Vec<_>>() {
                let pulled = self.pulled(&namespace.to_string_lossy());
                if let Err(error) = unblock(move || pulled?.remove_unused(began)).await {
                    tracing::warn!(%error, "cannot remove unused images");
                }
            }
        }
    }

    fn pulled(&self, namespace: &str) -> Result<Arc<Pulled>, ImageError> {
        let mut all = lock(&self.pulled);
        if !all.contains_key(namespace) {
            let store = ImageStore::open(self.pulled_folder.join(namespace))?;
            all.insert(
                namespace.into(),
                Arc::new(Pulled { store, turn: Default::default(), used_at: Mutex::default() }),
            );
        }
        Ok(all[namespace].clone())
    }
}

impl Pulled {
    /// Tries each login until the registry takes one.
    async fn pull(
        &self,
        name: &ImageName,
        policy: ImagePullPolicy,
        logins: &[Credentials],
    ) -> Result<runner_images::Image, ImageError> {
        let _turn = self.turn.lock().await;
        let mut logins = logins.iter();
        loop {
            match self.store.resolve(name, policy, logins.next(), |_| ()).await {
                Err(ImageError::Unauthorized { .. }) if logins.len() > 0 => {}
                outcome => return outcome,
            }
        }
    }

    /// An image that has not been used since the node `began` counts as used then. Blocks.
    fn remove_unused(&self, began: Instant) -> Result<(), ImageError> {
        for image in self.store.list()? {
            let used_at = lock(&self.used_at).get(&image.name).copied().unwrap_or(began);
            if used_at.elapsed() > UNUSED_TIME_MAX {
                self.store.remove(&image.name)?;
                lock(&self.used_at).remove(&image.name);
            }
        }
        self.store.collect_garbage([], SWEEP_PERIOD).map(drop)
    }
}

async fn get(store: &ImageStore, name: &ImageName) -> Result<runner_images::Image, ImageError> {
    let (store, name) = (store.clone(), name.to_string());
    unblock(move || store.get(&name)).await
}
