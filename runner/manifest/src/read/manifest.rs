//! A whole file of objects.

use std::fmt;

use serde_json::Value;

use super::{
    source::{Place, Position, Source},
    yaml::{self, MANIFEST_BYTES_MAX, Tree},
};
use crate::{Kind, Object, ObjectMeta, Problem, Quantity, problem::PROBLEMS_MAX};

/// The objects of one file, all defaulted and valid.
#[derive(Clone, Debug)]
pub struct Manifest {
    source: Source,
    objects: Vec<Object>,
    /// One for each object.
    places: Vec<Place>,
    warnings: Vec<Warning>,
}

/// A warning, where it first arose, and how many more objects have the same.
#[derive(Clone, Debug)]
struct Warning {
    place: Place,
    problem: Problem,
    repeats: usize,
}

/// Why a manifest was refused. It is shown as a compiler would, with source lines and hints.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{report}")]
pub struct Diagnostics {
    problems: Vec<Problem>,
    report: String,
}

impl Diagnostics {
    /// The problems, at most [`PROBLEMS_MAX`], in the order of the file.
    pub fn problems(&self) -> &[Problem] {
        &self.problems
    }
}

/// Reads a manifest: YAML or JSON, with any number of documents and `List`s. `name` is for messages.
///
/// What only a store sets, such as `status` and `metadata.uid`, is dropped. A manifest may turn out
/// to have no objects.
///
/// # Errors
///
/// With the problems of all documents, if any has one.
pub fn parse(name: &str, bytes: &[u8]) -> Result<Manifest, Diagnostics> {
    let too_large = bytes.len() > MANIFEST_BYTES_MAX;
    let source = Source::new(name, if too_large { &[] } else { bytes });
    let manifest = Manifest { source, objects: vec![], places: vec![], warnings: vec![] };
    let mut reader = Reader { manifest, errors: Vec::new(), unreadable: None };
    if too_large {
        let limit = Quantity::from_bytes(MANIFEST_BYTES_MAX as u64);
        reader.stop(None, format_args!("is larger than {limit}"));
    } else {
        reader.read_documents(bytes);
    }
    reader.finish()
}

impl Manifest {
    /// The objects, in the order of the file.
    pub fn objects(&self) -> &[Object] {
        &self.objects
    }

    /// Moves the objects out. [`Self::render`] still works afterwards.
    pub fn take_objects(&mut self) -> Vec<Object> {
        std::mem::take(&mut self.objects)
    }

    /// The objects, in the order of the file.
    pub fn into_objects(self) -> Vec<Object> {
        self.objects
    }

    /// One line for each warning, such as
    /// `warning: job.yaml:9: spec.template.spec.nodeSelector: has no effect here`.
    pub fn warnings(&self) -> Vec<String> {
        let locate = |it: &Warning| self.source.locate(&it.place, &it.problem.path);
        let mut warnings: Vec<_> = self.warnings.iter().map(|it| (locate(it), it)).collect();
        warnings.sort_by_key(|(position, _)| *position);
        let line = |(position, Warning { problem, repeats, .. }): (Option<Position>, &Warning)| {
            let line = position.map(|it| format!(":{}", it.line)).unwrap_or_default();
            let more =
                if *repeats > 0 { format!(" (and {repeats} more like it)") } else { String::new() };
            format!("warning: {}{line}: {problem}{more}", self.source.name)
        };
        warnings.into_iter().map(line).collect()
    }

    /// A problem that was found later in the object at `index`, as an error with its source line.
    /// A path that the file lacks is shown at its nearest parent.
    pub fn render(&self, index: usize, problem: &Problem) -> String {
        match self.places.get(index) {
            Some(place) => self.source.render(place, problem),
            None => self.source.render_unreadable(None, problem),
        }
    }
}

struct Reader {
    manifest: Manifest,
    errors: Vec<(Place, Problem)>,
    /// What ended the reading early.
    unreadable: Option<(Option<Position>, Problem)>,
}

impl Reader {
    fn stop(&mut self, position: Option<Position>, why: impl fmt::Display) {
        self.unreadable = Some((position, Problem::new("", format!("the manifest {why}"))));
    }

    fn read_documents(&mut self, mut bytes: &[u8]) {
        for (document, tree) in yaml::documents::<Tree>(&mut bytes).enumerate() {
            let place = Place { document, prefix: String::new() };
            match tree {
                Ok(Tree { value, repeated_keys }) => {
                    for path in repeated_keys {
                        let problem = Problem::new(path.trim_start_matches('.'), "duplicate key");
                        self.errors.push((place.clone(), problem.with_hint("keep one of the two")));
                    }
                    self.manifest.source.document_count += 1;
                    self.read_value(place, value);
                }
                Err(error) => self.stop(error.location().map(Into::into), yaml::describe(&error)),
            }
            if self.errors.len() > PROBLEMS_MAX {
                break;
            }
        }
    }

    fn read_value(&mut self, place: Place, mut value: Value) {
        let kind = value["kind"].as_str().unwrap_or_default().to_owned();
        if kind.ends_with("List") && (value["items"].is_array() || value["items"].is_null()) {
            return self.read_list(&place, kind.trim_end_matches("List"), &mut value);
        }
        if may_be_secret(&kind, &value) {
            self.manifest.source.secrets.push(place.clone());
        }
        if kind == "Namespace" {
            self.warn(&place, Problem::new("kind", "a Namespace needs no creating here"));
        } else if self.errors.len() <= PROBLEMS_MAX {
            self.read_object(place, value);
        }
    }

    /// Reads a `List`, or a `JobList` and the like, whose items may leave out their kind.
    fn read_list(&mut self, place: &Place, item_kind: &str, list: &mut Value) {
        let Value::Array(items) = list["items"].take() else { return };
        for (index, mut item) in items.into_iter().enumerate() {
            if let Some(fields) = item.as_object_mut().filter(|_| !item_kind.is_empty()) {
                fields.entry("kind").or_insert(item_kind.into());
                fields.entry("apiVersion").or_insert(list["apiVersion"].clone());
            }
            let prefix = format!("{}.items[{index}]", place.prefix);
            self.read_value(Place { prefix, ..*place }, item);
        }
    }

    fn read_object(&mut self, place: Place, value: Value) {
        match Object::from_json(value) {
            Ok((mut object, warnings)) => {
                forget_store(object.metadata_mut());
                warnings.into_iter().for_each(|problem| self.warn(&place, problem));
                self.manifest.objects.push(object);
                self.manifest.places.push(place);
            }
            Err(invalid) => {
                self.errors.extend(invalid.problems.into_iter().map(|it| (place.clone(), it)));
            }
        }
    }

    fn warn(&mut self, place: &Place, problem: Problem) {
        let warnings = &mut self.manifest.warnings;
        if let Some(same) = warnings.iter_mut().find(|warning| warning.problem == problem) {
            same.repeats += 1;
        } else if warnings.len() < PROBLEMS_MAX {
            warnings.push(Warning { place: place.clone(), problem, repeats: 0 });
        }
    }

    fn finish(self) -> Result<Manifest, Diagnostics> {
        let Self { manifest, mut errors, unreadable } = self;
        if errors.is_empty() && unreadable.is_none() {
            return Ok(manifest);
        }
        let grave = manifest.warnings.iter().filter(|it| it.problem.is_grave());
        errors.extend(grave.map(|it| (it.place.clone(), it.problem.clone())));
        let source = &manifest.source;
        let is_cut = errors.len() >= PROBLEMS_MAX;
        errors.truncate(PROBLEMS_MAX - usize::from(unreadable.is_some()));
        errors.sort_by_cached_key(|(place, it)| (place.document, source.locate(place, &it.path)));
        let mut reports: Vec<_> =
            errors.iter().map(|(place, it)| source.render(place, it)).collect();
        reports.extend(
            unreadable.iter().map(|(position, it)| source.render_unreadable(*position, it)),
        );
        if is_cut {
            reports.push(format!("note: stopped after {PROBLEMS_MAX} errors"));
        }
        let problems = errors.into_iter().map(|(_, it)| it).chain(unreadable.map(|(_, it)| it));
        Err(Diagnostics { problems: problems.collect(), report: reports.join("\n\n") })
    }
}

/// Whether `value` is a Secret, or is so broken that it might be one or hold one.
fn may_be_secret(kind: &str, value: &Value) -> bool {
    let has_values = ["data", "stringData", "items"].iter().any(|key| value.get(key).is_some());
    kind.parse().map_or(has_values || value.is_array(), |kind: Kind| kind == Kind::Secret)
}

/// Drops what the store that an object was exported from had added.
fn forget_store(metadata: &mut ObjectMeta) {
    metadata.uid.clear();
    metadata.resource_version.clear();
    metadata.generation = 0;
    metadata.creation_timestamp = None;
    metadata.deletion_timestamp = None;
    metadata.deletion_grace_period_seconds = None;
}
