//! The other objects that a pod needs.

use runner_manifest::{Container, KeyToPath, Kind, PodSpec, Volume, VolumeSource};

use crate::template::PodTemplate;

/// A pod spec's mention of a ConfigMap, Secret or PersistentVolumeClaim.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Reference {
    /// The kind of object.
    pub kind: Kind,
    /// Its name, in the pod's namespace.
    pub name: String,
    /// A key that it must have, if the mention is of one.
    pub key: Option<String>,
    /// Whether the object and the key may be missing.
    pub optional: bool,
    /// Where the mention is, within the spec: `containers[0].envFrom[1].secretRef`.
    pub field: String,
}

/// Every mention of another object in `spec`.
pub fn references(spec: &PodSpec) -> Vec<Reference> {
    let volumes = spec
        .volumes
        .iter()
        .enumerate()
        .flat_map(|(at, volume)| of_volume(&format!("volumes[{at}]"), volume));
    volumes
        .chain(
            spec.containers_with_paths()
                .flat_map(|(path, container)| of_container(&path, container)),
        )
        .collect()
}

impl PodTemplate {
    /// Checks that whatever ConfigMap, Secret or key the template lacks is optional.
    ///
    /// # Errors
    /// With a sentence that names the first one that is not, and the field that mentions it.
    pub fn check_references(&self) -> Result<(), String> {
        for reference in references(&self.spec).into_iter().filter(|reference| !reference.optional)
        {
            let Some(objects) = self.objects(reference.kind) else { continue };
            let object = format!("{} {:?}", reference.kind.name(), reference.name);
            let problem = match (objects.get(&reference.name), reference.key) {
                (None, _) => format!("{object} does not exist"),
                (Some(entries), Some(key)) if !entries.0.contains_key(&key) => {
                    format!("{object} has no key {key:?}")
                }
                _ => continue,
            };
            return Err(format!("{}: {problem}", reference.field));
        }
        Ok(())
    }
}

fn mention(
    kind: Kind,
    name: &str,
    key: Option<&str>,
    optional: Option<bool>,
    field: String,
) -> Reference {
    Reference {
        kind,
        name: name.into(),
        key: key.map(Into::into),
        optional: optional == Some(true),
        field,
    }
}

fn of_volume(path: &str, volume: &Volume) -> Vec<Reference> {
    let with_items = |kind, field: &str, name: &str, optional, items: &[KeyToPath]| {
        let items = items.iter().enumerate().map(|(at, item)| {
            mention(kind, name, Some(&item.key), optional, format!("{path}.{field}.items[{at}]"))
        });
        [mention(kind, name, None, optional, format!("{path}.{field}"))]
            .into_iter()
            .chain(items)
            .collect()
    };
    match volume.source() {
        VolumeSource::ConfigMap(map) => {
            with_items(Kind::ConfigMap, "configMap", &map.name, map.optional, &map.items)
        }
        VolumeSource::Secret(secret) => {
            with_items(Kind::Secret, "secret", &secret.secret_name, secret.optional, &secret.items)
        }
        VolumeSource::Claim(claim) => with_items(
            Kind::PersistentVolumeClaim,
            "persistentVolumeClaim",
            &claim.claim_name,
            None,
            &[],
        ),
        VolumeSource::EmptyDir | VolumeSource::HostPath(_) => Vec::new(),
    }
}

fn of_container(path: &str, container: &Container) -> Vec<Reference> {
    let mut found = Vec::new();
    for (at, from) in container.env_from.iter().enumerate() {
        for (kind, field, object) in [
            (Kind::ConfigMap, "configMapRef", &from.config_map_ref),
            (Kind::Secret, "secretRef", &from.secret_ref),
        ] {
            let field = format!("{path}.envFrom[{at}].{field}");
            found.extend(
                object.as_ref().map(|it| mention(kind, &it.name, None, it.optional, field)),
            );
        }
    }
    for (at, from) in
        container.env.iter().enumerate().filter_map(|(at, it)| Some((at, it.value_from.as_ref()?)))
    {
        for (kind, field, selector) in [
            (Kind::ConfigMap, "configMapKeyRef", &from.config_map_key_ref),
            (Kind::Secret, "secretKeyRef", &from.secret_key_ref),
        ] {
            let field = format!("{path}.env[{at}].valueFrom.{field}");
            found.extend(
                selector
                    .as_ref()
                    .map(|it| mention(kind, &it.name, Some(&it.key), it.optional, field)),
            );
        }
    }
    found
}
