//! Pods that keep the processor busy, with good intent or bad.

use std::thread;
use std::time::Duration;

use anyhow::{Result, ensure};
use serde_json::json;

use super::Bench;
use crate::home::Home;
use crate::process::{self, median, run};
use crate::sheet::Goal;
use crate::workload::Workload;
use crate::{example, peers};

pub fn compute(Bench { peers, sheet }: &mut Bench) -> Result<()> {
    const ARGS: [&str; 2] = ["500000000", "1"];
    const PRIMES: &str = "0 500000000 26355867\n";
    let direct = |argv| median(3, || run(peers::command(&argv).args(ARGS))?.printing(PRIMES));
    let (native, wasmtime) =
        (direct(peers.native("primes")?)?, direct(peers.wasmtime(&example("primes"))?)?);

    let home = Home::with_image("primes", &example("primes"), &["10", "1"])?;
    let one_pod = Workload::single("primes", &ARGS, PRIMES);
    let mut two_pods = Workload::single("primes", &ARGS, &PRIMES.repeat(2)).named("two");
    two_pods.jobs[0]["spec"]["completions"] = json!(2);
    let (one, two) = (median(3, || home.apply(&one_pod))?, median(3, || home.apply(&two_pods))?);

    sheet.time("a sieve under `wasmtime run` with fuel", wasmtime, Goal::None);
    sheet.ratio("in a pod / under wasmtime", one.div_duration_f64(wasmtime), Goal::AtMost(1.1));
    sheet.ratio("in a pod / native", one.div_duration_f64(native), Goal::None);
    sheet.figure(
        "cores that two such pods use",
        2.0 * one.div_duration_f64(two),
        "",
        Goal::AtLeast(1.8),
    );
    Ok(())
}

pub fn throttle(Bench { peers, sheet }: &mut Bench) -> Result<()> {
    const ARGS: [&str; 2] = ["spin", "300"];
    let result = run(peers::command(&peers.native("tool")?).args(ARGS))?.stdout;
    let home = Home::with_example("tool")?;
    let spinning = || Workload::single("tool", &ARGS, &result);
    let free = median(3, || home.apply(&spinning()))?;
    let throttled = home.apply(&spinning().with_limits(json!({"cpu": "250m"})))?;
    sheet.figure(
        "share of a core at `limits.cpu: 250m`",
        100.0 * free.div_duration_f64(throttled),
        "%",
        Goal::Between(20.0, 30.0),
    );
    Ok(())
}

/// Hostile pods hold most of a 1 GiB pool, while a user carries on and then deletes them.
pub fn hostile(Bench { sheet, .. }: &mut Bench) -> Result<()> {
    const POOL_MIB: f64 = 1024.0;
    const HOSTILE: [(&str, &[&str]); 4] = [
        ("spinner", &["spin"]),
        ("sleeper", &["sleep", "3600000"]),
        ("hog", &["alloc", "190", ";", "spin"]),
        ("flooder", &["flood", "200000000", ";", "spin"]),
    ];
    let home = Home::with_example("tool")?;
    home.run(&["stop"])?;
    run(home.command(&["get", "jobs"]).env("RUNNER_MEMORY", "1Gi"))?;
    let pid = home.daemon_pid()?;
    for (name, args) in HOSTILE {
        let workload =
            Workload::single("tool", args, "").named(name).with_limits(json!({"memory": "192Mi"}));
        run(home.apply_command(&workload)?.arg("--detach").env("RUNNER_MEMORY", "1Gi"))?;
    }

    let (mut slowest_get, mut peak_mib) = (Duration::ZERO, 0.0);
    for _ in 0..40 {
        slowest_get = slowest_get.max(home.run(&["get", "jobs"])?.time);
        peak_mib = process::tree_resident_mib(&pid).max(peak_mib);
        thread::sleep(Duration::from_millis(25));
    }
    let good = home.apply(&Workload::single("tool", &["echo", "fine"], "fine\n"))?;
    let running = home.run(&["get", "pods"])?.stdout.matches("Running").count();
    ensure!(running == HOSTILE.len(), "{running} hostile pods were running");
    let mut slowest_delete = Duration::ZERO;
    for (name, _) in HOSTILE {
        slowest_delete = slowest_delete.max(home.run(&["delete", "job", name])?.time);
    }

    sheet.time("a good job beside a spinner, a sleeper, a hog and a flooder", good, Goal::None);
    sheet.time("the slowest `get jobs` meanwhile", slowest_get, Goal::AtMost(100.0));
    sheet.figure(
        "memory of all processes, with a 1 GiB pool",
        peak_mib,
        " MiB",
        Goal::AtMost(POOL_MIB + 150.0),
    );
    sheet.time("the slowest `delete` of those four", slowest_delete, Goal::AtMost(100.0));
    Ok(())
}
