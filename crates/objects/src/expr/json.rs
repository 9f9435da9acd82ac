//! Between JSON and CEL values.

use std::collections::HashMap;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use cel::common::types::{CelBool, CelDouble, CelInt, CelList, CelMap, CelMapKey, CelNull, CelString, CelUInt};
use cel::common::value::Val;
use cel::objects::Key;
use serde_json::{Map, Number, Value};

use super::ExprError;
use super::check::Part;

/// The part of `value` that an expression reads. Text is borrowed.
pub(super) fn bind<'v>(value: &'v Value, part: &Part) -> Box<dyn Val + 'v> {
    match value {
        Value::Object(map) if !part.whole => {
            import_map(part.fields.iter().filter_map(|field| map.get_key_value(field)))
        }
        _ => import(value),
    }
}

fn import(value: &Value) -> Box<dyn Val + '_> {
    match value {
        Value::Null => Box::new(CelNull),
        Value::Bool(flag) => Box::new(CelBool::from(*flag)),
        // Signed first, or `self.spec.replicas - 1` would mix two types.
        Value::Number(number) => {
            if let Some(signed) = number.as_i64() {
                Box::new(CelInt::from(signed))
            } else if let Some(unsigned) = number.as_u64() {
                Box::new(CelUInt::from(unsigned))
            } else {
                Box::new(CelDouble::from(number.as_f64().unwrap_or(f64::NAN)))
            }
        }
        Value::String(text) => Box::new(CelString::from(text.as_str())),
        Value::Array(items) => Box::new(CelList::from(items.iter().map(import).collect::<Vec<_>>())),
        Value::Object(map) => import_map(map.iter()),
    }
}

fn import_map<'v>(entries: impl Iterator<Item = (&'v String, &'v Value)>) -> Box<dyn Val + 'v> {
    let entries = entries.map(|(key, value)| (CelMapKey::from(key.as_str()), import(value)));
    Box::new(CelMap::from(entries.collect::<HashMap<_, _>>()))
}

/// The result of an expression as JSON, spelled as cel-go would spell it.
pub(super) fn export(value: &cel::Value) -> Result<Value, ExprError> {
    use cel::Value as Cel;
    Ok(match value {
        Cel::Null => Value::Null,
        Cel::Bool(flag) => Value::from(*flag),
        Cel::Int(number) => Value::from(*number),
        Cel::UInt(number) => Value::from(*number),
        // Go writes 3.0 as 3, which is what an integer field needs.
        Cel::Float(number) if number.fract() == 0.0 && number.abs() < i64::MAX as f64 => Value::from(*number as i64),
        Cel::Float(number) => Number::from_f64(*number).ok_or(ExprError::NotJson("infinity or NaN"))?.into(),
        Cel::String(text) => Value::from(text.as_str()),
        Cel::Bytes(data) => Value::from(STANDARD.encode(data.as_slice())),
        Cel::Timestamp(time) => {
            let fraction = fraction(time.timestamp_subsec_nanos() % 1_000_000_000);
            Value::from(format!("{}{fraction}Z", time.naive_utc().format("%Y-%m-%dT%H:%M:%S")))
        }
        Cel::Duration(span) => {
            let sign = if span.num_seconds() < 0 || span.subsec_nanos() < 0 { "-" } else { "" };
            let fraction = fraction(span.subsec_nanos().unsigned_abs());
            Value::from(format!("{sign}{}{fraction}s", span.num_seconds().unsigned_abs()))
        }
        Cel::List(items) => items.iter().map(export).collect::<Result<_, _>>()?,
        Cel::Map(map) => {
            let mut object = Map::new();
            for (key, value) in map.map.iter() {
                let Key::String(key) = key else { return Err(ExprError::NotJson("a map key that is not a string")) };
                object.insert(key.to_string(), export(value)?);
            }
            Value::Object(object)
        }
        _ => return Err(ExprError::NotJson("a type")),
    })
}

/// The decimal part of a number of seconds, such as `.25`. Whole seconds have none.
fn fraction(nanoseconds: u32) -> String {
    format!(".{nanoseconds:09}").trim_end_matches('0').trim_end_matches('.').to_owned()
}
