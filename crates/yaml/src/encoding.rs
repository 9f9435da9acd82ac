//! Turns the bytes of a file into text.

use std::char::REPLACEMENT_CHARACTER;

use serde_json::Value;

use crate::document::Document;
use crate::error::{Invalid, ReadError};

/// Decodes UTF-8, or UTF-16 with a byte-order mark, and gives the text to `read`.
///
/// Malformed bytes may stand in comments, as kubectl allows. In a value they are an error, since kubectl would garble
/// it.
pub(crate) fn read_decoded(
    bytes: &[u8],
    read: impl FnOnce(&str) -> Result<Vec<Document>, ReadError>,
) -> Result<Vec<Document>, ReadError> {
    let (text, encoding, malformed) = encoding_rs::UTF_8.decode(bytes);
    let result = read(&text);
    if !malformed {
        return result;
    }
    if let Ok(documents) = result
        && !documents.iter().any(|document| is_garbled(&document.value))
    {
        return Ok(documents);
    }

    let well_formed = text.split(REPLACEMENT_CHARACTER).next().unwrap_or_default();
    Err(Invalid::Encoding(encoding.name()).on_line(1 + well_formed.matches('\n').count()))
}

fn is_garbled(value: &Value) -> bool {
    match value {
        Value::String(text) => text.contains(REPLACEMENT_CHARACTER),
        Value::Array(items) => items.iter().any(is_garbled),
        Value::Object(fields) => {
            fields.iter().any(|(key, field)| key.contains(REPLACEMENT_CHARACTER) || is_garbled(field))
        }
        _ => false,
    }
}
