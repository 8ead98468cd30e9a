//! Joining, staying and leaving.

use std::path::Path;

use runner_test_support::{Json, Signal, json, wait_until};

use crate::cluster::Cluster;

pub fn a_node_registers_its_pool_and_keeps_its_lease(cluster: &mut Cluster) {
    let renewed_at = |cluster: &Cluster| {
        cluster.get("lease node-a -n kube-node-lease").text("spec.renewTime").to_owned()
    };
    let first = renewed_at(cluster);
    let node = cluster.get("node node-a");
    assert!(node.condition("Ready").is_some());
    assert_eq!(
        [node.text("status.allocatable.cpu"), node.text("status.allocatable.memory")],
        ["2", "1Gi"]
    );
    assert_eq!(
        node.at("status.addresses"),
        &json!([{"type": "InternalIP", "address": "127.0.0.1"}])
    );

    cluster.create_pod(cluster.job("for-linux", "echo").pod("runtimeClassName", json!(null)));
    cluster.kubectl("wait pod/for-linux --for=condition=PodScheduled=False --timeout=100s");
    wait_until("the lease to be renewed", || renewed_at(cluster) != first);

    let node = cluster.nodes.remove("node-a").unwrap();
    node.signal(Signal::TERM);
    node.finish().success();
    assert!(cluster.get("node node-a").condition("Ready").is_none());
}

pub fn a_node_does_not_start_without_rights_or_under_a_taken_name(cluster: &mut Cluster) {
    let own = cluster.node_kubeconfig();
    let refused =
        |name, kubeconfig: &Path| cluster.spawn_node(name, kubeconfig, &[]).finish().exits(2);
    let nobody = cluster.plane.kubeconfig_with_certificate("nobody", "/CN=nobody");
    refused("node-c", &nobody)
        .says("the cluster refuses this node")
        .says("cannot get resource \"nodes\"");
    refused("node-c", Path::new("absent")).says("cannot use the kubeconfig absent");
    refused("../c", own).says("lower-case letters");
    refused("node-a", own).says("taken by a node that runs on this machine");

    cluster.plane.apply(json!({"apiVersion": "v1", "kind": "Node", "metadata": {"name": "linux"}}));
    refused("linux", own).says("taken by a node that is not a runner");
    cluster.kubectl("delete node linux");

    let port = |node: &str| cluster.get(node).int("status.daemonEndpoints.kubeletEndpoint.Port");
    let before = port("node node-a");
    let rival = cluster.spawn_node("node-a", own, &["--state-dir=elsewhere"]);
    rival.wait_for_stderr("another runner is ready under this name");
    assert_eq!(port("node node-a"), before);
}

/// With no RBAC of ours, under the Node authorizer and the NodeRestriction plugin.
pub fn a_node_can_have_a_kubelets_identity(cluster: &mut Cluster) {
    let kubeconfig = cluster
        .plane
        .kubeconfig_with_certificate("node-k", "/O=system:nodes/CN=system:node:node-k");
    let node = cluster.spawn_node("node-k", &kubeconfig, &["--max-pods=1"]);
    node.wait_for_stderr("joined the cluster");
    cluster.kubectl("create secret generic for-k --from-literal=word=hush");
    let pod = |name| {
        let secret = json!({"secret": {"secretName": "for-k"}});
        cluster
            .job(name, "cat /s/word ; sleep 900000")
            .volume("/s", secret)
            .pod("nodeName", "node-k")
    };
    cluster.create_pod(pod("first"));
    cluster.shows("first", "Running");
    wait_until("its output", || cluster.logs("first") == "hush");
    cluster.create_pod(pod("surplus"));
    cluster.shows("surplus", "OutOfpods");
    cluster.kubectl("delete pod first surplus");
    drop(node);
    cluster.kubectl("delete node node-k");
}
