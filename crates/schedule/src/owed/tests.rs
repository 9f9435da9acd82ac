use std::time::Duration;

use proptest::prelude::*;
use rondo_api::{InputRevision, Synthesizer, keys};
use rondo_objects::identity::job;
use rondo_objects::meta;
use rondo_slices::fixtures::{composition, from};
use rondo_slices::synthesized::Run;
use rondo_status::lifecycle::{self, newest};
use serde_json::json;

use super::*;

/// A Composition, its Synthesizer and its inputs `now` and `later`; the second is deferred and optional.
struct World {
    composition: Composition,
    synthesizer: Synthesizer,
    inputs: Vec<InputRevision>,
    clock: Timestamp,
    dispatches: u32,
}

impl World {
    fn new() -> Self {
        let kind = json!({"kind": "ConfigMap"});
        let refs = json!([
            {"key": "now", "resource": kind},
            {"key": "later", "resource": kind, "defer": true, "optional": true},
        ]);
        let synthesizer = from(json!({"metadata": {"uid": "s", "generation": 1}, "spec": {"refs": refs}}));
        let inputs = ["now", "later"].map(|key| inputs::revision(key, "1", |_| None)).into();
        Self { composition: composition(), synthesizer, inputs, clock: Timestamp::UNIX_EPOCH, dispatches: 0 }
    }

    fn settled() -> Self {
        let mut world = Self::new();
        world.dispatch(Trigger::Initial);
        world.finish(true);
        world
    }

    fn source(&self) -> Source {
        Source::newest(&self.composition, &self.synthesizer.clone().into(), 0)
    }

    fn owed(&self) -> Owed {
        let around = Surroundings {
            source: &self.source(),
            inputs: &self.inputs,
            missing: vec![],
            rewound: Vec::new(),
            blocked: None,
        };
        decide(&self.composition, around, self.clock).0
    }

    fn dispatch(&mut self, trigger: Trigger) {
        self.dispatches += 1;
        self.composition.status.input_revisions = self.inputs.clone();
        let source = self.source();
        dispatch(&mut self.composition, &source, trigger, &self.dispatches.to_string(), self.clock);
    }

    fn finish(&mut self, well: bool) -> bool {
        let job = job(&self.composition, &self.dispatches.to_string());
        let run = Run::default();
        if well {
            let output = lifecycle::StoredOutput::EMPTY;
            lifecycle::commit(&mut self.composition, &job, &run, output, self.clock)
        } else {
            lifecycle::fail(&mut self.composition, &job, &run, self.clock)
        }
    }

    /// Edits the Composition (0), the input `now` (1), the input `later` (2) or the Synthesizer (3).
    fn edit(&mut self, what: usize) {
        let bump = |generation: &mut Option<i64>| *generation = generation.map(|generation| generation + 1);
        match what {
            0 => bump(&mut self.composition.metadata.generation),
            1 | 2 => self.inputs[what - 1].resource_version += "0",
            _ => bump(&mut self.synthesizer.metadata.generation),
        }
    }

    fn annotate(&mut self, key: &str, value: &str) {
        self.composition.metadata.annotations.get_or_insert_default().insert(key.into(), value.into());
    }
}

proptest! {
    /// A Composition reaches the desired state and then stays there, whatever happened on the way.
    #[test]
    fn every_history_settles_on_the_latest_of_everything(history in prop::collection::vec(0..8usize, 0..18)) {
        let mut world = World::new();
        let turn = |world: &mut World| match world.owed() {
            Owed::Now(trigger) | Owed::InTurn(trigger) => world.dispatch(trigger),
            Owed::RetryAt(time) => world.clock = time,
            Owed::Nothing => {}
        };
        for event in history {
            match event {
                0..4 => world.edit(event),
                4 | 5 => turn(&mut world),
                _ => drop(world.finish(event == 6)),
            }
        }
        for _ in 0..3 {
            turn(&mut world);
            world.finish(true);
        }
        prop_assert_eq!(world.owed(), Owed::Nothing);
        prop_assert_eq!(&world.composition.status.in_flight_synthesis, &None);
        let current = world.composition.status.current_synthesis.as_ref().unwrap();
        prop_assert_eq!(Some(current.observed_composition_generation), world.composition.metadata.generation);
        prop_assert_eq!(Some(current.observed_synthesizer_generation), world.synthesizer.metadata.generation);
        prop_assert_eq!(&current.input_revisions, &world.inputs);
    }

    #[test]
    fn every_request_is_answered_by_a_later_synthesis_and_none_cuts_one_short(
        history in prop::collection::vec(0..8usize, 0..24),
    ) {
        let mut world = World::settled();
let mut unanswered = Vec::new();
        // The end gives what is left its turn.
        for (step, event) in history.into_iter().chain([6, 4, 4, 6, 4, 4, 6]).enumerate() {
            match (event, world.owed()) {
                (0 | 1, _) => world.edit(event),
                (2 | 3, before) => {
                    lifecycle::request(&mut world.composition, &step.to_string());
                    unanswered.push((step.to_string(), world.dispatches));
                    prop_assert!(running(&world.composition).is_none() || world.owed() == before);
                }
                (4 | 5, Owed::Now(trigger) | Owed::InTurn(trigger)) => world.dispatch(trigger),
                (4 | 5, Owed::RetryAt(time)) => world.clock = time,
                (4 | 5, Owed::Nothing) => {}
                _ => drop(world.finish(event == 6)),
            }
            let current = world.composition.status.current_synthesis.as_ref().unwrap();
            let number: u32 = current.uuid.parse().unwrap();
            unanswered.retain(|(id, after)| !(current.request_ids.contains(id) && number > *after));
        }
        prop_assert_eq!((unanswered, world.owed()), (vec![], Owed::Nothing));
    }

    #[test]
    fn a_replaced_synthesis_never_commits(edit in 0..2usize, well in any::<bool>()) {
        let mut world = World::settled();
        world.dispatch(Trigger::Forced);
        world.edit(edit);
        let Owed::Now(trigger) = world.owed() else { panic!("a running synthesis must be replaced") };
        world.dispatch(trigger);
        world.dispatches -= 1;
        let before = world.composition.clone();
        prop_assert!(!world.finish(well));
        prop_assert_eq!(before, world.composition);
    }
}

#[test]
fn the_most_urgent_trigger_wins() {
    let mut world = World::settled();
    let mut after = |edit| {
        world.edit(edit);
        world.owed()
    };
    assert_eq!(after(3), Owed::InTurn(Trigger::SynthesizerModified));
    assert_eq!(after(2), Owed::InTurn(Trigger::DeferredInputModified));
    assert_eq!(after(1), Owed::Now(Trigger::InputModified));
    assert_eq!(after(0), Owed::Now(Trigger::CompositionModified));
    world.annotate(keys::FORCE_RESYNTHESIS, "1");
    assert_eq!(world.owed(), Owed::Now(Trigger::Forced));
}

#[test]
fn a_deferred_change_waits_for_a_running_synthesis_and_cuts_a_backoff_short() {
    let mut world = World::settled();
    world.dispatch(Trigger::Requested);
    world.edit(3);
    assert_eq!(world.owed(), Owed::Nothing);
    world.finish(false);
    assert_eq!(world.owed(), Owed::Now(Trigger::SynthesizerModified));
}

#[test]
fn retries_count_their_attempts_and_wait_longer() {
    let mut world = World::new();
    world.dispatch(Trigger::Initial);
    let mut waits = Vec::new();
    for _ in 0..12 {
        world.finish(false);
        let Owed::RetryAt(time) = world.owed() else { panic!("a failure must back off") };
        waits.push(time.duration_since(meta::stamp(world.clock).0).unsigned_abs());
        world.clock = time;
        world.dispatch(Trigger::Retry);
    }
    assert_eq!(newest(&world.composition).unwrap().attempts, 13);
    assert!(
        waits[..8].is_sorted() && waits[0] <= Duration::from_secs(2) && waits[11] <= Duration::from_secs(300),
        "{waits:?}"
    );
}

#[test]
fn an_input_has_the_last_word_on_side_effects() {
    for (composition, input, heeded) in
        [("true", None, false), ("true", Some(false), true), ("false", Some(true), false)]
    {
        let mut world = World::settled();
        world.annotate(keys::IGNORE_SIDE_EFFECTS, composition);
        world.edit(1);
        world.inputs[0].ignore_side_effects = input;
        assert_eq!(world.owed() != Owed::Nothing, heeded);
    }
}

#[test]
fn a_ref_that_a_synthesizer_gains_takes_its_turn_in_the_rollout() {
    let mut world = World::settled();
    world.edit(3);
    world.synthesizer.spec.refs.push(from(json!({"key": "new", "resource": {"kind": "ConfigMap", "name": "shared"}})));
    world.inputs.push(inputs::revision("new", "1", |_| None));
    assert_eq!(world.owed(), Owed::InTurn(Trigger::SynthesizerModified));
}

#[test]
fn a_ref_that_a_synthesizer_points_at_another_object_takes_its_turn_in_the_rollout() {
    let mut world = World::new();
    world.synthesizer.spec.refs[0].resource.name = "named".into();
    world.inputs[0].uid = "first".into();
    world.dispatch(Trigger::Initial);
    world.finish(true);
    world.edit(3);
    world.edit(1);
    assert_eq!(world.owed(), Owed::Now(Trigger::InputModified));
    world.inputs[0].uid = "second".into();
    assert_eq!(world.owed(), Owed::InTurn(Trigger::SynthesizerModified));

    // A Composition that ignores side effects has no turn to wait for.
    world.annotate(keys::IGNORE_SIDE_EFFECTS, "true");
    world.inputs[0].ignore_side_effects = Some(false);
    assert_eq!(world.owed(), Owed::Now(Trigger::InputModified));
}

#[test]
fn a_recreated_synthesizer_is_a_change_although_its_generation_is_the_same() {
    let mut world = World::settled();
    world.synthesizer.metadata.uid = Some("another".into());
    assert_eq!(world.owed(), Owed::InTurn(Trigger::SynthesizerModified));
}
