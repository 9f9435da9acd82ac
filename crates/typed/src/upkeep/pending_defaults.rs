//! Keeps changed defaults out of the live CRD while a rollout is under way.
//!
//! The server adds a default whenever it reads an instance. Publishing one would therefore change all instances at once,
//! and bypass the rollout. Until that is complete, each instance gets its defaults from the revision that renders it.

use serde_json::{Value, json};

use crate::defaults;
use crate::instance::Instance;
use crate::schema::{ELEMENT_KEYWORDS, has_default};
use crate::validate::Validator;

/// What becomes of the default of a field that has had none so far.
#[derive(Clone, Copy, PartialEq)]
enum AddedDefaults {
    /// No instance lacks a field that has a default, so publishing them changes nothing.
    Publish,
    Withhold,
}

/// Gives the schema of `spec` the defaults of the `published` one, where its own could change an instance.
pub(super) fn hold_back(schema: &mut Value, published: &Value, instances: &[&Instance]) {
    if defaults::only(schema) == defaults::only(published) {
        return;
    }
    let changes_an_instance = instances.iter().any(|instance| would_change(instance, schema));
    let added = if changes_an_instance { AddedDefaults::Withhold } else { AddedDefaults::Publish };
    restore_defaults(schema, published, added);
}

fn would_change(instance: &Instance, schema: &Value) -> bool {
    let mut spec = if instance.spec.is_null() { json!({}) } else { instance.spec.clone() };
    defaults::fill(&mut spec, schema);
    spec != instance.spec
}

fn restore_defaults(schema: &mut Value, published: &Value, added: AddedDefaults) {
    let Some(keywords) = schema.as_object_mut() else { return };
    let new_default = keywords.remove("default");

    let mut withheld = Vec::new();
    if let Some(Value::Object(properties)) = keywords.get_mut("properties") {
        for (name, property) in properties {
            let had_default = has_default(property);
            restore_defaults(property, &published["properties"][name], added);
            if had_default && !has_default(property) {
                withheld.push(Value::from(name.as_str()));
            }
        }
    }
    // An instance that lacks a field whose default is withheld has to stay valid meanwhile.
    if let Some(Value::Array(required)) = keywords.get_mut("required") {
        required.retain(|name| !withheld.contains(name));
    }
    for keyword in ELEMENT_KEYWORDS {
        if let Some(element) = keywords.get_mut(keyword) {
            restore_defaults(element, &published[keyword], added);
        }
    }

    let default = match published.get("default") {
        None if added == AddedDefaults::Withhold => None,
        None => new_default,
        Some(old) if new_default.as_ref() == Some(old) || accepts(schema, old) => Some(old.clone()),
        // The server takes no default that the field's own schema refuses, so the old one cannot stay.
        Some(_) => new_default,
    };
    if let Some(default) = default {
        schema["default"] = default;
    }
}

fn accepts(schema: &Value, value: &Value) -> bool {
    Validator::new(schema.clone()).is_ok_and(|validator| validator.check(value).is_ok())
}
