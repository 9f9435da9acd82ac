//! The Composition that stands behind an instance.

use std::collections::BTreeMap;

use rondo_api::messages::ObjectRef;
use rondo_api::{Api, Composition, CompositionSpec, ObjectMeta, Synthesizer, SynthesizerRef, TemplateSpec, keys};
use rondo_objects::identity::{self, Key, digest, subject, suffixed};
use rondo_objects::meta;
use serde_json::{Value, json};

use super::{defaults, definition};

/// The input under which a program sees the instance.
pub const INPUT: &str = "instance";

/// The namespace and name of an instance's Composition.
pub fn key(kind: &str, instance: &Key) -> Key {
    let name = format!("{}-{}", kind.to_lowercase(), instance.name);
    Key::new(&instance.namespace, &if name.len() > 253 { suffixed(&name, &digest(&[&name], 8), 253) } else { name })
}

/// The name of the CRD whose instance a Composition stands for.
pub fn crd_of(composition: &Composition) -> Option<&str> {
    meta::annotation(&composition.metadata, keys::INSTANCE_OF).filter(|_| !composition.spec.instance.is_empty())
}

/// The Composition for an instance, made from the `existing` one if there is one. [`conform`] adds what the API says.
pub fn of(instance: &Value, crd: &str, synthesizer: &str, existing: Option<&Composition>) -> Composition {
    let Key { namespace, name } = key(identity::text(instance, "/kind"), &Key::of_live(instance));
    let mut composition = existing.cloned().unwrap_or_else(|| Composition {
        metadata: ObjectMeta {
            name: Some(name),
            namespace: Some(namespace),
            annotations: Some([(keys::INSTANCE_OF.into(), crd.into())].into()),
            finalizers: Some(vec![keys::FINALIZER.into()]),
            ..Default::default()
        },
        ..Default::default()
    });
    let metadata =
        ["name", "namespace", "uid", "labels", "annotations"].map(|field| (field, instance["metadata"][field].clone()));
    let mut copy = json!({"apiVersion": instance["apiVersion"], "kind": instance["kind"], "metadata": Value::from_iter(metadata), "spec": {}});
    json_patch::merge(&mut copy, &json!({"metadata": {"annotations": {meta::LAST_APPLIED: null}}}));
    if instance["spec"].is_object() {
        copy["spec"] = instance["spec"].clone();
    }
    // A merge patch cannot write a null, so the copy would never be up to date.
    defaults::fill(&mut copy, &Value::Null);
    composition.spec.instance = copy.as_object().cloned().unwrap_or_default();
    let revision = composition.spec.synthesizer.revision;
    composition.spec.synthesizer = SynthesizerRef { name: synthesizer.into(), revision, label_selector: None };
    composition
}

/// A Synthesizer's API, if a Composition stands for an instance of that.
pub fn api_of<'a>(composition: &Composition, synthesizer: &'a Synthesizer) -> Option<&'a Api> {
    let field = |name| composition.spec.instance.get(name).and_then(Value::as_str).unwrap_or_default();
    let kind = identity::kind(field("apiVersion"), field("kind"));
    synthesizer.spec.api.as_ref().filter(|api| identity::is_kind(&kind, &api.group, &api.kind))
}

/// Gives an instance's Composition what a revision of its Synthesizer says. What an operator has added stays: other
/// labels and annotations, `suspend`, and a pin.
pub fn conform(composition: &mut Composition, synthesizer: &Synthesizer) {
    let Some(api) = api_of(composition, synthesizer) else { return };
    let Composition { metadata, spec, .. } = composition;
    let own = spec.instance.get("metadata").map_or(&Value::Null, |metadata| &metadata["labels"]);
    let copied = api.copy_labels.iter().filter_map(|key| Some((key.clone(), own[key].as_str()?.to_owned())));
    let labels: BTreeMap<_, _> = copied.chain(api.composition.metadata.labels.clone()).collect();
    let mut annotations = api.composition.metadata.annotations.clone();
    annotations.remove(keys::INSTANCE_OF);

    let [old_labels, old_annotations] = meta::annotation(metadata, keys::FROM_API)
        .and_then(|record| serde_json::from_str::<[Vec<String>; 2]>(record).ok())
        .unwrap_or_default();
    let record = json!([Vec::from_iter(labels.keys()), Vec::from_iter(annotations.keys())]).to_string();
    annotations.insert(keys::FROM_API.into(), record);
    for (map, old, new) in
        [(&mut metadata.labels, old_labels, labels), (&mut metadata.annotations, old_annotations, annotations)]
    {
        let kept = map.take().into_iter().flatten().filter(|(key, _)| !old.contains(key));
        *map = Some(kept.chain(new).collect()).filter(|all: &BTreeMap<_, _>| !all.is_empty());
    }
    let TemplateSpec { bindings, synthesis_env, depends_on, target, service_account_name } =
        api.composition.spec.clone();
    let target = if metadata.resource_version.is_some() { spec.target.take() } else { target };
    *spec =
        CompositionSpec { bindings, synthesis_env, depends_on, target, service_account_name, ..std::mem::take(spec) };
}

/// The instance as a function sees it, with the defaults of the revision that is rendered.
pub fn instance(composition: &Composition, synthesizer: &Synthesizer) -> Option<Value> {
    let mut instance = Value::from(Some(composition.spec.instance.clone()).filter(|copy| !copy.is_empty())?);
    api_of(composition, synthesizer).into_iter().for_each(|api| definition::fill(&mut instance["spec"], api));
    Some(instance)
}

/// The instance that a Composition stands for, if there is one.
pub fn object(composition: &Composition) -> Option<ObjectRef> {
    crd_of(composition).map(|_| subject(&composition.spec.instance.clone().into(), ""))
}

/// Whether a Composition stands for the instance that kubectl would call `KIND/NAME`.
pub fn is_named(composition: &Composition, kind: &str, name: &str) -> bool {
    let crd = crd_of(composition).and_then(|crd| crd.split_once('.'));
    let (Some(((plural, group), own)), kind) = (crd.zip(object(composition)), kind.to_lowercase()) else {
        return false;
    };
    let (word, qualifier) = kind.split_once('.').unwrap_or((&kind, group));
    own.name == name && qualifier == group && [plural, &own.kind.kind.to_lowercase()].contains(&word)
}
