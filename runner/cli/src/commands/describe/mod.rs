//! `runner describe`

mod job;
mod others;
mod pod;

use std::io::Write;

use jiff::Timestamp;
use runner_manifest::{Kind, Object, ObjectMeta, StringMap, keys};
use runner_server::client::Client;

use crate::daemon::Daemon;
use crate::error::{Error, Result};
use crate::target::{Namespace, Target};
use crate::terminal::{Sheet, Sink, units};

/// kubectl's copy of the whole manifest, which for a Secret holds its values.
const LAST_APPLIED: &str = "kubectl.kubernetes.io/last-applied-configuration";

/// Show all about an object: status, verdict, events, and use of fuel and memory
#[derive(clap::Args)]
#[command(after_help = "Examples:\n  runner describe job pi\n  runner describe pod/pi-x7k2q")]
pub struct Args {
    /// `KIND NAME...` or `KIND/NAME...`; a name without a kind is a job's
    #[arg(value_name = "OBJECT", required = true)]
    words: Vec<String>,
    /// An earlier run of a job; `runner get jobs --all` lists them
    #[arg(long, value_name = "N")]
    run: Option<u32>,
    #[command(flatten)]
    namespace: Namespace,
}

impl Args {
    pub async fn run(self) -> Result<()> {
        let targets = Target::parse_all(&self.words, &self.namespace, &Kind::ALL)?;
        if self.run.is_some() && targets.iter().any(|target| target.kind != Kind::Job) {
            return Err(Error::refused("only jobs have runs"));
        }
        let (client, mut out) = (Daemon::locate()?.client, Sink::stdout()?);
        for (position, target) in targets.iter().enumerate() {
            let sheet = self.describe(&client, target).await?;
            if position > 0 {
                writeln!(out)?;
            }
            sheet.write(&mut out)?;
        }
        Ok(out.finish()?)
    }

    async fn describe(
        &self,
        client: &Client,
        Target { kind, namespace, name }: &Target,
    ) -> Result<Sheet> {
        let mut sheet = Sheet::default();
        match kind {
            Kind::Job => job::describe(&mut sheet, &client.job(namespace, name, self.run).await?),
            Kind::Pod => pod::describe(&mut sheet, &client.get(*kind, namespace, name).await?),
            _ => others::describe(&mut sheet, &client.get::<Object>(*kind, namespace, name).await?),
        }
        Ok(sheet)
    }
}

/// What every object has, without the labels and annotations that only repeat other lines.
fn metadata(sheet: &mut Sheet, metadata: &ObjectMeta) {
    let pairs = |map: &StringMap, hidden: &[&str]| -> Vec<String> {
        let shown = map.iter().filter(|(key, _)| !hidden.contains(&key.as_str()));
        shown.map(|(key, value)| format!("{key}={value}")).collect()
    };
    sheet.field("Name", &metadata.name);
    sheet.field("Namespace", &metadata.namespace);
    let labels = [&keys::IDENTITY_LABELS[..], &[keys::COMPLETION_INDEX]].concat();
    sheet.list("Labels", pairs(&metadata.labels, &labels));
    let annotations = [
        LAST_APPLIED,
        keys::RUN,
        keys::DEFAULTED_PARALLELISM,
        keys::INPUT_COUNT,
        keys::INPUT,
        keys::COMPLETION_INDEX,
    ];
    sheet.list("Annotations", pairs(&metadata.annotations, &annotations));
    sheet.optional(
        "Controlled by",
        metadata.controller().map(|it| format!("{}/{}", it.kind.to_lowercase(), it.name)),
    );
    sheet.optional("Created", metadata.creation_timestamp.map(moment));
}

fn moment(time: Timestamp) -> String {
    format!("{time:.0} ({} ago)", units::age(time))
}
