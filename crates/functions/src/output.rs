//! Reads what a function wrote: a ResourceList, or plain manifests.

use std::collections::BTreeMap;

use rondo_api::FunctionResult;
use rondo_limits::{Share, Stop};
use rondo_yaml::{Document, Located, ReadError, list};
use serde_json::Value;

use crate::Error;

/// What a function produced.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Output {
    /// JSON objects in the order they were written, with lists expanded. Their fields are not validated.
    pub items: Vec<Value>,
    /// Where each item came from, such as `template line 7`. Empty for a program's output.
    pub origins: Vec<String>,
    /// Messages of every severity.
    pub results: Vec<FunctionResult>,
    /// What a template awaits outside any object, if anything.
    pub awaits: Option<String>,
    /// Counts the items against the memory of the process. Keep it for as long as the items.
    pub share: Share,
}

/// A result with the severity `warning`.
pub fn warning(message: String) -> FunctionResult {
    FunctionResult { message, severity: "warning".into(), ..Default::default() }
}

/// A result with the severity `info`.
pub(crate) fn info(message: String) -> FunctionResult {
    FunctionResult { message, severity: "info".into(), ..Default::default() }
}

/// Reads a program's stdout.
pub(crate) fn parse(bytes: &[u8], stop: &Stop) -> Result<Output, Error> {
    parse_traced(bytes, stop, |_| None)
}

/// Reads an output whose lines can be traced. `origin` says where a line of the text came from.
pub(crate) fn parse_traced(
    bytes: &[u8],
    stop: &Stop,
    origin: impl Fn(usize) -> Option<String>,
) -> Result<Output, Error> {
    of_documents(rondo_yaml::documents(bytes, stop), stop, origin)
}

/// Makes an output of documents that have been read already. `origin` is as for [`parse_traced`].
pub(crate) fn of_documents(
    documents: Result<Vec<Document>, ReadError>,
    stop: &Stop,
    origin: impl Fn(usize) -> Option<String>,
) -> Result<Output, Error> {
    let invalid = |error: ReadError| Error::Output { origin: origin(error.line()), error };
    let documents = documents.map_err(invalid)?;
    if documents.iter().all(|document| document.value.as_object().is_some_and(|fields| fields.is_empty())) {
        return Err(Error::Blank);
    }

    let (objects, results) = objects_and_results(documents).map_err(invalid)?;
    let origins = objects.iter().map_while(|located| origin(located.line)).collect();
    let items = objects.into_iter().map(|located| located.object).collect();
    Ok(Output { items, origins, results, awaits: None, share: stop.share.clone() })
}

fn objects_and_results(documents: Vec<Document>) -> Result<(Vec<Located>, Vec<FunctionResult>), ReadError> {
    let is_only_document = documents.len() == 1;
    let mut objects = Vec::new();
    let mut results = Vec::new();
    for document in documents {
        if is_resource_list(&document.value) || (is_only_document && is_resource_list_for_eno(&document.value)) {
            let found = read_results(&document.value["results"]);
            results.extend(found.map_err(|error| ReadError::on_line(document.line, error.to_string()))?);
            list::expand_items(document, &mut objects)?;
        } else {
            list::expand(document, &mut objects)?;
        }
    }
    Ok((objects, results))
}

fn is_resource_list(value: &Value) -> bool {
    match list::text(value, "kind") {
        "ResourceList" => {
            list::is_nameless(value) || list::text(value, "apiVersion").starts_with("config.kubernetes.io/")
        }
        "List" => value.get("results").is_some(),
        _ => false,
    }
}

/// Eno looks at nothing but `items` and `results`, so some of its functions write no kind.
fn is_resource_list_for_eno(value: &Value) -> bool {
    list::text(value, "kind").is_empty() && (value.get("items").is_some() || value.get("results").is_some())
}

/// A field among the `results` has the wrong type.
#[derive(Debug, thiserror::Error)]
#[error("{path} is {found}, not {expected}")]
struct WrongType {
    path: String,
    found: &'static str,
    expected: &'static str,
}

impl WrongType {
    fn new(path: String, found: &Value, expected: &'static str) -> Self {
        Self { path, found: list::describe(found), expected }
    }
}

fn read_results(results: &Value) -> Result<Vec<FunctionResult>, WrongType> {
    match results {
        Value::Null => Ok(Vec::new()),
        Value::Array(results) => results.iter().enumerate().map(|(index, result)| read_result(index, result)).collect(),
        other => Err(WrongType::new("results".into(), other, "a list")),
    }
}

fn read_result(index: usize, result: &Value) -> Result<FunctionResult, WrongType> {
    let path = |field: &str| format!("results[{index}]{field}");
    let text = |value: &Value, field: &str| match value {
        Value::Null => Ok(String::new()),
        Value::String(text) => Ok(text.clone()),
        Value::Bool(_) | Value::Number(_) => Ok(value.to_string()),
        other => Err(WrongType::new(path(field), other, "a string")),
    };
    if !result.is_object() {
        return Err(WrongType::new(path(""), result, "an object"));
    }

    let mut tags = BTreeMap::new();
    match &result["tags"] {
        Value::Null => {}
        Value::Object(given) => {
            for (key, tag) in given {
                tags.insert(key.clone(), text(tag, ".tags.*")?);
            }
        }
        other => return Err(WrongType::new(path(".tags"), other, "an object")),
    }
    let message = text(&result["message"], ".message")?;
    let severity = text(&result["severity"], ".severity")?;
    Ok(FunctionResult { message, severity, tags })
}
