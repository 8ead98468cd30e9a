//! From a JSON value to a type, by Kubernetes' rules and without stopping at the first problem.
//!
//! Serde gives up at an error. So a value that causes one is noted, and decoding starts again with
//! that value read as null, until it gets through.

use std::{
    cell::{Cell, RefCell},
    fmt,
};

use serde::de::{
    self, DeserializeSeed, Deserializer, IntoDeserializer, MapAccess, SeqAccess, Visitor,
};
use serde_json::{Map, Value};

use super::advice;
use crate::{
    COUNT_MAX, Problem,
    problem::{PROBLEMS_MAX, Path},
};

/// The most containers, variables, volumes and other such parts in one object.
pub const OBJECT_PARTS_MAX: usize = 10_000;

/// Fields for which Kubernetes takes the empty string to mean that they are not set.
const UNSET_WHEN_EMPTY: [&str; 7] = [
    "concurrencyPolicy",
    "dnsPolicy",
    "imagePullPolicy",
    "restartPolicy",
    "status",
    "terminationMessagePolicy",
    "type",
];

/// The state of decoding one object.
#[derive(Default)]
pub(super) struct Decoding {
    /// Whether messages must not repeat values.
    is_secret: bool,
    parts: Cell<usize>,
    /// The values that are read as null, by address.
    rejected: RefCell<Vec<*const Value>>,
    bad_values: RefCell<Vec<Problem>>,
    unknown_fields: RefCell<Vec<(Problem, Option<String>)>>,
}

/// What decoding made of a value.
pub(super) struct Decoded<T> {
    /// Missing only when there were too many problems to get through.
    pub value: Option<T>,
    pub bad_values: Vec<Problem>,
    /// Each with the path of the field that was probably meant.
    pub unknown_fields: Vec<(Problem, Option<String>)>,
}

/// Decodes `value`, as far as possible, by calling `read` on it.
pub(super) fn decode<T>(
    value: &Value,
    is_secret: bool,
    read: impl Fn(Decoder<'_>) -> Result<T, Failure>,
) -> Decoded<T> {
    let state = Decoding { is_secret, ..Decoding::default() };
    let root = Decoder { value, path: &Path::Root, state: &state };
    let value = loop {
        state.parts.set(0);
        state.unknown_fields.take();
        match root.guard(&read) {
            Ok(decoded) => break Some(decoded),
            Err(_) if state.is_hopeless(value) => break None,
            Err(_) => {}
        }
    };
    Decoded {
        value,
        bad_values: state.bad_values.take(),
        unknown_fields: state.unknown_fields.take(),
    }
}

impl Decoding {
    fn is_null(&self, value: &Value) -> bool {
        value.is_null() || self.rejected.borrow().contains(&std::ptr::from_ref(value))
    }

    fn is_hopeless(&self, root: &Value) -> bool {
        self.is_null(root)
            || self.parts.get() > OBJECT_PARTS_MAX
            || self.bad_values.borrow().len() >= PROBLEMS_MAX
    }
}

/// Why one pass over the value stopped.
#[derive(Debug)]
pub(super) enum Failure {
    /// The value at hand is bad. The problem has no path yet.
    Here(Box<Problem>),
    /// A value further in was bad, and has been noted.
    Noted,
}

impl From<Problem> for Failure {
    fn from(problem: Problem) -> Self {
        Self::Here(Box::new(problem))
    }
}

impl fmt::Display for Failure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Debug::fmt(self, f)
    }
}

impl std::error::Error for Failure {}

impl de::Error for Failure {
    fn custom<T: fmt::Display>(message: T) -> Self {
        Problem::new("", message.to_string()).into()
    }
}

/// One value with its path.
#[derive(Clone, Copy)]
pub(super) struct Decoder<'a> {
    value: &'a Value,
    path: &'a Path<'a>,
    state: &'a Decoding,
}

impl<'a> Decoder<'a> {
    /// Runs `read`, and notes this value if it is the cause of a failure.
    fn guard<T>(self, read: impl FnOnce(Decoder<'_>) -> Result<T, Failure>) -> Result<T, Failure> {
        let value = if self.state.is_null(self.value) { &Value::Null } else { self.value };
        read(Decoder { value, ..self }).map_err(|failure| self.note(failure))
    }

    fn note(self, failure: Failure) -> Failure {
        if let Failure::Here(problem) = failure {
            self.state.rejected.borrow_mut().push(self.value);
            self.state
                .bad_values
                .borrow_mut()
                .push(Problem { path: self.path.to_string(), ..*problem });
        }
        Failure::Noted
    }

    fn mismatch(self, expected: advice::Expected) -> Failure {
        advice::wrong_type(expected, self.value, self.state.is_secret).into()
    }

    fn text(self) -> Result<&'a str, Failure> {
        match self.value {
            Value::Null => Ok(""),
            Value::String(text) => Ok(text),
            _ => Err(self.mismatch(advice::Expected::Text)),
        }
    }

    /// A whole number within bounds. Like kubectl, it takes `2.0` for 2.
    fn integer<T: TryFrom<i128>>(self, min: i64, max: i64) -> Result<T, Failure> {
        let from_float = |number: &serde_json::Number| {
            let whole = number.as_f64().filter(|float| float.fract() == 0.0)?;
            #[expect(
                clippy::cast_possible_truncation,
                reason = "it saturates, and is then refused"
            )]
            Some(whole as i128)
        };
        let integer = match self.value {
            Value::Null => Some(0),
            Value::Number(number) => number.as_i128().or_else(|| from_float(number)),
            _ => None,
        };
        let integer = integer.ok_or_else(|| self.mismatch(advice::Expected::Integer))?;
        let message = match T::try_from(integer) {
            _ if integer < min.into() => format!("must be greater than or equal to {min}"),
            Ok(converted) if integer <= max.into() => return Ok(converted),
            _ => format!("must be less than or equal to {max}"),
        };
        Err(Problem::new("", message).into())
    }

    fn entries(self, shape: Option<Shape>) -> Result<Entries<'a>, Failure> {
        let entries = match self.value {
            Value::Null => None,
            Value::Object(map) => Some(Map::iter(map)),
            _ => return Err(self.mismatch(advice::Expected::Mapping)),
        };
        Ok(Entries { parent: self, shape, entries, current: ("", &Value::Null) })
    }

    fn fields(self, shape: Shape) -> Result<Entries<'a>, Failure> {
        self.state.parts.set(self.state.parts.get() + 1);
        if self.state.parts.get() > OBJECT_PARTS_MAX {
            let message = format!("the object has more than {OBJECT_PARTS_MAX} parts");
            return Err(Problem::new("", message).into());
        }
        self.entries(Some(shape))
    }

    fn note_unknown_field(self, shape: Shape, key: &str) {
        let mut unknown_fields = self.state.unknown_fields.borrow_mut();
        if unknown_fields.len() < PROBLEMS_MAX {
            let (problem, meant) = advice::unknown_field(shape.name, shape.fields, key);
            let problem = Problem { path: self.path.field(key).to_string(), ..problem };
            unknown_fields.push((problem, meant.map(|it| self.path.field(it).to_string())));
        }
    }
}

impl<'de> Deserializer<'de> for Decoder<'_> {
    type Error = Failure;

    fn deserialize_any<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Failure> {
        self.value.clone().deserialize_any(visitor).map_err(de::Error::custom)
    }

    fn deserialize_bool<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Failure> {
        match self.value {
            Value::Bool(value) => visitor.visit_bool(*value),
            _ => Err(self.mismatch(advice::Expected::Boolean)),
        }
    }

    fn deserialize_i32<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Failure> {
        visitor.visit_i32(self.integer(i32::MIN.into(), i32::MAX.into())?)
    }

    fn deserialize_i64<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Failure> {
        visitor.visit_i64(self.integer(i64::MIN, i64::MAX)?)
    }

    // Kubernetes has only signed integers, and refuses negative ones where our types are unsigned.
    fn deserialize_u32<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Failure> {
        visitor.visit_u32(self.integer(0, COUNT_MAX.into())?)
    }

    fn deserialize_u64<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Failure> {
        visitor.visit_u64(self.integer(0, i64::MAX)?)
    }

    fn deserialize_str<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Failure> {
        visitor.visit_str(self.text()?)
    }

    fn deserialize_string<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Failure> {
        self.deserialize_str(visitor)
    }

    fn deserialize_option<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Failure> {
        if self.value.is_null() { visitor.visit_none() } else { visitor.visit_some(self) }
    }

    fn deserialize_seq<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Failure> {
        let items = self.value.as_array().ok_or_else(|| self.mismatch(advice::Expected::List))?;
        visitor.visit_seq(Items { parent: self, items: items.iter().enumerate() })
    }

    fn deserialize_map<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Failure> {
        visitor.visit_map(self.entries(None)?)
    }

    fn deserialize_struct<V: Visitor<'de>>(
        self,
        name: &'static str,
        fields: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value, Failure> {
        visitor.visit_map(self.fields(Shape { name, fields })?)
    }

    fn deserialize_enum<V: Visitor<'de>>(
        self,
        name: &'static str,
        variants: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value, Failure> {
        match self.value.as_str() {
            Some(word) if variants.contains(&word) => visitor.visit_enum(word.into_deserializer()),
            _ => Err(advice::unknown_choice(name, variants, self.value).into()),
        }
    }

    serde::forward_to_deserialize_any! {
        i8 i16 u8 u16 f32 f64 char bytes byte_buf unit unit_struct newtype_struct tuple
        tuple_struct identifier ignored_any
    }
}

struct Items<'a> {
    parent: Decoder<'a>,
    items: std::iter::Enumerate<std::slice::Iter<'a, Value>>,
}

impl<'de> SeqAccess<'de> for Items<'_> {
    type Error = Failure;

    fn next_element_seed<S: DeserializeSeed<'de>>(
        &mut self,
        seed: S,
    ) -> Result<Option<S::Value>, Failure> {
        let Some((index, value)) = self.items.next() else { return Ok(None) };
        let item = Decoder { value, path: &self.parent.path.index(index), ..self.parent };
        item.guard(|item| seed.deserialize(item)).map(Some)
    }

    fn size_hint(&self) -> Option<usize> {
        Some(self.items.len())
    }
}

/// A struct's name and fields.
#[derive(Clone, Copy)]
struct Shape {
    name: &'static str,
    fields: &'static [&'static str],
}

/// The fields of a struct, or without a shape the entries of a map.
struct Entries<'a> {
    parent: Decoder<'a>,
    shape: Option<Shape>,
    entries: Option<serde_json::map::Iter<'a>>,
    current: (&'a str, &'a Value),
}

impl<'a> Entries<'a> {
    /// Moves to the next entry that is known and set.
    fn advance(&mut self) -> Option<&'a str> {
        let state = self.parent.state;
        let (key, value) = self.entries.as_mut()?.find(|(key, value)| match self.shape {
            None => value.is_null() || !state.is_null(value),
            Some(shape) if shape.fields.contains(&key.as_str()) => {
                !(state.is_null(value)
                    || (*value == "" && UNSET_WHEN_EMPTY.contains(&key.as_str())))
            }
            Some(shape) => {
                self.parent.note_unknown_field(shape, key);
                false
            }
        })?;
        self.current = (key, value);
        Some(key)
    }
}

impl<'de> MapAccess<'de> for Entries<'_> {
    type Error = Failure;

    fn next_key_seed<S: DeserializeSeed<'de>>(
        &mut self,
        seed: S,
    ) -> Result<Option<S::Value>, Failure> {
        self.advance().map(|key| seed.deserialize(key.into_deserializer())).transpose()
    }

    fn next_value_seed<S: DeserializeSeed<'de>>(&mut self, seed: S) -> Result<S::Value, Failure> {
        let (key, value) = self.current;
        let parent = self.parent.path;
        let path = if self.shape.is_some() { parent.field(key) } else { parent.key(key) };
        Decoder { value, path: &path, ..self.parent }.guard(|field| seed.deserialize(field))
    }
}
