//! `runner apply`

use std::path::PathBuf;

use clap::ValueHint;

use crate::error::Result;
use crate::manifests::Manifests;
use crate::submit::Submitting;
use crate::terminal::say;

const EXAMPLES: &str = "\
Examples:
  runner apply job.yaml > results.txt   Run a job and keep its output
  runner apply --detach jobs/           Start all that a folder holds
  runner apply --dry-run job.yaml       Only check it

A small manifest:
  apiVersion: batch/v1
  kind: Job
  metadata: {name: hello}
  spec:
    completions: 3
    template:
      spec:
        restartPolicy: Never
        containers: [{name: main, image: hello.wasm}]";

/// Create or update objects from manifests, and wait for their jobs
///
/// Stdout is the result: the output of each successful pod, once, whole and in index order.
/// Failures, progress and the summary go to stderr.
///
/// A finished job runs again; an unfinished one is joined. Ctrl-C suspends the jobs that this
/// command started, and applying again resumes them.
#[derive(clap::Args)]
#[command(after_help = EXAMPLES, mut_arg("format", |format| format.long("output").alias("format")))]
pub struct Args {
    /// A manifest in YAML or JSON, a folder of them, or - for stdin
    #[arg(value_name = "FILE", required_unless_present = "filename", value_hint = ValueHint::AnyPath)]
    files: Vec<PathBuf>,
    /// The same, as kubectl has it
    #[arg(long, short, value_name = "FILE", value_hint = ValueHint::AnyPath)]
    filename: Vec<PathBuf>,
    #[command(flatten)]
    submitting: Submitting,
}

impl Args {
    pub async fn run(self) -> Result<()> {
        let (manifests, objects) = Manifests::read(
            &[self.filename, self.files].concat(),
            self.submitting.namespace.given(),
        )?;
        manifests.warnings().for_each(say);
        self.submitting.submit(objects, Vec::new(), |refusals| manifests.explain(refusals)).await
    }
}
