//! The queues' limits, and the arithmetic of what fits.

use std::fmt;

use runner_manifest::{DEFAULT_QUEUE, Quantity, Queue, Resources};

use super::{QUEUES_MAX, QueueError, Resource};

/// A queue's position in the ledger, below [`QUEUES_MAX`]. `default` is at 0.
pub(crate) type Slot = usize;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct QueueLimits {
    pub guaranteed: Resources,
    pub max: Resources,
    pub pending_max: Option<usize>,
}

impl QueueLimits {
    const NONE: Self = Self { guaranteed: Resources::ZERO, max: Resources::MAX, pending_max: None };
}

/// How the pool is divided. What is in use is in a [`Book`].
#[derive(Clone)]
pub(crate) struct Ledger {
    pool: Resources,
    /// The pool less all guarantees.
    shared: Resources,
    /// By slot. A free slot has no name and no limits.
    queues: Vec<(Option<String>, QueueLimits)>,
}

/// What a set of grants holds: all live ones, or those in a claim's shadow.
#[derive(Default)]
pub(super) struct Book {
    by_queue: Vec<Resources>,
    total: Resources,
    /// The use above guarantees, which comes out of the shared part.
    borrowed: Resources,
}

/// How much more a queue may hold.
#[derive(Clone, Copy)]
pub(super) struct Room {
    /// Under its own maximum.
    pub in_queue: Resources,
    /// Of its guarantee and the shared part.
    pub in_pool: Resources,
}

impl Room {
    pub fn free(self) -> Resources {
        self.in_queue.min(self.in_pool)
    }
}

impl Ledger {
    pub fn new(pool: Resources) -> Self {
        Self { pool, shared: pool, queues: vec![(Some(DEFAULT_QUEUE.into()), QueueLimits::NONE)] }
    }

    pub(super) fn pool(&self) -> Resources {
        self.pool
    }

    pub(super) fn resize(&mut self, pool: Resources) {
        self.pool = pool;
        self.shared = pool.saturating_sub(self.guaranteed());
    }

    fn guaranteed(&self) -> Resources {
        let guarantees = self.queues.iter().map(|(_, limits)| limits.guaranteed);
        guarantees.fold(Resources::ZERO, Resources::saturating_add)
    }

    pub(super) fn queues(&self) -> impl Iterator<Item = (Slot, &str)> {
        let slots = self.queues.iter().enumerate();
        slots.filter_map(|(slot, (name, _))| Some((slot, name.as_deref()?)))
    }

    pub(super) fn slot(&self, queue: &str) -> Option<Slot> {
        self.queues().find_map(|(slot, name)| (name == queue).then_some(slot))
    }

    pub(super) fn limits(&self, slot: Slot) -> QueueLimits {
        self.queues[slot].1
    }

    pub(super) fn set_queue(&mut self, queue: &Queue) -> Result<Slot, QueueError> {
        let name = &queue.metadata.name;
        let free = || self.queues.iter().position(|(name, _)| name.is_none());
        let slot = self.slot(name).or_else(free).unwrap_or(self.queues.len());
        if slot >= QUEUES_MAX {
            return Err(QueueError::TooMany);
        }
        let limits = QueueLimits {
            guaranteed: queue.spec.guaranteed(),
            max: queue.spec.max(),
            pending_max: queue.spec.pending_max.map(|max| max as usize),
        };
        self.queues.resize(self.queues.len().max(slot + 1), (None, QueueLimits::NONE));
        self.queues[slot] = (Some(name.clone()), limits);
        self.resize(self.pool);
        Ok(slot)
    }

    pub(super) fn remove_queue(&mut self, slot: Slot) {
        let (name, limits) = &mut self.queues[slot];
        name.take_if(|name| name != DEFAULT_QUEUE);
        *limits = QueueLimits::NONE;
        self.resize(self.pool);
    }

    /// This ledger as it would be with `queues` set.
    pub fn with_queues(&self, queues: &[&Queue]) -> Result<Self, QueueError> {
        let mut ledger = self.clone();
        for queue in queues {
            ledger.set_queue(queue)?;
        }
        // Guarantees that a shrink has left too large must not block the apply that lowers them.
        match Shortage::of(ledger.guaranteed(), self.pool.max(self.guaranteed())) {
            None => Ok(ledger),
            Some(Shortage { resource, needed, .. }) => Err(QueueError::Overcommitted {
                guaranteed: resource.amount_with_name(needed),
                pool: resource.amount_with_name(resource.of(self.pool)),
            }),
        }
    }

    pub(super) fn room(&self, book: &Book, slot: Slot) -> Room {
        let (limits, used) = (self.limits(slot), book.used(slot));
        let own = limits.guaranteed.saturating_sub(used);
        let lendable = self.shared.saturating_sub(book.borrowed);
        Room {
            in_queue: limits.max.saturating_sub(used),
            // The pool's own room is the smaller only after a shrink.
            in_pool: own.saturating_add(lendable).min(self.pool.saturating_sub(book.total)),
        }
    }

    /// The most that the queue can ever hold.
    pub(super) fn ceiling(&self, slot: Slot) -> Resources {
        self.room(&Book::default(), slot).free()
    }

    /// How many pods of `need` the queue can ever hold at once.
    pub fn copies_max(&self, queue: &str, need: Resources) -> u64 {
        self.slot(queue).map_or(0, |slot| need.times_in(self.ceiling(slot)))
    }

    /// The slot of `queue`, or a sentence on why a pod of `need` can never start there.
    pub fn place(&self, queue: &str, need: Resources) -> Result<Slot, String> {
        let slot = self.slot(queue).ok_or_else(|| QueueError::Unknown(queue.into()).to_string())?;
        for resource in [Resource::Cpu, Resource::Memory] {
            let (needed, pool) = (resource.of(need), resource.of(self.pool));
            let ceiling = resource.of(self.ceiling(slot));
            let bound = match needed {
                0 => return Err(format!("its pod asks for zero {}", resource.name())),
                u64::MAX => return Err(format!("its pod's {} overflows", resource.name())),
                _ if needed <= ceiling => continue,
                _ if needed > pool => format!("the pool has only {}", resource.amount(pool)),
                _ => format!("queue \"{queue}\" can hold at most {}", resource.amount(ceiling)),
            };
            return Err(format!(
                "its pod needs {}, but {bound}",
                resource.amount_with_name(needed)
            ));
        }
        Ok(slot)
    }
}

impl Book {
    pub fn used(&self, slot: Slot) -> Resources {
        self.by_queue.get(slot).copied().unwrap_or_default()
    }

    pub fn total(&self) -> Resources {
        self.total
    }

    pub fn add(&mut self, ledger: &Ledger, slot: Slot, amount: Resources) {
        self.total = self.total.saturating_add(amount);
        self.set(ledger, slot, self.used(slot).saturating_add(amount));
    }

    pub fn remove(&mut self, ledger: &Ledger, slot: Slot, amount: Resources) {
        assert!(amount.fits_in(self.used(slot)), "more was released than was held");
        self.total = self.total.saturating_sub(amount);
        self.set(ledger, slot, self.used(slot).saturating_sub(amount));
    }

    fn set(&mut self, ledger: &Ledger, slot: Slot, used: Resources) {
        if self.by_queue.len() <= slot {
            self.by_queue.resize(slot + 1, Resources::ZERO);
        }
        let guaranteed = ledger.limits(slot).guaranteed;
        let before = std::mem::replace(&mut self.by_queue[slot], used);
        let by_others = self.borrowed.saturating_sub(before.saturating_sub(guaranteed));
        self.borrowed = by_others.saturating_add(used.saturating_sub(guaranteed));
    }

    /// Works out what is borrowed after the guarantees changed.
    pub fn recount(&mut self, ledger: &Ledger) {
        let slots = self.by_queue.iter().enumerate();
        let borrowed =
            slots.map(|(slot, used)| used.saturating_sub(ledger.limits(slot).guaranteed));
        self.borrowed = borrowed.fold(Resources::ZERO, Resources::saturating_add);
    }

    pub fn clear(&mut self) {
        self.by_queue.clear();
        (self.total, self.borrowed) = (Resources::ZERO, Resources::ZERO);
    }
}

/// A resource of which there is too little, shown as "needs 512Mi, 256Mi free".
#[derive(Clone, Copy, Debug)]
pub(crate) struct Shortage {
    pub resource: Resource,
    pub needed: u64,
    pub free: u64,
}

impl Shortage {
    /// Names memory if both are short, since that is what users set most.
    pub(super) fn of(need: Resources, free: Resources) -> Option<Self> {
        [Resource::Memory, Resource::Cpu]
            .into_iter()
            .map(|resource| Self { resource, needed: resource.of(need), free: resource.of(free) })
            .find(|shortage| shortage.needed > shortage.free)
    }
}

impl fmt::Display for Shortage {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { resource, needed, free } = *self;
        let unit = if resource == Resource::Cpu { " CPU" } else { "" };
        write!(f, "needs {}{unit}, {} free", resource.amount(needed), resource.amount(free))
    }
}

impl Resource {
    pub(super) fn of(self, resources: Resources) -> u64 {
        match self {
            Self::Cpu => resources.cpu_millis,
            Self::Memory => resources.memory_bytes,
        }
    }

    fn name(self) -> &'static str {
        match self {
            Self::Cpu => "CPU",
            Self::Memory => "memory",
        }
    }

    fn amount(self, amount: u64) -> Quantity {
        match self {
            Self::Cpu => Quantity::from_millis(amount),
            Self::Memory => Quantity::from_bytes(amount),
        }
    }

    fn amount_with_name(self, amount: u64) -> String {
        format!("{} {}", self.amount(amount), self.name())
    }
}
