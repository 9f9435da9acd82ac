//! The budget of an evaluation, and what things cost.

use std::cell::{Cell, RefCell};

use cel::ExecutionError;
use cel::common::types::{CelBytes, CelInt, CelList, CelMap, CelString};
use cel::common::value::{CowVal, Val};

use super::{ExprError, MAX_COST, MAX_OBJECT_COST, MAX_PATTERN_DEPTH, MAX_VALUE_DEPTH, pattern};

/// The length of text that costs one unit.
pub(super) const BYTES_PER_UNIT: usize = 32;
/// What any evaluation takes from an [`ObjectBudget`], for binding its variables.
const SETUP_COST: usize = 4000;

thread_local! {
    /// What is left for the running evaluation, or the limit that it has passed. This is thread-local because CEL
    /// functions are plain function pointers, with no other place for state.
    static BUDGET: RefCell<Result<usize, ExprError>> = const { RefCell::new(Ok(0)) };
    /// All that this thread has ever spent.
    static SPENT: Cell<usize> = const { Cell::new(0) };
}

/// Limits the cost of all evaluations for one object. It counts what the thread spends, so it must not be held across
/// an `await`.
pub struct ObjectBudget {
    spent_before: usize,
}

impl ObjectBudget {
    /// Starts counting.
    pub fn open() -> Self {
        Self { spent_before: SPENT.get() }
    }

    /// Fails if the budget allows no further evaluation.
    pub fn check(&self) -> Result<(), ExprError> {
        if SPENT.get().wrapping_sub(self.spent_before) > MAX_OBJECT_COST {
            return Err(ExprError::TooCostlyTogether);
        }
        Ok(())
    }
}

/// Runs an evaluation on a fresh budget. A passed limit counts even if `||` swallowed its error.
pub(super) fn limited<T>(evaluate: impl FnOnce() -> T) -> Result<T, ExprError> {
    BUDGET.set(Ok(MAX_COST));
    let result = evaluate();
    let left = BUDGET.replace(Ok(0));
    let spent = MAX_COST - left.as_ref().unwrap_or(&0);
    SPENT.set(SPENT.get().wrapping_add(SETUP_COST + spent));
    left.map(|_| result)
}

pub(super) fn spend(units: usize) -> Result<(), ExecutionError> {
    BUDGET.with_borrow_mut(|budget| {
        if let Ok(left) = budget {
            *budget = left.checked_sub(units).ok_or(ExprError::TooCostly);
        }
        if budget.is_ok() { Ok(()) } else { Err(stopped()) }
    })
}

fn stop(limit: ExprError) -> ExecutionError {
    BUDGET.set(Err(limit));
    stopped()
}

/// Only unwinds the interpreter: `limited` reports the limit.
fn stopped() -> ExecutionError {
    ExecutionError::InternalError(String::new())
}

/// Pays for copying or comparing all of a value, and returns the price.
pub(super) fn spend_on(value: &dyn Val) -> Result<usize, ExecutionError> {
    spend_within(value, MAX_VALUE_DEPTH)
}

fn spend_within(value: &dyn Val, levels: usize) -> Result<usize, ExecutionError> {
    let levels = levels.checked_sub(1).ok_or_else(|| stop(ExprError::ValueTooDeep))?;
    let mut price = 1 + bytes(value) / BYTES_PER_UNIT;
    spend(price)?;
    if let Some(list) = value.downcast_ref::<CelList>() {
        for item in list.inner() {
            price += spend_within(item.as_ref(), levels)?;
        }
    } else if let Some(map) = value.downcast_ref::<CelMap>() {
        for (key, item) in map.inner() {
            price += spend_within(key.inner(), levels)? + spend_within(item.as_ref(), levels)?;
        }
    }
    Ok(price)
}

fn bytes(value: &dyn Val) -> usize {
    if let Some(text) = value.downcast_ref::<CelString>() {
        return text.len();
    }
    value.downcast_ref::<CelBytes>().map_or(0, |data| data.inner().len())
}

/// Whether a function can take much more time or memory than its arguments do.
pub(super) fn has_surcharge(function: &str) -> bool {
    matches!(
        function,
        "distinct" | "indexOf" | "lastIndexOf" | "join" | "lists.range" | "matches" | "replace" | "split"
    )
}

/// Pays the surcharge of a call. `weight` is what its arguments have cost already. A method's receiver is `args[0]`.
pub(super) fn spend_on_call(function: &str, args: &[CowVal<'_, '_>], weight: usize) -> Result<(), ExecutionError> {
    let text = |index: usize| {
        let text = args.get(index).and_then(|arg| arg.downcast_ref::<CelString>());
        text.map_or("", |text| text.inner())
    };
    let first = args.first();
    let items = first.and_then(|arg| arg.downcast_ref::<CelList>()).map_or(0, |list| list.len());
    let occurrences = || text(0).matches(text(1)).count();
    let product = |a: usize, b: usize| a.saturating_mul(b) / BYTES_PER_UNIT;

    let surcharge = match function {
        "distinct" => items.saturating_mul(weight) / 8,
        "indexOf" | "lastIndexOf" => product(text(0).len(), 1 + text(1).len() / 16),
        "join" => product(items, text(1).len()),
        "lists.range" => first
            .and_then(|arg| arg.downcast_ref::<CelInt>())
            .map_or(0, |count| usize::try_from(*count.inner()).unwrap_or(0)),
        "matches" if pattern::depth(&rondo_go_regex::to_rust(text(1))) > MAX_PATTERN_DEPTH => {
            return Err(stop(ExprError::PatternTooDeep));
        }
        "matches" => pattern::price(text(1)).saturating_add(product(text(0).len(), pattern::states(text(1)))),
        "replace" => product(occurrences(), 4 + text(2).len()),
        "split" => occurrences(),
        _ => 0,
    };
    spend(surcharge.saturating_add(20))
}
