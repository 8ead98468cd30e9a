//! A manifest's text, to show problems with their lines.
//!
//! Most manifests have no problem, so lines and columns are worked out only when first asked for.

use std::{fmt, sync::OnceLock};

use annotate_snippets::{AnnotationKind, Group, Level, Origin, Renderer, Snippet};
use serde::{
    Deserialize, Deserializer,
    de::{MapAccess, SeqAccess, Visitor},
};
use serde_saphyr::{Location, Spanned};

use super::yaml;
use crate::{Problem, printable, problem::is_within};

/// The most characters of a line that are shown on either side of a problem.
const CONTEXT_CHARS: usize = 60;

/// A line and a column, both counted from 1.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Position {
    pub line: usize,
    column: usize,
}

impl From<Location> for Position {
    fn from(location: Location) -> Self {
        let count = |it| usize::try_from(it).unwrap_or(usize::MAX).max(1);
        Self { line: count(location.line()), column: count(location.column()) }
    }
}

/// Where an object is in its manifest.
#[derive(Clone, Debug)]
pub(super) struct Place {
    /// Counted among the documents that are not empty.
    pub document: usize,
    /// The path of an item of a `List`, such as `.items[2]`; else empty.
    pub prefix: String,
}

/// A manifest's name and bytes.
#[derive(Clone)]
pub(super) struct Source {
    pub name: String,
    bytes: Vec<u8>,
    /// The objects that may hold a Secret's values.
    pub secrets: Vec<Place>,
    outlines: OnceLock<Vec<Outline>>,
    lines: OnceLock<Vec<String>>,
}

impl fmt::Debug for Source {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Source").field("name", &self.name).finish_non_exhaustive()
    }
}

impl Source {
    pub fn new(name: &str, bytes: &[u8]) -> Self {
        let (name, bytes) = (printable(name).into_owned(), bytes.to_vec());
        Self { name, bytes, secrets: Vec::new(), outlines: OnceLock::new(), lines: OnceLock::new() }
    }

    fn outlines(&self) -> &[Outline] {
        self.outlines.get_or_init(|| {
            yaml::documents(&mut self.bytes.as_slice()).map_while(Result::ok).collect()
        })
    }

    fn lines(&self) -> &[String] {
        self.lines.get_or_init(|| {
            encoding_rs::UTF_8.decode(&self.bytes).0.lines().map(str::to_owned).collect()
        })
    }

    /// Where the field at `path` is written, or else its nearest parent.
    pub fn locate(&self, place: &Place, path: &str) -> Option<Position> {
        let document = self.outlines().get(place.document)?;
        let (position, _) = document.find(&format!("{}.{path}", place.prefix))?;
        Some(position)
    }

    /// A problem of the object at `place`, with its line unless a Secret shares it.
    pub fn render(&self, place: &Place, problem: &Problem) -> String {
        let position = self.locate(place, &problem.path);
        let shares_line = |secret: &Place| {
            let outline = self.outlines().get(secret.document)?.find(&secret.prefix)?.1;
            Some(
                (outline.children.first()?.position.line..=outline.last_line)
                    .contains(&position?.line),
            )
        };
        let is_secret = self.secrets.iter().any(|secret| shares_line(secret) == Some(true));
        self.render_at(position, problem, !is_secret)
    }

    /// A problem that stopped the reading at `position`. The kind of the object there is unknown, so
    /// the line is shown only if the manifest has no sign of a Secret.
    pub fn render_unreadable(&self, position: Option<Position>, problem: &Problem) -> String {
        self.render_at(position, problem, !self.may_hold_secret())
    }

    fn may_hold_secret(&self) -> bool {
        let declares_secret = |line: &String| {
            let line = line.to_ascii_lowercase();
            line.contains("stringdata") || (line.contains("kind") && line.contains("secret"))
        };
        self.lines().iter().any(declares_secret)
    }

    fn render_at(&self, position: Option<Position>, problem: &Problem, show_line: bool) -> String {
        let mut origin = Origin::path(&self.name);
        let mut snippet = None;
        if let Some(Position { line, column }) = position {
            origin = origin.line(line).char_column(column);
            snippet = self.lines().get(line - 1).filter(|_| show_line).map(|text| {
                let (text, span) = crop(text, column);
                Snippet::source(text)
                    .line_start(line)
                    .annotation(AnnotationKind::Primary.span(span))
            });
        }
        let group = Group::with_title(Level::ERROR.primary_title(problem.headline()))
            .element(origin)
            .elements(snippet)
            .elements(problem.hint.as_deref().map(|hint| Level::HELP.message(printable(hint))));
        Renderer::plain().render(&[group])
    }
}

/// The part of `line` around `column`, safe for a terminal, and the span of the word there.
fn crop(line: &str, column: usize) -> (String, std::ops::Range<usize>) {
    let skipped = (column - 1).saturating_sub(CONTEXT_CHARS);
    let mut chars = line.chars().skip(skipped).map(|c| if c == '\t' { ' ' } else { c });
    let before: String = chars.by_ref().take(column - 1 - skipped).collect();
    let after: String = chars.by_ref().take(CONTEXT_CHARS).collect();
    let ellipsis = |is_cut| if is_cut { "..." } else { "" };
    let before = format!("{}{}", ellipsis(skipped > 0), printable(&before));
    let after = printable(&after);
    let word_len = after.find([':', ',', ' ', ']', '}']).unwrap_or(after.len());
    let span = before.len()..before.len() + word_len;
    (format!("{before}{after}{}", ellipsis(chars.next().is_some())), span)
}

/// The keys and items under one node, with their positions.
#[derive(Clone, Default)]
struct Outline {
    children: Vec<Child>,
    /// The last line on which a key or value under this node starts.
    last_line: usize,
}

#[derive(Clone)]
struct Child {
    /// A key, or an index in digits.
    name: String,
    position: Position,
    outline: Outline,
}

impl Outline {
    /// The deepest node on the way to `path`, whose steps each have their `.` or brackets.
    fn find(&self, mut path: &str) -> Option<(Position, &Self)> {
        let mut found = (self.children.first()?.position, self);
        // Of repeated keys, the last is the one that is reported.
        while let Some((child, rest)) =
            found.1.children.iter().rev().find_map(|child| Some((child, child.strip_from(path)?)))
        {
            (found, path) = ((child.position, &child.outline), rest);
        }
        Some(found)
    }

    fn push(&mut self, name: String, location: Location, outline: Self) {
        let position = Position::from(location);
        self.last_line = self.last_line.max(position.line).max(outline.last_line);
        self.children.push(Child { name, position, outline });
    }
}

impl Child {
    /// The rest of `path`, if its first step leads to this child.
    fn strip_from<'a>(&self, path: &'a str) -> Option<&'a str> {
        match path.strip_prefix('.') {
            Some(field) => is_within(field, &self.name).then(|| &field[self.name.len()..]),
            None => path.strip_prefix('[')?.strip_prefix(&self.name)?.strip_prefix(']'),
        }
    }
}

impl<'de> Deserialize<'de> for Outline {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(Self::default())
    }
}

macro_rules! scalars_are_leaves {
    ($($visit:ident($($scalar:ty)?)),*) => {
        $(fn $visit<E>(self $(, _: $scalar)?) -> Result<Self, E> { Ok(self) })*
    };
}

impl<'de> Visitor<'de> for Outline {
    type Value = Self;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("any value")
    }

    scalars_are_leaves! {
        visit_unit(), visit_bool(bool), visit_i64(i64), visit_u64(u64), visit_i128(i128),
        visit_u128(u128), visit_f64(f64), visit_str(&str)
    }

    fn visit_seq<A: SeqAccess<'de>>(mut self, mut items: A) -> Result<Self, A::Error> {
        while let Some(item) = items.next_element::<Spanned<Self>>()? {
            self.push(self.children.len().to_string(), item.referenced, item.value);
        }
        Ok(self)
    }

    fn visit_map<A: MapAccess<'de>>(mut self, mut entries: A) -> Result<Self, A::Error> {
        while let Some((key, value)) = entries.next_entry::<Spanned<String>, Spanned<Self>>()? {
            self.last_line = self.last_line.max(Position::from(value.referenced).line);
            self.push(key.value, key.defined, value.value);
        }
        Ok(self)
    }
}
