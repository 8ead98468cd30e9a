//! The forms that Kubernetes allows for names, keys and paths.

use crate::problem::{Findings, Path, excerpt, one_of};

/// A form of name.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Form {
    /// One part of a host name.
    DnsLabel,
    /// A host name.
    DnsSubdomain,
    /// The key of a label or annotation.
    QualifiedName,
    /// The value of a label.
    LabelValue,
    /// A key of a ConfigMap or Secret.
    DataKey,
    /// The name of an environment variable.
    Variable,
}

/// Whether `text` starts and ends with an `edge` byte, and has only those and `inner` between.
fn is_word(text: &str, edge: fn(&u8) -> bool, inner: &[u8]) -> bool {
    let bytes = text.as_bytes();
    bytes.first().is_some_and(edge)
        && bytes.last().is_some_and(edge)
        && bytes.iter().all(|byte| edge(byte) || inner.contains(byte))
}

fn is_dns_word(text: &str) -> bool {
    is_word(text, |byte| byte.is_ascii_lowercase() || byte.is_ascii_digit(), b"-")
}

fn is_label_word(text: &str) -> bool {
    text.len() <= 63 && is_word(text, u8::is_ascii_alphanumeric, b"-_.")
}

/// Whether a file path has `..` among its parts.
pub(super) fn has_backstep(path: &str) -> bool {
    path.split('/').any(|part| part == "..")
}

impl Form {
    pub fn allows(self, text: &str) -> bool {
        match self {
            Self::DnsLabel => text.len() <= 63 && is_dns_word(text),
            Self::DnsSubdomain => text.len() <= 253 && text.split('.').all(is_dns_word),
            Self::QualifiedName => match text.split_once('/') {
                Some((prefix, name)) => Self::DnsSubdomain.allows(prefix) && is_label_word(name),
                None => is_label_word(text),
            },
            Self::LabelValue => text.is_empty() || is_label_word(text),
            Self::DataKey => {
                let is_key_byte = |byte: &u8| byte.is_ascii_alphanumeric() || b"-_.".contains(byte);
                text.len() <= 253
                    && is_word(text, is_key_byte, b"")
                    && text != "."
                    && !text.starts_with("..")
            }
            Self::Variable => {
                is_word(text, |&byte| (b' '..=b'~').contains(&byte) && byte != b'=', b"")
            }
        }
    }

    pub fn rule(self) -> &'static str {
        match self {
            Self::DnsLabel => {
                "at most 63 lower-case letters, digits and `-`, with a letter or digit at each end"
            }
            Self::DnsSubdomain => {
                "at most 253 lower-case letters, digits, `-` and `.`, with a letter or digit at \
                 each end and around each `.`"
            }
            Self::QualifiedName => {
                "an optional prefix such as `example.com/`, then at most 63 letters, digits, `-`, \
                 `_` and `.`, with a letter or digit at each end"
            }
            Self::LabelValue => {
                "at most 63 letters, digits, `-`, `_` and `.`, with a letter or digit at each end"
            }
            Self::DataKey => {
                "at most 253 letters, digits, `-`, `_` and `.`, not starting with `..`"
            }
            Self::Variable => "printable ASCII characters other than `=`",
        }
    }

    /// A name of this form that is much like `text`.
    fn repair(self, text: &str) -> Option<String> {
        let repaired = match self {
            Self::DnsLabel => text.to_ascii_lowercase().replace(['_', ' ', '.'], "-"),
            Self::DnsSubdomain => text.to_ascii_lowercase().replace(['_', ' '], "-"),
            _ => text.replace(' ', "-"),
        };
        Some(repaired.trim_matches(['-', '.']).to_owned())
            .filter(|it| !it.is_empty() && self.allows(it))
    }
}

impl Findings {
    /// Requires `text` to be given, and tells whether it is.
    pub(super) fn required(&mut self, path: &Path<'_>, text: &str) -> bool {
        if text.is_empty() {
            self.error(path, "is required");
        }
        !text.is_empty()
    }

    /// Requires `text` to have the form, and tells whether it has.
    pub(super) fn name(&mut self, path: &Path<'_>, text: &str, form: Form) -> bool {
        if form.allows(text) {
            return true;
        }
        if self.required(path, text) {
            let problem = self.error(path, format!("{:?} must be {}", excerpt(text), form.rule()));
            problem.hint = form.repair(text).map(|repaired| format!("write `{repaired}`"));
        }
        false
    }

    /// Requires `text` to be empty or to have the form.
    pub(super) fn optional_name(&mut self, path: &Path<'_>, text: &str, form: Form) {
        if !text.is_empty() {
            self.name(path, text, form);
        }
    }

    /// Requires `text` to be one of `choices`, or empty.
    pub(super) fn optional_choice(&mut self, path: &Path<'_>, text: &str, choices: &[&str]) {
        if !text.is_empty() && !choices.contains(&text) {
            self.error(path, format!("must be {}", one_of(choices)));
        }
    }

    /// Requires a path that stays inside the folder that it is relative to.
    pub(super) fn descending_path(&mut self, path: &Path<'_>, text: &str) {
        if text.starts_with('/') {
            self.error(path, "must be a relative path").hint("remove the leading `/`");
        }
        if has_backstep(text) {
            self.error(path, "must not contain `..`");
        }
    }

    /// Requires exactly one of the named fields to be set.
    pub(super) fn exactly_one(&mut self, path: &Path<'_>, fields: &[(&str, bool)]) {
        if fields.iter().filter(|(_, is_set)| *is_set).count() != 1 {
            let names: Vec<&str> = fields.iter().map(|(name, _)| *name).collect();
            self.error(path, format!("must have exactly one of {}", one_of(&names)));
        }
    }

    /// Warns of each named field that is set.
    pub(super) fn ignored(&mut self, path: &Path<'_>, fields: &[(&str, bool)]) {
        for (name, _) in fields.iter().filter(|(_, is_set)| *is_set) {
            self.warn(&path.field(name), "has no effect here");
        }
    }

    /// Refuses the field if it is set, since the result would not be the same without it.
    pub(super) fn refused(&mut self, path: &Path<'_>, is_set: bool, hint: &str) {
        if is_set {
            self.error(path, "is not supported here").hint(hint);
        }
    }
}
