//! What groups with the same images and grants have in common: open host paths and an instance pool.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};
use std::sync::{Arc, Mutex};

use runner_manifest::Digest;
use runner_sandbox::{HostFunctions, Image, LoadError, Sandbox, stack_bytes};

use super::{Fault, Site};
use crate::files::grants::{Grant, OpenGrants};
use crate::lock;
use crate::modules::{Artifact, Code};
use crate::template::PodTemplate;

/// Groups share a worker and an instance pool only if all of this is equal.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct ShareKey {
    given: u64,
    pub digests: BTreeSet<Digest>,
    grants: BTreeSet<Grant>,
    /// Among `grants`, but here it may also get staging folders.
    output: Option<Grant>,
    host_functions: BTreeSet<String>,
    stack_bytes: usize,
}

impl ShareKey {
    pub fn of(template: &PodTemplate) -> Self {
        let memory = template.spec.all_containers().map(|it| it.limits().memory_bytes);
        Self {
            stack_bytes: stack_bytes(memory.min().unwrap_or_default()),
            given: template.share_key,
            digests: template.images.values().map(|image| image.digest).collect(),
            grants: Grant::all(template),
            output: template.output.as_ref().map(|output| Grant::output(&output.path)),
            host_functions: template.host_functions.iter().cloned().collect(),
        }
    }
}

pub(crate) struct Shared {
    key: ShareKey,
    grants: Mutex<Option<Arc<OpenGrants>>>,
    instances: Mutex<Option<Arc<Instances>>>,
}

/// An instance pool with the images loaded into it.
pub(crate) struct Instances {
    images: BTreeMap<Digest, Image>,
    capacity: u32,
    used: AtomicU32,
}

/// Room for one pod's containers, given back on drop.
pub(crate) struct Slots {
    pub instances: Arc<Instances>,
    count: u32,
}

impl Shared {
    pub(super) fn new(key: ShareKey) -> Self {
        Self { key, grants: Mutex::default(), instances: Mutex::default() }
    }

    pub(super) fn grants(&self) -> Result<Arc<OpenGrants>, Fault> {
        let mut grants = lock(&self.grants);
        Ok(match &*grants {
            Some(grants) => grants.clone(),
            None => {
                let opened = OpenGrants::open(&self.key.grants)
                    .map_err(|error| Fault::of_io(&error.source, &error))?;
                grants.insert(Arc::new(opened)).clone()
            }
        })
    }

    /// Takes `count` slots. A full pool gives way to one with `wanted` slots, and at least twice as
    /// many as before; pods that run in the old one keep it until they end.
    pub(super) fn reserve(
        &self,
        count: u32,
        wanted: u32,
        template: &PodTemplate,
        site: &dyn Site,
    ) -> Result<Slots, Fault> {
        let mut current = lock(&self.instances);
        let instances = match &*current {
            Some(pool) if pool.capacity - pool.used.load(Relaxed) >= count => pool.clone(),
            full => {
                let capacity =
                    wanted.max(full.as_ref().map_or(0, |pool| pool.capacity.saturating_mul(2)));
                current.insert(Arc::new(self.load(capacity, template, site)?)).clone()
            }
        };
        instances.used.fetch_add(count, Relaxed);
        Ok(Slots { instances, count })
    }

    /// Lets go of a pool that is much larger than `wanted`.
    pub(super) fn shrink(&self, wanted: u32) {
        lock(&self.instances).take_if(|pool| pool.capacity / 2 >= wanted);
    }

    fn load(
        &self,
        capacity: u32,
        template: &PodTemplate,
        site: &dyn Site,
    ) -> Result<Instances, Fault> {
        let code = self.key.digests.iter().map(|digest| match site.code(digest) {
            Some(code) => Ok((*digest, code)),
            None => Err(Fault::not_compiled(digest)),
        });
        let code: Vec<(Digest, Code)> = code.collect::<Result<_, _>>()?;
        let (_, Code { layout, .. }) =
            code.first().ok_or_else(|| Fault::Pod("the pod has no image".into()))?;
        let modules = template.images.values().map(|image| &image.info);
        let sandbox = Sandbox::new(*layout, modules, capacity, self.key.stack_bytes)
            .map_err(|fault| Fault::Host(fault.to_string()))?;
        let offered = site.host_functions().iter();
        let granted: Vec<_> =
            offered.filter(|set| self.key.host_functions.contains(set.name())).cloned().collect();
        let images =
            code.iter().map(|(digest, code)| match load(&sandbox, &code.artifact, &granted) {
                Ok(image) => Ok((*digest, image)),
                Err(error @ LoadError::Io(_)) => Err(Fault::Host(error.to_string())),
                Err(error) => Err(Fault::Pod(error.to_string())),
            });
        Ok(Instances {
            images: images.collect::<Result<_, _>>()?,
            capacity,
            used: AtomicU32::new(0),
        })
    }
}

fn load(
    sandbox: &Sandbox,
    artifact: &Artifact,
    granted: &[HostFunctions],
) -> Result<Image, LoadError> {
    match artifact {
        // SAFETY: `Modules` hands out only what it compiled, or what its caller vouched for.
        Artifact::Memory(bytes) => unsafe { sandbox.load_trusted(bytes, granted) },
        // SAFETY: as above; and the file is in a private folder, was verified, and is never rewritten.
        Artifact::File(path) => unsafe { sandbox.load_trusted_file(path, granted) },
    }
}

impl Instances {
    pub fn image(&self, digest: &Digest) -> &Image {
        &self.images[digest]
    }
}

impl Drop for Slots {
    fn drop(&mut self) {
        self.instances.used.fetch_sub(self.count, Relaxed);
    }
}
