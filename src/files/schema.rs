//! Checks objects of Rondo's kinds, and instances of the APIs beside them, and fills in defaults as the API server would.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use rondo_api::{API_VERSION, Api, GROUP, KindRef};
use rondo_objects::identity::{self, is_own, subject};
use rondo_objects::json::{combine, text};
use rondo_objects::words::advice;
use rondo_typed::validate::{Flaw, Validator, schema_of};
use rondo_typed::{defaults, definition};
use serde::Deserialize;
use serde_json::Value;

/// The schemas of Rondo's own kinds, by kind.
pub static SCHEMAS: LazyLock<BTreeMap<String, Value>> = LazyLock::new(|| {
    let entry = |crd: Value| (text(&crd, "/spec/names/kind").to_string(), schema_of(&crd));
    rondo_api::crds().into_iter().filter(|crd| crd["spec"]["group"] == GROUP).map(entry).collect()
});

static VALIDATORS: LazyLock<BTreeMap<&str, Validator>> = LazyLock::new(|| {
    SCHEMAS.iter().filter_map(|(kind, schema)| Some((kind.as_str(), Validator::new(schema.clone()).ok()?))).collect()
});

/// Drops the nulls of an object and fills in the defaults of its CRD, if it is of one of Rondo's kinds.
pub fn with_defaults(mut object: Value) -> Value {
    if object["apiVersion"] == API_VERSION
        && let Some(schema) = SCHEMAS.get(text(&object, "/kind"))
    {
        defaults::fill(&mut object, schema);
    }
    object
}

/// The API that an object defines, if it is a Synthesizer that has one.
pub fn api_of(object: &Value) -> Option<Api> {
    if !is_own(object, "Synthesizer") {
        return None;
    }
    let synthesizer = with_defaults(object.clone());
    Api::deserialize(&synthesizer["spec"]["api"]).ok()
}

/// Checks an object of Rondo's API group against its CRD. Objects of other groups are not checked.
pub fn check(object: &Value) -> Result<(), Flaw> {
    let api_version = text(object, "/apiVersion");
    let kind = text(object, "/kind");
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
    if let Some(api) = api_of(object) {
        // An API is valid if a CRD can be made of it.
        definition::crd(&api)?;
    }
    Ok(())
}

/// Checks the instances of one API.
pub struct InstanceChecker<'a> {
    api: &'a Api,
    kind: KindRef,
    validator: Validator,
}

impl<'a> InstanceChecker<'a> {
    /// Returns `None` if the API itself is invalid.
    pub fn new(api: &'a Api) -> Option<Self> {
        let crd = definition::crd(api).ok()?;
        let validator = Validator::new(schema_of(&crd)).ok()?;
        Some(Self { api, kind: definition::kind(api), validator })
    }

    /// Checks an object if it has the group and kind of the API, and accepts any other.
    pub fn check(&self, object: &Value) -> Result<(), Flaw> {
        let kind = subject(object, "").kind;
        if definition::may_serve(self.api, &kind) {
            // An absent spec counts as an empty one, so that its required fields are reported as missing.
            let mut with_spec = serde_json::json!({"spec": {}});
            combine(&mut with_spec, object.clone());
            return self.validator.check(&with_spec);
        }
        if identity::is_kind(&kind, &self.api.group, &self.api.kind) {
            return Err(Flaw::at("/apiVersion", format_args!("is to be {}", self.kind.api_version)));
        }
        Ok(())
    }
}
