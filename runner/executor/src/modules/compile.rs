//! Compiles each module once, and puts the code in the cache.

use std::collections::HashMap;
use std::fs::File;
use std::io::{self, Write};
use std::path::PathBuf;
use std::sync::Mutex;
use std::time::Duration;

use bytes::Bytes;
use futures_util::FutureExt;
use futures_util::future::{BoxFuture, WeakShared};
use runner_manifest::{Digest, Quantity};
use runner_sandbox::{ArtifactHeader, CompileOptions, MemoryLayout, ModuleInfo, cache_key};

use super::disk::Disk;
use super::{Artifact, Code, Modules};
use crate::executor::{Config, Isolation, SetupError};
use crate::lock;
#[cfg(feature = "workers")]
use crate::workers::CompilerProgram;

/// A module in binary or text form.
#[derive(Clone, Debug)]
pub enum ModuleSource {
    /// In memory.
    Bytes(Bytes),
    /// In a file.
    File(PathBuf),
}

/// Why a module was not compiled.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum CompileError {
    /// The compiler needed more memory than it was given.
    #[error("compiling the module takes more than {} of memory", Quantity::from_bytes(*memory_bytes_max))]
    OutOfMemory {
        /// What it was given.
        memory_bytes_max: u64,
    },
    /// The compiler did not finish in time.
    #[error("compiling the module takes longer than {time_max:?}")]
    TimedOut {
        /// What it was given.
        time_max: Duration,
    },
    /// The module is at fault, so trying again will not help.
    #[error("{0}")]
    Invalid(String),
    /// The host is at fault: a full disk, say.
    #[error("cannot compile the module: {0}")]
    Host(String),
}

impl From<io::Error> for CompileError {
    fn from(error: io::Error) -> Self {
        Self::Host(error.to_string())
    }
}

type Compiling = BoxFuture<'static, Result<(), CompileError>>;

pub(super) struct Compiler {
    layout: MemoryLayout,
    disk: Option<Disk>,
    cache_bytes_max: u64,
    #[cfg(feature = "workers")]
    program: Option<CompilerProgram>,
    under_way: Mutex<HashMap<Digest, WeakShared<Compiling>>>,
}

impl Compiler {
    pub fn new(config: &Config) -> Result<Self, SetupError> {
        // Other processes take their code from files.
        let on_disk =
            config.cache_dir.is_some() || !matches!(config.isolation, Isolation::InProcess { .. });
        let disk = on_disk.then(|| Disk::open(config.cache_dir.as_deref())).transpose().map_err(
            |source| SetupError::Folder {
                path: config.cache_dir.clone().unwrap_or_else(std::env::temp_dir),
                source,
            },
        )?;
        Ok(Self {
            layout: MemoryLayout::detect(),
            disk,
            cache_bytes_max: config.cache_bytes_max,
            #[cfg(feature = "workers")]
            program: match &config.isolation {
                Isolation::Workers { program, .. } => {
                    Some(CompilerProgram::new(program.clone(), config.compile_time_max))
                }
                Isolation::InProcess { .. } => None,
            },
            under_way: Mutex::default(),
        })
    }
}

impl Modules {
    /// Looks for the module's code in the cache folder and verifies it, which takes little memory.
    /// Tells whether the module [is compiled](Modules::is_compiled) now.
    pub async fn load_cached(&self, digest: &Digest) -> bool {
        if self.is_compiled(digest) {
            return true;
        }
        let (modules, digest) = (self.clone(), *digest);
        let find = move || modules.find_cached(&digest).is_some();
        self.0.compiler.disk.is_some() && tokio::task::spawn_blocking(find).await.unwrap_or(false)
    }

    fn find_cached(&self, digest: &Digest) -> Option<Code> {
        let Compiler { disk, layout, .. } = &self.0.compiler;
        let code = Code {
            layout: *layout,
            artifact: Artifact::File(disk.as_ref()?.find(&cache_key(digest, *layout))?),
        };
        lock(&self.0.index).insert(*digest, code.clone()).ok()?;
        Some(code)
    }

    /// Checks that `module`, which has that `digest`, is a WASI command, and describes it. Blocks.
    ///
    /// Validating a hostile module can take any amount of memory. So with [workers](Isolation) a
    /// child process does it, within limits. A module whose code is in the cache is not checked again.
    ///
    /// # Errors
    /// See [`CompileError`].
    ///
    /// # Panics
    /// If called from async code.
    pub fn inspect(&self, digest: &Digest, module: &[u8]) -> Result<ModuleInfo, CompileError> {
        if let Some(Code { artifact: Artifact::File(path), .. }) =
            self.code(digest).or_else(|| self.find_cached(digest))
            && let Some(header) =
                File::open(path).ok().and_then(|file| ArtifactHeader::read_file(&file).ok())
        {
            return Ok(header.info);
        }
        #[cfg(feature = "workers")]
        if let Compiler { program: Some(program), disk: Some(disk), .. } = &self.0.compiler {
            return program.inspect(disk.unnamed(module)?, disk.unnamed(&[])?);
        }
        inspect_here(module)
    }

    /// Makes sure that the module is compiled. Calls for one digest share one compile, which ends
    /// if all of them are dropped.
    ///
    /// With [workers](Isolation), a child process compiles, within `memory_bytes_max` and
    /// [`Config::compile_time_max`]. In process, a blocking thread does, and nothing bounds it.
    ///
    /// # Errors
    /// See [`CompileError`].
    pub async fn compile(
        &self,
        digest: &Digest,
        source: ModuleSource,
        memory_bytes_max: u64,
    ) -> Result<(), CompileError> {
        if self.is_compiled(digest) {
            return Ok(());
        }
        let compiling = {
            let mut under_way = lock(&self.0.compiler.under_way);
            under_way
                .retain(|_, compiling| compiling.upgrade().is_some_and(|it| it.peek().is_none()));
            under_way.get(digest).and_then(WeakShared::upgrade).unwrap_or_else(|| {
                let compiling =
                    self.clone().compile_alone(*digest, source, memory_bytes_max).boxed().shared();
                under_way.extend(compiling.downgrade().map(|weak| (*digest, weak)));
                compiling
            })
        };
        compiling.await
    }

    #[cfg_attr(
        not(feature = "workers"),
        expect(unused_variables, reason = "only a process can be limited")
    )]
    async fn compile_alone(
        self,
        digest: Digest,
        source: ModuleSource,
        memory_bytes_max: u64,
    ) -> Result<(), CompileError> {
        if self.load_cached(&digest).await {
            return Ok(());
        }
        #[cfg(feature = "workers")]
        if let Compiler { program: Some(program), disk: Some(disk), layout, .. } = &self.0.compiler
        {
            let module = match source {
                ModuleSource::File(path) => File::open(path)?,
                ModuleSource::Bytes(bytes) => {
                    self.blocking(move |modules| Ok(modules.disk().unnamed(&bytes)?)).await?
                }
            };
            let draft = disk.draft()?;
            program.compile(digest, *layout, module, draft.as_file(), memory_bytes_max).await?;
            return self.blocking(move |modules| modules.publish(digest, draft)).await;
        }
        self.blocking(move |modules| modules.compile_here(digest, source)).await
    }

    fn compile_here(&self, digest: Digest, source: ModuleSource) -> Result<(), CompileError> {
        let module = match source {
            ModuleSource::Bytes(bytes) => bytes,
            ModuleSource::File(path) => std::fs::read(path)?.into(),
        };
        let artifact = compile_checked(&module, digest, self.0.compiler.layout, false)?;
        let Some(disk) = &self.0.compiler.disk else {
            return self.keep(digest, Artifact::Memory(artifact.into()));
        };
        let mut draft = disk.draft()?;
        draft.write_all(&artifact)?;
        self.publish(digest, draft)
    }

    fn publish(&self, digest: Digest, draft: tempfile::NamedTempFile) -> Result<(), CompileError> {
        let key = cache_key(&digest, self.0.compiler.layout);
        self.keep(digest, Artifact::File(self.disk().publish(&key, draft)?))
    }

    fn disk(&self) -> &Disk {
        self.0.compiler.disk.as_ref().expect("the caller has seen a cache folder")
    }

    fn keep(&self, digest: Digest, artifact: Artifact) -> Result<(), CompileError> {
        let Compiler { disk, layout, cache_bytes_max, .. } = &self.0.compiler;
        let on_disk = disk.as_ref().map(Disk::list).transpose()?.unwrap_or_default();
        let evicted = {
            let mut index = lock(&self.0.index);
            index.insert(digest, Code { layout: *layout, artifact })?;
            index.evict(on_disk, *cache_bytes_max, &digest)
        };
        for path in evicted {
            let _ = std::fs::remove_file(path);
        }
        Ok(())
    }

    async fn blocking<T: Send + 'static>(
        &self,
        work: impl FnOnce(&Self) -> Result<T, CompileError> + Send + 'static,
    ) -> Result<T, CompileError> {
        let modules = self.clone();
        tokio::task::spawn_blocking(move || work(&modules)).await.unwrap_or_else(
            |error| match error.is_panic() {
                true => Err(CompileError::Invalid(format!(
                    "the compiler crashed on this module: {error}"
                ))),
                false => Err(CompileError::Host(error.to_string())),
            },
        )
    }
}

/// Compiles `module`, unless the code would be filed under another module's digest.
pub(crate) fn compile_checked(
    module: &[u8],
    digest: Digest,
    layout: MemoryLayout,
    parallel: bool,
) -> Result<Vec<u8>, CompileError> {
    if Digest::of(module) != digest {
        return Err(CompileError::Invalid(format!(
            "the stored module is damaged: it no longer has the digest {digest}"
        )));
    }
    runner_sandbox::compile(module, &CompileOptions { layout, target: None, parallel })
        .map_err(|error| CompileError::Invalid(error.to_string()))
}

pub(crate) fn inspect_here(module: &[u8]) -> Result<ModuleInfo, CompileError> {
    runner_sandbox::inspect(module).map_err(|error| CompileError::Invalid(error.to_string()))
}
