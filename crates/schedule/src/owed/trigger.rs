//! Why a Composition needs a new synthesis.

use rondo_api::{Cause, Composition, InputRevision, ObjectMeta, Ref, Synthesis, Synthesizer, keys, reasons};
use rondo_objects::meta;
use rondo_status::inputs;
use rondo_status::lifecycle::{newest, running};

use crate::rollout::Source;

/// Why a synthesis is owed. An earlier trigger is the more urgent.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Trigger {
    /// The Composition has never been synthesized.
    Initial,
    /// An annotation forces a synthesis, or asks for generated values to be rotated.
    Forced,
    /// The Composition's spec has changed.
    CompositionModified,
    /// A request on the bus has asked for a synthesis.
    Requested,
    /// An input has changed.
    InputModified,
    /// The current slices cannot be read.
    SlicesLost,
    /// An input with `defer` has changed.
    DeferredInputModified,
    /// The Synthesizer has changed.
    SynthesizerModified,
    /// The last synthesis failed.
    Retry,
}

impl Trigger {
    /// Whether the change reaches Compositions through a rollout.
    pub fn is_deferred(self) -> bool {
        matches!(self, Self::DeferredInputModified | Self::SynthesizerModified)
    }

    /// Whether somebody is likely to be waiting for this one synthesis, rather than for a whole fleet's.
    pub fn is_urgent(self) -> bool {
        self <= Self::Requested
    }

    /// Whether a program may set the trigger off faster than syntheses can follow.
    pub fn can_flood(self) -> bool {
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

/// What the watcher knows around a Composition whose Synthesizer exists.
#[derive(Clone, Debug)]
pub struct Surroundings<'a> {
    /// The revision that the Composition is to render.
    pub source: &'a Source,
    /// The inputs that exist.
    pub inputs: &'a [InputRevision],
    /// A sentence for each required input that is not available.
    pub missing: Vec<String>,
    /// The keys of the inputs whose version has gone back, as after a restore.
    pub rewound: Vec<String>,
    /// The dependencies that are in the way.
    pub blocked: Option<Cause>,
}

/// The most urgent reason for a synthesis, if there is one, whatever may hold the synthesis up.
pub fn trigger(composition: &Composition, around: &Surroundings) -> Option<Trigger> {
    let Some(last) = newest(composition) else { return Some(Trigger::Initial) };
    let refs = &around.source.synthesizer.spec.refs;
    let has_changed = |reference: &Ref| input_has_changed(composition, last, reference, around);

    if is_forced(composition, last, &around.source.synthesizer) {
        return Some(Trigger::Forced);
    }
    if last.observed_composition_generation != meta::generation(&composition.metadata) {
        return Some(Trigger::CompositionModified);
    }
    // If each request replaced the running synthesis, a steady stream of requests would let none finish.
    if !composition.status.requests.pending.is_empty() && running(composition).is_none() {
        return Some(Trigger::Requested);
    }
    if refs.iter().any(|reference| !reference.defer && has_changed(reference)) {
        return Some(Trigger::InputModified);
    }
    if heeds_side_effects(composition) && has_lost_slices(last) {
        return Some(Trigger::SlicesLost);
    }
    if refs.iter().any(|reference| reference.defer && has_changed(reference)) {
        return Some(Trigger::DeferredInputModified);
    }
    if heeds_side_effects(composition) && around.source.outdated {
        return Some(Trigger::SynthesizerModified);
    }
    if last.canceled.is_some() && last.blocked.is_none() {
        return Some(Trigger::Retry);
    }
    None
}

/// The value of the Composition's rotate annotation. It counts as empty if the Synthesizer generates nothing.
pub fn rotation<'a>(composition: &'a ObjectMeta, synthesizer: &Synthesizer) -> &'a str {
    if synthesizer.spec.generate.is_empty() {
        return "";
    }
    meta::annotation(composition, keys::ROTATE).unwrap_or_default()
}

fn heeds_side_effects(composition: &Composition) -> bool {
    meta::annotation(&composition.metadata, keys::IGNORE_SIDE_EFFECTS) != Some("true")
}

fn is_forced(composition: &Composition, last: &Synthesis, synthesizer: &Synthesizer) -> bool {
    if meta::annotation(&composition.metadata, keys::FORCE_RESYNTHESIS) == Some(&last.uuid) {
        return true;
    }
    let rotation = rotation(&composition.metadata, synthesizer);
    !rotation.is_empty() && rotation != last.rotate && !composition.status.generated.is_empty()
}

fn has_lost_slices(synthesis: &Synthesis) -> bool {
    let cause = synthesis.progress.as_ref().and_then(|progress| progress.cause.as_ref());
    cause.is_some_and(|cause| cause.reason == reasons::SLICES_LOST)
}

fn input_has_changed(composition: &Composition, last: &Synthesis, reference: &Ref, around: &Surroundings) -> bool {
    if let Some(differs) = around.source.snapshots.differs_for(&reference.key, composition, last) {
        return differs;
    }
    let before = last.input_revisions.iter().find(|input| input.key == reference.key);
    let now = around.inputs.iter().find(|input| input.key == reference.key);
    if !inputs::heeded(composition, now.or(before)) {
        return false;
    }

    // A ref that the Synthesizer has just gained or repointed is part of that change, and waits for its rollout.
    let is_new_ref = before.is_none_or(|before| is_repointed(reference, before, now));
    if is_new_ref && around.source.outdated && heeds_side_effects(composition) {
        return false;
    }

    inputs::advanced(before, now) || around.rewound.contains(&reference.key)
}

/// Whether a ref that names its own object now leads to another object than the one that was read.
fn is_repointed(reference: &Ref, before: &InputRevision, now: Option<&InputRevision>) -> bool {
    !reference.resource.name.is_empty() && !before.uid.is_empty() && now.is_some_and(|now| now.uid != before.uid)
}
