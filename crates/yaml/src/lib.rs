//! Reads YAML and JSON the way kubectl does, within limits on memory and depth.
//!
//! [`objects`] gives the Kubernetes objects of a file. It is made of two steps that can be used by themselves:
//! [`documents`] reads the top-level values, and [`list::expand`] replaces each list by its items.
//!
//! An error holds a position and a cause but never any of the input, which may be secret.
//!
//! This crate is internal to Rondo, and its interface may change in any release.

mod document;
mod encoding;
mod error;
pub mod fill;
mod json;
mod limits;
pub mod list;
pub mod scalar;
pub mod stream;
mod yaml;

use rondo_limits::Stop;

pub use self::document::{Document, Located};
pub use self::error::ReadError;
use self::fill::FillStandIns;
pub use self::limits::{MAX_DEPTH, ReadLimits};

/// Reads a YAML stream or concatenated JSON, and replaces each list (`List`, or a nameless `RoleList`) by its items.
pub fn objects(bytes: &[u8]) -> Result<Vec<Located>, ReadError> {
    let mut objects = Vec::new();
    for document in documents(bytes, &Stop::default())? {
        list::expand(document, &mut objects)?;
    }
    Ok(objects)
}

/// The first object of a file as JSON text; empty if the file has none.
pub fn first_as_json(bytes: &[u8]) -> Result<String, ReadError> {
    match objects(bytes)?.first() {
        Some(first) => Ok(first.object.to_string()),
        None => Ok(String::new()),
    }
}

/// Reads a YAML stream or concatenated JSON, whichever the file is.
pub fn documents(bytes: &[u8], stop: &Stop) -> Result<Vec<Document>, ReadError> {
    encoding::read_decoded(bytes, |text| read_either_format(text, &ReadLimits::of_run(stop)))
}

/// Reads a YAML stream.
pub fn yaml_documents(bytes: &[u8], limits: ReadLimits) -> Result<Vec<Document>, ReadError> {
    encoding::read_decoded(bytes, |text| yaml::documents(text, limits, None))
}

/// Reads concatenated JSON.
pub fn json_documents(bytes: &[u8], limits: ReadLimits) -> Result<Vec<Document>, ReadError> {
    encoding::read_decoded(bytes, |text| json::documents(text, limits))
}

/// Reads YAML or JSON in which stand-ins keep the place of strings. See [`fill`].
pub fn filled_documents(text: &str, limits: ReadLimits, filler: &dyn FillStandIns) -> Result<Vec<Document>, ReadError> {
    // YAML reads nearly all JSON, but not one document after another with no separator.
    if may_be_json(text)
        && let Some(json) = filler.fill_json(text)
        && let Ok(documents) = json::documents(&json, limits.clone())
    {
        return Ok(documents);
    }
    yaml::documents(text, limits, Some(filler))
}

/// Whether a text begins with a brace or a stand-in, and has no separator. This only saves a reading in vain.
fn may_be_json(text: &str) -> bool {
    text.trim_start().starts_with(|c: char| c == '{' || !c.is_ascii()) && !text.contains("\n---")
}

fn read_either_format(text: &str, limits: &ReadLimits) -> Result<Vec<Document>, ReadError> {
    if !text.trim_start().starts_with('{') {
        return yaml::documents(text, limits.clone(), None);
    }

    let json_error = match json::documents(text, limits.clone()) {
        Ok(documents) => return Ok(documents),
        Err(error) => error,
    };
    // A brace may also open a YAML flow mapping.
    let yaml_error = match yaml::documents(text, limits.clone(), None) {
        Ok(documents) => return Ok(documents),
        Err(error) => error,
    };
    if let Some(documents) = read_json_then_yaml(text, limits) {
        return Ok(documents);
    }

    // The reader that got further knows best what is wrong.
    Err(if yaml_error.is_after(&json_error) { yaml_error } else { json_error })
}

/// Newer versions of kubectl let YAML follow one JSON document with no separator.
fn read_json_then_yaml(text: &str, limits: &ReadLimits) -> Option<Vec<Document>> {
    let (first, rest) = text.split_at(json::end_of_first(text)?);
    let mut documents = yaml::documents(&[first, "\n---", rest].concat(), limits.clone(), None).ok()?;
    // The added separator has taken a line.
    for document in documents.iter_mut().skip(1) {
        document.move_up_one_line();
    }
    Some(documents)
}
