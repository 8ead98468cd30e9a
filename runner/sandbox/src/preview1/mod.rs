//! WASI preview 1, for core modules. It only translates: the rules are in [`crate::fs`] and
//! [`crate::guest`].

mod abi;
mod descriptors;
mod files;
mod paths;
mod poll;
mod process;

use std::sync::Arc;

use rustix::io::Errno;
use wasmtime::{Caller, Engine, Extern, InstancePre, Linker, Memory, Module, ModuleExport, Store};

use self::abi::GuestMemory;
use self::descriptors::Descriptors;
use crate::HostFunctions;
use crate::failure::{Halt, Outcome};
use crate::fs::File;
use crate::guest::Guest;

/// The module name under which WASI is imported.
pub(crate) const WASI_MODULE: &str = "wasi_snapshot_preview1";
pub(crate) const ENTRY_POINT: &str = "_start";
pub(crate) const MEMORY_EXPORT: &str = "memory";

pub(crate) struct State {
    guest: Guest,
    descriptors: Descriptors,
    /// Looked up at the first host call, which may come before instantiation is over.
    memory: Option<Memory>,
}

impl AsMut<Guest> for State {
    fn as_mut(&mut self) -> &mut Guest {
        &mut self.guest
    }
}

/// A module, linked.
pub(crate) struct Command {
    instance: InstancePre<State>,
    entry_point: ModuleExport,
}

impl Command {
    pub fn link(module: &Module, granted: &[HostFunctions]) -> wasmtime::Result<Self> {
        let mut linker = Linker::new(module.engine());
        link_wasi(&mut linker)?;
        for set in granted {
            set.link(&mut linker)?;
        }
        let entry_point = (module.get_export_index(ENTRY_POINT))
            .ok_or_else(|| wasmtime::format_err!("it does not export `{ENTRY_POINT}`"))?;
        Ok(Self { instance: linker.instantiate_pre(module)?, entry_point })
    }
}

impl crate::run::Command for Command {
    type State = State;

    fn engine(&self) -> &Engine {
        self.instance.module().engine()
    }

    fn state(guest: Guest, stdin: Option<Arc<File>>) -> State {
        State { descriptors: Descriptors::new(stdin, &guest.fs), guest, memory: None }
    }

    async fn start(&self, store: &mut Store<State>) -> wasmtime::Result<u8> {
        let instance = self.instance.instantiate_async(&mut *store).await?;
        let start = (instance.get_module_export(&mut *store, &self.entry_point))
            .and_then(Extern::into_func)
            .ok_or_else(|| wasmtime::format_err!("`{ENTRY_POINT}` is not a function"))?;
        start.typed::<(), ()>(&*store)?.call_async(store, ()).await?;
        Ok(0)
    }
}

/// The caller's exported memory, which is empty if it has none, and the host's state.
pub(crate) fn memory_and_state<'a>(
    caller: &'a mut Caller<'_, State>,
) -> (&'a mut [u8], &'a mut State) {
    if caller.data().memory.is_none() {
        caller.data_mut().memory = caller.get_export(MEMORY_EXPORT).and_then(Extern::into_memory);
    }
    match caller.data().memory {
        Some(memory) => memory.data_and_store_mut(caller),
        None => (&mut [], caller.data_mut()),
    }
}

/// One WASI call in progress. Each function is a method of the same name.
struct Call<'a> {
    memory: GuestMemory<'a>,
    guest: &'a mut Guest,
    descriptors: &'a mut Descriptors,
}

impl<'a> Call<'a> {
    fn new(caller: &'a mut Caller<'_, State>) -> Self {
        let (memory, State { guest, descriptors, .. }) = memory_and_state(caller);
        Self { memory: GuestMemory(memory), guest, descriptors }
    }
}

/// Defines `link_wasi` and `parameter_sizes` from one list. Pointers and descriptors are `u32`.
macro_rules! wasi_functions {
    (
        immediate { $($name:ident($($argument:ident: $type:ty),*);)* }
        pausing { $($slow_name:ident($($slow_argument:ident: $slow_type:ty),*);)* }
        unsupported { $($absent_name:ident($($absent_type:ty),*) => $errno:ident;)* }
    ) => {
        fn link_wasi(linker: &mut Linker<State>) -> wasmtime::Result<()> {
            $(linker.func_wrap(
                WASI_MODULE,
                stringify!($name),
                |mut caller: Caller<'_, State>, $($argument: $type),*| {
                    abi::answer(Call::new(&mut caller).$name($($argument),*))
                },
            )?;)*
            $(linker.func_wrap_async(
                WASI_MODULE,
                stringify!($slow_name),
                |mut caller: Caller<'_, State>, ($($slow_argument,)*): ($($slow_type,)*)| {
                    Box::new(async move {
                        abi::answer(Call::new(&mut caller).$slow_name($($slow_argument),*).await)
                    })
                },
            )?;)*
            $(linker.func_wrap(WASI_MODULE, stringify!($absent_name), |$(_: $absent_type),*| {
                abi::answer(Outcome::Err(Errno::$errno.into()))
            })?;)*
            linker.func_wrap(WASI_MODULE, EXIT_FUNCTION, |code: u32| -> wasmtime::Result<()> {
                Err(Halt::Exit(code).into())
            })?;
            Ok(())
        }

        /// The size in bytes of each parameter of the WASI function `name`, if there is one.
        #[cfg(feature = "compiler")]
        pub(crate) fn parameter_sizes(name: &str) -> Option<&'static [usize]> {
            Some(match name {
                $(stringify!($name) => const { &[$(size_of::<$type>()),*] },)*
                $(stringify!($slow_name) => const { &[$(size_of::<$slow_type>()),*] },)*
                $(stringify!($absent_name) => const { &[$(size_of::<$absent_type>()),*] },)*
                EXIT_FUNCTION => &[4],
                _ => return None,
            })
        }
    };
}

/// The one function that returns no error number.
pub(crate) const EXIT_FUNCTION: &str = "proc_exit";

wasi_functions! {
    immediate {
        args_get(pointers: u32, buffer: u32);
        args_sizes_get(count_out: u32, size_out: u32);
        environ_get(pointers: u32, buffer: u32);
        environ_sizes_get(count_out: u32, size_out: u32);
        clock_res_get(clock: u32, out: u32);
        clock_time_get(clock: u32, precision: u64, out: u32);
        sched_yield();
        fd_advise(fd: u32, offset: u64, length: u64, advice: u32);
        fd_close(fd: u32);
        fd_datasync(fd: u32);
        fd_fdstat_get(fd: u32, out: u32);
        fd_fdstat_set_flags(fd: u32, flags: u32);
        fd_filestat_get(fd: u32, out: u32);
        fd_filestat_set_size(fd: u32, size: u64);
        fd_filestat_set_times(fd: u32, accessed: u64, modified: u64, flags: u32);
        fd_prestat_get(fd: u32, out: u32);
        fd_prestat_dir_name(fd: u32, buffer: u32, length: u32);
        fd_renumber(from: u32, to: u32);
        fd_seek(fd: u32, distance: i64, whence: u32, out: u32);
        fd_sync(fd: u32);
        fd_tell(fd: u32, out: u32);
        path_create_directory(fd: u32, path: u32, length: u32);
        path_filestat_get(fd: u32, lookup: u32, path: u32, length: u32, out: u32);
        path_filestat_set_times(
            fd: u32, lookup: u32, path: u32, length: u32, accessed: u64, modified: u64, flags: u32
        );
        path_link(
            fd: u32, lookup: u32, path: u32, length: u32, to_fd: u32, to_path: u32, to_length: u32
        );
        path_open(
            fd: u32, lookup: u32, path: u32, length: u32, how: u32, rights: u64, inherited: u64,
            flags: u32, out: u32
        );
        path_readlink(fd: u32, path: u32, length: u32, buffer: u32, capacity: u32, out: u32);
        path_remove_directory(fd: u32, path: u32, length: u32);
        path_rename(fd: u32, path: u32, length: u32, to_fd: u32, to_path: u32, to_length: u32);
        path_symlink(target: u32, target_length: u32, fd: u32, path: u32, length: u32);
        path_unlink_file(fd: u32, path: u32, length: u32);
    }
    pausing {
        fd_pread(fd: u32, buffers: u32, count: u32, offset: u64, out: u32);
        fd_pwrite(fd: u32, buffers: u32, count: u32, offset: u64, out: u32);
        fd_read(fd: u32, buffers: u32, count: u32, out: u32);
        fd_readdir(fd: u32, buffer: u32, capacity: u32, cookie: u64, out: u32);
        fd_write(fd: u32, buffers: u32, count: u32, out: u32);
        poll_oneoff(subscriptions: u32, events: u32, count: u32, out: u32);
        random_get(buffer: u32, length: u32);
    }
    unsupported {
        fd_allocate(u32, u64, u64) => NOTSUP;
        fd_fdstat_set_rights(u32, u64, u64) => NOTSUP;
        proc_raise(u32) => NOTSUP;
        sock_accept(u32, u32, u32) => NOTSOCK;
        sock_recv(u32, u32, u32, u32, u32, u32) => NOTSOCK;
        sock_send(u32, u32, u32, u32, u32) => NOTSOCK;
        sock_shutdown(u32, u32) => NOTSOCK;
    }
}
