//! Large real programs. A case is skipped if its module cannot be downloaded.

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::Result;

use super::Bench;
use crate::home::Home;
use crate::peers::produce;
use crate::process::run;
use crate::sheet::{Goal, Sheet};
use crate::workload::Workload;

const JAVASCRIPT: [&str; 2] = ["-e", "console.log(6*7)"];
const PYTHON: [&str; 2] = ["-c", "print(6*7)"];
const ANSWER: &str = "42\n";

pub fn compile(Bench { peers, sheet }: &mut Bench) -> Result<()> {
    let Some(module) = optional(sheet, produce("fetch.sh", &["quickjs"])) else { return Ok(()) };
    let wasmtime = peers.precompile(&module)?.0;
    let home = Home::empty()?;
    std::fs::copy(&module, home.work().join("quickjs.wasm"))?;
    let workload = Workload::single("quickjs.wasm", &JAVASCRIPT, ANSWER).named("quickjs");

    let cold = home.apply(&workload)?;
    sheet.time("the first `apply` of QuickJS: starts the daemon, and compiles", cold, Goal::None);
    sheet.ratio(
        "its time / that of `wasmtime compile`",
        cold.div_duration_f64(wasmtime),
        Goal::None,
    );
    home.run(&["stop"])?;
    sheet.time("again with a new daemon, from the cache", home.apply(&workload)?, Goal::None);
    sheet.time("again with the same daemon", home.apply(&workload)?, Goal::None);
    Ok(())
}

pub fn quickjs(bench: &mut Bench) -> Result<()> {
    let Some(module) = optional(&mut bench.sheet, produce("fetch.sh", &["quickjs"])) else {
        return Ok(());
    };
    let mut argv = bench.peers.wasmtime(&module)?;
    argv.extend(JAVASCRIPT.map(OsString::from));
    let peer = bench.peers.xargs(&argv, 500, ANSWER)?;
    bench.sheet.rate("one-liners under `xargs` and wasmtime", peer);

    let home = Home::with_image("quickjs", &module, &JAVASCRIPT)?;
    let rate = bench.two_sizes("CLI", 10_000, |pods| {
        home.apply(&Workload::indexed("quickjs", &JAVASCRIPT, pods, |_| ANSWER.to_owned()))
    })?;
    bench.sheet.ratio("its rate / that of `xargs` and wasmtime", rate / peer, Goal::AtLeast(10.0));
    Ok(())
}

pub fn python(bench: &mut Bench) -> Result<()> {
    let Some(module) = optional(&mut bench.sheet, produce("python/build.sh", &[])) else {
        return Ok(());
    };
    // The faster of two, since the one on PATH may be unoptimised or load many packages. It is
    // asked for its own path, since `python3` may also be a version manager's slow wrapper.
    let on_path =
        run(Command::new("python3").args(["-c", "import sys; print(sys.executable)"]))?.stdout;
    let mut peer = 0.0;
    for python in
        [on_path.trim(), "/usr/bin/python3"].into_iter().filter(|path| Path::new(path).exists())
    {
        let argv = [python, PYTHON[0], PYTHON[1]].map(OsString::from).to_vec();
        peer = bench.peers.xargs(&argv, 200, ANSWER)?.max(peer);
    }
    bench.sheet.rate("one-liners under `xargs` and native `python3`", peer);

    let home = Home::with_image("python", &module, &PYTHON)?;
    let rate = bench.two_sizes("CLI, the image with the whole library", 2000, |pods| {
        home.apply(&Workload::indexed("python", &PYTHON, pods, |_| ANSWER.to_owned()))
    })?;
    bench.sheet.ratio("its rate / native", rate / peer, Goal::AtLeast(2.0));
    Ok(())
}

fn optional(sheet: &mut Sheet, module: Result<PathBuf>) -> Option<PathBuf> {
    module
        .inspect_err(|error| {
            eprintln!("{error:#}");
            sheet.note("the case", "skipped: no module");
        })
        .ok()
}
