//! Histories of rollouts: the watchers of two shards take revisions through five Compositions that have no objects.
//!
//! A revision is good, leaves its Compositions unhealthy, or cannot be rendered for one of them. The rules go by that,
//! and by what was really committed.

mod cluster;
mod shards;

use proptest::prelude::*;
use rondo_api::{keys, phases};
use serde_json::json;

use self::cluster::{Cluster, MEMBERS, Quality};

#[derive(Clone, Debug)]
enum Action {
    Publish(Quality),
    /// Of the input that is not deferred, or of the one that is.
    EditInput(bool),
    EditSpec(usize),
    Approve,
    Pause,
    Resume,
    Undo,
    RestartWatcher(usize),
    EraseBus,
    /// Timers run until none is left.
    Wait,
}

fn action() -> impl Strategy<Value = Action> {
    prop_oneof![
        5 => prop::sample::select(&[Quality::Good, Quality::Unhealthy, Quality::Unrenderable][..]).prop_map(Action::Publish),
        3 => any::<bool>().prop_map(Action::EditInput),
        1 => (0..MEMBERS.len()).prop_map(Action::EditSpec),
        3 => Just(Action::Approve),
        1 => Just(Action::Pause),
        2 => Just(Action::Resume),
        1 => Just(Action::Undo),
        1 => (0..2usize).prop_map(Action::RestartWatcher),
        1 => Just(Action::EraseBus),
        3 => Just(Action::Wait),
    ]
}

impl Cluster {
    fn act(&mut self, action: Action) {
        let state = self.synthesizer.status.rollout.clone().unwrap();
        let note = |annotations| json!({"metadata": {"annotations": annotations}});
        match action {
            Action::Publish(quality) => self.publish(quality),
            Action::EditInput(deferred) => self.edit_input(deferred),
            Action::EditSpec(member) => {
                _ = self.update(MEMBERS[member].0, |one| {
                    one.metadata.generation.as_mut().map(|generation| *generation += 1).is_some()
                })
            }
            Action::Approve => {
                self.approved.insert(state.revision);
                self.patch(&note(json!({keys::APPROVE: format!("{}/production", state.id)})));
            }
            Action::Pause => self.patch(&note(json!({keys::PAUSE: "true"}))),
            Action::Resume => self.patch(&note(json!({keys::PAUSE: null, keys::RESUME: state.id}))),
            Action::Undo => self.patch(&note(json!({keys::UNDO: format!("{}/1", state.id)}))),
            Action::RestartWatcher(shard) => self.shards[shard] = self.start_watcher(shard),
            Action::EraseBus => self.bus.clear(),
            Action::Wait => self.come_to_rest(),
        }
    }

    /// Lets the rollout end, with every approval that it asks for.
    fn finish(&mut self) -> &str {
        self.come_to_rest();
        for _ in 0..3 {
            if self.synthesizer.status.phase == phases::AWAITING_APPROVAL {
                self.act(Action::Approve);
                self.come_to_rest();
            }
        }
        &self.synthesizer.status.phase
    }
}

proptest! {
    #![proptest_config(crate::config(4, 300))]
    #[test]
    fn no_composition_gets_a_revision_before_its_turn_and_a_good_one_reaches_all(
        rolls_back in any::<bool>(),
        history in prop::collection::vec((action(), prop::collection::vec(any::<u8>(), 0..150)), 0..9),
    ) {
        let mut cluster = Cluster::new(rolls_back);
        for (action, dice) in history {
            cluster.act(action);
            dice.into_iter().for_each(|die| cluster.random_move(die));
        }
        cluster.patch(&json!({"metadata": {"annotations": {keys::PAUSE: null}}}));
        if cluster.finish() == phases::ROLLED_BACK {
            let stable = cluster.synthesizer.status.rollout.as_ref().unwrap().stable_revision;
            prop_assert_eq!(cluster.quality(stable), Quality::Good);
            cluster.check_all_have(stable);
        }
        cluster.publish(Quality::Good);
        prop_assert_eq!(cluster.finish(), phases::COMPLETE);
        cluster.check_all_have(cluster.revisions.len() as i64);
    }
}
