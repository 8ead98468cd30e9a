//! Times the runner beside its peers, in one run: `runner-bench [--list] [FILTER...]`.
//!
//! It prints a Markdown table, and draws the pod rates in `target/bench.svg`. Every case checks the
//! output of what it times. A wrong output fails the run; a missed goal is only marked.

mod api;
mod bare_loop;
mod cases;
mod chart;
mod console;
mod home;
mod library;
mod peers;
mod process;
mod sheet;
mod workload;

use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::time::Instant;
use std::{env, fs, thread};

use anyhow::{Result, ensure};

use crate::cases::{Bench, CASES};
use crate::peers::Peers;
use crate::sheet::Sheet;

fn main() -> Result<ExitCode> {
    let filters: Vec<String> = env::args().skip(1).collect();
    let names = CASES.map(|(name, _)| name);
    if filters == ["--list"] {
        println!("{}", names.join("\n"));
        return Ok(ExitCode::SUCCESS);
    }
    for filter in &filters {
        ensure!(
            names.iter().any(|name| name.contains(filter)),
            "no case matches {filter:?}: there are {}",
            names.join(", ")
        );
    }

    let started = Instant::now();
    let mut bench = Bench { peers: Peers::new()?, sheet: Sheet::default() };
    let mut code = ExitCode::SUCCESS;
    Sheet::print_header();
    for (name, case) in CASES {
        if filters.is_empty() || filters.iter().any(|filter| name.contains(filter)) {
            bench.sheet.start_case(name);
            if let Err(error) = case(&mut bench) {
                bench.sheet.note("the case", "**failed**");
                eprintln!("{name}: {error:#}");
                code = ExitCode::FAILURE;
            }
        }
    }
    println!(
        "\n{} The run took {} s on {} cores.",
        bench.sheet.score(),
        started.elapsed().as_secs(),
        cores()
    );

    if !bench.sheet.bars().is_empty() {
        let path = in_checkout("target/bench.svg");
        fs::write(&path, chart::draw(bench.sheet.bars()))?;
        eprintln!("The chart is in {}", path.display());
    }
    Ok(code)
}

fn cores() -> usize {
    thread::available_parallelism().map_or(1, usize::from)
}

fn in_checkout(path: &str) -> PathBuf {
    let checkout = Path::new(env!("CARGO_MANIFEST_DIR")).ancestors().nth(2);
    checkout.expect("this crate is in tests/bench").join(path)
}

/// The module of a folder in guest-examples.
fn example(name: &str) -> PathBuf {
    in_checkout(&format!("guest-examples/{name}/{name}.wasm"))
}
