//! Decides whether a pod can ever run on this node, and starts its template.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::Path;

use runner_engine::pod_parts::granted_host_path;
use runner_executor::PodTemplate;
use runner_manifest::{Job, Pod, PodSpec, Resources, VolumeSource, keys, validate_pod};

use super::sighting::Sighting;
use super::status::Cause;
use crate::Config;

/// The annotations that need a manifest's folder, a runner's queue or an embedding program.
const LOCAL_ANNOTATIONS: [&str; 4] = [keys::EACH, keys::OUTPUT, keys::AFTER, keys::HOST_FUNCTIONS];

/// The pod's template, still without images, ConfigMaps and Secrets. Blocks.
pub(super) fn vet(seen: &Sighting, config: &Config) -> Result<PodTemplate, Cause> {
    if let Some(invalid) = &seen.unreadable {
        return Err(unsupported(invalid));
    }
    let pod = &seen.pod;
    validate_pod(pod).map_err(unsupported)?;
    if let Some(key) = LOCAL_ANNOTATIONS.iter().find(|key| pod.metadata.annotation(key).is_some()) {
        return Err(unsupported(format!("the annotation {key} has no meaning on a cluster")));
    }
    // The runner's settings are read from a job's pod template.
    let mut job = Job::default();
    (job.spec.template.metadata, job.spec.template.spec) = (pod.metadata.clone(), pod.spec.clone());
    let mut spec = job.pod_spec().into_owned();
    leave_out_token(&mut spec);
    // The node keeps the deadline, which counts across its restarts and can be shortened.
    spec.active_deadline_seconds = None;
    check_size(&spec, config.pool)?;
    let mut template = PodTemplate {
        metadata: pod.metadata.clone(),
        spec,
        stdin: job.stdin().map(Into::into),
        restart_delay: job.backoff(),
        share_key: share_key(pod),
        ..PodTemplate::default()
    };
    grant_volumes(&mut template, config)?;
    Ok(template)
}

pub(super) fn unsupported(message: impl ToString) -> Cause {
    Cause::new("Unsupported", message)
}

/// A guest has no network to use a token on. Validation lets no other projected volume through.
fn leave_out_token(spec: &mut PodSpec) {
    let tokens: Vec<_> = spec.volumes.extract_if(.., |volume| volume.projected.is_some()).collect();
    for container in spec.all_containers_mut() {
        container.volume_mounts.retain(|mount| tokens.iter().all(|token| token.name != mount.name));
    }
}

fn check_size(spec: &PodSpec, pool: Resources) -> Result<(), Cause> {
    if let Some(field) = spec.zero_resource() {
        return Err(unsupported(format!(
            "spec.{field}: must be more than zero; leave it out for the default"
        )));
    }
    let need = spec.need();
    if need.fits_in(pool) {
        return Ok(());
    }
    let reason = if need.memory_bytes > pool.memory_bytes { "OutOfmemory" } else { "OutOfcpu" };
    Err(Cause::new(reason, format!("the pod needs {need}, and the node's whole pool is {pool}")))
}

fn grant_volumes(template: &mut PodTemplate, config: &Config) -> Result<(), Cause> {
    for (position, volume) in template.spec.volumes.iter().enumerate() {
        let field = format!("spec.volumes[{position}]");
        match volume.source() {
            VolumeSource::Claim(_) => {
                return Err(unsupported(format!(
                    "{field}: this node cannot mount a persistentVolumeClaim"
                )));
            }
            VolumeSource::HostPath(source) => {
                let granted = granted_host_path(
                    Path::new(&source.path),
                    &config.allowed_paths,
                    &config.state_dir,
                );
                let path = granted
                    .map_err(|why| Cause::new("HostPathNotAllowed", format!("{field}: {why}")))?;
                template.host_volumes.insert(volume.name.clone(), path);
            }
            VolumeSource::EmptyDir | VolumeSource::ConfigMap(_) | VolumeSource::Secret(_) => {}
        }
    }
    Ok(())
}

/// The pods of one job share a worker. An owner can be made up, so the namespace counts too.
fn share_key(pod: &Pod) -> u64 {
    let owner = pod.metadata.controller().map_or(&pod.metadata.uid, |owner| &owner.uid);
    let mut hasher = DefaultHasher::new();
    (&pod.metadata.namespace, owner).hash(&mut hasher);
    hasher.finish()
}
