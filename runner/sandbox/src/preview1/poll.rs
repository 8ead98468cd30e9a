//! `poll_oneoff`. Files and streams are always ready, so all that it can wait for is time.

use std::time::Duration;

use rustix::io::Errno;

use super::Call;
use super::abi::{self, Record};
use super::process::clock;
use crate::failure::Outcome;
use crate::fuel::price;
use crate::guest::now;

/// More than a guest can have descriptors.
const SUBSCRIPTIONS_MAX: u32 = 1024;

const EVENT_CLOCK: u8 = 0;
const EVENT_READ: u8 = 1;
const EVENT_WRITE: u8 = 2;
const CLOCK_ABSOLUTE: u8 = 1;

impl Call<'_> {
    pub async fn poll_oneoff(
        &mut self,
        list: u32,
        events: u32,
        count: u32,
        out: u32,
    ) -> Outcome<()> {
        if !(1..=SUBSCRIPTIONS_MAX).contains(&count) {
            return Err(Errno::INVAL.into());
        }
        self.guest.meter.charge_each(count as usize, price::ELEMENT);
        let pending = (0..count)
            .map(|index| self.subscription(&self.memory.record(list, index)?))
            .collect::<Result<Vec<_>, Errno>>()?;
        let shortest = pending.iter().map(|(wait, _)| *wait).min().unwrap_or_default();
        if !shortest.is_zero() {
            self.guest.meter.sleep(shortest).await?;
        }
        let mut reported = 0;
        for (_, event) in pending.iter().filter(|(wait, _)| *wait == shortest) {
            self.memory.put(abi::element::<32>(events, reported)?, &event.0)?;
            reported += 1;
        }
        self.memory.put_size(out, reported as usize)
    }

    /// How long a subscription takes to fire, and the event that then reports it.
    fn subscription(&self, subscription: &Record<48>) -> Result<(Duration, Record<32>), Errno> {
        let [kind] = subscription.get(8);
        let subject = u32::from_le_bytes(subscription.get(16));
        let event = Record::new().with(0, subscription.get::<8>(0)).with(10, [kind]);
        match kind {
            EVENT_CLOCK => {
                let clock = clock(subject)?;
                let timeout = Duration::from_nanos(u64::from_le_bytes(subscription.get(24)));
                let [flags] = subscription.get(40);
                let origin = if flags & CLOCK_ABSOLUTE == 0 { Duration::ZERO } else { now(clock) };
                Ok((timeout.saturating_sub(origin), event))
            }
            EVENT_READ | EVENT_WRITE => {
                let error = self.descriptors.get(subject).map_or_else(abi::error_number, |_| 0);
                let bytes_available = 1u64.to_le_bytes();
                Ok((Duration::ZERO, event.with(8, error.to_le_bytes()).with(16, bytes_available)))
            }
            _ => Err(Errno::INVAL),
        }
    }
}
