use rondo_api::messages::ObjectRef;
use rondo_api::{Live, Prior};
use rondo_objects::identity::{self, Key};
use serde_json::json;

use super::*;

const ADOPTED_ONLY: Keep = Keep { adopted: true, orphan: false };

fn owner(name: &str) -> Owner {
    let composition = serde_json::from_value(json!({"metadata": {"namespace": "home", "name": name}})).unwrap();
    Owner::of(&composition, "", "rondo")
}

fn secret(name: &str) -> ObjectRef {
    identity::object(&identity::kind("v1", "Secret"), &Key::new("home", name))
}

fn merged(mut live: Value, patch: Value) -> Value {
    json_patch::merge(&mut live, &patch);
    live
}

/// The Secret `a`, as an apply by `owner` leaves it.
fn applied_by(owner: &Owner, keep: Keep) -> Value {
    let fields = json!({"f:metadata": {"f:labels": {format!("f:{}", keys::SET): {}}}});
    let live = json!({"metadata": {"uid": "1", "managedFields": [{"manager": owner.manager, "fieldsV1": fields}]}});
    merged(live, owner.marks(&mark(&secret("a"), &[], "content"), keep))
}

fn written_by(manager: &str) -> Value {
    json!({"metadata": {"uid": "1", "managedFields": [{"manager": manager, "fieldsV1": {"f:type": {}}}]}})
}

#[test]
fn marks_count_only_on_the_object_that_they_were_made_for() {
    let us = owner("us");
    let ours = applied_by(&us, Keep::default());
    let theirs = applied_by(&owner("them"), Keep::default());
    let of_another_installation = applied_by(&Owner { manager: "other".into(), ..owner("them") }, Keep::default());
    let them = Ownership::Other(Some(Key::new("home", "them")));

    assert_eq!(us.ownership(&ours, &secret("a"), None), Ownership::Marked);
    assert_eq!(us.ownership(&theirs, &secret("a"), None), them);
    assert_eq!(us.ownership(&of_another_installation, &secret("a"), None), them);
    assert_eq!(us.ownership(&ours, &secret("copy"), None), Ownership::Free);
    assert_eq!(us.ownership(&theirs, &secret("copy"), None), Ownership::Free);
}

#[test]
fn the_objects_of_a_namesake_in_another_cluster_are_not_ours() {
    let in_cluster = |home: &str| Owner { home: home.into(), ..owner("us") };
    let live = applied_by(&in_cluster("east"), Keep::default());
    for (home, expected) in [("east", Ownership::Marked), ("", Ownership::Marked), ("west", Ownership::Free)] {
        assert_eq!(in_cluster(home).ownership(&live, &secret("a"), None), expected, "{home}");
    }
}

#[test]
fn an_unmarked_object_is_ours_only_if_a_slice_records_that_very_object() {
    let with_uid =
        |uid: &str| Prior { live: Some(Live { uid: uid.into(), ..Default::default() }), ..Default::default() };
    let recorded = Ownership::Recorded { adopted: false };
    for (manager, record, expected) in [
        ("kubectl", Some(with_uid("1")), recorded.clone()),
        ("rondo", Some(with_uid("2")), Ownership::Free),
        ("eno-reconciler", Some(Prior::default()), recorded),
        ("kubectl", Some(Prior::default()), Ownership::Free),
        ("rondo", None, Ownership::Free),
    ] {
        let ownership = owner("us").ownership(&written_by(manager), &secret("a"), record.as_ref());
        assert_eq!(ownership, expected, "{manager}, {record:?}");
    }
}

#[test]
fn a_released_object_is_not_ours_although_a_slice_still_records_it() {
    let us = owner("us");
    let live = applied_by(&us, Keep::default());
    let released = merged(live.clone(), us.release(&live, None));
    let record = Prior { live: Some(Live { uid: "1".into(), ..Default::default() }), ..Default::default() };

    assert_eq!(released["metadata"]["uid"], "1");
    assert_eq!(us.ownership(&released, &secret("a"), Some(&record)), Ownership::Free);
}

#[test]
fn an_object_that_was_released_and_taken_back_is_ours_even_if_it_loses_its_label() {
    let us = owner("us");
    let live = applied_by(&us, Keep::default());
    let released = merged(live.clone(), us.release(&live, None));
    let taken_back = merged(released, live);
    let unlabelled = merged(taken_back, json!({"metadata": {"labels": {keys::SET: null}}}));
    let record = Prior { live: Some(Live { uid: "1".into(), ..Default::default() }), ..Default::default() };

    assert_eq!(us.ownership(&unlabelled, &secret("a"), Some(&record)), Ownership::Recorded { adopted: false });
}

#[test]
fn an_object_is_adopted_if_it_is_marked_so_or_another_manager_created_it() {
    let us = owner("us");
    let recorded = Ownership::Recorded { adopted: false };
    for (live, ownership, expected) in [
        (applied_by(&us, Keep::default()), Ownership::Marked, Origin::Made),
        (applied_by(&us, ADOPTED_ONLY), Ownership::Marked, Origin::Adopted),
        (written_by("eno"), recorded.clone(), Origin::Made),
        (written_by("before-first-apply"), recorded.clone(), Origin::Made),
        (written_by("kubectl"), recorded, Origin::Adopted),
        (written_by("kubectl"), Ownership::Free, Origin::Foreign),
    ] {
        assert_eq!(us.origin(&live, &secret("a"), &ownership), expected, "{live}");
    }
}

#[test]
fn a_released_object_remembers_whether_it_was_adopted() {
    let us = owner("us");
    for (keep, written, origin) in
        [(Keep::default(), "home/us", Origin::Made), (ADOPTED_ONLY, "home/us,adopted", Origin::Foreign)]
    {
        let live = applied_by(&us, keep);
        let released = merged(live.clone(), us.release(&live, None));

        assert_eq!(released["metadata"]["annotations"], json!({keys::RELEASED_BY: written}));
        assert_eq!(ReleasedBy::of(&released), ReleasedBy { composition: Some(us.key.clone()), adopted: keep.adopted });
        assert_eq!(us.ownership(&released, &secret("a"), None), Ownership::Free);
        assert_eq!(us.origin_even_if_released(&released, &secret("a")), origin);
    }
}

#[test]
fn a_claimant_inherits_the_object() {
    let us = owner("us");
    let heir = owner("heir");
    let claim = json!({"metadata": {"annotations": {heir.claim_key(): "home/heir"}}});
    let live = merged(applied_by(&us, Keep::default()), claim);
    assert_eq!(us.claimants(&live), std::slice::from_ref(&heir.key));

    let inherited = merged(live.clone(), us.release(&live, Some(&heir.key)));
    assert_eq!(heir.ownership(&inherited, &secret("a"), None), Ownership::Marked);
    assert_eq!(us.claimants(&inherited), []);
}

#[test]
fn any_tools_way_of_protecting_an_object_counts() {
    for (field, key, value, expected) in [
        ("annotations", keys::PRUNE, "false", true),
        ("annotations", keys::PRUNE, "no", true),
        ("annotations", keys::PRUNE, "true", false),
        ("annotations", keys::PRUNE, "", false),
        ("labels", keys::PRUNE, "false", true),
        ("annotations", "helm.sh/resource-policy", " Keep", true),
        ("labels", "objectset.rio.cattle.io/prune", "false", true),
    ] {
        assert_eq!(protected(&json!({"metadata": {field: {key: value}}})), expected, "{key}={value}");
    }
}
