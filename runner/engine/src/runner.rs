//! The handle to an engine, and the calls that change something.

use std::fmt;
use std::sync::{Arc, PoisonError, RwLock, RwLockReadGuard};

use runner_control::{Usage, Waiting};
use runner_manifest::{CronJob, Job, Kind, Object, Problem, Resources};
use runner_store::{RunId, Store, StoreError};
use serde::{Deserialize, Serialize};
use tokio::sync::{mpsc, oneshot, watch};

use crate::actor::{Actor, Request};
use crate::definition::Name;
use crate::read::catalog::Catalog;
use crate::resolve::Resolver;
use crate::{Applied, Apply, ApplyMode, Builder, Error, JobHandle, PullProgress};

/// Runs jobs on the tokio runtime that it was built on. Clones are handles to the same engine.
///
/// A call that changes something returns once the change is in the store. When the last clone and
/// the last [`JobHandle`] are dropped, the pods stop and the engine's tasks end;
/// [`shutdown`](Self::shutdown) also waits for that.
#[derive(Clone)]
pub struct Runner {
    pub(crate) requests: mpsc::Sender<Request>,
    pub(crate) shared: Arc<Shared>,
}

/// What readers use without asking the actor.
pub(crate) struct Shared {
    pub store: Arc<dyn Store>,
    pub catalog: Arc<RwLock<Catalog>>,
    /// Changes after each try at a commit, and closes when the actor ends.
    pub commits: watch::Receiver<()>,
    pub resolver: Resolver,
}

/// The pool, the queues, and why each waiting job waits.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Admission {
    /// How full the pool and each queue are.
    #[serde(flatten)]
    pub usage: Usage,
    /// The jobs that want a pod and cannot start one, those that are served first at the front.
    pub waiting: Vec<Waiting>,
}

impl Runner {
    /// Starts setting up an engine.
    pub fn builder() -> Builder {
        Builder::default()
    }

    /// Starts a job. A finished job of the same name runs again; an unfinished one is joined.
    ///
    /// # Errors
    /// [`Error::Refused`] if the job is invalid, lacks a module, or could never fit the pool.
    pub async fn submit(&self, job: Job) -> Result<JobHandle, Error> {
        self.submit_objects(vec![Object::Job(job)]).await
    }

    /// Applies a manifest, in YAML or JSON, and gives the handle of its last job.
    ///
    /// # Errors
    /// [`Error::Manifest`] with the lines at fault, and those of [`submit`](Self::submit).
    pub async fn submit_yaml(&self, manifest: &str) -> Result<JobHandle, Error> {
        let objects = runner_manifest::parse("manifest", manifest.as_bytes())?.into_objects();
        self.submit_objects(objects).await
    }

    async fn submit_objects(&self, objects: Vec<Object>) -> Result<JobHandle, Error> {
        let Some(last_job) = objects.iter().rposition(|object| object.kind() == Kind::Job) else {
            return Err(Error::refused(0, Problem::new("kind", "the manifest has no Job")));
        };
        let applied = self.apply(Apply { will_follow: true, ..Apply::of(objects) }).await?;
        self.run(applied[last_job].run.expect("an applied job has a run"))
    }

    /// Creates or changes objects, all of them or none, and says what became of each.
    ///
    /// # Errors
    /// [`Error::Refused`] with every problem found, [`Error::Later`] if a queue is full, and as
    /// the [`ApplyMode`] says.
    pub async fn apply(&self, apply: Apply) -> Result<Vec<Applied>, Error> {
        self.apply_with_progress(apply, |_, _| {}).await
    }

    /// As [`apply`](Self::apply), telling `on_pull` how far each image that it pulls has come.
    ///
    /// # Errors
    /// As [`apply`](Self::apply).
    pub async fn apply_with_progress(
        &self,
        apply: Apply,
        on_pull: impl FnMut(&str, PullProgress) + Send,
    ) -> Result<Vec<Applied>, Error> {
        let Apply { mode, dry_run, will_follow, .. } = apply;
        let resolved = Resolver::resolve(self, apply, on_pull).await?;
        if dry_run {
            return self.ask(move |actor| actor.rehearse(resolved, mode)).await?;
        }
        let mut applied =
            self.change(move |actor| actor.apply(resolved, mode, will_follow)).await?;
        let catalog = self.catalog();
        for applied in &mut applied {
            if let Some(run) = applied.run.and_then(|id| catalog.run(id)) {
                applied.object = Object::Job(run.to_job());
            }
        }
        Ok(applied)
    }

    /// Starts a job from a CronJob's template, now, under `name` or else under a generated one.
    ///
    /// # Errors
    /// [`Error::NotFound`], [`Error::AlreadyExists`], and those of [`submit`](Self::submit).
    pub async fn run_cron_job(
        &self,
        namespace: &str,
        cron_job: &str,
        name: Option<&str>,
    ) -> Result<Applied, Error> {
        let object = self.get(Kind::CronJob, namespace, cron_job)?;
        let Object::CronJob(cron_job) = object else { unreachable!("a CronJob was asked for") };
        let mut job = runner_control::manual_run(&cron_job, name.unwrap_or_default());
        if name.is_none() {
            job.metadata.generate_name = format!("{}-", cron_job.metadata.name);
        }
        self.create_from(&cron_job, job, true).await
    }

    /// Fails with [`Error::Conflict`] if the CronJob has changed since it was read.
    pub(crate) async fn create_from(
        &self,
        cron_job: &CronJob,
        job: Job,
        will_follow: bool,
    ) -> Result<Applied, Error> {
        let (owner, owner_too) = (cron_job.metadata.clone(), cron_job.metadata.clone());
        let kept = self.ask(move |actor| actor.kept_for_cron_job(&owner)).await??;
        let resolved = Resolver::resolve_from_cron_job(self, job, kept).await?;
        let create = move |actor: &mut Actor| {
            actor.kept_for_cron_job(&owner_too)?;
            actor.apply(resolved, ApplyMode::Create, will_follow)
        };
        Ok(self.change(create).await?.pop().expect("one object was applied"))
    }

    /// Deletes an object.
    ///
    /// A job goes with its earlier runs, records, logs and scratch space, once its pods have
    /// stopped. A CronJob takes its jobs with it, and a claim its files. A live pod is stopped,
    /// and counts as failed.
    ///
    /// # Errors
    /// [`Error::NotFound`], or [`Error::Conflict`] for a queue or claim that unfinished jobs use.
    pub async fn delete(&self, kind: Kind, namespace: &str, name: &str) -> Result<(), Error> {
        if kind == Kind::Pod {
            let pod = self.pod(namespace, name).await?;
            let (run, sequence) = (pod.run.id(), pod.record.sequence);
            return self.change(move |actor| actor.delete_pod(run, sequence)).await;
        }
        let name = Name::for_kind(kind, namespace, name);
        let deletion = self.ask(move |actor| actor.delete(kind, &name)).await??;
        deletion.finish(self).await
    }

    /// Changes the size of the pool. Live pods are spared.
    ///
    /// # Errors
    /// [`Error::ShutDown`].
    pub async fn resize(&self, pool: Resources) -> Result<(), Error> {
        self.ask(move |actor| actor.resize(pool)).await
    }

    /// Has the jobs that a [`Judge`](crate::Judge) refused with this key judged again.
    ///
    /// # Errors
    /// [`Error::ShutDown`].
    pub async fn wake(&self, key: &'static str) -> Result<(), Error> {
        self.ask(move |actor| actor.controller.wake(key)).await
    }

    /// How full the pool is, and the verdict of each waiting job at this moment.
    ///
    /// # Errors
    /// [`Error::ShutDown`].
    pub async fn admission(&self) -> Result<Admission, Error> {
        self.ask(|actor| {
            let waiting = actor.controller.waiting_jobs(actor.now()).into_iter();
            Admission {
                usage: actor.controller.usage(),
                waiting: waiting.map(|(_, it)| it).collect(),
            }
        })
        .await
    }

    /// How full the pool and each queue are, at no cost for the jobs that wait.
    ///
    /// # Errors
    /// [`Error::ShutDown`].
    pub async fn usage(&self) -> Result<Usage, Error> {
        self.ask(|actor| actor.controller.usage()).await
    }

    /// Stops all pods and waits until the engine has ended. With a durable store, their jobs go on
    /// when an engine opens it again, and are not charged for the stopped pods.
    pub async fn shutdown(&self) {
        // An error means that it has ended already.
        let _ = self.ask(Actor::stop).await;
        self.requests.closed().await;
    }

    /// Runs `call` on the actor.
    pub(crate) async fn ask<T: Send + 'static>(
        &self,
        call: impl FnOnce(&mut Actor) -> T + Send + 'static,
    ) -> Result<T, Error> {
        let (answer, answered) = oneshot::channel();
        let request = Box::new(move |actor: &mut Actor| drop(answer.send(call(actor))));
        self.requests.send(request).await.map_err(|_| Error::ShutDown)?;
        answered.await.map_err(|_| Error::ShutDown)
    }

    /// Runs `call` on the actor, and waits until what it changed is stored and visible.
    pub(crate) async fn change<T: Send + 'static>(
        &self,
        call: impl FnOnce(&mut Actor) -> Result<T, Error> + Send + 'static,
    ) -> Result<T, Error> {
        let asked = self.ask(|actor| call(actor).map(|value| (value, actor.next_commit())));
        let (value, committed) = asked.await??;
        committed.await.map_err(|_| Error::ShutDown)?.map_err(Error::Unsaved)?;
        Ok(value)
    }

    pub(crate) fn mark_delivered(&self, runs: Vec<RunId>) {
        if !runs.is_empty() {
            // If the actor is too busy to be told, the jobs merely stay a little longer.
            let _ = self.requests.try_send(Box::new(move |actor| actor.mark_delivered(&runs)));
        }
    }

    pub(crate) async fn verdicts(
        &self,
        runs: Vec<RunId>,
    ) -> Result<Vec<(RunId, Option<Waiting>)>, Error> {
        self.ask(|actor| runs.into_iter().map(|run| (run, actor.waiting(run))).collect()).await
    }

    /// Runs `read` on a blocking thread.
    pub(crate) async fn read<T: Send + 'static>(
        &self,
        read: impl FnOnce(&dyn Store) -> Result<T, StoreError> + Send + 'static,
    ) -> Result<T, Error> {
        let store = Arc::clone(&self.shared.store);
        Ok(unblock(move || read(&*store)).await??)
    }

    pub(crate) fn catalog(&self) -> RwLockReadGuard<'_, Catalog> {
        self.shared.catalog.read().unwrap_or_else(PoisonError::into_inner)
    }

    pub(crate) fn commits(&self) -> watch::Receiver<()> {
        self.shared.commits.clone()
    }
}

impl fmt::Debug for Runner {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Runner").finish_non_exhaustive()
    }
}

/// Runs `work` on one of the runtime's blocking threads.
pub(crate) async fn unblock<T: Send + 'static>(
    work: impl FnOnce() -> T + Send + 'static,
) -> Result<T, Error> {
    tokio::task::spawn_blocking(work).await.map_err(|error| match error.try_into_panic() {
        Ok(panic) => std::panic::resume_unwind(panic),
        Err(_cancelled) => Error::ShutDown,
    })
}
