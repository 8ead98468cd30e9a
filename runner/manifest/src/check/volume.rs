//! Rules for volumes and their mounts.

use std::collections::BTreeSet;

use super::{
    defaults,
    names::{Form, has_backstep},
};
use crate::{
    KeyToPath, PodSpec, Problem, Volume, VolumeMount,
    problem::{Findings, Path, closest, excerpt},
};

const MODE_MAX: u32 = 0o777;

/// The problem, still without a path, of a volume whose source has no counterpart here.
pub(crate) fn unsupported_volume() -> Problem {
    Problem::new("", "this type of volume is not supported here")
        .with_hint("use `emptyDir`, `hostPath`, `configMap`, `secret` or `persistentVolumeClaim`")
}

impl Findings {
    pub(super) fn volumes(&mut self, path: &Path<'_>, volumes: &[Volume]) {
        let mut names = BTreeSet::new();
        for (path, volume) in path.items(volumes) {
            let name_path = path.field("name");
            if self.name(&name_path, &volume.name, Form::DnsLabel) && !names.insert(&volume.name) {
                self.error(&name_path, format!("another volume is named `{}`", volume.name));
            }
            let sources = [
                ("emptyDir", volume.empty_dir.is_some()),
                ("hostPath", volume.host_path.is_some()),
                ("secret", volume.secret.is_some()),
                ("persistentVolumeClaim", volume.persistent_volume_claim.is_some()),
                ("configMap", volume.config_map.is_some()),
            ];
            for (field, _) in sources.into_iter().filter(|(_, is_set)| *is_set).skip(1) {
                self.error(&path.field(field), "a volume can have only one source");
            }
            self.volume_source(&path, volume);
        }
    }

    fn volume_source(&mut self, path: &Path<'_>, volume: &Volume) {
        if let Some(empty_dir) = &volume.empty_dir {
            let path = path.field("emptyDir");
            empty_dir.size_limit.inspect(|limit| self.amount(&path.field("sizeLimit"), *limit));
            let fields = [
                ("medium", !empty_dir.medium.is_empty()),
                ("sizeLimit", empty_dir.size_limit.is_some()),
            ];
            self.ignored(&path, &fields);
        }
        if let Some(host_path) = &volume.host_path {
            self.required(&path.field("hostPath.path"), &host_path.path);
            if has_backstep(&host_path.path) {
                self.error(&path.field("hostPath.path"), "must not contain `..`")
                    .hint("outside the manifest's folder, write an absolute path and grant it with `--allow-path`");
            }
        }
        if let Some(secret) = &volume.secret {
            self.required(&path.field("secret.secretName"), &secret.secret_name);
            self.key_files(&path.field("secret"), &secret.items, secret.default_mode);
        }
        if let Some(config_map) = &volume.config_map {
            self.required(&path.field("configMap.name"), &config_map.name);
            self.key_files(&path.field("configMap"), &config_map.items, config_map.default_mode);
        }
        if let Some(claim) = &volume.persistent_volume_claim {
            self.required(&path.field("persistentVolumeClaim.claimName"), &claim.claim_name);
        }
        if volume.projected.is_some() {
            self.add(&path.field("projected"), unsupported_volume());
        }
    }

    fn key_files(&mut self, path: &Path<'_>, items: &[KeyToPath], default_mode: Option<u32>) {
        self.file_mode(path, "defaultMode", default_mode);
        for (path, item) in path.field("items").items(items) {
            self.required(&path.field("key"), &item.key);
            self.file_mode(&path, "mode", item.mode);
            let path = path.field("path");
            self.required(&path, &item.path);
            self.descending_path(&path, &item.path);
            if item.path.starts_with("..") && !item.path.starts_with("../") {
                self.error(&path, "must not start with `..`");
            }
        }
    }

    fn file_mode(&mut self, path: &Path<'_>, field: &str, mode: Option<u32>) {
        self.at_most(&path.field(field), mode, MODE_MAX, ", which is 0777 in octal");
        self.ignored(path, &[(field, mode.is_some_and(|mode| mode != defaults::FILE_MODE))]);
    }

    pub(super) fn mounts(&mut self, path: &Path<'_>, mounts: &[VolumeMount], pod: &PodSpec) {
        let mut mount_paths = BTreeSet::new();
        for (path, mount) in path.items(mounts) {
            let name_path = path.field("name");
            if self.required(&name_path, &mount.name)
                && pod.volume(&mount.name).is_none()
                && !self.is_full()
            {
                let names = pod.volumes.iter().map(|volume| volume.name.as_str());
                self.error(&name_path, format!("no volume is named {:?}", excerpt(&mount.name)))
                    .hint(match closest(&mount.name, names) {
                        Some(meant) => format!("did you mean `{}`?", excerpt(meant)),
                        None => "add it to the pod's `volumes`".into(),
                    });
            }
            let mount_path = path.field("mountPath");
            if self.required(&mount_path, &mount.mount_path)
                && !mount_paths.insert(&mount.mount_path)
            {
                self.error(&mount_path, "must be unique: another volume is mounted there");
            }
            self.descending_path(&path.field("subPath"), &mount.sub_path);
            self.descending_path(&path.field("subPathExpr"), &mount.sub_path_expr);
            if !mount.sub_path.is_empty() && !mount.sub_path_expr.is_empty() {
                self.error(&path.field("subPathExpr"), "cannot be set together with `subPath`");
            }
            self.mount_options(&path, mount);
        }
    }

    fn mount_options(&mut self, path: &Path<'_>, mount: &VolumeMount) {
        let options = [
            (
                "mountPropagation",
                &mount.mount_propagation,
                ["None", "HostToContainer", "Bidirectional"],
            ),
            (
                "recursiveReadOnly",
                &mount.recursive_read_only,
                ["Disabled", "IfPossible", "Enabled"],
            ),
        ];
        for (field, value, choices) in options {
            let Some(value) = value else { continue };
            self.optional_choice(&path.field(field), value, &choices);
            self.ignored(path, &[(field, value != choices[0])]);
        }
        if !mount.read_only && mount.recursive_read_only.as_ref().is_some_and(|it| it != "Disabled")
        {
            self.error(&path.field("recursiveReadOnly"), "requires `readOnly: true`");
        }
    }
}
