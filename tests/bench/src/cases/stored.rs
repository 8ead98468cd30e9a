//! A job of a million pods: while it runs, and once it is stored.

use std::thread;
use std::time::Duration;

use anyhow::{Result, anyhow, ensure};

use super::Bench;
use crate::api::Api;
use crate::console::Console;
use crate::home::Home;
use crate::process::median;
use crate::sheet::{Goal, SCALES, per_second};
use crate::workload::{Workload, hello_line};

const PODS: u32 = 1_000_000;
const PROBE_INTERVAL: Duration = Duration::from_millis(250);

/// The figures of one size.
struct Measured {
    run: Duration,
    slowest_get: Duration,
    slowest_logs: Duration,
    peak_mib: f64,
    afterwards: Vec<(&'static str, Duration)>,
}

pub fn million(Bench { sheet, .. }: &mut Bench) -> Result<()> {
    let (small, large) = (measure(PODS / 10)?, measure(PODS)?);
    sheet.rate("CLI, 1,000,000 pods", per_second(PODS, large.run));
    sheet.ratio(
        "its time / that of a tenth as many",
        large.run.div_duration_f64(small.run),
        SCALES,
    );
    sheet.figure("the daemon's peak memory", large.peak_mib, " MiB", Goal::AtMost(150.0));
    sheet.ratio(
        "that / the peak with a tenth as many",
        large.peak_mib / small.peak_mib,
        Goal::AtMost(1.5),
    );
    sheet.time("the slowest `get jobs` meanwhile", large.slowest_get, Goal::AtMost(100.0));
    sheet.time("the slowest `logs --index` meanwhile", large.slowest_logs, Goal::AtMost(100.0));
    for ((what, large), (_, small)) in large.afterwards.into_iter().zip(small.afterwards) {
        sheet.time(&format!("afterwards, {what}"), large, Goal::None);
        sheet.ratio("its time / that with a tenth as many", large.div_duration_f64(small), SCALES);
    }
    Ok(())
}

fn measure(pods: u32) -> Result<Measured> {
    let home = Home::with_example("hello")?;
    let workload = Workload::hello("hello", pods).named("large");
    let (mut slowest_get, mut slowest_logs) = (Duration::ZERO, Duration::ZERO);
    let run = thread::scope(|scope| {
        let apply = scope.spawn(|| home.apply(&workload));
        loop {
            thread::sleep(PROBE_INTERVAL);
            let get = home.run(&["get", "jobs"])?;
            slowest_get = slowest_get.max(get.time);
            // This fails, rightly, until the pod has run.
            if let Ok(logs) = home.run(&["logs", "job/large", "--index", "7"]) {
                slowest_logs = slowest_logs.max(logs.time);
            }
            if apply.is_finished() {
                return apply.join().map_err(|_| anyhow!("the apply panicked"))?;
            }
        }
    })?;
    ensure!(!slowest_logs.is_zero(), "`logs --index` never answered");
    let peak_mib = home.daemon_peak_mib()?;
    Ok(Measured {
        run,
        slowest_get,
        slowest_logs,
        peak_mib,
        afterwards: afterwards(&home, &workload, pods)?,
    })
}

fn afterwards(
    home: &Home,
    workload: &Workload,
    pods: u32,
) -> Result<Vec<(&'static str, Duration)>> {
    let get_jobs = || {
        let table = home.run(&["get", "jobs"])?;
        ensure!(table.stdout.contains(&format!("{pods}/{pods}")), "wrong table: {}", table.stdout);
        Ok(table.time)
    };
    let get_pods = home.run(&["get", "pods", "-l", "job-name=large"])?;
    ensure!(get_pods.stdout.lines().count() == pods as usize + 1, "`get pods` lacks rows");
    let last = (pods - 1).to_string();
    let one_log =
        || home.run(&["logs", "job/large", "--index", &last])?.printing(&hello_line(pods - 1));
    let (api, console) = (Api::connect(home)?, Console::open(home)?);

    let mut times = vec![
        ("`get jobs`", median(9, get_jobs)?),
        ("`get pods`, all of them", get_pods.time),
        ("`logs --index`", median(9, one_log)?),
        ("`logs`, all of them", home.run(&["logs", "job/large"])?.printing(&workload.stdout)?),
        ("a page of pods from the HTTP API", median(9, || api.page_of_pods())?),
        ("the job's page in the console", median(9, || console.job_page("large"))?),
    ];
    drop((api, console));
    let restart = || home.run(&["stop"]).and_then(|_| get_jobs());
    times.push(("a new daemon's first `get jobs`", median(3, restart)?));
    times.push(("`delete`", home.run(&["delete", "job", "large"])?.time));
    Ok(times)
}
