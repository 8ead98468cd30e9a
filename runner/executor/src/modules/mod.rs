//! Compiled code: where it is kept, and how it gets there.

#[cfg(feature = "compiler")]
mod compile;
#[cfg(feature = "compiler")]
mod disk;
mod index;

use std::path::PathBuf;
use std::sync::{Arc, Mutex};

use bytes::Bytes;
use runner_manifest::Digest;
use runner_sandbox::{ArtifactHeader, LoadError, MemoryLayout, ModuleInfo};
use serde::{Deserialize, Serialize};

#[cfg(feature = "compiler")]
pub use self::compile::{CompileError, ModuleSource};
#[cfg(feature = "workers")]
pub(crate) use self::compile::{compile_checked, inspect_here};
use self::index::Index;
use crate::executor::{Config, SetupError};
use crate::lock;
use crate::template::{PodTemplate, any_path};

/// A module's native code.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Code {
    pub layout: MemoryLayout,
    pub artifact: Artifact,
}

#[derive(Clone, Serialize, Deserialize)]
pub(crate) enum Artifact {
    Memory(Bytes),
    File(#[serde(with = "any_path")] PathBuf),
}

/// An executor's compiled code, by the digest of its module. Clones share it.
#[derive(Clone)]
pub struct Modules(Arc<Inner>);

struct Inner {
    index: Mutex<Index>,
    #[cfg(feature = "compiler")]
    compiler: compile::Compiler,
}

impl Modules {
    #[cfg_attr(
        not(feature = "compiler"),
        expect(unused_variables, reason = "only compiling is configured")
    )]
    pub(crate) fn new(config: &Config) -> Result<Self, SetupError> {
        Ok(Self(Arc::new(Inner {
            index: Mutex::default(),
            #[cfg(feature = "compiler")]
            compiler: compile::Compiler::new(config)?,
        })))
    }

    /// Whether pods can run this module now. Costs at most one `stat`.
    ///
    /// It can turn false again: when the cache is full and no open group uses the module, or when
    /// its file is changed.
    pub fn is_compiled(&self, digest: &Digest) -> bool {
        self.code(digest).is_some()
    }

    /// Adds an artifact that was compiled elsewhere, and gives the digest to run it by.
    ///
    /// # Errors
    /// If `artifact` is not one, or was made for another device or version.
    ///
    /// # Safety
    /// The bytes are run as native code, outside any sandbox. They must come, unchanged, from a
    /// compiler that you trust.
    pub unsafe fn add_precompiled(
        &self,
        artifact: &[u8],
    ) -> Result<(Digest, ModuleInfo), LoadError> {
        // SAFETY: the caller vouches for the artifact.
        let ArtifactHeader { info, layout, .. } =
            unsafe { runner_sandbox::Sandbox::check_trusted(artifact) }?;
        let digest = Digest::of(artifact);
        let mut index = lock(&self.0.index);
        index.insert(
            digest,
            Code { layout, artifact: Artifact::Memory(Bytes::copy_from_slice(artifact)) },
        )?;
        // It could not be made again.
        index.pin(digest);
        Ok((digest, info))
    }

    pub(crate) fn code(&self, digest: &Digest) -> Option<Code> {
        lock(&self.0.index).get(digest)
    }

    /// Keeps the code of `template`'s images from eviction, also what is compiled later.
    pub(crate) fn pin(&self, template: &PodTemplate) -> Pins {
        let digests: Vec<_> = template.images.values().map(|image| image.digest).collect();
        digests.iter().for_each(|digest| lock(&self.0.index).pin(*digest));
        Pins { modules: self.clone(), digests }
    }
}

/// Holds code in the cache until dropped.
pub(crate) struct Pins {
    modules: Modules,
    digests: Vec<Digest>,
}

impl Drop for Pins {
    fn drop(&mut self) {
        self.digests.iter().for_each(|digest| lock(&self.modules.0.index).unpin(digest));
    }
}
