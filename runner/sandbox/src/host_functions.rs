//! An embedder's own functions.

use std::collections::BTreeMap;
use std::fmt;
use std::sync::Arc;

use wasmtime::{Linker, WasmRet, WasmTyList};

use crate::HostImport;
use crate::preview1::{State, memory_and_state};

/// Adds one function to a linker, under a set's name and its own.
type Definition = dyn Fn(&mut Linker<State>, &str, &str) -> wasmtime::Result<()> + Send + Sync;

/// A named set of functions that preview 1 modules may import, if they are granted it.
///
/// The set's name is the import's module name.
///
/// ```
/// use runner_sandbox::HostFunctions;
///
/// // For `(import "sensor" "celsius" (func (param i32) (result f32)))`.
/// let sensor = HostFunctions::new("sensor")
///     .function("celsius", |_memory, (probe,): (u32,)| if probe == 0 { 21.5f32 } else { f32::NAN });
/// assert_eq!(sensor.name(), "sensor");
/// ```
#[derive(Clone)]
pub struct HostFunctions {
    name: Arc<str>,
    functions: BTreeMap<Arc<str>, Arc<Definition>>,
}

impl HostFunctions {
    /// An empty set.
    pub fn new(name: &str) -> Self {
        Self { name: name.into(), functions: BTreeMap::new() }
    }

    /// Adds a function of the guest's memory and a tuple of `i32`, `u32`, `i64`, `u64`, `f32` or
    /// `f64`. It returns nothing, one of those, or a tuple.
    ///
    /// The guest chooses the arguments, so check them before indexing the memory. A call costs the
    /// fuel of any host call, and cannot be interrupted: keep it short.
    #[must_use]
    pub fn function<Params, Results>(
        mut self,
        name: &str,
        function: impl Fn(&mut [u8], Params) -> Results + Send + Sync + 'static,
    ) -> Self
    where
        Params: WasmTyList + 'static,
        Results: WasmRet + Send + 'static,
    {
        let function = Arc::new(function);
        let define = move |linker: &mut Linker<State>, set: &str, name: &str| {
            let function = Arc::clone(&function);
            // Only the async form takes its parameters as one tuple.
            linker.func_wrap_async(set, name, move |mut caller, params| {
                Box::new(std::future::ready(function(memory_and_state(&mut caller).0, params)))
            })?;
            Ok(())
        };
        self.functions.insert(name.into(), Arc::new(define));
        self
    }

    /// The name under which the set is granted and imported.
    pub fn name(&self) -> &str {
        &self.name
    }

    pub(crate) fn provides(&self, import: &HostImport) -> bool {
        *self.name == import.set && self.functions.contains_key(&*import.name)
    }

    pub(crate) fn link(&self, linker: &mut Linker<State>) -> wasmtime::Result<()> {
        self.functions.iter().try_for_each(|(name, define)| define(linker, &self.name, name))
    }
}

impl fmt::Debug for HostFunctions {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.debug_tuple("HostFunctions").field(&self.name).field(&self.functions.keys()).finish()
    }
}
