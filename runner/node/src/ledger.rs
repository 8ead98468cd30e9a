//! The node's own count of its pool.
//!
//! The scheduler counts the requests that are written. A container that writes none still holds the
//! default limits here, so the scheduler may send more than fits.

use runner_manifest::Resources;
use tokio::sync::{Mutex, watch};

pub(crate) struct Ledger {
    free: watch::Sender<Resources>,
    /// Held by the first in line. It is fair, so small claims cannot starve a large one.
    turn: Mutex<()>,
}

/// A part of the pool, given back when this is dropped.
pub(crate) struct Claim<'a> {
    ledger: &'a Ledger,
    amount: Resources,
}

impl Ledger {
    pub fn new(pool: Resources) -> Self {
        Self { free: watch::Sender::new(pool), turn: Mutex::default() }
    }

    /// Waits in line for `amount`, which must fit the whole pool. Cancel safe.
    pub async fn claim(&self, amount: Resources) -> Claim<'_> {
        let _turn = self.turn.lock().await;
        let _ = self.free.subscribe().wait_for(|free| amount.fits_in(*free)).await;
        self.free.send_modify(|free| {
            *free = free.checked_sub(amount).expect("only the first in line takes")
        });
        Claim { ledger: self, amount }
    }
}

impl Drop for Claim<'_> {
    fn drop(&mut self) {
        self.ledger.free.send_modify(|free| *free = free.saturating_add(self.amount));
    }
}

#[cfg(test)]
mod tests {
    use futures_util::FutureExt;

    use super::*;

    #[test]
    fn claims_are_served_in_order_and_one_that_gives_up_leaves_the_line() {
        let ledger = Ledger::new(Resources::new(1000, 100));
        let claim = |memory_bytes| Box::pin(ledger.claim(Resources::new(1, memory_bytes)));
        let first = claim(60).now_or_never().unwrap();
        let (mut large, mut small) = (claim(100), claim(10));
        assert!((&mut large).now_or_never().is_none());
        assert!((&mut small).now_or_never().is_none(), "it fits, but is not first");

        drop(large);
        let small = small.now_or_never().unwrap();
        let mut whole = claim(100);
        drop(first);
        assert!((&mut whole).now_or_never().is_none());
        drop(small);
        assert!(whole.now_or_never().is_some());
    }
}
