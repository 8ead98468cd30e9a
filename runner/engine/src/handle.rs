//! The handle to one run of a job.

use std::sync::Arc;

use runner_control::Waiting;
use runner_manifest::{Job, JobSpec, JobStatus, Kind};
use runner_store::RunId;

use crate::definition::{Lease, Name};
use crate::read::pages;
use crate::{
    Cursor, Error, JobEvents, JobPod, JobRun, LogOptions, Logs, OutputMode, PodOrder, PodPage,
    PodPlace, Runner,
};

/// One run of a job. Dropping the handle leaves the job running.
///
/// While a handle exists, the run is not removed for its `ttlSecondsAfterFinished`, nor to make
/// room in a store in memory.
///
/// # Errors
/// Every call fails with [`Error::NotFound`] once the job is deleted, and those that are async
/// with [`Error::ShutDown`] once the runner has stopped.
#[derive(Clone, Debug)]
pub struct JobHandle {
    runner: Runner,
    lease: Lease,
    name: Name,
}

impl JobHandle {
    pub(crate) fn new(runner: &Runner, run: &JobRun) -> Self {
        let (lease, name) = (Lease::new(&run.definition), Name::of(&run.job.metadata));
        JobHandle { runner: runner.clone(), lease, name }
    }

    /// The run's id.
    pub fn id(&self) -> RunId {
        self.lease.id()
    }

    /// The job's name.
    pub fn name(&self) -> &str {
        &self.name.name
    }

    /// The run as it is now: spec, status, notices and use of resources.
    pub fn run(&self) -> Result<Arc<JobRun>, Error> {
        let run = self.runner.catalog().run(self.id()).cloned();
        run.ok_or_else(|| Error::not_found(Kind::Job, self.name()))
    }

    /// Waits until the job is `Complete` or `Failed`.
    pub async fn wait(&self) -> Result<JobStatus, Error> {
        Ok(self.wait_until(|run| run.status.is_finished()).await?.status.clone())
    }

    /// Waits until `condition` holds of the run.
    pub async fn wait_until(
        &self,
        condition: impl Fn(&JobRun) -> bool,
    ) -> Result<Arc<JobRun>, Error> {
        let mut commits = self.runner.commits();
        loop {
            commits.mark_unchanged();
            let run = self.run()?;
            if condition(&run) {
                return Ok(run);
            }
            commits.changed().await.map_err(|_| Error::ShutDown)?;
        }
    }

    /// All of the job's events from its beginning, with the output of its successful pods.
    pub fn events(&self) -> JobEvents {
        let runs = vec![(self.id(), Cursor::default())];
        JobEvents::new(self.runner.follow(runs, OutputMode::Results))
    }

    /// The cursor for [following](Runner::follow) all of its result, but only the news from now on.
    pub fn cursor(&self) -> Result<Cursor, Error> {
        self.run().map(|run| Cursor::joining(run.pods_ended, run.version))
    }

    /// What its pods wrote. Fails with [`Error::Conflict`] for a container that it does not have.
    pub fn logs(&self, options: &LogOptions) -> Result<Logs, Error> {
        Logs::new(self.clone(), options)
    }

    /// Up to `limit` of its pods. A page can have fewer although more follow.
    pub async fn pods(
        &self,
        order: PodOrder,
        from: PodPlace,
        limit: usize,
    ) -> Result<PodPage, Error> {
        let run = self.run()?;
        self.read(move |store| pages::page(store, &run, order, from, limit)).await
    }

    /// Up to `limit` of the pods that changed after a resource version, by their versions.
    pub async fn pods_changed_since(
        &self,
        version: u64,
        limit: usize,
    ) -> Result<Vec<JobPod>, Error> {
        let run = self.run()?;
        self.read(move |store| pages::changed_since(store, &run, version, limit)).await
    }

    /// Why it is not starting a pod at this moment, if it wants one.
    pub async fn waiting(&self) -> Result<Option<Waiting>, Error> {
        let id = self.id();
        self.runner.ask(move |actor| actor.waiting(id)).await
    }

    /// Sets how many pods may run at once. Pods above that number are stopped, and run again later.
    pub async fn scale(&self, parallelism: u32) -> Result<Job, Error> {
        self.edit(move |spec| spec.parallelism = Some(parallelism)).await
    }

    /// Stops its pods, without counting them as failed, and starts no more until it is resumed.
    pub async fn suspend(&self) -> Result<Job, Error> {
        self.edit(|spec| spec.suspend = Some(true)).await
    }

    /// Lets a suspended job go on. Its deadline starts anew.
    pub async fn resume(&self) -> Result<Job, Error> {
        self.edit(|spec| spec.suspend = Some(false)).await
    }

    /// Stops its pods and fails it with the reason `Cancelled`. Its records and logs stay.
    pub async fn cancel(&self) -> Result<JobStatus, Error> {
        let id = self.id();
        self.runner.change(move |actor| actor.cancel(id)).await?;
        self.wait().await
    }

    /// Runs what did not succeed in a failed job again, and gives the cursor for
    /// [following](Runner::follow) just that. Fails with [`Error::Conflict`] unless it has failed.
    pub async fn retry(&self) -> Result<Cursor, Error> {
        let id = self.id();
        self.runner.change(move |actor| actor.retry(id)).await
    }

    /// Stops its pods and removes it, with its earlier runs, records and logs.
    pub async fn delete(self) -> Result<(), Error> {
        let id = self.id();
        self.runner.ask(move |actor| actor.delete_run(id)).await??.finish(&self.runner).await
    }

    async fn edit(&self, edit: impl FnOnce(&mut JobSpec) + Send + 'static) -> Result<Job, Error> {
        let id = self.id();
        self.runner.change(move |actor| actor.edit_job(id, edit)).await?;
        Ok(self.run()?.to_job())
    }

    pub(crate) async fn read<T: Send + 'static>(
        &self,
        read: impl FnOnce(&dyn runner_store::Store) -> Result<T, runner_store::StoreError>
        + Send
        + 'static,
    ) -> Result<T, Error> {
        let result = self.runner.read(read).await;
        // If the job went meanwhile, the store may have given only a part.
        self.run().and(result)
    }
}
