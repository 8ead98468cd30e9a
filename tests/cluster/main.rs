//! Two `runner node` processes under a real control plane, with the RBAC rules in `deploy/`.
//!
//! A control plane is slow to start, so the scenarios share one and run in turn. Arguments choose
//! scenarios by a part of their name. Everything listens on loopback only.

mod cluster;
mod control_plane;
mod faults;
mod images;
mod jobs;
mod logs;
mod membership;
mod pods;
mod registry;

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::process::ExitCode;
use std::time::Instant;

use cluster::Cluster;

type Scenario = (&'static str, fn(&mut Cluster));

macro_rules! scenarios {
    ($($scenario:path,)*) => { &[$((stringify!($scenario), $scenario),)*] };
}

const SCENARIOS: &[Scenario] = scenarios![
    membership::a_node_registers_its_pool_and_keeps_its_lease,
    membership::a_node_does_not_start_without_rights_or_under_a_taken_name,
    membership::a_node_can_have_a_kubelets_identity,
    jobs::an_indexed_job_of_200_runs_on_both_nodes,
    jobs::a_failing_job_ends_in_backoff_limit_exceeded,
    jobs::kubectl_shows_oom_killed_and_out_of_fuel,
    jobs::the_manuals_job_runs,
    pods::init_containers_and_sidecars_run_in_order,
    pods::a_pod_waits_for_its_config_map_and_secret,
    pods::a_pod_waits_for_room_and_deletion_frees_it,
    pods::host_paths_lie_in_granted_folders,
    pods::what_cannot_run_is_refused,
    pods::a_deadline_ends_running_and_waiting_pods,
    images::a_private_image_needs_a_pull_secret_in_each_namespace,
    images::a_failed_pull_backs_off_until_the_image_is_corrected,
    logs::logs_follow_tail_and_go_back_one_start,
    logs::only_authorised_callers_get_logs,
    logs::the_operator_can_choose_the_certificate_and_the_authority,
    faults::a_job_completes_though_a_node_is_killed,
    faults::after_a_kill_each_pod_is_treated_by_its_policy,
    faults::a_pod_whose_worker_is_killed_is_treated_alike,
    faults::results_outlast_a_lost_api_server,
];

fn main() -> ExitCode {
    let filters: Vec<String> = std::env::args().skip(1).filter(|it| !it.starts_with('-')).collect();
    let is_chosen = |name: &str| filters.is_empty() || filters.iter().any(|it| name.contains(it));
    let chosen: Vec<_> = SCENARIOS.iter().filter(|(name, _)| is_chosen(name)).collect();
    assert!(!chosen.is_empty(), "no scenario matches {filters:?}");
    let mut cluster = Cluster::start();
    let mut failed = 0;
    for (name, scenario) in &chosen {
        let began = Instant::now();
        let passed = catch_unwind(AssertUnwindSafe(|| scenario(&mut cluster))).is_ok();
        println!("{name} ... {} in {:.1?}", if passed { "ok" } else { "FAILED" }, began.elapsed());
        if !passed {
            failed += 1;
            cluster.print_state();
        }
        cluster.clear();
    }
    println!("{} passed, {failed} failed", chosen.len() - failed);
    if failed == 0 { ExitCode::SUCCESS } else { ExitCode::FAILURE }
}
