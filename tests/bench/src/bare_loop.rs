//! The limit: instantiate, run and drop, with wasmtime's own WASI and no scheduler, store or logs.

use std::time::Instant;

use tokio::task::JoinSet;
use wasmtime::{
    Config, Enabled, Engine, InstancePre, Linker, Module, PoolingAllocationConfig, Result, Store,
    ensure,
};
use wasmtime_wasi::WasiCtxBuilder;
use wasmtime_wasi::p1::{self, WasiP1Ctx};
use wasmtime_wasi::p2::pipe::MemoryOutputPipe;

use crate::sheet::per_second;
use crate::workload::hello_line;
use crate::{cores, example};

const FUEL: u64 = 10_000_000_000_000;
const FUEL_PER_SLICE: u64 = 10_000_000;
const KEEP_RESIDENT_BYTES: usize = 1 << 20;

/// Pods a second, running `hello` on every core.
pub fn rate(pods: u32) -> anyhow::Result<f64> {
    measure(pods).map_err(|error| anyhow::anyhow!("{error:?}"))
}

fn measure(pods: u32) -> Result<f64> {
    let hello = prepare()?;
    let runtime = tokio::runtime::Builder::new_multi_thread().worker_threads(cores()).build()?;
    let started = Instant::now();
    runtime.block_on(async {
        let mut loops = JoinSet::new();
        for core in 0..cores() {
            let hello = hello.clone();
            loops.spawn(async move {
                for index in (0..pods).skip(core).step_by(cores()) {
                    run_pod(&hello, index).await?;
                }
                Ok(())
            });
        }
        loops.join_all().await.into_iter().collect::<Result<()>>()
    })?;
    Ok(per_second(pods, started.elapsed()))
}

fn prepare() -> Result<InstancePre<WasiP1Ctx>> {
    let slots = u32::try_from(cores())?;
    let mut pool = PoolingAllocationConfig::new();
    pool.total_memories(slots).total_tables(slots).total_stacks(slots).total_gc_heaps(slots);
    pool.linear_memory_keep_resident(KEEP_RESIDENT_BYTES).table_keep_resident(KEEP_RESIDENT_BYTES);
    pool.pagemap_scan(Enabled::Auto);
    let engine = Engine::new(Config::new().consume_fuel(true).allocation_strategy(pool))?;
    let mut linker = Linker::new(&engine);
    p1::add_to_linker_async(&mut linker, |wasi| wasi)?;
    linker.instantiate_pre(&Module::from_file(&engine, example("hello"))?)
}

async fn run_pod(hello: &InstancePre<WasiP1Ctx>, index: u32) -> Result<()> {
    let stdout = MemoryOutputPipe::new(4096);
    let wasi = WasiCtxBuilder::new()
        .env("JOB_COMPLETION_INDEX", index.to_string())
        .stdout(stdout.clone())
        .build_p1();
    let mut store = Store::new(hello.module().engine(), wasi);
    store.set_fuel(FUEL)?;
    store.fuel_async_yield_interval(Some(FUEL_PER_SLICE))?;
    let instance = hello.instantiate_async(&mut store).await?;
    instance.get_typed_func::<(), ()>(&mut store, "_start")?.call_async(&mut store, ()).await?;
    ensure!(stdout.contents() == hello_line(index), "wrong output from pod {index}");
    Ok(())
}
