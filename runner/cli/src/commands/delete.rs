//! `runner delete`

use std::path::{Path, PathBuf};

use clap::ValueHint;
use futures_util::{StreamExt, stream};
use runner_manifest::{Kind, Object};
use runner_server::client::{self, Selection};

use super::steer::confirm;
use crate::daemon::Daemon;
use crate::error::{Error, Result, error_text};
use crate::manifests::{Manifests, is_manifest};
use crate::target::{Namespace, Target, parse_kind};
use crate::terminal::say;

/// Deletes that are under way together share a write to disk.
const DELETES_AT_ONCE: usize = 32;

const EXAMPLES: &str = "\
Examples:
  runner delete job pi
  runner delete -f job.yaml
  runner delete jobs -l team=video
  runner delete jobs --all";

/// Delete objects
///
/// A job's pods are stopped, and its records, logs and earlier runs are removed. What it wrote to
/// your folders or to a claim stays.
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// `KIND NAME...`, `KIND/NAME...` or manifests; a name without a kind is a job's
    #[arg(value_name = "OBJECT", required_unless_present = "filename")]
    words: Vec<String>,
    /// Delete the objects of this manifest, folder or - for stdin
    #[arg(long, short, value_name = "FILE", conflicts_with_all = ["words", "all", "selector"], value_hint = ValueHint::AnyPath)]
    filename: Vec<PathBuf>,
    /// Delete all of a kind in the namespace
    #[arg(long)]
    all: bool,
    /// Delete those of a kind that have these labels, such as team=video
    #[arg(long, short = 'l', conflicts_with = "all", value_parser = clap::builder::NonEmptyStringValueParser::new())]
    selector: Option<String>,
    /// Succeed even if an object does not exist
    #[arg(long)]
    ignore_not_found: bool,
    #[command(flatten)]
    namespace: Namespace,
}

impl Args {
    pub async fn run(self) -> Result<()> {
        let daemon = Daemon::locate()?;
        let targets = self.targets(&daemon).await?;
        let (client, mut reports) = (&daemon.client, Vec::new());
        // Jobs go before the claims and queues that they use.
        let (users, used): (Vec<_>, Vec<_>) =
            targets.iter().partition(|it| matches!(it.kind, Kind::Job | Kind::CronJob));
        for targets in [users, used] {
            let calls = stream::iter(targets).map(|it| async move {
                (it, client.delete(it.kind, &it.namespace, &it.name).await)
            });
            let mut answers = calls.buffered(DELETES_AT_ONCE);
            while let Some((target, answer)) = answers.next().await {
                match answer {
                    Ok(()) => confirm(target, "deleted"),
                    Err(client::Error::NotFound(_))
                        if self.ignore_not_found || self.is_search() => {}
                    Err(error) if error.is_refusal() => reports.push(error_text(error)),
                    Err(error) => return Err(error.into()),
                }
            }
        }
        if reports.is_empty() { Ok(()) } else { Err(Error::Reports(vec![reports.join("\n")])) }
    }

    fn is_search(&self) -> bool {
        self.all || self.selector.is_some()
    }

    async fn targets(&self, daemon: &Daemon) -> Result<Vec<Target>> {
        if !self.filename.is_empty() {
            return Manifests::targets(&self.filename, self.namespace.given());
        }
        let is_path =
            |word: &String| is_manifest(word) || word.ends_with('/') && Path::new(word).is_dir();
        if !self.is_search() && self.words.iter().all(is_path) {
            let paths: Vec<_> = self.words.iter().map(PathBuf::from).collect();
            return Manifests::targets(&paths, self.namespace.given());
        }
        let kinds: Vec<_> = Kind::ALL.into_iter().filter(|&kind| kind != Kind::Pod).collect();
        if !self.is_search() {
            return Target::parse_all(&self.words, &self.namespace, &kinds);
        }
        let [kind] = &self.words[..] else {
            return Err(Error::refused(
                "--all and --selector take a kind and no names, as in `runner delete jobs --all`",
            ));
        };
        let kind = parse_kind(kind)?;
        if kind == Kind::Pod {
            return Err(Error::refused("pods go with their job; delete that"));
        }
        let namespace = Some(self.namespace.name().to_owned());
        let selection =
            Selection { namespace, label_selector: self.selector.clone(), ..Selection::default() };
        let (mut pages, mut targets) = (daemon.client.list::<Object>(kind, &selection), Vec::new());
        while let Some(page) = pages.next().await? {
            targets.extend(page.items.iter().map(Target::of));
        }
        if targets.is_empty() {
            say(format_args!("No {} found.", kind.plural()));
        }
        Ok(targets)
    }
}
