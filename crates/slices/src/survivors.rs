//! Notices that a Composition without generated values has had some before.
//!
//! A Composition that is restored or made again without its Secret looks new. New values would lock it out of the data
//! that the old ones protect. So before the first values are stored, Rondo looks for a *survivor*: an object that is
//! left from an earlier life of the Composition.

use rondo_api::messages::ObjectRef;
use rondo_api::{API_VERSION, Composition, KindRef};
use rondo_manifest::marks::Owner;
use rondo_manifest::policy::Modes;
use rondo_objects::identity::{self, Key, is_container, is_kind, is_patch, is_pseudo, subject};
use rondo_objects::meta::terminating;
use rondo_objects::{kinds, meta, stateful_set};
use serde_json::Value;

use crate::codec::Content;
use crate::stored;

/// The kinds that are searched for a Composition's marks, since the list of its own kinds was lost with its status.
pub fn usual_kinds() -> Vec<KindRef> {
    vec![
        kinds::claim(),
        identity::kind("v1", "Secret"),
        identity::kind("v1", "ConfigMap"),
        identity::kind("apps/v1", "Deployment"),
        identity::kind("apps/v1", "StatefulSet"),
        identity::kind(API_VERSION, "Composition"),
    ]
}

/// The objects that would hold an output's data or secrets. They are looked up by name, since they may have no marks.
pub fn suspects(output: &[Content], composition: &Composition) -> Vec<ObjectRef> {
    let namespace = Key::of(&composition.metadata).namespace;
    let view = meta::cel_view(composition);

    let mut suspects = Vec::new();
    for content in output {
        let Ok(head) = stored::head(&content.text) else { continue };
        let object = subject(&head, &namespace);
        if !is_written(&head, &object.kind, &view) || !holds_data_or_secrets(&object.kind) {
            continue;
        }
        if kinds::is_stateful_set(&object.kind) {
            let manifest = serde_json::from_str(&content.text).unwrap_or_default();
            for name in stateful_set::first_claims(&manifest) {
                suspects.push(identity::object(&kinds::claim(), &Key::new(&object.namespace, &name)));
            }
        }
        suspects.push(object);
    }
    suspects
}

fn is_written(head: &Value, kind: &KindRef, composition: &Value) -> bool {
    !is_patch(head) && !is_pseudo(kind) && Modes::parse(head, composition).is_ok_and(|modes| !modes.hands_off())
}

fn holds_data_or_secrets(kind: &KindRef) -> bool {
    !is_container(kind) && (kinds::may_hold_data(kind) || is_kind(kind, "", "Secret"))
}

/// Whether a live suspect is a survivor. Any claim is one, since a restored claim may have lost all of its marks.
pub fn is_survivor(live: &Value, object: &ObjectRef, owner: &Owner) -> bool {
    !terminating(live) && (kinds::is_claim(&object.kind) || owner.had(live, object))
}

#[cfg(test)]
mod tests {
    use rondo_api::keys;
    use serde_json::json;

    use super::*;
    use crate::fixtures::{composition, contents};

    #[test]
    fn only_what_is_written_and_may_hold_data_or_secrets_is_a_suspect() {
        let cases = [
            ("Secret", json!({}), true),
            ("PersistentVolumeClaim", json!({}), true),
            ("Secret", json!({keys::DISABLE_RECONCILIATION: "true"}), false),
            ("Service", json!({}), false),
            ("Namespace", json!({}), false),
        ];
        for (kind, annotations, expected) in cases {
            let object =
                json!({"apiVersion": "v1", "kind": kind, "metadata": {"name": "a", "annotations": annotations}});
            let found = suspects(&contents(vec![object]), &composition());
            assert_eq!(!found.is_empty(), expected, "{kind} with {annotations}");
        }
    }
}
