//! The client's part in pulling an image: its credentials, and the progress bar.

use std::collections::BTreeMap;
use std::path::PathBuf;

use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};
use runner_engine::{Credentials, PullProgress, Submission};
use runner_images::{ImageName, Reference};
use runner_manifest::{Object, printable};

use crate::terminal::{say, units, warn};

/// What Docker's config holds for the reference's registry. The daemon cannot look there itself.
pub fn credentials(reference: &Reference) -> Option<Credentials> {
    let folder = std::env::var_os("DOCKER_CONFIG").map(PathBuf::from);
    let folder = folder.or_else(|| Some(std::env::home_dir()?.join(".docker")))?;
    Credentials::from_docker_config(&folder.join("config.json"), reference).unwrap_or_else(
        |error| {
            warn(format_args!("{}; going on without credentials", printable(&error.to_string())));
            None
        },
    )
}

/// The credentials for all images of these objects, by registry.
pub fn credentials_for(submissions: &[Submission]) -> BTreeMap<String, Credentials> {
    let specs = submissions.iter().filter_map(|submission| match &submission.object {
        Object::Job(job) => Some(&job.spec),
        Object::CronJob(cron_job) => Some(&cron_job.spec.job_template.spec),
        _ => None,
    });
    let mut references = BTreeMap::new();
    for container in specs.flat_map(|spec| spec.template.spec.all_containers()) {
        if let Ok(ImageName::Registry(reference)) = container.image.parse() {
            references.insert(reference.registry().to_owned(), reference);
        }
    }
    references
        .into_iter()
        .filter_map(|(registry, it)| Some((registry, credentials(&it)?)))
        .collect()
}

/// A bar for the image that is being pulled, or in a pipe one line. It goes when dropped.
#[derive(Default)]
pub struct PullBar(Option<(String, ProgressBar)>);

impl PullBar {
    pub fn show(&mut self, image: &str, progress: PullProgress) {
        self.0.take_if(|(shown, _)| shown != image);
        let (_, bar) =
            self.0.get_or_insert_with(|| (image.to_owned(), new_bar(image, progress.total_bytes)));
        bar.set_position(progress.received_bytes);
    }
}

fn new_bar(image: &str, total_bytes: u64) -> ProgressBar {
    let title = format!("pulling {}", printable(image));
    let bar = ProgressBar::new(total_bytes).with_finish(ProgressFinish::AndClear);
    if bar.is_hidden() {
        say(format_args!("{title} ({})", units::bytes(total_bytes)));
    }
    let style = ProgressStyle::with_template(
        "{msg} {bar:24.cyan/black.bright} {binary_bytes}/{binary_total_bytes}",
    );
    bar.with_style(style.expect("the template is valid").progress_chars("━╸─")).with_message(title)
}
