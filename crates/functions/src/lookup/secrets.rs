//! The secret values that a run has read, as inputs or through lookups.

use std::cell::{Cell, Ref, RefCell};

use rondo_objects::identity::{Key, is_secret};
use rondo_objects::lists;
use rondo_slices::conceal::without_secrets;
use rondo_slices::mask::Mask;
use serde_json::Value;

/// The secret values that one run has read.
pub(crate) struct SecretsRead {
    mask: RefCell<Mask>,
    /// `mask` without what the Composition's name shows. Whoever can read the outputs knows that name already.
    outputs_mask: RefCell<Option<Mask>>,
    composition: Key,
    any: Cell<bool>,
}

impl SecretsRead {
    /// `known` has the values that must stay hidden although this run has not read them.
    pub fn new(known: Mask, composition: Key) -> Self {
        Self { mask: known.into(), outputs_mask: RefCell::default(), composition, any: Cell::new(false) }
    }

    /// Notes the Secrets in an object or a list that the function is given.
    pub fn learn(&self, found: &Value) {
        if lists::each(found).iter().any(is_secret) {
            self.any.set(true);
        }
        let mut values = Mask::default();
        values.learn(found);
        self.also_hide(&values);
    }

    /// Hides more values, without counting them as read.
    pub fn also_hide(&self, values: &Mask) {
        if !values.is_empty() {
            self.mask.borrow_mut().absorb(values);
            self.outputs_mask.take();
        }
    }

    /// Whether a Secret has been read. Any object of the output may then hold its values, so all are sealed.
    pub fn any(&self) -> bool {
        self.any.get()
    }

    pub fn mask(&self) -> Ref<'_, Mask> {
        self.mask.borrow()
    }

    /// An object or a list, without the values that `spec.outputs` may not see.
    pub fn redact_for_outputs(&self, found: Value) -> Value {
        self.with_outputs_mask(|mask| without_secrets(found, mask))
    }

    /// Whether there is any value that `spec.outputs` may not see.
    pub fn hides_values_from_outputs(&self) -> bool {
        self.with_outputs_mask(|mask| !mask.is_empty())
    }

    /// A mask builds an automaton on first use, so this one is kept until another secret value is learnt.
    fn with_outputs_mask<T>(&self, read: impl FnOnce(&Mask) -> T) -> T {
        let mut cached = self.outputs_mask.borrow_mut();
        read(cached.get_or_insert_with(|| {
            let mut mask = self.mask().clone();
            mask.forget_shown_in(&self.composition.to_string());
            mask
        }))
    }
}
