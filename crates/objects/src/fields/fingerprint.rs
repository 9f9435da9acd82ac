//! A digest of what one manager owns, cheap enough for every watch event.

use std::collections::BTreeMap;

use serde_json::{Map, Value};

use super::entry::of_manager;
use super::set::{ITSELF, is_member};

type Node = Map<String, Value>;

/// 16 hex digits that depend on the union of the fields of `manager`, and on nothing else.
pub fn fingerprint(entries: &[Value], manager: &str) -> String {
    let sets = of_manager(entries, manager).filter_map(|entry| entry["fieldsV1"].as_object());
    let mut encoded = Vec::with_capacity(4096);
    encode_children(&sets.collect::<Vec<_>>(), &mut encoded);
    blake3::hash(&encoded).to_hex().chars().take(16).collect()
}

/// Encodes the union of `nodes` without building it.
fn encode_children(nodes: &[&Node], out: &mut Vec<u8>) {
    if let [node] = nodes {
        // The usual case needs no allocation, as maps are sorted already.
        for (step, child) in children(node) {
            encode(step, &[child], out);
        }
    } else {
        let mut union = BTreeMap::<_, Vec<_>>::new();
        for (step, child) in nodes.iter().flat_map(|node| children(node)) {
            union.entry(step).or_default().push(child);
        }
        for (step, nodes) in &union {
            encode(step, nodes, out);
        }
    }
}

fn encode(step: &str, nodes: &[&Node], out: &mut Vec<u8>) {
    // UTF-8 never uses these bytes, so two sets never share an encoding.
    const MEMBER: u8 = 0xFD;
    const NOT_MEMBER: u8 = 0xFE;
    const END: u8 = 0xFF;

    out.extend_from_slice(step.as_bytes());
    out.push(if nodes.iter().any(|node| is_member(node)) { MEMBER } else { NOT_MEMBER });
    encode_children(nodes, out);
    out.push(END);
}

fn children(node: &Node) -> impl Iterator<Item = (&str, &Node)> {
    let steps = node.iter().filter(|(step, _)| *step != ITSELF);
    steps.filter_map(|(step, child)| Some((step.as_str(), child.as_object()?)))
}

#[cfg(test)]
mod tests {
    use proptest::collection::btree_map;
    use proptest::prelude::*;
    use serde_json::json;

    use super::super::entry::build::*;
    use super::super::set::FieldSet;
    use super::*;

    #[test]
    fn only_our_own_fields_count() {
        let plain = fingerprint(&[apply("eno", data(&["a", "b"]))], "eno");
        let busy = [
            with(update("eno", data(&["b"])), "time", "2024-01-01T00:00:00Z"),
            update("kubectl", data(&["c"])),
            through("status", "eno", json!({"f:status": {}})),
            apply("eno", data(&["a", "b"])),
        ];
        assert_eq!(fingerprint(&busy, "eno"), plain);
        assert_ne!(fingerprint(&[apply("eno", data(&["a"]))], "eno"), plain);
    }

    /// Fingerprints are stored, so a new encoding would look like drift on every object.
    #[test]
    fn the_encoding_is_fixed() {
        let expected = blake3::hash(b"f:data\xFEf:a\xFD\xFF\xFF").to_hex();
        assert_eq!(fingerprint(&[apply("eno", data(&["a"]))], "eno"), expected[..16]);
        assert_eq!(fingerprint(&[], "eno"), "af1349b9f5f9a1a6");
    }

    fn entry() -> impl Strategy<Value = Value> {
        let node = Just(json!({})).prop_recursive(3, 12, 2, |inner| {
            (btree_map("f:[ab]", inner, 0..3), any::<bool>()).prop_map(|(mut node, member)| {
                if member {
                    node.insert(ITSELF.to_owned(), json!({}));
                }
                Value::from_iter(node)
            })
        });
        node.prop_map(|fields| apply("eno", fields))
    }

    proptest! {
        #[test]
        fn is_equal_exactly_for_equal_unions(a in entry(), b in entry()) {
            let union: FieldSet = [&a, &b].into_iter().map(FieldSet::of).collect();
            let both = fingerprint(&[b, a.clone()], "eno");
            prop_assert_eq!(&fingerprint(&[apply("eno", union.to_json())], "eno"), &both);
            prop_assert_eq!(FieldSet::of(&a) == union, fingerprint(&[a], "eno") == both);
        }
    }
}
