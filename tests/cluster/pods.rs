//! What a node does with one pod.

use std::fs;

use runner_test_support::{Json, json, wait_until};

use crate::cluster::{Cluster, assert_contains, main_of};

pub fn init_containers_and_sidecars_run_in_order(cluster: &mut Cluster) {
    let mounts = json!([{"name": "v0", "mountPath": "/work"}]);
    let init = json!([
        {"name": "side", "image": "tool", "args": ["sleep", "900000"], "restartPolicy": "Always"},
        {"name": "fill", "image": "tool", "args": ["write", "/work/note", "ready", ";", "echo", "filled"], "volumeMounts": mounts},
    ]);
    let job = cluster.job("staged", "cat /work/note").volume("/work", json!({"emptyDir": {}}));
    cluster.create_pod(job.pod("initContainers", init));
    cluster.kubectl("wait pod/staged --for=jsonpath={.status.phase}=Succeeded --timeout=100s");
    assert!(cluster.shows("staged", "Completed").condition("Initialized").is_some());
    assert_eq!(
        [cluster.logs("staged -c fill"), cluster.logs("staged -c main")],
        ["filled\n", "ready"]
    );

    let failing = json!([{"name": "fail", "image": "tool", "args": ["exit", "4"]}]);
    cluster.create_pod(cluster.job("unready", "echo").pod("initContainers", failing));
    assert_eq!(cluster.shows("unready", "Init:Error").text("status.phase"), "Failed");
    cluster
        .plane
        .kubectl("logs unready -c main")
        .exits(1)
        .says("is waiting to start: PodInitializing");
}

pub fn a_pod_waits_for_its_config_map_and_secret(cluster: &mut Cluster) {
    let job = cluster.job(
        "needy",
        "env COLOUR ; cat /secret/word ; ls /var/run/secrets/kubernetes.io/serviceaccount",
    );
    let job = job.container("envFrom", json!([{"configMapRef": {"name": "paint"}}]));
    cluster.create_pod(job.volume("/secret", json!({"secret": {"secretName": "hidden"}})));
    let pod = cluster.shows("needy", "CreateContainerConfigError");
    assert_eq!(pod.text("status.phase"), "Pending");
    assert_contains(
        main_of(&pod).text("state.waiting.message"),
        "Secret \"hidden\" does not exist",
    );
    wait_until("an event", || {
        cluster.kubectl("events --for pod/needy").stdout().contains("CreateContainerConfigError")
    });

    cluster.kubectl("create configmap paint --from-literal=COLOUR=red");
    cluster.kubectl("create secret generic hidden --from-literal=word=hush");
    // The last command fails, as the guest is given no service account token.
    cluster.shows("needy", "Error");
    assert_contains(&cluster.logs("needy"), "red\nhushtool: /var/run/secrets");
}

pub fn a_pod_waits_for_room_and_deletion_frees_it(cluster: &mut Cluster) {
    cluster.create_pod(
        cluster.job("large", "sleep 900000").limit("memory", "900Mi").pod("nodeName", "node-a"),
    );
    let large = cluster.shows("large", "Running");
    assert!(large.condition("Ready").is_some() && cluster.pod_folder(&large).exists());
    cluster.create_pod(
        cluster
            .job("plain", "echo")
            .pod("nodeSelector", json!({"kubernetes.io/hostname": "node-a"})),
    );
    let plain = cluster.shows("plain", "WaitingForRoom");
    assert_eq!(plain.text("status.phase"), "Pending");
    assert_contains(main_of(&plain).text("state.waiting.message"), "needs 250m CPU, 256Mi memory");

    // kubectl waits until the pod is gone, and only the node can bring that about.
    cluster.kubectl("delete pod large");
    cluster.shows("plain", "Completed");
    wait_until("its files to go", || !cluster.pod_folder(&large).exists());
}

pub fn host_paths_lie_in_granted_folders(cluster: &mut Cluster) {
    let writer =
        |name, path: &str| cluster.job(name, "write /data/note hi").host_path(path, "/data");
    cluster.create_pod(writer("inside", &cluster.granted("inside")));
    cluster.shows("inside", "Completed");
    assert_eq!(cluster.home.read("granted/inside/note"), "hi");

    let private = cluster.home.work().join("private");
    fs::create_dir(&private).unwrap();
    std::os::unix::fs::symlink(&private, cluster.granted("link")).unwrap();
    for (name, path) in
        [("outside", private.to_str().unwrap()), ("linked", &cluster.granted("link"))]
    {
        cluster.create_pod(writer(name, path));
        assert_contains(
            cluster.shows(name, "HostPathNotAllowed").text("status.message"),
            "--allow-path",
        );
    }
    assert_eq!(private.read_dir().unwrap().count(), 0);
}

pub fn what_cannot_run_is_refused(cluster: &mut Cluster) {
    let pod = |name| cluster.job(name, "echo").pod("nodeName", "node-a");
    let junk = cluster.registry.push("junk", b"\0asm\x01\0\0\0junk");
    let cases = [
        (
            pod("downward").volume("/d", json!({"downwardAPI": {}})),
            "Unsupported",
            "spec.volumes[0]",
        ),
        (
            pod("claim").volume("/d", json!({"persistentVolumeClaim": {"claimName": "c"}})),
            "Unsupported",
            "persistentVolumeClaim",
        ),
        (
            pod("socket").volume(
                "/d",
                json!({"hostPath": {"path": cluster.granted("s"), "type": "Socket"}}),
            ),
            "Unsupported",
            "hostPath.type",
        ),
        (pod("gpu").limit("example.com/gpu", "1"), "Unsupported", "example.com/gpu"),
        (pod("each").annotation("wasm.runner/each", "*.txt"), "Unsupported", "wasm.runner/each"),
        (pod("fuel").annotation("wasm.runner/fuel", "plenty"), "Unsupported", "wasm.runner/fuel"),
        (pod("huge").limit("memory", "2Gi"), "OutOfmemory", "whole pool is 2 CPU, 1Gi memory"),
        (pod("file").image("tool.wasm"), "InvalidImageName", "push it to a registry"),
        (pod("junk").image(&junk), "InvalidModule", "module"),
    ];
    cases.iter().for_each(|(job, ..)| cluster.create_pod(job.clone()));
    for (job, reason, message) in cases {
        let pod = cluster.shows(job.0.text("metadata.name"), reason);
        assert_eq!(pod.text("status.phase"), "Failed");
        assert_contains(pod.text("status.message"), message);
    }
}

pub fn a_deadline_ends_running_and_waiting_pods(cluster: &mut Cluster) {
    cluster.create_pod(cluster.job("running", "sleep 900000"));
    cluster
        .create_pod(cluster.job("waiting", "echo").image("absent").pod("activeDeadlineSeconds", 1));
    cluster.shows("running", "Running");
    cluster.kubectl(r#"patch pod running -p {"spec":{"activeDeadlineSeconds":1}}"#);
    for name in ["running", "waiting"] {
        let pod = cluster.shows(name, "DeadlineExceeded");
        assert_eq!(
            [pod.text("status.phase"), pod.text("status.reason")],
            ["Failed", "DeadlineExceeded"]
        );
    }
}
