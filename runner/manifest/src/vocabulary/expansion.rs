//! `$(VAR)` references in commands, arguments, variables and paths.

/// Text with `$(NAME)` references, parsed once and filled for each pod.
///
/// As in Kubernetes, an unknown reference stays as written, `$$` gives `$`, and substituted text is
/// never expanded again.
///
/// ```
/// let text = runner_manifest::Expansion::parse("$(A), $$(A), $(B)");
/// assert_eq!(text.fill(|name| (name == "A").then_some("$(B)")), "$(B), $(A), $(B)");
/// ```
#[derive(Clone, Debug, Default, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
pub struct Expansion {
    parts: Vec<ExpansionPart>,
}

/// A piece of an [`Expansion`].
#[derive(Clone, Debug, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
pub enum ExpansionPart {
    /// Text to copy.
    Text(String),
    /// The name in a `$(NAME)`.
    Variable(String),
}

impl Expansion {
    /// Finds the references in `text`.
    pub fn parse(text: &str) -> Self {
        let mut parts = Vec::new();
        let mut literal = String::new();
        let mut rest = text;
        // Past the last `)` nothing closes, and looking again for each `$(` would be quadratic.
        let unclosed_tail_len = text.len() - text.rfind(')').map_or(0, |at| at + 1);
        while let Some((before, after)) = rest.split_once('$') {
            literal.push_str(before);
            let opened = after.strip_prefix('(').filter(|it| it.len() > unclosed_tail_len);
            if let Some((name, after)) = opened.and_then(|it| it.split_once(')')) {
                if !literal.is_empty() {
                    parts.push(ExpansionPart::Text(std::mem::take(&mut literal)));
                }
                parts.push(ExpansionPart::Variable(name.into()));
                rest = after;
            } else {
                literal.push('$');
                rest = after.strip_prefix('$').unwrap_or(after);
            }
        }
        literal.push_str(rest);
        if !literal.is_empty() {
            parts.push(ExpansionPart::Text(literal));
        }
        Self { parts }
    }

    /// Text that is used as it is, whatever it contains.
    pub fn literal(text: impl Into<String>) -> Self {
        Self { parts: vec![ExpansionPart::Text(text.into())] }
    }

    /// The pieces, in order.
    pub fn parts(&self) -> &[ExpansionPart] {
        &self.parts
    }

    /// The text, if it has no references.
    pub fn as_literal(&self) -> Option<&str> {
        match self.parts.as_slice() {
            [] => Some(""),
            [ExpansionPart::Text(text)] => Some(text),
            _ => None,
        }
    }

    /// The text with each reference replaced by what `lookup` gives for its name.
    pub fn fill<V: AsRef<str>>(&self, mut lookup: impl FnMut(&str) -> Option<V>) -> String {
        let mut filled = String::new();
        for part in &self.parts {
            match part {
                ExpansionPart::Text(text) => filled.push_str(text),
                ExpansionPart::Variable(name) => match lookup(name) {
                    Some(value) => filled.push_str(value.as_ref()),
                    None => filled.extend(["$(", name, ")"]),
                },
            }
        }
        filled
    }
}
