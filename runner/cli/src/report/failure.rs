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

#[cfg(test)]
mod tests {
    use super::*;

    fn failure(restarts: u32, in_place: bool) -> Box<Failure> {
        let pod = runner_engine::PodSummary {
            name: "pi-x7k2q".into(),
            index: None,
            input: None,
            phase: runner_manifest::PodPhase::Failed,
            reason: "Error".into(),
            container: None,
            exit_code: Some(1),
            message: String::new(),
            restarts,
            started_at: jiff::Timestamp::UNIX_EPOCH,
            duration: None,
            fuel_used: 0,
            peak_memory_bytes: 0,
        };
        Box::new(Failure { pod, tail: String::new(), retry_in: None, in_place })
    }

    #[test]
    fn only_the_attempt_that_ends_its_pod_is_overtaken() {
        let by = |restarts, in_place| {
            is_overtaken(&failure(2, true), Some(&JobEvent::Failure(failure(restarts, in_place))))
        };
        assert_eq!([by(2, false), by(3, false), by(3, true)], [true, false, false]);
        assert!(!is_overtaken(&failure(2, true), None));
    }
}
