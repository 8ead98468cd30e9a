//! The instance pool, and images loaded into it.

use std::fs::File;
use std::path::Path;
use std::sync::Arc;

use wasmtime::{Enabled, Engine, Module, PoolingAllocationConfig};

use crate::memory::TABLE_ELEMENTS_MAX;
use crate::run::run;
use crate::text::excerpt;
use crate::{
    ArtifactHeader, Container, Ending, HostFault, HostFunctions, LoadError, MemoryLayout,
    ModuleInfo, ModuleKind, engine, preview1,
};

/// The most guest memory that a sandbox's idle slots keep, to reset it without page faults.
const RESIDENT_BYTES_MAX: u64 = 64 << 20;

/// How much a slot keeps beyond what its modules declare.
const RESIDENT_HEAP_BYTES: u64 = 1 << 20;

/// What a slot keeps when the kernel cannot say which pages changed, so that all must be reset.
const RESIDENT_BLIND_BYTES: u64 = 128 << 10;

const RESIDENT_TABLE_BYTES: usize = 128 << 10;

/// In the compact layout, the addresses set aside for all memories to grow into without moving.
const GROWTH_ADDRESS_BYTES: u64 = 512 << 20;

/// Room for a fixed number of live containers. Cloning is cheap.
#[derive(Clone)]
pub struct Sandbox {
    engine: Engine,
    layout: MemoryLayout,
}

impl Sandbox {
    /// Reserves room for `live_containers` at once, each of any of `modules`, and each with a call
    /// stack of `stack_bytes`: see [`stack_bytes`](crate::stack_bytes).
    ///
    /// To grow, make a larger sandbox and load the images again; running containers keep the old
    /// one alive. This opens `/proc/self/pagemap`, and works more slowly if it may not. If no pool
    /// fits the address space, each start maps what it needs.
    pub fn new<'a>(
        layout: MemoryLayout,
        modules: impl IntoIterator<Item = &'a ModuleInfo>,
        live_containers: u32,
        stack_bytes: usize,
    ) -> Result<Self, HostFault> {
        let live = live_containers.max(1);
        let mut config = engine::config(layout);
        config.max_wasm_stack(stack_bytes).async_stack_size(stack_bytes + engine::HOST_STACK_BYTES);
        #[cfg(feature = "compiler")]
        config.enable_compiler(false);
        let pooled = match layout {
            MemoryLayout::Wide => {
                Engine::new(config.clone().allocation_strategy(pool(modules, live))).ok()
            }
            MemoryLayout::Compact => {
                config.memory_reservation_for_growth(GROWTH_ADDRESS_BYTES / u64::from(live.max(2)));
                None
            }
        };
        let engine = pooled.map_or_else(|| Engine::new(&config), Ok).map_err(HostFault::runtime)?;
        Ok(Self { engine, layout })
    }

    /// Maps an artifact from a file and links it with WASI and the `granted` functions.
    ///
    /// # Safety
    ///
    /// The file is run as native code. It must be what `compile` wrote, and never change.
    pub unsafe fn load_trusted_file(
        &self,
        artifact: &Path,
        granted: &[HostFunctions],
    ) -> Result<Image, LoadError> {
        let header = ArtifactHeader::read_file(&File::open(artifact)?)?;
        // SAFETY: the caller vouches for the file.
        unsafe { self.load(header, Code::File(artifact), granted) }
    }

    /// Copies an artifact and links it with WASI and the `granted` functions.
    ///
    /// # Safety
    ///
    /// The bytes are run as native code. They must be what `compile` returned.
    pub unsafe fn load_trusted(
        &self,
        artifact: &[u8],
        granted: &[HostFunctions],
    ) -> Result<Image, LoadError> {
        // SAFETY: the caller vouches for the bytes.
        unsafe { self.load(ArtifactHeader::read(artifact)?, Code::Bytes(artifact), granted) }
    }

    /// Checks that this device can run an artifact, whatever it will be granted.
    ///
    /// # Safety
    ///
    /// As [`Sandbox::load_trusted`].
    pub unsafe fn check_trusted(artifact: &[u8]) -> Result<ArtifactHeader, LoadError> {
        let header = ArtifactHeader::read(artifact)?;
        let layout = match header.layout {
            MemoryLayout::Wide => MemoryLayout::detect(),
            MemoryLayout::Compact => MemoryLayout::Compact,
        };
        let engine = Engine::new(&engine::config(layout)).map_err(unloadable)?;
        // SAFETY: the caller vouches for the bytes.
        match unsafe { Self { engine, layout }.load_trusted(artifact, &[]) } {
            Ok(_) | Err(LoadError::Link(_)) => Ok(header),
            Err(error) => Err(error),
        }
    }

    /// # Safety
    ///
    /// `code` must be an artifact from `compile`.
    unsafe fn load(
        &self,
        header: ArtifactHeader,
        code: Code<'_>,
        granted: &[HostFunctions],
    ) -> Result<Image, LoadError> {
        header.check_fits(self.layout)?;
        let command = match header.info.kind {
            ModuleKind::Module => {
                // SAFETY: as this function requires.
                let module = unsafe {
                    match code {
                        Code::File(path) => Module::deserialize_file(&self.engine, path),
                        Code::Bytes(bytes) => Module::deserialize(&self.engine, bytes),
                    }
                };
                preview1::Command::link(&module.map_err(unloadable)?, granted).map(Command::Module)
            }
            #[cfg(feature = "components")]
            ModuleKind::Component => {
                use wasmtime::component::Component;
                // SAFETY: as this function requires.
                let component = unsafe {
                    match code {
                        Code::File(path) => Component::deserialize_file(&self.engine, path),
                        Code::Bytes(bytes) => Component::deserialize(&self.engine, bytes),
                    }
                };
                crate::preview2::Command::link(&component.map_err(unloadable)?)
                    .map(Command::Component)
            }
            #[cfg(not(feature = "components"))]
            ModuleKind::Component => {
                let why = "it is a component, and this build lacks the `components` feature";
                return Err(LoadError::Mismatch(why.to_owned()));
            }
        };
        header.info.check_imports(granted).map_err(|error| LoadError::Link(error.to_string()))?;
        let command = command.map_err(|error| LoadError::Link(excerpt(&format!("{error:#}"))))?;
        Ok(Image(Arc::new((command, header.info))))
    }
}

enum Code<'a> {
    File(&'a Path),
    Bytes(&'a [u8]),
}

fn unloadable(error: wasmtime::Error) -> LoadError {
    let text = excerpt(&format!("{error:#}"));
    match crate::ending::is_the_hosts(&error) {
        true => LoadError::Io(std::io::Error::other(text)),
        false => LoadError::Mismatch(text),
    }
}

/// A pool in which any `live` containers of `modules` fit together.
fn pool<'a>(
    modules: impl IntoIterator<Item = &'a ModuleInfo>,
    live: u32,
) -> PoolingAllocationConfig {
    let (memories, tables, declared_bytes) = modules.into_iter().fold((1, 1, 0), |most, info| {
        (info.memories.max(most.0), info.tables.max(most.1), info.declared_memory_bytes.max(most.2))
    });
    let wanted_bytes = match PoolingAllocationConfig::is_pagemap_scan_available() {
        true => declared_bytes.saturating_add(RESIDENT_HEAP_BYTES),
        false => RESIDENT_BLIND_BYTES,
    };
    let share_bytes = RESIDENT_BYTES_MAX / u64::from(live) / u64::from(memories);
    let mut pool = PoolingAllocationConfig::new();
    pool.total_stacks(live)
        .total_gc_heaps(live)
        // A GC heap takes a memory's slot.
        .total_memories(live.saturating_mul(memories + 1))
        .total_tables(live.saturating_mul(tables))
        .max_memories_per_module(memories)
        .max_memories_per_component(memories)
        .max_tables_per_module(tables)
        .max_tables_per_component(tables)
        .table_elements(TABLE_ELEMENTS_MAX)
        // These reserve nothing, and `inspect` has counted what they would limit.
        .total_core_instances(u32::MAX)
        .total_component_instances(u32::MAX)
        .max_core_instance_size(1 << 30)
        .max_component_instance_size(1 << 30)
        .pagemap_scan(Enabled::Auto)
        .linear_memory_keep_resident(wanted_bytes.min(share_bytes).try_into().unwrap_or_default())
        .table_keep_resident(RESIDENT_TABLE_BYTES);
    pool
}

/// A module that is ready to start. Cloning is cheap.
#[derive(Clone)]
pub struct Image(Arc<(Command, ModuleInfo)>);

enum Command {
    Module(preview1::Command),
    #[cfg(feature = "components")]
    Component(crate::preview2::Command),
}

impl Image {
    /// The module that it was compiled from.
    pub fn info(&self) -> &ModuleInfo {
        &self.0.1
    }

    /// Runs `container` in a fresh instance, on a tokio runtime with timers.
    ///
    /// The future is `Send` and yields about every millisecond. It does file I/O on the thread that
    /// polls it. Dropping it kills the guest.
    ///
    /// # Errors
    ///
    /// Only when the host is at fault, which includes running more containers at once than the
    /// [`Sandbox`] has room for. Whatever the guest does is an [`Ending`].
    pub async fn run(&self, container: Container) -> Result<Ending, HostFault> {
        match &self.0.0 {
            Command::Module(command) => run(command, self.info(), container).await,
            #[cfg(feature = "components")]
            Command::Component(command) => Box::pin(run(command, self.info(), container)).await,
        }
    }
}
