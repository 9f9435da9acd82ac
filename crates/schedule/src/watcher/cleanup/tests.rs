use rondo_cluster::Update;
use rondo_objects::selector::Shard;
use rondo_slices::fixtures::from;
use serde_json::json;

use crate::watcher::testing::{Harness, NAMESPACE_GRACE, SECOND, Seen, composition, ready_composition, slice};
use crate::watcher::{Duty, Event, Namespace, Queued, Write};

fn deletes_slice(seen: &Seen) -> bool {
    seen.writes.iter().any(|write| matches!(write, Write::DeleteSlice(_)))
}

fn recovers_namespace(seen: &Seen) -> bool {
    seen.writes.iter().any(|write| matches!(write, Write::RecoverNamespace(name, None) if name == "home"))
}

#[test]
fn a_slice_stays_while_it_is_current_or_awaits_its_commit() {
    let mut harness = Harness::new();
    let mut owner = ready_composition("a");
    owner.status.in_flight_synthesis = Some(from(json!({"uuid": "second", "observedCompositionGeneration": 1})));
    harness.put_composition(owner);

    assert!(!deletes_slice(&harness.put_slice(&slice("a", "a"))));
    let mut new = slice("new", "a");
    new.spec.synthesis_uuid = "second".into();
    assert!(!deletes_slice(&harness.put_slice(&new)));
    assert!(deletes_slice(&harness.put_slice(&slice("unlisted", "a"))));
}

#[test]
fn the_previous_slice_of_another_shard_stays_although_it_has_lost_its_owner_reference() {
    let shard = Shard { namespace: None, labels: "shard=one".parse().unwrap() };
    let mut harness = Harness::of_shard(shard, Duty::All, Queued::default());
    let mut owner = ready_composition("a");
    owner.status.previous_synthesis = Some(from(json!({"uuid": "before", "resourceSlices": [{"name": "old"}]})));
    harness.put_composition(owner);

    let mut old = slice("old", "a");
    old.metadata.owner_references = None;
    assert!(!deletes_slice(&harness.put_slice(&old)));
}

#[test]
fn an_old_slice_gives_the_first_reconcile_a_head_start() {
    let mut harness = Harness::new();
    let mut owner = composition("a");
    owner.status.current_synthesis = Some(from(json!({"uuid": "new", "synthesized": "1970-01-01T00:00:00Z"})));
    harness.put_composition(owner);

    assert!(!deletes_slice(&harness.put_slice(&slice("old", "a"))));
    assert!(deletes_slice(&harness.wait(SECOND * 2)));
}

#[test]
fn a_namespace_is_recovered_only_after_it_has_been_missing_for_the_whole_grace_period() {
    let mut harness = Harness::new();
    let home = || Namespace { name: "home".into(), recreated: None };
    harness.put_composition(composition("a"));
    assert!(!recovers_namespace(&harness.send(Event::Namespaces(Update::Listed(Vec::new())))));

    // The watch was only behind.
    harness.send(Event::Namespaces(Update::Applied(home())));
    assert!(!recovers_namespace(&harness.wait(NAMESPACE_GRACE)));

    assert!(!recovers_namespace(&harness.send(Event::Namespaces(Update::Removed(home())))));
    assert!(!recovers_namespace(&harness.wait(NAMESPACE_GRACE - SECOND)));
    assert!(recovers_namespace(&harness.wait(SECOND)));
}
