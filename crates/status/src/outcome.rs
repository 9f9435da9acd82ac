//! Sums up the states of a synthesis's objects for the Composition's status.

use jiff::Timestamp;
use rondo_api::messages::ObjectRef;
use rondo_api::{Cause, Progress, ResourceState, Severity, Synthesis, Time, reasons};
use rondo_objects::identity::{describe, version_number};
use rondo_objects::meta::stamp;
use rondo_objects::words::{cause, first_few};

/// One object after a reconcile.
#[derive(Clone, Copy, Debug)]
pub struct ReconciledObject<'a> {
    /// Which object it is.
    pub object: &'a ObjectRef,
    /// The state that its slice is to record.
    pub state: &'a ResourceState,
    /// The error that it met in this reconcile, as opposed to one that an earlier reconcile recorded.
    pub fault: Option<&'a Cause>,
}

impl ReconciledObject<'_> {
    /// Whether Rondo could not apply or delete the object.
    fn has_error(&self) -> bool {
        !self.state.reconciled && !self.state.reconciliation_error.is_empty()
    }

    fn is_waited_for(&self) -> bool {
        self.state.ready.is_none() && !self.state.waiting.is_empty()
    }

    /// Whether the object's own status says that it will never become ready.
    fn has_failed_for_good(&self) -> bool {
        self.state.live.as_ref().is_some_and(|live| live.failed)
    }

    fn describe_error(&self) -> String {
        let message = self.fault.map_or(&self.state.reconciliation_error, |fault| &fault.message);
        format!("{}: {message}", describe(self.object))
    }

    fn describe_wait(&self) -> String {
        format!("{}: {}", describe(self.object), self.state.waiting)
    }

    fn describe_outage(&self) -> String {
        format!("{}: {}", describe(self.object), outage(self.state))
    }
}

/// Why an object that has been ready is down; empty if it is not.
pub fn outage(state: &ResourceState) -> &str {
    state.monitored.as_ref().map_or("", |monitored| &monitored.outage)
}

/// How far a synthesis has come.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Tally {
    /// Whether every object is applied.
    pub reconciled: bool,
    /// When the last object became ready, if all are.
    pub ready: Option<Time>,
    /// What is in the way.
    pub cause: Option<Cause>,
    /// The objects that have been ready and are down, and why; empty if there are none.
    pub outage: String,
}

impl Tally {
    /// The tally of a reconcile that could not look at any object.
    pub fn blocked(cause: Cause) -> Self {
        Self { cause: Some(cause), ..Self::default() }
    }

    /// Sums up the objects.
    pub fn of_objects(objects: &[ReconciledObject], now: Timestamp) -> Self {
        let reconciled = objects.iter().all(|object| object.state.reconciled);
        let mut ready = None;
        if reconciled && objects.iter().all(|object| object.state.ready.is_some()) {
            let last = objects.iter().filter_map(|object| object.state.ready.clone()).max();
            ready = Some(last.unwrap_or(stamp(now)));
        }
        let down = objects.iter().filter(|object| !outage(object.state).is_empty());
        let outage = first_few(down.map(ReconciledObject::describe_outage).collect());
        Self { reconciled, ready, cause: most_pressing_cause(objects), outage }
    }

    /// Writes the tally into its synthesis. A time that is set already, and still holds, stays as it is.
    pub fn record(&self, synthesis: &mut Synthesis, progress: Progress, now: Timestamp) {
        if self.reconciled {
            synthesis.reconciled.get_or_insert(stamp(now));
            // No object is behind any more, so no earlier manifest is needed.
            synthesis.retained_slices.clear();
        } else {
            synthesis.reconciled = None;
        }

        if let Some(time) = &self.ready {
            synthesis.ready.get_or_insert_with(|| time.clone());
            if let Some(release) = &mut synthesis.release {
                release.done = true;
            }
            // A rollout is done with the Composition, and must not be paused by whatever happens to it later.
            synthesis.was_ready = false;
        } else {
            synthesis.ready = None;
        }

        synthesis.progress = Some(Progress { cause: self.cause.clone(), outage: self.outage.clone(), ..progress });
    }
}

/// What needs a person comes before a transient error, and that comes before an ordinary wait.
fn most_pressing_cause(objects: &[ReconciledObject]) -> Option<Cause> {
    let with_errors: Vec<_> = objects.iter().filter(|object| object.has_error()).collect();
    let worst_fault = with_errors.iter().filter_map(|object| object.fault).max_by_key(|fault| fault.severity);
    let (failed_for_good, waiting): (Vec<_>, Vec<_>) =
        objects.iter().filter(|object| object.is_waited_for()).partition(|object| object.has_failed_for_good());

    let has_permanent_error = worst_fault.is_some_and(|fault| fault.severity == Severity::Stalled);
    if !failed_for_good.is_empty() && !has_permanent_error {
        let message = first_few(failed_for_good.into_iter().map(ReconciledObject::describe_wait).collect());
        return Some(cause(reasons::OBJECT_FAILED, Severity::Stalled, message));
    }
    if !with_errors.is_empty() {
        let message = first_few(with_errors.into_iter().map(ReconciledObject::describe_error).collect());
        return Some(match worst_fault {
            Some(fault) => cause(&fault.reason, fault.severity, message),
            None => cause(reasons::APPLY_FAILED, Severity::Retrying, message),
        });
    }
    if !waiting.is_empty() {
        let message = first_few(waiting.into_iter().map(ReconciledObject::describe_wait).collect());
        return Some(cause(reasons::WAITING_FOR_OBJECTS, Severity::Waiting, message));
    }
    None
}

/// Whether a cause calls for further reconciles on a timer.
///
/// Any other cause ends with a new synthesis, or with a change that a watch shows.
pub fn is_retried(cause: &Cause) -> bool {
    let ends_by_other_means =
        matches!(cause.reason.as_str(), reasons::SLICES_LOST | reasons::OBJECT_FAILED | reasons::REPAIR_DELAYED);
    cause.severity > Severity::Waiting && !ends_by_other_means
}

/// Whether `new` says the same as the `recorded` state. A newer resourceVersion alone is not worth a write.
pub fn same_state(recorded: &ResourceState, new: &ResourceState) -> bool {
    if recorded == new {
        return true;
    }
    // A version that has gone back, as after a restore, is written. The recorded one could come round again otherwise.
    let version = |state: &ResourceState| state.live.as_ref().map(|live| version_number(&live.resource_version));
    version(recorded) <= version(new) && without_version(recorded) == without_version(new)
}

fn without_version(state: &ResourceState) -> ResourceState {
    let mut state = state.clone();
    if let Some(live) = &mut state.live {
        live.resource_version.clear();
    }
    state
}

#[cfg(test)]
mod tests {
    use rondo_slices::fixtures::from;
    use serde_json::json;

    use super::*;

    #[test]
    fn what_needs_a_person_is_reported_first() {
        let object = ObjectRef::default();
        let states: [ResourceState; 3] = [
            from(json!({"waiting": "it starts"})),
            from(json!({"waiting": "it has failed", "live": {"failed": true}})),
            from(json!({"reconciliationError": "no"})),
        ];
        let [waiting, failed, transient] =
            states.each_ref().map(|state| ReconciledObject { object: &object, state, fault: None });
        let refusal = cause("Refused", Severity::Stalled, "no");
        let permanent = ReconciledObject { fault: Some(&refusal), ..transient };

        let reason = |objects: &[ReconciledObject]| most_pressing_cause(objects).unwrap_or_default().reason;
        assert_eq!(reason(&[]), "");
        assert_eq!(reason(&[waiting]), reasons::WAITING_FOR_OBJECTS);
        assert_eq!(reason(&[waiting, transient]), reasons::APPLY_FAILED);
        assert_eq!(reason(&[waiting, transient, failed]), reasons::OBJECT_FAILED);
        assert_eq!(reason(&[waiting, transient, failed, permanent]), "Refused");
    }

    #[test]
    fn a_version_alone_is_written_only_if_it_has_gone_back() {
        let at = |version: &str| from(json!({"live": {"resourceVersion": version}}));
        assert!(same_state(&at("5"), &at("6")));
        assert!(!same_state(&at("5"), &at("4")));
    }
}
