//! Compiles a job's modules before its first pod, with memory from the pool.

use std::sync::Arc;

use runner_executor::Image;
use runner_manifest::{Quantity, Resources};
use runner_store::RunId;
use tokio::task::AbortHandle;

use super::run::Run;
use super::{Actor, job_id};
use crate::resolve::modules::Unready;

/// The compiler gets this much even where the whole pool is smaller.
const MEMORY_BYTES_MIN: u64 = 128 << 20;
/// The compiler never gets more than this, unless a module's size alone asks for it.
const MEMORY_BYTES_MAX: u64 = 4 << 30;
/// A compiler that ran out of memory gets this many times as much.
const GROWTH: u64 = 4;

/// The compiling for one run. Dropping it cancels that.
#[derive(Default)]
pub(super) struct Preparation {
    task: Option<AbortHandle>,
    /// Counts the tasks, to tell the answer of a cancelled one.
    number: u64,
    memory_bytes_asked: u64,
}

impl Preparation {
    pub fn cancel(&mut self) {
        self.number += 1;
        if let Some(task) = self.task.take() {
            task.abort();
        }
    }
}

impl Drop for Preparation {
    fn drop(&mut self) {
        self.cancel();
    }
}

impl Actor {
    fn uncompiled<'a>(&self, run: &'a Run) -> Vec<&'a Image> {
        let code = &self.shared.resolver.modules.code;
        run.definition
            .pins
            .images
            .values()
            .filter(|image| !code.is_compiled(&image.digest))
            .collect()
    }

    /// What compiling for a run takes, if it is needed. That is never less than its pod needs, so
    /// a job with a small module waits with the same numbers whether it is compiled or not.
    pub(super) fn preparation_need(&self, run: &Run) -> Option<Resources> {
        let estimate =
            self.uncompiled(run).iter().map(|image| image.info.compile_memory_bytes).max()?;
        let memory_bytes = estimate.max(run.preparation.memory_bytes_asked);
        Some(run.job().spec.template.spec.need().max(Resources::new(0, memory_bytes)))
    }

    /// Has a run prepared again if its code has left the cache.
    pub(super) fn prepare_if_needed(&mut self, id: RunId) {
        let idle = self.runs.get(&id).filter(|run| run.preparation.task.is_none());
        if let Some(need) = idle.and_then(|run| self.preparation_need(run)) {
            self.controller.prepare(job_id(id), need, self.now);
        }
    }

    /// Says whether the run was ready at once.
    pub(super) fn prepare(&mut self, id: RunId, granted: Resources) -> bool {
        let run = &self.runs[&id];
        let (Some(need), images) = (self.preparation_need(run), self.uncompiled(run)) else {
            self.controller.prepared(job_id(id), self.now);
            return true;
        };
        let digests: Vec<_> = images.iter().map(|image| image.digest).collect();
        let names = images.iter().map(|it| format!("{} ({})", it.name, size(it.info.size_bytes)));
        let message = format!("compiling {}", names.collect::<Vec<_>>().join(", "));
        self.notice(id, false, "Compiling", message);

        let preparation = &mut self.runs.get_mut(&id).expect("it was just there").preparation;
        preparation.cancel();
        let memory_bytes = granted.memory_bytes.max(MEMORY_BYTES_MIN);
        let could_get_more =
            granted.memory_bytes >= need.memory_bytes && memory_bytes < MEMORY_BYTES_MAX;
        let next_try = could_get_more.then_some((memory_bytes * GROWTH).min(MEMORY_BYTES_MAX));
        let (shared, requests, number) =
            (Arc::clone(&self.shared), self.own_requests.clone(), preparation.number);
        let task = tokio::spawn(async move {
            let modules = &shared.resolver.modules;
            let mut result = Ok(());
            for digest in &digests {
                if result.is_ok() && !modules.load(digest).await {
                    result = modules.compile(digest, memory_bytes).await;
                }
            }
            let Some(requests) = requests.upgrade() else { return };
            let answer =
                move |actor: &mut Actor| actor.finish_preparation(id, number, result, next_try);
            // An error means that the engine has ended.
            let _ = requests.send(Box::new(answer)).await;
        });
        preparation.task = Some(task.abort_handle());
        false
    }

    fn finish_preparation(
        &mut self,
        id: RunId,
        number: u64,
        result: Result<(), Unready>,
        next_try: Option<u64>,
    ) {
        let Some(run) = self.runs.get_mut(&id).filter(|run| run.preparation.number == number)
        else {
            return;
        };
        run.preparation.task = None;
        let job = job_id(id);
        let failure = match (result, next_try) {
            (Ok(()), _) => return self.controller.prepared(job, self.now),
            (Err(Unready::Host(message)), _) => {
                return self.controller.preparation_lost(job, &message, self.now);
            }
            (Err(Unready::NeedsMoreMemory(_)), Some(memory_bytes)) => {
                run.preparation.memory_bytes_asked = memory_bytes;
                let need = self.preparation_need(&self.runs[&id]).unwrap_or(Resources::ZERO);
                return self.controller.prepare(job, need, self.now);
            }
            (Err(Unready::NeedsMoreMemory(message)), None) => {
                format!("{message}, which is all that it can have")
            }
            (Err(Unready::Invalid(message)), _) => message,
        };
        self.controller.fail_job(job, "CompileFailed", &failure, self.now);
    }
}

fn size(bytes: u64) -> Quantity {
    Quantity::from_bytes(bytes.next_multiple_of(if bytes < 1 << 20 { 1 << 10 } else { 1 << 20 }))
}
