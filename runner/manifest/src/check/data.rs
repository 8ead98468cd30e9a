//! Rules for ConfigMaps, Secrets and claims.

use super::names::Form;
use crate::{
    ConfigMap, PersistentVolumeClaim, Quantity, Secret,
    problem::{Findings, Path, one_of},
};

/// The most bytes in the values of a ConfigMap or Secret.
pub const DATA_BYTES_MAX: usize = 1 << 20;

const ACCESS_MODES: [&str; 4] =
    ["ReadWriteOnce", "ReadOnlyMany", "ReadWriteMany", "ReadWriteOncePod"];

/// Kubernetes' types of Secret, each with keys of which it needs one.
const SECRET_KEYS: [(&str, &[&str]); 6] = [
    ("kubernetes.io/dockercfg", &[".dockercfg"]),
    ("kubernetes.io/dockerconfigjson", &[".dockerconfigjson"]),
    ("kubernetes.io/basic-auth", &["username", "password"]),
    ("kubernetes.io/ssh-auth", &["ssh-privatekey"]),
    ("kubernetes.io/tls", &["tls.crt"]),
    ("kubernetes.io/tls", &["tls.key"]),
];

impl Findings {
    pub(super) fn config_map(&mut self, config_map: &ConfigMap) {
        self.metadata(&config_map.metadata);
        for key in config_map.data.keys() {
            self.name(&Path::Root.field("data").key(key), key, Form::DataKey);
        }
        let path = Path::Root.field("binaryData");
        for key in config_map.binary_data.keys() {
            self.name(&path.key(key), key, Form::DataKey);
            if config_map.data.contains_key(key) {
                self.error(&path.key(key), "is also a key of `data`");
            }
        }
        self.data_size(config_map.entries().map(|(_, bytes)| bytes.len()).sum());
    }

    pub(super) fn secret(&mut self, secret: &Secret) {
        self.metadata(&secret.metadata);
        let data_keys = secret.data.keys().map(|key| ("data", key));
        for (field, key) in
            data_keys.chain(secret.string_data.keys().map(|key| ("stringData", key)))
        {
            // The key is not repeated: after a missed colon, it holds the value.
            if !Form::DataKey.allows(key) {
                self.error(
                    &Path::Root.field(field),
                    format!("each key must be {}", Form::DataKey.rule()),
                );
            }
        }
        let kept = secret.entries().filter(|(key, _)| !secret.string_data.contains_key(*key));
        let text_lens = secret.string_data.values().map(|text| text.0.len());
        self.data_size(kept.map(|(_, bytes)| bytes.len()).chain(text_lens).sum());

        let has =
            |key: &&str| secret.data.contains_key(*key) || secret.string_data.contains_key(*key);
        for (r#type, keys) in SECRET_KEYS {
            if secret.r#type == r#type && !keys.iter().any(has) {
                let message = format!("a Secret of type `{type}` needs the key {}", one_of(keys));
                self.error(&Path::Root.field("data").key(keys[0]), message);
            }
        }
    }

    fn data_size(&mut self, bytes: usize) {
        if bytes > DATA_BYTES_MAX {
            let limit = Quantity::from_bytes(DATA_BYTES_MAX as u64);
            self.error(&Path::Root.field("data"), format!("must hold at most {limit} in all"))
                .hint("mount larger files with `hostPath` or a claim");
        }
    }

    /// A claim here is a plain folder, so unlike in Kubernetes its spec may be empty.
    pub(super) fn claim(&mut self, claim: &PersistentVolumeClaim) {
        self.metadata(&claim.metadata);
        let (path, spec) = (Path::Root.field("spec"), &claim.spec);
        for (path, mode) in path.field("accessModes").items(&spec.access_modes) {
            self.required(&path, mode);
            self.optional_choice(&path, mode, &ACCESS_MODES);
        }
        if spec.access_modes.len() > 1
            && spec.access_modes.iter().any(|mode| mode == "ReadWriteOncePod")
        {
            self.error(
                &path.field("accessModes"),
                "cannot have other modes beside `ReadWriteOncePod`",
            );
        }
        if let Some(storage) = spec.resources.requests.get("storage") {
            let path = path.field("resources.requests[storage]");
            self.bytes(&path, *storage);
            if storage.is_zero() {
                self.error(&path, "must be greater than 0");
            }
        }
        if let Some(selector) = &spec.selector {
            self.selector(&path.field("selector"), selector);
        }
        let volume_mode = spec.volume_mode.as_deref().unwrap_or_default();
        self.optional_choice(&path.field("volumeMode"), volume_mode, &["Filesystem"]);
        self.refused(&path.field("dataSource"), spec.data_source.is_some(), "a claim starts empty");
        self.refused(
            &path.field("dataSourceRef"),
            spec.data_source_ref.is_some(),
            "a claim starts empty",
        );
        let fields = [
            ("selector", spec.selector.is_some()),
            ("storageClassName", spec.storage_class_name.is_some()),
            ("volumeAttributesClassName", spec.volume_attributes_class_name.is_some()),
            ("volumeName", !spec.volume_name.is_empty()),
        ];
        self.ignored(&path, &fields);
    }
}
