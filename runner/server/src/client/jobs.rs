//! The calls about jobs that Kubernetes does not have.

use http::Method;
use runner_engine::{
    Admission, Applied, Apply, Cursor, LogOptions, OutputMode, PodOrder, PodSummary, PullProgress,
    RunId,
};
use runner_manifest::Kind;

use super::streams::after_pulls;
use super::transport::{Call, segment};
use super::{Client, Error, JobDetail, Logs, Messages, Retried, Updates};
use crate::wire::{FollowRequest, RunQuery};

impl Client {
    /// Creates or changes objects, all or none, telling `on_pull` how far each pull has come.
    pub async fn apply(
        &self,
        apply: &Apply,
        on_pull: impl FnMut(&str, PullProgress),
    ) -> Result<Vec<Applied>, Error> {
        let call = Call::extension(Method::POST, "apply").starting_jobs().json(apply)?;
        after_pulls(self.send(call).await?, on_pull).await
    }

    /// Follows runs, each from its cursor, until all have finished.
    pub async fn follow(
        &self,
        runs: Vec<(RunId, Cursor)>,
        output: OutputMode,
    ) -> Result<Updates, Error> {
        let call = Call::extension(Method::POST, "follow").json(&FollowRequest { runs, output })?;
        self.send(call).await.map(Updates::new)
    }

    /// The run of a job with this number, or its latest.
    pub async fn job(
        &self,
        namespace: &str,
        name: &str,
        run: Option<u32>,
    ) -> Result<JobDetail, Error> {
        let call = about(Method::GET, Kind::Job, namespace, name, "detail");
        self.fetch(call.query(&RunQuery { run, order: None })).await
    }

    /// The runs of a job that are kept, oldest first.
    pub async fn runs(&self, namespace: &str, name: &str) -> Result<Vec<JobDetail>, Error> {
        self.fetch(about(Method::GET, Kind::Job, namespace, name, "runs")).await
    }

    /// What the pods of a job's run wrote.
    pub async fn job_logs(
        &self,
        namespace: &str,
        name: &str,
        run: Option<u32>,
        options: &LogOptions,
    ) -> Result<Logs, Error> {
        let call = about(Method::GET, Kind::Job, namespace, name, "logs");
        self.send(call.query(&RunQuery { run, order: None }).query(options)).await.map(Logs::new)
    }

    /// What a pod wrote, in whichever job and run it is.
    pub async fn pod_logs(
        &self,
        namespace: &str,
        name: &str,
        options: &LogOptions,
    ) -> Result<Logs, Error> {
        let call = about(Method::GET, Kind::Pod, namespace, name, "logs");
        self.send(call.query(options)).await.map(Logs::new)
    }

    /// The pods of a job's run, a page at a time.
    pub async fn pod_summaries(
        &self,
        namespace: &str,
        name: &str,
        run: Option<u32>,
        order: PodOrder,
    ) -> Result<Messages<Vec<PodSummary>>, Error> {
        let call = about(Method::GET, Kind::Job, namespace, name, "pods");
        self.send(call.query(&RunQuery { run, order: Some(order) })).await.map(Messages::new)
    }

    /// Suspends runs in one call, and gives those of them that had not ended.
    pub async fn suspend_runs(&self, runs: &[RunId]) -> Result<Vec<RunId>, Error> {
        self.fetch(Call::extension(Method::POST, "suspend").json(&runs)?).await
    }

    /// Runs what did not succeed in a failed job again.
    pub async fn retry(&self, namespace: &str, name: &str) -> Result<Retried, Error> {
        self.fetch(about(Method::POST, Kind::Job, namespace, name, "retry").starting_jobs()).await
    }

    /// Starts a job from a CronJob's template, under `name` or else under a generated one.
    pub async fn run_cron_job(
        &self,
        namespace: &str,
        cron_job: &str,
        name: Option<&str>,
    ) -> Result<Applied, Error> {
        let call = about(Method::POST, Kind::CronJob, namespace, cron_job, "run").starting_jobs();
        self.fetch(call.query(&[("name", name)])).await
    }

    /// How full the pool is, and the verdict of each waiting job.
    pub async fn admission(&self) -> Result<Admission, Error> {
        self.fetch(Call::extension(Method::GET, "admission")).await
    }

    /// The same at once, and then whenever it differs, a few times a second at most.
    pub async fn watch_admission(&self) -> Result<Messages<Admission>, Error> {
        self.send(Call::extension(Method::GET, "admission/watch")).await.map(Messages::new)
    }
}

fn about(method: Method, kind: Kind, namespace: &str, name: &str, what: &str) -> Call {
    let (namespace, plural, name) = (segment(namespace), kind.plural(), segment(name));
    Call::extension(method, &format!("namespaces/{namespace}/{plural}/{name}/{what}"))
}
