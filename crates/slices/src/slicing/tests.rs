use std::collections::{BTreeMap, BTreeSet};

use proptest::prelude::*;
use rondo_api::{Live, ResourceSlice, ResourceState, keys};
use serde_json::{Value, json};

use super::build::MAX_BYTES;
use super::{Layout, slice};
use crate::codec::Unreadable;
use crate::fixtures::{Toy, composition, contents, read};
use crate::format;

fn object(kind: &str, name: &str, value: &str) -> Value {
    json!({"apiVersion": "v1", "kind": kind, "metadata": {"name": name}, "data": {"k": value}})
}

/// Text that does not compress.
fn noise(bytes: usize) -> String {
    (0..bytes / 64).map(|block| blake3::hash(&block.to_le_bytes()).to_hex().to_string()).collect()
}

/// The slices of the next synthesis, and how many of them are new.
fn next(uuid: &str, output: Vec<Value>, current: &[ResourceSlice], cipher: &Toy) -> (Vec<ResourceSlice>, usize) {
    let sliced = slice(&composition(), uuid, contents(output), current, cipher, Layout::Compact).unwrap();
    let find = |name| {
        current.iter().chain(&sliced.created).find(|slice| slice.metadata.name.as_ref() == Some(name)).unwrap().clone()
    };
    (sliced.names.iter().map(find).collect(), sliced.created.len())
}

/// Records every object as applied and every tombstone as finished, as an applier would.
fn record_as_applied(slices: &mut [ResourceSlice]) {
    for slice in slices {
        let live = Live { uid: "u".into(), mark: "m".into(), ..Default::default() };
        let state =
            |deleted| ResourceState { reconciled: true, deleted, live: Some(live.clone()), ..Default::default() };
        slice.status.resources = slice.spec.resources.iter().map(|entry| state(entry.deleted)).collect();
    }
}

fn tombstones(slices: &[ResourceSlice], cipher: &Toy) -> Vec<String> {
    read(slices, cipher)
        .into_iter()
        .filter(|stored| stored.deleted && !stored.state.deleted)
        .map(|stored| stored.object.name)
        .collect()
}

proptest! {
    #![proptest_config(ProptestConfig::with_cases(64))]

    #[test]
    fn any_history_stores_the_output_and_a_tombstone_for_all_that_may_exist(
        history in prop::collection::vec((prop::collection::btree_map(0..8u8, 0..3u8, 0..8), any::<bool>()), 1..8),
    ) {
        let cipher = Toy("k");
        let mut slices = Vec::new();
        let mut may_exist = BTreeSet::new();
        let mut since: BTreeMap<String, String> = BTreeMap::new();
        for (round, (output, applied)) in history.into_iter().enumerate() {
            let make = |(name, value): (&u8, &u8)| {
                object(["ConfigMap", "Secret"][usize::from(name % 2)], &name.to_string(), &value.to_string())
            };
            let objects: Vec<Value> = output.iter().map(make).collect();
            slices = next(&round.to_string(), objects.clone(), &slices, &cipher).0;

            let wanted: Vec<_> = read(&slices, &cipher).into_iter().filter(|stored| !stored.deleted).collect();
            let texts: BTreeSet<String> = wanted.iter().map(|stored| stored.content.clone().unwrap().text).collect();
            prop_assert_eq!(wanted.len(), objects.len());
            prop_assert_eq!(texts, objects.iter().map(Value::to_string).collect::<BTreeSet<_>>());

            let names: BTreeSet<String> = output.keys().map(u8::to_string).collect();
            prop_assert_eq!(tombstones(&slices, &cipher).into_iter().collect::<BTreeSet<_>>(), &may_exist - &names);
            for stored in &wanted {
                let fresh = rondo_objects::identity::digest(&[&round.to_string()], 8);
                prop_assert_eq!(&stored.since, since.get(&stored.object.name).unwrap_or(&fresh));
            }
            since = wanted.into_iter().map(|stored| (stored.object.name, stored.since)).collect();
            may_exist = if applied { names } else { &may_exist | &names };
            if applied {
                record_as_applied(&mut slices);
            }
        }
    }
}

proptest! {
    #![proptest_config(ProptestConfig::with_cases(12))]

    #[test]
    fn objects_of_any_size_read_back_from_slices_that_fit_and_are_the_same_when_made_again(
        history in prop::collection::vec((prop::collection::btree_map(0..4u8, 0..4usize, 0..4), any::<bool>()), 1..4),
    ) {
        let values = [String::new(), "<".repeat(60_000), "<".repeat(70_000), noise(900_000)];
        let mut slices = Vec::new();
        for (round, (output, other_key)) in history.into_iter().enumerate() {
            let cipher = Toy(if other_key { "b" } else { "a" });
            let uuid = round.to_string();
            let make = |(name, size): (&u8, &usize)| {
                object(["ConfigMap", "Secret"][usize::from(name % 2)], &name.to_string(), &values[*size])
            };
            let objects: Vec<Value> = output.iter().map(make).collect();
            let again = next(&uuid, objects.clone(), &slices, &cipher).0;
            slices = next(&uuid, objects.clone(), &slices, &cipher).0;
            prop_assert!(again == slices);
            prop_assert!(slices.iter().all(|slice| serde_json::to_vec(&slice.spec).unwrap().len() <= MAX_BYTES));
            let wanted = read(&slices, &cipher).into_iter().filter(|stored| !stored.deleted);
            let mut texts: Vec<_> = wanted.map(|stored| (stored.object.name, stored.content.unwrap().text)).collect();
            texts.sort();
            prop_assert!(texts.into_iter().map(|(_, text)| text).eq(objects.iter().map(Value::to_string)));
            record_as_applied(&mut slices);
        }
    }
}

#[test]
fn only_the_slice_that_changed_is_written() {
    let cipher = Toy("k");
    let output =
        |odd: &str| (0..2000).map(|n| object("ConfigMap", &n.to_string(), if n == 900 { odd } else { "" })).collect();
    let (mut first, _) = next("1", output("a"), &[], &cipher);
    record_as_applied(&mut first);
    assert_eq!(next("2", output("a"), &first, &cipher), (first.clone(), 0));

    let (second, written) = next("2", output("b"), &first, &cipher);
    assert_eq!((second.len(), written), (5, 1));
    let changed =
        read(&second, &cipher).into_iter().filter(|stored| stored.prior.as_ref().is_some_and(|prior| !prior.unchanged));
    assert_eq!(changed.map(|stored| stored.object.name).collect::<Vec<_>>(), ["900"]);
}

#[test]
fn large_objects_span_slices_that_the_server_accepts() {
    let cipher = Toy("k");
    let output = vec![object("Secret", "big", &noise(2 << 20)), object("ConfigMap", "quotes", &"\"<".repeat(250_000))];
    let (slices, _) = next("1", output.clone(), &[], &cipher);
    assert!(slices.len() > 2);
    assert!(slices.iter().all(|slice| serde_json::to_vec(&slice.spec).unwrap().len() <= MAX_BYTES));
    let texts: Vec<_> = read(&slices, &cipher).into_iter().map(|stored| stored.content.unwrap().text).collect();
    assert_eq!(texts, output.iter().map(Value::to_string).collect::<Vec<_>>());
    assert_eq!(next("2", output, &slices, &cipher).1, 0);
}

#[test]
fn a_lost_key_loses_no_tombstone_and_no_protection() {
    let mut guarded = object("Secret", "guarded", "x");
    let path = format!("self.metadata.annotations[\"{}\"]", keys::DISABLE_RECONCILIATION);
    guarded["metadata"]["annotations"] = json!({keys::OVERRIDES: json!([{"path": path, "value": "true"}]).to_string()});
    let (slices, _) = next("1", vec![object("Secret", "plain", "x"), guarded], &[], &Toy("old"));
    assert_eq!(read(&slices, &Toy("new"))[0].content, Err(Unreadable::Sealed("old".into())));

    let after = read(&next("2", vec![], &slices, &Toy("new")).0, &Toy("new"));
    let protection: Vec<_> = after
        .iter()
        .map(|stored| (stored.deleted, stored.head.get()["metadata"]["annotations"][keys::PRUNE].clone()))
        .collect();
    assert_eq!(protection, [(true, Value::Null), (true, "false".into())]);
}

#[test]
fn a_tombstone_follows_group_and_kind_but_not_version_spelling_or_a_patch() {
    let cipher = Toy("k");
    let named =
        |api_version: &str, name: &str| json!({"apiVersion": api_version, "kind": "Thing", "metadata": {"name": name}});
    let (first, _) =
        next("1", ["version", "group", "spelled", "patched"].map(|name| named("a.io/v1", name)).into(), &[], &cipher);
    let mut spelled = named("a.io/v1", "spelled");
    spelled["metadata"]["namespace"] = json!("home");
    let patch = json!({
        "apiVersion": "eno.azure.io/v1", "kind": "Patch", "metadata": {"name": "patched"},
        "patch": {"apiVersion": "a.io/v1", "kind": "Thing"},
    });
    let (second, _) =
        next("2", vec![named("a.io/v2", "version"), named("b.io/v1", "group"), spelled, patch], &first, &cipher);
    assert_eq!(tombstones(&second, &cipher), ["group"]);
}

#[test]
fn a_finished_tombstone_stays_only_to_protect_a_kept_object_from_its_namespace() {
    let cipher = Toy("k");
    let namespace = json!({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": "home"}});
    for (is_gone, expected) in [(false, vec!["kept"]), (true, vec![])] {
        let (first, _) = next("1", vec![namespace.clone(), object("ConfigMap", "kept", "")], &[], &cipher);
        let (mut second, _) = next("2", vec![namespace.clone()], &first, &cipher);
        record_as_applied(&mut second);
        second[0].status.resources[1].live.as_mut().unwrap().gone = is_gone;

        let (third, _) = next("3", vec![], &second, &cipher);
        let protected: Vec<String> = read(&third, &cipher)
            .into_iter()
            .filter(|stored| stored.head.get()["metadata"]["annotations"][keys::PRUNE] == "false")
            .map(|stored| stored.object.name)
            .collect();
        assert_eq!(protected, expected);
    }
}

#[test]
fn a_slice_of_a_newer_format_stops_slicing() {
    let (mut slices, _) = next("1", vec![object("ConfigMap", "a", "")], &[], &Toy("k"));
    slices[0].spec.format = format::NEWEST + 1;
    assert_eq!(
        slice(&composition(), "2", vec![], &slices, &Toy("k"), Layout::Compact).unwrap_err(),
        Unreadable::Newer(format::NEWEST + 1)
    );
}
