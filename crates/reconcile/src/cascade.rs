//! What each object in a Namespace, or of a CRD's kind, means for deleting that Namespace or CRD.

use rondo_api::keys;
use rondo_api::messages::ObjectRef;
use rondo_manifest::marks::{self, Origin, Owner, Ownership};
use rondo_objects::identity::{describe, is_kind};
use rondo_objects::kinds;
use serde_json::Value;

use crate::gate::{self, Dependent, Loss};

/// An object whose deletion deletes others with it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Container {
    /// A Namespace, which takes along the objects in it.
    Namespace,
    /// A CRD, which takes along the objects of its kind.
    Crd,
}

/// What an object means for the deletion of its [`Container`].
#[derive(Debug, PartialEq)]
pub enum Content {
    /// The object forbids the deletion.
    Dependent(Dependent),
    /// The object is data.
    Data(Loss),
    /// Somebody else has made the object, so no manifest brings it back.
    Foreign(Loss),
    /// Nothing is lost with the object.
    Harmless,
}

impl Content {
    /// Classifies an object that is not being deleted already. `live` needs to have only its metadata.
    pub fn classify(live: &Value, object: &ObjectRef, owner: &Owner, container: Container) -> Self {
        let ownership = owner.ownership(live, object, None);
        if let Some(dependent) = as_dependent(live, object, owner, &ownership) {
            return Self::Dependent(dependent);
        }
        if gate::is_disposable(live) || kinds::is_composition(&object.kind) {
            return Self::Harmless;
        }
        if kinds::is_data_itself(&object.kind, live) {
            return Self::Data(Loss::of(object, live));
        }

        // An object with an owner was made by a controller. In a Namespace that owner goes too, and is what counts.
        let is_derived = container == Container::Namespace && live["metadata"]["ownerReferences"][0].is_object();
        let is_rondos = ownership == Ownership::Marked || owner.origin_even_if_released(live, object) == Origin::Made;
        let is_kubernetes_own = kinds::is_in_every_namespace(object) || kinds::is_transient(&object.kind);
        if is_derived || is_rondos || is_kubernetes_own {
            return Self::Harmless;
        }
        Self::Foreign(Loss::of(object, live))
    }
}

/// Why an object must not go with its container, if it must not.
fn as_dependent(live: &Value, object: &ObjectRef, owner: &Owner, ownership: &Ownership) -> Option<Dependent> {
    if matches!(ownership, Ownership::Other(_)) {
        return Some(Dependent::OfAnother(describe(object), marks::annotation(live, keys::OWNER).into()));
    }
    if marks::protected(live) {
        return Some(Dependent::Protected(describe(object)));
    }
    if !owner.claimants(live).is_empty() {
        return Some(Dependent::Claimed(describe(object)));
    }
    let has_objects = kinds::is_composition(&object.kind) || is_kind(&object.kind, rondo_api::GROUP, "Symphony");
    if has_objects && *ownership == Ownership::Free {
        return Some(Dependent::HasObjects(describe(object)));
    }
    None
}

#[cfg(test)]
mod tests {
    use rondo_objects::identity::subject;
    use rondo_slices::fixtures::composition;
    use serde_json::json;

    use super::*;

    fn classified(api_version: &str, kind: &str, metadata: Value, container: Container) -> &'static str {
        let live = json!({"apiVersion": api_version, "kind": kind, "metadata": metadata});
        match Content::classify(&live, &subject(&live, "home"), &Owner::of(&composition(), "", "eno"), container) {
            Content::Dependent(_) => "dependent",
            Content::Data(_) => "data",
            Content::Foreign(_) => "foreign",
            Content::Harmless => "harmless",
        }
    }

    #[test]
    fn what_each_object_means_for_its_namespace() {
        let annotated = |key: &str, value: &str| json!({"annotations": {key: value}});
        for (api_version, kind, metadata, expected) in [
            ("v1", "ConfigMap", json!({"name": "notes"}), "foreign"),
            ("v1", "ConfigMap", json!({"name": "kube-root-ca.crt"}), "harmless"),
            ("v1", "ConfigMap", annotated(keys::RELEASED_BY, "home/c"), "harmless"),
            ("v1", "ConfigMap", annotated(keys::RELEASED_BY, "home/c,adopted"), "foreign"),
            ("v1", "ConfigMap", annotated(keys::PRUNE, "false"), "dependent"),
            ("v1", "PersistentVolumeClaim", json!({"ownerReferences": [{}]}), "data"),
            ("v1", "PersistentVolumeClaim", annotated(keys::PRUNE, "true"), "harmless"),
            (rondo_api::API_VERSION, "Composition", json!({}), "dependent"),
        ] {
            let content = classified(api_version, kind, metadata.clone(), Container::Namespace);
            assert_eq!(content, expected, "{kind} with {metadata}");
        }
    }

    #[test]
    fn an_owner_reference_makes_an_object_harmless_only_in_a_namespace() {
        for (container, expected) in [(Container::Namespace, "harmless"), (Container::Crd, "foreign")] {
            assert_eq!(classified("example.com/v1", "Widget", json!({"ownerReferences": [{}]}), container), expected);
        }
    }
}
