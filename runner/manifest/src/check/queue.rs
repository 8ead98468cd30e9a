//! Rules for a Queue.

use super::{meta::name_or_sample, names::Form};
use crate::{
    Quantity, Queue, keys,
    problem::{Findings, Path},
};

impl Findings {
    pub(super) fn queue(&mut self, queue: &Queue) {
        // Jobs name their queue in a label.
        if self.short_named_metadata(&queue.metadata, 63) {
            let (field, name) = name_or_sample(&queue.metadata);
            self.name(&Path::Root.field(field), &name, Form::DnsLabel);
        }
        let spec = &queue.spec;
        self.queue_share(keys::CPU, spec.guaranteed.cpu, spec.max.cpu, Self::amount);
        self.queue_share(keys::MEMORY, spec.guaranteed.memory, spec.max.memory, Self::bytes);
        if spec.pending_max == Some(0) {
            self.error(&Path::Root.field("spec.pendingMax"), "must be at least 1")
                .hint("leave it out to accept any number of jobs");
        }
    }

    fn queue_share(
        &mut self,
        resource: &str,
        guaranteed: Option<Quantity>,
        max: Option<Quantity>,
        check_amount: fn(&mut Self, &Path<'_>, Quantity),
    ) {
        for (field, amount) in [("spec.guaranteed", guaranteed), ("spec.max", max)] {
            amount.inspect(|it| check_amount(self, &Path::Root.field(field).field(resource), *it));
        }
        if let Some((guaranteed, max)) =
            guaranteed.zip(max).filter(|(guaranteed, max)| guaranteed > max)
        {
            let message = format!("{guaranteed} is more than the queue's maximum of {max}");
            self.error(&Path::Root.field("spec.guaranteed").field(resource), message);
        }
    }
}
