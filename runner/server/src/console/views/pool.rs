//! The first page: the pool over time, its queues, and the jobs that run or wait.

use askama::Template;
use runner_engine::admission::Usage;
use runner_engine::{Error, Waiting};
use serde::Deserialize;

use super::View;
use super::chart::{Chart, round_up};
use super::summary::{self, JobTable, State};
use crate::console::history::Sample;
use crate::console::{Console, format};

const WAITING_ROWS_MAX: usize = 12;
const RUNNING_ROWS_MAX: usize = 8;
const CHART_POINTS: u8 = 150;

#[derive(Deserialize)]
pub(in crate::console) struct Pool {
    #[serde(default)]
    span: Span,
}

/// How far back the charts reach.
#[derive(Clone, Copy, Default, PartialEq, Eq, Deserialize)]
enum Span {
    #[default]
    #[serde(rename = "5m")]
    Short,
    #[serde(rename = "15m")]
    Medium,
    #[serde(rename = "1h")]
    Long,
}

impl Span {
    const ALL: [Self; 3] = [Self::Short, Self::Medium, Self::Long];

    fn name(self) -> &'static str {
        match self {
            Self::Short => "5m",
            Self::Medium => "15m",
            Self::Long => "1h",
        }
    }

    fn seconds_per_point(self) -> u8 {
        match self {
            Self::Short => 2,
            Self::Medium => 6,
            Self::Long => 24,
        }
    }
}

struct Gauge {
    id: &'static str,
    title: &'static str,
    value: String,
    unit: String,
    aside: String,
    chart: Chart,
}

#[derive(Template)]
#[template(path = "pool.html")]
struct Page {
    span: Span,
    gauges: [Gauge; 3],
    usage: Usage,
    waiting: Vec<Waiting>,
    waiting_count: usize,
    running: JobTable,
    running_count: usize,
    job_count: usize,
}

impl View for Pool {
    async fn render(&self, console: &Console) -> Result<String, Error> {
        let mut admission = console.runner.admission().await?;
        let waiting_count = admission.waiting.len();
        admission.waiting.truncate(WAITING_ROWS_MAX);

        let mut runs = console.runner.jobs(None, false).items;
        let job_count = runs.len();
        runs.retain(|run| State::of(run) == State::Running);
        let running_count = runs.len();
        runs.truncate(RUNNING_ROWS_MAX);

        let page = Page {
            span: self.span,
            gauges: self.gauges(console, &admission.usage),
            usage: admission.usage,
            waiting: admission.waiting,
            waiting_count,
            running: JobTable { jobs: runs.into_iter().map(summary::Summary::new).collect() },
            running_count,
            job_count,
        };
        Ok(page.to_string())
    }
}

impl Pool {
    fn gauges(&self, console: &Console, Usage { pool, .. }: &Usage) -> [Gauge; 3] {
        let step = self.span.seconds_per_point();
        let seconds = u64::from(CHART_POINTS) * u64::from(step);
        let samples = console.history.last(seconds + u64::from(step), step.into());
        let steps = || samples.chunks(step.into());
        let means = |of: fn(&Sample) -> u64| -> Vec<f64> {
            let sum = |samples: &[Sample]| samples.iter().map(|it| of(it) as f64).sum::<f64>();
            steps().map(|samples| sum(samples) / f64::from(step)).collect()
        };
        // The last step is not over, and would show as a drop.
        let rates: Vec<_> = steps()
            .zip(steps().skip(1))
            .map(|(from, to)| to[0].pods_ended.saturating_sub(from[0].pods_ended))
            .map(|pods| pods as f64 / f64::from(step))
            .collect();
        let rate_top = round_up(rates.iter().copied().fold(0.0, f64::max));
        let (used, capacity) = (pool.used, pool.capacity);
        let (cores, memory) =
            (format::cores(capacity.cpu_millis), format::bytes(capacity.memory_bytes));
        [
            Gauge {
                id: "cpu",
                title: "CPU",
                value: format::cores(used.cpu_millis),
                unit: format!("of {cores} cores"),
                aside: format!("{} free", format::cores(pool.free.cpu_millis)),
                chart: Chart::of_series(
                    &means(|it| it.used.cpu_millis),
                    capacity.cpu_millis as f64,
                    cores,
                ),
            },
            Gauge {
                id: "memory",
                title: "Memory",
                value: format::bytes(used.memory_bytes),
                unit: format!("of {memory}"),
                aside: format!("{} free", format::bytes(pool.free.memory_bytes)),
                chart: Chart::of_series(
                    &means(|it| it.used.memory_bytes),
                    capacity.memory_bytes as f64,
                    memory,
                ),
            },
            Gauge {
                id: "pods",
                title: "Pods",
                value: format::rate(rates.last().copied().unwrap_or_default()),
                unit: "ending a second".into(),
                aside: format!("{} live", format::count(pool.pods)),
                chart: Chart::of_series(&rates, rate_top, format::rate(rate_top)),
            },
        ]
    }
}

/// The name of a waiting job without the namespace that its display name may start with.
fn job_name(waiting: &Waiting) -> &str {
    waiting.name.rsplit_once('/').map_or(&waiting.name, |(_, name)| name)
}
