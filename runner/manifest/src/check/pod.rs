//! Rules for a pod's spec.

use std::collections::BTreeSet;

use super::{defaults, names::Form, unsupported_volume};
use crate::{
    COUNT_MAX, DnsPolicy, Invalid, OpaqueMap, Pod, PodSpec, PodTemplateSpec, Problem, Toleration,
    VolumeSource, keys,
    problem::{Findings, Path},
    types::is_default,
};

/// Tells whether a pod from a cluster, which the cluster has validated, can run here.
///
/// The service account token that a cluster adds to every pod is no obstacle: without a network a
/// guest has no use for it, and its volume counts as an empty folder.
///
/// # Errors
///
/// With everything that the pod needs and the runner lacks, such as an NFS volume or a GPU.
pub fn validate_pod(pod: &Pod) -> Result<(), Invalid> {
    let mut findings = Findings::default();
    let mut spec = pod.spec.clone();
    for (index, volume) in spec.volumes.iter_mut().enumerate() {
        let is_token =
            volume.name.starts_with("kube-api-access-") && volume.projected.take().is_some();
        // A cluster gives every volume a source, so this one has a source that our types lack.
        let has_no_source = volume.source() == VolumeSource::EmptyDir
            && volume.empty_dir.is_none()
            && volume.projected.is_none();
        if has_no_source && !is_token {
            findings
                .errors
                .push(Problem { path: format!("spec.volumes[{index}]"), ..unsupported_volume() });
        }
    }
    if let Some(fuel) = pod.metadata.annotation(keys::FUEL) {
        findings.fuel_annotation(&Path::Root.field("metadata.annotations").key(keys::FUEL), fuel);
    }
    findings.pod_needs(&Path::Root.field("spec"), &spec);
    findings.finish().map(drop)
}

/// Whether a structure is there and not just `{}`, which a cluster fills in.
pub(super) fn has_content(map: Option<&OpaqueMap>) -> bool {
    map.is_some_and(|map| !map.is_empty())
}

impl Findings {
    pub(super) fn pod_template(&mut self, path: &Path<'_>, template: &PodTemplateSpec) {
        self.labels_and_annotations(&path.field("metadata"), &template.metadata);
        let (path, spec) = (path.field("spec"), &template.spec);
        self.pod_needs(&path, spec);
        self.cluster_fields(&path, spec);
        self.foreign_pod_fields(&path, spec);
        self.ignored_pod_fields(&path, spec);
        for (field, list) in
            [("initContainers", &spec.init_containers), ("containers", &spec.containers)]
        {
            for (path, container) in path.field(field).items(list) {
                self.container_cluster_fields(&path, container);
            }
        }
    }

    /// The fields that decide what a pod does.
    fn pod_needs(&mut self, path: &Path<'_>, spec: &PodSpec) {
        self.volumes(&path.field("volumes"), &spec.volumes);
        if spec.containers.is_empty() {
            self.error(&path.field("containers"), "is required")
                .hint("list at least one container, with a `name` and an `image`");
        }
        let mut names = BTreeSet::new();
        for (field, list) in
            [("containers", &spec.containers), ("initContainers", &spec.init_containers)]
        {
            for (path, container) in path.field(field).items(list) {
                let name_path = path.field("name");
                if self.name(&name_path, &container.name, Form::DnsLabel)
                    && !names.insert(&container.name)
                {
                    self.error(
                        &name_path,
                        format!("another container is named `{}`", container.name),
                    );
                }
                self.container(&path, container, spec, field == "initContainers");
            }
        }
        if spec.active_deadline_seconds.is_some_and(|it| it == 0 || it > COUNT_MAX.into()) {
            self.error(
                &path.field("activeDeadlineSeconds"),
                format!("must be between 1 and {COUNT_MAX}"),
            );
        }
        self.optional_name(&path.field("hostname"), &spec.hostname, Form::DnsLabel);
        let has_resources = spec.resources.as_ref().is_some_and(|it| !is_default(it));
        self.refused(&path.field("resources"), has_resources, "set resources on each container");
        let has_claims = !spec.resource_claims.is_empty();
        self.refused(&path.field("resourceClaims"), has_claims, "a guest cannot use devices");
        let has_ephemeral = !spec.ephemeral_containers.is_empty();
        self.refused(
            &path.field("ephemeralContainers"),
            has_ephemeral,
            "list them in `containers`",
        );
    }

    /// Fields without effect here, which must still be such that a cluster would take them.
    fn cluster_fields(&mut self, path: &Path<'_>, spec: &PodSpec) {
        self.labels(&path.field("nodeSelector"), &spec.node_selector);
        for (field, name) in [
            ("serviceAccountName", spec.service_account_name.as_str()),
            ("nodeName", &spec.node_name),
        ] {
            self.optional_name(&path.field(field), name, Form::DnsSubdomain);
        }
        if let Some(name) = &spec.runtime_class_name {
            self.name(&path.field("runtimeClassName"), name, Form::DnsSubdomain);
        }
        self.optional_name(&path.field("subdomain"), &spec.subdomain, Form::DnsLabel);
        let preemption = spec.preemption_policy.as_deref().unwrap_or_default();
        self.optional_choice(
            &path.field("preemptionPolicy"),
            preemption,
            &["PreemptLowerPriority", "Never"],
        );
        if let Some(os) = &spec.os {
            let name = os.get("name").and_then(|name| name.as_str()).unwrap_or_default();
            self.required(&path.field("os.name"), name);
            self.optional_choice(&path.field("os.name"), name, &["linux", "windows"]);
        }
        if spec.dns_policy == Some(DnsPolicy::None) && spec.dns_config.is_none() {
            self.error(&path.field("dnsConfig"), "is required with `dnsPolicy: None`");
        }
        if spec.host_pid && spec.share_process_namespace == Some(true) {
            self.error(
                &path.field("shareProcessNamespace"),
                "cannot be set together with `hostPID`",
            );
        }
        for (path, toleration) in path.field("tolerations").items(&spec.tolerations) {
            self.toleration(&path, toleration);
        }
    }

    fn toleration(&mut self, path: &Path<'_>, toleration: &Toleration) {
        let Toleration { key, operator, value, effect, toleration_seconds } = toleration;
        self.optional_name(&path.field("key"), key, Form::QualifiedName);
        self.name(&path.field("value"), value, Form::LabelValue);
        self.optional_choice(&path.field("operator"), operator, &["Equal", "Exists"]);
        self.optional_choice(
            &path.field("effect"),
            effect,
            &["NoSchedule", "PreferNoSchedule", "NoExecute"],
        );
        if key.is_empty() && operator != "Exists" {
            self.error(&path.field("operator"), "must be `Exists` when there is no `key`");
        }
        if operator == "Exists" && !value.is_empty() {
            self.error(&path.field("operator"), "must not be `Exists` when there is a `value`");
        }
        if toleration_seconds.is_some() && effect != "NoExecute" {
            self.error(&path.field("effect"), "must be `NoExecute` with `tolerationSeconds`");
        }
    }

    /// What a cluster fills in by default draws no warning, so that its output applies quietly.
    fn ignored_pod_fields(&mut self, path: &Path<'_>, spec: &PodSpec) {
        let has_own_account = spec.service_account != spec.service_account_name;
        let fields = [
            ("affinity", has_content(spec.affinity.as_ref())),
            ("automountServiceAccountToken", spec.automount_service_account_token.is_some()),
            ("dnsConfig", has_content(spec.dns_config.as_ref())),
            ("dnsPolicy", spec.dns_policy.is_some_and(|it| it != DnsPolicy::ClusterFirst)),
            ("enableServiceLinks", spec.enable_service_links.is_some()),
            ("hostAliases", !spec.host_aliases.is_empty()),
            ("hostIPC", spec.host_ipc),
            ("hostNetwork", spec.host_network),
            ("hostPID", spec.host_pid),
            ("hostUsers", spec.host_users.is_some()),
            ("hostnameOverride", spec.hostname_override.is_some()),
            ("imagePullSecrets", !spec.image_pull_secrets.is_empty()),
            ("nodeName", !spec.node_name.is_empty()),
            ("nodeSelector", !spec.node_selector.is_empty()),
            ("os", spec.os.is_some()),
            ("overhead", !spec.overhead.is_empty()),
            ("preemptionPolicy", spec.preemption_policy.is_some()),
            ("priority", spec.priority.is_some()),
            ("readinessGates", !spec.readiness_gates.is_empty()),
            ("runtimeClassName", spec.runtime_class_name.is_some()),
            (
                "schedulerName",
                !matches!(spec.scheduler_name.as_str(), "" | defaults::SCHEDULER_NAME),
            ),
            ("schedulingGates", !spec.scheduling_gates.is_empty()),
            ("securityContext", has_content(spec.security_context.as_ref())),
            ("serviceAccount", has_own_account && !spec.service_account.is_empty()),
            ("serviceAccountName", !spec.service_account_name.is_empty()),
            ("setHostnameAsFQDN", spec.set_hostname_as_fqdn.is_some()),
            ("shareProcessNamespace", spec.share_process_namespace.is_some()),
            ("subdomain", !spec.subdomain.is_empty()),
            (
                "terminationGracePeriodSeconds",
                spec.termination_grace_period_seconds
                    .is_some_and(|it| it != defaults::GRACE_PERIOD_SECONDS),
            ),
            ("tolerations", !spec.tolerations.is_empty()),
            ("topologySpreadConstraints", !spec.topology_spread_constraints.is_empty()),
        ];
        self.ignored(path, &fields);
    }
}
