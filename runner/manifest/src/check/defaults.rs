//! The values that a valid object gets for what it leaves out.

use super::job::INDEXED_COUNT_MAX;
use crate::{
    Blob, COUNT_MAX, CompletionMode, Container, CronJobSpec, DEFAULT_BACKOFF_LIMIT, Job, JobSpec,
    Object, ObjectMeta, PodSpec, RestartPolicy, Secret, Volume, VolumeSource, keys,
};

pub(super) const GRACE_PERIOD_SECONDS: i64 = 30;
pub(super) const SCHEDULER_NAME: &str = "default-scheduler";
pub(super) const TERMINATION_MESSAGE_PATH: &str = "/dev/termination-log";
pub(super) const FILE_MODE: u32 = 0o644;

pub(super) fn fill_object(object: &mut Object) {
    match object {
        Object::Job(job) => return fill_job(job),
        Object::CronJob(cron_job) => fill_cron_job(&mut cron_job.spec),
        Object::Secret(secret) => fill_secret(secret),
        Object::Queue(queue) => queue.metadata.namespace.clear(),
        Object::ConfigMap(_) | Object::PersistentVolumeClaim(_) => {}
    }
    drop_bookkeeping(object.metadata_mut());
}

fn drop_bookkeeping(metadata: &mut ObjectMeta) {
    metadata.managed_fields = Vec::new();
    metadata.self_link.clear();
}

pub(super) fn fill_job(job: &mut Job) {
    drop_bookkeeping(&mut job.metadata);
    job.metadata.annotations.remove(keys::RUN);
    if job.each().is_some() {
        fill_each(&mut job.spec);
    } else {
        fill_counts(job);
    }
    let spec = &mut job.spec;
    spec.backoff_limit = Some(spec.backoff_limit());
    spec.pod_replacement_policy = Some(spec.pod_replacement_policy());
    spec.completion_mode.get_or_insert_default();
    spec.suspend.get_or_insert(false);
    spec.manual_selector.get_or_insert(false);
    fill_pod(&mut spec.template.spec);
}

fn fill_counts(job: &mut Job) {
    let parallelism = job.spec.parallelism();
    // The mark lets a second check tell this value from one that a user may not write.
    if job.spec.parallelism.is_none() && job.spec.is_indexed() && parallelism > INDEXED_COUNT_MAX {
        job.metadata
            .annotations
            .insert(keys::DEFAULTED_PARALLELISM.into(), parallelism.to_string());
    }
    job.spec.completions = job.spec.completions();
    job.spec.parallelism = Some(parallelism);
}

/// Inputs fail one by one, so whatever the manifest says about retries holds for each of them.
/// The counts wait for [`Job::set_input_count`].
fn fill_each(spec: &mut JobSpec) {
    spec.completion_mode = Some(CompletionMode::Indexed);
    if spec.backoff_limit_per_index.is_none() {
        let restarts = spec.template.spec.restart_policy() == RestartPolicy::OnFailure;
        let unwritten = if restarts { DEFAULT_BACKOFF_LIMIT } else { 0 };
        spec.backoff_limit_per_index =
            Some(spec.backoff_limit.replace(COUNT_MAX).unwrap_or(unwritten));
    }
}

/// Fields without effect here get Kubernetes' defaults too, so that a template exported from a
/// cluster equals the one that it was made from.
fn fill_pod(spec: &mut PodSpec) {
    spec.dns_policy.get_or_insert_default();
    spec.security_context.get_or_insert_default();
    spec.termination_grace_period_seconds.get_or_insert(GRACE_PERIOD_SECONDS);
    fill_text(&mut spec.scheduler_name, SCHEDULER_NAME);
    spec.volumes.iter_mut().for_each(fill_volume);
    // Kubernetes 1.34 keeps a container's own restart policy only where it makes a sidecar.
    let plain_inits = spec.init_containers.iter_mut().filter(|init| !init.is_sidecar());
    plain_inits.chain(&mut spec.containers).for_each(|container| container.restart_policy = None);
    spec.all_containers_mut().for_each(fill_container);
}

fn fill_volume(volume: &mut Volume) {
    if volume.source() == VolumeSource::EmptyDir {
        volume.empty_dir.get_or_insert_default();
    }
    if let Some(config_map) = &mut volume.config_map {
        config_map.default_mode.get_or_insert(FILE_MODE);
    }
    if let Some(secret) = &mut volume.secret {
        secret.default_mode.get_or_insert(FILE_MODE);
    }
}

fn fill_container(container: &mut Container) {
    container.restart_policy_rules.clear();
    container.image_pull_policy = Some(container.image_pull_policy());
    container.termination_message_policy.get_or_insert_default();
    fill_text(&mut container.termination_message_path, TERMINATION_MESSAGE_PATH);
    container.ports.iter_mut().for_each(|port| fill_text(&mut port.protocol, "TCP"));
    for source in container.env.iter_mut().filter_map(|variable| variable.value_from.as_mut()) {
        if let Some(field) = &mut source.field_ref {
            fill_text(&mut field.api_version, "v1");
        }
        if let Some(resource) = &mut source.resource_field_ref {
            resource.divisor.get_or_insert_default();
        }
    }
    let resources = &mut container.resources;
    for amount in resources.limits.values_mut().chain(resources.requests.values_mut()) {
        *amount = amount.round_up_to_millis();
    }
}

fn fill_text(field: &mut String, default: &str) {
    if field.is_empty() {
        field.push_str(default);
    }
}

/// As in Kubernetes, the job's own defaults are filled in only when a job is created.
fn fill_cron_job(spec: &mut CronJobSpec) {
    spec.suspend.get_or_insert(false);
    spec.successful_jobs_history_limit = Some(spec.successful_jobs_history_limit());
    spec.failed_jobs_history_limit = Some(spec.failed_jobs_history_limit());
    fill_pod(&mut spec.job_template.spec.template.spec);
}

fn fill_secret(secret: &mut Secret) {
    let text = std::mem::take(&mut secret.string_data);
    secret.data.extend(text.into_iter().map(|(key, text)| (key, Blob(text.0.into_bytes()))));
    fill_text(&mut secret.r#type, "Opaque");
}
