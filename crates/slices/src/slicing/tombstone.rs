//! Makes the tombstone of an object that has left the output.

use rondo_api::messages::ObjectRef;
use rondo_api::{Prior, keys};
use rondo_manifest::policy::Modes;
use rondo_manifest::stub;
use serde_json::{Value, json};

use super::next::NextObject;
use crate::codec::{self, Content};
use crate::stored::Stored;

/// What a tombstone asks of the applier.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Removal {
    /// Delete or release the object, as its last manifest's annotations say.
    AsAnnotated,
    /// Take Rondo's marks off the object, and never delete it.
    ReleaseOnly,
}

/// How much of the last manifest a tombstone keeps.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Detail {
    /// Only the identity, and the annotations that govern deletion.
    Stub,
    /// All of it. Under `--resource-filter`, the filters read the manifest to tell whose part the object is.
    WholeManifest,
}

/// The tombstone of `old`, which is the stored object at `index`. `among` is its [`rondo_api::Manifest::among`].
pub(super) fn tombstone(index: usize, old: &Stored, among: i64, removal: Removal, detail: Detail) -> NextObject {
    let is_stored_already = old.deleted && old.content.is_ok();
    NextObject {
        content: content(old, removal, detail),
        deleted: true,
        since: String::new(),
        among,
        prior: old.applied().map(|prior| Prior { unchanged: false, ..prior }),
        hooks: None,
        awaits_a_value: false,
        stored_as: is_stored_already.then_some(index),
    }
}

fn content(old: &Stored, removal: Removal, detail: Detail) -> Content {
    let keeps_overrides = removal == Removal::AsAnnotated && codec::guards_deletion(&old.head.get());
    let mut manifest = match removal {
        Removal::AsAnnotated if keeps_overrides => stub::with_overrides(&old.head.get()),
        Removal::AsAnnotated => stub::minimal(&old.head.get()),
        Removal::ReleaseOnly => protected_stub(&old.object),
    };
    // This annotation is the only protection that Eno understands, should it ever read the slice.
    if !keeps_overrides && forbids_deletion(&manifest) {
        let annotations = json!({keys::DISABLE_RECONCILIATION: "true"});
        json_patch::merge(&mut manifest, &json!({"metadata": {"annotations": annotations}}));
    }

    // Overrides and whole manifests may hold secret values, so such a tombstone stays as sealed as its manifest was.
    let may_hold_secrets = keeps_overrides || detail == Detail::WholeManifest;
    match &old.content {
        Ok(last) if may_hold_secrets => {
            if detail == Detail::WholeManifest {
                manifest = laid_over(&last.text, manifest);
            }
            Content { text: manifest.to_string(), sealed: last.sealed, secrets: last.secrets.clone() }
        }
        _ => Content { text: manifest.to_string(), ..Content::default() },
    }
}

fn protected_stub(object: &ObjectRef) -> Value {
    json!({
        "apiVersion": object.kind.api_version,
        "kind": object.kind.kind,
        "metadata": {"name": object.name, "namespace": object.namespace, "annotations": {keys::PRUNE: "false"}},
    })
}

fn forbids_deletion(stub: &Value) -> bool {
    Modes::for_removal(stub, &Value::Null).is_ok_and(|modes| !modes.prune || modes.hands_off())
}

/// The last manifest with the stub laid over it, and without what would make it act as a Patch or run overrides.
fn laid_over(last_manifest: &str, stub: Value) -> Value {
    let Ok(mut whole) = serde_json::from_str::<Value>(last_manifest) else { return stub };
    json_patch::merge(&mut whole, &json!({"patch": null, "metadata": {"annotations": {keys::OVERRIDES: null}}}));
    json_patch::merge(&mut whole, &stub);
    whole
}
