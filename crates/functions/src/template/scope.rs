//! What a template sees as `.`, with the origin of each string.

use rondo_objects::lists;
use rondo_typed::outline;
use serde_json::Value as Json;

use super::Outcome;
use super::pieces::Origin;
use super::text::Text;
use super::value::Value;
use crate::{Input, Invocation};

pub(super) fn of(call: Invocation) -> Outcome<Value> {
    let input = |Input { key, mut object }: Input| {
        let object = if lists::items(&object).is_some() { object["items"].take() } else { object };
        Ok((Text::new(key)?, Value::from_json(object, Origin::Untyped)?))
    };
    let mut fields = vec![
        ("Inputs", Value::dict(call.inputs.into_iter().map(input))?),
        ("Env", Value::from_json(call.env.into_iter().collect(), Origin::Untyped)?),
        ("Composition", Value::from_json(call.composition, Origin::Typed)?),
    ];
    if let Some(instance) = call.instance {
        fields.push(("Instance", of_instance(instance, &call.names["properties"]["Instance"])?));
    }
    if !call.generated.is_empty() {
        fields.push(("Generated", Value::from_json(call.generated.into_iter().collect(), Origin::Typed)?));
    }
    Value::dict(fields.into_iter().map(|(name, value)| Ok((Text::new(name)?, value))))
}

/// The origin of the strings in an object that was looked up.
pub(super) fn origin_of_lookup(api_version: &str, kind: &str) -> Origin {
    let holds_only_strings = api_version == "v1" && matches!(kind, "ConfigMap" | "Secret");
    if holds_only_strings { Origin::Untyped } else { Origin::Typed }
}

/// A part of an instance, with the outline of its schema.
fn of_instance(part: Json, schema: &Json) -> Outcome<Value> {
    match part {
        // The author has written a default.
        _ if outline::is_raw(schema) || schema.get("default") == Some(&part) => Value::from_json(part, Origin::Allowed),
        Json::Array(items) => Value::try_list(items.into_iter().map(|item| of_instance(item, &schema["items"]))),
        Json::Object(fields) => Value::dict(fields.into_iter().map(|(name, field)| {
            let field = of_instance(field, outline::of_field(schema, &name))?;
            // The author has chosen the names that the schema lists.
            let origin = if schema["properties"].get(&name).is_some() { Origin::Allowed } else { Origin::Typed };
            Ok((Text::of_origin(name, origin)?, field))
        })),
        scalar => Value::from_json(scalar, Origin::Typed),
    }
}
