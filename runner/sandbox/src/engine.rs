//! wasmtime's settings. Those that shape compiled code are the same for compiling and for running.

use std::num::NonZeroUsize;

use wasmtime::{Config, WasmFeatures};

use crate::MemoryLayout;

/// The most native stack that a guest's calls may fill. esbuild needs this much for deep nesting.
const STACK_BYTES_MAX: u64 = 8 << 20;
const STACK_BYTES_MIN: u64 = 256 << 10;

/// What is left for a host call below the deepest guest frame.
pub(crate) const HOST_STACK_BYTES: usize = 1 << 20;

const BACKTRACE_FRAMES_MAX: usize = 16;

/// WebAssembly 3.0, without what the memory limit could not see or the pool could not hold.
pub(crate) const CORE_FEATURES: WasmFeatures =
    WasmFeatures::WASM3.difference(WasmFeatures::THREADS.union(WasmFeatures::MEMORY64));

/// The call stack that goes with a memory limit. No limit counts it, so it stays a small share.
pub fn stack_bytes(memory_limit_bytes: u64) -> usize {
    (memory_limit_bytes / 8).clamp(STACK_BYTES_MIN, STACK_BYTES_MAX) as usize
}

pub(crate) fn config(layout: MemoryLayout) -> Config {
    let mut config = Config::new();
    config
        .wasm_features(CORE_FEATURES.complement() - WasmFeatures::COMPONENT_MODEL, false)
        .consume_fuel(true)
        .wasm_backtrace_max_frames(NonZeroUsize::new(BACKTRACE_FRAMES_MAX))
        .wasm_backtrace_details(wasmtime::WasmBacktraceDetails::Disable);
    #[cfg(feature = "compiler")]
    config.native_unwind_info(false);
    if layout == MemoryLayout::Compact {
        config.memory_reservation(0).memory_guard_size(64 << 10).memory_may_move(true);
    }
    config
}
