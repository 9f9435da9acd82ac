//! Which revision of its Synthesizer a Composition would render, and when.

use std::rc::Rc;

use rondo_api::{Composition, RolloutPolicy, StableVersion, Synthesizer};
use rondo_objects::identity::Key;
use rondo_schedule::rollout::{
    History, LAST_STEP, Rollout, Source, WantedSnapshots, deferred_refs, revised_spec, step_name, step_of,
};

use super::{Preview, Scenario};

/// The revision that a Composition would render.
pub struct RevisionChoice {
    pub source: Source,
    /// Tells the author when the revision would arrive, or why it is not the newest.
    pub note: Option<String>,
}

impl Preview<'_> {
    pub(super) fn choose_revision(&self, composition: &Composition, synthesizer: &Synthesizer) -> RevisionChoice {
        let name = Key::of(&synthesizer.metadata).name;
        let no_history = History::default();
        let history = self.histories.get(&name).unwrap_or(&no_history);
        let synthesizer = synthesizer.clone();

        let choice = match &self.scenario {
            Scenario::Rollback(target) => {
                let source = Source::of(composition, &Rc::new(rolled_back(synthesizer, target)), history);
                return RevisionChoice { source, note: None };
            }
            Scenario::Rollout(revision) if Rollout::follows(composition) => {
                let mut pinned = composition.clone();
                pinned.spec.synthesizer.revision = Some(*revision);
                RevisionChoice { source: Source::of(&pinned, &Rc::new(synthesizer), history), note: None }
            }
            _ => after_applying(composition, self.old_synthesizers.get(&name), &Rc::new(synthesizer), history),
        };
        self.with_final_snapshots(composition, choice, history)
    }

    /// Gives a choice the deferred inputs that the Composition has once the rollout has run to its end.
    fn with_final_snapshots(
        &self,
        composition: &Composition,
        mut choice: RevisionChoice,
        history: &History,
    ) -> RevisionChoice {
        let source = &mut choice.source;
        let old = self.old_synthesizers.get(&Key::of(&source.synthesizer.metadata).name);
        let Some(state) = old.and_then(|old| old.status.rollout.as_ref()) else { return choice };

        source.snapshots =
            WantedSnapshots::under(&state.snapshots, &history.snapshots, composition, &source.synthesizer);
        for reference in deferred_refs(&source.synthesizer) {
            if self.overlay.changes_input(composition, reference) {
                source.snapshots.remove(&reference.key);
            }
        }
        choice
    }
}

/// A Synthesizer whose rollout has ended with all Compositions at `target`.
fn rolled_back(mut synthesizer: Synthesizer, target: &StableVersion) -> Synthesizer {
    if let Some(state) = &mut synthesizer.status.rollout {
        state.stable_revision = target.revision;
        state.stable_snapshots = target.snapshots.clone();
        state.ended = state.number;
        state.uneven = false;
    }
    synthesizer
}

/// What a Composition would come to render if its Synthesizer went from `old` to `new`.
fn after_applying(
    composition: &Composition,
    old: Option<&Synthesizer>,
    new: &Rc<Synthesizer>,
    history: &History,
) -> RevisionChoice {
    let makes_revision = old.is_some_and(|old| revised_spec(old) != revised_spec(new));
    let mut source = Source::of(composition, new, history);

    if let Some(pin) = composition.spec.synthesizer.revision {
        let note = makes_revision.then(|| format!("it is pinned to revision {pin}, so the new revision passes it by"));
        return RevisionChoice { source, note };
    }
    let Some(policy) = &new.spec.rollout else {
        return RevisionChoice { source, note: note_on_pending_change(composition, old) };
    };
    if makes_revision && Rollout::follows(composition) {
        let note = note_on_new_revision(composition, policy);
        return RevisionChoice { source: Source::newest(composition, new, 0), note: Some(note) };
    }

    // No new revision reaches the Composition. If the files only add `spec.rollout`, no rollout has chosen a revision
    // yet, and the Synthesizer's new generation is no reason to synthesize.
    if !source.pinned {
        source.outdated = false;
    }
    let note = note_on_kept_revision(composition, &source, new, policy);
    RevisionChoice { source, note }
}

fn note_on_pending_change(composition: &Composition, old: Option<&Synthesizer>) -> Option<String> {
    let is_behind = Source::newest(composition, &Rc::new(old?.clone()), 0).outdated;
    is_behind.then(|| {
        "it has yet to get the Synthesizer's last change, and without spec.rollout any synthesis brings that".into()
    })
}

fn note_on_new_revision(composition: &Composition, policy: &RolloutPolicy) -> String {
    let turn = describe_turn(composition, policy);
    if composition.status.current_synthesis.is_none() {
        format!("it starts with the stable revision, and gets the new revision {turn}")
    } else {
        format!("it gets the new revision {turn}")
    }
}

fn note_on_kept_revision(
    composition: &Composition,
    source: &Source,
    newest: &Synthesizer,
    policy: &RolloutPolicy,
) -> Option<String> {
    if source.pinned && source.revision != newest.status.revision {
        return Some(format!("it has revision {}, and not the newest", source.revision));
    }
    let has_deferred_input = source.synthesizer.spec.refs.iter().any(|reference| reference.defer);
    if has_deferred_input && composition.status.current_synthesis.is_some() {
        return Some(format!("a change of a deferred input reaches it {}", describe_turn(composition, policy)));
    }
    None
}

/// When a rollout reaches a Composition, as the end of a sentence.
fn describe_turn(composition: &Composition, policy: &RolloutPolicy) -> String {
    match step_name(policy, step_of(policy, &composition.metadata)) {
        LAST_STEP if policy.steps.is_empty() => "when its batch comes".into(),
        LAST_STEP => "after all steps".into(),
        name => format!("in step {name}"),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_new_composition_starts_with_the_stable_revision() {
        let policy = RolloutPolicy::default();
        let mut composition = Composition::default();
        assert_eq!(
            note_on_new_revision(&composition, &policy),
            "it starts with the stable revision, and gets the new revision when its batch comes"
        );

        composition.status.current_synthesis = Some(Default::default());
        assert_eq!(note_on_new_revision(&composition, &policy), "it gets the new revision when its batch comes");
    }
}
