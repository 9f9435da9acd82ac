//! The signs that a Composition which has no generated values has had some before.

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

/// The kinds that are searched for a Composition's marks. Which kinds it had went with its status.
pub fn usual_kinds() -> Vec<KindRef> {
    let others = [
        ("v1", "Secret"),
        ("v1", "ConfigMap"),
        ("apps/v1", "Deployment"),
        ("apps/v1", "StatefulSet"),
        (API_VERSION, "Composition"),
    ];
    [kinds::claim()].into_iter().chain(others.map(|(api_version, kind)| identity::kind(api_version, kind))).collect()
}

/// The objects that would hold an output's data or secrets, which may exist without marks.
pub fn suspects(output: &[Content], composition: &Composition) -> Vec<ObjectRef> {
    let (namespace, view) = (Key::of(&composition.metadata).namespace, meta::cel_view(composition));
    let mut suspects = Vec::new();
    for content in output {
        let Ok(head) = stored::head(&content.text) else { continue };
        let object = subject(&head, &namespace);
        let kind = &object.kind;
        let is_written =
            !is_patch(&head) && !is_pseudo(kind) && Modes::parse(&head, &view).is_ok_and(|modes| !modes.hands_off());
        if !is_written || is_container(kind) || !(kinds::may_hold_data(kind) || is_kind(kind, "", "Secret")) {
            continue;
        }
        if kinds::is_stateful_set(kind) {
            let manifest = serde_json::from_str(&content.text).unwrap_or_default();
            let claim = |name: String| identity::object(&kinds::claim(), &Key::new(&object.namespace, &name));
            suspects.extend(stateful_set::first_claims(&manifest).map(claim));
        }
        suspects.push(object);
    }
    suspects
}

/// Whether a suspect that exists is such a sign. Any claim is, since a restored one may have lost all of its marks.
pub fn is_survivor(live: &Value, object: &ObjectRef, owner: &Owner) -> bool {
    !terminating(live) && (kinds::is_claim(&object.kind) || owner.had(live, object))
}
