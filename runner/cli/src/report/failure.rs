//! One failed attempt, as it is shown the moment that it happens.

use runner_engine::{Failure, JobEvent};
use runner_manifest::{printable, printable_lines};

use crate::terminal::{bad, faint, units};

/// Whether the restart that `failure` announces never comes, as `next` ends the pod on that attempt.
pub fn is_overtaken(failure: &Failure, next: Option<&JobEvent>) -> bool {
    let Some(JobEvent::Failure(next)) = next else { return false };
    let attempt = |it: &Failure| (it.pod.name.clone(), it.pod.container.clone(), it.pod.restarts);
    failure.in_place && !next.in_place && attempt(failure) == attempt(next)
}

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
        let when = if delay.is_zero() {
            "now".to_owned()
        } else {
            format!("in {}", units::duration(*delay))
        };
        text += &format!("; {next} {when}");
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
