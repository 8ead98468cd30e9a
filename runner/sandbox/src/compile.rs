//! Turns a module into an artifact of native code.

use std::hash::{DefaultHasher, Hash, Hasher};

use runner_manifest::Digest;
use serde::{Deserialize, Serialize};
use target_lexicon::{PointerWidth, Triple};
use wasmtime::{Config, Engine, WasmFeatures};

use crate::inspect::{binary_form, inspect};
use crate::text::excerpt;
use crate::{ArtifactHeader, MemoryLayout, ModuleError, ModuleKind, artifact, engine};

/// How to compile.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct CompileOptions {
    /// The layout of the [`Sandbox`](crate::Sandbox) that will load the artifact.
    pub layout: MemoryLayout,
    /// A target triple, or `None` for this very machine. 32-bit targets get Pulley bytecode and
    /// the compact layout.
    pub target: Option<String>,
    /// Use every core, if the `parallel-compilation` feature is on. This starts rayon's global
    /// threads, so it is for a process that does nothing else.
    pub parallel: bool,
}

/// Why a module was not compiled.
#[derive(Debug, thiserror::Error)]
pub enum CompileError {
    /// It is not a valid command.
    #[error(transparent)]
    Module(#[from] ModuleError),
    /// The target is not a triple, or there is no compiler for it.
    #[error(
        "cannot compile for {target}: {cause}; targets are x86_64, aarch64 and 32-bit triples, \
         such as aarch64-unknown-linux-gnu or armv7-unknown-linux-gnueabihf"
    )]
    Target {
        /// What was asked for.
        target: String,
        /// What is wrong with it.
        cause: String,
    },
    /// The compiler gave up on it.
    #[error("the module cannot be compiled: {0}")]
    Compiler(String),
}

/// Inspects and compiles `bytes`. Blocks, and bounds neither its time nor its memory.
pub fn compile(bytes: &[u8], options: &CompileOptions) -> Result<Vec<u8>, CompileError> {
    let binary = binary_form(bytes)?;
    let info = inspect(&binary)?;
    let (engine, layout) = compiler(options, info.kind).map_err(|error| CompileError::Target {
        target: excerpt(options.target.as_deref().unwrap_or("this machine")),
        cause: excerpt(&format!("{error:#}")),
    })?;
    let compiled = match info.kind {
        #[cfg(feature = "components")]
        ModuleKind::Component => engine.precompile_component(&binary),
        _ => engine.precompile_module(&binary),
    };
    let header = ArtifactHeader { info, layout, target: options.target.clone() };
    compiled
        .and_then(|mut artifact| header.append_to(&mut artifact).map(|()| artifact))
        .map_err(|error| CompileError::Compiler(excerpt(&format!("{error:#}"))))
}

/// A file name for this machine's artifact of the module with `digest`.
///
/// It changes with wasmtime's version, the settings and the processor. Takes microseconds.
pub fn cache_key(digest: &Digest, layout: MemoryLayout) -> String {
    let mut hasher = DefaultHasher::new();
    (artifact::MARK, env!("CARGO_PKG_VERSION")).hash(&mut hasher);
    // If there is no engine, nothing is ever compiled under this key.
    if let Ok(engine) = Engine::new(&engine::config(layout)) {
        engine.precompile_compatibility_hash().hash(&mut hasher);
    }
    format!("{}-{:016x}", digest.hex(), hasher.finish())
}

fn compiler(
    options: &CompileOptions,
    kind: ModuleKind,
) -> wasmtime::Result<(Engine, MemoryLayout)> {
    let target = options.target.as_deref().map(str::parse::<Triple>).transpose();
    let target = target.map_err(|error| wasmtime::format_err!("{error}"))?;
    let narrow =
        target.as_ref().is_some_and(|target| target.pointer_width() == Ok(PointerWidth::U32));
    let layout = if narrow { MemoryLayout::Compact } else { options.layout };
    let mut config: Config = engine::config(layout);
    if let Some(target) = target {
        config.target(&if narrow { "pulley32".to_owned() } else { target.to_string() })?;
    }
    // A module's artifact must also load in a build without components.
    config.wasm_features(WasmFeatures::COMPONENT_MODEL, kind == ModuleKind::Component);
    #[cfg(feature = "parallel-compilation")]
    config.parallel_compilation(options.parallel);
    Ok((Engine::new(&config)?, layout))
}
