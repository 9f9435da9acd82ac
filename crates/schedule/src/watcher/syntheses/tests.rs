use rondo_api::messages::{REFRESHED, Receipt, SynthesizeWork};
use rondo_api::reasons;
use rondo_cluster::Update;
use rondo_objects::identity::{self, Key};
use rondo_slices::fixtures::from;
use rondo_status::dependencies;
use serde_json::{Value, json};

use crate::owed::Trigger;
use crate::watcher::testing::{Harness, Seen, composition, ready_composition, synthesizer};
use crate::watcher::tracking::ObservedMetadata;
use crate::watcher::{Duty, Event, News, Queued, Work, Write};

fn harness(spec: Value) -> Harness {
    let mut harness = Harness::with(Duty::Syntheses, Queued::default());
    harness.put_synthesizer(synthesizer(1, spec));
    harness
}

fn triggers(seen: &Seen) -> Vec<Trigger> {
    seen.writes
        .iter()
        .filter_map(|write| if let Write::Status(.., trigger) = write { *trigger } else { None })
        .collect()
}

fn syntheses(seen: &Seen) -> Vec<&SynthesizeWork> {
    seen.published.iter().filter_map(|work| if let Work::Synthesize(work) = work { Some(work) } else { None }).collect()
}

/// Has the only watch list the ConfigMap `home/config` in this version, or nothing.
fn list_config(harness: &mut Harness, version: Option<&str>) -> Seen {
    let key = Key::new("home", "config");
    let observe = |version| {
        let live = json!({"metadata": {"uid": "config", "resourceVersion": version}});
        let object = identity::object(&identity::kind("v1", "ConfigMap"), &key);
        (key.clone(), ObservedMetadata::of(&live, &object, "rondo"))
    };
    assert_eq!(harness.watches.len(), 1);
    let listed = Update::Listed(version.map(observe).into_iter().collect());
    harness.send(Event::Objects(harness.watches[0].clone(), News::Changed(listed, 10)))
}

#[test]
fn a_composition_gets_its_finalizer_before_its_first_synthesis() {
    let mut harness = harness(json!({}));
    let mut new = composition("a");
    new.metadata.finalizers = None;
    assert!(matches!(harness.put_composition(new).writes[..], [Write::AddFinalizer(_)]));

    let seen = harness.put_composition(composition("a"));
    assert_eq!(triggers(&seen), [Trigger::Initial]);
    assert_eq!(syntheses(&seen)[0].job.synthesis, harness.composition("a").status.in_flight_synthesis.unwrap().uuid);
}

#[test]
fn a_synthesis_is_published_only_once_its_dispatch_is_recorded() {
    let mut harness = harness(json!({}));
    harness.refuses = |write| matches!(write, Write::Status(..));
    let seen = harness.put_composition(composition("a"));
    assert_eq!(triggers(&seen), [Trigger::Initial]);
    assert!(seen.published.is_empty());
}

#[test]
fn a_synthesis_that_an_earlier_watcher_published_is_not_published_again() {
    let mut harness =
        Harness::with(Duty::Syntheses, Queued { syntheses: [Key::new("home", "a")].into(), ..Queued::default() });
    harness.put_synthesizer(synthesizer(1, json!({})));
    for (name, published) in [("a", 0), ("b", 1)] {
        let mut running = composition(name);
        running.status.in_flight_synthesis = Some(from(json!({"uuid": "1", "observedCompositionGeneration": 1})));
        assert_eq!(syntheses(&harness.put_composition(running)).len(), published);
    }
}

#[test]
fn a_composition_waits_for_its_input_and_follows_it() {
    let input = json!({"version": "v1", "kind": "ConfigMap", "name": "config", "namespace": "home"});
    let mut harness = harness(json!({"refs": [{"key": "config", "resource": input}]}));
    assert_eq!(triggers(&harness.put_composition(composition("a"))), []);

    list_config(&mut harness, None);
    assert_eq!(harness.composition("a").status.hold.unwrap().reason, reasons::MISSING_INPUTS);
    assert_eq!(triggers(&list_config(&mut harness, Some("1"))), [Trigger::Initial]);
    assert_eq!(triggers(&list_config(&mut harness, Some("2"))), [Trigger::InputModified]);

    harness.send(Event::Compositions(Update::Removed(composition("a").into()), 1000));
    assert_eq!(harness.watches, []);
}

#[test]
fn each_change_of_a_lookup_brings_one_refresh_after_the_last_has_ended() {
    let mut harness = harness(json!({}));
    let mut reader = ready_composition("a");
    let object = identity::object(&identity::kind("v1", "ConfigMap"), &Key::new("home", "config"));
    reader.status.lookups.objects = vec![rondo_api::LookedUp { object, version: "1".into(), ..Default::default() }];
    harness.put_composition(reader);
    assert!(list_config(&mut harness, Some("1")).published.is_empty());

    let seen = list_config(&mut harness, Some("2"));
    let refresh = syntheses(&seen)[0];
    assert_eq!(refresh.refreshes, "first");
    assert_eq!(triggers(&seen), []);
    assert!(list_config(&mut harness, Some("3")).published.is_empty());

    let receipt = |work: &SynthesizeWork| {
        Event::Receipt(Receipt { job: work.job.clone(), token: REFRESHED.into(), ..Default::default() })
    };
    let seen = harness.send(receipt(refresh));
    assert!(harness.send(receipt(syntheses(&seen)[0])).published.is_empty());
}

#[test]
fn a_deletion_is_cleared_for_the_applier_only_if_there_is_a_synthesis() {
    let mut harness = harness(json!({}));
    let [mut never_synthesized, mut ready] = [composition("a"), ready_composition("b")];
    for deleted in [&mut never_synthesized, &mut ready] {
        deleted.metadata.deletion_timestamp = Some(from(json!("1970-01-01T00:00:00Z")));
    }
    let lets_go = |seen: Seen| seen.writes.iter().any(|write| matches!(write, Write::RemoveFinalizer(..)));

    assert!(lets_go(harness.put_composition(never_synthesized)));
    assert!(!lets_go(harness.put_composition(ready)));
    assert_eq!(harness.composition("b").status.dependency_status, Some(dependencies::cleared_for_deletion()));
}
