//! Keeps the CRD of an API as its Synthesizer says, as far as that harms no instance.

use rondo_api::{Cause, KindRef, Severity, Synthesizer, keys, phases, reasons};
use rondo_manifest::marks::annotation;
use rondo_objects::identity::{self, Key, text};
use rondo_objects::meta;
use rondo_objects::words::{cause, count, first_few};
use serde_json::{Value, json};

use super::defaults;
use super::instance::Instance;
use super::validate::{Validator, schema_of};

const SPEC: &str = "/schema/openAPIV3Schema/properties/spec";

/// The Synthesizer that a CRD is the API of; empty if it is none's.
pub fn owner(crd: &Value) -> &str {
    annotation(crd, keys::DEFINED_BY)
}

fn stored_version(crd: &Value) -> &Value {
    crd["spec"]["versions"].as_array().into_iter().flatten().find(|one| one["storage"] == true).unwrap_or(&Value::Null)
}

/// The kind of a CRD's objects.
pub fn kind(crd: &Value) -> KindRef {
    let (group, kind) = identity::defined_by(crd);
    identity::kind(&format!("{group}/{}", text(stored_version(crd), "/name")), kind)
}

/// Each instance that the CRD `wanted` would refuse or take a field from, with the reason. One that `live` refuses too
/// is no fault of the change.
pub fn broken<'a>(wanted: &Value, live: &Value, instances: impl Iterator<Item = &'a Instance>) -> Vec<String> {
    let [Ok(new), Ok(old)] = [wanted, live].map(|crd| Validator::new(schema_of(crd))) else { return Vec::new() };
    let judge = |instance: &Instance| {
        let object = json!({"spec": instance.spec});
        let flaw = new.check(&object).err().filter(|flaw| old.check(&object).err().as_ref() != Some(flaw))?;
        Some(format!("{}: {}", Key::of(&instance.metadata), flaw.message))
    };
    instances.filter(|instance| !meta::deleting(&instance.metadata)).filter_map(judge).collect()
}

/// What becomes of a CRD.
#[derive(Debug, PartialEq)]
pub struct Plan {
    /// What is to be written, if anything is.
    pub write: Option<Value>,
    /// Whether a default waits for the rollout.
    pub defaults_pending: bool,
}

/// Compares the CRD that a Synthesizer wants with the `live` one, which is null if there is none.
pub fn plan(
    synthesizer: &Synthesizer,
    mut wanted: Value,
    live: &Value,
    instances: &[&Instance],
) -> Result<Plan, Cause> {
    let (Synthesizer { metadata, status, .. }, published) = (synthesizer, stored_version(live).pointer(SPEC));
    let (name, generation, full) = (Key::of(metadata).name, meta::generation(metadata), wanted.clone());
    let rolled_out = status.observed_generation == generation && status.phase == phases::COMPLETE;
    let schema = wanted["spec"]["versions"][0].pointer_mut(SPEC);
    // The server adds a default whenever it reads an instance, so publishing one changes all of them at once.
    if let Some((schema, published)) = schema.zip(published).filter(|_| !rolled_out && !instances.is_empty()) {
        let is_unchanged = |instance: &&Instance| {
            let mut spec = if instance.spec.is_null() { json!({}) } else { instance.spec.clone() };
            defaults::fill(&mut spec, schema);
            spec == instance.spec
        };
        if defaults::only(schema) != defaults::only(published) {
            let adding = instances.iter().all(is_unchanged);
            hold_back(schema, published, adding);
        }
    }
    let defaults_pending = wanted != full;
    keep_versions(&mut wanted, live);
    let is_same =
        ["names", "versions"].iter().all(|field| essence(&wanted["spec"][field]) == essence(&live["spec"][field]));
    // Another shard may have seen a later Synthesizer.
    let (uid, written_from) = annotation(live, keys::DEFINED_AT).split_once('/').unwrap_or_default();
    if is_same && owner(live) == name
        || uid == meta::uid(metadata) && written_from.parse().is_ok_and(|at: i64| at > generation)
    {
        return Ok(Plan { write: None, defaults_pending });
    }
    let broken = broken(&full, live, instances.iter().copied());
    if !broken.is_empty() {
        let why = format!(
            "the schema is not changed, because that would break {}: {}",
            count(broken.len(), "instance"),
            first_few(broken)
        );
        return Err(cause(reasons::BREAKS_INSTANCES, Severity::Stalled, why));
    }
    let annotations =
        json!({keys::DEFINED_BY: name, keys::DEFINED_AT: format!("{}/{generation}", meta::uid(metadata))});
    if live.is_object() {
        wanted["metadata"] = live["metadata"].clone();
    }
    json_patch::merge(&mut wanted["metadata"], &json!({"labels": {keys::API: "true"}, "annotations": annotations}));
    Ok(Plan { write: Some(wanted), defaults_pending })
}

/// Gives a schema the defaults of the `published` one. With `adding`, it keeps those of its own where that has none.
fn hold_back(schema: &mut Value, published: &Value, adding: bool) {
    let Some(rules) = schema.as_object_mut() else { return };
    let own = rules.remove("default").filter(|_| adding || published.get("default").is_some());
    let mut without = Vec::new();
    for (name, property) in rules.get_mut("properties").and_then(Value::as_object_mut).into_iter().flatten() {
        let had = property.get("default").is_some();
        hold_back(property, &published["properties"][name], adding);
        without.extend((had && property.get("default").is_none()).then(|| Value::from(name.as_str())));
    }
    // The instances that lack such a field have to stay valid meanwhile.
    rules
        .get_mut("required")
        .and_then(Value::as_array_mut)
        .into_iter()
        .for_each(|all| all.retain(|name| !without.contains(name)));
    for key in ["items", "additionalProperties"] {
        rules.get_mut(key).into_iter().for_each(|nested| hold_back(nested, &published[key], adding));
    }
    // The server takes no default that its own schema refuses.
    let fits = |default: &&Value| Validator::new(schema.clone()).is_ok_and(|rules| rules.check(default).is_ok());
    if let Some(default) =
        published.get("default").filter(|old| own.as_ref() == Some(old) || fits(old)).cloned().or(own)
    {
        schema["default"] = default;
    }
}

/// An earlier version stays, with the new schema, since instances are stored in it and files still name it.
fn keep_versions(wanted: &mut Value, live: &Value) {
    let newest = wanted["spec"]["versions"][0].take();
    let earlier = live["spec"]["versions"].as_array().into_iter().flatten().filter(|one| one["name"] != newest["name"]);
    let as_newest = |one: &Value| {
        let mut version = newest.clone();
        (version["name"], version["storage"]) = (one["name"].clone(), false.into());
        version
    };
    wanted["spec"]["versions"] = [newest.clone()].into_iter().chain(earlier.map(as_newest)).collect();
}

/// A part of a CRD as the server would store it, which leaves out what is empty or false.
fn essence(value: &Value) -> Value {
    match value {
        Value::Number(number) => number.as_f64().into(),
        Value::Array(items) => items.iter().map(essence).collect(),
        Value::Object(fields) => {
            let fields = fields.iter().map(|(key, field)| (key.clone(), essence(field)));
            let is_blank = |field: &Value| [Value::Null, json!(false), json!(""), json!([]), json!({})].contains(field);
            fields.filter(|(key, field)| key == "default" || !is_blank(field)).collect()
        }
        other => other.clone(),
    }
}

fn condition<'a>(crd: &'a Value, name: &str) -> &'a Value {
    crd["status"]["conditions"].as_array().into_iter().flatten().find(|one| one["type"] == name).unwrap_or(&Value::Null)
}

/// Whether the server serves a CRD's objects. It goes on doing so when it refuses a new name.
pub fn is_established(crd: &Value) -> bool {
    condition(crd, "Established")["status"] == "True"
}

/// Why the server does not serve a CRD as it is written, if it does not.
pub fn unserved(crd: &Value) -> Option<Cause> {
    match condition(crd, "NamesAccepted") {
        refusal if refusal["status"] == "False" => {
            let why = format!("the server refuses its names: {}", text(refusal, "/message"));
            Some(cause(reasons::NAME_TAKEN, Severity::Stalled, why))
        }
        _ if is_established(crd) => None,
        _ => Some(cause(reasons::RECONCILING, Severity::Waiting, "the server has yet to serve its kind")),
    }
}

/// Refuses an instance that has no `spec` although that has a required field. The server lets it pass.
pub fn check_spec(crd: &Value, instance: &Instance) -> Result<(), Cause> {
    let validator = instance.spec.is_null().then(|| Validator::new(schema_of(crd)).ok()).flatten();
    let checked = validator.map_or(Ok(()), |validator| validator.check(&json!({"spec": {}})));
    checked.map_err(|flaw| cause(reasons::INVALID_INSTANCE, Severity::Stalled, flaw.message))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::definition;

    fn crd(schema: Value) -> Value {
        definition::crd(&serde_json::from_value(json!({"group": "a.b", "kind": "K", "schema": schema})).unwrap())
            .unwrap()
    }

    /// The schema of `spec` that is written for a change of schema, with one instance of this spec.
    fn written(from: Value, to: Value, spec: Value, rolled_out: bool) -> Result<Value, String> {
        let mut synthesizer = Synthesizer::default();
        synthesizer.status.phase = if rolled_out { phases::COMPLETE } else { phases::PROGRESSING }.into();
        let instance = Instance { spec, ..Default::default() };
        let write = plan(&synthesizer, crd(to), &crd(from), &[&instance]).map_err(|cause| cause.message)?.write;
        Ok(write.map_or(Value::Null, |crd| schema_of(&crd)["properties"]["spec"].take()))
    }

    #[test]
    fn a_default_that_would_alter_an_instance_waits_for_the_rollout() {
        let (old, new) =
            (json!({"a": "integer"}), json!({"a": "integer | default=1", "b": "integer | default=2 required=true"}));
        let waiting = written(old.clone(), new.clone(), json!({"a": 5}), false).unwrap();
        assert_eq!((defaults::only(&waiting).len(), &waiting["required"]), (0, &json!([])));
        assert_eq!(written(old.clone(), new.clone(), json!({"a": 5}), true).unwrap()["properties"]["b"]["default"], 2);
        let harmless = written(old, json!({"a": "integer | default=1"}), json!({"a": 5}), false).unwrap();
        assert_eq!(harmless["properties"]["a"]["default"], 1);
        // The instance may have its value only from the old default.
        let changed =
            written(json!({"a": "integer | default=5"}), json!({"a": "integer | default=1"}), json!({"a": 5}), false);
        assert_eq!(changed, Ok(Value::Null));
    }

    #[test]
    fn a_published_default_that_the_new_schema_refuses_is_not_held() {
        let old = json!({"a": "integer", "b": "integer | default=1"});
        let spec = json!({"a": 5, "b": 7});
        let required =
            written(old.clone(), json!({"a": "integer | required=true", "b": old["b"]}), spec.clone(), false);
        assert_eq!(required.unwrap().get("default"), None);
        let raised = written(old, json!({"a": "integer", "b": "integer | minimum=2 default=2"}), spec, false);
        assert_eq!(raised.unwrap()["properties"]["b"]["default"], 2);
    }

    #[test]
    fn an_instance_cannot_leave_out_a_required_field_by_having_no_spec() {
        let check =
            |field: &str| check_spec(&crd(json!({"a": field})), &Instance::default()).map_err(|why| why.message);
        assert_eq!((check("string"), check("string | required=true")), (Ok(()), Err("spec.a is missing".into())));
    }

    #[test]
    fn an_api_without_fields_says_so() {
        let why = Validator::new(schema_of(&crd(json!({})))).unwrap().check(&json!({"spec": {"a": 1}})).unwrap_err();
        assert_eq!(why.message, "spec.a is an unknown field; there are no fields here");
    }

    #[test]
    fn a_schema_reads_no_file() {
        let outside = json!({"allOf": [{"$ref": concat!("file://", env!("CARGO_MANIFEST_DIR"), "/Cargo.toml")}]});
        assert!(Validator::new(outside).err().unwrap().contains("unsupported scheme"));
    }

    #[test]
    fn a_change_that_invalidates_an_instance_or_drops_its_field_is_refused() {
        let old = json!({"a": "integer", "b": "string", "c": "object"});
        for (change, why) in [
            (json!({"a": null}), "spec.a is an unknown field"),
            (json!({"a": "string"}), "spec.a is not a string"),
            (json!({"a": "integer | maximum=4"}), "spec.a is invalid"),
            (json!({"a": "integer | validation=\"self < 4\""}), "spec.a breaks the rule"),
            (json!({"b": "string | required=true"}), "spec.b is missing"),
            (json!({"c": {"known": "string"}}), "spec.c.free is an unknown field"),
        ] {
            let mut new = old.clone();
            json_patch::merge(&mut new, &change);
            assert!(
                written(old.clone(), new, json!({"a": 5, "c": {"free": 1}}), true).unwrap_err().contains(why),
                "{why}"
            );
        }
        assert!(written(old, json!({"a": "float"}), json!({"a": 5}), true).is_ok());
    }
}
