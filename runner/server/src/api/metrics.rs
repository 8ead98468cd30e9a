//! `/metrics`, read from the engine at each scrape.

use std::collections::BTreeMap;
use std::fmt;

use axum::extract::State;
use axum::response::IntoResponse;
use http::header::CONTENT_TYPE;
use prometheus_client::collector::Collector;
use prometheus_client::encoding::{DescriptorEncoder, EncodeMetric, text};
use prometheus_client::metrics::counter::ConstCounter;
use prometheus_client::metrics::gauge::ConstGauge;
use prometheus_client::registry::Registry;
use runner_engine::{Admission, Stats};

use super::tables::{JOB_STATES, job_state};
use crate::Server;
use crate::wire::Status;

const OPEN_METRICS: &str = "application/openmetrics-text; version=1.0.0; charset=utf-8";

pub(super) async fn metrics(State(server): State<Server>) -> Result<impl IntoResponse, Status> {
    let runner = server.runner();
    let mut jobs = BTreeMap::from(JOB_STATES.map(|state| (state, 0_u64)));
    for run in runner.jobs(None, false).items {
        *jobs.entry(job_state(&run.job().spec, run.status())).or_default() += 1;
    }
    let snapshot = Snapshot { stats: runner.stats(), admission: runner.admission().await?, jobs };
    let mut registry = Registry::with_prefix("runner");
    registry.register_collector(Box::new(snapshot));
    let mut body = String::new();
    text::encode(&mut body, &registry).map_err(Status::internal)?;
    Ok(([(CONTENT_TYPE, OPEN_METRICS)], body))
}

#[derive(Debug)]
struct Snapshot {
    stats: Stats,
    admission: Admission,
    jobs: BTreeMap<&'static str, u64>,
}

impl Collector for Snapshot {
    fn encode(&self, encoder: DescriptorEncoder) -> fmt::Result {
        let mut out = Metrics(encoder);
        self.counters(&mut out)?;
        self.gauges(&mut out)
    }
}

impl Snapshot {
    fn counters(&self, out: &mut Metrics<'_>) -> fmt::Result {
        let (stats, count) = (&self.stats, ConstCounter::<u64>::new);
        out.one("pods_started", "Pods that were admitted", count(stats.pods_started))?;
        let endings = [
            ("succeeded", stats.pods_succeeded),
            ("failed", stats.pods_failed),
            ("stopped", stats.pods_stopped),
            ("lost", stats.pods_lost),
        ];
        out.by(
            "pods_ended",
            "Pods that ended",
            "outcome",
            endings.map(|(how, pods)| (how, count(pods))),
        )?;
        out.one("fuel_used", "Fuel that containers burned", count(stats.fuel_used))?;
        out.one(
            "output_bytes",
            "Bytes that containers wrote to their logs",
            count(stats.output_bytes),
        )?;
        out.one("commits", "Commits to the store", count(stats.commits))?;
        out.one("commits_failed", "Commits that the store refused", count(stats.commits_failed))?;
        let commit_seconds = ConstCounter::new(stats.commit_time.as_secs_f64());
        out.one("commit_seconds", "Time spent in commits", commit_seconds)
    }

    fn gauges(&self, out: &mut Metrics<'_>) -> fmt::Result {
        let (pool, queues) = (self.admission.usage.pool, &self.admission.usage.queues);
        let level = |value: u64| ConstGauge::new(value as f64);
        let cores = |millis: u64| ConstGauge::new(millis as f64 / 1000.0);
        out.by(
            "jobs",
            "Stored jobs",
            "status",
            self.jobs.iter().map(|(state, jobs)| (*state, level(*jobs))),
        )?;
        out.one(
            "jobs_waiting",
            "Jobs that cannot start a pod",
            level(self.admission.waiting.len() as u64),
        )?;
        out.one("pods_active", "Pods that hold a share of the pool", level(pool.pods as u64))?;
        out.one("pool_cpu_cores", "The pool's CPU", cores(pool.capacity.cpu_millis))?;
        out.one("pool_memory_bytes", "The pool's memory", level(pool.capacity.memory_bytes))?;
        out.one("pool_cpu_used_cores", "CPU that is held", cores(pool.used.cpu_millis))?;
        out.one("pool_memory_used_bytes", "Memory that is held", level(pool.used.memory_bytes))?;
        let cpu = queues.iter().map(|queue| (&*queue.name, cores(queue.used.cpu_millis)));
        out.by("queue_cpu_used_cores", "CPU that a queue holds", "queue", cpu)?;
        let memory = queues.iter().map(|queue| (&*queue.name, level(queue.used.memory_bytes)));
        out.by("queue_memory_used_bytes", "Memory that a queue holds", "queue", memory)
    }
}

struct Metrics<'a>(DescriptorEncoder<'a>);

impl Metrics<'_> {
    fn one(&mut self, name: &str, help: &str, metric: impl EncodeMetric) -> fmt::Result {
        metric.encode(self.0.encode_descriptor(name, help, None, metric.metric_type())?)
    }

    /// The values of `label` are our own words or validated names, and so need no escaping.
    fn by<'v>(
        &mut self,
        name: &str,
        help: &str,
        label: &str,
        metrics: impl IntoIterator<Item = (&'v str, impl EncodeMetric)>,
    ) -> fmt::Result {
        let mut metrics = metrics.into_iter().peekable();
        let Some((_, first)) = metrics.peek() else { return Ok(()) };
        let mut family = self.0.encode_descriptor(name, help, None, first.metric_type())?;
        metrics
            .try_for_each(|(value, metric)| metric.encode(family.encode_family(&[(label, value)])?))
    }
}
