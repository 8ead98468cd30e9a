//! Pulling images.

use std::fs;

use runner_test_support::{Json, guest, json};

use crate::cluster::{Cluster, assert_contains, main_of};
use crate::registry::{PASSWORD, Registry, USER};

pub fn a_private_image_needs_a_pull_secret_in_each_namespace(cluster: &mut Cluster) {
    let registry = Registry::start(cluster.home.root().join("private-registry"), true);
    let image = registry.push("tool", &fs::read(guest("tool")).unwrap());
    for (name, password) in [("stale", "wrong"), ("login", PASSWORD)] {
        let login = format!(
            "--docker-server={} --docker-username={USER} --docker-password={password}",
            registry.host
        );
        cluster.kubectl(&format!("create secret docker-registry {name} {login}"));
    }
    let pod = |name| cluster.job(name, "echo").image(&image).pod("nodeName", "node-a");
    cluster.create_pod(
        pod("known").pod("imagePullSecrets", json!([{"name": "stale"}, {"name": "login"}])),
    );
    assert_contains(main_of(&cluster.shows("known", "Completed")).text("imageID"), "sha256:");

    cluster.kubectl("create namespace other");
    cluster.plane.wait_until_ok("get serviceaccount default -n other");
    let mut stranger = pod("stranger");
    stranger.0["metadata"]["namespace"] = "other".into();
    cluster.create_pod(stranger);
    let stranger = cluster.shows("stranger -n other", "ImagePullBackOff");
    assert_contains(main_of(&stranger).text("state.waiting.message"), "imagePullSecrets");

    drop(registry);
    cluster.create_pod(pod("if-not-present"));
    cluster.create_pod(pod("always").container("imagePullPolicy", "Always"));
    cluster.shows("if-not-present", "Completed");
    cluster.shows("always", "ImagePullBackOff");
}

pub fn a_failed_pull_backs_off_until_the_image_is_corrected(cluster: &mut Cluster) {
    let absent = format!("{}/absent:1", cluster.registry.host);
    cluster.create_pod(
        cluster.job("never", "echo").image(&absent).container("imagePullPolicy", "Never"),
    );
    cluster.create_pod(cluster.job("typo", "echo").image(&absent));
    cluster.shows("never", "ErrImageNeverPull");
    assert_contains(
        main_of(&cluster.shows("typo", "ImagePullBackOff")).text("state.waiting.message"),
        "no such image",
    );
    cluster.kubectl("events --for pod/typo").prints("ErrImagePull");
    cluster.kubectl(&format!("set image pod/typo main={}", cluster.tool));
    assert_eq!(main_of(&cluster.shows("typo", "Completed")).text("image"), cluster.tool);
}
