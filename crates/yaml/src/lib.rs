//! Reads manifests the way kubectl does.
//!
//! Errors hold a position and a cause but never any of the input, which may be secret.
#![allow(missing_docs)]

pub mod fill;
mod json;
mod limits;
pub mod list;
pub mod scalar;
pub mod stream;
mod yaml;

use rondo_limits::Stop;
use serde_json::Value;

use self::fill::Fill;
pub use self::json::documents as json_documents;
pub use self::limits::{Limits, MAX_DEPTH};
pub use self::yaml::documents as yaml_documents;

/// An object and where it was written.
#[derive(Clone, Debug, PartialEq)]
pub struct Located {
    /// Always a JSON object. Its fields are not validated.
    pub object: Value,
    /// The line it starts on, from 1. An item of a nested list has the line of that list.
    pub line: usize,
}

/// Why some text does not hold manifests.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("line {line}{}: {cause}", column.map(|column| format!(", column {column}")).unwrap_or_default())]
pub struct ReadError {
    line: usize,
    column: Option<usize>,
    cause: String,
}

impl ReadError {
    /// The line of the fault, from 1.
    pub fn line(&self) -> usize {
        self.line
    }

    pub fn with_advice(self, advice: &str) -> Self {
        Self { cause: format!("{}; {advice}", self.cause), ..self }
    }

    pub fn on_line(line: usize, cause: impl Into<String>) -> Self {
        Self { line, column: None, cause: cause.into() }
    }
}

/// A top-level value that is not null.
pub struct Document {
    pub value: Value,
    pub line: usize,
    /// Where each element of `items` starts, as far as that is known.
    item_lines: Vec<usize>,
}

impl Document {
    fn move_up(&mut self) {
        self.item_lines.iter_mut().chain([&mut self.line]).for_each(|line| *line -= 1);
    }
}

/// Reads a YAML stream or concatenated JSON, and replaces each list (`List`, or a nameless `RoleList`) by its items.
pub fn objects(bytes: &[u8]) -> Result<Vec<Located>, ReadError> {
    let mut objects = Vec::new();
    for document in documents(bytes, &Stop::default())? {
        list::expand(document, &mut objects)?;
    }
    Ok(objects)
}

/// The first object of a file as JSON text; empty if it has none.
pub fn first_as_json(bytes: &[u8]) -> Result<String, ReadError> {
    let documents = objects(bytes)?;
    Ok(documents.first().map(|first| first.object.to_string()).unwrap_or_default())
}

pub fn documents(bytes: &[u8], stop: &Stop) -> Result<Vec<Document>, ReadError> {
    let limits = || Limits::of_run(stop);
    decoded(bytes, |text| {
        if !text.trim_start().starts_with('{') {
            return yaml::documents(text, limits(), None);
        }
        // A brace may also open a YAML flow mapping. The reader that got further knows best what is wrong.
        json::documents(text, limits()).or_else(|json| {
            yaml::documents(text, limits(), None).or_else(|yaml| {
                let further = if (yaml.line, yaml.column) > (json.line, json.column) { yaml } else { json };
                let separated = json::end_of_first(text).map(|end| [&text[..end], "\n---", &text[end..]].concat());
                // Newer versions of kubectl let YAML follow one JSON document with no separator.
                let mut documents =
                    separated.and_then(|text| yaml::documents(&text, limits(), None).ok()).ok_or(further)?;
                documents.iter_mut().skip(1).for_each(Document::move_up);
                Ok(documents)
            })
        })
    })
}

/// The same for a text with stand-ins.
pub fn filled_documents(text: &str, limits: &dyn Fn() -> Limits, fill: &dyn Fill) -> Result<Vec<Document>, ReadError> {
    // YAML reads nearly all JSON, but not one document after another with no separator.
    if may_be_json(text)
        && let Some(json) = fill.fill_json(text)
        && let Ok(documents) = json::documents(&json, limits())
    {
        return Ok(documents);
    }
    yaml::documents(text, limits(), Some(fill))
}

/// Whether a text begins with a brace or a stand-in, and has no separator. This only saves a reading in vain.
fn may_be_json(text: &str) -> bool {
    text.trim_start().starts_with(|c: char| c == '{' || !c.is_ascii()) && !text.contains("\n---")
}

/// Reads UTF-8, or UTF-16 with a byte-order mark. Other bytes may stand in comments; kubectl would garble a value.
pub fn decoded(
    bytes: &[u8],
    read: impl FnOnce(&str) -> Result<Vec<Document>, ReadError>,
) -> Result<Vec<Document>, ReadError> {
    let (text, encoding, malformed) = encoding_rs::UTF_8.decode(bytes);
    let documents = read(&text);
    if !malformed {
        return documents;
    }
    documents.ok().filter(|documents| !documents.iter().any(|document| garbled(&document.value))).ok_or_else(|| {
        let line = 1 + text.chars().take_while(|&c| c != char::REPLACEMENT_CHARACTER).filter(|&c| c == '\n').count();
        ReadError::on_line(line, format!("the text is not valid {}", encoding.name()))
    })
}

fn garbled(value: &Value) -> bool {
    let unfit = |text: &str| text.contains(char::REPLACEMENT_CHARACTER);
    match value {
        Value::String(text) => unfit(text),
        Value::Array(items) => items.iter().any(garbled),
        Value::Object(fields) => fields.iter().any(|(key, field)| unfit(key) || garbled(field)),
        _ => false,
    }
}
