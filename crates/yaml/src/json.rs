//! Reads concatenated JSON within the same limits, and with the same numbers, as YAML.

use std::fmt;

use serde::Deserialize;
use serde::de::{self, DeserializeSeed, MapAccess, SeqAccess, Visitor};
use serde_json::value::RawValue;
use serde_json::{Deserializer, Map, Value};

use crate::limits::{Limits, OBJECT_BYTES, VALUE_BYTES, check_depth};
use crate::{Document, ReadError, scalar};

pub fn documents(text: &str, mut limits: Limits) -> Result<Vec<Document>, ReadError> {
    let mut lines = Lines { text, offset: 0, line: 1 };
    let mut documents = Vec::new();
    for raw in Deserializer::from_str(text).into_iter::<&RawValue>() {
        let raw = raw.map_err(|error| locate(&error, 1))?.get();
        let line = lines.advance_to(raw);
        let seed = Bounded { limits: &mut limits, depth: 0 };
        let value = seed.deserialize(&mut Deserializer::from_str(raw)).map_err(|error| locate(&error, line))?;
        let mut item_lines = Vec::new();
        if value["items"].is_array()
            && raw.contains('\n')
            && let Ok(RawList { items }) = serde_json::from_str(raw)
        {
            item_lines.extend(items.iter().map(|item| lines.advance_to(item.get())));
        }
        if !value.is_null() {
            documents.push(Document { value, line, item_lines });
        }
    }
    Ok(documents)
}

/// Reads one value that is to stand `depth` levels down in another.
pub(crate) fn value(text: &str, limits: &mut Limits, depth: usize) -> Result<Value, String> {
    let mut reader = Deserializer::from_str(text);
    let value = Bounded { limits, depth }.deserialize(&mut reader).and_then(|value| reader.end().map(|()| value));
    value.map_err(|error| locate(&error, 1).cause)
}

/// Where the first document ends, if it is whole.
pub(crate) fn end_of_first(text: &str) -> Option<usize> {
    let mut documents = Deserializer::from_str(text).into_iter::<de::IgnoredAny>();
    documents.next()?.ok().map(|_| documents.byte_offset())
}

#[derive(Deserialize)]
struct RawList<'a> {
    #[serde(borrow)]
    items: Vec<&'a RawValue>,
}

/// Finds the lines of ever later slices of one text.
struct Lines<'a> {
    text: &'a str,
    offset: usize,
    line: usize,
}

impl Lines<'_> {
    fn advance_to(&mut self, slice: &str) -> usize {
        let offset = slice.as_ptr().addr().saturating_sub(self.text.as_ptr().addr());
        self.line += self.text.get(self.offset..offset).map_or(0, |passed| passed.matches('\n').count());
        self.offset = offset;
        self.line
    }
}

fn locate(error: &serde_json::Error, first_line: usize) -> ReadError {
    let message = error.to_string();
    let cause = message.rsplit_once(" at line ").map_or(&*message, |(cause, _)| cause).into();
    ReadError { line: first_line + error.line().saturating_sub(1), column: Some(error.column().max(1)), cause }
}

struct Bounded<'a> {
    limits: &'a mut Limits,
    depth: usize,
}

impl Bounded<'_> {
    fn spend<E: de::Error>(&mut self, bytes: usize) -> Result<(), E> {
        self.limits.spend(bytes).map_err(E::custom)
    }

    fn enter<E: de::Error>(&mut self, bytes: usize) -> Result<(), E> {
        self.depth += 1;
        check_depth(self.depth).map_err(E::custom)?;
        self.spend(bytes)
    }

    fn child(&mut self) -> Bounded<'_> {
        Bounded { limits: self.limits, depth: self.depth }
    }
}

impl<'de> DeserializeSeed<'de> for Bounded<'_> {
    type Value = Value;

    fn deserialize<D: de::Deserializer<'de>>(mut self, deserializer: D) -> Result<Value, D::Error> {
        self.spend(VALUE_BYTES)?;
        deserializer.deserialize_any(self)
    }
}

impl<'de> Visitor<'de> for Bounded<'_> {
    type Value = Value;

    fn expecting(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str("a JSON value")
    }

    fn visit_unit<E>(self) -> Result<Value, E> {
        Ok(Value::Null)
    }

    fn visit_bool<E>(self, truth: bool) -> Result<Value, E> {
        Ok(truth.into())
    }

    fn visit_i64<E>(self, int: i64) -> Result<Value, E> {
        Ok(int.into())
    }

    fn visit_u64<E>(self, int: u64) -> Result<Value, E> {
        Ok(i64::try_from(int).map_or_else(|_| Value::from(int as f64), Value::from))
    }

    fn visit_f64<E: de::Error>(self, float: f64) -> Result<Value, E> {
        scalar::from_float(float).ok_or_else(|| E::custom("number out of range"))
    }

    fn visit_str<E: de::Error>(mut self, text: &str) -> Result<Value, E> {
        self.spend(text.len())?;
        Ok(text.into())
    }

    fn visit_seq<A: SeqAccess<'de>>(mut self, mut access: A) -> Result<Value, A::Error> {
        self.enter(3 * VALUE_BYTES)?;
        let mut items = Vec::new();
        while let Some(item) = access.next_element_seed(self.child())? {
            items.push(item);
        }
        Ok(Value::Array(items))
    }

    fn visit_map<A: MapAccess<'de>>(mut self, mut access: A) -> Result<Value, A::Error> {
        self.enter(OBJECT_BYTES)?;
        let mut fields = Map::new();
        while let Some(key) = access.next_key::<String>()? {
            self.spend(VALUE_BYTES + key.len())?;
            fields.insert(key, access.next_value_seed(self.child())?);
        }
        Ok(Value::Object(fields))
    }
}
