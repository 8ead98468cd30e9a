//! One start: a fresh store with every limit set before the guest's first instruction.

use std::sync::Arc;

use runner_manifest::Reason;
use wasmtime::{Engine, Store};

use crate::ending::{self, Ending, HostFault};
use crate::failure::Failure;
use crate::fs::File;
use crate::guest::{Checkpoint, Guest};
use crate::slice::run_sliced;
use crate::{Container, ModuleInfo, fuel};

/// A linked command of one WASI version.
pub(crate) trait Command {
    /// What its host calls work on.
    type State: AsMut<Guest> + Send + 'static;

    fn engine(&self) -> &Engine;

    fn state(guest: Guest, stdin: Option<Arc<File>>) -> Self::State;

    /// Instantiates the command and runs it, to its exit code.
    fn start(
        &self,
        store: &mut Store<Self::State>,
    ) -> impl Future<Output = wasmtime::Result<u8>> + Send;
}

pub(crate) async fn run<C: Command>(
    command: &C,
    info: &ModuleInfo,
    mut container: Container,
) -> Result<Ending, HostFault> {
    let (stop, limits) = (container.stop.clone(), container.limits);
    let stdin_path = container.stdin.take();
    let mut guest = Guest::new(container, info);
    if info.declared_memory_bytes > limits.memory_bytes {
        return Ok(ending::too_large_to_start(info, &guest));
    }
    let stdin = match stdin_path.as_deref().map(|path| (path, guest.fs.open_stdin(path))) {
        None => None,
        Some((_, Ok(file))) => Some(file),
        Some((path, Err(Failure::Errno(errno)))) => {
            return Ok(ending::no_stdin(path, errno, &guest));
        }
        Some((_, Err(Failure::Halt(halt)))) => return ending::judge(Err(halt.into()), &guest),
    };

    let fuel = guest.meter.limit();
    let mut store = Store::new(command.engine(), C::state(guest, stdin));
    store.limiter(|state| &mut state.as_mut().memory);
    store.call_hook_async(Checkpoint);
    store.set_fuel(fuel).map_err(HostFault::runtime)?;
    store.fuel_async_yield_interval(Some(fuel::YIELD_INTERVAL)).map_err(HostFault::runtime)?;

    let result: Result<_, Reason> =
        run_sliced(command.start(&mut store), &stop, limits.cpu_millis).await;

    let store_fuel = store.get_fuel().map_err(HostFault::runtime)?;
    let guest = store.data_mut().as_mut();
    guest.meter.observe(store_fuel);
    guest.meter.wake();
    match (result, guest.settle()) {
        (Err(reason), _) => Ok(ending::stopped(reason, guest)),
        (Ok(_), Err(halt)) => ending::judge(Err(halt.into()), guest),
        (Ok(result), Ok(())) => ending::judge(result, guest),
    }
}
