//! Decides what an apply would do to each of its objects, and changes nothing.

use std::collections::{BTreeMap, HashMap, HashSet};

use runner_control::{DependencyError, JobSetup, Phase, Refusal as Verdict, dependency_order};
use runner_executor::references;
use runner_manifest::{Job, Kind, Object, ObjectMeta, Problem, format_uid, keys, validate_update};
use runner_store::RunId;

use super::run::Run;
use super::{Actor, job_id};
use crate::definition::Name;
use crate::resolve::{Item, in_job_template, random};
use crate::{ApplyMode, Effect, Error, Refusal};

const HOW_TO_REPLACE: &str = "`--replace` deletes the unfinished job and starts this one; `-n NAMESPACE` runs it beside that";

/// What an apply will do.
pub(super) struct Plan {
    /// One for each object, whose metadata now has its uid.
    pub steps: Vec<Step>,
    /// The positions of the jobs, each after those that it depends on.
    pub job_order: Vec<usize>,
}

pub(super) struct Step {
    pub item: Item,
    pub effect: Effect,
    /// The job of this name that there is now.
    pub existing: Option<RunId>,
}

impl Step {
    /// The job, if the step starts a new run of it.
    pub fn new_job(&self) -> Option<&Job> {
        let is_new = matches!(self.effect, Effect::Created | Effect::Rerun | Effect::Replaced);
        self.item.object.as_job().filter(|_| is_new)
    }
}

type Positions = HashMap<(Kind, Name), usize>;

impl Actor {
    pub(super) fn decide(&mut self, items: Vec<Item>, mode: ApplyMode) -> Result<Plan, Error> {
        let mut refusals = Vec::new();
        let mut positions = Positions::new();
        let mut steps = Vec::with_capacity(items.len());
        for (object, mut item) in items.into_iter().enumerate() {
            let mut problems = Vec::new();
            let (kind, name) = (item.object.kind(), Name::of(item.object.metadata()));
            let existing = self.current_run(&name).filter(|_| kind == Kind::Job);
            let effect = match existing {
                Some(run) => self.decide_job(&mut item, &self.runs[&run], mode, &mut problems)?,
                None => self.decide_object(&mut item, mode, &mut problems)?,
            };
            if positions.insert((kind, name), object).is_some() {
                let message =
                    format!("{} {:?} is given twice", kind.singular(), item.object.name());
                problems.push(Problem::new("metadata.name", message));
            }
            refusals.extend(problems.into_iter().map(|problem| Refusal { object, problem }));
            steps.push(Step { item, effect, existing });
        }
        for (object, step) in steps.iter().enumerate() {
            let problems = self.missing_references(step, &steps, &positions);
            refusals.extend(problems.into_iter().map(|problem| Refusal { object, problem }));
        }
        let job_order = self.order_jobs(&steps, &mut refusals);
        match self.admit(&steps) {
            Err(Error::Refused(more)) => refusals.extend(more),
            Err(later) if refusals.is_empty() => return Err(later),
            _ => {}
        }
        if refusals.is_empty() {
            Ok(Plan { steps, job_order })
        } else {
            Err(Error::Refused(refusals))
        }
    }

    /// For an object that is not a job, or a job whose name is free.
    fn decide_object(
        &self,
        item: &mut Item,
        mode: ApplyMode,
        problems: &mut Vec<Problem>,
    ) -> Result<Effect, Error> {
        let object = &mut item.object;
        let Some(kept) = self.objects.get(&(object.kind(), Name::of(object.metadata()))) else {
            if mode == ApplyMode::Update {
                return Err(Error::not_found(object.kind(), object.name()));
            }
            self.make_new(object);
            return Ok(Effect::Created);
        };
        check_mode(object, mode, kept.spec_version)?;
        inherit(object, &kept.object);
        problems.extend(
            validate_update(&kept.object, object).err().into_iter().flat_map(|it| it.problems),
        );
        let old_pins = kept.for_jobs.as_ref();
        let same_pins = item
            .pins
            .as_ref()
            .zip(old_pins)
            .is_none_or(|(new, old)| new.blobs == old.pins.blobs && item.origin == old.origin);
        if let (Object::CronJob(new), Object::CronJob(old), None) =
            (&*object, &*kept.object, &item.pins)
            && new.spec.job_template != old.spec.job_template
        {
            return Err(changed_meanwhile(object));
        }
        Ok(if *object == *kept.object && same_pins {
            Effect::Unchanged
        } else {
            Effect::Configured
        })
    }

    fn decide_job(
        &self,
        item: &mut Item,
        run: &Run,
        mode: ApplyMode,
        problems: &mut Vec<Problem>,
    ) -> Result<Effect, Error> {
        check_mode(&item.object, mode, run.spec.version)?;
        let finished = self.is_finished(run.definition.id);
        if mode == ApplyMode::Replace || (mode == ApplyMode::Run && finished) {
            self.make_new(&mut item.object);
            return Ok(if finished { Effect::Rerun } else { Effect::Replaced });
        }
        let old = Object::Job(run.job().clone());
        inherit(&mut item.object, &old);
        let different = difference(item, run).map(|problem| vec![problem]);
        let mut found = different.or_else(|| {
            let problems = validate_update(&old, &item.object).err()?.problems.into_iter();
            let explain = |it: Problem| match mode {
                ApplyMode::Run => {
                    let rule = it.message.replace("field is immutable", "cannot change");
                    let message = format!("job {:?} has not finished, so this {rule}", old.name());
                    Problem { message, ..it }
                }
                _ => it,
            };
            Some(problems.map(explain).collect())
        });
        if mode == ApplyMode::Run {
            found
                .iter_mut()
                .flatten()
                .for_each(|problem| problem.hint = Some(HOW_TO_REPLACE.into()));
        }
        problems.extend(found.unwrap_or_default());
        let goes_on = item.object.as_job().is_some_and(|job| !job.spec.is_suspended());
        Ok(match () {
            () if item.object == old => Effect::Unchanged,
            () if run.job().spec.is_suspended() && goes_on => Effect::Resumed,
            () => Effect::Configured,
        })
    }

    /// Gives an object what the runner alone sets, in place of what it came with.
    pub(super) fn make_new(&self, object: &mut Object) {
        // The bits that mark a random UUID.
        let uid = format_uid(random() & !(0xf << 76 | 0x3 << 62) | 0x4 << 76 | 0x2 << 62);
        let second = self.now.round(
            jiff::TimestampRound::new().smallest(jiff::Unit::Second).mode(jiff::RoundMode::Floor),
        );
        let own = ObjectMeta {
            uid,
            generation: 1,
            creation_timestamp: second.ok(),
            ..ObjectMeta::default()
        };
        set_own_metadata(object, &own);
        match object {
            Object::CronJob(cron_job) => cron_job.status = Default::default(),
            Object::PersistentVolumeClaim(claim) => {
                claim.status =
                    crate::claims::bind(claim, self.shared.resolver.state_dir.as_deref());
            }
            _ => {}
        }
    }

    fn missing_references(
        &self,
        step: &Step,
        steps: &[Step],
        positions: &Positions,
    ) -> Vec<Problem> {
        let namespace = step.item.object.metadata().namespace();
        let (spec, in_cron_job) = match (&step.item.object, step.new_job()) {
            (_, Some(job)) => (&job.spec.template.spec, false),
            (Object::CronJob(cron_job), _) if step.item.pins.is_some() => {
                (&cron_job.spec.job_template.spec.template.spec, true)
            }
            _ => return Vec::new(),
        };
        let required = references(spec).into_iter().filter(|reference| !reference.optional);
        let problems = required.filter_map(|reference| {
            let key = (reference.kind, Name::new(namespace, &reference.name));
            let applied = positions.get(&key).map(|position| &steps[*position].item.object);
            let (kind, name) = (reference.kind, &reference.name);
            let message = match (
                applied.or(self.objects.get(&key).map(|kept| &*kept.object)),
                &reference.key,
            ) {
                (None, _) => format!("{kind} {name:?} does not exist in namespace {namespace:?}"),
                (Some(object), Some(key)) if !has_key(object, key) => {
                    format!("{kind} {name:?} has no key {key:?}")
                }
                _ => return None,
            };
            Some(Problem::new(format!("spec.template.spec.{}", reference.field), message))
        });
        problems
            .map(|problem| if in_cron_job { in_job_template(problem) } else { problem })
            .collect()
    }

    fn order_jobs(&self, steps: &[Step], refusals: &mut Vec<Refusal>) -> Vec<usize> {
        let mut by_namespace: BTreeMap<&str, Vec<(usize, &Job)>> = BTreeMap::new();
        for (position, step) in steps.iter().enumerate() {
            if let Some(job) = step.item.object.as_job() {
                by_namespace.entry(job.metadata.namespace()).or_default().push((position, job));
            }
        }
        let mut order = Vec::new();
        for (namespace, jobs) in by_namespace {
            let new = jobs.iter().filter_map(|(position, _)| steps[*position].new_job());
            let new: HashSet<_> = new.map(|job| job.metadata.name.as_str()).collect();
            // A job that goes on waits anew for what runs again. The rest may be gone by now.
            let waits_for = |position: usize, job: &Job| match steps[position].existing {
                Some(run) if steps[position].new_job().is_none() => {
                    let rerun = job.after().filter(|name| new.contains(name)).map(Into::into);
                    rerun.chain(self.controller.awaited(job_id(run))).collect::<Vec<_>>()
                }
                _ => job.after().map(Into::into).collect(),
            };
            let after: Vec<_> =
                jobs.iter().map(|(position, job)| waits_for(*position, job)).collect();
            let graph = jobs.iter().zip(&after);
            let graph = graph.map(|((_, job), after)| {
                (&*job.metadata.name, after.iter().map(|it| &**it).collect())
            });
            let stored = |name: &str| {
                Some(
                    self.controller.awaited(job_id(self.current_run(&Name::new(namespace, name))?)),
                )
            };
            match dependency_order(&graph.collect::<Vec<_>>(), stored) {
                Ok(places) => order.extend(places.into_iter().map(|place| jobs[place].0)),
                Err(error) => {
                    let names = match &error {
                        DependencyError::Unknown { job, .. } => std::slice::from_ref(job),
                        DependencyError::Cycle { jobs } => jobs,
                    };
                    let (object, job) = *jobs
                        .iter()
                        .find(|(_, it)| names.contains(&it.metadata.name))
                        .unwrap_or(&jobs[0]);
                    let problem = Problem::new(job.annotation_path(keys::AFTER), error.to_string());
                    refusals.push(Refusal { object, problem });
                }
            }
        }
        order
    }

    /// Asks admission whether the apply's queues can be set, and its jobs could ever run.
    fn admit(&mut self, steps: &[Step]) -> Result<(), Error> {
        let mut queues = Vec::new();
        let (mut jobs, mut templates) = (Vec::new(), Vec::new());
        for (position, step) in steps.iter().enumerate() {
            match &step.item.object {
                Object::Queue(queue) => queues.push((position, queue)),
                Object::CronJob(it) => {
                    templates.push((position, JobSetup::new(&it.new_job(&it.metadata.name))))
                }
                _ => jobs.extend(step.new_job().map(|job| (position, JobSetup::new(job)))),
            }
        }
        let first_queue = queues.first().map_or(0, |(position, _)| *position);
        let queues: Vec<_> = queues.into_iter().map(|(_, queue)| queue).collect();
        for (object, setup) in &templates {
            if let Err(verdict @ Verdict::Limit { .. }) =
                self.controller.check(&queues, &[setup.demand()], self.now)
            {
                return Err(Error::refused(
                    *object,
                    in_job_template(Problem::new(RESOURCES, verdict.to_string())),
                ));
            }
        }
        let demands = jobs.iter().map(|(position, setup)| runner_control::Demand {
            replaces: steps[*position].existing.map(job_id),
            ..setup.demand()
        });
        let demands: Vec<_> = demands.collect();
        let Err(verdict) = self.controller.check(&queues, &demands, self.now) else {
            return Ok(());
        };
        let (object, field) = match &verdict {
            Verdict::QueueFull { .. } => {
                return Err(Error::Later(
                    verdict.to_string().trim_start_matches("NOT_OK: ").into(),
                ));
            }
            Verdict::Limit { position, .. } => match demands[*position].zero_resource {
                Some(field) => (jobs[*position].0, format!("spec.template.spec.{field}")),
                None => (jobs[*position].0, RESOURCES.into()),
            },
            Verdict::TooManyJobs { queue, .. } => {
                let job = jobs.iter().find(|(_, setup)| setup.queue == *queue);
                (job.map_or(0, |(position, _)| *position), "metadata.labels".into())
            }
            Verdict::Queue(_) => (first_queue, "spec".into()),
        };
        Err(Error::refused(object, Problem::new(field, verdict.to_string())))
    }

    pub(super) fn is_finished(&self, id: RunId) -> bool {
        self.controller
            .phase(job_id(id))
            .is_none_or(|it| matches!(it, Phase::Complete | Phase::Failed))
    }
}

const RESOURCES: &str = "spec.template.spec.containers[0].resources";

fn check_mode(object: &Object, mode: ApplyMode, spec_version: u64) -> Result<(), Error> {
    let seen = object.metadata().resource_version.parse::<u64>();
    match mode {
        ApplyMode::Create => {
            Err(Error::AlreadyExists { kind: object.kind(), name: object.name().into() })
        }
        ApplyMode::Update if seen.is_ok_and(|seen| seen < spec_version) => {
            Err(changed_meanwhile(object))
        }
        _ => Ok(()),
    }
}

pub(super) fn changed_meanwhile(object: &Object) -> Error {
    let (kind, name) = (object.kind().singular(), object.name());
    Error::Conflict(format!(
        "{kind} {name:?} has been modified; apply your changes to the latest version"
    ))
}

/// Gives a new form of an object what the runner set on the old one.
fn inherit(new: &mut Object, old: &Object) {
    set_own_metadata(new, old.metadata());
    match (new, old) {
        (Object::CronJob(new), Object::CronJob(old)) => new.status = old.status.clone(),
        (Object::PersistentVolumeClaim(new), Object::PersistentVolumeClaim(old)) => {
            new.status = old.status.clone()
        }
        _ => {}
    }
}

fn set_own_metadata(object: &mut Object, own: &ObjectMeta) {
    let metadata = object.metadata_mut();
    metadata.uid.clone_from(&own.uid);
    metadata.resource_version.clone_from(&own.resource_version);
    (metadata.generation, metadata.creation_timestamp) = (own.generation, own.creation_timestamp);
    (metadata.deletion_timestamp, metadata.managed_fields) = (None, Vec::new());
    if let Object::Job(job) = object {
        job.status = Default::default();
        job.assign_identity(&own.uid);
    }
}

/// What makes a job another than the unfinished `run`, although its manifest may be the same.
fn difference(item: &Item, run: &Run) -> Option<Problem> {
    let (new, old, job) = (item.pins.as_ref()?, &run.definition.pins, item.object.as_job()?);
    let name = &job.metadata.name;
    let differs = |field: String, what: String| {
        Some(Problem::new(field, format!("job {name:?} has not finished, and {what}")))
    };
    if item.origin.folder != run.definition.folder {
        let from =
            run.definition.folder.as_ref().map_or("no folder".into(), |it| format!("{it:?}"));
        return differs("metadata.name".into(), format!("its manifest is from {from}"));
    }
    for (path, container) in job.spec.template.spec.containers_with_paths() {
        let (new, old) = (new.images.get(&container.image), old.images.get(&container.image));
        if new.zip(old).is_some_and(|(new, old)| {
            (new.digest, &new.env, &new.data) != (old.digest, &old.env, &old.data)
        }) {
            let what = format!("the module {:?} has changed since it started", container.image);
            return differs(format!("spec.template.spec.{path}.image"), what);
        }
    }
    if new.each != old.each {
        return differs(
            job.annotation_path(keys::EACH),
            "its inputs have changed since it started".into(),
        );
    }
    None
}

fn has_key(object: &Object, key: &str) -> bool {
    match object {
        Object::ConfigMap(config_map) => config_map.entries().any(|(it, _)| it == key),
        Object::Secret(secret) => secret.entries().any(|(it, _)| it == key),
        _ => false,
    }
}
