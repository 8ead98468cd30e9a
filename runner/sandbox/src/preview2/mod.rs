//! WASI 0.2, for components. Like preview 1, it only translates.
//!
//! wasmtime-wasi supplies the bindings, and sockets that refuse everything. The rest is implemented
//! on [`State`], so that it reaches the same filesystem, output and meter as a module does.

mod cli;
mod filesystem;
mod io;

use std::any::Any;
use std::sync::Arc;

use wasmtime::component::{Component, HasSelf, Linker, Resource, ResourceTable};
use wasmtime::{Engine, Result, Store};
use wasmtime_wasi::p2::bindings::{self as wasi, CommandPre};
use wasmtime_wasi::sockets::{WasiSockets, WasiSocketsCtx, WasiSocketsCtxView};

use crate::fs::File;
use crate::guest::Guest;

/// The most host objects (descriptors, streams, pollables) that a guest may hold.
const HANDLES_MAX: usize = 4096;

/// The most handles inside a guest, counting those to its own resources.
const GUEST_HANDLES_MAX: usize = 4 * HANDLES_MAX;

/// The most that the host allocates for the arguments or the result of one call.
const CALL_BYTES_MAX: usize = 1 << 20;

pub(crate) struct State {
    guest: Guest,
    handles: ResourceTable,
    stdin: Option<Arc<File>>,
    /// Shared by all streams of stdin.
    stdin_offset: u64,
    /// By default it allows no TCP, no UDP and no name lookup.
    network: WasiSocketsCtx,
}

impl AsMut<Guest> for State {
    fn as_mut(&mut self) -> &mut Guest {
        &mut self.guest
    }
}

// The bindings type each handle by wasmtime-wasi's own implementation of it. A handle is only a
// number, so these put our objects behind them; the table still checks the type of each.
impl State {
    fn insert<Ours: Any + Send, Theirs: 'static>(
        &mut self,
        ours: Ours,
    ) -> Result<Resource<Theirs>> {
        Ok(Resource::new_own(self.handles.push(ours)?.rep()))
    }

    fn get<Ours: Any>(&mut self, handle: &Resource<impl Any>) -> Result<&mut Ours> {
        Ok(self.handles.get_mut(&Resource::new_borrow(handle.rep()))?)
    }

    fn remove<Ours: Any>(&mut self, handle: &Resource<impl Any>) -> Result<()> {
        self.handles.delete(Resource::<Ours>::new_own(handle.rep()))?;
        Ok(())
    }

    fn sockets(&mut self) -> WasiSocketsCtxView<'_> {
        WasiSocketsCtxView { ctx: &mut self.network, table: &mut self.handles }
    }
}

/// A component, linked.
pub(crate) struct Command(CommandPre<State>);

impl Command {
    pub fn link(component: &Component) -> Result<Self> {
        let mut linker = Linker::new(component.engine());
        link_wasi(&mut linker)?;
        Ok(Self(CommandPre::new(linker.instantiate_pre(component)?)?))
    }
}

impl crate::run::Command for Command {
    type State = State;

    fn engine(&self) -> &Engine {
        self.0.engine()
    }

    fn state(guest: Guest, stdin: Option<Arc<File>>) -> State {
        let mut handles = ResourceTable::new();
        handles.set_max_capacity(HANDLES_MAX);
        State { guest, handles, stdin, stdin_offset: 0, network: WasiSocketsCtx::default() }
    }

    async fn start(&self, store: &mut Store<State>) -> Result<u8> {
        store.set_hostcall_fuel(CALL_BYTES_MAX);
        store.set_max_component_handles(GUEST_HANDLES_MAX);
        let command = self.0.instantiate_async(&mut *store).await?;
        Ok(command.wasi_cli_run().call_run(store).await?.is_err().into())
    }
}

/// Defines `link_wasi` and `INTERFACES` from one list.
macro_rules! wasi_interfaces {
    (ours { $($package:ident::$name:ident),* } sockets { $($socket_name:ident),* }) => {
        fn link_wasi(linker: &mut Linker<State>) -> Result<()> {
            $(wasi::$package::$name::add_to_linker::<_, HasSelf<_>>(linker, |state| state)?;)*
            $(wasi::sockets::$socket_name::add_to_linker::<_, WasiSockets>(linker, State::sockets)?;)*
            let stable = Default::default();
            wasi::sockets::network::add_to_linker::<_, WasiSockets>(linker, &stable, State::sockets)
        }

        /// The packages and interfaces that are linked, with `_` for each `-`.
        #[cfg(feature = "compiler")]
        pub(crate) const INTERFACES: &[(&str, &str)] = &[
            $((stringify!($package), stringify!($name)),)*
            $(("sockets", stringify!($socket_name)),)*
            ("sockets", "network"),
        ];
    };
}

wasi_interfaces! {
    ours {
        cli::environment, cli::exit, cli::stderr, cli::stdin, cli::stdout, cli::terminal_input,
        cli::terminal_output, cli::terminal_stderr, cli::terminal_stdin, cli::terminal_stdout,
        clocks::monotonic_clock, clocks::wall_clock, filesystem::preopens, filesystem::types,
        io::error, io::poll, io::streams, random::insecure, random::insecure_seed, random::random
    }
    sockets { instance_network, ip_name_lookup, tcp, tcp_create_socket, udp, udp_create_socket }
}
