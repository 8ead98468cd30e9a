//! The Queue: a share of the pool for a group of jobs.

use crate::{ObjectMeta, Quantity, Resources};

api_structs! {
    /// A share of the pool for the jobs that carry its name in the label `wasm.runner/queue`.
    pub struct Queue {
        /// Name, labels and annotations. A queue has no namespace.
        pub metadata: ObjectMeta = always,
        /// Its share.
        pub spec: QueueSpec = always,
    }

    /// A queue's share of the pool.
    pub struct QueueSpec {
        /// What its jobs get before other queues may borrow. Default: nothing.
        pub guaranteed: QueueCapacity,
        /// The most that its jobs hold together. Default: the pool.
        pub max: QueueCapacity,
        /// The most jobs that may wait in it unstarted. Default: any number.
        pub pending_max: Option<u32>,
    }

    /// An amount of the pool.
    pub struct QueueCapacity {
        /// Cores, such as `2` or `500m`.
        pub cpu: Option<Quantity>,
        /// Bytes, such as `1Gi`.
        pub memory: Option<Quantity>,
    }
}

impl QueueCapacity {
    fn or(&self, unset: Resources) -> Resources {
        Resources {
            cpu_millis: self.cpu.map_or(unset.cpu_millis, Quantity::millis),
            memory_bytes: self.memory.map_or(unset.memory_bytes, Quantity::units),
        }
    }
}

impl QueueSpec {
    /// What the queue's jobs get before other queues may borrow.
    pub fn guaranteed(&self) -> Resources {
        self.guaranteed.or(Resources::ZERO)
    }

    /// The most that the queue's jobs hold together; `u64::MAX` where it sets no bound.
    pub fn max(&self) -> Resources {
        self.max.or(Resources::MAX)
    }
}
