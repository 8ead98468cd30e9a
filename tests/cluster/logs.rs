//! `kubectl logs`, and the port that it reaches.

use runner_test_support::{Json, wait_until};

use crate::cluster::{Cluster, assert_contains, main_of};

pub fn logs_follow_tail_and_go_back_one_start(cluster: &mut Cluster) {
    // The first start fails, for want of a file that the second then finds.
    let script = "append /data/starts x ; cat /data/starts ; echo ; rm /data/token ; echo one ; echo two ; sleep 900000";
    let job = cluster.job("chatty", script).host_path(&cluster.granted("chatty"), "/data");
    cluster
        .create_pod(job.pod("restartPolicy", "OnFailure").annotation("wasm.runner/backoff", "15s"));
    wait_until("a restart", || main_of(&cluster.get("pod chatty")).int("restartCount") > 0);
    let pod = cluster.shows("chatty", "CrashLoopBackOff");
    assert_eq!(main_of(&pod).int("lastState.terminated.exitCode"), 1);
    assert_contains(&cluster.logs("chatty --previous"), "x\ntool: /data/token");

    cluster.home.write("granted/chatty/token", "");
    let restarts =
        usize::try_from(main_of(&cluster.shows("chatty", "Running")).int("restartCount")).unwrap();
    let follower = cluster.plane.spawn_kubectl("logs -f chatty");
    follower.wait_for_stdout("two\n");
    assert_eq!(cluster.logs("chatty --tail=1"), "two\n");
    assert_eq!(cluster.logs("chatty --tail=2 --limit-bytes=2 --since=1h"), "on");
    assert_contains(&cluster.logs("chatty --timestamps"), "Z one\n");
    assert!(
        cluster.logs("chatty --previous").starts_with(&format!("{}\ntool:", "x".repeat(restarts)))
    );
    cluster.plane.kubectl("exec chatty -- sh").exits(1).says("serves only logs");

    cluster.kubectl("delete pod chatty");
    assert_eq!(
        follower.finish().success().stdout(),
        format!("{}\none\ntwo\n", "x".repeat(restarts + 1))
    );
}

pub fn only_authorised_callers_get_logs(cluster: &mut Cluster) {
    cluster.create_pod(cluster.job("private", "echo classified").pod("nodeName", "node-a"));
    cluster.shows("private", "Completed");
    let plane = &cluster.plane;
    cluster.kubectl("create serviceaccount reader");
    cluster.kubectl(
        "create clusterrole read-node-a --verb=get --resource=nodes/proxy --resource-name=node-a",
    );
    cluster.kubectl("create clusterrolebinding read-node-a --clusterrole=read-node-a --serviceaccount=default:reader --user=reader");
    plane.make_authority("other-ca");
    plane.make_certificate("forged", "/O=system:masters/CN=admin", "other-ca");
    plane.make_certificate("guest", "/O=guests/CN=guest", "ca");
    plane.make_certificate("reader", "/CN=reader", "ca");

    let port = cluster.get("node node-a").int("status.daemonEndpoints.kubeletEndpoint.Port");
    let url = format!("https://127.0.0.1:{port}/containerLogs/default/private/main");
    let certificate = |name: &str| format!("--cert {name}.crt --key {name}.key");
    let token = |account| format!("--oauth2-bearer {}", plane.token("default", account));
    for (credentials, status) in [
        (String::new(), "401"),
        ("--oauth2-bearer made-up".into(), "401"),
        (token("default"), "403"),
        (token("reader"), "200"),
        // The handshake fails.
        (certificate("forged"), "000"),
        (certificate("guest"), "403"),
        (certificate("reader"), "200"),
    ] {
        // The node's certificate signs itself.
        let curl = format!(
            "curl --silent --insecure --noproxy * --write-out %{{http_code}} {credentials} {url}"
        );
        let answer = plane.spawn(&curl).finish().stdout();
        assert!(answer.ends_with(status), "{credentials}: {answer}");
        assert_eq!(answer.contains("classified"), status == "200");
    }
}

pub fn the_operator_can_choose_the_certificate_and_the_authority(cluster: &mut Cluster) {
    let plane = &cluster.plane;
    plane.make_authority("own-ca");
    plane.make_certificate("own-server", "/CN=node-t", "own-ca");
    plane.make_certificate("own-client", "/O=system:masters/CN=client", "own-ca");
    let flags = [
        ("tls-cert", "own-server.crt"),
        ("tls-key", "own-server.key"),
        ("client-ca", "own-ca.crt"),
    ];
    let flags = flags.map(|(flag, file)| format!("--{flag}={}", plane.folder.join(file).display()));
    let node = cluster.spawn_node(
        "node-t",
        cluster.node_kubeconfig(),
        &flags.each_ref().map(String::as_str),
    );
    node.wait_for_stderr("joined the cluster");
    let port = cluster.get("node node-t").int("status.daemonEndpoints.kubeletEndpoint.Port");
    let answers = ["own-client", "admin"].map(|name| {
        let tls = format!("--cacert own-ca.crt --cert {name}.crt --key {name}.key");
        plane
            .spawn(&format!("curl --silent --noproxy * {tls} https://127.0.0.1:{port}/healthz"))
            .finish()
            .stdout()
    });
    drop(node);
    cluster.kubectl("delete node node-t");
    assert_eq!(answers, ["ok", ""]);
}
