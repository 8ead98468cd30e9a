//! Checks a stranger's bytes before any compiling.

#[cfg(feature = "components")]
mod component;
mod footprint;
mod module;

use std::borrow::Cow;

use wasmparser::{BinaryReaderError, Parser, Payload, Validator, WasmFeatures};

use self::footprint::Footprint;
use crate::engine::CORE_FEATURES;
use crate::text::excerpt;
use crate::{MissingImports, ModuleInfo, ModuleKind};

/// The largest module that is accepted.
pub const WASM_BYTES_MAX: usize = 256 << 20;

/// The largest module in text form. Parsing takes many times its size in memory.
const WAT_BYTES_MAX: usize = 4 << 20;

/// What the compiler needs for the smallest module.
const COMPILE_BASE_BYTES: u64 = 64 << 20;

/// What it keeps for each byte of code and of data, and needs at once for a function.
const COMPILE_BYTES_PER_CODE_BYTE: u64 = 64;
const COMPILE_BYTES_PER_BYTE: u64 = 6;
const COMPILE_BYTES_PER_FUNCTION_BYTE: u64 = 600;

/// Why some bytes are not a WASI command that can run here.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum ModuleError {
    /// It is over the size limit for its form.
    #[error("the module is larger than {} MiB, the limit for {form}", limit_bytes >> 20)]
    TooLarge {
        /// `.wasm` or `.wat`.
        form: &'static str,
        /// The limit.
        limit_bytes: usize,
    },
    /// It is native code, which is never taken from a user.
    #[error(
        "this is native or precompiled code, which cannot be sandboxed; give the .wasm that it was \
         made from, or build the program for WASI"
    )]
    Native,
    /// It is neither binary nor text WebAssembly.
    #[error("this is not a WebAssembly module: it starts with neither `\\0asm` nor `(module`")]
    NotWasm,
    /// Its text form does not parse.
    #[error("the module's text does not parse: {0}")]
    Text(String),
    /// It breaks WebAssembly's rules, or is cut short.
    #[error("the module is not valid WebAssembly: {0}")]
    Invalid(String),
    /// It is valid, but needs a feature that is switched off.
    #[error("the module uses {0}")]
    Unsupported(&'static str),
    /// It has nothing to run.
    #[error("the module has no entry point: {0}")]
    NoEntryPoint(&'static str),
    /// It imports what no grant could provide.
    #[error(transparent)]
    Imports(#[from] MissingImports),
    /// It imports a WASI function with another type than WASI gives it.
    #[error("the module imports WASI's `{0}` with the wrong parameters or results")]
    ImportType(String),
    /// It makes more of something than one container may have.
    #[error("the module has more than {limit} {what}")]
    TooMany {
        /// What it has too many of.
        what: &'static str,
        /// The limit.
        limit: u64,
    },
}

impl From<BinaryReaderError> for ModuleError {
    fn from(error: BinaryReaderError) -> Self {
        Self::Invalid(excerpt(&error.to_string()))
    }
}

/// Checks that `bytes`, in binary or text form, are a valid WASI command, and describes it.
///
/// Follow it with [`ModuleInfo::check_imports`]. An ordinary module takes a few milliseconds for
/// each megabyte, but a hostile one can make validation take gigabytes. As with
/// [`compile`](crate::compile), only a child process with limits bounds that.
pub fn inspect(bytes: &[u8]) -> Result<ModuleInfo, ModuleError> {
    let binary = &*binary_form(bytes)?;
    let mut features = CORE_FEATURES;
    features.set(WasmFeatures::COMPONENT_MODEL, cfg!(feature = "components"));
    let types = (Validator::new_with_features(features).validate_all(binary))
        .map_err(|error| explain_invalid(&error, binary))?;
    let (kind, footprint, host_imports) = match Parser::is_component(binary) {
        #[cfg(feature = "components")]
        true => (ModuleKind::Component, component::check(binary)?, Vec::new()),
        _ => (ModuleKind::Module, Footprint::of_module(binary)?, module::check(types.as_ref())?),
    };
    footprint.check()?;
    let count = |count: u64| count.try_into().unwrap_or(u32::MAX);
    Ok(ModuleInfo {
        kind,
        size_bytes: binary.len() as u64,
        declared_memory_bytes: footprint
            .memory_bytes
            .saturating_add(footprint.charged_bookkeeping()),
        bookkeeping_bytes: footprint.charged_bookkeeping(),
        instances: count(footprint.instances),
        memories: count(footprint.memories),
        tables: count(footprint.tables),
        host_imports,
        compile_memory_bytes: compile_memory_bytes(binary)?,
    })
}

/// `bytes` as binary WebAssembly, not yet validated.
pub(crate) fn binary_form(bytes: &[u8]) -> Result<Cow<'_, [u8]>, ModuleError> {
    let within = |form, limit_bytes| match bytes.len() <= limit_bytes {
        true => Ok(()),
        false => Err(ModuleError::TooLarge { form, limit_bytes }),
    };
    if bytes.starts_with(b"\x7fELF") {
        return Err(ModuleError::Native);
    }
    match wat::Detect::from_bytes(bytes) {
        wat::Detect::WasmBinary => within(".wasm", WASM_BYTES_MAX)?,
        wat::Detect::WasmText => within(".wat", WAT_BYTES_MAX)?,
        wat::Detect::Unknown => return Err(ModuleError::NotWasm),
    }
    wat::parse_bytes(bytes).map_err(|error| {
        // The message comes first, then `--> <anon>:LINE:COLUMN`, then the source line.
        let text = error.to_string();
        let parts: Vec<_> = text.lines().take(2).map(str::trim).collect();
        ModuleError::Text(excerpt(&parts.join(" ").replace("--> <anon>:", "at line ")))
    })
}

/// Names the feature that stands in the way, when it is one that real toolchains turn on.
fn explain_invalid(error: &BinaryReaderError, binary: &[u8]) -> ModuleError {
    const KNOWN: [(&str, &str); 4] = [
        (
            "legacy",
            "the legacy form of exceptions; convert it with `wasm-opt --translate-to-exnref`",
        ),
        ("threads", "threads or shared memory; build it for wasm32-wasip1, without threads"),
        ("memory64", "64-bit memory; build it for wasm32"),
        ("async", "WASI 0.3's async calls; build it for wasm32-wasip1 or wasm32-wasip2"),
    ];
    if Parser::is_component(binary) && !cfg!(feature = "components") {
        return ModuleError::Unsupported("the component model, which this build leaves out");
    }
    let message = error.message();
    let is_about_a_feature = ["enable", "require"].iter().any(|word| message.contains(word));
    match KNOWN.iter().find(|(word, _)| is_about_a_feature && message.contains(word)) {
        Some((_, advice)) => ModuleError::Unsupported(advice),
        None => error.clone().into(),
    }
}

fn compile_memory_bytes(binary: &[u8]) -> Result<u64, ModuleError> {
    /// Even an empty function gets a frame, a trampoline and table entries.
    const FUNCTION_OVERHEAD_BYTES: u64 = 32;
    let (mut code_bytes, mut largest_function_bytes) = (0, 0);
    for payload in Parser::new(0).parse_all(binary) {
        if let Payload::CodeSectionEntry(body) = payload? {
            let bytes = body.range().len() as u64;
            code_bytes += bytes + FUNCTION_OVERHEAD_BYTES;
            largest_function_bytes = bytes.max(largest_function_bytes);
        }
    }
    Ok(COMPILE_BASE_BYTES
        + COMPILE_BYTES_PER_BYTE * binary.len() as u64
        + COMPILE_BYTES_PER_CODE_BYTE * code_bytes
        + COMPILE_BYTES_PER_FUNCTION_BYTE * largest_function_bytes)
}
