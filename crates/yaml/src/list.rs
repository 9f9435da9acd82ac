//! Replaces lists by their items.

use serde_json::Value;

use crate::document::{Document, Located};
use crate::error::{Invalid, ReadError};
use crate::limits::{LimitExceeded, MAX_OBJECTS};

/// No real type has a longer name, and this bounds what a list can copy into each of its items.
const MAX_TYPE_BYTES: usize = 512;

/// Adds the document to `objects`, or its items if it is a list.
pub fn expand(document: Document, objects: &mut Vec<Located>) -> Result<(), ReadError> {
    if !document.value.is_object() {
        return Err(Invalid::DocumentType { found: describe(&document.value) }.on_line(document.line));
    }
    if is_list(&document.value) {
        return expand_items(document, objects);
    }
    if objects.len() == MAX_OBJECTS {
        return Err(Invalid::Limit(LimitExceeded::Objects).on_line(document.line));
    }

    objects.push(Located { object: document.value, line: document.line });
    Ok(())
}

/// Adds the document's items to `objects`, whatever its kind.
pub fn expand_items(document: Document, objects: &mut Vec<Located>) -> Result<(), ReadError> {
    let Document { value: mut list, line, item_lines } = document;
    let items = match list.get_mut("items").map(Value::take) {
        None | Some(Value::Null) => return Ok(()),
        Some(Value::Array(items)) => items,
        Some(other) => return Err(Invalid::ItemsType { found: describe(&other) }.on_line(line)),
    };

    let item_type = item_type(&list);
    for (index, mut item) in items.into_iter().enumerate() {
        let line = item_lines.get(index).copied().unwrap_or(line);
        if !item.is_object() {
            return Err(Invalid::ItemType { index, found: describe(&item) }.on_line(line));
        }
        if let Some((api_version, kind)) = item_type
            && text(&item, "apiVersion").is_empty()
            && text(&item, "kind").is_empty()
        {
            item["apiVersion"] = api_version.into();
            item["kind"] = kind.into();
        }
        expand(Document { value: item, line, item_lines: Vec::new() }, objects)?;
    }
    Ok(())
}

/// The apiVersion and kind of items that have neither.
///
/// The API server leaves the type out of the items of, say, a `RoleList`.
fn item_type(list: &Value) -> Option<(&str, &str)> {
    let api_version = text(list, "apiVersion");
    let kind = text(list, "kind").strip_suffix("List")?;
    let holds_any_kind = matches!(kind, "" | "Resource");
    if holds_any_kind || api_version.len() + kind.len() > MAX_TYPE_BYTES {
        return None;
    }
    Some((api_version, kind))
}

/// Whether an object only wraps its items.
///
/// A custom kind may end in `List` and have `items` too, but then it has a name.
fn is_list(object: &Value) -> bool {
    match text(object, "kind") {
        "List" => text(object, "apiVersion") == "v1" || is_nameless(object),
        kind => kind.ends_with("List") && is_nameless(object) && object.get("items").is_some(),
    }
}

/// Whether an object has no `metadata.name`.
pub fn is_nameless(object: &Value) -> bool {
    text(&object["metadata"], "name").is_empty()
}

/// The string in an object's field; empty if the field is absent or of another type.
pub fn text<'a>(object: &'a Value, field: &str) -> &'a str {
    object[field].as_str().unwrap_or_default()
}

/// Names a value's type for an error message, without showing the value.
pub fn describe(value: &Value) -> &'static str {
    match value {
        Value::Null => "null",
        Value::Bool(_) => "a boolean",
        Value::Number(_) => "a number",
        Value::String(_) => "a string",
        Value::Array(_) => "a list",
        Value::Object(_) => "an object",
    }
}
