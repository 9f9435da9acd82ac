//! Readiness by the CEL checks in an object's annotations. For objects without checks, see [`rondo_objects::health`].

use jiff::Timestamp;
use rondo_objects::expr::{Expr, ExprError, ObjectBudget, Scope};
use rondo_objects::health::{Verdict, transition_time};
use serde_json::Value;

use crate::marks::unmarked;

/// One readiness annotation.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Check {
    /// The annotation's key.
    pub name: String,
    /// The annotation's value.
    pub expr: Expr,
}

/// Why a check does not pass. Each message follows the check's name.
#[derive(Debug, thiserror::Error)]
enum CheckFailure {
    #[error("cannot be evaluated: {0}")]
    Evaluation(#[from] ExprError),
    #[error("is false")]
    False,
    #[error("gives a list without filtering it")]
    UnfilteredList,
    #[error("finds no true condition")]
    NoTrueCondition,
    #[error("finds a true condition, but one without a type or a reason")]
    IncompleteCondition,
    #[error("gives neither a boolean nor a list of conditions")]
    WrongType,
}

/// Evaluates the checks of a live object, which is ready when all of them pass. The first that fails is the reason.
///
/// A check passes by giving `true`, or by building a list that holds a true condition, as
/// `self.status.conditions.filter(c, c.type == 'Ready')` does.
pub fn evaluate(checks: &[Check], object: &Value, composition: &Value) -> Verdict {
    if checks.is_empty() {
        return Verdict::Ready(None);
    }
    let scope = Scope { object: &unmarked(object.clone()), composition, path_managed: None };
    let budget = ObjectBudget::open();
    let mut latest = None;
    for check in checks {
        match run(&check.expr, &budget, &scope) {
            Ok(since) => latest = latest.max(since),
            Err(failure) => return Verdict::Waiting(format!("the check {} {failure}", check.name)),
        }
    }
    Verdict::Ready(latest)
}

/// Runs one check. If it passes by a condition, the result is the time of that condition's last transition.
fn run(expr: &Expr, budget: &ObjectBudget, scope: &Scope<'_>) -> Result<Option<Timestamp>, CheckFailure> {
    match expr.eval_within(budget, scope)? {
        Value::Bool(true) => Ok(None),
        Value::Bool(false) => Err(CheckFailure::False),
        // Among all of an object's conditions, the true one may well be `Failed`.
        Value::Array(_) if expr.is_lookup() => Err(CheckFailure::UnfilteredList),
        Value::Array(conditions) => first_true_condition(&conditions).map(transition_time),
        _ => Err(CheckFailure::WrongType),
    }
}

fn first_true_condition(conditions: &[Value]) -> Result<&Value, CheckFailure> {
    let mut true_ones = conditions.iter().filter(|condition| condition["status"] == "True").peekable();
    if true_ones.peek().is_none() {
        return Err(CheckFailure::NoTrueCondition);
    }
    let complete = true_ones.find(|condition| !condition["type"].is_null() && !condition["reason"].is_null());
    complete.ok_or(CheckFailure::IncompleteCondition)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn verdict(sources: &[&str]) -> Verdict {
        let object = json!({"status": {"replicas": 2, "conditions": [
            {"type": "Down", "status": "False", "reason": "R", "lastTransitionTime": "2024-09-01T00:00:00Z"},
            {"type": "Old", "status": "True", "reason": "R", "lastTransitionTime": "2024-01-01T00:00:00Z"},
            {"type": "New", "status": "True", "reason": "R", "lastTransitionTime": "2024-02-01T00:00:00Z"},
            {"type": "Undated", "status": "True", "reason": "R", "lastTransitionTime": "soon"},
            {"type": "Bare", "status": "True"},
        ]}});
        let checks: Vec<_> = (sources.iter().zip(["a", "b", "c"]))
            .map(|(source, name)| Check { name: name.into(), expr: Expr::parse(source).unwrap() })
            .collect();
        evaluate(&checks, &object, &json!({"metadata": {"name": "shop"}}))
    }

    fn only(kind: &str) -> String {
        format!("self.status.conditions.filter(c, c.type == '{kind}')")
    }

    #[test]
    fn passes_without_a_time_unless_a_condition_has_one() {
        assert_eq!(verdict(&[]), Verdict::Ready(None));
        assert_eq!(verdict(&["composition.metadata.name == 'shop'"]), Verdict::Ready(None));
        assert_eq!(verdict(&[&only("Undated")]), Verdict::Ready(None));
    }

    #[test]
    fn the_time_is_the_latest_of_each_check_s_first_match() {
        let at = |time: &str| Verdict::Ready(Some(time.parse().unwrap()));
        assert_eq!(verdict(&["self.status.conditions.filter(c, true)"]), at("2024-01-01T00:00:00Z"));
        assert_eq!(verdict(&[&only("New"), &only("Old"), "true"]), at("2024-02-01T00:00:00Z"));
    }

    #[test]
    fn the_reason_names_the_first_check_that_fails() {
        for (source, why) in [
            ("self.status.replicas == 3", "is false"),
            ("self.status.ready", "cannot be evaluated: no such key: ready"),
            ("'true'", "gives neither a boolean nor a list of conditions"),
            ("self.status.conditions", "gives a list without filtering it"),
            ("[1, true]", "finds no true condition"),
            (&only("Down"), "finds no true condition"),
            (&only("Bare"), "finds a true condition, but one without a type or a reason"),
        ] {
            let expected = Verdict::Waiting(format!("the check b {why}"));
            assert_eq!(verdict(&["true", source, "false"]), expected);
        }
    }
}
