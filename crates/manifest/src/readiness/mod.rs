//! Readiness by the CEL checks in an object's annotations.

pub mod health;

use jiff::Timestamp;
use rondo_objects::expr::{Expr, Scope, Tab};
use serde_json::Value;

use crate::desired::unmarked;

/// One readiness annotation.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Check {
    /// The annotation's key.
    pub name: String,
    /// Its value.
    pub expr: Expr,
}

/// Whether an object is ready.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Verdict {
    /// It is, since this time if its conditions give one.
    Ready(Option<Timestamp>),
    /// It is not, for this reason.
    Waiting(String),
    /// It is not, and will not be unless somebody acts.
    Failed(String),
}

/// Judges a live object, which is ready when all checks pass. The first that fails is the reason.
///
/// A check passes by giving `true`, or by building a list that holds a true condition, as
/// `self.status.conditions.filter(c, c.type == 'Ready')` does.
pub fn judge(checks: &[Check], object: &Value, composition: &Value) -> Verdict {
    if checks.is_empty() {
        return Verdict::Ready(None);
    }
    let scope = Scope { object: &unmarked(object.clone()), composition, path_managed: None };
    let (tab, mut latest) = (Tab::open(), None);
    for check in checks {
        match run(&check.expr, &tab, &scope) {
            Ok(since) => latest = latest.max(since),
            Err(why) => return Verdict::Waiting(format!("the check {} {why}", check.name)),
        }
    }
    Verdict::Ready(latest)
}

fn run(expr: &Expr, tab: &Tab, scope: &Scope<'_>) -> Result<Option<Timestamp>, String> {
    match expr.eval_on(tab, scope).map_err(|error| format!("cannot be evaluated: {error}"))? {
        Value::Bool(true) => Ok(None),
        Value::Bool(false) => Err("is false".to_owned()),
        // Among all of an object's conditions, the true one may well be `Failed`.
        Value::Array(_) if expr.is_lookup() => Err("gives a list without filtering it".to_owned()),
        Value::Array(items) => {
            let mut held = items.iter().filter(|item| item["status"] == "True").peekable();
            let why = match held.peek() {
                Some(_) => "finds a true condition, but one without a type or a reason",
                None => "finds no true condition",
            };
            held.find(|item| !item["type"].is_null() && !item["reason"].is_null())
                .map(transition_time)
                .ok_or_else(|| why.to_owned())
        }
        _ => Err("gives neither a boolean nor a list of conditions".to_owned()),
    }
}

/// When a condition last changed, if it says.
pub(crate) fn transition_time(condition: &Value) -> Option<Timestamp> {
    condition["lastTransitionTime"].as_str()?.parse().ok()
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
        judge(&checks, &object, &json!({"metadata": {"name": "shop"}}))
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
