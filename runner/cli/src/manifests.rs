//! Reads the manifests that a command names: files, folders and stdin.

use std::fs::{self, File};
use std::io::{self, ErrorKind, Read};
use std::path::{Path, PathBuf};

use anyhow::{Context, ensure};
use runner_engine::{Refusal, Submission};
use runner_manifest::{MANIFEST_BYTES_MAX, Manifest, PROBLEMS_MAX, printable};

use crate::error::{Error, Result, error_text};
use crate::target::Target;

const EXTENSIONS: [&str; 3] = ["yaml", "yml", "json"];
const WASM_MAGIC: &[u8] = b"\0asm";

/// The sources of a list of objects, kept to show where a later problem lies.
pub struct Manifests {
    /// Each with the position of its first object in the list.
    files: Vec<(usize, Manifest)>,
}

impl Manifests {
    /// Reads them all, and reports the errors of all at once.
    pub fn read(paths: &[PathBuf], namespace: Option<&str>) -> Result<(Self, Vec<Submission>)> {
        let (mut files, mut submissions, mut errors) = (Vec::new(), Vec::new(), Vec::new());
        for path in paths {
            for file in expand(path).map_err(Error::Refused)? {
                match read_one(&file) {
                    Ok((mut manifest, folder)) => {
                        let objects = manifest.take_objects().into_iter();
                        files.push((submissions.len(), manifest));
                        submissions.extend(
                            objects.map(|object| Submission { object, folder: folder.clone() }),
                        );
                    }
                    Err(report) => errors.push(report),
                }
            }
        }
        if !errors.is_empty() {
            return Err(Error::Reports(errors));
        }
        if submissions.is_empty() {
            return Err(Error::refused(
                "the manifest has no objects; `runner apply --help` shows a small one",
            ));
        }
        let manifests = Self { files };
        if let Some(namespace) = namespace {
            manifests.place_in(namespace, &mut submissions)?;
        }
        Ok((manifests, submissions))
    }

    /// The objects that the manifests name.
    pub fn targets(paths: &[PathBuf], namespace: Option<&str>) -> Result<Vec<Target>> {
        let (_, objects) = Self::read(paths, namespace)?;
        if objects.iter().any(|it| it.object.name().is_empty()) {
            return Err(Error::refused(
                "an object with generateName has no name to find it by; try --selector",
            ));
        }
        Ok(objects.iter().map(|it| Target::of(&it.object)).collect())
    }

    pub fn warnings(&self) -> impl Iterator<Item = String> {
        self.files.iter().flat_map(|(_, manifest)| manifest.warnings())
    }

    /// The refusals, each at its line of source.
    pub fn explain(&self, refusals: &[Refusal]) -> Error {
        let render = |Refusal { object, problem }: &Refusal| {
            let (first, manifest) =
                &self.files[self.files.partition_point(|(first, _)| first <= object) - 1];
            manifest.render(object - first, problem)
        };
        Error::Reports(refusals.iter().take(PROBLEMS_MAX).map(render).collect())
    }

    fn place_in(&self, namespace: &str, submissions: &mut [Submission]) -> Result<()> {
        let mut refusals = Vec::new();
        for (position, Submission { object, .. }) in submissions.iter_mut().enumerate() {
            if !object.kind().namespaced() {
                continue;
            }
            let written =
                std::mem::replace(&mut object.metadata_mut().namespace, namespace.to_owned());
            if !written.is_empty() && written != namespace {
                let message = format!("is {written:?}, but --namespace is {namespace:?}");
                let problem = runner_manifest::Problem::new("metadata.namespace", message);
                refusals.push(Refusal {
                    object: position,
                    problem: problem.with_hint("drop one of the two"),
                });
            }
        }
        if refusals.is_empty() { Ok(()) } else { Err(self.explain(&refusals)) }
    }
}

/// A folder stands for the manifests directly in it, by name.
fn expand(path: &Path) -> anyhow::Result<Vec<PathBuf>> {
    if is_stdin(path) || !path.is_dir() {
        return Ok(vec![path.to_owned()]);
    }
    let entries =
        fs::read_dir(path).and_then(|entries| entries.map(|entry| Ok(entry?.path())).collect());
    let mut files: Vec<PathBuf> =
        entries.with_context(|| format!("cannot list {}", path.display()))?;
    files.retain(|file| is_manifest(file));
    ensure!(!files.is_empty(), "{} holds no .yaml, .yml or .json file", path.display());
    files.sort();
    Ok(files)
}

/// Whether there is a file at `path`, with the extension of a manifest.
pub fn is_manifest(path: impl AsRef<Path>) -> bool {
    let path = path.as_ref();
    path.extension().is_some_and(|it| EXTENSIONS.iter().any(|known| it == *known)) && path.is_file()
}

fn is_stdin(path: &Path) -> bool {
    path == Path::new("-")
}

/// The manifest and its folder, or a report of what is wrong with it.
fn read_one(path: &Path) -> Result<(Manifest, Option<PathBuf>), String> {
    let name = if is_stdin(path) { "stdin".into() } else { path.to_string_lossy() };
    let name = printable(&name);
    let (bytes, folder) = read_bytes(path).map_err(|error| match error.kind() {
        ErrorKind::NotFound => {
            error_text(format_args!("cannot read {name}: there is no such file"))
        }
        _ => error_text(format_args!("cannot read {name}: {error}")),
    })?;
    if bytes.starts_with(WASM_MAGIC) {
        let advice = format!("to run it, try `runner run NAME --image={name}`");
        return Err(error_text(format_args!("{name} is a module, not a manifest; {advice}")));
    }
    let manifest = runner_manifest::parse(&name, &bytes).map_err(|report| report.to_string())?;
    Ok((manifest, folder))
}

fn read_bytes(path: &Path) -> io::Result<(Vec<u8>, Option<PathBuf>)> {
    let mut bytes = Vec::new();
    let enough = MANIFEST_BYTES_MAX as u64 + 1;
    if is_stdin(path) {
        io::stdin().take(enough).read_to_end(&mut bytes)?;
        return Ok((bytes, None));
    }
    let file = File::open(path)?;
    (&file).take(enough).read_to_end(&mut bytes)?;
    // A pipe, as from `<(...)`, has no folder. Nor may `/dev/stdin` grant all of `/dev`.
    if !file.metadata()?.is_file() {
        return Ok((bytes, None));
    }
    let folder = std::path::absolute(path)?.parent().map(fs::canonicalize).transpose()?;
    Ok((bytes, folder.filter(|folder| folder != Path::new("/dev") && !folder.starts_with("/proc"))))
}
