//! Where modules come from: names given by an embedder, files, and the image store.

use std::collections::{HashMap, HashSet};
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use bytes::Bytes;
#[cfg(feature = "compiler")]
use runner_executor::{CompileError, ModuleSource};
use runner_executor::{ModuleInfo, Modules};
use runner_images::{ImageError, ImageStore};
use runner_manifest::Digest;

use crate::Error;

/// The modules that an engine can run.
pub(crate) struct Sources {
    pub code: Modules,
    store: Option<ImageStore>,
    known: Mutex<Known>,
}

#[derive(Default)]
struct Known {
    /// Inspecting a large module takes a while, so it is done once.
    infos: HashMap<Digest, ModuleInfo>,
    names: HashMap<String, Digest>,
    /// The modules that are in no image store.
    bytes: HashMap<Digest, Bytes>,
}

/// Why a module has no code yet.
#[cfg_attr(
    not(feature = "compiler"),
    expect(dead_code, reason = "only compiling has these faults")
)]
pub(crate) enum Unready {
    NeedsMoreMemory(String),
    Invalid(String),
    Host(String),
}

impl Sources {
    pub fn new(code: Modules, store: Option<ImageStore>) -> Self {
        Sources { code, store, known: Mutex::default() }
    }

    pub fn store(&self) -> Option<&ImageStore> {
        self.store.as_ref()
    }

    fn known(&self) -> MutexGuard<'_, Known> {
        self.known.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// The module that an embedder gave this name.
    pub fn named(&self, name: &str) -> Option<(Digest, ModuleInfo)> {
        let known = self.known();
        known.names.get(name).map(|digest| (*digest, known.infos[digest].clone()))
    }

    /// # Safety
    /// As [`Modules::add_precompiled`].
    pub unsafe fn add_precompiled(&self, name: &str, artifact: &[u8]) -> Result<Digest, Error> {
        // SAFETY: passed on to the caller.
        let loaded = unsafe { self.code.add_precompiled(artifact) };
        let (digest, info) = loaded.map_err(|error| Error::Module(error.to_string()))?;
        self.give_name(name, digest, info);
        Ok(digest)
    }

    fn give_name(&self, name: &str, digest: Digest, info: ModuleInfo) {
        let mut known = self.known();
        known.infos.insert(digest, info);
        known.names.insert(name.to_owned(), digest);
    }

    /// Checks a module and, unless it is only a rehearsal, keeps it for compiling later. Blocks.
    pub fn take(&self, module: Bytes, keep: bool) -> Result<(Digest, ModuleInfo), Error> {
        let digest = Digest::of(&module);
        let info = self.inspect(digest, &module)?;
        match &self.store {
            _ if !keep => {}
            Some(store) if store.blob_path(&digest).exists() => {}
            Some(store) => drop(store.put_blob(&module)?),
            None => drop(self.known().bytes.insert(digest, module)),
        }
        Ok((digest, info))
    }

    /// Blocks.
    pub fn inspect(&self, digest: Digest, module: &[u8]) -> Result<ModuleInfo, Error> {
        if let Some(info) = self.known().infos.get(&digest) {
            return Ok(info.clone());
        }
        let info = self.inspect_anew(&digest, module)?;
        self.known().infos.insert(digest, info.clone());
        Ok(info)
    }

    /// Inspects a module of the image store. Blocks.
    pub fn inspect_stored(&self, digest: Digest) -> Result<ModuleInfo, Error> {
        if let Some(info) = self.known().infos.get(&digest) {
            return Ok(info.clone());
        }
        let path = self.store.as_ref().expect("the digest is the store's").blob_path(&digest);
        let module = std::fs::read(&path).map_err(|cause| ImageError::Store { path, cause })?;
        self.inspect(digest, &module)
    }

    /// Frees the modules that have no name and are not in `keep`. Blocks.
    pub fn collect(&self, keep: &HashSet<Digest>) -> Result<(), ImageError> {
        let mut keep = keep.clone();
        keep.extend(self.known().names.values());
        if let Some(store) = &self.store {
            keep.extend(store.list()?.iter().map(|image| image.digest));
            store.collect_garbage(keep.iter().copied(), Duration::ZERO)?;
        }
        let mut known = self.known();
        keep.extend(known.names.values());
        known.infos.retain(|digest, _| keep.contains(digest));
        known.bytes.retain(|digest, _| keep.contains(digest));
        Ok(())
    }
}

#[cfg(feature = "compiler")]
impl Sources {
    fn inspect_anew(&self, digest: &Digest, module: &[u8]) -> Result<ModuleInfo, Error> {
        self.code.inspect(digest, module).map_err(|error| match error {
            CompileError::Host(_) => Error::Host(error.to_string()),
            _ => Error::Module(error.to_string()),
        })
    }

    /// Blocks.
    pub fn add(&self, name: &str, module: Bytes) -> Result<Digest, Error> {
        let (digest, info) = self.take(module, true)?;
        self.give_name(name, digest, info);
        Ok(digest)
    }

    /// Whether the module's code is ready, or could be made so without compiling.
    pub async fn load(&self, digest: &Digest) -> bool {
        self.code.is_compiled(digest) || self.code.load_cached(digest).await
    }

    pub async fn compile(&self, digest: &Digest, memory_bytes_max: u64) -> Result<(), Unready> {
        let in_memory = self.known().bytes.get(digest).cloned().map(ModuleSource::Bytes);
        let stored = self.store.as_ref().map(|store| store.blob_path(digest));
        let source = in_memory.or(stored.filter(|file| file.exists()).map(ModuleSource::File));
        let source =
            source.ok_or_else(|| Unready::Invalid(format!("the module {digest} is gone")))?;
        self.code.compile(digest, source, memory_bytes_max).await.map_err(|error| match error {
            CompileError::OutOfMemory { .. } => Unready::NeedsMoreMemory(error.to_string()),
            CompileError::Host(_) => Unready::Host(error.to_string()),
            CompileError::TimedOut { .. } | CompileError::Invalid(_) => {
                Unready::Invalid(error.to_string())
            }
        })
    }
}

#[cfg(not(feature = "compiler"))]
const NO_COMPILER: &str = "this build has no compiler, and runs only trusted artifacts";

#[cfg(not(feature = "compiler"))]
impl Sources {
    fn inspect_anew(&self, _: &Digest, _: &[u8]) -> Result<ModuleInfo, Error> {
        Err(Error::Module(NO_COMPILER.into()))
    }

    pub async fn load(&self, digest: &Digest) -> bool {
        self.code.is_compiled(digest)
    }

    pub async fn compile(&self, _: &Digest, _: u64) -> Result<(), Unready> {
        Err(Unready::Invalid(NO_COMPILER.into()))
    }
}
