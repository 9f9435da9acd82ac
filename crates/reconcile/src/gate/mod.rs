//! The gate through which every deletion goes.
//!
//! Whoever wants an object deleted describes that in a [`DeletionRequest`], and [`decide`] gives a [`Permit`] or a
//! [`Refusal`]. The Kubernetes client deletes nothing without a permit. Some facts take further reads, so the gate asks
//! for them only when they matter, and is then called again.
//!
//! The rules are in `rules.rs`. They apply in this order, and the first that objects gives the refusal:
//!
//! 1. The object itself: it must be this Composition's, and nobody must have protected it.
//! 2. No other Composition wants the object.
//! 3. Its deletion has not begun already.
//! 4. Data goes only with an object that Rondo made.
//! 5. The object takes nothing along that has to stay.
//! 6. Pruned data does not go while the object that should replace it fails, or is still awaited.
//! 7. A person has consented to the loss of data, and has approved what passes the prune limit.
//! 8. What the object holds, and has to be pruned by itself, is gone.
//!
//! After a refusal that [is final](Refusal::is_final), an unwanted object is released. After any other it is held, and
//! a later reconcile asks again.

mod approvals;
mod contents;
mod permit;
mod purpose;
mod refusal;
mod request;
mod rules;
#[cfg(test)]
mod tests;

pub use approvals::{
    Approvals, Intent, approved_ids, bounded, foreseen_deletions, from_synthesizer, reports_under_way,
};
pub use contents::{Contents, Dependent, Loss};
pub use permit::Permit;
pub use purpose::{DeletedBy, Purpose};
pub use refusal::{ApprovalReason, Refusal};
pub use request::{DeletionFacts, DeletionRequest, is_disposable};
pub use rules::{Verdict, decide, decide_blindly};
