//! Checks objects of Rondo's kinds, and instances of the APIs beside them, and fills in defaults as the API server would.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use rondo_api::{API_VERSION, Api, GROUP};
use rondo_objects::identity::{self, is_own, subject};
use rondo_objects::json::{combine, text};
use rondo_objects::words::advice;
use rondo_typed::validate::{Flaw, Validator, schema_of};
use rondo_typed::{defaults, definition};
use serde::Deserialize;
use serde_json::Value;

/// By kind.
pub static SCHEMAS: LazyLock<BTreeMap<String, Value>> = LazyLock::new(|| {
    let entry = |crd: Value| (text(&crd, "/spec/names/kind").to_string(), schema_of(&crd));
    rondo_api::crds().into_iter().filter(|crd| crd["spec"]["group"] == GROUP).map(entry).collect()
});

static VALIDATORS: LazyLock<BTreeMap<&str, Validator>> = LazyLock::new(|| {
    SCHEMAS.iter().filter_map(|(kind, schema)| Some((kind.as_str(), Validator::new(schema.clone()).ok()?))).collect()
});

/// An object without nulls and with the defaults of its CRD, if it is of one of Rondo's kinds.
pub fn with_defaults(mut object: Value) -> Value {
    if let Some(schema) = SCHEMAS.get(text(&object, "/kind")).filter(|_| object["apiVersion"] == API_VERSION) {
        defaults::fill(&mut object, schema);
    }
    object
}

/// The API of an object, if it is a Synthesizer that has one.
pub fn api_of(object: &Value) -> Option<Api> {
    let api =
        Some(object).filter(|object| is_own(object, "Synthesizer")).map(|object| with_defaults(object.clone()))?;
    Api::deserialize(&api["spec"]["api"]).ok()
}

/// Objects of other API groups pass unseen.
pub fn check(object: &Value) -> Result<(), Flaw> {
    let (api_version, kind) = (text(object, "/apiVersion"), text(object, "/kind"));
    if api_version.split('/').next() != Some(GROUP) {
        return Ok(());
    }
    if api_version != API_VERSION {
        return Err(Flaw { pointer: "/apiVersion".into(), message: format!("the apiVersion is to be {API_VERSION}") });
    }
    let Some(validator) = VALIDATORS.get(kind) else {
        let message = format!("{API_VERSION} has no such kind{}", advice(kind, VALIDATORS.keys().copied(), "it has"));
        return Err(Flaw { pointer: "/kind".into(), message });
    };
    validator.check(object)?;
    api_of(object).map_or(Ok(()), |api| definition::crd(&api).map(drop))
}

/// Checks the instances of an API among some objects. A flaw comes with the index of its object.
pub fn check_instances<'a>(api: &Api, objects: impl Iterator<Item = &'a Value>) -> Result<(), (usize, Flaw)> {
    let Some(validator) = definition::crd(api).ok().and_then(|crd| Validator::new(schema_of(&crd)).ok()) else {
        return Ok(());
    };
    let (wanted, mut objects) = (definition::kind(api), objects.enumerate());
    objects.try_for_each(|(index, object)| match subject(object, "").kind {
        kind if kind == wanted => {
            // Without a spec, the required fields are still missed.
            let mut whole = serde_json::json!({"spec": {}});
            combine(&mut whole, object.clone());
            validator.check(&whole).map_err(|flaw| (index, flaw))
        }
        kind if identity::is_kind(&kind, &api.group, &api.kind) => {
            Err((index, Flaw::at("/apiVersion", format_args!("is to be {}", wanted.api_version))))
        }
        _ => Ok(()),
    })
}
