//! The host's side of one running guest, whichever WASI it speaks.

use std::future::poll_fn;
use std::io;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll};
use std::time::Duration;

use rustix::time::{ClockId, clock_gettime};
use wasmtime::{CallHook, CallHookHandler, StoreContextMut};

use crate::failure::Halt;
use crate::fs::Filesystem;
use crate::fuel::{Meter, price};
use crate::memory::MemoryBudget;
use crate::{Container, ModuleInfo, Output, Stream, Strings};

/// The most bytes that the host moves between two chances to yield.
pub(crate) const PIECE_BYTES: usize = 64 << 10;

pub(crate) struct Guest {
    pub args: Strings,
    pub env: Strings,
    pub meter: Meter,
    pub memory: MemoryBudget,
    pub fs: Filesystem,
    output: Arc<dyn Output>,
    /// Set by a caller of `print` that cannot itself wait for room. The next host call does.
    pub must_wait_for_output: bool,
}

impl Guest {
    pub fn new(container: Container, info: &ModuleInfo) -> Self {
        let Container { args, mut env, working_dir, limits, output, .. } = container;
        let Container { mounts, own_mounts, scratch, storage, .. } = container;
        let fs = Filesystem::new(mounts, own_mounts, working_dir.as_deref(), scratch, storage);
        if let Some(folder) = fs.working_dir()
            && !env.iter().any(|variable| variable.starts_with("PWD="))
        {
            env.push_variable("PWD", &folder);
        }
        let meter = Meter::new(limits.fuel);
        let memory = MemoryBudget::new(limits.memory_bytes, info.bookkeeping_bytes);
        Self { args, env, meter, memory, fs, output, must_wait_for_output: false }
    }

    /// Adds up the fuel spent so far, and fails if that is more than there was.
    pub fn settle(&mut self) -> Result<(), Halt> {
        self.meter.charge(self.fs.take_fuel());
        self.meter.check()
    }

    /// Comes between the pieces of a long host call, so that it is metered and can be stopped.
    pub async fn pause(&mut self) -> Result<(), Halt> {
        self.settle()?;
        if self.meter.take_yield() {
            offer_thread().await;
        }
        Ok(())
    }

    pub async fn wait_for_output(&mut self) {
        poll_fn(|context| self.output.poll_ready(context)).await;
        self.must_wait_for_output = false;
    }

    /// Prints one piece. What fits the storage budget is kept, and any more ends the guest.
    pub fn print(&mut self, stream: Stream, piece: &[u8]) -> Result<(), Halt> {
        self.meter.charge_each(piece.len(), price::BYTE);
        let granted = self.fs.storage().take_up_to(piece.len());
        if granted > 0 {
            self.output.write(stream, &piece[..granted]);
        }
        if granted < piece.len() { Err(Halt::OutputTooLarge) } else { Ok(()) }
    }

    /// Fills one piece from the host's secure generator.
    pub fn fill_random(&mut self, piece: &mut [u8]) -> Result<(), Halt> {
        self.meter.charge(price::SYSTEM_CALL);
        self.meter.charge_each(piece.len(), price::RANDOM_BYTE);
        getrandom::fill(piece).map_err(|error| Halt::Host(io::Error::other(error.to_string())))
    }
}

/// The reading of one of the host's clocks.
pub(crate) fn now(clock: ClockId) -> Duration {
    clock_gettime(clock).try_into().unwrap_or_default()
}

/// Hands control to [`crate::slice`], which comes straight back if the time slice is not over.
async fn offer_thread() {
    let mut offered = false;
    poll_fn(|context| {
        if std::mem::replace(&mut offered, true) {
            return Poll::Ready(());
        }
        context.waker().wake_by_ref();
        Poll::Pending
    })
    .await;
}

/// Runs before every call out of the guest, including wasmtime's own yields: charges for it, checks
/// the fuel, and makes a loop of host calls yield like any other loop.
pub(crate) struct Checkpoint;

type Step<'a> = Pin<Box<dyn Future<Output = wasmtime::Result<()>> + Send + 'a>>;

// Written without `async_trait`, so that the usual case allocates nothing.
impl<T: AsMut<Guest> + Send + 'static> CallHookHandler<T> for Checkpoint {
    fn handle_call_event<'hook, 'store, 'step>(
        &'hook self,
        mut store: StoreContextMut<'store, T>,
        event: CallHook,
    ) -> Step<'step>
    where
        'hook: 'step,
        'store: 'step,
    {
        if !matches!(event, CallHook::CallingHost) {
            return Box::pin(Proceed);
        }
        let store_fuel = store.get_fuel().unwrap_or_default();
        let guest = store.data_mut().as_mut();
        guest.meter.observe(store_fuel);
        guest.meter.charge(price::CALL);
        if let Err(halt) = guest.settle() {
            return Box::pin(async { Err(halt.into()) });
        }
        // Touching new memory is slow, and costs next to no fuel.
        let must_yield = guest.meter.take_yield() | guest.memory.take_growth();
        if !must_yield && !guest.must_wait_for_output {
            return Box::pin(Proceed);
        }
        Box::pin(async move {
            let guest = store.data_mut().as_mut();
            if guest.must_wait_for_output {
                guest.wait_for_output().await;
            }
            if must_yield {
                offer_thread().await;
            }
            Ok(())
        })
    }
}

/// A finished step of no size.
struct Proceed;

impl Future for Proceed {
    type Output = wasmtime::Result<()>;

    fn poll(self: Pin<&mut Self>, _: &mut Context<'_>) -> Poll<Self::Output> {
        Poll::Ready(Ok(()))
    }
}
