use jiff::Timestamp;
use rondo_api::{Composition, Synthesizer, SynthesizerRevision, keys};
use rondo_slices::fixtures::{composition, from};
use rondo_status::health::{Finding, record_health};
use serde_json::{Value, json};

use super::*;

fn synthesizer(generation: i64, spec: Value) -> Synthesizer {
    from(json!({"metadata": {"name": "s", "uid": "u", "generation": generation}, "spec": spec}))
}

/// Makes the revision that is called for, and returns its number.
fn record(history: &mut History, synthesizer: &Synthesizer) -> Option<i64> {
    let Upkeep::Create(revision) = upkeep::create_revision(history, synthesizer)? else { return None };
    history.insert(&revision);
    Some(revision.spec.revision)
}

#[test]
fn only_what_can_affect_the_output_makes_a_revision() {
    let mut history = History::default();
    let specs = [
        json!({"template": "a"}),
        json!({"template": "a", "rollout": {}}),
        json!({"template": "b"}),
        json!({"template": "a"}),
    ];
    let numbers =
        Vec::from_iter((1..).zip(specs).map(|(generation, spec)| record(&mut history, &synthesizer(generation, spec))));
    assert_eq!(numbers, [Some(1), None, Some(2), Some(3)]);
    assert_eq!(record(&mut history, &synthesizer(3, json!({"template": "b"}))), None, "an outdated view");
}

#[test]
fn a_number_is_never_given_to_other_content() {
    let mut history = History::default();
    let mut live = synthesizer(4, json!({"template": "a"}));
    (live.status.revision, live.status.observed_generation) = (7, 4);
    assert_eq!(record(&mut history.clone(), &live), Some(7));
    live.metadata.generation = Some(5);
    assert_eq!(record(&mut history, &live), Some(8));
}

#[test]
fn a_resolved_range_is_rendered_and_is_no_change() {
    let spec = json!({"helm": {"chart": "c", "version": "^1"}});
    let metadata = json!({"annotations": {keys::CHART_VERSION: "1.2.3"}});
    let revision: SynthesizerRevision =
        from(json!({"metadata": metadata, "spec": {"synthesizer": "s", "revision": 1, "source": spec}}));
    let mut history = History::default();
    history.insert(&revision);
    assert_eq!(history.newest(&synthesizer(2, spec)), Some(1));
    assert_eq!(json!(history.get(1).unwrap().synthesizer.spec)["helm"]["version"], "1.2.3");
}

#[test]
fn ten_are_kept_and_any_that_is_in_use() {
    let mut history = History::default();
    let mut pinned = composition();
    for number in 1..=13 {
        record(&mut history, &synthesizer(number, json!({"template": number.to_string()})));
    }
    pinned.spec.synthesizer.revision = Some(2);
    let unused = upkeep::find_unused(&history, &synthesizer(13, json!({})), &[&pinned], Timestamp::UNIX_EPOCH);
    for deletion in unused.deletions {
        let Upkeep::Delete(old) = deletion else { panic!("there is no snapshot to delete") };
        history.remove(old.spec.revision);
    }
    assert_eq!(Vec::from_iter(history.all().map(|(number, _)| number)), [2, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13]);
}

#[test]
fn a_composition_is_in_the_first_step_that_matches() {
    let step = |operator: &str, values: Value| {
        let requirement = json!({"key": "k", "operator": operator, "values": values});
        json!({"name": operator, "selector": {"matchExpressions": [requirement]}})
    };
    let policy = from(
        json!({"steps": [step("In", json!(["a"])), step("DoesNotExist", json!([])), step("NotIn", json!(["b"]))]}),
    );
    let place = |labels: Value| step_name(&policy, step_of(&policy, &from(json!({"labels": labels}))));
    assert_eq!(
        [json!({"k": "a"}), json!({}), json!({"k": "c"}), json!({"k": "b"})].map(place),
        ["In", "DoesNotExist", "NotIn", LAST_STEP]
    );
}

fn look(member: &mut Composition, check: &str, trouble: &str, generations: &str) {
    let found = Finding { trouble: trouble.into(), shown: true, generations: generations.into(), ..Finding::default() };
    record_health(member, check, "", &found, Timestamp::UNIX_EPOCH);
}

#[test]
fn health_from_before_a_turn_is_not_recorded_for_it() {
    let status = json!({"turn": {"number": 2, "revision": 5}, "currentSynthesis": {"turn": 1, "revision": 4}});
    let mut member = Composition { status: from(status), ..composition() };
    look(&mut member, "2", "", "");
    assert_eq!(member.status.health, []);
    member.status.current_synthesis = Some(from(json!({"turn": 2, "revision": 5})));
    look(&mut member, "2", "", "");
    assert!(member.status.health[0].healthy);
}

#[test]
fn only_what_falls_ill_by_itself_has_relapsed_and_that_is_remembered() {
    let mut member = composition();
    for (trouble, generations, relapse) in
        [("", "1", ""), ("scaling", "2", ""), ("", "2", ""), ("crashed", "2", "crashed"), ("", "2", "crashed")]
    {
        look(&mut member, "1", trouble, generations);
        assert_eq!(member.status.health[0].relapse, relapse);
    }
}

#[test]
fn an_undo_goes_only_to_a_revision_that_needs_no_rollout() {
    let mut history = History::default();
    for number in 1..=4 {
        record(&mut history, &synthesizer(number, json!({"template": number.to_string()})));
    }
    let undo = |revision: i64, stable: i64, request| {
        let number = i64::from(revision != stable);
        let state = json!({"revision": revision, "stableRevision": stable, "number": number, "failedRevisions": [2]});
        undo_target(&from(state), &history, request).map(|target| target.revision)
    };
    assert_eq!(undo(4, 2, UndoRequest::Back), Ok(2));
    assert_eq!(undo(4, 4, UndoRequest::Back), Ok(3));
    assert_eq!(undo(3, 3, UndoRequest::Back), Ok(1));
    assert_eq!(undo(1, 1, UndoRequest::Back), Err(UndoError::NoEarlierRevision));
    assert_eq!(undo(4, 2, UndoRequest::To(3)), Err(UndoError::NeverStable(3)));
    assert_eq!(undo(4, 2, UndoRequest::To(4)), Err(UndoError::Newest(4)));
    assert_eq!(undo(4, 2, UndoRequest::To(5)), Err(UndoError::Missing(5)));
    assert_eq!(undo(4, 4, UndoRequest::To(2)), Err(UndoError::Unconfirmed(2)));
    assert_eq!(undo(4, 4, UndoRequest::Confirmed(2)), Ok(2));
}
