use rondo_api::{phases, reasons};
use rondo_cluster::Update;
use rondo_slices::fixtures::from;
use serde_json::{Value, json};

use crate::watcher::testing::{COOLDOWN, Harness, SECOND, composition, ready_composition, synthesizer};
use crate::watcher::{Duty, Event, Queued, Work, Write};

const NAMES: [&str; 4] = ["a", "b", "c", "d"];

/// Four ready Compositions with the first revision of a Synthesizer.
fn fleet(spec: Value) -> Harness {
    let mut harness = Harness::with(Duty::Syntheses, Queued::default());
    harness.put_synthesizer(synthesizer(1, spec));
    for name in NAMES {
        harness.put_composition(ready_composition(name));
    }
    harness.wait(SECOND);
    harness
}

fn in_flight(harness: &Harness) -> Vec<&'static str> {
    NAMES.into_iter().filter(|name| harness.composition(name).status.in_flight_synthesis.is_some()).collect()
}

fn commit_and_become_ready(harness: &mut Harness, name: &str) {
    let mut composition = harness.composition(name);
    let mut synthesis = composition.status.in_flight_synthesis.take().unwrap();
    synthesis.ready = Some(from(json!("1970-01-01T00:00:00Z")));
    composition.status.current_synthesis = Some(synthesis);
    harness.put_composition(composition);
}

#[test]
fn without_a_policy_a_batch_follows_when_the_last_is_ready_again_and_the_cooldown_has_passed() {
    let mut harness = fleet(json!({"template": "old"}));
    harness.edit_synthesizer(json!({"template": "new"}));
    let first = in_flight(&harness);
    assert_eq!(first.len(), 1);

    harness.wait(COOLDOWN);
    assert_eq!(in_flight(&harness), first);
    assert_eq!(harness.synthesizer("s").status.phase, phases::PAUSED);

    commit_and_become_ready(&mut harness, first[0]);
    let second = in_flight(&harness);
    assert_eq!(second.len(), 2);
    for name in second {
        commit_and_become_ready(&mut harness, name);
    }
    assert_eq!(in_flight(&harness).len(), 0);
    harness.wait(COOLDOWN);
    assert_eq!(in_flight(&harness).len(), 1);
}

#[test]
fn with_a_policy_a_new_revision_gets_one_preflight_and_reaches_nobody_before_that_reports() {
    let mut harness = fleet(json!({"template": "old", "rollout": {}}));
    let mut published = harness.edit_synthesizer(json!({"template": "new", "rollout": {}})).published;
    for _ in 0..3 {
        published.extend(harness.wait(COOLDOWN).published);
    }

    assert!(matches!(&published[..], [Work::Synthesize(work)] if work.preflight == 1));
    assert_eq!(in_flight(&harness).len(), 0);
    let state = harness.synthesizer("s").status.rollout.unwrap();
    assert_eq!((state.stable_revision, state.revision), (1, 2));
}

#[test]
fn while_revisions_are_refused_only_a_composition_that_needs_one_is_held_up() {
    let mut harness = Harness::with(Duty::Syntheses, Queued::default());
    harness.refuses = |write| matches!(write, Write::Upkeep(_));
    harness.put_synthesizer(synthesizer(1, json!({})));
    let mut pinned = composition("pinned");
    pinned.spec.synthesizer.revision = Some(1);
    harness.put_composition(pinned);
    harness.put_composition(composition("free"));

    assert!(harness.composition("free").status.in_flight_synthesis.is_some());
    assert_eq!(harness.composition("pinned").status.hold.unwrap().reason, reasons::MISSING_REVISION);

    harness.refuses = |_| false;
    harness.wait(SECOND * 10);
    assert_eq!(harness.composition("pinned").status.in_flight_synthesis.unwrap().revision, 1);
}

#[test]
fn the_revisions_of_a_deleted_synthesizer_go_when_nothing_uses_them() {
    let mut harness = fleet(json!({"template": "old"}));
    harness.send(Event::Synthesizers(Update::Removed(harness.synthesizer("s").into())));
    assert_eq!(harness.revisions(), [1]);

    harness.send(Event::Compositions(Update::Listed(Vec::new()), 1000));
    harness.wait(SECOND * 10);
    assert_eq!(harness.revisions().len(), 0);
}

#[test]
fn a_synthesizer_is_looked_at_again_when_its_last_composition_has_left() {
    let mut harness = fleet(json!({"template": "old"}));
    for name in NAMES {
        let mut deleted = harness.composition(name);
        deleted.metadata.deletion_timestamp = Some(from(json!("1970-01-01T00:00:00Z")));
        harness.put_composition(deleted);
    }
    harness.edit_synthesizer(json!({"template": "new"}));

    harness.send(Event::Compositions(Update::Listed(Vec::new()), 1000));
    assert_eq!(harness.synthesizer("s").status.revision, 2);
}
