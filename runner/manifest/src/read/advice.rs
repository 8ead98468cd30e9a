//! What to say about a value or field that does not fit the types.

use serde::de::{self, DeserializeOwned, Visitor};
use serde_json::Value;

use crate::{
    Container, CronJobSpec, JobSpec, ObjectMeta, PodSpec, Problem, ResourceRequirements, keys,
    problem::{closest, excerpt, one_of},
};

/// Kubernetes' volume sources that have no counterpart here.
const FOREIGN_VOLUMES: &str = "awsElasticBlockStore azureDisk azureFile cephfs cinder csi \
    downwardAPI ephemeral fc flexVolume flocker gcePersistentDisk gitRepo glusterfs image iscsi nfs \
    photonPersistentDisk portworxVolume quobyte rbd scaleIO storageos vsphereVolume";

/// A type of JSON value.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Expected {
    Text,
    Integer,
    Boolean,
    List,
    Mapping,
}

/// A value of the wrong type. A secret one is not repeated.
pub(crate) fn wrong_type(expected: Expected, value: &Value, is_secret: bool) -> Problem {
    let wanted = match expected {
        Expected::Text => "a string",
        Expected::Integer => "a whole number",
        Expected::Boolean => "true or false",
        Expected::List => "a list",
        Expected::Mapping => "a mapping of keys to values",
    };
    let found = match value {
        Value::Null => "null".into(),
        Value::Bool(_) => "a boolean".into(),
        Value::Number(_) if is_secret => "a number".into(),
        Value::Number(number) => format!("the number {number}"),
        Value::String(_) if is_secret => "a string".into(),
        Value::String(text) => format!("the string {:?}", excerpt(text)),
        Value::Array(_) => "a list".into(),
        Value::Object(_) => "a mapping".into(),
    };
    let hint = match (expected, value) {
        (Expected::Text, Value::Bool(_)) => Some(
            "put it in quotes: YAML reads a bare true, false, yes, no, y, n, on or off as a boolean",
        ),
        (Expected::Text, Value::Number(_)) => Some("put it in quotes"),
        (Expected::Text, Value::Object(_)) => Some("put text with `: ` or `{}` in quotes"),
        (Expected::Integer, Value::String(text)) if text.parse::<i64>().is_ok() => {
            Some("remove the quotes")
        }
        (Expected::Boolean, Value::String(text)) if text.parse::<bool>().is_ok() => {
            Some("remove the quotes")
        }
        (Expected::List, Value::Object(_)) => Some("start each item with `- `"),
        (Expected::List, _) => Some("write the items in brackets, as in `[a, b]`"),
        (Expected::Mapping, Value::Array(_)) => Some("write `key: value` lines, without `- `"),
        _ => None,
    };
    Problem {
        hint: hint.map(Into::into),
        ..Problem::new("", format!("must be {wanted}, not {found}"))
    }
}

/// A value that is none of the variants of the enum `name`.
pub(super) fn unknown_choice(name: &str, variants: &[&str], value: &Value) -> Problem {
    // `Always` is a policy for sidecars alone, so it is no help to offer it.
    let variants = if name == "RestartPolicy" { &variants[1..] } else { variants };
    let problem = Problem::new("", format!("must be {}", one_of(variants)));
    match value.as_str().and_then(|word| closest(word, variants.iter().copied())) {
        Some(meant) => problem.with_hint(format!("did you mean `{meant}`?")),
        None => problem,
    }
}

/// A key that is none of the fields of the struct `owner`, and the field that was probably meant.
pub(crate) fn unknown_field<'a>(
    owner: &str,
    fields: &[&'a str],
    key: &str,
) -> (Problem, Option<&'a str>) {
    if owner == "Volume" && FOREIGN_VOLUMES.split(' ').any(|source| source == key) {
        return (crate::check::unsupported_volume(), None);
    }
    let problem = Problem::new("", "unknown field");
    let home = home_of(key);
    // A field that exists elsewhere is misplaced, unless a field here is all but the same word.
    let meant = closest(key, fields.iter().copied())
        .filter(|meant| home.is_none() || strsim::levenshtein(key, meant) <= 1);
    let hint = match (meant, home) {
        (Some(meant), _) => format!("did you mean `{meant}`?"),
        (None, Some(home)) => format!("`{key}` belongs {home}"),
        (None, None) if fields.len() <= 8 => format!("expected {}", one_of(fields)),
        (None, None) => "remove it; docs/manifests.md lists the fields".into(),
    };
    (problem.with_hint(hint), meant)
}

/// Where a key that is commonly put at the wrong depth belongs.
fn home_of(key: &str) -> Option<&'static str> {
    let homes = [
        (fields_of::<JobSpec>(), "in the job's `spec`, beside `template`"),
        (fields_of::<ResourceRequirements>(), "in a container's `resources`"),
        (fields_of::<PodSpec>(), "in `template.spec`, beside `containers`"),
        (&["name"], "in `metadata`, or in an item of a list"),
        (fields_of::<Container>(), "in a container, beside `image`"),
        (fields_of::<ObjectMeta>(), "in `metadata`"),
        (fields_of::<CronJobSpec>(), "in the `spec` of a CronJob"),
        (&[keys::CPU, keys::MEMORY, keys::FUEL], "in a container's `resources.limits`"),
    ];
    match key {
        "resources" => Some("in a container, beside `image`"),
        "replicas" => Some("to other kinds: a job has `parallelism` and `completions`"),
        "fuel" => Some("in a container's `resources.limits`, as `wasm.runner/fuel`"),
        _ => homes.into_iter().find(|(fields, _)| fields.contains(&key)).map(|(_, home)| home),
    }
}

/// The field names of a struct, as its `Deserialize` announces them.
fn fields_of<T: DeserializeOwned>() -> &'static [&'static str] {
    let mut fields: &[&str] = &[];
    let _always_fails = T::deserialize(FieldSpy(&mut fields));
    fields
}

struct FieldSpy<'a>(&'a mut &'static [&'static str]);

impl<'de> de::Deserializer<'de> for FieldSpy<'_> {
    type Error = de::value::Error;

    fn deserialize_any<V: Visitor<'de>>(self, _: V) -> Result<V::Value, Self::Error> {
        Err(de::Error::custom("there is no value"))
    }

    fn deserialize_struct<V: Visitor<'de>>(
        self,
        _: &'static str,
        fields: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value, Self::Error> {
        *self.0 = fields;
        self.deserialize_any(visitor)
    }

    serde::forward_to_deserialize_any! {
        bool i8 i16 i32 i64 u8 u16 u32 u64 f32 f64 char str string bytes byte_buf option unit
        unit_struct newtype_struct seq tuple tuple_struct map enum identifier ignored_any
    }
}
