//! What a release may have been rendered with, besides the values in its record.
//!
//! The record does not say which numbers came from `--set`, and so were integers. Nor do its values include the defaults
//! of an earlier chart that `--reuse-values` has kept. Only a rendering can tell which of these matter.

use rondo_functions::chart::helm::whole_numbers;
use rondo_objects::compare::merge_diff;
use rondo_objects::json::{combine, members};
use serde_json::{Value, json};

use crate::commands::import::plan::Plan;

/// A number from here on may be a secret, so it is given to Helm as an integer only if that very number needs it.
const SMALLEST_LARGE: u64 = 1000;

#[derive(Clone, Debug, PartialEq)]
pub enum Adjustment {
    /// The values at these paths are integers.
    Integers(Vec<String>),
    /// These values lie under the release's own.
    Defaults(Value),
}

/// All that might matter. `recorded_defaults` are the chart's defaults as the release has them.
pub fn candidates(values: &Value, recorded_defaults: &Value, chart_defaults: &Value) -> Vec<Adjustment> {
    let (large, small): (Vec<_>, Vec<_>) =
        whole_numbers(values).into_iter().partition(|(_, number)| number.unsigned_abs() >= SMALLEST_LARGE);

    let mut candidates = Vec::new();
    // Few charts can tell a small integer from a float, so those are tried together.
    if !small.is_empty() {
        candidates.push(Adjustment::Integers(small.into_iter().map(|(path, _)| path).collect()));
    }
    candidates.extend(large.into_iter().map(|(path, _)| Adjustment::Integers(vec![path])));

    let as_mapping = |defaults: &Value| if defaults.is_object() { defaults.clone() } else { json!({}) };
    let kept = merge_diff(&as_mapping(chart_defaults), &as_mapping(recorded_defaults));
    candidates.extend(members(&kept).map(|(key, value)| Adjustment::Defaults(json!({key: value}))));
    candidates
}

/// The plan with these adjustments.
pub fn apply(plan: &Plan, adjustments: &[Adjustment]) -> Plan {
    let mut adjusted = Plan { values: json!({}), ..plan.clone() };
    for adjustment in adjustments {
        match adjustment {
            Adjustment::Integers(paths) => adjusted.helm.integers.extend_from_slice(paths),
            Adjustment::Defaults(values) => combine(&mut adjusted.values, values.clone()),
        }
    }
    combine(&mut adjusted.values, plan.values.clone());
    adjusted
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_large_number_and_each_changed_default_is_tried_by_itself() {
        let values = json!({"replicas": 2, "port": 80, "bytes": 1_000_000});
        let recorded = json!({"image": {"tag": "15", "name": "db"}, "same": 1});
        let chart = json!({"image": {"tag": "17", "name": "db"}, "same": 1, "new": true});
        let expected = [
            Adjustment::Integers(vec!["port".into(), "replicas".into()]),
            Adjustment::Integers(vec!["bytes".into()]),
            Adjustment::Defaults(json!({"image": {"tag": "15"}})),
            Adjustment::Defaults(json!({"new": null})),
        ];
        assert_eq!(candidates(&values, &recorded, &chart), expected);
    }
}
