//! The JSON value of a scalar, given its quotes and its tag.

use std::borrow::Cow;

use base64::prelude::{BASE64_STANDARD, Engine};
use granit_parser::Tag;
use serde_json::Value;

use crate::error::Invalid;
use crate::fill::ScalarStyle;
use crate::scalar::{self, PlainScalar};

/// What `!!` stands for.
const STANDARD_TAGS: &str = "tag:yaml.org,2002:";

pub(super) fn scalar_value(text: Cow<'_, str>, style: ScalarStyle, tag: Option<&Tag>) -> Result<Value, Invalid> {
    let resolved = match tag {
        None if style == ScalarStyle::Plain => scalar::resolve(&text),
        None => PlainScalar::Text,
        Some(tag) => match tag.suffix_in_namespace(STANDARD_TAGS) {
            Some(name) if name == "binary" => return decode_binary(&text),
            Some(name) => resolve_tagged(&text, &name)?,
            None => PlainScalar::Text,
        },
    };

    match resolved {
        PlainScalar::Null => Ok(Value::Null),
        PlainScalar::Bool(truth) => Ok(truth.into()),
        PlainScalar::Int(int) => Ok(int.into()),
        PlainScalar::Float(float) => scalar::from_float(float).ok_or(Invalid::NotFinite),
        PlainScalar::Text => {
            // The scanner leaves spare room, which adds up over a million strings.
            let mut text = text.into_owned();
            text.shrink_to_fit();
            Ok(Value::String(text))
        }
    }
}

/// `tag` is the name of a standard tag, such as `int`.
fn resolve_tagged(text: &str, tag: &str) -> Result<PlainScalar, Invalid> {
    let resolved = scalar::resolve(text);
    match (tag, resolved) {
        ("null", PlainScalar::Null)
        | ("bool", PlainScalar::Bool(_))
        | ("int" | "float", PlainScalar::Int(_))
        | ("float", PlainScalar::Float(_)) => Ok(resolved),
        ("null" | "bool" | "int" | "float", _) => Err(Invalid::TagMismatch),
        _ => Ok(PlainScalar::Text),
    }
}

fn decode_binary(text: &str) -> Result<Value, Invalid> {
    // The decoder's own error would quote a byte of the text.
    let bytes = BASE64_STANDARD.decode(text.replace(['\n', '\r'], "")).map_err(|_| Invalid::Base64)?;
    Ok(String::from_utf8_lossy(&bytes).into())
}
