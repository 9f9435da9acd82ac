//! Which revision a Composition would be made from, and when.

use std::rc::Rc;

use rondo_api::{Composition, Synthesizer};
use rondo_schedule::rollout::{History, LAST_STEP, Rollout, Source, revised_spec, step_name, step_of};

/// What a Composition would come to render if its Synthesizer went from `old` to `new`, and a note on when.
pub fn foresee(
    composition: &Composition,
    old: Option<&Synthesizer>,
    new: &Synthesizer,
    history: &History,
) -> (Source, Option<String>) {
    let (shared, is_new) = (Rc::new(new.clone()), composition.status.current_synthesis.is_none());
    let changed = old.is_some_and(|old| revised_spec(old) != revised_spec(new));
    let source = Source::of(composition, &shared, history);
    let step = |policy| match step_name(policy, step_of(policy, &composition.metadata)) {
        LAST_STEP if policy.steps.is_empty() => "when its batch comes".into(),
        LAST_STEP => "after all steps".into(),
        name => format!("in step {name}"),
    };
    match (&new.spec.rollout, composition.spec.synthesizer.revision) {
        (_, Some(pin)) => {
            (source, changed.then(|| format!("it is pinned to revision {pin}, so the new revision passes it by")))
        }
        (Some(policy), _) if changed && Rollout::follows(composition) => {
            let first = if is_new { "it starts with the stable revision, and " } else { "it " };
            (Source::newest(composition, &shared, 0), Some(format!("{first}gets the new revision {}", step(policy))))
        }
        (Some(policy), _) => {
            let defers = source.synthesizer.spec.refs.iter().any(|reference| reference.defer) && !is_new;
            let behind = source.pinned && source.revision != new.status.revision;
            let note = behind.then(|| format!("it has revision {}, and not the newest", source.revision));
            // Only `spec.rollout` itself is new.
            let outdated = source.outdated && source.pinned;
            (
                Source { outdated, ..source },
                note.or_else(|| defers.then(|| format!("a change of a deferred input reaches it {}", step(policy)))),
            )
        }
        (None, None) => {
            let behind = old.is_some_and(|old| Source::newest(composition, &Rc::new(old.clone()), 0).outdated);
            let note =
                "it has yet to get the Synthesizer's last change, and without spec.rollout any synthesis brings that";
            (source, behind.then(|| note.into()))
        }
    }
}
