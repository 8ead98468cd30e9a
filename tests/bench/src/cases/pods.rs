//! Many short pods, through each interface.

use anyhow::{Result, ensure};
use serde_json::{Value, json};

use super::Bench;
use crate::api::Api;
use crate::console::Console;
use crate::home::Home;
use crate::process::{median, run};
use crate::sheet::Goal;
use crate::workload::{Workload, hello_line};
use crate::{bare_loop, example, library};

const PODS: u32 = 100_000;

pub fn hello(bench: &mut Bench) -> Result<()> {
    let baseline = bench.peers.baseline()?;
    bench.sheet.charted_rate("the baseline: `xargs` and the wasmtime CLI", baseline);
    let bare = bare_loop::rate(PODS)?;
    bench.sheet.charted_rate("the bare loop: wasmtime with no scheduler", bare);

    let home = Home::with_example("hello")?;
    let cli = bench.two_sizes("CLI", PODS, |pods| home.apply(&Workload::hello("hello", pods)))?;
    bench.against_baseline(cli, Goal::AtLeast(100.0))?;
    bench.sheet.chart("runner apply, durable and confined", cli);
    drop(home);

    let library = bench.two_sizes("library", PODS, |pods| {
        library::apply("hello", &Workload::hello("hello", pods))
    })?;
    bench.sheet.ratio("its rate / the bare loop's", library / bare, Goal::AtLeast(0.5));
    bench.sheet.chart("runner as a library", library);
    Ok(())
}

pub fn hello_api(bench: &mut Bench) -> Result<()> {
    let home = Home::with_example("hello")?;
    let api = Api::connect(&home)?;
    let rate =
        bench.two_sizes("HTTP API", PODS, |pods| api.apply(&Workload::hello("hello", pods)))?;
    bench.against_baseline(rate, Goal::None)
}

pub fn hello_console(bench: &mut Bench) -> Result<()> {
    let home = Home::with_example("hello")?;
    let console = Console::open(&home)?;
    let rate = bench.two_sizes("CLI with the console watching", PODS, |pods| {
        console.watch(&format!("hello-{pods}"), || home.apply(&Workload::hello("hello", pods)))
    })?;
    bench.against_baseline(rate, Goal::None)
}

pub fn hello_peers(Bench { peers, sheet }: &mut Bench) -> Result<()> {
    let (native, line) = (peers.native("hello")?, hello_line(0));
    for (what, rate) in [
        ("`xargs`, native and with no sandbox", Some(peers.xargs(&native, 3000, &line)?)),
        ("HyperQueue, native and with no sandbox", peers.hyperqueue(&native, 1000)?),
        (
            "GNU parallel and the wasmtime CLI",
            peers.parallel(&peers.wasmtime(&example("hello"))?, 400, &line)?,
        ),
    ] {
        match rate {
            Some(rate) => sheet.charted_rate(what, rate),
            None => sheet.note(what, "skipped: not installed"),
        }
    }
    Ok(())
}

/// Both sides start from a `.wasm` file that they have run before.
pub fn one_pod(Bench { peers, sheet }: &mut Bench) -> Result<()> {
    const RUNS: usize = 51;
    let (module, line) = (example("hello"), hello_line(0));
    let wasmtime = median(RUNS, || run(&mut peers.wasmtime_cached(&module))?.printing(&line))?;
    sheet.time("a cached `wasmtime run`", wasmtime, Goal::None);

    let home = Home::with_example("hello")?;
    std::fs::copy(&module, home.work().join("hello.wasm"))?;
    let from_file = Workload::single("hello.wasm", &[], &line).named("one");
    let cli = median(RUNS, || home.apply(&from_file))?;
    sheet.time("a warm `runner apply`", cli, Goal::None);
    sheet.ratio("its time / wasmtime's", cli.div_duration_f64(wasmtime), Goal::AtMost(3.0));

    let (api, mut number) = (Api::connect(&home)?, 0);
    let through_api = median(RUNS, || {
        number += 1;
        api.apply(&Workload::single("hello", &[], &line).named(&format!("one-{number}")))
    })?;
    sheet.time("HTTP API", through_api, Goal::None);
    sheet.time(
        "library",
        median(11, || library::apply("hello", &Workload::single("hello", &[], &line)))?,
        Goal::None,
    );
    Ok(())
}

pub fn many_jobs(bench: &mut Bench) -> Result<()> {
    const JOBS: u32 = 1000;
    let home = Home::with_example("hello")?;
    let cli = bench.two_sizes("CLI, one file with a job for each pod", JOBS, |jobs| {
        home.apply(&Workload::many_jobs(jobs))
    })?;
    bench.against_baseline(cli, Goal::AtLeast(2.0))?;

    let home = Home::with_example("hello")?;
    let api = Api::connect(&home)?;
    bench.two_sizes("HTTP API, a request for each job", JOBS, |jobs| {
        api.apply(&Workload::many_jobs(jobs))
    })?;
    bench.two_sizes("library", JOBS, |jobs| library::apply("hello", &Workload::many_jobs(jobs)))?;
    Ok(())
}

/// Every pod complains and exits 1, and is not tried again.
pub fn failing(bench: &mut Bench) -> Result<()> {
    let workload = |pods| {
        let mut workload =
            Workload::indexed("tool", &["err", "no luck", ";", "exit", "1"], pods, |_| {
                String::new()
            });
        workload.jobs[0]["spec"]["backoffLimitPerIndex"] = json!(0);
        Workload { completes: false, ..workload }
    };
    let home = Home::with_example("tool")?;
    let cli = bench.two_sizes("CLI", 20_000, |pods| {
        let time = home.apply(&workload(pods))?;
        let job: Value = serde_json::from_str(
            &home.run(&["get", "job", &format!("tool-{pods}"), "-o", "json"])?.stdout,
        )?;
        ensure!(
            job["status"]["failed"] == pods,
            "{} of {pods} pods failed",
            job["status"]["failed"]
        );
        Ok(time)
    })?;
    bench.against_baseline(cli, Goal::None)?;
    other_interfaces(bench, "tool", 20_000, workload)
}

pub fn components(bench: &mut Bench) -> Result<()> {
    const IMAGE: &str = "hello-component";
    let home = Home::with_example(IMAGE)?;
    let cli = bench.two_sizes("CLI", 20_000, |pods| home.apply(&Workload::hello(IMAGE, pods)))?;
    let wasmtime =
        bench.peers.xargs(&bench.peers.wasmtime(&example(IMAGE))?, 500, &hello_line(0))?;
    bench.sheet.ratio("its rate / that of `xargs` and wasmtime", cli / wasmtime, Goal::None);
    other_interfaces(bench, IMAGE, 20_000, |pods| Workload::hello(IMAGE, pods))
}

/// Repeats a workload that needs no host path through the HTTP API and the library.
pub fn other_interfaces(
    bench: &mut Bench,
    image: &str,
    pods: u32,
    workload: impl Fn(u32) -> Workload,
) -> Result<()> {
    let home = Home::with_example(image)?;
    let api = Api::connect(&home)?;
    bench.two_sizes("HTTP API", pods, |pods| api.apply(&workload(pods)))?;
    bench.two_sizes("library", pods, |pods| library::apply(image, &workload(pods)))?;
    Ok(())
}
