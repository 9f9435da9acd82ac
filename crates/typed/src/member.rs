//! The Composition that stands behind an instance.
//!
//! The Composition has a copy of the instance in `spec.instance`, so the other stages need to know nothing of
//! instances. Its labels, annotations and bindings come from the `composition` template in the Synthesizer's API.

use std::collections::BTreeMap;

use rondo_api::messages::ObjectRef;
use rondo_api::{Api, Composition, ObjectMeta, Synthesizer, SynthesizerRef, TemplateSpec, keys};
use rondo_objects::identity::{self, Key, digest, subject, suffixed};
use rondo_objects::json::text;
use rondo_objects::meta;
use serde_json::{Map, Value, json};

use crate::{defaults, definition};

/// The key of the input under which a program sees the instance.
pub const INPUT: &str = "instance";
const MAX_NAME: usize = 253;

/// The namespace and name of the Composition for an instance of this kind.
pub fn key(kind: &str, instance: &Key) -> Key {
    let mut name = format!("{}-{}", kind.to_lowercase(), instance.name);
    if name.len() > MAX_NAME {
        name = suffixed(&name, &digest(&[&name], 8), MAX_NAME);
    }
    Key::new(&instance.namespace, &name)
}

/// The name of the CRD whose instance a Composition stands for, if it stands for one.
pub fn crd_of(composition: &Composition) -> Option<&str> {
    if composition.spec.instance.is_empty() {
        return None;
    }
    meta::annotation(&composition.metadata, keys::INSTANCE_OF)
}

/// The Composition for an instance, made from the `existing` one if there is one. [`conform`] adds what the API says.
pub fn of(instance: &Value, crd: &str, synthesizer: &str, existing: Option<&Composition>) -> Composition {
    let mut composition = existing.cloned().unwrap_or_else(|| new_composition(instance, crd));
    composition.spec.instance = copy_of(instance);
    default_to_automatic_health(&mut composition.metadata);
    let pin = composition.spec.synthesizer.revision;
    composition.spec.synthesizer = SynthesizerRef { name: synthesizer.into(), revision: pin, label_selector: None };
    composition
}

fn new_composition(instance: &Value, crd: &str) -> Composition {
    let Key { namespace, name } = key(text(instance, "/kind"), &Key::of_live(instance));
    let metadata = ObjectMeta {
        name: Some(name),
        namespace: Some(namespace),
        annotations: Some([(keys::INSTANCE_OF.into(), crd.into())].into()),
        finalizers: Some(vec![keys::FINALIZER.into()]),
        ..Default::default()
    };
    Composition { metadata, ..Default::default() }
}

/// The part of an instance that a function sees.
fn copy_of(instance: &Value) -> Map<String, Value> {
    let metadata = &instance["metadata"];
    let mut copy = json!({
        "apiVersion": instance["apiVersion"],
        "kind": instance["kind"],
        "metadata": {
            "name": metadata["name"],
            "namespace": metadata["namespace"],
            "uid": metadata["uid"],
            "labels": metadata["labels"],
            "annotations": metadata["annotations"],
        },
        "spec": {},
    });
    json_patch::merge(&mut copy, &json!({"metadata": {"annotations": {meta::LAST_APPLIED: null, keys::PINNED: null}}}));
    // An instance whose only annotation is Rondo's own has the same copy as one that has none.
    if metadata["annotations"].as_object().is_some_and(|all| all.keys().eq([keys::PINNED])) {
        json_patch::merge(&mut copy, &json!({"metadata": {"annotations": null}}));
    }
    if instance["spec"].is_object() {
        copy["spec"] = instance["spec"].clone();
    }
    // With no schema, this only drops nulls. A merge patch cannot write one, so the copy would never be up to date.
    defaults::fill(&mut copy, &Value::Null);
    copy.as_object().cloned().unwrap_or_default()
}

/// A Synthesizer's API, if the Composition stands for an instance of that API.
pub fn api_of<'a>(composition: &Composition, synthesizer: &'a Synthesizer) -> Option<&'a Api> {
    let field = |name| composition.spec.instance.get(name).and_then(Value::as_str).unwrap_or_default();
    let kind = identity::kind(field("apiVersion"), field("kind"));
    synthesizer.spec.api.as_ref().filter(|api| identity::is_kind(&kind, &api.group, &api.kind))
}

/// Gives an instance's Composition what a revision of its Synthesizer says.
///
/// What an operator has added stays: other labels and annotations, `suspend`, and a pin.
pub fn conform(composition: &mut Composition, synthesizer: &Synthesizer) {
    let Some(api) = api_of(composition, synthesizer) else { return };
    conform_metadata(composition, api);

    let TemplateSpec { bindings, synthesis_env, depends_on, target, service_account_name } =
        api.composition.spec.clone();
    let spec = &mut composition.spec;
    spec.bindings = bindings;
    spec.synthesis_env = synthesis_env;
    spec.depends_on = depends_on;
    spec.service_account_name = service_account_name;
    // The target is immutable, so only a Composition that has yet to be created gets it.
    if composition.metadata.resource_version.is_none() {
        spec.target = target;
    }
}

/// Sets the API's labels and annotations, and removes those that an earlier revision has set.
///
/// The annotation `rondo.dev/from-api` records which those are, as JSON: a list of label keys and one of annotation keys.
fn conform_metadata(composition: &mut Composition, api: &Api) {
    let template = &api.composition.metadata;
    let mut labels = copied_labels(composition, api);
    labels.extend(template.labels.clone());
    let mut annotations = template.annotations.clone();
    annotations.remove(keys::INSTANCE_OF);

    let metadata = &mut composition.metadata;
    let old_record = meta::annotation(metadata, keys::FROM_API).unwrap_or_default();
    let [old_labels, old_annotations]: [Vec<String>; 2] = serde_json::from_str(old_record).unwrap_or_default();
    let new_record = json!([Vec::from_iter(labels.keys()), Vec::from_iter(annotations.keys())]);
    annotations.insert(keys::FROM_API.into(), new_record.to_string());

    replace_entries(&mut metadata.labels, &old_labels, labels);
    replace_entries(&mut metadata.annotations, &old_annotations, annotations);
    default_to_automatic_health(metadata);
}

fn default_to_automatic_health(metadata: &mut ObjectMeta) {
    metadata.annotations.get_or_insert_default().entry(keys::HEALTH.into()).or_insert_with(|| "auto".into());
}

/// The labels of the instance that `copyLabels` passes on.
fn copied_labels(composition: &Composition, api: &Api) -> BTreeMap<String, String> {
    let labels = composition.spec.instance.get("metadata").map_or(&Value::Null, |metadata| &metadata["labels"]);
    api.copy_labels.iter().filter_map(|key| Some((key.clone(), labels[key].as_str()?.to_owned()))).collect()
}

fn replace_entries(map: &mut Option<BTreeMap<String, String>>, old_keys: &[String], new: BTreeMap<String, String>) {
    let mut entries = map.take().unwrap_or_default();
    entries.retain(|key, _| !old_keys.contains(key));
    entries.extend(new);
    if !entries.is_empty() {
        *map = Some(entries);
    }
}

/// The instance as a function sees it, with the defaults of the revision that is rendered.
pub fn instance(composition: &Composition, synthesizer: &Synthesizer) -> Option<Value> {
    if composition.spec.instance.is_empty() {
        return None;
    }
    let mut instance = Value::from(composition.spec.instance.clone());
    if let Some(api) = api_of(composition, synthesizer) {
        definition::fill(&mut instance["spec"], api);
    }
    Some(instance)
}

/// The instance that a Composition stands for, if there is one.
pub fn object(composition: &Composition) -> Option<ObjectRef> {
    crd_of(composition)?;
    Some(subject(&composition.spec.instance.clone().into(), ""))
}

/// Whether a Composition stands for the instance that kubectl would call `KIND/NAME`.
///
/// `kind` may be singular or plural, in any case, and may be followed by a dot and the group.
pub fn is_named(composition: &Composition, kind: &str, name: &str) -> bool {
    let Some((plural, group)) = crd_of(composition).and_then(|crd| crd.split_once('.')) else { return false };
    let Some(instance) = object(composition) else { return false };

    let kind = kind.to_lowercase();
    let (given_kind, given_group) = kind.split_once('.').unwrap_or((&kind, group));
    let is_its_kind = given_kind == plural || given_kind == instance.kind.kind.to_lowercase();
    is_its_kind && given_group == group && instance.name == name
}

#[cfg(test)]
mod tests {
    use super::*;

    fn composition() -> Composition {
        let metadata = json!({"name": "a", "labels": {"team": "x", "private": "y"}});
        of(&json!({"apiVersion": "a.b/v1", "kind": "Thing", "metadata": metadata}), "things.a.b", "s", None)
    }

    #[test]
    fn a_revision_replaces_the_labels_of_the_one_before_and_leaves_an_operators_alone() {
        let revision = |labels: Value| {
            let template = json!({"metadata": {"labels": labels}});
            let api = json!({"group": "a.b", "kind": "Thing", "copyLabels": ["team"], "composition": template});
            serde_json::from_value(json!({"spec": {"api": api}})).unwrap()
        };
        let mut composition = composition();
        composition.metadata.labels = Some([("operator".into(), "0".into())].into());

        conform(&mut composition, &revision(json!({"first": "1"})));
        conform(&mut composition, &revision(json!({"second": "2"})));
        assert_eq!(json!(composition.metadata.labels), json!({"operator": "0", "second": "2", "team": "x"}));
    }

    #[test]
    fn an_instance_is_named_as_kubectl_names_it() {
        for (kind, expected) in [("Thing", true), ("things", true), ("thing.a.b", true), ("things.c.d", false)] {
            assert_eq!(is_named(&composition(), kind, "a"), expected, "{kind}");
        }
        assert!(!is_named(&composition(), "thing", "other"));
    }
}
