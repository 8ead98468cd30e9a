//! All that a group's pods have in common, worked out once so that each start does little.

use std::sync::Arc;

use runner_manifest::{Digest, RestartPolicy};
use runner_sandbox::{Container, Limits, Stop, Storage};

use super::environment::{Environment, PodFacts, Text, TextList};
use super::mounts::{MountPlan, Volumes};
use super::sink::Sink;
use crate::files::grants::{Grant, OpenGrants};
use crate::files::output::Destination;
use crate::files::scratch::{Folders, PodScratch};
use crate::host::{Fault, Site};
use crate::message::ContainerIndex;
use crate::template::{OutputFolder, PodTemplate};

pub(crate) struct PodPlan {
    pub(super) init: Vec<ContainerPlan>,
    pub(super) apps: Vec<ContainerPlan>,
    pub(super) storage_bytes: u64,
    pub(super) folders: Arc<Folders>,
}

pub(super) struct ContainerPlan {
    pub index: ContainerIndex,
    pub digest: Digest,
    pub restart_policy: RestartPolicy,
    /// An init container that runs on beside the others.
    pub is_sidecar: bool,
    args: TextList,
    env: TextList,
    working_dir: Option<Arc<str>>,
    stdin: Option<Text>,
    mounts: MountPlan,
    limits: Limits,
}

impl PodPlan {
    pub fn new(
        template: &PodTemplate,
        grants: &OpenGrants,
        site: &Arc<dyn Site>,
        indexed: bool,
    ) -> Result<Self, Fault> {
        template.check_references().map_err(Fault::Pod)?;
        let volumes = Volumes::new(template, grants);
        let plans = (0..=ContainerIndex::MAX).zip(template.spec.all_containers());
        let plans = plans.map(|(index, container)| {
            ContainerPlan::new(index, container, template, &volumes, indexed)
        });
        let mut init = plans.collect::<Result<Vec<_>, _>>()?;
        let apps = init.split_off(template.spec.init_containers.len().min(init.len()));
        let destination = template
            .output
            .as_ref()
            .map(|output| destination(output, grants, &**site))
            .transpose()?;
        Ok(Self {
            init,
            apps,
            storage_bytes: template.spec.storage_bytes(),
            folders: Folders::new(site.clone(), destination),
        })
    }
}

fn destination(
    output: &OutputFolder,
    grants: &OpenGrants,
    site: &dyn Site,
) -> Result<Destination, Fault> {
    Ok(Destination {
        folder: grants.folder(&Grant::output(&output.path)),
        path: output.path.joined(),
        owner: output.owner.clone(),
        staging_prefix: site.staging_prefix(&output.path).map_err(Fault::no_scratch_space)?,
    })
}

impl ContainerPlan {
    fn new(
        index: ContainerIndex,
        container: &runner_manifest::Container,
        template: &PodTemplate,
        volumes: &Volumes<'_>,
        indexed: bool,
    ) -> Result<Self, Fault> {
        let unresolved = || Fault::Pod(format!("the image {:?} was not resolved", container.image));
        let image = template.images.get(&container.image).ok_or_else(unresolved)?;
        let is_init = usize::from(index) < template.spec.init_containers.len();
        let mut environment = Environment::new(container, template, indexed)?;
        let limits = container.limits();
        Ok(Self {
            index,
            digest: image.digest,
            is_sidecar: container.is_sidecar(),
            restart_policy: match template.spec.restart_policy() {
                _ if container.is_sidecar() => RestartPolicy::Always,
                RestartPolicy::Always if is_init => RestartPolicy::OnFailure,
                policy => policy,
            },
            args: environment.arguments(container, image)?,
            working_dir: (!container.working_dir.is_empty())
                .then(|| container.working_dir.as_str().into()),
            stdin: template
                .stdin
                .as_ref()
                .filter(|_| !is_init)
                .map(|path| environment.expand(path))
                .transpose()?,
            mounts: MountPlan::new(container, image, volumes, &mut environment)?,
            limits: Limits {
                fuel: limits.fuel,
                memory_bytes: limits.memory_bytes,
                cpu_millis: limits.cpu_limit_millis,
            },
            env: environment.into_variables(image),
        })
    }

    /// What the sandbox needs for one start.
    pub fn container(
        &self,
        pod: &PodFacts<'_>,
        scratch: Arc<PodScratch>,
        storage: Storage,
        output: Arc<Sink>,
        stop: Stop,
    ) -> Result<Container, Fault> {
        Ok(Container {
            args: self.args.fill(pod),
            env: self.env.fill(pod),
            working_dir: self.working_dir.clone(),
            stdin: self.stdin.as_ref().map(|path| path.fill(pod).into()),
            mounts: self.mounts.common.clone(),
            own_mounts: self.mounts.own(pod)?,
            limits: self.limits,
            scratch,
            storage,
            output,
            stop,
        })
    }
}
