//! What is wrong with a field of an object.

use std::fmt;

use crate::printable;

/// The most problems that are reported at once.
pub const PROBLEMS_MAX: usize = 100;

/// The most characters of a user's value or key that a message repeats.
const EXCERPT_CHARS_MAX: usize = 80;

/// How the warning about an amount such as `memory: 128m` ends.
pub(crate) const LESS_THAN_A_BYTE: &str = "is less than a byte, since `m` means thousandths";

/// What is wrong with one field, and what to write instead.
#[derive(Clone, Debug, Default, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
pub struct Problem {
    /// The field, such as `spec.template.spec.containers[0].name`; empty for the whole object.
    pub path: String,
    /// What is wrong. It never holds a Secret's value.
    pub message: String,
    /// What to do about it.
    pub hint: Option<String>,
}

impl Problem {
    /// A problem without a hint.
    pub fn new(path: impl Into<String>, message: impl Into<String>) -> Self {
        Self { path: path.into(), message: message.into(), hint: None }
    }

    /// Adds what to do about the problem.
    #[must_use]
    pub fn with_hint(self, hint: impl Into<String>) -> Self {
        Self { hint: Some(hint.into()), ..self }
    }

    pub(crate) fn hint(&mut self, hint: impl Into<String>) {
        self.hint = Some(hint.into());
    }

    /// Whether this warning is about what Kubernetes accepts and no pod can run with. Such a one
    /// is listed among a manifest's errors, if it has any.
    pub(crate) fn is_grave(&self) -> bool {
        self.message.ends_with(LESS_THAN_A_BYTE)
    }

    /// The path and the message, safe for a terminal.
    pub(crate) fn headline(&self) -> String {
        let separator = if self.path.is_empty() { "" } else { ": " };
        format!("{}{separator}{}", printable(&self.path), printable(&self.message))
    }
}

/// One line, safe for a terminal.
impl fmt::Display for Problem {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.headline())?;
        self.hint.iter().try_for_each(|hint| write!(f, "; {}", printable(hint)))
    }
}

/// An object that was refused. It is shown with one problem a line.
#[derive(Clone, Debug, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
pub struct Invalid {
    /// At least one problem, and at most [`PROBLEMS_MAX`].
    pub problems: Vec<Problem>,
}

impl fmt::Display for Invalid {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.problems.iter().map(Problem::to_string).collect::<Vec<_>>().join("\n"))
    }
}

impl std::error::Error for Invalid {}

impl From<Problem> for Invalid {
    fn from(problem: Problem) -> Self {
        Self { problems: vec![problem] }
    }
}

/// The way to a field, which costs nothing until a problem spells it out.
#[derive(Clone, Copy)]
pub(crate) enum Path<'a> {
    Root,
    Field(&'a Path<'a>, &'a str),
    Key(&'a Path<'a>, &'a str),
    Index(&'a Path<'a>, usize),
}

impl<'a> Path<'a> {
    pub fn field(&'a self, name: &'a str) -> Self {
        Self::Field(self, name)
    }

    pub fn key(&'a self, key: &'a str) -> Self {
        Self::Key(self, key)
    }

    pub fn index(&'a self, index: usize) -> Self {
        Self::Index(self, index)
    }

    /// Each item of the list at this path, with its own path.
    pub fn items<'l, T>(&'a self, list: &'l [T]) -> impl Iterator<Item = (Self, &'l T)> {
        list.iter().enumerate().map(|(index, item)| (self.index(index), item))
    }
}

impl fmt::Display for Path<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Root => Ok(()),
            Self::Field(Self::Root, name) => f.write_str(&excerpt(name)),
            Self::Field(parent, name) => write!(f, "{parent}.{}", excerpt(name)),
            Self::Key(parent, key) => write!(f, "{parent}[{}]", excerpt(key)),
            Self::Index(parent, index) => write!(f, "{parent}[{index}]"),
        }
    }
}

/// Whether `path` is `ancestor` or lies inside it.
pub(crate) fn is_within(path: &str, ancestor: &str) -> bool {
    path.strip_prefix(ancestor).is_some_and(|rest| rest.is_empty() || rest.starts_with(['.', '[']))
}

/// The start of a user's text, short enough for a message.
pub(crate) fn excerpt(text: &str) -> String {
    match text.char_indices().nth(EXCERPT_CHARS_MAX) {
        Some((end, _)) => format!("{}...", &text[..end]),
        None => text.into(),
    }
}

/// The candidate that `word` is most likely a slip of the hand for.
pub(crate) fn closest<'a>(
    word: &str,
    candidates: impl IntoIterator<Item = &'a str>,
) -> Option<&'a str> {
    let plain = |text: &str| excerpt(text).to_lowercase().replace(['_', '-'], "");
    let word = plain(word);
    let distances = candidates
        .into_iter()
        .map(|candidate| (strsim::damerau_levenshtein(&word, &plain(candidate)), candidate));
    let slips_max = (word.len() / 3).clamp(1, 3);
    distances.filter(|(slips, _)| *slips <= slips_max).min().map(|(_, candidate)| candidate)
}

/// `a`, `b` or `c`.
pub(crate) fn one_of(choices: &[&str]) -> String {
    match choices.split_last() {
        Some((last, [])) => format!("`{last}`"),
        Some((last, others)) => format!("`{}` or `{last}`", others.join("`, `")),
        None => String::new(),
    }
}

/// The errors and warnings found in one object.
#[derive(Default)]
pub(crate) struct Findings {
    pub errors: Vec<Problem>,
    pub warnings: Vec<Problem>,
}

impl Findings {
    /// Records an error, and returns it so that a hint can be added.
    pub fn error(&mut self, path: &Path<'_>, message: impl Into<String>) -> &mut Problem {
        push_bounded(&mut self.errors, Problem::new(path.to_string(), message))
    }

    /// Records an error that lacks only its path.
    pub fn add(&mut self, path: &Path<'_>, problem: Problem) {
        self.error(path, problem.message).hint = problem.hint;
    }

    /// Whether further errors are dropped, so that no hint is worth working out.
    pub fn is_full(&self) -> bool {
        self.errors.len() >= PROBLEMS_MAX
    }

    /// Records a warning, and returns it so that a hint can be added.
    pub fn warn(&mut self, path: &Path<'_>, message: impl Into<String>) -> &mut Problem {
        push_bounded(&mut self.warnings, Problem::new(path.to_string(), message))
    }

    /// The warnings, or else the errors.
    pub fn finish(mut self) -> Result<Vec<Problem>, Invalid> {
        if !self.errors.is_empty() {
            self.errors.extend(self.warnings.drain(..).filter(Problem::is_grave));
        }
        self.errors.truncate(PROBLEMS_MAX);
        self.warnings.truncate(PROBLEMS_MAX);
        if self.errors.is_empty() {
            Ok(self.warnings)
        } else {
            Err(Invalid { problems: self.errors })
        }
    }
}

/// Past the limit, each problem takes the one spare place that [`Findings::finish`] drops.
fn push_bounded(problems: &mut Vec<Problem>, problem: Problem) -> &mut Problem {
    problems.truncate(PROBLEMS_MAX);
    problems.push_mut(problem)
}
