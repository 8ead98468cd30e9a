//! Gets all that a pod needs before it starts: its data, its images, their code, and room.

use std::collections::BTreeMap;
use std::time::Duration;

use futures_util::FutureExt;
use k8s_openapi::api::core::v1::{ConfigMap, Secret};
use kube::Api;
use runner_control::backoff_delay;
use runner_executor::{CompileError, Entries, Image, PodTemplate, references};
use runner_images::{Credentials, ImageError, ImageName};
use runner_manifest::{Container, DEFAULT_BACKOFF, ImagePullPolicy, Kind, PodSpec, Resources};
use tokio::time::{sleep, timeout};

use super::status::Cause;
use super::{Life, vet};
use crate::cluster::{CallError, call};
use crate::images::Found;
use crate::ledger::Claim;
use crate::unblock;

/// The most that a pod's ConfigMaps and Secrets hold together.
const DATA_BYTES_MAX: usize = 16 << 20;
const RETRY_DELAY_FIRST: Duration = Duration::from_secs(1);
const RETRY_DELAY_MAX: Duration = Duration::from_secs(10);
/// How long `ErrImagePull` shows before `ImagePullBackOff` does.
const PULL_ERROR_TIME: Duration = Duration::from_secs(3);
/// The least and the most memory that the compiler gets, within the pool.
const COMPILER_BYTES: (u64, u64) = (128 << 20, 4 << 30);
const PULL_SECRET_KEY: &str = ".dockerconfigjson";

/// Why a pod cannot start now.
enum Setback {
    /// It may pass soon.
    Retry(Cause),
    /// A registry is asked again less and less often.
    Pull(Cause),
    /// It will not pass.
    Refused(Cause),
}

impl From<CompileError> for Setback {
    fn from(error: CompileError) -> Self {
        match error {
            CompileError::Host(_) => Self::Retry(Cause::new("CreateContainerError", error)),
            _ => Self::Refused(Cause::new("InvalidModule", error)),
        }
    }
}

impl Life<'_> {
    /// Tries until the pod can start, saying meanwhile what it waits for. Cancel safe.
    pub(super) async fn prepare(&self) -> Result<(PodTemplate, Claim<'_>), Cause> {
        let (mut failures, mut warned_of) = (0, None);
        loop {
            let mut sightings = self.sightings.clone();
            let (seen, config) = (sightings.borrow().clone(), self.node.config.clone());
            let vetted = seen.clone();
            let mut template = unblock(move || vet::vet(&vetted, &config)).await?;
            let (cause, is_pull) = match self.complete(&mut template).await {
                Ok(()) => {
                    let claim = self.claim(template.spec.need(), "the pod").await;
                    return Ok((template, claim));
                }
                Err(Setback::Refused(cause)) => return Err(cause),
                Err(Setback::Retry(cause)) => (cause, false),
                Err(Setback::Pull(cause)) => (cause, true),
            };
            failures += 1;
            self.show_waiting(&cause);
            if warned_of.replace(cause.clone()).as_ref() != Some(&cause) {
                self.node.events.warn(&self.name, &cause);
            }
            if !is_pull {
                pause(failures).await;
                continue;
            }
            sleep(PULL_ERROR_TIME).await;
            self.show_waiting(&Cause::new("ImagePullBackOff", cause.message));
            // `kubectl set image` ends the wait.
            let edited = sightings.wait_for(|now| now.pod.spec != seen.pod.spec).map(drop);
            let _ =
                timeout(backoff_delay(DEFAULT_BACKOFF, failures) - PULL_ERROR_TIME, edited).await;
        }
    }

    fn show_waiting(&self, cause: &Cause) {
        self.record.show(|status, _| status.set_waiting(cause));
    }

    async fn complete(&self, template: &mut PodTemplate) -> Result<(), Setback> {
        for container in template.spec.all_containers() {
            if !template.images.contains_key(&container.image) {
                let image = self.image(&template.spec, container).await?;
                template.images.insert(container.image.clone(), image);
            }
        }
        let unconfigured =
            |message: String| Setback::Retry(Cause::new("CreateContainerConfigError", message));
        let mut bytes = 0;
        for reference in references(&template.spec) {
            let objects = if reference.kind == Kind::Secret {
                &mut template.secrets
            } else {
                &mut template.config_maps
            };
            if objects.contains_key(&reference.name) {
                continue;
            }
            let read = self.entries(reference.kind, &reference.name).await;
            let Some(entries) =
                read.map_err(|error| unconfigured(format!("{}: {error}", reference.field)))?
            else {
                continue;
            };
            bytes += entries.0.values().map(|value| value.len()).sum::<usize>();
            if bytes > DATA_BYTES_MAX {
                let message =
                    format!("its ConfigMaps and Secrets hold more than {}Mi", DATA_BYTES_MAX >> 20);
                return Err(Setback::Refused(vet::unsupported(message)));
            }
            objects.insert(reference.name, entries);
        }
        template.check_references().map_err(unconfigured)
    }

    /// The data of a Secret or ConfigMap in the pod's namespace, if it exists.
    async fn entries(&self, kind: Kind, name: &str) -> Result<Option<Entries>, CallError> {
        let (client, namespace) = (self.node.cluster.client.clone(), &self.name.namespace);
        let (text, binary) = if kind == Kind::Secret {
            let Some(secret) =
                call(Api::<Secret>::namespaced(client, namespace).get_opt(name)).await?
            else {
                return Ok(None);
            };
            (None, secret.data)
        } else {
            let Some(map) =
                call(Api::<ConfigMap>::namespaced(client, namespace).get_opt(name)).await?
            else {
                return Ok(None);
            };
            (map.data, map.binary_data)
        };
        let text = text.into_iter().flatten().map(|(key, value)| (key, value.into()));
        let binary = binary.into_iter().flatten().map(|(key, value)| (key, value.0.into()));
        Ok(Some(Entries(text.chain(binary).collect::<BTreeMap<_, _>>())))
    }

    /// A container's image: on this node, checked and compiled.
    async fn image(&self, spec: &PodSpec, container: &Container) -> Result<Image, Setback> {
        let misnamed = |message: String| Setback::Refused(Cause::new("InvalidImageName", message));
        let name: ImageName =
            container.image.parse().map_err(|error: ImageError| misnamed(error.to_string()))?;
        let logins = match &name {
            ImageName::Path(path) => {
                return Err(misnamed(format!(
                    "{path:?} is a file, which a node cannot reach; push it to a registry and name that"
                )));
            }
            ImageName::Stored(_) => Vec::new(),
            ImageName::Registry(reference) => self.logins(spec, reference).await?,
        };
        let (images, policy) = (&self.node.images, container.image_pull_policy());
        let found = images.find(&self.name.namespace, name, policy, &logins).await.map_err(|error| match error {
            _ if policy == ImagePullPolicy::Never => Setback::Retry(Cause::new("ErrImageNeverPull", error)),
            ImageError::Unauthorized { reference, .. } => {
                pull_failed(format!("cannot pull {reference}: access denied. Check the name and the pod's imagePullSecrets"))
            }
            error => pull_failed(error),
        })?;
        let image = images.inspect(&found).await?;
        image
            .info
            .check_imports(&[])
            .map_err(|missing| CompileError::Invalid(missing.to_string()))?;
        self.compile(&found, &image).await?;
        Ok(image)
    }

    /// What the pod's pull secrets hold for a registry. As for a kubelet, one may be missing.
    async fn logins(
        &self,
        spec: &PodSpec,
        reference: &runner_images::Reference,
    ) -> Result<Vec<Credentials>, Setback> {
        let mut logins = Vec::new();
        for secret in &spec.image_pull_secrets {
            let unusable = |error: &dyn std::error::Error| {
                pull_failed(format!("the pull secret {:?}: {error}", secret.name))
            };
            let entries =
                self.entries(Kind::Secret, &secret.name).await.map_err(|error| unusable(&error))?;
            if let Some(json) = entries.as_ref().and_then(|entries| entries.0.get(PULL_SECRET_KEY))
            {
                logins.extend(
                    Credentials::from_pull_secret(json, reference)
                        .map_err(|error| unusable(&error))?,
                );
            }
        }
        Ok(logins)
    }

    /// Compiles with memory from the pool: what the module's size suggests, and then all it may have.
    async fn compile(&self, found: &Found, image: &Image) -> Result<(), CompileError> {
        let (code, pool) = (&self.node.images.code, self.node.config.pool);
        let (least, most) = COMPILER_BYTES;
        let most = pool.memory_bytes.clamp(least, most);
        let mut memory_bytes = image.info.compile_memory_bytes.clamp(least, most);
        while !code.load_cached(&image.digest).await {
            let _claim =
                self.claim(Resources::new(0, memory_bytes).min(pool), "compiling its module").await;
            match code.compile(&image.digest, found.source(), memory_bytes).await {
                Err(CompileError::OutOfMemory { memory_bytes_max }) if memory_bytes_max < most => {
                    memory_bytes = most
                }
                outcome => return outcome,
            }
        }
        Ok(())
    }

    async fn claim(&self, need: Resources, purpose: &str) -> Claim<'_> {
        let mut claiming = std::pin::pin!(self.node.ledger.claim(need));
        if let Some(claim) = claiming.as_mut().now_or_never() {
            return claim;
        }
        let pool = self.node.config.pool;
        let message =
            format!("{purpose} needs {need}, and waits for earlier pods to free the node's {pool}");
        self.show_waiting(&Cause::new("WaitingForRoom", message));
        claiming.await
    }
}

fn pull_failed(message: impl ToString) -> Setback {
    Setback::Pull(Cause::new("ErrImagePull", message))
}

/// Waits before another try, after that many `failures` in a row.
pub(super) async fn pause(failures: u32) {
    sleep(backoff_delay(RETRY_DELAY_FIRST, failures).min(RETRY_DELAY_MAX)).await;
}
