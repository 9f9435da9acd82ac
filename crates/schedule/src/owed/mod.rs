//! What synthesis a Composition is owed.

use jiff::Timestamp;
use rondo_api::{Cause, Composition, InputRevision, ObjectMeta, Severity, Synthesis, Synthesizer, keys, reasons};
use rondo_objects::meta;
use rondo_objects::words::{cause, first_few};
use rondo_pacing::backoff;
use rondo_status::inputs;
use rondo_status::lifecycle::{newest, running};

use crate::rollout::Source;

/// Why a synthesis is owed. An earlier trigger is the more urgent.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Trigger {
    /// There has been none.
    Initial,
    /// The force annotation asks for one.
    Forced,
    /// The spec has changed.
    CompositionModified,
    /// A request asks for one.
    Requested,
    /// An input has changed.
    InputModified,
    /// The current slices cannot be read.
    SlicesLost,
    /// An input with `defer` has changed.
    DeferredInputModified,
    /// The Synthesizer has changed.
    SynthesizerModified,
    /// The last one failed.
    Retry,
}

impl Trigger {
    /// Whether it reaches Compositions through a rollout.
    pub fn deferred(self) -> bool {
        matches!(self, Self::DeferredInputModified | Self::SynthesizerModified)
    }

    /// Whether somebody is likely to be waiting for it, rather than it being one of a whole fleet's.
    pub fn urgent(self) -> bool {
        self <= Self::Requested
    }

    /// Whether a program may bring it about faster than syntheses can follow.
    pub fn repeats(self) -> bool {
        matches!(self, Self::Requested | Self::InputModified)
    }

    /// The trigger in words.
    pub fn explain(self) -> &'static str {
        match self {
            Self::Initial => "the Composition is new",
            Self::Forced | Self::Requested => "a synthesis was requested",
            Self::CompositionModified => "the Composition changed",
            Self::InputModified => "an input changed",
            Self::SlicesLost => "the current slices are lost",
            Self::DeferredInputModified => "a deferred input changed",
            Self::SynthesizerModified => "the Synthesizer changed",
            Self::Retry => "the last attempt failed",
        }
    }
}

/// When a synthesis is to be dispatched.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Owed {
    /// Not as things stand.
    Nothing,
    /// At once.
    Now(Trigger),
    /// When the rollout gets to it.
    InTurn(Trigger),
    /// When the backoff ends.
    RetryAt(Timestamp),
}

/// What the watcher knows around a Composition whose Synthesizer exists.
#[derive(Clone, Debug)]
pub struct Surroundings<'a> {
    /// What it is to be made from.
    pub source: &'a Source,
    /// The inputs that exist.
    pub inputs: &'a [InputRevision],
    /// A sentence for each input that cannot be done without and is not to be had.
    pub missing: Vec<String>,
    /// The keys of the inputs whose version has gone back, as after a restore.
    pub rewound: Vec<String>,
    /// The dependencies that are in the way.
    pub blocked: Option<Cause>,
}

/// What is owed to a Composition that is not being deleted, and what holds it up.
pub fn decide(composition: &Composition, around: Surroundings, now: Timestamp) -> (Owed, Option<Cause>) {
    if let Some(missing) = &around.source.missing {
        // The inputs are those of another revision, so only a lack or a change of them shows that a synthesis is owed.
        let owed = !around.missing.is_empty() || trigger(composition, &around).is_some();
        return (Owed::Nothing, owed.then(|| missing.clone()));
    }
    if !around.missing.is_empty() {
        return (Owed::Nothing, Some(cause(reasons::MISSING_INPUTS, Severity::Waiting, first_few(around.missing))));
    }
    if let Some(why) = inputs::out_of_lockstep(around.inputs, &around.source.synthesizer, composition) {
        return (Owed::Nothing, Some(cause(reasons::MISMATCHED_INPUTS, Severity::Waiting, why)));
    }
    if composition.spec.suspend {
        return (Owed::Nothing, None);
    }
    let Some(trigger) = trigger(composition, &around) else { return (Owed::Nothing, None) };
    if around.blocked.is_some() {
        return (Owed::Nothing, around.blocked);
    }
    let in_flight = composition.status.in_flight_synthesis.as_ref();
    let owed = match (trigger, in_flight) {
        (Trigger::Retry, Some(failed)) => match retry_time(failed) {
            time if time > now => Owed::RetryAt(time),
            _ => Owed::Now(trigger),
        },
        _ if !trigger.deferred() => Owed::Now(trigger),
        // What is being rolled back must not be applied first.
        (_, Some(running)) if around.source.pinned && running.revision > around.source.revision => Owed::Now(trigger),
        (_, Some(running)) if running.canceled.is_none() => Owed::Nothing,
        // What is failing, or what a rollout broke, has nothing to lose by trying the change first.
        (_, Some(_)) => Owed::Now(trigger),
        (_, None) if unsettled(composition) => Owed::Now(trigger),
        (_, None) => Owed::InTurn(trigger),
    };
    (owed, None)
}

/// What a Composition asks to be rotated, if its Synthesizer generates anything.
pub fn rotation<'a>(composition: &'a ObjectMeta, synthesizer: &Synthesizer) -> &'a str {
    meta::annotation(composition, keys::ROTATE).filter(|_| !synthesizer.spec.generate.is_empty()).unwrap_or_default()
}

/// How many times in a row the synthesis has failed; 0 while one runs.
pub fn failures(composition: &Composition) -> i64 {
    let failed = composition.status.in_flight_synthesis.as_ref().filter(|synthesis| synthesis.canceled.is_some());
    failed.map_or(0, |failed| failed.attempts)
}

/// Whether a synthesis is running, or has yet to get its first pass.
pub fn in_progress(composition: &Composition) -> bool {
    let unpassed = |current: &Synthesis| current.progress.is_none() && current.reconciled.is_none();
    running(composition).is_some() || composition.status.current_synthesis.as_ref().is_some_and(unpassed)
}

/// Whether the Composition was ready until a rollout reached it, and is not ready again.
pub fn unsettled(composition: &Composition) -> bool {
    newest(composition).is_some_and(|synthesis| synthesis.was_ready && synthesis.ready.is_none())
}

/// Whether a synthesis was made from this Synthesizer as it now is, or from a later generation than the one in view.
pub fn up_to_date(synthesis: &Synthesis, synthesizer: &Synthesizer) -> bool {
    let same = synthesis.synthesizer_uid.is_empty() || synthesis.synthesizer_uid == meta::uid(&synthesizer.metadata);
    let generation = synthesis.observed_synthesizer_generation;
    same && (generation == 0 || generation >= meta::generation(&synthesizer.metadata))
}

fn retry_time(failed: &Synthesis) -> Timestamp {
    let delay = backoff::SYNTHESIS.delay(u32::try_from(failed.attempts).unwrap_or(u32::MAX), &failed.uuid);
    failed.canceled.as_ref().and_then(|canceled| canceled.0.checked_add(delay).ok()).unwrap_or(Timestamp::UNIX_EPOCH)
}

/// Why a synthesis is owed, if one is, whatever may hold it up.
pub fn trigger(composition: &Composition, around: &Surroundings) -> Option<Trigger> {
    let (meta, status) = (&composition.metadata, &composition.status);
    let Some(baseline) = newest(composition) else { return Some(Trigger::Initial) };
    let heeds = meta::annotation(meta, keys::IGNORE_SIDE_EFFECTS) != Some("true");
    let input_changed = |deferred: bool| {
        around.source.synthesizer.spec.refs.iter().filter(|reference| reference.defer == deferred).any(|reference| {
            let before = baseline.input_revisions.iter().find(|input| input.key == reference.key);
            let now = around.inputs.iter().find(|input| input.key == reference.key);
            // A ref that the Synthesizer has just gained or repointed belongs to that change, and takes its turn.
            let other = |before: &InputRevision| {
                !reference.resource.name.is_empty()
                    && !before.uid.is_empty()
                    && now.is_some_and(|now| now.uid != before.uid)
            };
            let gained = heeds && before.is_none_or(other) && around.source.outdated;
            inputs::heeded(composition, now.or(before))
                && !gained
                && (inputs::advanced(before, now) || around.rewound.contains(&reference.key))
        })
    };
    let lost = baseline.progress.as_ref().and_then(|progress| progress.cause.as_ref());
    let rotate = rotation(meta, &around.source.synthesizer);
    let forced = meta::annotation(meta, keys::FORCE_RESYNTHESIS) == Some(&baseline.uuid)
        || rotate != baseline.rotate && !rotate.is_empty() && !status.generated.is_empty();
    // If each request replaced the running synthesis, a steady stream of them would let none finish.
    let requested = !status.requests.pending.is_empty() && running(composition).is_none();
    [
        (Trigger::Forced, forced),
        (Trigger::CompositionModified, baseline.observed_composition_generation != meta::generation(meta)),
        (Trigger::Requested, requested),
        (Trigger::InputModified, input_changed(false)),
        (Trigger::SlicesLost, heeds && lost.is_some_and(|cause| cause.reason == reasons::SLICES_LOST)),
        (Trigger::DeferredInputModified, input_changed(true)),
        (Trigger::SynthesizerModified, heeds && around.source.outdated),
        (Trigger::Retry, baseline.canceled.is_some() && baseline.blocked.is_none()),
    ]
    .into_iter()
    .find_map(|(trigger, applies)| applies.then_some(trigger))
}

#[cfg(test)]
mod tests;
