//! The cases, by name.

mod compute;
mod interpreters;
mod io;
mod pods;
mod stored;

use std::time::Duration;

use anyhow::Result;

use crate::peers::Peers;
use crate::sheet::{Goal, SCALES, Sheet, per_second, rounded};

type Case = fn(&mut Bench) -> Result<()>;

pub const CASES: [(&str, Case); 19] = [
    ("hello-100k", pods::hello),
    ("hello-api", pods::hello_api),
    ("hello-console", pods::hello_console),
    ("hello-peers", pods::hello_peers),
    ("one-pod", pods::one_pod),
    ("many-jobs", pods::many_jobs),
    ("failing", pods::failing),
    ("components", pods::components),
    ("mounts", io::mounts),
    ("each", io::each),
    ("logs", io::logs),
    ("file-io", io::file_io),
    ("compute", compute::compute),
    ("throttle", compute::throttle),
    ("hostile", compute::hostile),
    ("compile", interpreters::compile),
    ("quickjs", interpreters::quickjs),
    ("python", interpreters::python),
    ("million", stored::million),
];

/// What the cases share.
pub struct Bench {
    pub peers: Peers,
    pub sheet: Sheet,
}

impl Bench {
    /// Times `run` with a tenth of `pods` and with all of them, and gives the second's rate.
    fn two_sizes(
        &mut self,
        what: &str,
        pods: u32,
        mut run: impl FnMut(u32) -> Result<Duration>,
    ) -> Result<f64> {
        let (small, large) = (run(pods / 10)?, run(pods)?);
        let rate = per_second(pods, large);
        self.sheet.rate(&format!("{what}, {} pods", rounded(pods.into())), rate);
        self.sheet.ratio(
            "its time / that of a tenth as many",
            large.div_duration_f64(small),
            SCALES,
        );
        Ok(rate)
    }

    fn against_baseline(&mut self, rate: f64, goal: Goal) -> Result<()> {
        let baseline = self.peers.baseline()?;
        self.sheet.ratio("its rate / the baseline's", rate / baseline, goal);
        Ok(())
    }
}
