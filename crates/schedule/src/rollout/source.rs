//! What a Composition's next synthesis renders.

use std::rc::Rc;

use rondo_api::{Cause, Composition, Severity, Synthesizer, reasons};
use rondo_objects::identity::Key;
use rondo_objects::words::cause;
use rondo_status::lifecycle;

use super::{History, Rollout};
use crate::owed;

/// The revision that a Composition is to be made from, whatever triggers that.
#[derive(Clone, Debug)]
pub struct Source {
    /// The Synthesizer as it was at that revision.
    pub synthesizer: Rc<Synthesizer>,
    /// Its number; 0 if it has none.
    pub revision: i64,
    /// Whether a pin or `spec.rollout` chose it.
    pub pinned: bool,
    /// Whether the newest synthesis was made from something else, or before the Composition's turn.
    pub outdated: bool,
    /// Set if it does not exist. `synthesizer` is then the present one, and must not be rendered.
    pub missing: Option<Cause>,
}

impl Source {
    /// The source of a Composition that picks this Synthesizer.
    pub fn of(composition: &Composition, synthesizer: &Rc<Synthesizer>, history: &History) -> Self {
        let (rollout, pin) = (Rollout::of(synthesizer, history), composition.spec.synthesizer.revision);
        let Some(number) = rollout.map(|rollout| rollout.wanted(composition)).or(pin) else {
            return Self::newest(composition, synthesizer, history.newest(synthesizer).unwrap_or(0));
        };
        let Some(revision) = history.get(number) else {
            let name = Key::of(&synthesizer.metadata).name;
            let (severity, why) = match number {
                0 => (
                    Severity::Waiting,
                    format!(
                        "no revision records the version of Synthesizer {name} that it has, so it waits for its turn in the rollout"
                    ),
                ),
                _ => (Severity::Stalled, format!("revision {number} of Synthesizer {name} does not exist")),
            };
            return Self::missing(composition, synthesizer, cause(reasons::MISSING_REVISION, severity, why));
        };
        let own = |synthesis| history.of(synthesis, synthesizer);
        Self {
            synthesizer: revision.synthesizer.clone(),
            revision: number,
            pinned: true,
            outdated: lifecycle::newest(composition).and_then(own) != Some(number)
                || rollout.is_some_and(|rollout| rollout.is_owed_its_turn(composition)),
            missing: None,
        }
    }

    /// The Synthesizer as it now is.
    pub fn newest(composition: &Composition, synthesizer: &Rc<Synthesizer>, revision: i64) -> Self {
        let outdated = lifecycle::newest(composition).is_some_and(|newest| !owed::up_to_date(newest, synthesizer));
        Self { synthesizer: synthesizer.clone(), revision, pinned: false, outdated, missing: None }
    }

    /// Nothing can be rendered, for this cause.
    pub fn missing(composition: &Composition, synthesizer: &Rc<Synthesizer>, cause: Cause) -> Self {
        Self { outdated: false, missing: Some(cause), ..Self::newest(composition, synthesizer, 0) }
    }
}
