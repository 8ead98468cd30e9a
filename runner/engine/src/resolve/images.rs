//! Pins each `image` of a job to a module, and checks that the job can run it.

use std::collections::{BTreeMap, HashMap};
use std::fs;
use std::io::Read;
use std::path::{Path, PathBuf};

use runner_executor::{HostFunctions, HostPath, Image, ModuleInfo};
use runner_images::{ImageError, ImageName, ImageStore, MODULE_BYTES_MAX};
use runner_manifest::{Digest, Job, Problem, Quantity, keys};

use super::Resolver;
use super::host_paths::Reach;
use crate::Error;
use crate::definition::Pins;

/// Why an image cannot be used: the job's fault, to be told with its field, or the runner's.
enum Fault {
    Job { message: String, hint: Option<String> },
    Runner(Error),
}

impl From<Error> for Fault {
    fn from(error: Error) -> Self {
        match error {
            Error::Host(_) | Error::Image(ImageError::Store { .. }) => Fault::Runner(error),
            _ => Fault::Job { message: error.to_string(), hint: None },
        }
    }
}

/// Finds the images of one apply, each once however many jobs name it.
pub(super) struct Finder<'a> {
    pub resolver: &'a Resolver,
    /// The images of registries, or why not, by each `image` as it is written.
    pub pulled: HashMap<String, Result<runner_images::Image, String>>,
    pub files: HashMap<PathBuf, (Digest, ModuleInfo)>,
    pub stored: HashMap<String, runner_images::Image>,
    pub dry_run: bool,
}

impl Finder<'_> {
    /// Adds the images of `job` that `pins` lacks. Blocks.
    pub fn pin(
        &mut self,
        job: &Job,
        reach: Reach<'_>,
        pins: &mut Pins,
    ) -> Result<Vec<Problem>, Error> {
        let mut problems = Vec::new();
        let granted = self.granted_functions(job, &mut problems);
        for (path, container) in job.spec.template.spec.containers_with_paths() {
            let field = |name| format!("spec.template.spec.{path}.{name}");
            if !pins.images.contains_key(&container.image) {
                match self.find(&container.image, reach, &mut pins.blobs) {
                    Ok(image) => drop(pins.images.insert(container.image.clone(), image)),
                    Err(Fault::Runner(error)) => return Err(error),
                    Err(Fault::Job { message, hint }) => {
                        problems.push(Problem { hint, ..Problem::new(field("image"), message) });
                        continue;
                    }
                }
            }
            let info = &pins.images[&container.image].info;
            if let Err(missing) = info.check_imports(&granted) {
                problems.push(Problem::new(field("image"), missing.to_string()));
            }
            let (declared, limit) = (info.declared_memory_bytes, container.limits().memory_bytes);
            // A limit of zero has its own verdict, from admission.
            if limit > 0 && declared > limit {
                let [declared, limit] =
                    [declared.next_multiple_of(1024), limit].map(Quantity::from_bytes);
                let message = format!(
                    "LIMIT_ERROR: the module needs {declared} of memory to start, and its limit is {limit}"
                );
                problems.push(Problem::new(field("resources.limits[memory]"), message));
            }
        }
        Ok(problems)
    }

    fn granted_functions(&self, job: &Job, problems: &mut Vec<Problem>) -> Vec<HostFunctions> {
        let mut granted = Vec::new();
        for name in job.host_functions() {
            match self.resolver.host_functions.iter().find(|set| set.name() == name) {
                Some(set) => granted.push(set.clone()),
                None => {
                    let message = format!("this runner has no host functions named {name:?}");
                    problems.push(Problem::new(job.annotation_path(keys::HOST_FUNCTIONS), message));
                }
            }
        }
        granted
    }

    fn find(
        &mut self,
        written: &str,
        reach: Reach<'_>,
        blobs: &mut Vec<Digest>,
    ) -> Result<Image, Fault> {
        let modules = &self.resolver.modules;
        let mut bare = |(digest, info), name: &str| {
            blobs.push(digest);
            Image { digest, info, name: name.into(), env: BTreeMap::new(), data: BTreeMap::new() }
        };
        if let Some(module) = modules.named(written) {
            return Ok(bare(module, written));
        }
        let name: ImageName = written.parse().map_err(Error::Image)?;
        let (store, stored) = match (&name, modules.store()) {
            (ImageName::Path(path), _) => return Ok(bare(self.file(path, reach)?, name.program())),
            (_, None) => {
                return Err(Error::Module(format!("no module named {written:?} was added")).into());
            }
            (ImageName::Stored(name), Some(store)) => {
                let stored = self.stored(store, name);
                (store, stored.map_err(|error| suggest_file(error, name, reach))?)
            }
            (ImageName::Registry(_), Some(store)) => (
                store,
                self.pulled
                    .get(written)
                    .cloned()
                    .unwrap_or_else(|| Err(format!("{written} was not pulled")))
                    .map_err(Error::Module)?,
            ),
        };
        blobs.extend(stored.digests());
        let info = modules.inspect_stored(stored.digest)?;
        Ok(stored_image(store, &name, stored, info))
    }

    fn stored(&mut self, store: &ImageStore, name: &str) -> Result<runner_images::Image, Error> {
        if !self.stored.contains_key(name) {
            self.stored.insert(name.to_owned(), store.get(name)?);
        }
        Ok(self.stored[name].clone())
    }

    fn file(&mut self, written: &Path, reach: Reach<'_>) -> Result<(Digest, ModuleInfo), Fault> {
        let path = reach.module(written).map_err(|error| Fault::Job {
            message: error.to_string(),
            hint: Some("store the module with `runner image add NAME FILE`, and name that".into()),
        })?;
        if !self.files.contains_key(&path) {
            let taken = self.resolver.modules.take(read_module(&path)?.into(), !self.dry_run);
            let module = taken.map_err(|error| match error {
                Error::Module(reason) => Error::Module(format!("cannot run {written:?}: {reason}")),
                other => other,
            })?;
            self.files.insert(path.clone(), module);
        }
        Ok(self.files[&path].clone())
    }
}

/// A name that is not stored may be that of a module's file, without its extension.
fn suggest_file(error: Error, name: &str, reach: Reach<'_>) -> Fault {
    let file = format!("{name}.wasm");
    let is_beside = || reach.module(file.as_ref()).is_ok_and(|path| path.is_file());
    match error {
        Error::Image(ImageError::NotFound { .. }) if is_beside() => Fault::Job {
            message: format!("image {name:?} is not in the image store"),
            hint: Some(format!("did you mean the file `{file}`?")),
        },
        other => other.into(),
    }
}

/// An image of `store` in the form that pods run, with its variables and data folders.
pub fn stored_image(
    store: &ImageStore,
    name: &ImageName,
    stored: runner_images::Image,
    info: ModuleInfo,
) -> Image {
    let data = stored.data.into_iter();
    let data = data.map(|it| (it.guest_path, HostPath::new(store.data_path(&it.digest), "")));
    Image {
        digest: stored.digest,
        info,
        name: name.program().into(),
        data: data.collect(),
        env: stored.env,
    }
}

fn read_module(path: &Path) -> Result<Vec<u8>, Error> {
    let shown: PathBuf = path.components().collect();
    let failed =
        |reason: String| Error::Module(format!("cannot read the module {shown:?}: {reason}"));
    // Opening a FIFO would hang, so look first.
    let metadata = fs::metadata(path).map_err(|error| failed(error.to_string()))?;
    if !metadata.is_file() {
        return Err(failed("it is not a file".into()));
    }
    if metadata.len() > MODULE_BYTES_MAX {
        return Err(ImageError::TooLarge { size_bytes: metadata.len() }.into());
    }
    // Some files, such as those of /proc, are longer than they say, or wait for more.
    let mut module = Vec::new();
    let read =
        fs::File::open(path).and_then(|file| file.take(metadata.len()).read_to_end(&mut module));
    read.map(|_| module).map_err(|error| failed(error.to_string()))
}
