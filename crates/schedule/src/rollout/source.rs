//! Which revision of its Synthesizer a Composition's next synthesis renders.

use std::rc::Rc;

use rondo_api::{Cause, Composition, Severity, Synthesis, Synthesizer, reasons};
use rondo_objects::identity::Key;
use rondo_objects::meta;
use rondo_objects::words::cause;
use rondo_status::lifecycle;

use super::history::History;
use super::steps::inputs::WantedSnapshots;
use super::steps::member::Rollout;

/// The revision that a Composition's next synthesis renders, whatever triggers that synthesis.
#[derive(Clone, Debug)]
pub struct Source {
    /// The Synthesizer as it was at the revision.
    pub synthesizer: Rc<Synthesizer>,
    /// The number of the revision, or 0 if no revision records this version of the Synthesizer.
    pub revision: i64,
    /// Whether a pin or `spec.rollout` chose the revision. If not, it is simply the newest.
    pub pinned: bool,
    /// Whether the Composition's newest synthesis rendered another revision, or was dispatched before its turn came.
    pub outdated: bool,
    /// Under `spec.rollout`, the snapshots that stand in for its deferred inputs.
    pub snapshots: WantedSnapshots,
    /// Whether the Composition's newest synthesis read other snapshots than those.
    pub has_other_snapshots: bool,
    /// Set if the revision or a snapshot does not exist. `synthesizer` is then the live Synthesizer, and must not be
    /// rendered.
    pub missing: Option<Cause>,
}

impl Source {
    /// The source of a Composition that uses this Synthesizer.
    pub fn of(composition: &Composition, synthesizer: &Rc<Synthesizer>, history: &History) -> Self {
        let rollout = Rollout::of(synthesizer, history);
        let chosen = match rollout {
            Some(rollout) => Some(rollout.wanted(composition)),
            None => composition.spec.synthesizer.revision,
        };
        let Some(number) = chosen else {
            return Self::newest(composition, synthesizer, history.newest(synthesizer).unwrap_or(0));
        };
        let Some(revision) = history.get(number) else {
            return Self::missing(synthesizer, no_such_revision(synthesizer, number));
        };

        let snapshots = match rollout.map(|rollout| rollout.wanted_snapshots(composition)).transpose() {
            Ok(snapshots) => snapshots.unwrap_or_default(),
            Err(reference) => return Self::missing(synthesizer, no_such_snapshot(synthesizer, &reference.key)),
        };

        let last = lifecycle::newest(composition);
        let rendered = last.and_then(|last| history.of(last, synthesizer));
        let is_owed_its_turn = rollout.is_some_and(|rollout| rollout.is_owed_its_turn(composition));
        Self {
            synthesizer: revision.synthesizer.clone(),
            revision: number,
            pinned: true,
            outdated: rendered != Some(number) || is_owed_its_turn,
            has_other_snapshots: last.is_some_and(|last| snapshots.differ_from(composition, last)),
            snapshots,
            missing: None,
        }
    }

    /// The live Synthesizer as a source.
    pub fn newest(composition: &Composition, synthesizer: &Rc<Synthesizer>, revision: i64) -> Self {
        let outdated = lifecycle::newest(composition).is_some_and(|newest| !up_to_date(newest, synthesizer));
        Self { revision, outdated, ..Self::live(synthesizer) }
    }

    /// A source that cannot be rendered.
    pub(crate) fn missing(synthesizer: &Rc<Synthesizer>, cause: Cause) -> Self {
        Self { missing: Some(cause), ..Self::live(synthesizer) }
    }

    fn live(synthesizer: &Rc<Synthesizer>) -> Self {
        Self {
            synthesizer: synthesizer.clone(),
            revision: 0,
            pinned: false,
            outdated: false,
            snapshots: WantedSnapshots::default(),
            has_other_snapshots: false,
            missing: None,
        }
    }
}

fn no_such_snapshot(synthesizer: &Synthesizer, key: &str) -> Cause {
    let name = Key::of(&synthesizer.metadata).name;
    let why = format!(
        "the InputSnapshot with the stable content of input {key:?} does not exist; restore it, or run `rondo rollout \
         resume {name}` to go on with the input as it is now"
    );
    cause(reasons::MISSING_REVISION, Severity::Stalled, why)
}

fn no_such_revision(synthesizer: &Synthesizer, number: i64) -> Cause {
    let name = Key::of(&synthesizer.metadata).name;
    if number == 0 {
        let why = format!(
            "no revision records the version of Synthesizer {name} that it has, so it waits for its turn in the rollout"
        );
        return cause(reasons::MISSING_REVISION, Severity::Waiting, why);
    }
    let why = format!("revision {number} of Synthesizer {name} does not exist");
    cause(reasons::MISSING_REVISION, Severity::Stalled, why)
}

/// Whether a synthesis was made from this generation of the Synthesizer, or from a later one that is not in view yet.
/// A UID or generation that the synthesis does not record is taken to match.
pub fn up_to_date(synthesis: &Synthesis, synthesizer: &Synthesizer) -> bool {
    let uid = synthesis.synthesizer_uid.as_str();
    let generation = synthesis.observed_synthesizer_generation;
    let same_object = uid.is_empty() || uid == meta::uid(&synthesizer.metadata);
    same_object && (generation == 0 || generation >= meta::generation(&synthesizer.metadata))
}
