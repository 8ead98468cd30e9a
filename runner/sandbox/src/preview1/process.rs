//! Arguments, environment, clocks and randomness.

use std::time::Duration;

use rustix::io::Errno;
use rustix::time::ClockId;

use super::Call;
use super::abi::{self, GuestMemory};
use crate::Strings;
use crate::failure::Outcome;
use crate::fuel::Meter;
use crate::guest::{PIECE_BYTES, now};

impl Call<'_> {
    pub fn args_sizes_get(&mut self, count_out: u32, size_out: u32) -> Outcome<()> {
        self.memory.put_size(count_out, self.guest.args.count())?;
        self.memory.put_size(size_out, self.guest.args.size_bytes())
    }

    pub fn environ_sizes_get(&mut self, count_out: u32, size_out: u32) -> Outcome<()> {
        self.memory.put_size(count_out, self.guest.env.count())?;
        self.memory.put_size(size_out, self.guest.env.size_bytes())
    }

    pub fn args_get(&mut self, pointers: u32, buffer: u32) -> Outcome<()> {
        put_strings(&mut self.memory, &mut self.guest.meter, &self.guest.args, pointers, buffer)
    }

    pub fn environ_get(&mut self, pointers: u32, buffer: u32) -> Outcome<()> {
        put_strings(&mut self.memory, &mut self.guest.meter, &self.guest.env, pointers, buffer)
    }

    pub fn clock_res_get(&mut self, id: u32, out: u32) -> Outcome<()> {
        clock(id)?;
        self.memory.put(out, &abi::timestamp(Duration::from_nanos(1)))
    }

    pub fn clock_time_get(&mut self, id: u32, _precision: u64, out: u32) -> Outcome<()> {
        self.memory.put(out, &abi::timestamp(now(clock(id)?)))
    }

    /// Every host call is a chance to yield, so there is nothing more to do.
    pub fn sched_yield(&mut self) -> Outcome<()> {
        Ok(())
    }

    pub async fn random_get(&mut self, buffer: u32, length: u32) -> Outcome<()> {
        for piece in self.memory.bytes_mut(buffer, length as usize)?.chunks_mut(PIECE_BYTES) {
            self.guest.fill_random(piece)?;
            self.guest.pause().await?;
        }
        Ok(())
    }
}

/// The host's clock for a WASI one. Guests share threads, so CPU time is told as elapsed time.
pub(super) fn clock(id: u32) -> Result<ClockId, Errno> {
    match id {
        0 => Ok(ClockId::Realtime),
        1..=3 => Ok(ClockId::Monotonic),
        _ => Err(Errno::INVAL),
    }
}

fn put_strings(
    memory: &mut GuestMemory<'_>,
    meter: &mut Meter,
    strings: &Strings,
    pointers: u32,
    buffer: u32,
) -> Outcome<()> {
    strings.charge_to(meter);
    memory.put(buffer, strings.packed())?;
    let mut next = buffer as usize;
    for (index, text) in (0..).zip(strings.iter()) {
        memory.put_size(abi::element::<4>(pointers, index)?, next)?;
        next += text.len() + 1;
    }
    Ok(())
}
