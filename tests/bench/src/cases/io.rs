//! Pods with files, and pods with much to say.

use std::fs::{self, File};
use std::process::Command;
use std::time::Duration;

use anyhow::{Result, ensure};
use serde_json::json;

use super::Bench;
use super::pods::other_interfaces;
use crate::api::Api;
use crate::home::Home;
use crate::process::{drain, median, run};
use crate::sheet::{Goal, SCALES};
use crate::workload::Workload;
use crate::{library, peers};

pub fn mounts(bench: &mut Bench) -> Result<()> {
    let mounting = |pods, args: &[&str], volume| {
        let mut workload = Workload::indexed("tool", args, pods, |_| "text\n".to_owned());
        workload.pod()["volumes"] = json!([volume]);
        workload.pod()["containers"][0]["volumeMounts"] =
            json!([{"name": "data", "mountPath": "/data"}]);
        workload
    };
    let reading = |pods| {
        mounting(
            pods,
            &["cat", "/data/file"],
            json!({"name": "data", "hostPath": {"path": "data"}}),
        )
    };
    let writing = |pods| {
        let args = ["write", "/data/file", "text\n", ";", "cat", "/data/file"];
        mounting(pods, &args, json!({"name": "data", "emptyDir": {}}))
            .named(&format!("writing-{pods}"))
    };
    let home = Home::with_example("tool")?;
    fs::create_dir(home.work().join("data"))?;
    fs::write(home.work().join("data/file"), "text\n")?;

    let rate = bench
        .two_sizes("CLI, reading from a `hostPath`", 20_000, |pods| home.apply(&reading(pods)))?;
    bench.against_baseline(rate, Goal::None)?;
    let rate = bench
        .two_sizes("CLI, writing to an `emptyDir`", 10_000, |pods| home.apply(&writing(pods)))?;
    bench.against_baseline(rate, Goal::None)?;
    other_interfaces(bench, "tool", 10_000, writing)
}

pub fn each(bench: &mut Bench) -> Result<()> {
    let home = Home::with_example("tool")?;
    let for_each_file = |pods: u32, tag: &str, options: &[&str]| {
        let folder = format!("{tag}-{pods}");
        fs::create_dir(home.work().join(&folder))?;
        for number in 0..pods {
            fs::write(
                home.work().join(format!("{folder}/{number:06}.txt")),
                format!("{number}\n"),
            )?;
        }
        let mut command =
            home.command(&["run", &folder, "--image=tool", "--each", &format!("{folder}/*.txt")]);
        run(command.args(options))?
            .printing(&(0..pods).map(|number| format!("{number}\n")).collect::<String>())
    };

    let rate = bench.two_sizes("CLI, printing each file", 100_000, |pods| {
        for_each_file(pods, "print", &["--", "cat", "{}"])
    })?;
    bench.against_baseline(rate, Goal::None)?;
    let rate = bench.two_sizes("CLI, copying each file to `/out`", 5000, |pods| {
        let output = format!("copies-{pods}");
        let time = for_each_file(
            pods,
            "copy",
            &["--output", &output, "--", "cp", "{}", "/out/copy", ";", "cat", "{}"],
        )?;
        let copies =
            run(Command::new("find").arg(home.work().join(output)).args(["-name", "copy"]))?
                .stdout
                .lines()
                .count();
        ensure!(copies == pods as usize, "{copies} of {pods} copies were made");
        Ok(time)
    })?;
    bench.against_baseline(rate, Goal::None)
}

pub fn logs(Bench { peers, sheet }: &mut Bench) -> Result<()> {
    const MEGABYTES: u32 = 1000;
    const BYTES: u64 = MEGABYTES as u64 * 1_000_000;
    let speed = |time: Duration| f64::from(MEGABYTES) / time.as_secs_f64();
    let flood = |bytes: u64| Workload::single("tool", &["flood", &bytes.to_string()], "");

    let cat = {
        let home = Home::empty()?;
        let file = home.work().join("log");
        peers::command(&peers.native("tool")?)
            .args(["flood", &BYTES.to_string()])
            .stdout(File::create(&file)?)
            .status()?;
        median(3, || drain(Command::new("cat").arg(&file), BYTES))?
    };
    sheet.figure("`cat` of 1 GB into a pipe", speed(cat), " MB/s", Goal::None);

    let small_home = Home::with_example("tool")?;
    let small = drain(&mut small_home.apply_command(&flood(BYTES / 10))?, BYTES / 10)?;
    let home = Home::with_example("tool")?;
    let large = drain(&mut home.apply_command(&flood(BYTES))?, BYTES)?;
    sheet.figure("CLI, from guest to pipe", speed(large), " MB/s", Goal::None);
    sheet.ratio("its speed / `cat`'s", cat.div_duration_f64(large), Goal::AtLeast(0.25));
    sheet.ratio("its time / that of a tenth as much", large.div_duration_f64(small), SCALES);
    let peak_mib = home.daemon_peak_mib()?;
    sheet.figure("the daemon's peak memory", peak_mib, " MiB", Goal::None);
    sheet.ratio(
        "that / the peak with a tenth as much",
        peak_mib / small_home.daemon_peak_mib()?,
        Goal::AtMost(1.5),
    );

    sheet.figure(
        "`runner logs` afterwards",
        speed(drain(&mut home.command(&["logs", "job/tool"]), BYTES)?),
        " MB/s",
        Goal::None,
    );
    sheet.figure(
        "HTTP API afterwards",
        speed(Api::connect(&home)?.drain_log("tool", BYTES)?),
        " MB/s",
        Goal::None,
    );
    sheet.figure(
        "library, from guest to reader",
        speed(library::drain("tool", &flood(BYTES), BYTES)?),
        " MB/s",
        Goal::None,
    );
    Ok(())
}

pub fn file_io(Bench { peers, sheet }: &mut Bench) -> Result<()> {
    let home = Home::with_example("tool")?;
    let in_pod = |blocks: &str| {
        let workload =
            Workload::single("tool", &["io", "/tmp/file", blocks], &format!("{blocks} blocks\n"));
        median(3, || home.apply(&workload))
    };
    let (native, file) = (peers.native("tool")?, home.work().join("file"));
    let native = median(3, || {
        let time = run(peers::command(&native).arg("io").arg(&file).arg("50000"))?
            .printing("50000 blocks\n")?;
        fs::remove_file(&file)?;
        Ok(time)
    })?;
    let (small, large) = (in_pod("5000")?, in_pod("50000")?);
    sheet.time("50,000 writes and reads of 4 KiB, native", native, Goal::None);
    sheet.ratio("in a pod / native", large.div_duration_f64(native), Goal::AtMost(3.0));
    sheet.ratio("its time / that of a tenth as many", large.div_duration_f64(small), SCALES);
    Ok(())
}
