//! Remembers the pool's use over the last hour.

use std::collections::VecDeque;
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use runner_engine::{Error, Runner};
use runner_manifest::Resources;
use tokio::time::{Instant, sleep};
use tokio_util::task::AbortOnDropHandle;

/// With at most one sample a second, these reach back an hour or more.
const SAMPLES_MAX: usize = 3700;

/// The pool at one moment.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) struct Sample {
    pub used: Resources,
    /// All that ended since the engine started.
    pub pods_ended: u64,
}

/// Samples, each with the second from which it holds.
#[derive(Debug, Default)]
struct Samples(VecDeque<(u64, Sample)>);

/// Records until it is dropped.
#[derive(Debug)]
pub(super) struct History {
    began: Instant,
    samples: Arc<Mutex<Samples>>,
    _recorder: AbortOnDropHandle<Result<(), Error>>,
}

impl History {
    pub fn record(runner: Runner) -> Self {
        let (began, samples) = (Instant::now(), Arc::default());
        let recorder = tokio::spawn(record(runner, began, Arc::clone(&samples)));
        History { began, samples, _recorder: AbortOnDropHandle::new(recorder) }
    }

    /// One sample for each of the last `seconds`, oldest first. They end at a multiple of
    /// `step_seconds`, so that a chart moves by whole steps and keeps its shape.
    pub fn last(&self, seconds: u64, step_seconds: u64) -> Vec<Sample> {
        let end = self.began.elapsed().as_secs().next_multiple_of(step_seconds);
        let samples = self.samples.lock().unwrap_or_else(PoisonError::into_inner);
        let at = |age| end.checked_sub(age).map(|second| samples.at(second)).unwrap_or_default();
        (0..seconds).rev().map(at).collect()
    }
}

impl Samples {
    fn push(&mut self, second: u64, sample: Sample) {
        if self.0.back().is_none_or(|(_, last)| *last != sample) {
            self.0.push_back((second, sample));
        }
        if self.0.len() > SAMPLES_MAX {
            self.0.pop_front();
        }
    }

    fn at(&self, second: u64) -> Sample {
        let after = self.0.partition_point(|(from, _)| *from <= second);
        after.checked_sub(1).map(|last| self.0[last].1).unwrap_or_default()
    }
}

/// Samples after each change, but at most once a second, and holds no timer while nothing changes.
async fn record(runner: Runner, began: Instant, samples: Arc<Mutex<Samples>>) -> Result<(), Error> {
    loop {
        let version = runner.version();
        let (used, stats) = (runner.usage().await?.pool.used, runner.stats());
        let sample = Sample { used, pods_ended: stats.pods_succeeded + stats.pods_failed };
        let second = began.elapsed().as_secs();
        samples.lock().unwrap_or_else(PoisonError::into_inner).push(second, sample);
        sleep(Duration::from_secs(1)).await;
        super::live::changed_since(&runner, version).await?;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn ended(pods_ended: u64) -> Sample {
        Sample { pods_ended, ..Sample::default() }
    }

    #[test]
    fn a_sample_holds_until_the_next() {
        let mut samples = Samples::default();
        for (second, count) in [(2, 5), (3, 5), (5, 9)] {
            samples.push(second, ended(count));
        }
        let counts: Vec<_> = (0..7).map(|second| samples.at(second).pods_ended).collect();
        assert_eq!(counts, [0, 0, 5, 5, 5, 9, 9]);
        assert_eq!(samples.0.len(), 2);
    }

    #[test]
    fn a_day_of_changes_keeps_the_last_hour_and_little_more() {
        let mut samples = Samples::default();
        (0..86_400).for_each(|second| samples.push(second, ended(second)));
        assert_eq!(samples.0.len(), SAMPLES_MAX);
        assert_eq!(samples.at(86_400 - 3600), ended(86_400 - 3600));
    }
}
