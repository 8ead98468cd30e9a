//! YAML and JSON as kubectl reads them, within limits.

use std::fmt;

use serde::{
    Deserialize, Deserializer, Serialize,
    de::{DeserializeOwned, MapAccess, SeqAccess, Visitor},
};
use serde_json::{Map, Value};
use serde_saphyr::{
    DuplicateKeyPolicy, Error, ExternalMessageSource, MessageFormatter, NonFiniteFloatPolicy,
    UserMessageFormatter,
    budget::{BudgetBreach, EnforcingPolicy},
    granit_parser::ErrorKind,
};

use crate::{
    Quantity,
    problem::{PROBLEMS_MAX, excerpt},
};

/// The largest manifest. Whoever reads a file need read only one byte more than this.
pub const MANIFEST_BYTES_MAX: usize = 16 << 20;
/// The deepest nesting of lists and mappings.
pub const MANIFEST_DEPTH_MAX: usize = 32;
/// The most keys, values, lists and mappings in a manifest.
pub const MANIFEST_NODES_MAX: usize = 1_000_000;
/// The most keys, values and brackets that a manifest's aliases may stand for in all.
pub const ALIAS_EXPANSION_MAX: usize = 250_000;

/// The documents of a manifest that are not empty, up to and including the first broken one.
pub(super) fn documents<'a, T: DeserializeOwned + 'a>(
    bytes: &'a mut &[u8],
) -> impl Iterator<Item = Result<T, Error>> + 'a {
    let options = serde_saphyr::options! {
        budget: serde_saphyr::budget! {
            max_depth: MANIFEST_DEPTH_MAX,
            max_nodes: MANIFEST_NODES_MAX,
            max_total_scalar_bytes: 2 * MANIFEST_BYTES_MAX,
            // The limits above bound these well enough.
            max_events: 4 * MANIFEST_NODES_MAX,
            max_documents: MANIFEST_NODES_MAX,
            max_merge_keys: MANIFEST_NODES_MAX,
            enforce_alias_anchor_ratio: false,
        },
        budget_scope: EnforcingPolicy::AllContent,
        alias_limits: serde_saphyr::alias_limits! { max_total_replayed_events: ALIAS_EXPANSION_MAX },
        duplicate_keys: DuplicateKeyPolicy::PassThrough,
        legacy_octal_numbers: true,
        non_finite_float_policy: NonFiniteFloatPolicy::AsString,
        emit_comments: false,
        with_snippet: false,
    };
    let mut is_broken = false;
    serde_saphyr::read_with_options(bytes, options)
        .take_while(move |document| !std::mem::replace(&mut is_broken, document.is_err()))
}

/// What stopped the reader, without its location.
pub(super) fn describe(error: &Error) -> String {
    let too_deep = || format!("is nested more than {MANIFEST_DEPTH_MAX} levels deep");
    match (error.budget_breach(), error.original_error()) {
        (Some(BudgetBreach::Depth { .. }), _) => too_deep(),
        // The scanner looks ahead through brackets, and so meets its own bound before the budget's.
        (_, Error::ExternalMessage { source, .. }) if matches!(&**source, ExternalMessageSource::Parser(it) if *it.kind() == ErrorKind::RecursionLimitExceeded) => {
            too_deep()
        }
        // Reading from memory fails only in decoding.
        (_, Error::IOError { .. }) => {
            "is not text in UTF-8, or in UTF-16 with a byte-order mark".into()
        }
        (Some(BudgetBreach::Nodes { .. }), _) => {
            format!("has more than {MANIFEST_NODES_MAX} keys and values")
        }
        (Some(BudgetBreach::ScalarBytes { .. }), _) => {
            let limit = Quantity::from_bytes(2 * MANIFEST_BYTES_MAX as u64);
            format!("has aliases that expand to more than {limit} of text")
        }
        (_, Error::AliasReplayLimitExceeded { .. }) => {
            format!("has aliases that expand to more than {ALIAS_EXPANSION_MAX} keys and values")
        }
        (_, error) => format!("is not valid YAML: {}", UserMessageFormatter.format_message(error)),
    }
}

/// `value` as YAML that this crate and kubectl both read back unchanged.
///
/// # Panics
///
/// If `value` has no JSON form, which every object of this crate has.
pub fn to_yaml(value: &impl Serialize) -> String {
    write_yaml(&serde_json::to_value(value).expect("the value has a JSON form"))
}

fn write_yaml(value: &Value) -> String {
    let options =
        serde_saphyr::ser_options! { compact_list_indent: true, folded_wrap_chars: usize::MAX };
    serde_saphyr::to_string_with_options(value, options).expect("every JSON value has a YAML form")
}

/// A document as JSON, with the keys that it repeats.
#[derive(Default)]
pub(super) struct Tree {
    pub value: Value,
    /// Paths from this node, each step with its `.` or brackets.
    pub repeated_keys: Vec<String>,
}

impl Tree {
    /// Takes over a child's repeated keys, and returns its value.
    fn adopt(&mut self, child: Self, step: impl Fn() -> String) -> Value {
        let room = PROBLEMS_MAX.saturating_sub(self.repeated_keys.len());
        let paths = child.repeated_keys.into_iter().take(room);
        self.repeated_keys.extend(paths.map(|path| step() + &path));
        child.value
    }
}

fn leaf<E>(value: impl Into<Value>) -> Result<Tree, E> {
    Ok(Tree { value: value.into(), repeated_keys: Vec::new() })
}

impl<'de> Deserialize<'de> for Tree {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(Self::default())
    }
}

impl<'de> Visitor<'de> for Tree {
    type Value = Self;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a value that JSON can hold")
    }

    fn visit_unit<E>(self) -> Result<Self, E> {
        Ok(self)
    }

    fn visit_bool<E>(self, value: bool) -> Result<Self, E> {
        leaf(value)
    }

    fn visit_i64<E>(self, value: i64) -> Result<Self, E> {
        leaf(value)
    }

    fn visit_u64<E>(self, value: u64) -> Result<Self, E> {
        leaf(value)
    }

    fn visit_i128<E>(self, value: i128) -> Result<Self, E> {
        leaf(value as f64)
    }

    fn visit_u128<E>(self, value: u128) -> Result<Self, E> {
        leaf(value as f64)
    }

    fn visit_f64<E>(self, value: f64) -> Result<Self, E> {
        leaf(value)
    }

    fn visit_str<E>(self, value: &str) -> Result<Self, E> {
        leaf(value)
    }

    fn visit_seq<A: SeqAccess<'de>>(mut self, mut items: A) -> Result<Self, A::Error> {
        let mut list = Vec::new();
        while let Some(item) = items.next_element()? {
            list.push(self.adopt(item, || format!("[{}]", list.len())));
        }
        Ok(Self { value: list.into(), ..self })
    }

    fn visit_map<A: MapAccess<'de>>(mut self, mut entries: A) -> Result<Self, A::Error> {
        let mut map = Map::new();
        while let Some((key, mut child)) = entries.next_entry::<String, Self>()? {
            if map.contains_key(&key) {
                child.repeated_keys.push(String::new());
            }
            let value = self.adopt(child, || match key.chars().all(char::is_alphanumeric) {
                true => format!(".{}", excerpt(&key)),
                false => format!("[{}]", excerpt(&key)),
            });
            map.insert(key, value);
        }
        Ok(Self { value: map.into(), ..self })
    }
}
