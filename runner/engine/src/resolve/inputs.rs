//! Finds the files that the glob of `each` matches.

use std::io;
use std::path::{Path, PathBuf};

use cap_std::ambient_authority;
use cap_std::fs::{Dir, DirEntry, Metadata};
use glob::{MatchOptions, Pattern};
use runner_executor::HostPath;

use crate::definition::Input;

/// The most files that one job takes.
const INPUTS_MAX: usize = 1_000_000;
/// How deep `**` descends.
const DEPTH_MAX: usize = 64;
/// The most names that the braces in one component stand for.
const CHOICES_MAX: usize = 256;

/// As in a shell, a wildcard does not match a leading dot.
const SHELL: MatchOptions = MatchOptions {
    case_sensitive: true,
    require_literal_separator: true,
    require_literal_leading_dot: true,
};

/// Why a glob gives no inputs.
#[derive(Debug, thiserror::Error)]
pub(super) enum GlobError {
    #[error("it is not a valid glob: {}", .0.msg)]
    Invalid(#[from] glob::PatternError),
    #[error("it matches no file")]
    NoMatch,
    #[error("it is a folder; for the files in it, write {0:?}")]
    Folder(PathBuf),
    #[error("its braces must not hold a `/`, nor stand for more than {CHOICES_MAX} names")]
    Braces,
    #[error("it matches more than {INPUTS_MAX} files")]
    TooMany,
    #[error("folders nest more than {DEPTH_MAX} deep at {0:?}")]
    TooDeep(PathBuf),
    #[error(
        "it matches {0:?}, a link that is absolute, is broken, or leads out of the folder that the glob begins with"
    )]
    Link(PathBuf),
    #[error("cannot read {0:?}: {1}")]
    Io(PathBuf, io::Error),
}

/// A glob, split where its wildcards begin.
pub(super) struct Glob {
    /// The folder that all matches lie in, as it is written.
    pub base: PathBuf,
    /// The rest of its text.
    rest: PathBuf,
    /// For each further component, the patterns that its braces stand for. `None` is `**`.
    parts: Vec<Option<Vec<Pattern>>>,
}

impl Glob {
    pub fn parse(text: &str) -> Result<Self, GlobError> {
        let wildcard = text.find(['*', '?', '[', '{']).unwrap_or(text.len());
        let (base, rest) = text.split_at(text[..wildcard].rfind('/').map_or(0, |slash| slash + 1));
        if braces(rest).any(|(_, choices, _)| choices.contains('/')) {
            return Err(GlobError::Braces);
        }
        let names = rest.split('/').filter(|name| !matches!(*name, "" | "."));
        let parts = names.map(|name| (name != "**").then(|| patterns(name)).transpose());
        let mut parts = parts.collect::<Result<Vec<_>, _>>()?;
        if parts.last() == Some(&None) {
            parts.push(Some(patterns("*")?));
        }
        Ok(Glob { base: base.into(), rest: rest.into(), parts })
    }

    /// The regular files that match below `base`, sorted. It does not look into `excluded`. Blocks.
    pub fn find(&self, base: &HostPath, excluded: &[PathBuf]) -> Result<Vec<Input>, GlobError> {
        if !base.joined().is_dir() {
            return Err(GlobError::NoMatch);
        }
        let root = Dir::open_ambient_dir(&base.root, ambient_authority());
        let folder = root.and_then(|root| root.open_dir(or_here(&base.relative)));
        let folder = folder.map_err(|error| GlobError::Io(self.base.clone(), error))?;
        if folder.is_dir(or_here(&self.rest)) {
            return Err(GlobError::Folder(self.base.join(&self.rest).join("*")));
        }
        let mut search = Search { glob: self, folder, base, excluded, found: Vec::new() };
        search.visit(Path::new(""), &[0])?;
        search.found.sort_unstable_by(|one, other| one.path.cmp(&other.path));
        if search.found.is_empty() { Err(GlobError::NoMatch) } else { Ok(search.found) }
    }

    /// The parts that may match below `name`, given those that may match `name` itself. Keeping
    /// all of them at once visits each folder once, however many `**` there are.
    fn advance(&self, places: &[usize], name: &str, is_link: bool) -> Vec<usize> {
        let mut next = Vec::new();
        for &start in places {
            for (place, part) in self.parts.iter().enumerate().skip(start) {
                match part {
                    None if is_link || name.starts_with('.') => {}
                    None => next.push(place),
                    Some(patterns) => {
                        let is_match = patterns.iter().any(|it| it.matches_with(name, SHELL));
                        next.extend(is_match.then_some(place + 1));
                        break;
                    }
                }
            }
        }
        next.sort_unstable();
        next.dedup();
        next
    }
}

/// Each innermost `{a,b}`, with the text before and after it. Braces without a comma are plain text.
fn braces(text: &str) -> impl Iterator<Item = (&str, &str, &str)> {
    text.match_indices('{').filter_map(|(open, _)| {
        let inside = &text[open + 1..];
        let (choices, after) = inside.split_at(inside.find(['{', '}'])?);
        Some((&text[..open], choices, after.strip_prefix('}')?)).filter(|_| choices.contains(','))
    })
}

/// The patterns that one component stands for.
fn patterns(name: &str) -> Result<Vec<Pattern>, GlobError> {
    let (mut left, mut patterns) = (vec![name.to_owned()], Vec::new());
    while let Some(name) = left.pop() {
        let Some((before, choices, after)) = braces(&name).next() else {
            patterns.push(Pattern::new(&name)?);
            continue;
        };
        if patterns.len() + left.len() + choices.split(',').count() > CHOICES_MAX {
            return Err(GlobError::Braces);
        }
        left.extend(choices.split(',').map(|choice| format!("{before}{choice}{after}")));
    }
    Ok(patterns)
}

struct Search<'a> {
    glob: &'a Glob,
    /// The glob's base, which is all that a worker is let into.
    folder: Dir,
    base: &'a HostPath,
    excluded: &'a [PathBuf],
    found: Vec<Input>,
}

impl Search<'_> {
    fn visit(&mut self, folder: &Path, places: &[usize]) -> Result<(), GlobError> {
        let shown = self.glob.base.join(folder);
        if folder.iter().count() > DEPTH_MAX {
            return Err(GlobError::TooDeep(shown));
        }
        let failed = |error| GlobError::Io(shown.clone(), error);
        for entry in self.folder.read_dir(or_here(folder)).map_err(failed)? {
            let entry = entry.map_err(failed)?;
            let (name, kind) = (entry.file_name(), entry.file_type().map_err(failed)?);
            let mut next = self.glob.advance(places, &name.to_string_lossy(), kind.is_symlink());
            let is_match = next.pop_if(|place| *place == self.glob.parts.len()).is_some();
            if !is_match && (next.is_empty() || kind.is_file()) {
                continue;
            }
            let path = folder.join(name);
            let metadata = self.metadata(&entry, &path, kind.is_symlink())?;
            if metadata.is_file() && is_match {
                self.add(path, &metadata)?;
            } else if metadata.is_dir() && !next.is_empty() && !self.is_excluded(&path) {
                self.visit(&path, &next)?;
            }
        }
        Ok(())
    }

    fn metadata(
        &self,
        entry: &DirEntry,
        path: &Path,
        is_link: bool,
    ) -> Result<Metadata, GlobError> {
        let shown = || self.glob.base.join(path);
        if !is_link {
            return entry.metadata().map_err(|error| GlobError::Io(shown(), error));
        }
        let target = self.folder.metadata(path).ok();
        target.filter(|_| !self.is_excluded(path)).ok_or_else(|| GlobError::Link(shown()))
    }

    fn add(&mut self, path: PathBuf, metadata: &Metadata) -> Result<(), GlobError> {
        if self.found.len() == INPUTS_MAX {
            return Err(GlobError::TooMany);
        }
        let modified = metadata.modified().ok().map(|time| time.into_std());
        let modified = modified.and_then(|time| time.try_into().ok());
        self.found.push(Input { path: path.into(), size_bytes: metadata.len(), modified });
        Ok(())
    }

    fn is_excluded(&self, path: &Path) -> bool {
        let real = self.folder.canonicalize(path).map(|it| self.base.joined().join(it));
        real.is_ok_and(|real| self.excluded.iter().any(|excluded| real.starts_with(excluded)))
    }
}

/// An empty path names nothing, where this gives the folder itself.
fn or_here(path: &Path) -> PathBuf {
    Path::new(".").join(path)
}

#[cfg(test)]
mod tests {
    use std::fs;
    use std::os::unix::fs::symlink;

    use super::*;

    fn matches(root: &Path, text: &str) -> Result<Vec<String>, GlobError> {
        let glob = Glob::parse(text)?;
        let found = glob.find(&HostPath::new(root, &glob.base), &[root.join("in/results")])?;
        Ok(found.into_iter().map(|input| input.path.into_string().unwrap()).collect())
    }

    fn tree() -> tempfile::TempDir {
        let root = tempfile::tempdir().unwrap();
        for file in [
            "b.py",
            "a.py",
            ".hidden.py",
            "x/a.py",
            "x/y/c.py",
            "x/c.txt",
            ".git/d.py",
            "results/e.py",
        ] {
            let path = root.path().join("in").join(file);
            fs::create_dir_all(path.parent().unwrap()).unwrap();
            fs::write(path, "").unwrap();
        }
        root
    }

    #[test]
    fn wildcards_match_as_in_a_shell_and_skip_what_is_excluded() {
        let root = tree();
        let matches = |text| matches(root.path(), text).unwrap();
        assert_eq!(matches("in/*"), ["a.py", "b.py"]);
        assert_eq!(matches("in/a.py"), ["a.py"]);
        assert_eq!(matches("in/{x,y}/*.{py,t{xt,ex}}"), ["x/a.py", "x/c.txt"]);
        assert_eq!(matches("in/.*"), [".hidden.py"]);
        assert_eq!(matches("*/x/a.py"), ["in/x/a.py"]);
        assert_eq!(matches("in/**/*.py"), ["a.py", "b.py", "x/a.py", "x/y/c.py"]);
        assert_eq!(matches("in/x/**"), ["a.py", "c.txt", "y/c.py"]);
        assert_eq!(matches("**/**/**/**/c.*"), ["in/x/c.txt", "in/x/y/c.py"]);
    }

    #[test]
    fn a_link_is_followed_inside_the_base_and_refused_outside_it() {
        let root = tree();
        symlink("../a.py", root.path().join("in/x/inside.link")).unwrap();
        assert_eq!(matches(root.path(), "in/*/*.link").unwrap(), ["x/inside.link"]);
        for target in ["../..", "../results/e.py"] {
            let link = root.path().join("in/x/outside.link");
            symlink(target, &link).unwrap();
            assert!(matches!(matches(root.path(), "in/*/*.link"), Err(GlobError::Link(_))));
            fs::remove_file(link).unwrap();
        }
    }
}
