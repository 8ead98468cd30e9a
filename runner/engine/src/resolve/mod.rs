//! The slow half of an apply: all that reads the host or a registry. It runs beside the actor.

mod files;
pub(crate) mod host_paths;
pub(crate) mod images;
mod inputs;
pub(crate) mod modules;

use std::collections::{BTreeMap, HashMap, HashSet};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use runner_executor::{HostFunctions, Modules};
use runner_images::{Credentials, ImageError, ImageName, ImageStore, PullProgress};
use runner_manifest::{DEFAULT_NAMESPACE, Job, Kind, Object, PodSpec, Problem};
use tokio::sync::{OwnedRwLockReadGuard, RwLock};

use self::files::Due;
use self::host_paths::{Reach, real_path};
use self::images::Finder;
use self::modules::Sources;
use crate::definition::{Origin, Pins};
use crate::documents::ForJobs;
use crate::runner::unblock;
use crate::{Apply, ApplyMode, Caps, Error, Refusal, Runner};

/// Turns what a manifest names into what its pods will use.
pub(crate) struct Resolver {
    pub modules: Sources,
    pub host_functions: Vec<HostFunctions>,
    pub state_dir: Option<PathBuf>,
    /// Held for reading by each apply, until its jobs keep their modules.
    pub applying: Arc<RwLock<()>>,
    allowed_paths: Vec<PathBuf>,
    caps: Caps,
}

/// The objects of an apply: valid, named, and with what they refer to on the host pinned.
pub(crate) struct Resolved {
    pub items: Vec<Item>,
    _applying: OwnedRwLockReadGuard<()>,
}

pub(crate) struct Item {
    pub object: Object,
    pub origin: Origin,
    /// For a Job or CronJob, unless it is an update that keeps those that it has.
    pub pins: Option<Pins>,
}

type Pulled = HashMap<String, Result<runner_images::Image, String>>;

impl Resolver {
    pub fn new(
        code: Modules,
        images: Option<ImageStore>,
        state_dir: Option<PathBuf>,
        allowed_paths: Vec<PathBuf>,
        host_functions: Vec<HostFunctions>,
        caps: Caps,
    ) -> Self {
        let (modules, applying) = (Sources::new(code, images), Arc::default());
        Resolver { modules, host_functions, state_dir, applying, allowed_paths, caps }
    }

    pub async fn resolve(
        runner: &Runner,
        apply: Apply,
        on_pull: impl FnMut(&str, PullProgress) + Send,
    ) -> Result<Resolved, Error> {
        let resolver = &runner.shared.resolver;
        let applying = Arc::clone(&resolver.applying).read_owned().await;
        let Apply { objects, mode, allowed_paths, working_dir, credentials, dry_run, .. } = apply;
        let items: Vec<Item> = (objects.into_iter())
            .map(|submission| {
                let (folder, working_dir) = (submission.folder, working_dir.clone());
                let allowed_paths = [&allowed_paths[..], &resolver.allowed_paths].concat();
                let pins = needs_pins(runner, &submission.object, mode).then(Pins::default);
                Item {
                    object: submission.object,
                    origin: Origin { folder, working_dir, allowed_paths },
                    pins,
                }
            })
            .collect();
        let pulled = resolver.pull(&items, &credentials, on_pull).await?;
        Resolver::pin_all(runner, items, pulled, dry_run, applying).await
    }

    /// Resolves a job of a CronJob, with the images that were pinned when that was applied.
    pub async fn resolve_from_cron_job(
        runner: &Runner,
        job: Job,
        kept: ForJobs,
    ) -> Result<Resolved, Error> {
        let applying = Arc::clone(&runner.shared.resolver.applying).read_owned().await;
        let item = Item { object: Object::Job(job), origin: kept.origin, pins: Some(kept.pins) };
        Resolver::pin_all(runner, vec![item], Pulled::new(), false, applying).await
    }

    async fn pin_all(
        runner: &Runner,
        mut items: Vec<Item>,
        pulled: Pulled,
        dry_run: bool,
        _applying: OwnedRwLockReadGuard<()>,
    ) -> Result<Resolved, Error> {
        let shared = Arc::clone(&runner.shared);
        let pinning = unblock(move || {
            let resolver = &shared.resolver;
            let (files, stored) = Default::default();
            let mut finder = Finder { resolver, pulled, files, stored, dry_run };
            let mut real_origins = None;
            let mut refusals = Vec::new();
            for (object, item) in items.iter_mut().enumerate() {
                let problems = resolver.pin(item, &mut finder, &mut real_origins)?;
                refusals.extend(problems.into_iter().map(|problem| Refusal { object, problem }));
            }
            if refusals.is_empty() { Ok(items) } else { Err(Error::Refused(refusals)) }
        });
        let items = pinning.await??;
        // A job whose code is in the cache then needs no memory from the pool for compiling.
        let images = items.iter().flat_map(|item| &item.pins).flat_map(|pins| pins.images.values());
        let digests: HashSet<_> = images.map(|image| image.digest).collect();
        for digest in digests {
            runner.shared.resolver.modules.load(&digest).await;
        }
        Ok(Resolved { items, _applying })
    }

    async fn pull(
        &self,
        items: &[Item],
        credentials: &BTreeMap<String, Credentials>,
        mut on_pull: impl FnMut(&str, PullProgress) + Send,
    ) -> Result<Pulled, Error> {
        let mut pulled = Pulled::new();
        let Some(store) = self.modules.store() else { return Ok(pulled) };
        let specs =
            items.iter().filter(|item| item.pins.is_some()).filter_map(|it| pod_spec(&it.object));
        let containers: Vec<_> = specs.flat_map(PodSpec::all_containers).collect();
        for container in containers {
            let written = &container.image;
            let Ok(name) = written.parse() else { continue };
            let ImageName::Registry(reference) = &name else { continue };
            if pulled.contains_key(written) {
                continue;
            }
            let (policy, login) =
                (container.image_pull_policy(), credentials.get(reference.registry()));
            let image = match store.resolve(&name, policy, login, |it| on_pull(written, it)).await {
                Err(error @ ImageError::Store { .. }) => return Err(error.into()),
                image => image.map_err(|error| error.to_string()),
            };
            pulled.insert(written.clone(), image);
        }
        Ok(pulled)
    }

    /// `last_origin` has the last origin as given and as resolved, which most objects share. Blocks.
    fn pin(
        &self,
        item: &mut Item,
        finder: &mut Finder<'_>,
        last_origin: &mut Option<(Origin, Origin)>,
    ) -> Result<Vec<Problem>, Error> {
        if let Err(invalid) = item.object.check() {
            return Ok(invalid.problems);
        }
        give_name(&mut item.object);
        last_origin.take_if(|(given, _)| *given != item.origin);
        if last_origin.is_none() {
            match real_origin(&item.origin) {
                Ok(real) => *last_origin = Some((item.origin.clone(), real)),
                Err(error) => return Ok(vec![error.at("")]),
            }
        }
        item.origin = last_origin.as_ref().map(|(_, real)| real.clone()).unwrap_or_default();
        let reach = Reach { origin: &item.origin, state_dir: self.state_dir.as_deref() };
        match (&mut item.object, &mut item.pins) {
            (Object::Job(job), Some(pins)) => self.pin_job(job, reach, Due::Now, finder, pins),
            (Object::Job(job), None) => Ok(self.caps.impose(job)),
            (Object::CronJob(cron_job), Some(pins)) => {
                let mut job = cron_job.new_job(&cron_job.metadata.name);
                let problems = self.pin_job(&mut job, reach, Due::Later, finder, pins)?;
                (pins.host_volumes, pins.output) = Default::default();
                Ok(problems.into_iter().map(in_job_template).collect())
            }
            (Object::PersistentVolumeClaim(_), _) if self.state_dir.is_none() => {
                Ok(vec![Problem::new("kind", "a claim needs a runner with a state directory")])
            }
            _ => Ok(Vec::new()),
        }
    }

    fn pin_job(
        &self,
        job: &mut Job,
        reach: Reach<'_>,
        due: Due,
        finder: &mut Finder<'_>,
        pins: &mut Pins,
    ) -> Result<Vec<Problem>, Error> {
        let mut problems = self.caps.impose(job);
        problems.extend(finder.pin(job, reach, pins)?);
        problems.extend(files::pin(job, reach, due, pins));
        Ok(problems)
    }
}

/// Moves a problem of the job that a CronJob would make to the CronJob's own field.
pub(crate) fn in_job_template(problem: Problem) -> Problem {
    Problem { path: format!("spec.jobTemplate.{}", problem.path), ..problem }
}

pub(crate) fn random() -> u128 {
    let mut bytes = [0; 16];
    getrandom::fill(&mut bytes).expect("the system has randomness");
    u128::from_ne_bytes(bytes)
}

/// An update may come from a caller who lacks the folder, so what it leaves alone keeps its pins.
fn needs_pins(runner: &Runner, object: &Object, mode: ApplyMode) -> bool {
    match object {
        Object::Job(_) => mode != ApplyMode::Update,
        Object::CronJob(new) if mode == ApplyMode::Update => {
            let old = runner.get(Kind::CronJob, new.metadata.namespace(), &new.metadata.name);
            !matches!(old, Ok(Object::CronJob(old)) if old.spec.job_template == new.spec.job_template)
        }
        Object::CronJob(_) => true,
        _ => false,
    }
}

fn pod_spec(object: &Object) -> Option<&PodSpec> {
    match object {
        Object::Job(job) => Some(&job.spec.template.spec),
        Object::CronJob(cron_job) => Some(&cron_job.spec.job_template.spec.template.spec),
        _ => None,
    }
}

fn give_name(object: &mut Object) {
    let namespaced = object.kind().namespaced();
    let metadata = object.metadata_mut();
    if metadata.name.is_empty() {
        metadata.assign_generated_name((random() >> 64) as u64);
    }
    if !namespaced {
        metadata.namespace.clear();
    } else if metadata.namespace.is_empty() {
        metadata.namespace = DEFAULT_NAMESPACE.into();
    }
}

fn real_origin(given: &Origin) -> Result<Origin, host_paths::PathError> {
    let real = |path: &PathBuf| real_path(Path::new(path));
    Ok(Origin {
        folder: given.folder.as_ref().map(real).transpose()?,
        // It plays no part beside a folder, and may be gone or unreadable.
        working_dir: given
            .working_dir
            .as_ref()
            .filter(|_| given.folder.is_none())
            .map(real)
            .transpose()?,
        allowed_paths: given.allowed_paths.iter().map(real).collect::<Result<_, _>>()?,
    })
}
