//! Which objects a Composition reads, and whether they have changed.

use rondo_api::{Binding, Composition, InputRevision, KindRef, Ref, RefResource, Synthesizer, keys};
use rondo_objects::identity::{Key, digest, is_own, text, version_number};
use rondo_objects::lists;
use rondo_objects::meta::{self, go_bool};
use serde_json::{Value, json};

/// The object that fills a ref, with the namespace defaulted, if anything is bound. For a selector it has no name.
pub fn bound(reference: &Ref, composition: &Composition) -> Option<Key> {
    if reference.resource.selector.is_some() {
        return Some(Key::new(&reference.resource.namespace, ""));
    }
    let (namespace, name) = if reference.resource.name.is_empty() {
        let binding = composition.spec.bindings.iter().find(|binding| binding.key == reference.key)?;
        (&binding.resource.namespace, &binding.resource.name)
    } else {
        (&reference.resource.namespace, &reference.resource.name)
    };
    let own = composition.metadata.namespace.as_deref().unwrap_or_default();
    (!name.is_empty()).then(|| Key::new(if namespace.is_empty() { own } else { namespace }, name))
}

/// The kind of a ref. With no version its `apiVersion` ends in a slash, which asks for the preferred one.
pub fn kind(reference: &Ref) -> KindRef {
    let RefResource { group, version, kind, .. } = &reference.resource;
    let api_version =
        if group.is_empty() && !version.is_empty() { version.clone() } else { format!("{group}/{version}") };
    KindRef { api_version, kind: kind.clone() }
}

/// Why there is no input for a ref.
#[derive(Debug)]
pub enum Lack {
    /// Nothing is bound to it.
    Unbound,
    /// The cluster has no such kind.
    Unserved,
    /// The bound object does not exist.
    Absent(Key),
    /// There is no cluster, and the files do not hold the bound object.
    NotGiven(Key),
}

impl Lack {
    /// The lack in a sentence.
    pub fn explain(&self, reference: &Ref) -> String {
        let (key, kind) = (&reference.key, kind(reference));
        match self {
            Self::Unbound => format!("input {key:?} has no binding"),
            Self::Unserved => format!(
                "input {key:?} is a {} of {:?}, a kind that the cluster does not have",
                kind.kind,
                kind.api_version.trim_matches('/')
            ),
            Self::Absent(object) => format!("input {key:?} is {} {object}, which does not exist", kind.kind),
            Self::NotGiven(object) => format!("input {key:?} is {} {object}, which is not in the files", kind.kind),
        }
    }
}

/// Whether each Composition says what fills a ref.
pub fn takes_a_binding(reference: &Ref) -> bool {
    reference.resource.name.is_empty() && reference.resource.selector.is_none()
}

/// A sentence for each binding of a Composition that has no effect.
pub fn idle_bindings(composition: &Composition, refs: &[Ref]) -> Vec<String> {
    let explain = |binding: &Binding| match refs.iter().find(|reference| reference.key == binding.key) {
        None => Some(format!("the binding {:?} has no effect: the Synthesizer has no ref with that key", binding.key)),
        Some(reference) if takes_a_binding(reference) => None,
        Some(_) => Some(format!("the binding {:?} has no effect: that ref chooses its own object", binding.key)),
    };
    composition.spec.bindings.iter().filter_map(explain).collect()
}

/// Why a Composition's own binding is refused where bindings must stay in its namespace.
///
/// Refs that name their object are the Synthesizer's choice, and cluster-scoped objects are in no other namespace.
pub fn trespass(reference: &Ref, composition: &Composition, object: &Key) -> Option<String> {
    let elsewhere = !object.namespace.is_empty() && composition.metadata.namespace.as_ref() != Some(&object.namespace);
    (elsewhere && takes_a_binding(reference)).then(|| {
        format!("input {:?} is bound to {object}, and bindings to other namespaces are forbidden", reference.key)
    })
}

/// The revision of an input, from its resourceVersion and annotations.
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

/// The revision of a live object, or of a list of them, as the input `key`.
pub fn revision_of(key: &str, live: &Value) -> InputRevision {
    let revision = revision(key, &version_of(live), |name| live["metadata"]["annotations"][name].as_str());
    InputRevision { uid: text(live, "/metadata/uid").into(), ..revision }
}

fn version_of(live: &Value) -> String {
    let status = &live["status"];
    let has_outputs = status["outputs"].is_object() || status["lookups"]["awaitedOutputs"].is_array();
    let plain = |live: &Value| text(live, "/metadata/resourceVersion").to_owned();
    match lists::items(live) {
        Some(items) => lists::version(items, |item| outputs_version(item).unwrap_or_else(|| plain(item))),
        // One without outputs counts as any other input, since its readers can only be after its status.
        None => outputs_version(live).filter(|_| has_outputs).unwrap_or_else(|| plain(live)),
    }
}

/// For a Composition, a version that leaves out all of its status but the outputs.
pub fn outputs_version(live: &Value) -> Option<String> {
    let fields = || ["uid", "generation", "labels", "annotations"].map(|field| &live["metadata"][field]);
    is_own(live, "Composition")
        .then(|| format!("outputs-{}", digest(&[&json!([fields(), live["status"]["outputs"]]).to_string()], 16)))
}

/// Whether changes of an input cause syntheses.
pub fn heeded(composition: &Composition, input: Option<&InputRevision>) -> bool {
    let by_default = meta::annotation(&composition.metadata, keys::IGNORE_SIDE_EFFECTS) == Some("true");
    !input.and_then(|input| input.ignore_side_effects).unwrap_or(by_default)
}

/// Whether an input has moved on. Appearing and disappearing count; an older view of it does not.
pub fn advanced(before: Option<&InputRevision>, now: Option<&InputRevision>) -> bool {
    let (Some(before), Some(now)) = (before, now) else { return before.is_some() != now.is_some() };
    if let (Some(before), Some(now)) = (before.revision, now.revision) {
        return now > before;
    }
    match (version_number(&before.resource_version), version_number(&now.resource_version)) {
        (0, _) | (_, 0) => before.resource_version != now.resource_version,
        (before, now) => now > before,
    }
}

/// Why these inputs must not be used together, if they must not.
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
    inputs.iter().find_map(|input| {
        let behind = |kind: &str, made_for: Option<i64>, present: i64| {
            let made_for = made_for.filter(|generation| *generation < present)?;
            Some(format!("input {:?} is for generation {made_for} of the {kind}, which is at {present}", input.key))
        };
        behind("Synthesizer", input.synthesizer_generation, meta::generation(&synthesizer.metadata))
            .or_else(|| behind("Composition", input.composition_generation, meta::generation(&composition.metadata)))
    })
}

/// Whether two lists hold the same revisions, in any order. Eno records no UIDs, so they are not compared.
pub fn same(a: &[InputRevision], b: &[InputRevision]) -> bool {
    let bare = |input: &InputRevision| InputRevision { uid: String::new(), ..input.clone() };
    a.len() == b.len() && a.iter().all(|one| b.iter().any(|other| one.key == other.key && bare(one) == bare(other)))
}
