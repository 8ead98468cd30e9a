//! `wasi:cli`, `wasi:clocks` and `wasi:random`.

use std::time::Duration;

use rustix::time::ClockId;
use wasmtime::component::Resource;
use wasmtime::{Result, ensure};
use wasmtime_wasi::p2::bindings::cli::terminal_input::{self, HostTerminalInput, TerminalInput};
use wasmtime_wasi::p2::bindings::cli::terminal_output::{self, HostTerminalOutput, TerminalOutput};
use wasmtime_wasi::p2::bindings::cli::{
    environment, exit, stderr, stdin, stdout, terminal_stderr, terminal_stdin, terminal_stdout,
};
use wasmtime_wasi::p2::bindings::clocks::monotonic_clock;
use wasmtime_wasi::p2::bindings::clocks::wall_clock::{self, Datetime};
use wasmtime_wasi::p2::bindings::random::{insecure, insecure_seed, random};
use wasmtime_wasi::p2::{DynInputStream, DynOutputStream, DynPollable};

use super::io::{Reader, ReadyAt, Writer};
use super::{CALL_BYTES_MAX, State};
use crate::Stream;
use crate::failure::Halt;
use crate::guest::now;

impl environment::Host for State {
    fn get_environment(&mut self) -> Result<Vec<(String, String)>> {
        self.guest.env.charge_to(&mut self.guest.meter);
        let variables = self.guest.env.iter().filter_map(|variable| variable.split_once('='));
        Ok(variables.map(|(name, value)| (name.to_owned(), value.to_owned())).collect())
    }

    fn get_arguments(&mut self) -> Result<Vec<String>> {
        self.guest.args.charge_to(&mut self.guest.meter);
        Ok(self.guest.args.iter().map(str::to_owned).collect())
    }

    fn initial_cwd(&mut self) -> Result<Option<String>> {
        Ok(self.guest.fs.working_dir())
    }
}

impl exit::Host for State {
    fn exit(&mut self, status: Result<(), ()>) -> Result<()> {
        self.exit_with_code(status.is_err().into())
    }

    fn exit_with_code(&mut self, code: u8) -> Result<()> {
        Err(Halt::Exit(code.into()).into())
    }
}

impl stdin::Host for State {
    fn get_stdin(&mut self) -> Result<Resource<DynInputStream>> {
        self.insert(Reader::Stdin)
    }
}

impl stdout::Host for State {
    fn get_stdout(&mut self) -> Result<Resource<DynOutputStream>> {
        self.guest.must_wait_for_output = true;
        self.insert(Writer::Output(Stream::Stdout))
    }
}

impl stderr::Host for State {
    fn get_stderr(&mut self) -> Result<Resource<DynOutputStream>> {
        self.guest.must_wait_for_output = true;
        self.insert(Writer::Output(Stream::Stderr))
    }
}

// There is no terminal, so no handle to one is ever made.

impl terminal_input::Host for State {}

impl HostTerminalInput for State {
    fn drop(&mut self, _: Resource<TerminalInput>) -> Result<()> {
        Ok(())
    }
}

impl terminal_output::Host for State {}

impl HostTerminalOutput for State {
    fn drop(&mut self, _: Resource<TerminalOutput>) -> Result<()> {
        Ok(())
    }
}

impl terminal_stdin::Host for State {
    fn get_terminal_stdin(&mut self) -> Result<Option<Resource<TerminalInput>>> {
        Ok(None)
    }
}

impl terminal_stdout::Host for State {
    fn get_terminal_stdout(&mut self) -> Result<Option<Resource<TerminalOutput>>> {
        Ok(None)
    }
}

impl terminal_stderr::Host for State {
    fn get_terminal_stderr(&mut self) -> Result<Option<Resource<TerminalOutput>>> {
        Ok(None)
    }
}

pub(super) fn datetime(since_epoch: Duration) -> Datetime {
    Datetime { seconds: since_epoch.as_secs(), nanoseconds: since_epoch.subsec_nanos() }
}

impl wall_clock::Host for State {
    fn now(&mut self) -> Result<Datetime> {
        Ok(datetime(now(ClockId::Realtime)))
    }

    fn resolution(&mut self) -> Result<Datetime> {
        Ok(datetime(Duration::from_nanos(1)))
    }
}

impl monotonic_clock::Host for State {
    fn now(&mut self) -> Result<u64> {
        Ok(now(ClockId::Monotonic).as_nanos().try_into()?)
    }

    fn resolution(&mut self) -> Result<u64> {
        Ok(1)
    }

    fn subscribe_instant(&mut self, nanos: u64) -> Result<Resource<DynPollable>> {
        self.insert(ReadyAt(Duration::from_nanos(nanos)))
    }

    fn subscribe_duration(&mut self, nanos: u64) -> Result<Resource<DynPollable>> {
        self.insert(ReadyAt(now(ClockId::Monotonic) + Duration::from_nanos(nanos)))
    }
}

impl random::Host for State {
    fn get_random_bytes(&mut self, length: u64) -> Result<Vec<u8>> {
        ensure!(length <= CALL_BYTES_MAX as u64, "it asked for over {CALL_BYTES_MAX} random bytes");
        let mut bytes = vec![0; length.try_into()?];
        self.guest.fill_random(&mut bytes)?;
        Ok(bytes)
    }

    fn get_random_u64(&mut self) -> Result<u64> {
        let mut bytes = [0; 8];
        self.guest.fill_random(&mut bytes)?;
        Ok(u64::from_le_bytes(bytes))
    }
}

impl insecure::Host for State {
    fn get_insecure_random_bytes(&mut self, length: u64) -> Result<Vec<u8>> {
        random::Host::get_random_bytes(self, length)
    }

    fn get_insecure_random_u64(&mut self) -> Result<u64> {
        random::Host::get_random_u64(self)
    }
}

impl insecure_seed::Host for State {
    fn insecure_seed(&mut self) -> Result<(u64, u64)> {
        Ok((random::Host::get_random_u64(self)?, random::Host::get_random_u64(self)?))
    }
}
