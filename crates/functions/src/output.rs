//! What a function wrote, in any of the accepted forms.

use std::collections::BTreeMap;

use serde_json::Value;

use crate::offload::Stop;
use crate::read::{self, Document, Located, ReadError, list};
use crate::{Error, Share};

/// A message from a function.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct FunctionResult {
    /// The text.
    pub message: String,
    /// Usually `error`, `warning` or `info`. Empty if the function gave none.
    pub severity: String,
    /// Free-form details.
    pub tags: BTreeMap<String, String>,
}

impl FunctionResult {
    pub(crate) fn new(severity: &str, message: String) -> Self {
        Self { message, severity: severity.into(), tags: BTreeMap::new() }
    }
}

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
    /// Counts the items against the memory of the process. Keep it for as long as them.
    pub share: Share,
}

pub(crate) fn parse(bytes: &[u8], stop: &Stop) -> Result<Output, Error> {
    parse_traced(bytes, stop, |_| None)
}

/// `origin` says where a line of the text came from.
pub(crate) fn parse_traced(
    bytes: &[u8],
    stop: &Stop,
    origin: impl Fn(usize) -> Option<String>,
) -> Result<Output, Error> {
    of_documents(read::documents(bytes, stop), stop, origin)
}

/// The same for a text that has been read.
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
    let (objects, results) = gather(documents).map_err(invalid)?;
    let origins = objects.iter().map_while(|located| origin(located.line)).collect();
    Ok(Output {
        items: objects.into_iter().map(|located| located.object).collect(),
        origins,
        results,
        awaits: None,
        share: stop.share.clone(),
    })
}

fn gather(documents: Vec<Document>) -> Result<(Vec<Located>, Vec<FunctionResult>), ReadError> {
    let alone = documents.len() == 1;
    let mut objects = Vec::new();
    let mut results = Vec::new();
    for document in documents {
        if is_resource_list(&document.value, alone) {
            let found = read_results(&document.value["results"]);
            results.extend(found.map_err(|cause| ReadError::on_line(document.line, cause))?);
            list::expand_items(document, &mut objects)?;
        } else {
            list::expand(document, &mut objects)?;
        }
    }
    Ok((objects, results))
}

fn is_resource_list(value: &Value, alone: bool) -> bool {
    match list::text(value, "kind") {
        "ResourceList" => {
            list::is_nameless(value) || list::text(value, "apiVersion").starts_with("config.kubernetes.io/")
        }
        // Eno looks at nothing but these two fields, so some of its functions write nothing else.
        "" => alone && (value.get("items").is_some() || value.get("results").is_some()),
        "List" => value.get("results").is_some(),
        _ => false,
    }
}

fn read_results(results: &Value) -> Result<Vec<FunctionResult>, String> {
    let results = match results {
        Value::Null => return Ok(Vec::new()),
        Value::Array(results) => results,
        other => return Err(format!("results is {}, not a list", list::describe(other))),
    };
    let read = |(index, result)| read_result(result).map_err(|cause| format!("results[{index}]{cause}"));
    results.iter().enumerate().map(read).collect()
}

fn read_result(result: &Value) -> Result<FunctionResult, String> {
    if !result.is_object() {
        return Err(format!(" is {}, not an object", list::describe(result)));
    }
    let tags = match &result["tags"] {
        Value::Null => BTreeMap::new(),
        Value::Object(tags) => {
            tags.iter().map(|(key, tag)| Ok((key.clone(), scalar(tag, "tags.*")?))).collect::<Result<_, String>>()?
        }
        other => return Err(format!(".tags is {}, not an object", list::describe(other))),
    };
    let message = scalar(&result["message"], "message")?;
    Ok(FunctionResult { message, severity: scalar(&result["severity"], "severity")?, tags })
}

fn scalar(value: &Value, field: &str) -> Result<String, String> {
    match value {
        Value::Null => Ok(String::new()),
        Value::String(text) => Ok(text.clone()),
        Value::Bool(_) | Value::Number(_) => Ok(value.to_string()),
        other => Err(format!(".{field} is {}, not a string", list::describe(other))),
    }
}
