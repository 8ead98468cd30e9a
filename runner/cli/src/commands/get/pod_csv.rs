//! `runner get pods -o csv`

use runner_engine::PodSummary;
use runner_manifest::{Job, Kind, LabelSelector, StringMap, keys};
use runner_server::client::{self, Client, Selection};

use super::Args;
use crate::error::{Error, Result};
use crate::output::PodCsv;
use crate::output::inputs::for_each_pod;
use crate::target::Target;
use crate::terminal::Sink;

/// Goes through the jobs, since only they give their pods with exact figures and in bulk.
pub async fn print(client: &Client, args: &Args, kind: Kind, targets: &[Target]) -> Result<()> {
    if kind != Kind::Pod
        || args.watch
        || args.field_selector.is_some()
        || targets.iter().any(|it| it.kind == Kind::Pod)
    {
        return Err(Error::refused(
            "-o csv is for `runner get pods [job/NAME...] [-l SELECTOR]`, without --watch or --field-selector",
        ));
    }
    let selector: LabelSelector =
        args.selector.as_deref().unwrap_or_default().parse().map_err(Error::refused)?;
    let jobs = Selection { label_selector: None, ..args.selection(Kind::Job, None) };
    let mut csv = PodCsv::new(Sink::stdout()?)?;
    let mut pages = client.list::<Job>(Kind::Job, &jobs);
    while let Some(page) = pages.next().await? {
        let is_named = |job: &&Job| {
            targets.is_empty() || targets.iter().any(|it| it.name == job.metadata.name)
        };
        for job in page.items.iter().filter(is_named) {
            match write_job(client, job, &selector, &mut csv).await {
                // It was deleted after it was listed.
                Err(Error::Client(client::Error::NotFound(_))) => {}
                outcome => outcome?,
            }
        }
    }
    Ok(csv.finish()?)
}

async fn write_job(
    client: &Client,
    job: &Job,
    selector: &LabelSelector,
    csv: &mut PodCsv<Sink>,
) -> Result<()> {
    let labels = job.pod_template_metadata().labels;
    let write = |pod: PodSummary, is_last| {
        if is_selected(selector, &labels, &pod) {
            csv.write(&job.metadata.name, &pod, is_last)?;
        }
        Ok(true)
    };
    for_each_pod(client, job, write).await
}

fn is_selected(selector: &LabelSelector, labels: &StringMap, pod: &PodSummary) -> bool {
    selector.matches_with(|key| match key {
        keys::COMPLETION_INDEX => pod.index.map(|index| index.to_string()),
        _ => labels.get(key).cloned(),
    })
}
