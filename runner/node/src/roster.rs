//! Watches the pods that are bound to this node, and keeps one task for each.

use std::collections::{HashMap, HashSet};
use std::ffi::OsString;
use std::pin::pin;
use std::sync::{Arc, Mutex};

use futures_util::StreamExt;
use k8s_openapi::api::core::v1::Pod;
use kube::api::DynamicObject;
use kube::runtime::watcher::{self, Event, watcher};
use tokio::sync::watch;
use tokio::task::JoinSet;
use tokio::time::sleep;

use crate::cluster::{RETRY_DELAY, Trouble, root_cause};
use crate::node::Node;
use crate::pod::{self, PodName, PodView, Sighting};
use crate::{lock, unblock};

/// A watch is renewed this often, which also finds a connection that died in silence.
const WATCH_SECONDS: u32 = 60;

pub(crate) struct Roster {
    node: Arc<Node>,
    /// By uid. Dropping a sender tells its task that the pod is gone.
    pods: HashMap<String, watch::Sender<Arc<Sighting>>>,
    tasks: JoinSet<()>,
}

impl Roster {
    pub fn new(node: Arc<Node>) -> Self {
        Self { node, pods: HashMap::new(), tasks: JoinSet::new() }
    }

    /// Follows the cluster, for ever.
    pub async fn follow(&mut self) {
        const DOING: &str = "watching pods";
        let bound_here = format!("spec.nodeName={}", self.node.config.name);
        let config = watcher::Config::default().fields(&bound_here).timeout(WATCH_SECONDS);
        let mut events = pin!(watcher(self.node.cluster.untyped::<Pod>(None), config));
        let (mut trouble, mut listed) = (Trouble::default(), HashSet::new());
        while let Some(event) = events.next().await {
            // A new list is announced before it is asked for.
            if !matches!(event, Ok(Event::Init) | Err(_)) {
                trouble.passed(DOING);
            }
            match event {
                Ok(Event::Init) => listed.clear(),
                Ok(Event::InitApply(pod)) => drop(listed.insert(self.update(pod))),
                Ok(Event::InitDone) => self.keep_only(std::mem::take(&mut listed)).await,
                Ok(Event::Apply(pod)) => drop(self.update(pod)),
                Ok(Event::Delete(pod)) => {
                    drop(self.pods.remove(&pod.metadata.uid.unwrap_or_default()))
                }
                Err(error) => {
                    trouble.failed(DOING, root_cause(&error));
                    sleep(RETRY_DELAY).await;
                }
            }
            while self.tasks.try_join_next().is_some() {}
        }
    }

    /// Ends every task where it stands.
    pub async fn shutdown(mut self) {
        self.tasks.shutdown().await;
    }

    /// Gives the pod's uid.
    fn update(&mut self, pod: DynamicObject) -> String {
        let sighting = Arc::new(Sighting::new(pod));
        let uid = sighting.name.uid.clone();
        if let Some(known) = self.pods.get(&uid) {
            known.send_replace(sighting);
        } else {
            let (sender, sightings) = watch::channel(sighting);
            self.tasks.spawn(pod::live(self.node.clone(), sightings));
            self.pods.insert(uid.clone(), sender);
        }
        uid
    }

    /// Lets go of the pods that were deleted while the node was away or not watching.
    async fn keep_only(&mut self, listed: HashSet<String>) {
        let with_task: HashSet<OsString> = self.pods.keys().map(Into::into).collect();
        self.pods.retain(|uid, _| listed.contains(uid));
        let folder = self.node.state.pods();
        unblock(move || {
            let folders = folder.read_dir().into_iter().flatten().flatten();
            for stray in folders.filter(|it| !with_task.contains(&it.file_name())) {
                let _ = std::fs::remove_dir_all(stray.path());
            }
        })
        .await;
    }
}

/// The pods whose logs can be asked for, by namespace and name.
#[derive(Default)]
pub(crate) struct Directory(Mutex<HashMap<(String, String), (String, PodView)>>);

impl Directory {
    pub fn insert(&self, pod: &PodName, view: PodView) {
        lock(&self.0).insert((pod.namespace.clone(), pod.name.clone()), (pod.uid.clone(), view));
    }

    pub fn get(&self, namespace: String, name: String) -> Option<PodView> {
        lock(&self.0).get(&(namespace, name)).map(|(_, view)| view.clone())
    }

    /// Leaves a newer pod of the same name in place.
    pub fn remove(&self, pod: &PodName) {
        let (mut all, key) = (lock(&self.0), (pod.namespace.clone(), pod.name.clone()));
        if all.get(&key).is_some_and(|(uid, _)| *uid == pod.uid) {
            all.remove(&key);
        }
    }
}
