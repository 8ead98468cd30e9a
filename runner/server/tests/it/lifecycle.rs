//! Versions, the pool's size, stopping, and the ports.

use std::os::unix::fs::PermissionsExt;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use futures_util::future::join_all;
use runner_manifest::Kind;
use runner_server::Client;
use runner_server::client::{Error, PoolWish};
use tokio::net::{TcpListener, UnixStream};

use crate::harness::{Daemon, POOL, apply_of, config_map};

/// Connects to the first daemon that listens, as a client that starts one would.
fn client_of(daemons: [&Daemon; 2]) -> Client {
    let sockets = daemons.map(|daemon| daemon.socket.clone());
    Client::new(move || {
        let [first, second] = sockets.clone();
        async move {
            match UnixStream::connect(first).await {
                Err(_) => UnixStream::connect(second).await,
                stream => stream,
            }
        }
    })
}

#[tokio::test]
async fn each_request_that_races_a_stop_is_served_exactly_once() {
    let second = Daemon::start().await;
    for round in 0..12 {
        let (first, namespace) = (Daemon::start().await, format!("round-{round}"));
        let client = client_of([&first, &second]);
        let yield_times = async |times| {
            for _ in 0..times {
                tokio::task::yield_now().await;
            }
        };
        let apply = async |number| {
            yield_times(number).await;
            let mut map = config_map(&format!("map-{number}"));
            map["metadata"]["namespace"] = namespace.as_str().into();
            client.apply(&apply_of([map]), |_, _| {}).await.unwrap();
        };
        let stop = async {
            yield_times(round * 2).await;
            first.server.stop();
        };
        tokio::join!(join_all((0..20).map(apply)), stop);
        let stored =
            |daemon: &Daemon| daemon.runner.objects(Kind::ConfigMap, Some(&namespace)).items.len();
        assert_eq!(stored(&first) + stored(&second), 20, "round {round}");
    }
}

#[tokio::test]
async fn an_idle_daemon_makes_way_for_another_version() {
    let (old, new) = (Daemon::of_version("old").await, Daemon::start().await);
    client_of([&old, &new]).apply(&apply_of([config_map("map")]), |_, _| {}).await.unwrap();
    old.serving.await.unwrap();
    assert!(new.runner.get(Kind::ConfigMap, "default", "map").is_ok());
}

#[tokio::test]
async fn a_busy_daemon_explains_itself_to_another_version_which_can_stop_it() {
    let old = Daemon::of_version("old").await;
    let mut updates = old.follow(&old.keep_busy("busy").await).await;
    let client = Client::at(&old.socket);
    let Err(Error::OtherVersion(message)) = client.admission().await else { panic!() };
    assert!(message.contains("the daemon is old") && message.contains("runner stop"), "{message}");
    assert_eq!(client.stop().await.unwrap().version, "old");
    let ending = loop {
        if let Err(error) = updates.next().await.map(Option::unwrap) {
            break error;
        }
    };
    assert!(matches!(ending, Error::Stopped), "{ending:?}");
    old.serving.await.unwrap();
}

#[tokio::test]
async fn only_an_idle_daemon_is_resized() {
    let daemon = Daemon::start().await;
    let warnings = Arc::new(Mutex::new(Vec::new()));
    let pool_after_wish = async |cpu_millis| {
        let warnings = Arc::clone(&warnings);
        let client = daemon
            .client
            .clone()
            .pool(PoolWish { cpu_millis: Some(cpu_millis), memory_bytes: None });
        let client = client.on_warning(move |text| warnings.lock().unwrap().push(text.to_owned()));
        client.apply(&runner_engine::Apply::default(), |_, _| {}).await.unwrap();
        client.admission().await.unwrap().usage.pool.capacity
    };
    let pool = pool_after_wish(500).await;
    assert_eq!((pool.cpu_millis, pool.memory_bytes), (500, POOL.memory_bytes));
    daemon.keep_busy("busy").await;
    assert_eq!([pool_after_wish(500).await, pool_after_wish(3000).await], [pool; 2]);
    let warnings = warnings.lock().unwrap();
    assert!(
        warnings.len() == 2
            && warnings[0].starts_with("the pool is resized to 500m")
            && warnings[1].starts_with("the pool stays at 500m"),
        "{warnings:?}"
    );
}

#[tokio::test]
async fn a_job_a_stream_or_a_port_keeps_the_daemon_from_idling_out() {
    let daemon = Daemon::start().await;
    let idles_out = || daemon.server.stop_when_idle(Duration::from_millis(1));
    let stays =
        async || tokio::time::timeout(Duration::from_millis(100), idles_out()).await.is_err();

    daemon.keep_busy("busy").await;
    assert!(stays().await);
    daemon.client.delete(Kind::Job, "default", "busy").await.unwrap();

    daemon.client.kubeconfig(None).await.unwrap();
    assert!(stays().await);
    assert!(daemon.client.revoke_kubeconfig().await.unwrap());

    let watch = daemon.client.watch_admission().await.unwrap();
    assert!(stays().await);
    drop(watch);

    idles_out().await;
    daemon.serving.await.unwrap();
}

#[tokio::test]
async fn a_kubeconfig_stays_the_same_until_it_is_revoked() {
    let daemon = Daemon::start().await;
    let first = daemon.client.kubeconfig(None).await.unwrap();
    let file = daemon.folder.path().join("kubectl.json").metadata().unwrap();
    assert_eq!(file.permissions().mode() & 0o777, 0o600);

    let taken = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let port = taken.local_addr().unwrap().port();
    let error = daemon.client.kubeconfig(Some(port)).await.unwrap_err();
    assert!(
        error.to_string().starts_with(&format!("cannot listen on 127.0.0.1:{port}: ")),
        "{error}"
    );
    assert_eq!(daemon.client.kubeconfig(None).await.unwrap(), first);

    assert!(daemon.client.revoke_kubeconfig().await.unwrap());
    assert!(!daemon.client.revoke_kubeconfig().await.unwrap());
    let token = first.lines().find(|line| line.contains("token:")).unwrap();
    assert!(!daemon.client.kubeconfig(None).await.unwrap().contains(token));
}
