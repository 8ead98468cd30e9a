//! One job: its progress, pods, failures, events and logs.

use std::cmp::Reverse;

use askama::Template;
use jiff::Timestamp;
use runner_engine::{Error, JobHandle, JobPod, JobRun, PodOrder, PodPlace, PodSummary};
use runner_manifest::Kind;
use serde::Deserialize;

use super::View;
use super::summary::{self, State, Summary};
use super::timeline::{Pace, Timeline};
use crate::console::{Console, format};

/// The ended pods in the timeline and the table.
const WINDOW_PODS: u8 = 100;

/// The live pods that are shown beside the latest of those.
const LIVE_PODS_MAX: usize = 64;

/// The first failures of a job are searched for examples of each reason.
const FAILURES_READ_MAX: usize = 200;
const EXAMPLES_PER_REASON_MAX: usize = 3;

/// The pods that are read to find the last try of an index.
const TRIES_READ_MAX: usize = 64;

const EVENTS_MAX: usize = 30;
const DEPENDENCIES_MAX: usize = 50;

/// What is shown of a text in a list, and of the message of the chosen pod.
const TEXT_CHARS_MAX: usize = 240;
const MESSAGE_CHARS_MAX: usize = 8000;

#[derive(Deserialize)]
pub(in crate::console) struct Job {
    namespace: String,
    name: String,
    /// The name or the index of the pod whose log is shown, or nothing for the latest pods.
    #[serde(default)]
    pod: String,
    /// How many pods ended before the first that is shown. Without it, the latest are.
    from: Option<u64>,
}

struct FailureGroup {
    reason: String,
    count: u64,
    examples: Vec<PodSummary>,
}

/// Which of the ended pods are shown.
struct Window {
    start: u64,
    end: u64,
    pods_ended: u64,
}

#[derive(Template)]
#[template(path = "job.html")]
struct Page<'a> {
    query: &'a Job,
    job: Summary,
    window: Window,
    pods: Vec<PodSummary>,
    timeline: Option<Timeline>,
    pace: Option<Pace>,
    failures: Vec<FailureGroup>,
    chosen: Option<PodSummary>,
}

impl View for Job {
    async fn render(&self, console: &Console) -> Result<String, Error> {
        let handle = console.runner.job(&self.namespace, &self.name)?;
        let run = handle.run()?;
        let window = Window::new(run.pods_ended(), self.from);
        let limit = usize::from(WINDOW_PODS) + if window.is_latest() { LIVE_PODS_MAX } else { 0 };
        let from = PodPlace { slot: 0, ordinal: window.start };
        let pods = handle.pods(PodOrder::Ending, from, limit).await?.pods;
        let pods: Vec<_> = pods.iter().map(JobPod::summary).collect();
        let page = Page {
            query: self,
            timeline: Timeline::new(&pods, Timestamp::now()),
            pace: if window.is_all() {
                None
            } else {
                Pace::read(&handle, run.pods_ended()).await?
            },
            failures: restarting(&pods).into_iter().chain(failures(&handle, &run).await?).collect(),
            chosen: self.chosen_pod(console, &handle).await?,
            job: Summary::with_verdict(&console.runner, run).await,
            window,
            pods,
        };
        Ok(page.to_string())
    }
}

impl Job {
    async fn chosen_pod(
        &self,
        console: &Console,
        job: &JobHandle,
    ) -> Result<Option<PodSummary>, Error> {
        let wanted = self.pod.trim();
        let pod = if wanted.is_empty() {
            None
        } else if let Ok(index) = wanted.parse::<u32>() {
            let from = PodPlace { slot: index.into(), ordinal: 0 };
            let tries = job.pods(PodOrder::Index, from, TRIES_READ_MAX).await?.pods;
            tries.into_iter().rfind(|pod| pod.identity().index == Some(index))
        } else {
            match console.runner.pod(&self.namespace, wanted).await {
                Err(Error::NotFound { kind: Kind::Pod, .. }) => None,
                pod => Some(pod?).filter(|pod| pod.run().id() == job.id()),
            }
        };
        Ok(pod.as_ref().map(JobPod::summary))
    }
}

impl Page<'_> {
    /// The address of this page with another pod's log, or with `""` that of the latest pods.
    fn pod_link(&self, pod: &str) -> String {
        self.link(pod, self.query.from)
    }

    /// The address of this page with other pods in the timeline.
    fn window_link(&self, from: Option<u64>) -> String {
        self.link(self.chosen.as_ref().map_or("", |pod| &pod.name), from)
    }

    fn link(&self, pod: &str, from: Option<u64>) -> String {
        let pod = if pod.is_empty() { String::new() } else { format!("&pod={pod}") };
        let from = from.map(|from| format!("&from={from}")).unwrap_or_default();
        format!("{}{pod}{from}", self.job.link())
    }

    fn log_source(&self) -> String {
        let pod = self.chosen.as_ref().map(|pod| format!("&pod={}", pod.name)).unwrap_or_default();
        format!("/logs?run={}{pod}", self.job.run.id())
    }

    fn is_chosen(&self, pod: &PodSummary) -> bool {
        self.chosen.as_ref().is_some_and(|chosen| chosen.name == pod.name)
    }
}

impl Window {
    fn new(pods_ended: u64, from: Option<u64>) -> Self {
        let latest = pods_ended.saturating_sub(WINDOW_PODS.into());
        let start = from.map_or(latest, |from| from.min(latest));
        Window { start, end: pods_ended.min(start + u64::from(WINDOW_PODS)), pods_ended }
    }

    fn is_latest(&self) -> bool {
        self.end == self.pods_ended
    }

    fn is_all(&self) -> bool {
        self.start == 0 && self.is_latest()
    }

    fn earlier(&self) -> u64 {
        self.start.saturating_sub(WINDOW_PODS.into())
    }
}

/// The pods whose containers failed and will start again in place. They count as no failure.
fn restarting(pods: &[PodSummary]) -> Option<FailureGroup> {
    let pods: Vec<_> = pods.iter().filter(|pod| State::of_pod(pod) == State::Waiting).collect();
    Some(FailureGroup {
        reason: pods.first()?.reason.clone(),
        count: pods.len() as u64,
        examples: pods.into_iter().take(EXAMPLES_PER_REASON_MAX).cloned().collect(),
    })
}

/// The reasons for which pods failed, the most common first.
async fn failures(job: &JobHandle, run: &JobRun) -> Result<Vec<FailureGroup>, Error> {
    let counts = &run.usage().failures;
    if counts.is_empty() {
        return Ok(Vec::new());
    }
    let first = job.pods(PodOrder::Unsuccessful, PodPlace::default(), FAILURES_READ_MAX).await?;
    let first: Vec<_> = first.pods.iter().map(JobPod::summary).collect();
    let group = |(reason, count): (&String, &u64)| {
        let examples =
            first.iter().filter(|pod| pod.reason == *reason).take(EXAMPLES_PER_REASON_MAX);
        FailureGroup {
            reason: reason.clone(),
            count: *count,
            examples: examples.cloned().collect(),
        }
    };
    let mut groups: Vec<_> = counts.iter().map(group).collect();
    groups.sort_by_key(|group| Reverse(group.count));
    Ok(groups)
}
