//! One failed attempt, as it is shown the moment that it happens.

use runner_engine::Failure;
use runner_manifest::{printable, printable_lines};

use crate::terminal::{bad, faint, units};

pub fn describe(failure: &Failure, with_tail: bool) -> String {
    let Failure { pod, tail, retry_in, in_place } = failure;
    let mut text = format!("pod/{}", pod.name);
    if let Some(input) = &pod.input {
        text += &format!(" ({})", printable(input));
    }
    text += &format!(" {}: {}", bad("failed"), printable(&pod.reason));
    if let Some(container) = &pod.container {
        text += &format!(" in container {container}");
    }
    if let Some(code) = pod.exit_code {
        text += &format!(", exit code {code}");
    }
    if let Some(delay) = retry_in {
        let next = if *in_place { "restarting" } else { "next try" };
        text += &format!("; {next} in {}", units::duration(*delay));
    }
    for line in printable_lines(&pod.message).lines() {
        text += &format!("\n  {line}");
    }
    // The margin keeps a guest from passing its lines off as ours.
    for line in printable_lines(if with_tail { tail } else { "" }).lines() {
        text += &format!("\n  {} {line}", faint("|"));
    }
    text
}
