//! Rules for a container.

use std::collections::BTreeSet;

use super::{defaults, names::Form, pod::has_content};
use crate::{
    Container, ContainerPort, PodSpec, TerminationMessagePolicy,
    problem::{Findings, Path},
};

impl Findings {
    /// The fields that decide what a container does.
    pub(super) fn container(
        &mut self,
        path: &Path<'_>,
        container: &Container,
        pod: &PodSpec,
        is_init: bool,
    ) {
        if container.image.is_empty() {
            self.error(&path.field("image"), "is required")
                .hint("write the path of a `.wasm` file, or the name of an image");
        }
        self.environment(path, container);
        self.container_resources(&path.field("resources"), &container.resources);
        self.mounts(&path.field("volumeMounts"), &container.volume_mounts, pod);
        if container.restart_policy.is_some() && !(is_init && container.is_sidecar()) {
            self.warn(
                &path.field("restartPolicy"),
                "has no effect, but as `Always` on an init container",
            )
            .hint("the pod's `restartPolicy` belongs beside `containers`");
        }
        if is_init && !container.is_sidecar() {
            for (field, _) in hooks(container).into_iter().filter(|(_, is_set)| *is_set) {
                self.error(
                    &path.field(field),
                    "requires `restartPolicy: Always` on an init container",
                );
            }
        }
        let has_post_start =
            container.lifecycle.as_ref().is_some_and(|it| it.contains_key("postStart"));
        self.refused(&path.field("lifecycle.postStart"), has_post_start, "use an init container");
        let has_devices = !container.volume_devices.is_empty();
        self.refused(&path.field("volumeDevices"), has_devices, "use `volumeMounts`");
    }

    /// Fields without effect here, which must still be such that a cluster would take them.
    pub(super) fn container_cluster_fields(&mut self, path: &Path<'_>, container: &Container) {
        self.ports(&path.field("ports"), &container.ports);
        self.foreign_container_fields(path, container);
        let message_path = container.termination_message_path.as_str();
        let message_policy = container.termination_message_policy.unwrap_or_default();
        self.ignored(path, &hooks(container));
        let fields = [
            ("ports", !container.ports.is_empty()),
            ("resizePolicy", !container.resize_policy.is_empty()),
            ("restartPolicyRules", !container.restart_policy_rules.is_empty()),
            ("securityContext", has_content(container.security_context.as_ref())),
            ("stdin", container.stdin),
            ("stdinOnce", container.stdin_once),
            (
                "terminationMessagePath",
                !matches!(message_path, "" | defaults::TERMINATION_MESSAGE_PATH),
            ),
            ("terminationMessagePolicy", message_policy != TerminationMessagePolicy::File),
            ("tty", container.tty),
        ];
        self.ignored(path, &fields);
    }

    fn ports(&mut self, path: &Path<'_>, ports: &[ContainerPort]) {
        let mut names = BTreeSet::new();
        for (path, port) in path.items(ports) {
            let name = &port.name;
            let is_service_name = name.len() <= 15
                && Form::DnsLabel.allows(name)
                && name.contains(|c: char| c.is_ascii_lowercase())
                && !name.contains("--");
            if !(name.is_empty() || is_service_name && names.insert(name)) {
                let message = "must be unique, and at most 15 lower-case letters, digits and `-`";
                self.error(&path.field("name"), message);
            }
            if !(1..=u16::MAX.into()).contains(&port.container_port) {
                self.error(&path.field("containerPort"), "must be between 1 and 65535");
            }
            self.at_most(&path.field("hostPort"), Some(port.host_port), u16::MAX.into(), "");
            self.optional_choice(&path.field("protocol"), &port.protocol, &["TCP", "UDP", "SCTP"]);
        }
    }
}

fn hooks(container: &Container) -> [(&'static str, bool); 4] {
    [
        ("lifecycle", container.lifecycle.is_some()),
        ("livenessProbe", container.liveness_probe.is_some()),
        ("readinessProbe", container.readiness_probe.is_some()),
        ("startupProbe", container.startup_probe.is_some()),
    ]
}
