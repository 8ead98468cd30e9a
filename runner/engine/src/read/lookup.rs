//! The calls of a [`Runner`] that only read. Those that are not async cost no I/O.

use std::sync::Arc;

use runner_manifest::{Kind, Object};
use runner_store::RunId;

use super::pages;
use crate::definition::Name;
use crate::{Cursor, Error, Follower, JobHandle, JobPod, JobRun, OutputMode, Runner, Stats, Watch};

/// Things as they were at one resource version, sorted by namespace and name.
#[derive(Clone, Debug)]
pub struct Listing<T> {
    /// The things.
    pub items: Vec<T>,
    /// A [watch](Runner::watch) from here misses no change to them.
    pub version: u64,
}

impl Runner {
    /// The job of this name: its latest run.
    ///
    /// # Errors
    /// [`Error::NotFound`].
    pub fn job(&self, namespace: &str, name: &str) -> Result<JobHandle, Error> {
        let run = self.runs_of(namespace, name).pop();
        run.map(|run| JobHandle::new(self, &run)).ok_or_else(|| Error::not_found(Kind::Job, name))
    }

    /// The runs of this name that are kept, oldest first.
    pub fn runs_of(&self, namespace: &str, name: &str) -> Vec<Arc<JobRun>> {
        self.catalog().runs_of(&Name::for_kind(Kind::Job, namespace, name)).cloned().collect()
    }

    /// The run with this id.
    ///
    /// # Errors
    /// [`Error::NotFound`].
    pub fn run(&self, id: RunId) -> Result<JobHandle, Error> {
        let handle = self.catalog().run(id).map(|run| JobHandle::new(self, run));
        handle.ok_or_else(|| Error::not_found(Kind::Job, &id.to_string()))
    }

    /// The jobs of one namespace or of all. With `history`, each comes after its earlier runs.
    pub fn jobs(&self, namespace: Option<&str>, history: bool) -> Listing<Arc<JobRun>> {
        let catalog = self.catalog();
        Listing { items: catalog.runs(namespace, history), version: catalog.version() }
    }

    /// One object of any kind but Pod. A Secret comes with its data.
    ///
    /// # Errors
    /// [`Error::NotFound`].
    pub fn get(&self, kind: Kind, namespace: &str, name: &str) -> Result<Object, Error> {
        let object = match kind {
            Kind::Job => self.runs_of(namespace, name).last().map(|run| Object::Job(run.to_job())),
            _ => {
                let name = Name::for_kind(kind, namespace, name);
                self.catalog().object(kind, name).map(|object| Object::clone(object))
            }
        };
        object.ok_or_else(|| Error::not_found(kind, name))
    }

    /// The objects of a kind other than Job and Pod, in one namespace or in all.
    pub fn objects(&self, kind: Kind, namespace: Option<&str>) -> Listing<Arc<Object>> {
        let catalog = self.catalog();
        let items = catalog.objects(kind, namespace.filter(|_| kind.namespaced()));
        Listing { items, version: catalog.version() }
    }

    /// The pod of this name, in a job or in one of its earlier runs.
    ///
    /// # Errors
    /// [`Error::NotFound`], or if the store cannot be read.
    pub async fn pod(&self, namespace: &str, name: &str) -> Result<JobPod, Error> {
        let mut runs =
            self.jobs(Some(&Name::for_kind(Kind::Pod, namespace, name).namespace), true).items;
        runs.sort_unstable_by_key(|run| std::cmp::Reverse(run.id()));
        let places = runs.into_iter().filter_map(|run| Some((run.place_of_pod(name)?, run)));
        let places: Vec<_> = places.collect();
        let found = self.read(move |store| {
            let find =
                |((index, sequence), run): &(_, _)| pages::find(store, run, *index, *sequence);
            places.iter().find_map(|place| find(place).transpose()).transpose()
        });
        found.await?.ok_or_else(|| Error::not_found(Kind::Pod, name))
    }

    /// Follows runs, each from its cursor, until all have finished.
    pub fn follow(&self, runs: Vec<(RunId, Cursor)>, mode: OutputMode) -> Follower {
        Follower::new(self.clone(), runs, mode)
    }

    /// Watches all objects for what changes after `version`.
    pub fn watch(&self, version: u64) -> Watch {
        Watch { runner: self.clone(), version }
    }

    /// The resource version of the last commit.
    pub fn version(&self) -> u64 {
        self.catalog().version()
    }

    /// What the engine has done since it started.
    pub fn stats(&self) -> Stats {
        self.catalog().stats.clone()
    }

    /// Whether every job is finished or suspended, and no CronJob is due ever.
    pub fn is_idle(&self) -> bool {
        self.catalog().is_idle()
    }

    /// Waits until [`is_idle`](Self::is_idle), or until the engine has ended.
    pub async fn idle(&self) {
        let mut commits = self.commits();
        let _ended = commits.wait_for(|()| self.is_idle()).await;
    }
}
