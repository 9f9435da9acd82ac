//! The schema of an instance's `spec`, from whichever of the two notations its API uses.

use rondo_api::Api;
use serde_json::{Value, json};

use crate::schema::has_default;
use crate::simple::{self, Checks};
use crate::validate::Flaw;

/// Where an API has a schema in OpenAPI notation.
pub(crate) const OPEN_API_POINTER: &str = "/spec/api/openAPIV3Schema";

/// The schema as a CRD gets it, or the first mistake in it.
pub(crate) fn checked(api: &Api) -> Result<Value, Flaw> {
    let Some(mut schema) = in_open_api_notation(api)? else { return simple::schema(api, Checks::All) };
    if schema["type"] != "object" {
        return Err(Flaw::at(OPEN_API_POINTER, "describes spec, so it needs type: object"));
    }

    // The server applies a default only within an object that exists, so `spec` itself needs one.
    let has_defaults = schema["properties"].as_object().is_some_and(|properties| properties.values().any(has_default));
    if has_defaults && schema.get("required").is_none() && !has_default(&schema) {
        schema["default"] = json!({});
    }
    Ok(schema)
}

/// The schema without the costly checks, for reading names and defaults from. It is null if it cannot be parsed.
pub(crate) fn unchecked(api: &Api) -> Value {
    match in_open_api_notation(api) {
        Ok(Some(schema)) => schema,
        Ok(None) => simple::schema(api, Checks::SyntaxOnly).unwrap_or_default(),
        Err(_) => Value::Null,
    }
}

fn in_open_api_notation(api: &Api) -> Result<Option<Value>, Flaw> {
    if api.open_api_v3_schema.is_empty() {
        return Ok(None);
    }
    if !api.schema.is_empty() || !api.types.is_empty() {
        return Err(Flaw::at(OPEN_API_POINTER, "cannot be set beside schema or types"));
    }
    Ok(Some(api.open_api_v3_schema.clone().into()))
}
