//! The conditions `Ready`, `Reconciling` and `Stalled`, which kstatus and therefore Flux read.

use jiff::Timestamp;
use rondo_api::{Cause, Condition, Severity};
use rondo_objects::meta::stamp;

/// The type of the condition that says that all is done.
pub const READY: &str = "Ready";
/// The type of the condition that says that Rondo is still at work.
pub const RECONCILING: &str = "Reconciling";
/// The type of the condition that says that a person is needed.
pub const STALLED: &str = "Stalled";

/// Which of the three conditions are true. For something that is suspended, none is.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct ConditionValues {
    /// The value of [`READY`].
    pub ready: bool,
    /// The value of [`RECONCILING`].
    pub reconciling: bool,
    /// The value of [`STALLED`].
    pub stalled: bool,
}

impl ConditionValues {
    /// The values that a status has. An absent condition counts as false.
    pub fn of(conditions: &[Condition]) -> Self {
        let is_true = |name| find(conditions, name).is_some_and(|condition| condition.status == "True");
        Self { ready: is_true(READY), reconciling: is_true(RECONCILING), stalled: is_true(STALLED) }
    }

    /// The values for something that this cause keeps from being ready.
    pub fn not_ready(cause: &Cause) -> Self {
        let stalled = cause.severity == Severity::Stalled;
        Self { ready: false, reconciling: !stalled, stalled }
    }
}

/// The condition of this type.
pub fn find<'a>(conditions: &'a [Condition], name: &str) -> Option<&'a Condition> {
    conditions.iter().find(|condition| condition.r#type == name)
}

/// Sets the three conditions. All get the cause's reason, and `Ready` and any true condition also get its message.
pub fn set(conditions: &mut Vec<Condition>, values: ConditionValues, cause: &Cause, generation: i64, now: Timestamp) {
    for (name, is_true) in [(READY, values.ready), (RECONCILING, values.reconciling), (STALLED, values.stalled)] {
        let mut next = Condition {
            r#type: name.into(),
            status: if is_true { "True" } else { "False" }.into(),
            reason: cause.reason.clone(),
            message: if is_true || name == READY { cause.message.clone() } else { String::new() },
            observed_generation: generation,
            last_transition_time: Some(stamp(now)),
        };
        let Some(old) = conditions.iter_mut().find(|condition| condition.r#type == name) else {
            conditions.push(next);
            continue;
        };
        if old.status == next.status && old.last_transition_time.is_some() {
            next.last_transition_time = old.last_transition_time.take();
        }
        *old = next;
    }
}

#[cfg(test)]
mod tests {
    use rondo_objects::words::cause;

    use super::*;

    #[test]
    fn only_a_condition_whose_value_changes_gets_a_new_transition_time() {
        let mut conditions = Vec::new();
        for (second, severity) in [(1, Severity::Waiting), (2, Severity::Stalled)] {
            let why = cause("Reason", severity, "message");
            set(&mut conditions, ConditionValues::not_ready(&why), &why, 1, Timestamp::from_second(second).unwrap());
        }
        let since = |name| find(&conditions, name).unwrap().last_transition_time.as_ref().unwrap().0.as_second();
        assert_eq!([READY, RECONCILING, STALLED].map(since), [1, 2, 2]);
        assert_eq!(ConditionValues::of(&conditions), ConditionValues { stalled: true, ..Default::default() });
    }
}
