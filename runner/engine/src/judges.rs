//! The judges that every engine has, written on the same trait as an embedder's.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use jiff::{SignedDuration, Timestamp};
use runner_control::{Judge, Judgment, PoolUsage, Request, Wake};
use runner_manifest::Quantity;
use runner_store::{Space, Store, StoreError};

use crate::DiskLimits;

/// How long a reading is believed. Judges are asked for each pod, and a reading costs a few.
const READING_AGE_MAX: SignedDuration = SignedDuration::from_millis(50);

/// Nothing says when disk or memory is freed, so a refused job asks again after this long.
const RETRY: SignedDuration = SignedDuration::from_millis(500);

/// A value that is read anew when it is old.
struct Reading<T>(Option<(Timestamp, T)>);

impl<T> Reading<T> {
    fn get(&mut self, now: Timestamp, read: impl FnOnce() -> T) -> &T {
        self.0.take_if(|(at, _)| now.duration_since(*at).abs() >= READING_AGE_MAX);
        &self.0.get_or_insert_with(|| (now, read())).1
    }
}

fn later(reason: String, now: Timestamp) -> Judgment {
    Judgment::NotOk { reason, wake: Wake::At(now + RETRY) }
}

/// Whole MiB, so that a verdict does not change with each byte.
fn rounded(bytes: u64) -> Quantity {
    Quantity::from_bytes(if bytes < 1 << 20 { bytes >> 10 << 10 } else { bytes >> 20 << 20 })
}

/// Starts no pod while the store's disk is nearly full.
pub(crate) struct DiskFloor {
    store: Arc<dyn Store>,
    limits: DiskLimits,
    space: Reading<Result<Space, StoreError>>,
}

impl DiskFloor {
    pub fn new(store: Arc<dyn Store>, limits: DiskLimits) -> Self {
        DiskFloor { store, limits, space: Reading(None) }
    }
}

impl Judge for DiskFloor {
    fn judge(&mut self, _: &Request<'_>, _: &PoolUsage, now: Timestamp) -> Judgment {
        match *self.space.get(now, || self.store.space()) {
            Ok(space) if space.free_bytes >= self.limits.floor_bytes(space) => Judgment::Ok,
            Ok(space) => {
                let (free, floor) =
                    (rounded(space.free_bytes), rounded(self.limits.floor_bytes(space)));
                later(format!("the disk is nearly full: {free} free, and pods need {floor}"), now)
            }
            Err(ref error) => Judgment::Exception { reason: error.to_string() },
        }
    }
}

/// Starts no pod whose memory the host does not really have, because other programs took it.
pub(crate) struct HostMemory {
    read: fn() -> Option<u64>,
    available_bytes: Reading<Option<u64>>,
}

impl HostMemory {
    pub fn new(read: fn() -> Option<u64>) -> Self {
        HostMemory { read, available_bytes: Reading(None) }
    }
}

impl Judge for HostMemory {
    fn judge(&mut self, request: &Request<'_>, _: &PoolUsage, now: Timestamp) -> Judgment {
        match *self.available_bytes.get(now, self.read) {
            Some(available) if available < request.need.memory_bytes => {
                let (need, available) = (request.need.memory(), rounded(available));
                later(format!("needs {need}, and the host has only {available} available"), now)
            }
            _ => Judgment::Ok,
        }
    }
}

/// Starts no pod while the store refuses commits, since its result could not be kept.
#[derive(Clone, Default)]
pub(crate) struct StoreFault(Arc<Mutex<Option<StoreError>>>);

impl StoreFault {
    /// The key that wakes the refused jobs.
    pub const WAKE: &str = "store";

    pub fn current(&self) -> MutexGuard<'_, Option<StoreError>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Judge for StoreFault {
    fn judge(&mut self, _: &Request<'_>, _: &PoolUsage, _: Timestamp) -> Judgment {
        match &*self.current() {
            None => Judgment::Ok,
            Some(error @ StoreError::Full { .. }) => {
                Judgment::NotOk { reason: error.to_string(), wake: Wake::Key(Self::WAKE) }
            }
            Some(error) => Judgment::Exception { reason: error.to_string() },
        }
    }
}

#[test]
fn a_pod_waits_for_memory_that_the_host_lacks() {
    use runner_manifest::Resources;

    let verdict = |need_bytes| {
        let (need, purpose) = (Resources::new(250, need_bytes), runner_control::Purpose::Pod);
        let request =
            Request { name: "job", queue: "default", priority: Default::default(), need, purpose };
        let pool = PoolUsage { capacity: need, used: Resources::ZERO, free: need, pods: 0 };
        HostMemory::new(|| Some(300 << 20)).judge(&request, &pool, Timestamp::UNIX_EPOCH)
    };
    assert_eq!(verdict(300 << 20), Judgment::Ok);
    let reason = "needs 512Mi, and the host has only 300Mi available".into();
    assert_eq!(verdict(512 << 20), later(reason, Timestamp::UNIX_EPOCH));
}
