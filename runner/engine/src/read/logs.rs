//! Reads what a job's pods wrote.

use std::collections::VecDeque;

use runner_manifest::Kind;
use runner_store::{Attempt, PodRecord};
use serde::{Deserialize, Serialize};

use super::output::Style;
use super::walk::{Reach, Route, Walk};
use crate::{Error, JobHandle, JobRun, Output, PodOrder};

/// Which logs to read. The default is all of a job's, as they are now.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct LogOptions {
    /// Only the pod of this name.
    pub pod: Option<String>,
    /// Only the pods of this index; in a job without indexes, the pod with this many before it.
    pub index: Option<u32>,
    /// Only the container of this name.
    pub container: Option<String>,
    /// The start before the last one, of containers that restarted in place.
    pub previous: bool,
    /// Goes on until those pods have ended.
    pub follow: bool,
    /// Starts each line with `[pod/NAME/CONTAINER] `.
    pub prefix: bool,
    /// Only this many last lines of each container, taken from its last MiB.
    pub tail_lines: Option<usize>,
}

/// A job's logs, in index order. It holds about a MiB, however long they are.
#[derive(Debug)]
pub struct Logs {
    job: JobHandle,
    filter: Filter,
    walk: Walk,
    ready: VecDeque<Output>,
    reach: Reach,
    version_read: u64,
}

#[derive(Clone, Copy, Debug)]
struct Filter {
    slot: Option<u64>,
    sequence: Option<u64>,
    container: Option<usize>,
    previous: bool,
    follow: bool,
    style: Style,
}

impl Filter {
    fn new(run: &JobRun, options: &LogOptions) -> Result<Self, Error> {
        let pod = options
            .pod
            .as_deref()
            .map(|name| run.place_of_pod(name).ok_or_else(|| Error::not_found(Kind::Pod, name)));
        let pod = pod.transpose()?;
        let spec = &run.job.spec.template.spec;
        let container = options.container.as_deref().map(|name| {
            spec.all_containers().position(|container| container.name == name).ok_or_else(|| {
                let names: Vec<_> = spec.all_containers().map(|it| it.name.as_str()).collect();
                Error::Conflict(format!(
                    "there is no container {name:?}, only: {}",
                    names.join(", ")
                ))
            })
        });
        let indexes = run.job.spec.completions().filter(|_| run.job.spec.is_indexed());
        if let Some((index, count)) =
            options.index.zip(indexes).filter(|(index, count)| index >= count)
        {
            return Err(Error::Conflict(format!(
                "there is no index {index}: the job has {count}, from 0"
            )));
        }
        let slot_of_pod = pod.map(|(index, sequence)| index.map_or(sequence, u64::from));
        Ok(Filter {
            slot: slot_of_pod.or(options.index.map(u64::from)),
            sequence: pod.map(|(_, sequence)| sequence),
            container: container.transpose()?,
            previous: options.previous,
            follow: options.follow,
            style: Style { prefix: options.prefix, tail_lines: options.tail_lines },
        })
    }

    fn wants(&self, pod: &PodRecord, attempt: &Attempt) -> bool {
        let same = pod.attempts.iter().filter(|other| other.container == attempt.container);
        let later_starts = same.filter(|other| other.restarts > attempt.restarts).count();
        // While a container waits to restart, its last start is the previous one too.
        let is_previous = later_starts == 1 && !backs_off(pod, attempt.container)
            || later_starts == 0 && attempt.restart_in.is_some();
        self.sequence.is_none_or(|sequence| sequence == pod.sequence)
            && self.container.is_none_or(|position| position == usize::from(attempt.container))
            && if self.previous { is_previous } else { later_starts == 0 }
    }
}

fn backs_off(pod: &PodRecord, container: u16) -> bool {
    let last = pod.attempts.iter().rfind(|attempt| attempt.container == container);
    last.is_some_and(|attempt| attempt.restart_in.is_some())
}

impl Logs {
    pub(crate) fn new(job: JobHandle, options: &LogOptions) -> Result<Self, Error> {
        let filter = Filter::new(&*job.run()?, options)?;
        let (walk, ready) = Default::default();
        Ok(Logs { job, filter, walk, ready, reach: Reach::More, version_read: 0 })
    }

    /// The next piece, or `None` at the end. A job that is deleted meanwhile ends its logs.
    ///
    /// # Errors
    /// If the store cannot be read, or the runner stops while the logs are followed.
    pub async fn next(&mut self) -> Result<Option<Output>, Error> {
        while self.ready.is_empty() && self.reach != Reach::End {
            let version_read = if self.reach == Reach::More { 0 } else { self.version_read };
            let run = match self.job.wait_until(|run| run.version > version_read).await {
                Err(Error::NotFound { .. }) => return Ok(None),
                run => run?,
            };
            let (filter, mut walk, version) = (self.filter, self.walk.clone(), run.version);
            let step = self.job.read(move |store| {
                let its_pod = |pod: &PodRecord| Some(pod.sequence) == filter.sequence;
                let pod_ended = filter.sequence.is_some() && !run.live.iter().any(|it| its_pod(it));
                let route = Route {
                    order: PodOrder::Index,
                    slots: filter.slot.map_or(0..=u64::MAX, |slot| slot..=slot),
                    follow: filter.follow && !pod_ended,
                    wanted: |pod: &PodRecord, attempt: &Attempt| filter.wants(pod, attempt),
                    style: filter.style,
                };
                walk.step(store, &run, &route).map(|step| (walk, step))
            });
            let (walk, (pieces, reach)) = match step.await {
                Err(Error::NotFound { .. }) => return Ok(None),
                step => step?,
            };
            (self.walk, self.ready, self.reach) = (walk, pieces.into(), reach);
            self.version_read = version;
        }
        Ok(self.ready.pop_front())
    }

    /// All the rest, both streams together, in memory.
    ///
    /// # Errors
    /// As [`next`](Self::next).
    pub async fn read_to_end(mut self) -> Result<Vec<u8>, Error> {
        let mut all = Vec::new();
        while let Some(output) = self.next().await? {
            all.extend_from_slice(&output.bytes);
        }
        Ok(all)
    }
}
