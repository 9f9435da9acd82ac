//! Which objects a Composition reads, and whether they have changed.
//!
//! A Synthesizer declares its inputs as *refs*. A ref either chooses its own object, by name or selector, or is filled
//! by a *binding* of each Composition. A synthesis records an [`InputRevision`] for each input that it has read.

use rondo_api::{Composition, InputRevision, InputSource, KindRef, Ref, RefResource, Synthesizer, keys};
use rondo_objects::identity::{Key, digest, is_own, version_number};
use rondo_objects::json::text;
use rondo_objects::meta::{self, go_bool};
use rondo_objects::{lists, selector};
use serde_json::{Value, json};

/// The object that fills a ref, with the namespace defaulted, if anything is bound. For a selector it has no name.
pub fn bound(reference: &Ref, composition: &Composition) -> Option<Key> {
    let resource = &reference.resource;
    if resource.selector.is_some() {
        return Some(Key::new(&resource.namespace, ""));
    }

    let mut object = if resource.name.is_empty() {
        let binding = composition.spec.bindings.iter().find(|binding| binding.key == reference.key)?;
        Key::new(&binding.resource.namespace, &binding.resource.name)
    } else {
        Key::new(&resource.namespace, &resource.name)
    };
    if object.name.is_empty() {
        return None;
    }
    if object.namespace.is_empty() {
        object.namespace = composition.metadata.namespace.clone().unwrap_or_default();
    }
    Some(object)
}

/// The kind of a ref. If the ref names no version, the `apiVersion` ends in a slash, which asks for the preferred one.
pub fn kind(reference: &Ref) -> KindRef {
    let RefResource { group, version, kind, .. } = &reference.resource;
    let api_version =
        if group.is_empty() && !version.is_empty() { version.clone() } else { format!("{group}/{version}") };
    KindRef { api_version, kind: kind.clone() }
}

/// What fills a ref, in the form that a snapshot records. `object` is what [`bound`] gives.
pub fn source(reference: &Ref, object: Key) -> InputSource {
    let KindRef { api_version, kind } = kind(reference);
    let selector = reference.resource.selector.as_ref().and_then(|selector| selector::to_query(selector).ok());
    InputSource {
        api_version,
        kind,
        namespace: object.namespace,
        name: object.name,
        selector: selector.unwrap_or_default(),
    }
}

/// Why there is no input for a ref.
#[derive(Debug)]
pub enum Lack {
    /// Nothing is bound to the ref.
    Unbound,
    /// The cluster does not serve the ref's kind.
    Unserved,
    /// The bound object does not exist.
    Absent(Key),
    /// There is no cluster, and the files do not hold the bound object.
    NotGiven(Key),
}

impl Lack {
    /// A sentence for the user.
    pub fn explain(&self, reference: &Ref) -> String {
        let key = &reference.key;
        let KindRef { api_version, kind } = kind(reference);
        match self {
            Self::Unbound => format!("input {key:?} has no binding"),
            Self::Unserved => {
                let api_version = api_version.trim_matches('/');
                format!("input {key:?} is a {kind} of {api_version:?}, a kind that the cluster does not have")
            }
            Self::Absent(object) => format!("input {key:?} is {kind} {object}, which does not exist"),
            Self::NotGiven(object) => format!("input {key:?} is {kind} {object}, which is not in the files"),
        }
    }
}

/// Whether a ref leaves it to each Composition to say what fills it.
pub fn takes_a_binding(reference: &Ref) -> bool {
    reference.resource.name.is_empty() && reference.resource.selector.is_none()
}

/// A warning for each binding of a Composition that has no effect.
pub fn idle_bindings(composition: &Composition, refs: &[Ref]) -> Vec<String> {
    let mut warnings = Vec::new();
    for binding in &composition.spec.bindings {
        let why = match refs.iter().find(|reference| reference.key == binding.key) {
            Some(reference) if takes_a_binding(reference) => continue,
            Some(_) => "that ref chooses its own object",
            None => "the Synthesizer has no ref with that key",
        };
        warnings.push(format!("the binding {:?} has no effect: {why}", binding.key));
    }
    warnings
}

/// Why a binding to `object` is refused, where bindings must stay within the Composition's namespace.
///
/// A ref that names its own object is the Synthesizer's choice, and a cluster-scoped object is in no other namespace.
pub fn trespass(reference: &Ref, composition: &Composition, object: &Key) -> Option<String> {
    let is_elsewhere =
        !object.namespace.is_empty() && composition.metadata.namespace.as_ref() != Some(&object.namespace);
    if !is_elsewhere || !takes_a_binding(reference) {
        return None;
    }
    Some(format!("input {:?} is bound to {object}, and bindings to other namespaces are forbidden", reference.key))
}

/// The revision of the input `key`, from its resourceVersion and a way to read its annotations.
pub fn revision<'a>(key: &str, resource_version: &str, annotation: impl Fn(&str) -> Option<&'a str>) -> InputRevision {
    let number = |name| annotation(name).and_then(|text| text.parse().ok()).filter(|number| *number != 0);
    InputRevision {
        key: key.into(),
        resource_version: resource_version.into(),
        revision: number(keys::REVISION),
        synthesizer_generation: number(keys::SYNTHESIZER_GENERATION),
        composition_generation: number(keys::COMPOSITION_GENERATION),
        ignore_side_effects: annotation(keys::IGNORE_SIDE_EFFECTS).and_then(go_bool),
        ..Default::default()
    }
}

/// The revision of a live object, or of a list of objects, as the input `key`.
pub fn revision_of(key: &str, live: &Value) -> InputRevision {
    let revision = revision(key, &version_of(live), |name| live["metadata"]["annotations"][name].as_str());
    InputRevision { uid: text(live, "/metadata/uid").into(), ..revision }
}

fn version_of(live: &Value) -> String {
    let resource_version = |object: &Value| text(object, "/metadata/resourceVersion").to_owned();
    if let Some(items) = lists::items(live) {
        return lists::version(items, |item| outputs_version(item).unwrap_or_else(|| resource_version(item)));
    }

    // A Composition without outputs counts as any other input, since its readers can only be after its status.
    let status = &live["status"];
    let has_outputs = status["outputs"].is_object() || status["lookups"]["awaitedOutputs"].is_array();
    if has_outputs && let Some(version) = outputs_version(live) {
        return version;
    }
    resource_version(live)
}

/// For a Composition, a version that ignores all of the status but the outputs. For any other object it is `None`.
pub fn outputs_version(live: &Value) -> Option<String> {
    if !is_own(live, "Composition") {
        return None;
    }
    let metadata = ["uid", "generation", "labels", "annotations"].map(|field| &live["metadata"][field]);
    let relevant = json!([metadata, live["status"]["outputs"]]);
    Some(format!("outputs-{}", digest(&[&relevant.to_string()], 16)))
}

/// Whether changes of an input cause syntheses. The input's `ignore-side-effects` overrides the Composition's.
pub fn heeded(composition: &Composition, input: Option<&InputRevision>) -> bool {
    match input.and_then(|input| input.ignore_side_effects) {
        Some(is_ignored) => !is_ignored,
        None => meta::annotation(&composition.metadata, keys::IGNORE_SIDE_EFFECTS) != Some("true"),
    }
}

/// Whether an input has moved on. Appearing and disappearing count, and an older view of the input does not.
pub fn advanced(before: Option<&InputRevision>, now: Option<&InputRevision>) -> bool {
    let (Some(before), Some(now)) = (before, now) else { return before.is_some() != now.is_some() };
    if let (Some(before), Some(now)) = (before.revision, now.revision) {
        return now > before;
    }
    match (version_number(&before.resource_version), version_number(&now.resource_version)) {
        // A version that is no number, such as the digest of a list, has no order.
        (0, _) | (_, 0) => before.resource_version != now.resource_version,
        (before, now) => now > before,
    }
}

/// Why these inputs must not be used together, if they must not.
///
/// Inputs are in *lockstep* when all that carry a revision annotation agree on it, and none was made for an earlier
/// generation of the Synthesizer or the Composition.
pub fn out_of_lockstep(
    inputs: &[InputRevision],
    synthesizer: &Synthesizer,
    composition: &Composition,
) -> Option<String> {
    let mut revisions = inputs.iter().filter_map(|input| Some((&input.key, input.revision?)));
    if let Some((key, revision)) = revisions.next()
        && let Some((other_key, other)) = revisions.find(|(_, other)| *other != revision)
    {
        return Some(format!("input {key:?} is at revision {revision} and input {other_key:?} at revision {other}"));
    }

    for input in inputs {
        let generations = [
            ("Synthesizer", input.synthesizer_generation, meta::generation(&synthesizer.metadata)),
            ("Composition", input.composition_generation, meta::generation(&composition.metadata)),
        ];
        for (kind, made_for, present) in generations {
            if let Some(made_for) = made_for
                && made_for < present
            {
                let key = &input.key;
                return Some(format!(
                    "input {key:?} is for generation {made_for} of the {kind}, which is at {present}"
                ));
            }
        }
    }
    None
}

/// Whether two lists hold the same revisions, in any order. Eno records no UIDs, so they are not compared.
pub fn same(a: &[InputRevision], b: &[InputRevision]) -> bool {
    let without_uid = |input: &InputRevision| InputRevision { uid: String::new(), ..input.clone() };
    let is_in_b = |input: &InputRevision| {
        b.iter().any(|other| input.key == other.key && without_uid(input) == without_uid(other))
    };
    a.len() == b.len() && a.iter().all(is_in_b)
}

#[cfg(test)]
mod tests {
    use rondo_slices::fixtures::{composition, from};

    use super::*;

    #[test]
    fn an_input_advances_by_its_revision_annotation_or_else_by_its_version() {
        let version = |version: &str| json!({"resourceVersion": version});
        let annotated = |version: &str, revision: i64| json!({"resourceVersion": version, "revision": revision});
        let cases = [
            (Value::Null, Value::Null, false),
            (Value::Null, version("1"), true),
            (version("1"), Value::Null, true),
            (version("9"), version("10"), true),
            (version("10"), version("9"), false),
            (version("digest-b"), version("digest-a"), true),
            (annotated("1", 5), annotated("2", 5), false),
            (annotated("2", 5), annotated("1", 6), true),
        ];
        for (before, now, expected) in cases {
            let [old, new] = [&before, &now].map(|revision| from::<Option<InputRevision>>(revision.clone()));
            assert_eq!(advanced(old.as_ref(), new.as_ref()), expected, "{before} to {now}");
        }
    }

    #[test]
    fn a_ref_that_names_its_object_wins_over_a_binding() {
        let mut composition = composition();
        composition.spec.bindings = from(json!([{"key": "bound", "resource": {"name": "mine"}}]));
        let cases = [
            (json!({"key": "bound", "resource": {"kind": "K"}}), Some(Key::new("home", "mine"))),
            (json!({"key": "bound", "resource": {"kind": "K", "name": "fixed"}}), Some(Key::new("home", "fixed"))),
            (json!({"key": "bound", "resource": {"kind": "K", "selector": {}}}), Some(Key::new("", ""))),
            (json!({"key": "other", "resource": {"kind": "K"}}), None),
        ];
        for (reference, expected) in cases {
            assert_eq!(bound(&from(reference.clone()), &composition), expected, "{reference}");
        }
    }

    #[test]
    fn inputs_are_in_lockstep_unless_they_disagree_or_are_outdated() {
        let synthesizer = from(json!({"metadata": {"generation": 2}}));
        let cases = [
            (json!([{"revision": 1}, {}, {"revision": 1}]), true),
            (json!([{"revision": 1}, {"revision": 2}]), false),
            (json!([{"synthesizerGeneration": 1}]), false),
            (json!([{"synthesizerGeneration": 3, "compositionGeneration": 1}]), true),
        ];
        for (inputs, expected) in cases {
            let revisions: Vec<InputRevision> = from(inputs.clone());
            assert_eq!(out_of_lockstep(&revisions, &synthesizer, &composition()).is_none(), expected, "{inputs}");
        }
    }
}
