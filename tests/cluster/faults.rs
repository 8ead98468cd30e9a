//! Nodes, workers and the API server that die.

use std::fs;
use std::process::Command;

use runner_test_support::{JobManifest, Json, Process, Signal, json, kill, wait_until};

use crate::cluster::{Cluster, main_of};

/// A pod on `node-a` that counts its starts in a file, and then runs `script`.
fn counting(cluster: &Cluster, name: &str, script: &str) -> JobManifest {
    let job = cluster.job(name, &format!("append /data/starts x ; {script}"));
    job.host_path(&cluster.granted(name), "/data").pod("nodeName", "node-a")
}

fn starts(cluster: &Cluster, name: &str) -> usize {
    fs::read(cluster.granted(&format!("{name}/starts"))).map_or(0, |marks| marks.len())
}

/// With a `backoffLimit` of 0, which a single failed pod would exceed.
pub fn a_job_completes_though_a_node_is_killed(cluster: &mut Cluster) {
    cluster.plane.apply(cluster.job("steady", "sleep 300").indexed(200).spec("parallelism", 20));
    wait_until("the job to be under way", || {
        cluster.get("job steady").int("status.succeeded") >= 20
    });
    cluster.kill_node("node-a");
    assert!(cluster.get("job steady").condition("Complete").is_none());
    cluster.start_node("node-a");
    let job = cluster.ended("steady");
    assert!(job.condition("Complete").is_some());
    assert_eq!(job.text("status.completedIndexes"), "0-199");
}

pub fn after_a_kill_each_pod_is_treated_by_its_policy(cluster: &mut Cluster) {
    let sleeper = |name| counting(cluster, name, "echo up ; sleep 900000").limit("memory", "32Mi");
    cluster.create_pod(counting(cluster, "done", "echo finished"));
    cluster.create_pod(sleeper("never"));
    cluster.create_pod(sleeper("deleted").pod("restartPolicy", "Always"));
    cluster.create_pod(sleeper("on-failure").pod("restartPolicy", "OnFailure"));
    let init = json!([{"name": "init", "image": "tool", "args": ["echo"]}]);
    cluster.plane.apply(sleeper("job-never").pod("initContainers", init));
    cluster.plane.apply(sleeper("job-on-failure").pod("restartPolicy", "OnFailure"));
    cluster.shows("done", "Completed");
    for name in ["never", "deleted", "on-failure", "job/job-never", "job/job-on-failure"] {
        wait_until(name, || {
            cluster.plane.kubectl(&format!("logs {name} -c main")).stdout() == "up\n"
        });
    }
    cluster.kill_node("node-a");
    cluster.kubectl("delete pod deleted --wait=false");
    cluster.start_node("node-a");

    let never = cluster.shows("never", "ContainerStatusUnknown");
    assert_eq!(
        [never.text("status.phase"), never.text("status.reason")],
        ["Failed", "NodeRestarted"]
    );
    assert!(never.condition("DisruptionTarget").is_some());
    cluster.kubectl("wait pod/deleted --for=delete --timeout=100s");
    let pod_of = |job| cluster.pods_of(job)[0].text("metadata.name").to_owned();
    for (pod, restarts) in
        [("on-failure".into(), 1), (pod_of("job-never"), 1), (pod_of("job-on-failure"), 0)]
    {
        wait_until(&pod, || {
            let pod = cluster.get(&format!("pod {pod}"));
            main_of(&pod).text("lastState.terminated.reason") == "ContainerStatusUnknown"
                && pod.condition("Ready").is_some()
        });
        assert_eq!(main_of(&cluster.shows(&pod, "Running")).int("restartCount"), restarts);
        assert_eq!(cluster.logs(&format!("{pod} --previous")), "up\n");
    }
    wait_until("second starts", || {
        ["on-failure", "job-never", "job-on-failure"].map(|it| starts(cluster, it)) == [2; 3]
    });
    assert_eq!(["done", "never", "deleted"].map(|it| starts(cluster, it)), [1; 3]);
    assert_eq!(cluster.logs("done"), "finished\n");
}

pub fn a_pod_whose_worker_is_killed_is_treated_alike(cluster: &mut Cluster) {
    cluster.create_pod(counting(cluster, "fragile", "sleep 900000"));
    cluster.create_pod(counting(cluster, "sturdy", "sleep 900000").pod("restartPolicy", "Always"));
    wait_until("both to run", || starts(cluster, "fragile") + starts(cluster, "sturdy") == 2);
    let node = cluster.nodes.get_mut("node-a").unwrap().child().id().to_string();
    let workers =
        Process::spawn(Command::new("pgrep").args(["-P", &node])).finish().success().stdout();
    workers.lines().for_each(|pid| kill(pid.parse().unwrap(), Signal::KILL));
    assert_eq!(
        cluster.shows("fragile", "ContainerStatusUnknown").text("status.reason"),
        "WorkerLost"
    );
    wait_until("a second start", || starts(cluster, "sturdy") == 2);
    assert_eq!(starts(cluster, "fragile"), 1);
}

/// Both pods end while the API server is away. One node waits for it, and the other is killed too.
pub fn results_outlast_a_lost_api_server(cluster: &mut Cluster) {
    let pods = [("patient", "node-b"), ("killed", "node-a")].map(|(name, node)| {
        let job = counting(cluster, name, "cat /data/go").pod("nodeName", node);
        cluster.create_pod(job.pod("restartPolicy", "OnFailure"));
        wait_until("a start", || starts(cluster, name) > 0);
        (name, cluster.pod_folder(&cluster.get(&format!("pod {name}"))).join("status.json"))
    });
    cluster.plane.kill_api_server();
    let ended = pods.map(|(name, status)| {
        cluster.home.write(&format!("granted/{name}/go"), "went");
        wait_until("the pod to end", || {
            fs::read_to_string(&status).is_ok_and(|it| it.contains("Succeeded"))
        });
        (name, starts(cluster, name))
    });
    cluster.kill_node("node-a");
    cluster.launch_node("node-a");
    cluster.nodes["node-a"].wait_for_stderr("cannot reach the API server");
    cluster.plane.start_api_server();

    for (name, count) in ended {
        let pod = cluster.shows(name, "Completed");
        assert_eq!(
            [main_of(&pod).int("restartCount") + 1, starts(cluster, name) as u64],
            [count as u64; 2]
        );
        assert_eq!(cluster.logs(name), "went");
    }
    cluster.create_pod(cluster.job("later", "echo").pod("nodeName", "node-b"));
    cluster.shows("later", "Completed");
}
