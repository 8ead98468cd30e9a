//! What is known of a module without compiling it.

use std::fmt;

use serde::{Deserialize, Serialize};

use crate::HostFunctions;
use crate::text::excerpt;

/// The two forms of a WASI command.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub enum ModuleKind {
    /// A core module for WASI preview 1, which exports `_start`.
    Module,
    /// A component for WASI 0.2, which exports `wasi:cli/run`.
    Component,
}

/// Describes a valid WASI command.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct ModuleInfo {
    /// Module or component.
    pub kind: ModuleKind,
    /// The size of its binary form.
    pub size_bytes: u64,
    /// The memory that it takes before its first instruction. A lower limit can never start it.
    pub declared_memory_bytes: u64,
    /// The part of `declared_memory_bytes` that is neither a memory nor a table.
    pub bookkeeping_bytes: u64,
    /// How many instances one start makes.
    pub instances: u32,
    /// How many linear memories one start makes.
    pub memories: u32,
    /// How many tables one start makes.
    pub tables: u32,
    /// Functions that it imports from outside WASI. See [`ModuleInfo::check_imports`].
    pub host_imports: Vec<HostImport>,
    /// A generous estimate of the memory that compiling it takes.
    pub compile_memory_bytes: u64,
}

/// An imported function that only an embedder's [`HostFunctions`] can provide.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct HostImport {
    /// The import's module name, which is the name of the set.
    pub set: String,
    /// The function's name.
    pub name: String,
}

impl ModuleInfo {
    /// Checks that the `granted` sets, usually none, provide all that it imports beyond WASI.
    pub fn check_imports(&self, granted: &[HostFunctions]) -> Result<(), MissingImports> {
        let missing: Vec<_> = (self.host_imports.iter())
            .filter(|import| !granted.iter().any(|set| set.provides(import)))
            .map(|import| format!("{}.{}", import.set, import.name))
            .collect();
        if missing.is_empty() { Ok(()) } else { Err(MissingImports(missing)) }
    }
}

/// The names of imports that the sandbox does not provide.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub struct MissingImports(pub Vec<String>);

impl fmt::Display for MissingImports {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        const NAMES_SHOWN_MAX: usize = 5;
        write!(out, "the module imports ")?;
        for (position, name) in self.0.iter().take(NAMES_SHOWN_MAX).enumerate() {
            let separator = if position == 0 { "" } else { ", " };
            write!(out, "{separator}`{}`", excerpt(name))?;
        }
        if self.0.len() > NAMES_SHOWN_MAX {
            write!(out, " and {} more", self.0.len() - NAMES_SHOWN_MAX)?;
        }
        write!(
            out,
            ", which the sandbox does not provide; a guest gets WASI (preview 1 or 0.2) without \
             threads or HTTP, so build it as a plain WASI command, not for a browser or another host"
        )
    }
}
