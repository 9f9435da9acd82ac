//! How the content of a deferred input is stored in an InputSnapshot.

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use rondo_api::{InputSource, SnapshotSpec};
use rondo_objects::{lists, meta};
use serde_json::Value;

use crate::codec::{Cipher, MAX_UNPACKED, Unreadable, damaged, pack, unpack};

/// The metadata that a restore, or a write that changes nothing else, gives new values.
const VOLATILE_METADATA: [&str; 5] = ["uid", "resourceVersion", "generation", "creationTimestamp", "managedFields"];

/// Whether the snapshots of an input are sealed.
pub fn is_sealed(input: &InputSource) -> bool {
    input.kind == "Secret" && matches!(input.api_version.as_str(), "v1" | "/")
}

/// Binds sealed content to its snapshot, so that it does not open in another. It has no UID, and so survives a restore.
fn context(spec: &SnapshotSpec) -> String {
    let InputSource { namespace, name, selector, .. } = &spec.input;
    format!("snapshot/1/{}/{}/{namespace}/{name}/{selector}", spec.synthesizer, spec.number)
}

/// Stores an input in a snapshot. The input is null if it does not exist.
pub fn encode(spec: &mut SnapshotSpec, input: &Value, cipher: &dyn Cipher) -> Result<(), Unreadable> {
    let mut bytes = pack(input.to_string().as_bytes())?;
    if is_sealed(&spec.input) {
        (spec.key_id, bytes) = cipher.seal(&context(spec), &bytes);
    }
    spec.content = BASE64_STANDARD.encode(bytes);
    Ok(())
}

/// The input that a snapshot stores; null if it did not exist.
pub fn decode(spec: &SnapshotSpec, cipher: &dyn Cipher) -> Result<Value, Unreadable> {
    let mut bytes = BASE64_STANDARD.decode(&spec.content).map_err(damaged)?;
    if is_sealed(&spec.input) {
        let opened = cipher.open(&spec.key_id, &context(spec), &bytes);
        bytes = opened.ok_or_else(|| Unreadable::Sealed(spec.key_id.clone()))?;
    }
    let mut allowance = MAX_UNPACKED;
    serde_json::from_slice(&unpack(&bytes, &mut allowance)?).map_err(damaged)
}

/// An input without what can change while it stays the same to its readers.
pub fn substance(mut input: Value) -> Value {
    if lists::items(&input).is_some() {
        input["items"] = lists::each(&input).iter().cloned().map(substance).collect();
    } else if let Some(Value::Object(metadata)) = input.get_mut("metadata") {
        metadata.retain(|field, _| !VOLATILE_METADATA.contains(&field.as_str()));
        rondo_manifest::marks::strip_keys(metadata, |key| key == meta::LAST_APPLIED);
    }
    input
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::fixtures::from;
    use crate::keys::Keys;

    fn stored(kind: &str, keys: &Keys) -> SnapshotSpec {
        let mut spec = from(json!({"synthesizer": "s", "number": 1, "input": {"apiVersion": "v1", "kind": kind}}));
        encode(&mut spec, &json!({"data": {"k": "v"}}), keys).unwrap();
        spec
    }

    #[test]
    fn only_a_secret_needs_its_key_and_opens_in_no_other_snapshot() {
        let keys = Keys::new(&[1; 32], []).unwrap();
        let other_keys = Keys::new(&[2; 32], []).unwrap();
        assert_eq!(decode(&stored("ConfigMap", &keys), &other_keys).unwrap()["data"]["k"], "v");

        let secret = stored("Secret", &keys);
        assert_eq!(decode(&secret, &keys).unwrap()["data"]["k"], "v");
        assert!(matches!(decode(&secret, &other_keys), Err(Unreadable::Sealed(_))));
        assert!(matches!(decode(&SnapshotSpec { number: 2, ..secret }, &keys), Err(Unreadable::Sealed(_))));
    }

    #[test]
    fn a_restored_input_has_the_same_substance_and_a_relabelled_one_has_not() {
        let list = |metadata: Value| json!({"apiVersion": "v1", "kind": "List", "items": [{"metadata": metadata}]});
        let original = substance(list(json!({"name": "a", "uid": "1", "resourceVersion": "7"})));
        let restored = json!({"name": "a", "uid": "2", "annotations": {meta::LAST_APPLIED: "{}"}});
        assert_eq!(substance(list(restored)), original);
        assert_ne!(substance(list(json!({"name": "a", "labels": {"k": "v"}}))), original);
    }
}
