//! A job as a whole: its runs, its events, all of its pods and their logs.

use axum::Json;
use axum::extract::{Path, Query, State};
use axum::response::Response;
use futures_util::{StreamExt, stream};
use runner_engine::{
    Applied, Error, JobEvent, JobHandle, JobPod, LogOptions, Logs, Output, PodPlace, RunId, Runner,
};
use serde::Deserialize;

use crate::Server;
use crate::api::reply::{Format, streamed_until_stop};
use crate::wire::frames::Frames;
use crate::wire::{FollowRequest, JobDetail, Reason, Retried, RunQuery, Status};

/// How many pods a message holds.
const PAGE_PODS: usize = 1000;

/// Suspends that are under way together share a write to disk.
const SUSPENDS_AT_ONCE: usize = 4096;

/// A namespace and a name.
type Named = Path<(String, String)>;

pub(super) async fn follow(
    State(server): State<Server>,
    Json(request): Json<FollowRequest>,
) -> Response {
    let mut follower = server.runner().follow(request.runs, request.output);
    streamed_until_stop(&server, Format::Frames, async move |sink| {
        while let Some(mut updates) = follower.next().await? {
            // The bytes of each output event go ahead in a frame of their own.
            let mut frames = Frames::default();
            for event in updates.iter_mut().flat_map(|update| &mut update.events) {
                if let JobEvent::Output(Output { stream, bytes }) = event {
                    frames.output(Output { stream: *stream, bytes: std::mem::take(bytes) });
                }
            }
            sink.send(frames.finish_with(&updates)).await;
        }
        Ok(())
    })
}

pub(super) async fn detail(
    State(server): State<Server>,
    Path((namespace, name)): Named,
    Query(query): Query<RunQuery>,
) -> Result<Json<JobDetail>, Status> {
    detail_of(&find_run(server.runner(), &namespace, &name, query.run)?).await.map(Json)
}

pub(super) async fn runs(
    State(server): State<Server>,
    Path((namespace, name)): Named,
) -> Result<Json<Vec<JobDetail>>, Status> {
    let runner = server.runner();
    runner.job(&namespace, &name)?;
    let mut details = Vec::new();
    for run in runner.runs_of(&namespace, &name) {
        details.push(detail_of(&runner.run(run.id())?).await?);
    }
    Ok(Json(details))
}

async fn detail_of(job: &JobHandle) -> Result<JobDetail, Status> {
    let waiting = job.waiting().await?;
    let (cursor, run) = (job.cursor()?, job.run()?);
    Ok(JobDetail {
        run: run.id(),
        number: run.number(),
        job: run.to_job(),
        folder: run.folder().map(Into::into),
        progress: run.progress(),
        usage: run.usage().clone(),
        waiting,
        notices: run.notices().cloned().collect(),
        walls: run.walls(),
        images: run.images().map(|(image, digest)| (image.to_owned(), digest)).collect(),
        cursor,
    })
}

pub(super) async fn pods(
    State(server): State<Server>,
    Path((namespace, name)): Named,
    Query(query): Query<RunQuery>,
) -> Result<Response, Status> {
    let job = find_run(server.runner(), &namespace, &name, query.run)?;
    Ok(streamed_until_stop(&server, Format::Frames, async move |sink| {
        let mut next = Some(PodPlace::default());
        while let Some(place) = next {
            let page = job.pods(query.order.unwrap_or_default(), place, PAGE_PODS).await?;
            sink.send_message(&page.pods.iter().map(JobPod::summary).collect::<Vec<_>>()).await;
            next = page.next;
        }
        Ok(())
    }))
}

pub(super) async fn job_logs(
    State(server): State<Server>,
    Path((namespace, name)): Named,
    Query(query): Query<RunQuery>,
    Query(options): Query<LogOptions>,
) -> Result<Response, Status> {
    let job = find_run(server.runner(), &namespace, &name, query.run)?;
    Ok(framed(&server, job.logs(&options)?))
}

pub(super) async fn pod_logs(
    State(server): State<Server>,
    Path((namespace, name)): Named,
    Query(options): Query<LogOptions>,
) -> Result<Response, Status> {
    Ok(framed(&server, logs_of_pod(server.runner(), &namespace, name, options).await?))
}

pub(in crate::api) async fn logs_of_pod(
    runner: &Runner,
    namespace: &str,
    name: String,
    options: LogOptions,
) -> Result<Logs, Status> {
    let job = runner.run(runner.pod(namespace, &name).await?.run().id())?;
    Ok(job.logs(&LogOptions { pod: Some(name), ..options })?)
}

fn framed(server: &Server, mut logs: Logs) -> Response {
    streamed_until_stop(server, Format::Frames, async move |sink| {
        while let Some(output) = logs.next().await? {
            let mut frames = Frames::default();
            frames.output(output);
            sink.send(frames.finish()).await;
        }
        Ok(())
    })
}

pub(super) async fn retry(
    State(server): State<Server>,
    Path((namespace, name)): Named,
) -> Result<Json<Retried>, Status> {
    let job = server.runner().job(&namespace, &name)?;
    Ok(Json(Retried { run: job.id(), cursor: job.retry().await? }))
}

#[derive(Deserialize)]
pub(super) struct NewName {
    name: Option<String>,
}

pub(super) async fn run_cron_job(
    State(server): State<Server>,
    Path((namespace, cron_job)): Named,
    Query(new): Query<NewName>,
) -> Result<Json<Applied>, Status> {
    Ok(Json(server.runner().run_cron_job(&namespace, &cron_job, new.name.as_deref()).await?))
}

/// The run with this number, or the latest.
fn find_run(
    runner: &Runner,
    namespace: &str,
    name: &str,
    number: Option<u32>,
) -> Result<JobHandle, Status> {
    let latest = runner.job(namespace, name)?;
    let Some(number) = number else { return Ok(latest) };
    let runs = runner.runs_of(namespace, name);
    let Some(run) = runs.iter().rfind(|run| run.number() == number) else {
        let kept: Vec<_> = runs.iter().map(|run| run.number().to_string()).collect();
        let message =
            format!("job {name:?} has no run {number}; those kept are {}", kept.join(", "));
        return Err(Status::new(Reason::NotFound, message));
    };
    Ok(runner.run(run.id())?)
}

/// Answers with those of the runs that are now suspended.
pub(super) async fn suspend(
    State(server): State<Server>,
    Json(runs): Json<Vec<RunId>>,
) -> Result<Json<Vec<RunId>>, Status> {
    let runner = server.runner();
    let suspend = |run| async move { runner.run(run)?.suspend().await.map(|_| run) };
    let mut answers = stream::iter(runs).map(suspend).buffer_unordered(SUSPENDS_AT_ONCE);
    let mut suspended = Vec::new();
    while let Some(answer) = answers.next().await {
        match answer {
            Ok(run) => suspended.push(run),
            // It has ended meanwhile.
            Err(Error::NotFound { .. } | Error::Conflict(_)) => {}
            Err(error) => return Err(error.into()),
        }
    }
    Ok(Json(suspended))
}
