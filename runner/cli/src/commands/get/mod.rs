//! `runner get`

mod pod_csv;
mod printer;

use printer::Printer;
use runner_manifest::{Kind, keys};
use runner_server::client::{self, Client, Selection};

use crate::daemon::Daemon;
use crate::error::{Error, Result};
use crate::output::{Format, Shape};
use crate::target::{Namespace, Target, parse_kind};
use crate::terminal::say;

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
    /// jobs, pods, cronjobs, queues, configmaps, secrets or pvc; or KIND/NAME
    kind: String,
    /// Only these; for pods, also job/NAME
    #[arg(value_name = "NAME")]
    names: Vec<String>,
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
        let (kind, mut targets) = self.targets()?;
        let client = Daemon::locate()?.client;
        if !self.all_namespaces {
            for target in &mut targets {
                confirm_exists(&client, kind, target).await?;
            }
        }
        if self.format == Some(Format::Csv) {
            return pod_csv::print(&client, &self, kind, &targets).await;
        }
        let is_one = matches!(&targets[..], [target] if target.kind == kind)
            && !self.all
            && !self.all_namespaces;
        let shape = if self.watch {
            Shape::Stream
        } else if is_one {
            Shape::One
        } else {
            Shape::List
        };
        let mut printer = Printer::new(&client, kind, &self, shape)?;
        if self.watch {
            return match &targets[..] {
                [] | [_] => printer.watch(&self.selection(kind, targets.first())).await,
                _ => Err(Error::refused(
                    "--watch takes one name at most; choose several with --selector",
                )),
            };
        }
        if targets.is_empty() {
            printer.list(&self.selection(kind, None)).await?;
        }
        for target in &targets {
            printer.list(&self.selection(kind, Some(target))).await?;
        }
        if printer.is_empty() && matches!(self.format, None | Some(Format::Wide)) {
            let place = self
                .namespace
                .given()
                .map(|name| format!(" in namespace {name:?}"))
                .unwrap_or_default();
            say(format_args!("No {} found{place}.", kind.plural()));
        }
        Ok(printer.finish()?)
    }

    /// The kind to list, and the objects that are named: of that kind, or jobs whose pods are meant.
    fn targets(&self) -> Result<(Kind, Vec<Target>)> {
        let (kind, first) = match self.kind.split_once('/') {
            Some((kind, _)) => (parse_kind(kind)?, Some(&self.kind)),
            None => (parse_kind(&self.kind)?, None),
        };
        let parse = |word: &String| match Target::parse(word, kind, &self.namespace)? {
            target if target.kind == kind || (kind, target.kind) == (Kind::Pod, Kind::Job) => {
                Ok(target)
            }
            other => Err(Error::refused(format!(
                "{other} is not one of the {}; list one kind at a time",
                kind.plural()
            ))),
        };
        Ok((kind, first.into_iter().chain(&self.names).map(parse).collect::<Result<_>>()?))
    }

    fn selection(&self, kind: Kind, target: Option<&Target>) -> Selection {
        let job = target
            .filter(|it| it.kind != kind)
            .map(|job| format!("{}={}", keys::JOB_NAME, job.name));
        let name = target
            .filter(|it| it.kind == kind)
            .map(|object| format!("metadata.name={}", object.name));
        let both = |a: Option<String>, b: &Option<String>| {
            a.into_iter().chain(b.clone()).reduce(|a, b| a + "," + &b)
        };
        Selection {
            namespace: (!self.all_namespaces).then(|| self.namespace.name().to_owned()),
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
