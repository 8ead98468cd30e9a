//! wasmtime's settings. Those that shape compiled code are the same for compiling and for running.

use std::num::NonZeroUsize;

use wasmtime::{Config, WasmFeatures};

use crate::MemoryLayout;

/// The native stack that a guest's calls may fill. esbuild needs this much for deep nesting.
pub(crate) const STACK_BYTES: usize = 8 << 20;

/// What is left for a host call below the deepest guest frame.
const HOST_STACK_BYTES: usize = 1 << 20;

const BACKTRACE_FRAMES_MAX: usize = 16;

/// WebAssembly 3.0, without what the memory limit could not see or the pool could not hold.
pub(crate) const CORE_FEATURES: WasmFeatures =
    WasmFeatures::WASM3.difference(WasmFeatures::THREADS.union(WasmFeatures::MEMORY64));

pub(crate) fn config(layout: MemoryLayout) -> Config {
    let mut config = Config::new();
    config
        .wasm_features(CORE_FEATURES.complement() - WasmFeatures::COMPONENT_MODEL, false)
        .consume_fuel(true)
        .max_wasm_stack(STACK_BYTES)
        .async_stack_size(STACK_BYTES + HOST_STACK_BYTES)
        .wasm_backtrace_max_frames(NonZeroUsize::new(BACKTRACE_FRAMES_MAX))
        .wasm_backtrace_details(wasmtime::WasmBacktraceDetails::Disable);
    #[cfg(feature = "compiler")]
    config.native_unwind_info(false);
    if layout == MemoryLayout::Compact {
        config.memory_reservation(0).memory_guard_size(64 << 10).memory_may_move(true);
    }
    config
}
