//! Decides whether a Synthesizer may have the name and the kind that its API asks for. The first to define one keeps it.

use rondo_api::{Api, Cause, Severity, Synthesizer, reasons};
use rondo_objects::identity::{self, Key};
use rondo_objects::meta;
use rondo_objects::words::cause;
use rondo_typed::definition;

use super::served::{InstanceList, ServedApi};
use crate::watcher::cache::WatcherCache;

/// Whether a CRD has the name or the kind of an API.
pub fn overlaps(served: &ServedApi, api: &Api) -> bool {
    has_kind(served, api) || served.name() == definition::name(api)
}

fn has_kind(served: &ServedApi, api: &Api) -> bool {
    identity::defined_by(&served.crd) == (api.group.as_str(), api.kind.as_str())
}

/// Why a Synthesizer may not write a CRD that [`overlaps`] its API, if it may not.
pub fn conflict(cache: &WatcherCache, synthesizer: &Synthesizer, api: &Api, served: &ServedApi) -> Option<Cause> {
    if served.owner() != Key::of(&synthesizer.metadata).name && !is_abandoned(cache, served) {
        return Some(defined_first(served.owner(), served.name()));
    }
    if !has_kind(served, api) || served.name() != definition::name(api) {
        let (_, kind) = identity::defined_by(&served.crd);
        let why = format!("{} has the kind {kind}, and neither can change without the other", served.name());
        return Some(cause(reasons::NAME_TAKEN, Severity::Stalled, why));
    }
    None
}

/// Why a Synthesizer may not create a CRD that does not exist, if it may not.
///
/// When somebody deletes a CRD, its Synthesizer makes it again. One that was refused the name must not get in first.
pub fn earlier_claim(cache: &WatcherCache, synthesizer: &Synthesizer, api: &Api) -> Option<Cause> {
    if !was_refused_the_name(synthesizer) {
        return None;
    }
    let crd = definition::name(api);
    let (first, _) = cache.synthesizers.iter().find(|(_, other)| {
        let wants_it = other.spec.api.as_ref().is_some_and(|api| definition::name(api) == crd);
        let has_had_it = other.status.api.is_some() && !was_refused_the_name(other);
        wants_it && has_had_it && !meta::deleting(&other.metadata)
    })?;
    Some(defined_first(first, &crd))
}

/// Whether a CRD has neither its Synthesizer nor any instance, so that another Synthesizer may take it over.
fn is_abandoned(cache: &WatcherCache, served: &ServedApi) -> bool {
    !cache.synthesizers.contains_key(served.owner())
        && served.list == InstanceList::Complete
        && served.instances.is_empty()
}

fn was_refused_the_name(synthesizer: &Synthesizer) -> bool {
    let cause = synthesizer.status.api.as_ref().and_then(|api| api.cause.as_ref());
    cause.is_some_and(|cause| cause.reason == reasons::NAME_TAKEN)
}

fn defined_first(synthesizer: &str, crd: &str) -> Cause {
    cause(reasons::NAME_TAKEN, Severity::Stalled, format!("Synthesizer {synthesizer} has defined {crd} first"))
}
