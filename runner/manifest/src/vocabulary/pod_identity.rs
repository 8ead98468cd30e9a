//! What tells one pod from the others of its template.

use std::borrow::Cow;

use crate::{Job, Kind, ObjectMeta, Pod, PodSpec, format_uid, keys};

/// All that tells one pod from the others of its template.
#[derive(Clone, Debug, Default, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
pub struct PodIdentity {
    /// The pod's name.
    pub name: String,
    /// The pod's uid.
    pub uid: u128,
    /// Its index, in an Indexed job.
    pub index: Option<u32>,
    /// How often its index has failed before, in a job with `backoffLimitPerIndex`.
    pub index_failures: Option<u32>,
}

impl PodIdentity {
    /// The pod's metadata, from that of [`Job::pod_template_metadata`].
    pub fn metadata(&self, template: &ObjectMeta) -> ObjectMeta {
        let mut metadata =
            ObjectMeta { name: self.name.clone(), uid: format_uid(self.uid), ..template.clone() };
        if let Some(index) = self.index {
            metadata.labels.insert(keys::COMPLETION_INDEX.into(), index.to_string());
            metadata.annotations.insert(keys::COMPLETION_INDEX.into(), index.to_string());
        }
        if let Some(failures) = self.index_failures {
            metadata.annotations.insert(keys::INDEX_FAILURE_COUNT.into(), failures.to_string());
        }
        metadata
    }

    /// The pod's host name: `JOB-INDEX` if it has an index, else the spec's, else its name.
    pub fn hostname<'a>(&'a self, spec: &'a PodSpec) -> &'a str {
        match self.name.rsplit_once('-') {
            Some((job_and_index, _)) if self.index.is_some() => job_and_index,
            _ if spec.hostname.is_empty() => &self.name,
            _ => &spec.hostname,
        }
    }
}

impl Job {
    /// The metadata that all pods of the job share: the template's, with namespace and owner.
    pub fn pod_template_metadata(&self) -> ObjectMeta {
        let template = &self.spec.template.metadata;
        ObjectMeta {
            namespace: self.metadata.namespace().into(),
            labels: template.labels.clone(),
            annotations: template.annotations.clone(),
            owner_references: vec![self.metadata.as_controller(Kind::Job)],
            ..ObjectMeta::default()
        }
    }

    /// One of the job's pods as a whole object, with an empty status.
    pub fn pod(&self, identity: &PodIdentity) -> Pod {
        let mut spec = self.spec.template.spec.clone();
        if identity.index.is_some() {
            spec.hostname = identity.hostname(&spec).to_owned();
        }
        Pod { metadata: identity.metadata(&self.pod_template_metadata()), spec, ..Pod::default() }
    }
}

/// A field of a pod that a variable can take its value from: a parsed `fieldRef.fieldPath`.
#[derive(Clone, Debug, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
pub enum PodField {
    /// `metadata.name`.
    Name,
    /// `metadata.namespace`.
    Namespace,
    /// `metadata.uid`.
    Uid,
    /// `metadata.labels['KEY']`.
    Label(String),
    /// `metadata.annotations['KEY']`.
    Annotation(String),
    /// `spec.nodeName`.
    NodeName,
    /// `spec.serviceAccountName`.
    ServiceAccountName,
    /// `status.podIP`, `status.hostIP` and their plurals: empty, since a guest has no network.
    Address,
}

impl PodField {
    /// Reads a `fieldPath`, if Kubernetes allows it for a variable.
    pub fn parse(path: &str) -> Option<Self> {
        let key_of = |map: &str| Some(path.strip_prefix(map)?.strip_suffix("']")?.to_owned());
        Some(match path {
            "metadata.name" => Self::Name,
            "metadata.namespace" => Self::Namespace,
            "metadata.uid" => Self::Uid,
            "spec.nodeName" | "spec.host" => Self::NodeName,
            "spec.serviceAccountName" => Self::ServiceAccountName,
            "status.podIP" | "status.podIPs" | "status.hostIP" | "status.hostIPs" => Self::Address,
            _ => (key_of("metadata.labels['").map(Self::Label))
                .or_else(|| key_of("metadata.annotations['").map(Self::Annotation))?,
        })
    }

    /// Whether the value can differ between the pods of one template.
    pub fn varies_by_pod(&self) -> bool {
        match self {
            Self::Name | Self::Uid => true,
            Self::Label(key) | Self::Annotation(key) => {
                key == keys::COMPLETION_INDEX || key == keys::INDEX_FAILURE_COUNT
            }
            Self::Namespace | Self::NodeName | Self::ServiceAccountName | Self::Address => false,
        }
    }

    /// The field's value for one pod, given its template's metadata and spec.
    pub fn value<'a>(
        &self,
        pod: &'a PodIdentity,
        template: &'a ObjectMeta,
        spec: &'a PodSpec,
    ) -> Cow<'a, str> {
        let number = match self {
            Self::Label(key) | Self::Annotation(key) if key == keys::COMPLETION_INDEX => pod.index,
            Self::Annotation(key) if key == keys::INDEX_FAILURE_COUNT => pod.index_failures,
            _ => None,
        };
        if let Some(number) = number {
            return number.to_string().into();
        }
        Cow::Borrowed(match self {
            Self::Uid => return format_uid(pod.uid).into(),
            Self::Name => &pod.name,
            Self::Namespace => template.namespace(),
            Self::Label(key) => template.label(key).unwrap_or_default(),
            Self::Annotation(key) => template.annotation(key).unwrap_or_default(),
            Self::NodeName => &spec.node_name,
            Self::ServiceAccountName if spec.service_account_name.is_empty() => "default",
            Self::ServiceAccountName => &spec.service_account_name,
            Self::Address => "",
        })
    }
}
