//! A pod, or the template of one, described.

use runner_manifest::{
    Container, ContainerState, ContainerStatus, EnvFromSource, EnvVar, Pod, PodSpec, Quantity,
    VolumeMount, VolumeSource, keys,
};

use super::{metadata, moment};
use crate::terminal::{Sheet, units};

pub fn describe(sheet: &mut Sheet, pod: &Pod) {
    let status = &pod.status;
    metadata(sheet, &pod.metadata);
    sheet.optional("Index", pod.metadata.annotation(keys::COMPLETION_INDEX));
    sheet.optional("Input", pod.metadata.annotation(keys::INPUT));
    sheet.field("Status", status.phase);
    sheet.field("Reason", &status.reason);
    sheet.field("Message", &status.message);
    spec(sheet, &pod.spec, |sheet, container| {
        let mut statuses = status.init_container_statuses.iter().chain(&status.container_statuses);
        if let Some(status) = statuses.find(|status| status.name == container.name) {
            container_status(sheet, status);
        }
    });
}

/// `more` adds what else is known of a container.
pub fn spec(sheet: &mut Sheet, spec: &PodSpec, more: impl Fn(&mut Sheet, &Container)) {
    sheet.field("Restart policy", spec.restart_policy());
    sheet.optional("Pod deadline", spec.active_deadline().map(units::seconds));
    for (role, containers) in
        [("Init container", &spec.init_containers), ("Container", &spec.containers)]
    {
        for container in containers {
            sheet.section(&format!("{role} {}", container.name), |sheet| {
                sheet.field("Image", &container.image);
                more(sheet, container);
                sheet.field("Command", words(&container.command));
                sheet.field("Args", words(&container.args));
                sheet.field("Limits", limits(container));
                let variables = container.env.iter().map(variable);
                sheet.list(
                    "Environment",
                    container.env_from.iter().map(variables_from).chain(variables),
                );
                sheet.list("Mounts", container.volume_mounts.iter().map(|it| mount(spec, it)));
            });
        }
    }
}

fn container_status(sheet: &mut Sheet, status: &ContainerStatus) {
    sheet.field("Digest", &status.image_id);
    state(sheet, "State", &status.state);
    state(sheet, "Last state", &status.last_state);
    sheet.field("Restarts", status.restart_count);
    sheet.optional("Fuel used", status.fuel_used.map(units::fuel));
    sheet.optional("Peak memory", status.peak_memory_bytes.map(units::bytes));
}

fn state(sheet: &mut Sheet, label: &str, state: &ContainerState) {
    if let Some(end) = &state.terminated {
        let time = end
            .started_at
            .zip(end.finished_at)
            .map(|(start, end)| end.duration_since(start).unsigned_abs());
        let time =
            time.map(|time| format!(", after {}", units::duration(time))).unwrap_or_default();
        sheet.field(
            label,
            format!("{}, exit code {}{time}\n{}", end.reason, end.exit_code, end.message),
        );
    } else if let Some(running) = &state.running {
        sheet.field(
            label,
            format!("Running since {}", running.started_at.map(moment).unwrap_or_default()),
        );
    } else if let Some(waiting) = &state.waiting {
        sheet.field(label, format!("Waiting: {}\n{}", waiting.reason, waiting.message));
    }
}

fn words(words: &[String]) -> String {
    let is_plain =
        |word: &str| !word.is_empty() && !word.contains(|c: char| c.is_whitespace() || c == '"');
    let quoted =
        words.iter().map(|word| if is_plain(word) { word.clone() } else { format!("{word:?}") });
    quoted.collect::<Vec<_>>().join(" ")
}

fn limits(container: &Container) -> String {
    let limits = container.limits();
    let cpu = Quantity::from_millis(limits.cpu_request_millis);
    let throttle =
        limits.cpu_limit_millis.map(|it| format!(" (at most {})", Quantity::from_millis(it)));
    let [memory, storage] = [limits.memory_bytes, limits.storage_bytes].map(Quantity::from_bytes);
    let fuel = limits.fuel.map_or(Quantity::UNLIMITED, Quantity::from_units);
    format!(
        "cpu {cpu}{}, memory {memory}, fuel {fuel}, storage {storage}",
        throttle.unwrap_or_default()
    )
}

/// Where a variable comes from. A Secret's value is never here to show.
fn variable(EnvVar { name, value, value_from }: &EnvVar) -> String {
    let Some(source) = value_from else { return format!("{name}={value}") };
    let origin = None
        .or(source
            .secret_key_ref
            .as_ref()
            .map(|it| format!("key {} of secret/{}", it.key, it.name)))
        .or(source
            .config_map_key_ref
            .as_ref()
            .map(|it| format!("key {} of configmap/{}", it.key, it.name)))
        .or(source.field_ref.as_ref().map(|it| it.field_path.clone()))
        .or(source.resource_field_ref.as_ref().map(|it| it.resource.clone()));
    format!("{name} from {}", origin.unwrap_or_default())
}

fn variables_from(source: &EnvFromSource) -> String {
    let secret = source.secret_ref.as_ref().map(|it| format!("secret/{}", it.name));
    let origin =
        secret.or(source.config_map_ref.as_ref().map(|it| format!("configmap/{}", it.name)));
    format!("{}* from {}", source.prefix, origin.unwrap_or_default())
}

fn mount(spec: &PodSpec, mount: &VolumeMount) -> String {
    let origin = match spec.volume(&mount.name).map(|volume| volume.source()) {
        Some(VolumeSource::HostPath(host)) => host.path.clone(),
        Some(VolumeSource::ConfigMap(map)) => format!("configmap/{}", map.name),
        Some(VolumeSource::Secret(secret)) => format!("secret/{}", secret.secret_name),
        Some(VolumeSource::Claim(claim)) => format!("pvc/{}", claim.claim_name),
        _ => format!("volume {}", mount.name),
    };
    format!(
        "{} from {origin}{}",
        mount.mount_path,
        if mount.read_only { ", read-only" } else { "" }
    )
}
