//! Reads concatenated JSON within the same limits, and with the same numbers, as YAML.

use std::fmt;

use serde::Deserialize;
use serde::de::{self, DeserializeSeed, MapAccess, SeqAccess, Visitor};
use serde_json::value::RawValue;
use serde_json::{Deserializer, Map, Value};

use crate::document::Document;
use crate::error::{Invalid, ReadError};
use crate::limits::{OBJECT_BYTES, ReadLimits, VALUE_BYTES, check_depth};
use crate::scalar;

pub fn documents(text: &str, mut limits: ReadLimits) -> Result<Vec<Document>, ReadError> {
    let mut lines = LineCounter { text, offset: 0, line: 1 };
    let mut documents = Vec::new();
    for raw in Deserializer::from_str(text).into_iter::<&RawValue>() {
        let raw = raw.map_err(|error| locate(&error, 1))?.get();
        let line = lines.advance_to(raw);
        let seed = LimitedValue { limits: &mut limits, depth: 0 };
        let value = seed.deserialize(&mut Deserializer::from_str(raw)).map_err(|error| locate(&error, line))?;

        // In a list on one line, all items have the line of the list.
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
pub(crate) fn nested_value(text: &str, limits: &mut ReadLimits, depth: usize) -> Result<Value, Invalid> {
    let mut reader = Deserializer::from_str(text);
    let value = LimitedValue { limits, depth }.deserialize(&mut reader).map_err(|error| without_position(&error))?;
    reader.end().map_err(|error| without_position(&error))?;
    Ok(value)
}

/// Where the first document ends, if it is whole.
pub(crate) fn end_of_first(text: &str) -> Option<usize> {
    let mut documents = Deserializer::from_str(text).into_iter::<de::IgnoredAny>();
    documents.next()?.ok()?;
    Some(documents.byte_offset())
}

/// The items of a list as slices of the text, which tell where each was written.
#[derive(Deserialize)]
struct RawList<'a> {
    #[serde(borrow)]
    items: Vec<&'a RawValue>,
}

/// Finds the lines of ever later slices of one text.
struct LineCounter<'a> {
    text: &'a str,
    offset: usize,
    line: usize,
}

impl LineCounter<'_> {
    /// The line on which `slice` starts.
    fn advance_to(&mut self, slice: &str) -> usize {
        let offset = slice.as_ptr().addr().saturating_sub(self.text.as_ptr().addr());
        self.line += self.text.get(self.offset..offset).map_or(0, |passed| passed.matches('\n').count());
        self.offset = offset;
        self.line
    }
}

/// For an error in a slice of the text that starts on `first_line`.
fn locate(error: &serde_json::Error, first_line: usize) -> ReadError {
    without_position(error).at(first_line + error.line().saturating_sub(1), error.column().max(1))
}

fn without_position(error: &serde_json::Error) -> Invalid {
    let message = error.to_string();
    match message.rsplit_once(" at line ") {
        Some((cause, _position)) => Invalid::Syntax(cause.into()),
        None => Invalid::Syntax(message),
    }
}

/// Deserializes one value, and counts its memory and depth against the limits.
struct LimitedValue<'a> {
    limits: &'a mut ReadLimits,
    depth: usize,
}

impl LimitedValue<'_> {
    fn spend<E: de::Error>(&mut self, bytes: usize) -> Result<(), E> {
        self.limits.spend(bytes).map_err(E::custom)
    }

    fn enter<E: de::Error>(&mut self, bytes: usize) -> Result<(), E> {
        self.depth += 1;
        check_depth(self.depth).map_err(E::custom)?;
        self.spend(bytes)
    }

    fn child(&mut self) -> LimitedValue<'_> {
        LimitedValue { limits: self.limits, depth: self.depth }
    }
}

impl<'de> DeserializeSeed<'de> for LimitedValue<'_> {
    type Value = Value;

    fn deserialize<D: de::Deserializer<'de>>(mut self, deserializer: D) -> Result<Value, D::Error> {
        self.spend(VALUE_BYTES)?;
        deserializer.deserialize_any(self)
    }
}

impl<'de> Visitor<'de> for LimitedValue<'_> {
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
        // As in kubectl, an integer that is too large for an i64 becomes a float.
        match i64::try_from(int) {
            Ok(int) => Ok(int.into()),
            Err(_) => Ok((int as f64).into()),
        }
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
