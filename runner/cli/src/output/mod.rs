//! Output for programs: objects as JSON, YAML or names, and pods as CSV.

mod csv;
pub mod inputs;

use std::io::{self, Write};

use clap::ValueEnum;
use clap::builder::{PossibleValuesParser, TypedValueParser};
pub use csv::PodCsv;
use runner_manifest::to_yaml;
use serde::Serialize;
use serde_json::Value;

#[derive(Clone, Copy, PartialEq, ValueEnum)]
pub enum Format {
    Json,
    Yaml,
    Name,
    Csv,
    Wide,
}

impl Format {
    /// Parses `-o`. Only a command that prints a table has `wide`.
    pub fn parser(has_table: bool) -> impl TypedValueParser<Value = Self> {
        let formats =
            Self::value_variants().iter().filter(|&&format| has_table || format != Self::Wide);
        PossibleValuesParser::new(formats.filter_map(Self::to_possible_value))
            .try_map(|name| Self::from_str(&name, false))
    }
}

/// The formats of anything that is not a Kubernetes object.
#[derive(Clone, Copy, PartialEq, ValueEnum)]
pub enum Notation {
    Json,
    Yaml,
}

impl Notation {
    pub fn write(self, out: &mut impl Write, value: &impl Serialize) -> io::Result<()> {
        match self {
            Self::Json => writeln!(out, "{}", serde_json::to_string_pretty(value)?),
            Self::Yaml => out.write_all(to_yaml(value).as_bytes()),
        }
    }

    /// Writes one of a stream of values.
    pub fn write_next(self, out: &mut impl Write, value: &impl Serialize) -> io::Result<()> {
        if self == Self::Yaml {
            writeln!(out, "---")?;
        }
        self.write(out, value)
    }
}

/// Writes one object as itself, and any other number of them as a `List`.
pub fn write_all(out: &mut impl Write, format: Format, objects: &[Value]) -> io::Result<()> {
    let mut writer =
        ObjectWriter::new(format, if objects.len() == 1 { Shape::One } else { Shape::List });
    objects.iter().try_for_each(|object| writer.write(out, object))?;
    writer.finish(out)
}

#[derive(Clone, Copy, PartialEq)]
pub enum Shape {
    One,
    List,
    /// One document after another, as for a watch.
    Stream,
}

/// Writes objects one by one, so that a list of any length takes the memory of one.
pub struct ObjectWriter {
    /// `None` for names.
    notation: Option<Notation>,
    shape: Shape,
    is_empty: bool,
}

const JSON_LIST_START: &str = "{\n  \"apiVersion\": \"v1\",\n  \"kind\": \"List\",\n  \"items\": [";
const YAML_LIST_START: &str = "apiVersion: v1\nkind: List\nitems:";

impl ObjectWriter {
    pub fn new(format: Format, shape: Shape) -> Self {
        let notation = match format {
            Format::Json => Some(Notation::Json),
            Format::Yaml => Some(Notation::Yaml),
            _ => None,
        };
        Self { notation, shape, is_empty: true }
    }

    pub fn write(&mut self, out: &mut impl Write, object: &Value) -> io::Result<()> {
        let is_first = std::mem::take(&mut self.is_empty);
        match (self.notation, self.shape) {
            (None, _) => {
                let [kind, name] = [&object["kind"], &object["metadata"]["name"]]
                    .map(|it| it.as_str().unwrap_or_default());
                writeln!(out, "{}/{name}", kind.to_lowercase())
            }
            (Some(notation), Shape::One) => notation.write(out, object),
            (Some(notation), Shape::Stream) => notation.write_next(out, object),
            (Some(Notation::Json), Shape::List) => {
                let item = serde_json::to_string_pretty(object)?.replace('\n', "\n    ");
                write!(out, "{}\n    {item}", if is_first { JSON_LIST_START } else { "," })
            }
            (Some(Notation::Yaml), Shape::List) => {
                if is_first {
                    writeln!(out, "{YAML_LIST_START}")?;
                }
                Notation::Yaml.write(out, &[object])
            }
        }
    }

    pub fn finish(&self, out: &mut impl Write) -> io::Result<()> {
        match (self.notation, self.shape, self.is_empty) {
            (Some(Notation::Json), Shape::List, true) => writeln!(out, "{JSON_LIST_START}]\n}}"),
            (Some(Notation::Json), Shape::List, false) => writeln!(out, "\n  ]\n}}"),
            (Some(Notation::Yaml), Shape::List, true) => writeln!(out, "{YAML_LIST_START} []"),
            _ => Ok(()),
        }
    }
}
