//! `runner get`

mod pod_csv;
mod printer;

use std::collections::BTreeMap;
use std::path::PathBuf;

use clap::ValueHint;
use printer::Printer;
use runner_manifest::{Kind, keys};
use runner_server::client::{self, Client, Selection};

use crate::daemon::Daemon;
use crate::error::{Error, Result};
use crate::manifests::Manifests;
use crate::output::{Format, Shape};
use crate::target::{Namespace, Target, parse_kind};
use crate::terminal::say;

/// What `all` stands for.
const WORKLOADS: [Kind; 3] = [Kind::CronJob, Kind::Job, Kind::Pod];

const EXAMPLES: &str = "\
Examples:
  runner get jobs -w                 The jobs, and then each change
  runner get jobs --all              With their earlier runs
  runner get job pi -o yaml          One object, whole
  runner get pods job/pi             Each pod's reason, time, fuel and memory
  runner get pods job/grade -o csv   The same for a spreadsheet";

/// List jobs, pods and other objects
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// jobs, pods, cronjobs, queues, configmaps, secrets or pvc; several with commas; all; or KIND/NAME
    #[arg(required_unless_present = "filename")]
    kind: Option<String>,
    /// Only these; for pods, also job/NAME
    #[arg(value_name = "NAME")]
    names: Vec<String>,
    /// The objects of this manifest, folder or - for stdin
    #[arg(long, short, value_name = "FILE", conflicts_with = "kind", value_hint = ValueHint::AnyPath)]
    filename: Vec<PathBuf>,
    /// Print this and not the usual table; csv is for pods
    #[arg(short = 'o', long = "output", alias = "format", value_parser = Format::parser(true))]
    format: Option<Format>,
    /// Only those with these labels, such as team=video or 'tier in (a,b)'
    #[arg(long, short = 'l')]
    selector: Option<String>,
    /// Only those with these fields, such as status.phase=Failed
    #[arg(long, value_name = "SELECTOR")]
    field_selector: Option<String>,
    /// Then print each change
    #[arg(long, short)]
    watch: bool,
    /// Also the earlier runs of jobs, or their pods
    #[arg(long)]
    all: bool,
    /// In every namespace
    #[arg(long, short = 'A', conflicts_with = "namespace")]
    all_namespaces: bool,
    /// Leave out the table's first line
    #[arg(long)]
    no_headers: bool,
    #[command(flatten)]
    namespace: Namespace,
}

impl Args {
    pub async fn run(self) -> Result<()> {
        let mut groups = self.groups()?;
        let client = Daemon::locate()?.client;
        if !self.all_namespaces {
            for (kind, targets) in &mut groups {
                for target in targets {
                    confirm_exists(&client, *kind, target).await?;
                }
            }
        }
        let is_csv = self.format == Some(Format::Csv);
        match &groups[..] {
            [(kind, targets)] if is_csv => pod_csv::print(&client, &self, *kind, targets).await,
            [(kind, targets)] if self.watch && targets.len() <= 1 => {
                let selection = self.selection(*kind, targets.first());
                Printer::new(&client, *kind, &self, Shape::Stream)?.watch(&selection).await
            }
            _ if is_csv => Err(Error::refused("-o csv is for pods alone")),
            _ if self.watch => Err(Error::refused(
                "--watch takes one kind, and one name at most; choose several with --selector",
            )),
            _ => self.list(&client, &groups).await,
        }
    }

    async fn list(&self, client: &Client, groups: &[(Kind, Vec<Target>)]) -> Result<()> {
        let is_one = matches!(groups, [(kind, targets)] if matches!(&targets[..], [it] if it.kind == *kind))
            && !self.all
            && !self.all_namespaces;
        let shape = if is_one { Shape::One } else { Shape::List };
        let mut printer = Printer::new(client, groups[0].0, self, shape)?;
        for (kind, targets) in groups {
            printer.turn_to(*kind);
            if targets.is_empty() {
                printer.list(&self.selection(*kind, None)).await?;
            }
            for target in targets {
                printer.list(&self.selection(*kind, Some(target))).await?;
            }
        }
        if printer.is_empty() && matches!(self.format, None | Some(Format::Wide)) {
            let place = self.namespace.given().map(|name| format!(" in namespace {name:?}"));
            let kinds: Vec<_> = groups.iter().map(|(kind, _)| kind.plural()).collect();
            say(format_args!("No {} found{}.", kinds.join(" or "), place.unwrap_or_default()));
        }
        Ok(printer.finish()?)
    }

    /// Each kind to list, at least one, with the objects that are named.
    fn groups(&self) -> Result<Vec<(Kind, Vec<Target>)>> {
        match self.kind.as_deref() {
            None => {
                let mut groups = BTreeMap::<_, Vec<_>>::new();
                for target in Manifests::targets(&self.filename, self.namespace.given())? {
                    groups.entry(target.kind).or_default().push(target);
                }
                Ok(groups.into_iter().collect())
            }
            Some("all") => WORKLOADS.iter().map(|kind| self.group(kind.plural())).collect(),
            Some(kinds) => kinds.split(',').map(|word| self.group(word)).collect(),
        }
    }

    /// The kind that `word` names, and the named objects: of that kind, or jobs whose pods are meant.
    fn group(&self, word: &str) -> Result<(Kind, Vec<Target>)> {
        let (kind, first) = match word.split_once('/') {
            Some((kind, _)) => (parse_kind(kind)?, Some(word)),
            None => (parse_kind(word)?, None),
        };
        let parse = |word: &str| match Target::parse(word, kind, &self.namespace)? {
            target if target.kind == kind || (kind, target.kind) == (Kind::Pod, Kind::Job) => {
                Ok(target)
            }
            other => Err(Error::refused(format!(
                "{other} is not one of the {}; list one kind at a time",
                kind.plural()
            ))),
        };
        Ok((
            kind,
            first
                .into_iter()
                .chain(self.names.iter().map(String::as_str))
                .map(parse)
                .collect::<Result<_>>()?,
        ))
    }

    fn selection(&self, kind: Kind, target: Option<&Target>) -> Selection {
        let job = target
            .filter(|it| it.kind != kind)
            .map(|job| format!("{}={}", keys::JOB_NAME, job.name));
        let name = target
            .filter(|it| it.kind == kind)
            .map(|object| format!("metadata.name={}", object.name));
        let namespace = target.map_or(self.namespace.name(), |it| &it.namespace);
        let both = |a: Option<String>, b: &Option<String>| {
            a.into_iter().chain(b.clone()).reduce(|a, b| a + "," + &b)
        };
        Selection {
            namespace: (!self.all_namespaces).then(|| namespace.to_owned()),
            label_selector: both(job, &self.selector),
            field_selector: both(name, &self.field_selector),
            history: self.all,
        }
    }
}

/// Fails if the object does not exist. Where pods are asked for, a job's name will do as well.
async fn confirm_exists(client: &Client, listed: Kind, target: &mut Target) -> Result<()> {
    let Target { kind, namespace, name } = target;
    match client.get_table(*kind, namespace, name).await {
        Err(error @ client::Error::NotFound(_)) if listed == Kind::Pod && *kind == Kind::Pod => {
            client.get_table(Kind::Job, namespace, name).await.map_err(|_| error)?;
            *kind = Kind::Job;
            Ok(())
        }
        answer => Ok(answer.map(drop)?),
    }
}
