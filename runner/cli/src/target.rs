//! The objects that a command line names, as `job pi`, `job/pi` or just `pi`.

use std::borrow::Cow;
use std::fmt;

use runner_manifest::{DEFAULT_NAMESPACE, Kind, Object, printable};

use crate::error::{Error, Result};

#[derive(clap::Args)]
pub struct Namespace {
    /// The namespace [default: default]
    #[arg(long, short, value_name = "NAME")]
    namespace: Option<String>,
}

impl Namespace {
    pub fn name(&self) -> &str {
        self.given().unwrap_or(DEFAULT_NAMESPACE)
    }

    pub fn given(&self) -> Option<&str> {
        self.namespace.as_deref()
    }
}

/// One object. It is shown as a sentence would name it.
#[derive(Clone, Debug)]
pub struct Target {
    pub kind: Kind,
    pub namespace: String,
    pub name: String,
}

impl Target {
    pub fn of(object: &Object) -> Self {
        Self::new(object.kind(), object.metadata().namespace(), object.name())
    }

    pub fn new(kind: Kind, namespace: &str, name: &str) -> Self {
        Self { kind, namespace: namespace.to_owned(), name: name.to_owned() }
    }

    /// `job/pi`
    pub fn kind_and_name(&self) -> String {
        format!("{}/{}", self.kind.singular(), printable(&self.name))
    }

    /// As a command line would name it.
    pub fn as_arguments(&self) -> String {
        let flag = self.unusual_namespace().map(|name| format!(" -n {name}"));
        self.kind_and_name() + &flag.unwrap_or_default()
    }

    fn unusual_namespace(&self) -> Option<Cow<'_, str>> {
        (self.kind.namespaced() && self.namespace != DEFAULT_NAMESPACE)
            .then(|| printable(&self.namespace))
    }

    /// At least one object, of one of `kinds`. A name without a kind is a job's.
    pub fn parse_all(words: &[String], namespace: &Namespace, kinds: &[Kind]) -> Result<Vec<Self>> {
        let (kind, names) = match words {
            [first, names @ ..] if let Ok(kind) = first.parse() => (kind, names),
            names => (Kind::Job, names),
        };
        if names.is_empty() {
            let (one, all) = (kind.singular(), kind.plural());
            return Err(Error::refused(format!(
                "which {one}? Add its name; `runner get {all}` lists them"
            )));
        }
        let targets: Vec<_> =
            names.iter().map(|name| Self::parse(name, kind, namespace)).collect::<Result<_>>()?;
        match targets.iter().find(|target| !kinds.contains(&target.kind)) {
            Some(other) => {
                let kinds: Vec<_> = kinds.iter().map(|kind| kind.plural()).collect();
                Err(Error::refused(format!(
                    "this command is for {}, not for {other}",
                    kinds.join(", ")
                )))
            }
            None => Ok(targets),
        }
    }

    /// `KIND/NAME`, or a `NAME` of `kind`.
    pub fn parse(word: &str, kind: Kind, namespace: &Namespace) -> Result<Self> {
        let (kind, name) = match word.split_once('/') {
            Some((kind, name)) => (parse_kind(kind)?, name),
            None => (kind, word),
        };
        if name.is_empty() {
            return Err(Error::refused(format!("{word:?} lacks a name, as in job/pi")));
        }
        Ok(Self::new(kind, namespace.name(), name))
    }
}

impl fmt::Display for Target {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(&self.kind_and_name())?;
        self.unusual_namespace().map_or(Ok(()), |name| write!(formatter, " (namespace {name})"))
    }
}

pub fn parse_kind(word: &str) -> Result<Kind> {
    if matches!(word, "image" | "images") {
        return Err(Error::refused("images have commands of their own: try `runner image list`"));
    }
    word.parse().map_err(Error::refused)
}
