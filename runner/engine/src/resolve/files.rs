//! Pins the host files of a job: its volumes, its inputs and its output folder.

use std::path::Path;

use runner_executor::{HostPath, OutputFolder};
use runner_manifest::{Digest, HostPathType, HostPathVolume, Job, Problem, keys};

use super::host_paths::{PathError, Reach, Use};
use super::inputs::Glob;
use crate::definition::{Inputs, Pins};

/// Whether the files that a job needs have to be there yet.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Due {
    Now,
    /// It is a CronJob's template.
    Later,
}

impl PathError {
    pub(super) fn at(&self, field: impl Into<String>) -> Problem {
        Problem { hint: self.hint().map(Into::into), ..Problem::new(field, self.to_string()) }
    }
}

/// Fills in the host paths of `pins`, and sizes a job with `each`. Blocks.
pub(super) fn pin(job: &mut Job, reach: Reach<'_>, due: Due, pins: &mut Pins) -> Vec<Problem> {
    let mut problems = Vec::new();
    let spec = &job.spec.template.spec;
    // An earlier job may be the one to make it.
    let must_exist = due == Due::Now && job.after().next().is_none();
    for (position, volume) in spec.volumes.iter().enumerate() {
        let Some(source) = &volume.host_path else { continue };
        let mut mounts = spec.all_containers().flat_map(|container| &container.volume_mounts);
        let written = mounts.any(|mount| mount.name == volume.name && !mount.read_only);
        let field = format!("spec.template.spec.volumes[{position}].hostPath.path");
        match host_volume(
            source,
            reach,
            if written { Use::Write } else { Use::Read },
            must_exist,
            field,
        ) {
            Ok(path) => drop(pins.host_volumes.insert(volume.name.clone(), path)),
            Err(problem) => problems.push(problem),
        }
    }
    match output(job, reach) {
        Ok(output) => pins.output = output,
        Err(problem) => problems.push(problem),
    }
    match inputs(job, reach, due, pins.output.as_ref()) {
        Ok(inputs) => pins.each = inputs,
        Err(problem) => problems.push(problem),
    }
    if let Some(inputs) = &pins.each {
        job.set_input_count(inputs.files.len().try_into().expect("inputs are limited"));
    }
    problems
}

fn host_volume(
    source: &HostPathVolume,
    reach: Reach<'_>,
    using: Use,
    must_exist: bool,
    field: String,
) -> Result<HostPath, Problem> {
    use HostPathType::{Directory, DirectoryOrCreate, File, FileOrCreate};

    let written = Path::new(&source.path);
    let path = reach.check(written, using).map_err(|error| error.at(&field))?;
    // Making it is a write, however it is mounted.
    let creates = matches!(source.r#type, Some(DirectoryOrCreate | FileOrCreate));
    if creates && using == Use::Read && !path.joined().exists() {
        return host_volume(source, reach, Use::Write, must_exist, field);
    }
    let wrong = |what: &str| Problem::new(&field, format!("{written:?} {what}"));
    match (path.joined().metadata(), source.r#type) {
        (Ok(found), None | Some(Directory | DirectoryOrCreate)) if found.is_dir() => Ok(path),
        (Ok(found), None | Some(File | FileOrCreate)) if found.is_file() => Ok(path),
        (Ok(_), None) => Err(wrong("is neither a file nor a folder")),
        (Ok(_), Some(Directory | DirectoryOrCreate)) => Err(wrong("is not a folder")),
        (Ok(_), Some(File | FileOrCreate)) => Err(wrong("is not a file")),
        (Err(_), Some(FileOrCreate))
            if using == Use::Write && path.relative.iter().count() == 1 =>
        {
            let granted = reach.origin.allowed_paths.iter().any(|it| path.joined().starts_with(it));
            if granted { Ok(path) } else { Err(PathError::NotWritable(written.into()).at(field)) }
        }
        (Err(_), Some(DirectoryOrCreate | FileOrCreate)) => Ok(path),
        (Err(_), None) if using == Use::Write => Ok(path),
        (Err(_), _) if !must_exist => Ok(path),
        (Err(_), _) => {
            let hint = Some("make it, or set `type: DirectoryOrCreate`".into());
            Err(Problem { hint, ..wrong("does not exist") })
        }
    }
}

fn output(job: &Job, reach: Reach<'_>) -> Result<Option<OutputFolder>, Problem> {
    let Some(written) = job.output().map(Path::new) else { return Ok(None) };
    let field = job.annotation_path(keys::OUTPUT);
    let path = reach.check(written, Use::Write).map_err(|error| error.at(&field))?;
    if path.joined().metadata().is_ok_and(|found| !found.is_dir()) {
        return Err(Problem::new(field, format!("{written:?} is not a folder")));
    }
    // Runs that differ only in a generated name are the same job to their user.
    let metadata = &job.metadata;
    let generated = Some(&metadata.generate_name).filter(|prefix| !prefix.is_empty());
    let name =
        metadata.controller().map(|owner| &owner.name).or(generated).unwrap_or(&metadata.name);
    let owner = Digest::of(format!("{}/{name}", metadata.namespace()).as_bytes()).hex();
    Ok(Some(OutputFolder { path, owner, has_one_result: job.spec.completions() == Some(1) }))
}

fn inputs(
    job: &Job,
    reach: Reach<'_>,
    due: Due,
    output: Option<&OutputFolder>,
) -> Result<Option<Inputs>, Problem> {
    let Some(text) = job.each() else { return Ok(None) };
    let field = job.annotation_path(keys::EACH);
    let refuse = |error| Problem::new(&field, format!("cannot take inputs from {text:?}: {error}"));
    let glob = Glob::parse(text).map_err(refuse)?;
    let base = reach.check(&glob.base, Use::Search).map_err(|error| error.at(&field))?;
    if due == Due::Later {
        return Ok(None);
    }
    // Otherwise a rerun of `**/*` would take the last run's results for inputs.
    let output = output.map(|it| it.path.joined()).filter(|it| !base.joined().starts_with(it));
    let excluded: Vec<_> = output.into_iter().chain(reach.state_dir.map(Into::into)).collect();
    let files = glob.find(&base, &excluded).map_err(refuse)?;
    Ok(Some(Inputs { base, base_as_written: glob.base, files }))
}
