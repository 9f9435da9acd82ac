//! Where the objects of an instance may lie: in its own namespace, in a Namespace that it has made, or where its
//! Synthesizer's `spec.writes` says.
//!
//! The synthesizer checks a whole output, and records the [`Reach`] with it. The applier checks each write again, since
//! somebody else may have made a Namespace in between. A Composition that is nested in an instance inherits its reach.

use std::collections::BTreeSet;

use rondo_api::messages::ObjectRef;
use rondo_api::{Composition, Reach, Synthesizer, WriteRule, keys};
use rondo_manifest::marks::{self, Keep, Owner, ReleasedBy};
use rondo_objects::identity::{self, Key, describe};
use rondo_objects::lookups::rule_for;
use rondo_objects::meta;
use rondo_objects::words::first_few;
use serde_json::{Value, json};

/// The most missing rules that a message lists.
const MAX_RULES: usize = 12;

/// The reach of a Composition's next synthesis, so far without its Namespaces. A bare Composition's is limited only if
/// it is nested in an instance, or if its Synthesizer has an API or lists what it writes.
pub fn of(composition: &Composition, synthesizer: &Synthesizer) -> Option<Reach> {
    let is_instance = !composition.spec.instance.is_empty();
    let has_limits = synthesizer.spec.api.is_some() || !synthesizer.spec.writes.is_empty();

    let mut reach = if is_instance {
        Reach::default()
    } else if let Some(inherited) = meta::annotation(&composition.metadata, keys::REACH) {
        // An annotation that cannot be read allows nothing.
        serde_json::from_str(inherited).unwrap_or_default()
    } else if has_limits {
        Reach::default()
    } else {
        return None;
    };
    reach.writes.extend(synthesizer.spec.writes.iter().cloned());
    Some(reach)
}

/// Passes the reach of `parent` on to a manifest, if that is a Composition or a Symphony, or has one as a hook.
pub fn pass_on(reach: &Reach, parent: &Key, manifest: &mut Value) {
    let annotations = || {
        let mut inherited = Reach { namespaces: Vec::new(), ..reach.clone() };
        inherited.parents.push(parent.to_string());
        json!({"annotations": {keys::REACH: json!(inherited).to_string()}})
    };
    if identity::is_own(manifest, "Composition") {
        json_patch::merge(manifest, &json!({"metadata": annotations()}));
    } else if identity::is_own(manifest, "Symphony")
        && let Some(Value::Array(variations)) = manifest.pointer_mut("/spec/variations")
    {
        for variation in variations {
            json_patch::merge(variation, &annotations());
        }
    } else if identity::is_hooks(&identity::subject(manifest, "").kind)
        && let Some(Value::Array(hooks)) = manifest.get_mut("objects")
    {
        for hook in hooks {
            pass_on(reach, parent, hook);
        }
    }
}

/// Whether an object may be written.
#[derive(Debug, PartialEq, Eq)]
pub enum Permission<'a> {
    /// The object may be written.
    Granted,
    /// The object is this Namespace or lies in it, and may be written if the Namespace is the Composition's own.
    IfOwn(&'a str),
    /// The object may not be written.
    Refused,
}

/// Whether a Composition of `namespace` may write an object, which has no namespace if its kind has none.
pub fn permission<'a>(reach: &Reach, namespace: &str, object: &'a ObjectRef) -> Permission<'a> {
    let is_home = object.namespace == namespace || parents(reach).any(|parent| parent.namespace == object.namespace);
    if is_home || is_listed(reach, object) {
        Permission::Granted
    } else if identity::is_namespace(&object.kind) {
        Permission::IfOwn(&object.name)
    } else if object.namespace.is_empty() {
        Permission::Refused
    } else {
        Permission::IfOwn(&object.namespace)
    }
}

/// The Compositions that this one is nested in.
fn parents(reach: &Reach) -> impl Iterator<Item = Key> {
    reach.parents.iter().filter_map(|parent| Key::parse(parent))
}

fn is_parent(reach: &Reach, composition: &Key) -> bool {
    parents(reach).any(|parent| parent == *composition)
}

/// Whether a rule of `spec.writes` covers an object.
fn is_listed(reach: &Reach, object: &ObjectRef) -> bool {
    let matches = |pattern: &str, value: &str| pattern == "*" || pattern == value;
    reach.writes.iter().any(|WriteRule { group, kind, namespace }| {
        matches(group, identity::group(&object.kind))
            && matches(kind, &object.kind.kind)
            && matches(namespace, &object.namespace)
    })
}

/// Whether a live Namespace has the marks of a Composition, or of one that it is nested in.
pub fn has_marks(reach: &Reach, owner: &Owner, live: &Value) -> bool {
    let object = identity::subject(live, "");
    owner.had(live, &object) || parents(reach).any(|key| Owner { key, ..owner.clone() }.had(live, &object))
}

/// Whether a new output may use a live Namespace as the Composition's own. Adopting a Namespace does not make it so.
pub fn counts_as_own(reach: &Reach, owner: &Owner, live: &Value) -> bool {
    if !has_marks(reach, owner, live) {
        return false;
    }
    let is_adopted = Keep::of(live).adopted || ReleasedBy::of(live).adopted;
    if !is_adopted {
        return true;
    }

    // A restore makes the Composition's own Namespace look adopted.
    let was_own = match &owner.reach {
        Some(before) => before.namespaces.iter().any(|name| live["metadata"]["name"] == *name),
        None => false,
    };
    // A parent that has adopted the Namespace was allowed to.
    let is_parents = marks::former_owner(live).is_some_and(|former| is_parent(reach, &former));
    // Somebody who may edit the Namespace has written the Composition's name on it, and nothing else.
    let is_handed_over = marks::annotation(live, keys::RELEASED_BY) == owner.key.to_string();
    was_own || is_parents || is_handed_over
}

/// Why a Composition may not share an object that `other` owns, if it may not. `other` is `None` for a Composition of
/// another cluster.
pub fn refusal_to_share(owner: &Owner, other: Option<&Key>, object: &ObjectRef) -> Option<String> {
    let reach = owner.reach.as_ref()?;
    let is_related = other.is_some_and(|other| other.namespace == owner.key.namespace || is_parent(reach, other));
    if is_related || is_listed(reach, object) {
        return None;
    }
    Some(format!("a Composition of another namespace owns it; to share it, {}", advice(std::slice::from_ref(object))))
}

/// Why an output with these objects is refused. `taken` has the Namespaces among theirs that are somebody else's.
pub fn refusal(composition: &Key, objects: &[ObjectRef], taken: &[String]) -> String {
    let mut refusal =
        format!("the output reaches beyond its namespace: {}. ", first_few(objects.iter().map(describe).collect()));
    if let Some(name) = taken.first() {
        refusal += &format!(
            "It did not make the Namespace {name}; to hand that over, annotate it with {}={composition}. ",
            keys::RELEASED_BY
        );
    }
    refusal + &format!("To allow it for every instance, {}", advice(objects))
}

/// Why the write of one object is refused.
pub fn refusal_to_write(object: &ObjectRef) -> String {
    format!("it is outside the namespaces of its instance; if that is meant, {}", advice(std::slice::from_ref(object)))
}

/// Tells the author which rules would allow these objects.
fn advice(objects: &[ObjectRef]) -> String {
    let distinct: BTreeSet<String> = objects.iter().map(rule_for).collect();
    let listed: Vec<String> = distinct.into_iter().take(MAX_RULES).collect();
    format!("add to the Synthesizer's spec.writes: {}", listed.join(", "))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn object(api_version: &str, kind: &str, namespace: &str) -> ObjectRef {
        identity::object(&identity::kind(api_version, kind), &Key::new(namespace, "x"))
    }

    fn composition(metadata: Value, spec: Value) -> Composition {
        serde_json::from_value(json!({"metadata": metadata, "spec": spec})).unwrap()
    }

    #[test]
    fn a_rule_covers_only_what_it_names() {
        let writes = json!([
            {"kind": "ConfigMap", "namespace": "shared"},
            {"group": "a.io", "kind": "*"},
            {"kind": "Secret", "namespace": "*"},
        ]);
        let reach: Reach = serde_json::from_value(json!({"writes": writes})).unwrap();
        for (api_version, kind, namespace, expected) in [
            ("v1", "Service", "own", Permission::Granted),
            ("v1", "ConfigMap", "shared", Permission::Granted),
            ("v1", "Secret", "other", Permission::Granted),
            ("a.io/v1", "Global", "", Permission::Granted),
            ("a.io/v1", "Local", "other", Permission::IfOwn("other")),
            ("b.io/v1", "ConfigMap", "shared", Permission::IfOwn("shared")),
            ("v1", "Namespace", "", Permission::IfOwn("x")),
            ("v1", "PersistentVolume", "", Permission::Refused),
        ] {
            assert_eq!(
                permission(&reach, "own", &object(api_version, kind, namespace)),
                expected,
                "{kind} in {namespace}"
            );
        }
    }

    #[test]
    fn a_nested_composition_inherits_the_reach_and_an_instance_does_not() {
        let listing = |kind: &str| serde_json::from_value(json!({"spec": {"writes": [{"kind": kind}]}})).unwrap();
        let instance = json!({"instance": {"kind": "Tenant"}});
        let bare = composition(json!({}), json!({}));
        assert_eq!(of(&bare, &Synthesizer::default()), None);
        assert_eq!(json!(of(&bare, &listing("A"))), json!({"writes": [{"kind": "A"}]}));

        let reach = of(&composition(json!({}), instance.clone()), &listing("A")).unwrap();
        let mut child = json!({"apiVersion": rondo_api::API_VERSION, "kind": "Composition", "metadata": {}});
        let mut symphony =
            json!({"apiVersion": rondo_api::API_VERSION, "kind": "Symphony", "spec": {"variations": [{}]}});
        pass_on(&reach, &Key::new("team", "tenant-a"), &mut child);
        pass_on(&reach, &Key::new("team", "tenant-a"), &mut symphony);
        assert_eq!(symphony["spec"]["variations"][0], child["metadata"]);

        let hook = json!({"apiVersion": rondo_api::API_VERSION, "kind": "Composition"});
        let mut hooks = json!({"apiVersion": "rondo.dev/v1", "kind": "Hooks", "objects": [hook]});
        pass_on(&reach, &Key::new("team", "tenant-a"), &mut hooks);
        assert_eq!(hooks["objects"][0], child);

        let inherited = of(&composition(child["metadata"].clone(), json!({})), &listing("B"));
        assert_eq!(json!(inherited), json!({"writes": [{"kind": "A"}, {"kind": "B"}], "parents": ["team/tenant-a"]}));
        let own = of(&composition(child["metadata"].clone(), instance), &listing("B"));
        assert_eq!(json!(own), json!({"writes": [{"kind": "B"}]}));
    }

    #[test]
    fn a_namespace_is_its_own_if_it_was_made_restored_or_handed_over() {
        let mut owner = Owner::of(&composition(json!({"namespace": "team", "name": "a"}), json!({})), "", "eno");
        let live = |annotations: Value| {
            let metadata = json!({"name": "x", "annotations": annotations});
            json!({"apiVersion": "v1", "kind": "Namespace", "metadata": metadata})
        };
        let adopted = live(json!({keys::OWNER: "team/a", keys::KEEP: "adopted"}));
        let reach = Reach::default();
        assert!(counts_as_own(&reach, &owner, &live(json!({keys::OWNER: "team/a"}))));
        assert!(counts_as_own(&reach, &owner, &live(json!({keys::RELEASED_BY: "team/a"}))));
        assert!(!counts_as_own(&reach, &owner, &live(json!({}))));
        assert!(!counts_as_own(&reach, &owner, &live(json!({keys::OWNER: "team/b"}))));
        assert!(!counts_as_own(&reach, &owner, &live(json!({keys::RELEASED_BY: "team/a,adopted"}))));
        assert!(!counts_as_own(&reach, &owner, &adopted));

        owner.reach = Some(Reach { namespaces: vec!["x".into()], ..Reach::default() });
        assert!(counts_as_own(&reach, &owner, &adopted));
        assert!(!counts_as_own(&reach, &owner, &live(json!({}))));
    }
}
