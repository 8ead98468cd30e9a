//! Reads the protobuf bodies that `kubectl create KIND` sends, as the JSON that they stand for.
//!
//! The generated types have no JSON form, so each field is listed here. A field that is set and
//! not listed is an error.

use std::collections::BTreeMap;
use std::mem::take;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use k8s_pb::api::batch::v1 as batch;
use k8s_pb::api::core::v1 as core;
use k8s_pb::apimachinery::pkg::api::resource::Quantity;
use k8s_pb::apimachinery::pkg::apis::meta::v1 as meta;
use k8s_pb::apimachinery::pkg::runtime::Unknown;
use prost::Message;
use serde_json::{Map, Value};

use crate::wire::{Reason, Status};

pub(super) const MEDIA_TYPE: &str = "application/vnd.kubernetes.protobuf";

const MAGIC: &[u8] = b"k8s\0";

pub(super) fn to_json(body: &[u8]) -> Result<Value, Status> {
    let envelope = body.strip_prefix(MAGIC);
    let envelope =
        envelope.ok_or_else(|| Status::bad_request("the body is not Kubernetes' protobuf"))?;
    let envelope = Unknown::decode(envelope).map_err(Status::bad_request)?;
    let (types, raw) = (envelope.type_meta.clone().unwrap_or_default(), envelope.raw());
    let mut document = match types.kind() {
        "Job" => decode::<batch::Job>(raw),
        "CronJob" => decode::<batch::CronJob>(raw),
        "ConfigMap" => decode::<core::ConfigMap>(raw),
        "Secret" => decode::<core::Secret>(raw),
        "Namespace" => decode::<core::Namespace>(raw),
        "DeleteOptions" => decode::<meta::DeleteOptions>(raw),
        other => Err(unreadable(&format!("a {other:?}"))),
    }?;
    document["kind"] = types.kind().into();
    Ok(document)
}

fn decode<T: Message + Default + IntoJson>(raw: &[u8]) -> Result<Value, Status> {
    T::decode(raw).map_err(Status::bad_request)?.into_json()
}

fn unreadable(what: &str) -> Status {
    let message = format!(
        "cannot read {what} from protobuf. Send JSON, for example by adding \
         `--dry-run=client -o json | kubectl create -f -`"
    );
    Status::new(Reason::UnsupportedMediaType, message)
}

trait IntoJson {
    fn into_json(self) -> Result<Value, Status>;
}

macro_rules! scalars {
    ($($type:ty),*) => {$(
        impl IntoJson for $type {
            fn into_json(self) -> Result<Value, Status> {
                Ok(self.into())
            }
        }
    )*};
}
scalars!(String, bool, i32, i64);

impl IntoJson for Vec<u8> {
    fn into_json(self) -> Result<Value, Status> {
        Ok(BASE64_STANDARD.encode(self).into())
    }
}

impl IntoJson for Quantity {
    fn into_json(self) -> Result<Value, Status> {
        self.string.into_json()
    }
}

impl<T: IntoJson> IntoJson for Option<T> {
    fn into_json(self) -> Result<Value, Status> {
        self.map_or(Ok(Value::Null), T::into_json)
    }
}

impl<T: IntoJson> IntoJson for Vec<T> {
    fn into_json(self) -> Result<Value, Status> {
        if self.is_empty() { Ok(Value::Null) } else { self.into_iter().map(T::into_json).collect() }
    }
}

impl<T: IntoJson> IntoJson for BTreeMap<String, T> {
    fn into_json(self) -> Result<Value, Status> {
        if self.is_empty() {
            return Ok(Value::Null);
        }
        self.into_iter().map(|(key, value)| Ok((key, value.into_json()?))).collect()
    }
}

/// Go writes every field that is no pointer, so an empty one is as good as absent.
fn insert(object: &mut Map<String, Value>, field: &str, value: Value) {
    match (field, value) {
        (_, Value::Null) => {}
        (_, Value::String(text)) if text.is_empty() => {}
        ("local_object_reference" | "volume_source", Value::Object(inlined)) => {
            object.extend(inlined)
        }
        (_, value) => drop(object.insert(json_name(field), value)),
    }
}

fn json_name(field: &str) -> String {
    let mut words = field.trim_start_matches("r#").split('_');
    let first = words.next().unwrap_or_default().to_owned();
    words.fold(first, |name, word| match word {
        "ip" | "ipc" | "pid" | "fqdn" => name + &word.to_uppercase(),
        _ => name + &word[..1].to_uppercase() + &word[1..],
    })
}

/// The fields after a `;` are the server's to set, and are dropped as they are from JSON.
macro_rules! messages {
    ($($module:ident::$type:ident { $($field:ident),* $(; $($dropped:ident),*)? })*) => {$(
        impl IntoJson for $module::$type {
            fn into_json(mut self) -> Result<Value, Status> {
                let mut object = Map::new();
                $(insert(&mut object, stringify!($field), take(&mut self.$field).into_json()?);)*
                $($(take(&mut self.$dropped);)*)?
                if self != Self::default() {
                    return Err(unreadable(concat!("all that this ", stringify!($type), " holds")));
                }
                Ok(object.into())
            }
        }
    )*};
}

messages! {
    meta::ObjectMeta {
        name, generate_name, namespace, uid, resource_version, labels, annotations,
        owner_references, finalizers; self_link, generation, creation_timestamp, managed_fields
    }
    meta::OwnerReference { api_version, kind, name, uid, controller, block_owner_deletion }
    meta::LabelSelector { match_labels, match_expressions }
    meta::LabelSelectorRequirement { key, operator, values }
    meta::DeleteOptions { grace_period_seconds, preconditions, propagation_policy, dry_run }
    meta::Preconditions { uid, resource_version }

    batch::Job { metadata, spec; status }
    batch::JobSpec {
        parallelism, completions, active_deadline_seconds, pod_failure_policy, success_policy,
        backoff_limit, backoff_limit_per_index, max_failed_indexes, selector, manual_selector,
        template, ttl_seconds_after_finished, completion_mode, suspend, pod_replacement_policy,
        managed_by
    }
    batch::PodFailurePolicy { rules }
    batch::PodFailurePolicyRule { action, on_exit_codes, on_pod_conditions }
    batch::PodFailurePolicyOnExitCodesRequirement { container_name, operator, values }
    batch::PodFailurePolicyOnPodConditionsPattern { r#type, status }
    batch::SuccessPolicy { rules }
    batch::SuccessPolicyRule { succeeded_indexes, succeeded_count }
    batch::CronJob { metadata, spec; status }
    batch::CronJobSpec {
        schedule, time_zone, starting_deadline_seconds, concurrency_policy, suspend, job_template,
        successful_jobs_history_limit, failed_jobs_history_limit
    }
    batch::JobTemplateSpec { metadata, spec }

    core::ConfigMap { metadata, immutable, data, binary_data }
    core::Secret { metadata, immutable, data, string_data, r#type }
    core::Namespace { metadata; spec, status }
    core::PodTemplateSpec { metadata, spec }
    core::PodSpec {
        volumes, init_containers, containers, restart_policy, termination_grace_period_seconds,
        active_deadline_seconds, dns_policy, node_selector, service_account_name, service_account,
        automount_service_account_token, node_name, host_network, host_pid, host_ipc,
        share_process_namespace, security_context, image_pull_secrets, hostname, subdomain,
        scheduler_name, tolerations, priority_class_name, priority, runtime_class_name,
        enable_service_links, preemption_policy, overhead, set_hostname_as_fqdn, host_users,
        resources, hostname_override
    }
    core::PodSecurityContext { run_as_user, run_as_group, run_as_non_root, fs_group }
    core::Toleration { key, operator, value, effect, toleration_seconds }
    core::LocalObjectReference { name }
    core::Container {
        name, image, command, args, working_dir, ports, env_from, env, resources, restart_policy,
        volume_mounts, termination_message_path, termination_message_policy, image_pull_policy,
        security_context, stdin, stdin_once, tty
    }
    core::SecurityContext {
        capabilities, privileged, run_as_user, run_as_group, run_as_non_root,
        read_only_root_filesystem, allow_privilege_escalation
    }
    core::Capabilities { add, drop }
    core::ContainerPort { name, host_port, container_port, protocol, host_ip }
    core::ResourceRequirements { limits, requests }
    core::EnvVar { name, value, value_from }
    core::EnvVarSource { field_ref, resource_field_ref, config_map_key_ref, secret_key_ref }
    core::ObjectFieldSelector { api_version, field_path }
    core::ResourceFieldSelector { container_name, resource, divisor }
    core::ConfigMapKeySelector { local_object_reference, key, optional }
    core::SecretKeySelector { local_object_reference, key, optional }
    core::EnvFromSource { prefix, config_map_ref, secret_ref }
    core::ConfigMapEnvSource { local_object_reference, optional }
    core::SecretEnvSource { local_object_reference, optional }
    core::VolumeMount {
        name, read_only, recursive_read_only, mount_path, sub_path, mount_propagation, sub_path_expr
    }
    core::Volume { name, volume_source }
    core::VolumeSource { host_path, empty_dir, secret, persistent_volume_claim, config_map }
    core::HostPathVolumeSource { path, r#type }
    core::EmptyDirVolumeSource { medium, size_limit }
    core::SecretVolumeSource { secret_name, items, default_mode, optional }
    core::ConfigMapVolumeSource { local_object_reference, items, default_mode, optional }
    core::PersistentVolumeClaimVolumeSource { claim_name, read_only }
    core::KeyToPath { key, path, mode }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn fields_get_their_json_names_and_empty_ones_are_left_out() {
        let empty_dir = Some(core::EmptyDirVolumeSource::default());
        let volume_source = Some(core::VolumeSource { empty_dir, ..Default::default() });
        let spec = core::PodSpec {
            volumes: vec![core::Volume { name: Some("v".into()), volume_source }],
            dns_policy: Some(String::new()),
            host_pid: Some(true),
            node_selector: [("empty".into(), String::new())].into(),
            ..Default::default()
        };
        let expected = json!({"volumes": [{"name": "v", "emptyDir": {}}], "hostPID": true, "nodeSelector": {"empty": ""}});
        assert_eq!(spec.into_json().unwrap(), expected);
    }

    #[test]
    fn a_field_that_is_not_listed_is_refused() {
        let source = core::VolumeSource { nfs: Some(Default::default()), ..Default::default() };
        let status = source.into_json().unwrap_err();
        assert!(status.message.contains("this VolumeSource"), "{status:?}");
    }
}
