//! Keeps the states of a small output in its Composition's status.
//!
//! A reconcile then records the states and its outcome in one write, and the slices never change. The states are
//! attached to such a slice as soon as it is read, so all other code sees them as in any other slice.

use std::collections::BTreeMap;

use rondo_api::{Composition, ResourceSlice, ResourceState};

use crate::codec::Unreadable;
use crate::{format, packing};

/// Whether the states of a slice are kept in its Composition's status.
pub fn are_in_composition(slice: &ResourceSlice) -> bool {
    slice.spec.format == format::SMALL
}

/// The slice with the states that its Composition has for it, if they are kept there.
pub fn attach(mut slice: ResourceSlice, composition: &Composition) -> ResourceSlice {
    if are_in_composition(&slice) {
        let encoded = slice.metadata.name.as_ref().and_then(|name| composition.status.slice_states.get(name));
        slice.status.resources = decode(encoded.map_or("", String::as_str));
    }
    slice
}

/// The states in a value of `status.sliceStates`. A damaged value has none, like a slice that has lost its status.
pub fn decode(encoded: &str) -> Vec<ResourceState> {
    packing::decode(encoded).unwrap_or_default()
}

/// The states that a reconcile has changed, by the names of their slices.
#[derive(Default)]
pub struct ChangedStates(BTreeMap<String, String>);

impl ChangedStates {
    /// Adds the new states of a slice.
    pub fn insert(&mut self, slice: &ResourceSlice, states: &[ResourceState]) -> Result<(), Unreadable> {
        self.0.insert(slice.metadata.name.clone().unwrap_or_default(), packing::encode(&states)?);
        Ok(())
    }

    /// Whether no slice has new states.
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Puts the states into `next`. Returns false if those that the reconcile began from, in `before`, have been
    /// replaced or dropped meanwhile.
    pub fn record(&self, before: &Composition, next: &mut Composition) -> bool {
        let is_unchanged = |slice| next.status.slice_states.get(slice) == before.status.slice_states.get(slice);
        if next.metadata.uid != before.metadata.uid || !self.0.keys().all(is_unchanged) {
            return false;
        }
        next.status.slice_states.extend(self.0.clone());
        true
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn small_slice() -> ResourceSlice {
        let mut slice = ResourceSlice::default();
        slice.metadata.name = Some("app-1".into());
        slice.spec.format = format::SMALL;
        slice
    }

    fn waiting_for(what: &str) -> (Vec<ResourceState>, ChangedStates) {
        let states = vec![ResourceState { waiting: what.into(), ..Default::default() }];
        let mut changed = ChangedStates::default();
        changed.insert(&small_slice(), &states).unwrap();
        (states, changed)
    }

    #[test]
    fn recorded_states_are_attached_only_to_a_small_slice() {
        let (states, changed) = waiting_for("a pod");
        let mut composition = Composition::default();
        assert!(changed.record(&Composition::default(), &mut composition));

        assert_eq!(attach(small_slice(), &composition).status.resources, states);
        let mut plain = small_slice();
        plain.spec.format = format::PLAIN;
        assert!(attach(plain, &composition).status.resources.is_empty());
    }

    #[test]
    fn a_late_reconcile_does_not_replace_the_states_of_a_later_one() {
        let before = Composition::default();
        let mut next = before.clone();
        let (later_states, later) = waiting_for("a volume");
        assert!(later.record(&before, &mut next));

        assert!(!waiting_for("a pod").1.record(&before, &mut next));
        assert_eq!(attach(small_slice(), &next).status.resources, later_states);
    }
}
