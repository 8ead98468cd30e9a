//! A manifest's text, to show problems with their lines.
//!
//! Most manifests have no problem, so lines and columns are worked out only when first asked for.

use std::{fmt, ops::RangeInclusive, sync::OnceLock};

use annotate_snippets::{
    Annotation, AnnotationKind, Element, Group, Level, Origin, Renderer, Snippet,
};
use serde::{
    Deserialize, Deserializer,
    de::{MapAccess, SeqAccess, Visitor},
};
use serde_saphyr::{Location, Spanned};

use super::yaml;
use crate::{Problem, printable, problem::is_within};

/// Further right than this, as in minified JSON, a problem is shown without its line.
const SHOWN_COLUMN_MAX: usize = 10_000;
/// The renderer cuts a line to a terminal's width, so it never needs more than this past the mark.
const SHOWN_AFTER_CHARS_MAX: usize = 200;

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
    /// The documents that were read whole. A broken one is not worth a second reading.
    pub document_count: usize,
    index: OnceLock<Index>,
}

#[derive(Clone)]
struct Index {
    text: String,
    documents: Vec<Node>,
    secret_lines: Vec<RangeInclusive<usize>>,
}

impl fmt::Debug for Source {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Source").field("name", &self.name).finish_non_exhaustive()
    }
}

impl Source {
    pub fn new(name: &str, bytes: &[u8]) -> Self {
        let (name, bytes) = (printable(name).into_owned(), bytes.to_vec());
        Self { name, bytes, secrets: Vec::new(), document_count: 0, index: OnceLock::new() }
    }

    fn index(&self) -> &Index {
        self.index.get_or_init(|| {
            let documents: Vec<Node> = yaml::documents(&mut self.bytes.as_slice())
                .take(self.document_count)
                .map_while(Result::ok)
                .map(|root: Spanned<Outline>| Node::new(String::new(), root.referenced, root.value))
                .collect();
            let secret_lines = (self.secrets.iter())
                .filter_map(|place| Some(documents.get(place.document)?.find(&place.prefix)))
                .map(|secret| secret.position.line..=secret.outline.last_line)
                .collect();
            Index { text: encoding_rs::UTF_8.decode(&self.bytes).0.into(), documents, secret_lines }
        })
    }

    fn line(&self, number: usize) -> Option<&str> {
        self.index().text.lines().nth(number - 1)
    }

    /// Where the field at `path` is written, or else its nearest parent.
    pub fn locate(&self, place: &Place, path: &str) -> Option<Position> {
        let document = self.index().documents.get(place.document)?;
        let dot = if path.starts_with('[') { "" } else { "." };
        Some(document.find(&format!("{}{dot}{path}", place.prefix)).position)
    }

    /// A problem of the object at `place`, with its line unless a Secret shares it.
    pub fn render(&self, place: &Place, problem: &Problem) -> String {
        let position = self.locate(place, &problem.path);
        let is_secret =
            |it: Position| self.index().secret_lines.iter().any(|lines| lines.contains(&it.line));
        self.render_at(position, problem, !position.is_some_and(is_secret))
    }

    /// A problem that stopped the reading at `position`. The kind of the object there is unknown, so
    /// the line is shown only if the manifest has no sign of a Secret.
    pub fn render_unreadable(&self, position: Option<Position>, problem: &Problem) -> String {
        self.render_at(position, problem, !self.may_hold_secret())
    }

    fn may_hold_secret(&self) -> bool {
        let declares_secret = |line: &str| {
            let line = line.to_ascii_lowercase();
            line.contains("stringdata") || (line.contains("kind") && line.contains("secret"))
        };
        self.index().text.lines().any(declares_secret)
    }

    fn render_at(&self, position: Option<Position>, problem: &Problem, show_line: bool) -> String {
        let line = position.filter(|it| show_line && it.column <= SHOWN_COLUMN_MAX);
        // Text pasted from a web page has these, and they look like the spaces that YAML needs.
        let has_odd_space =
            position.and_then(|it| self.line(it.line)).is_some_and(|it| it.contains('\u{a0}'));
        let note = has_odd_space
            .then(|| Level::NOTE.message("this line has a non-breaking space (U+00A0)"));
        let place: Element<'_> = match (line.and_then(|it| self.snippet(it)), position) {
            (Some(snippet), _) => snippet.into(),
            (None, Some(it)) => {
                Origin::path(&self.name).line(it.line).char_column(it.column).into()
            }
            (None, None) => Origin::path(&self.name).into(),
        };
        let group = Group::with_title(Level::ERROR.primary_title(problem.headline()))
            .element(place)
            .elements(note)
            .elements(problem.hint.as_deref().map(|hint| Level::HELP.message(printable(hint))));
        Renderer::plain().render(&[group])
    }

    /// The line at `position`, safe for a terminal, with the word there marked.
    fn snippet(&self, Position { line, column }: Position) -> Option<Snippet<'_, Annotation<'_>>> {
        let mut chars = self.line(line)?.chars().map(|c| if c == '\t' { ' ' } else { c });
        let mut take =
            |count| printable(&String::from_iter(chars.by_ref().take(count))).into_owned();
        let (before, after) = (take(column - 1), take(SHOWN_AFTER_CHARS_MAX));
        let word_len = after.find([':', ',', ' ', ']', '}']).unwrap_or(after.len());
        let mark = AnnotationKind::Primary.span(before.len()..before.len() + word_len);
        Some(Snippet::source(before + &after).path(&self.name).line_start(line).annotation(mark))
    }
}

/// The keys and items under one node, with their positions.
#[derive(Clone, Default)]
struct Outline {
    children: Vec<Node>,
    /// The last line on which a key or value under this node starts.
    last_line: usize,
}

/// A document, a key with its value, or an item.
#[derive(Clone)]
struct Node {
    /// A key, or an index in digits.
    name: String,
    position: Position,
    outline: Outline,
}

impl Outline {
    fn push(&mut self, child: Node) {
        self.last_line = self.last_line.max(child.outline.last_line);
        self.children.push(child);
    }
}

impl Node {
    fn new(name: String, location: Location, mut outline: Outline) -> Self {
        let position = Position::from(location);
        outline.last_line = outline.last_line.max(position.line);
        Self { name, position, outline }
    }

    /// The deepest node on the way to `path`, whose steps each have their `.` or brackets.
    fn find(&self, path: &str) -> &Self {
        let children = &self.outline.children;
        let index =
            path.strip_prefix('[').and_then(|it| it.split_once(']')?.0.parse::<usize>().ok());
        // Of repeated keys, the last is the one that is reported.
        let mut candidates =
            index.and_then(|it| children.get(it)).into_iter().chain(children.iter().rev());
        candidates.find_map(|child| Some(child.find(child.strip_from(path)?))).unwrap_or(self)
    }

    /// The rest of `path`, if its first step leads to this node.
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
            self.push(Node::new(self.children.len().to_string(), item.referenced, item.value));
        }
        Ok(self)
    }

    fn visit_map<A: MapAccess<'de>>(mut self, mut entries: A) -> Result<Self, A::Error> {
        while let Some((key, value)) = entries.next_entry::<Spanned<String>, Spanned<Self>>()? {
            self.last_line = self.last_line.max(Position::from(value.referenced).line);
            self.push(Node::new(key.value, key.defined, value.value));
        }
        Ok(self)
    }
}
