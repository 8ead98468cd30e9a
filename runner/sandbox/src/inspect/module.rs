//! The imports and exports of a core module.

use wasmparser::types::{EntityType, TypesRef};
use wasmparser::{FuncType, ValType};

use super::ModuleError;
use crate::preview1::{ENTRY_POINT, EXIT_FUNCTION, WASI_MODULE, parameter_sizes};
use crate::{HostImport, MissingImports};

/// The most bytes that the names of an embedder's functions take in one module.
const HOST_IMPORT_BYTES_MAX: usize = 64 << 10;

/// Checks that it is a command, and lists what it imports beyond WASI.
pub(super) fn check(types: TypesRef<'_>) -> Result<Vec<HostImport>, ModuleError> {
    check_entry_point(types)?;
    let (mut host_imports, mut missing) = (Vec::new(), Vec::new());
    let mut name_bytes = 0;
    for (set, name, entity) in types.core_imports().into_iter().flatten() {
        match (function_type(types, entity), set, parameter_sizes(name)) {
            (Some(actual), WASI_MODULE, Some(sizes)) => check_wasi_type(name, actual, sizes)?,
            (Some(_), _, _) if set != WASI_MODULE && name_bytes <= HOST_IMPORT_BYTES_MAX => {
                name_bytes += size_of::<HostImport>() + set.len() + name.len();
                host_imports.push(HostImport { set: set.to_owned(), name: name.to_owned() });
            }
            _ => missing.push(format!("{set}.{name}")),
        }
    }
    if missing.is_empty() { Ok(host_imports) } else { Err(MissingImports(missing).into()) }
}

fn check_entry_point(types: TypesRef<'_>) -> Result<(), ModuleError> {
    let export = |wanted| {
        let (_, entity) = types.core_exports()?.find(|(name, _)| *name == wanted)?;
        function_type(types, entity)
    };
    Err(ModuleError::NoEntryPoint(match export(ENTRY_POINT) {
        Some(start) if start.params().is_empty() && start.results().is_empty() => return Ok(()),
        Some(_) => "its `_start` must take and return nothing",
        None if export("_initialize").is_some() => {
            "it exports `_initialize` but no `_start`, so it is a library (a WASI reactor); build \
             it as a program with a `main`"
        }
        None => "it does not export `_start`; build it as a WASI program with a `main`",
    }))
}

fn check_wasi_type(name: &str, actual: &FuncType, sizes: &[usize]) -> Result<(), ModuleError> {
    let params = sizes.iter().map(|&size| if size == 8 { ValType::I64 } else { ValType::I32 });
    let expected = FuncType::new(params, (name != EXIT_FUNCTION).then_some(ValType::I32));
    if *actual == expected { Ok(()) } else { Err(ModuleError::ImportType(name.to_owned())) }
}

fn function_type(types: TypesRef<'_>, entity: EntityType) -> Option<&FuncType> {
    match entity {
        EntityType::Func(id) => Some(types.get(id)?.unwrap_func()),
        _ => None,
    }
}
