//! Times one pod's end, with the decision that it leads to, among few and many waiting jobs.
//!
//! Run with `cargo bench -p runner-control`.

use std::collections::VecDeque;
use std::time::Instant;

use jiff::Timestamp;
use runner_control::{Action, Controller, JobId, JobSetup, PodOutcome};
use runner_manifest::Job;
use serde_json::json;

const EVENTS: u32 = 500_000;
const LIVE_PODS: u64 = 8;

fn nanos_per_event(jobs: u64) -> f64 {
    let template = json!({"spec": {"containers": [{"name": "main"}]}});
    let spec =
        json!({"completionMode": "Indexed", "completions": 2 * EVENTS, "template": template});
    let job: Job = serde_json::from_value(json!({"spec": spec})).expect("the job is well formed");
    let (setup, now) = (JobSetup::new(&job), Timestamp::UNIX_EPOCH);
    let mut controller = Controller::new(setup.need.saturating_mul(LIVE_PODS));
    (0..jobs).for_each(|id| controller.add_job(JobId(id), setup.clone(), None, now));
    controller.settle(now);

    let mut live = VecDeque::new();
    let started = Instant::now();
    for _ in 0..EVENTS {
        while let Some(action) = controller.poll_action() {
            if let Action::StartPod(start) = action {
                live.push_back(start.pod);
            }
        }
        let pod = live.pop_front().expect("the pool is full");
        controller.pod_ended(pod, PodOutcome::Succeeded, now);
        controller.settle(now);
    }
    started.elapsed().as_secs_f64() * 1e9 / f64::from(EVENTS)
}

fn main() {
    let best_of_five = |jobs| (0..5).map(|_| nanos_per_event(jobs)).fold(f64::MAX, f64::min);
    let [one, hundred, many] = [1, 100, 10_000].map(best_of_five);
    println!("a pod's end and its replacement, with one job: {one:.0} ns");
    println!("among 100 waiting jobs: {hundred:.0} ns");
    println!("among 10,000 waiting jobs: {many:.0} ns ({:.2} times as long)", many / hundred);
}
