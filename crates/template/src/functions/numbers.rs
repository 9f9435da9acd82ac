//! Conversions to numbers, and arithmetic.

use rondo_yaml::scalar;

use super::{Args, Function, MANY, plain};
use crate::Outcome;
use crate::value::Value;

pub(super) static ALL: &[Function] = &[
    plain("int", 1..=1, |a| to_int(a.any(0)).map(Value::Int)),
    plain("int64", 1..=1, |a| to_int(a.any(0)).map(Value::Int)),
    plain("atoi", 1..=1, |a| Ok(Value::Int(a.text(0)?.parse().unwrap_or(0)))),
    plain("toDecimal", 1..=1, |a| Ok(Value::Int(i64::from_str_radix(&a.printed(0)?, 8).unwrap_or(0)))),
    plain("float64", 1..=1, |a| finite(to_float(a.any(0))?)),
    plain("add", 1..=MANY, |a| fold(a, i64::checked_add)),
    plain("add1", 1..=1, |a| to_int(a.any(0))?.checked_add(1).map(Value::Int).ok_or_else(|| OVERFLOW.into())),
    plain("sub", 2..=2, |a| fold(a, i64::checked_sub)),
    plain("mul", 1..=MANY, |a| fold(a, i64::checked_mul)),
    plain("div", 2..=2, |a| divide(a, i64::checked_div)),
    plain("mod", 2..=2, |a| divide(a, i64::checked_rem)),
    plain("max", 1..=MANY, |a| fold(a, |left, right| Some(left.max(right)))),
    plain("min", 1..=MANY, |a| fold(a, |left, right| Some(left.min(right)))),
    plain("floor", 1..=1, |a| finite(to_float(a.any(0))?.floor())),
    plain("ceil", 1..=1, |a| finite(to_float(a.any(0))?.ceil())),
];

const OVERFLOW: &str = "the result does not fit in 64 bits";

/// As in Helm, a string that is no integer counts as 0.
fn to_int(value: &Value) -> Outcome<i64> {
    match value {
        Value::Int(int) => Ok(*int),
        Value::Float(float) => Ok(*float as i64),
        Value::Bool(truth) => Ok((*truth).into()),
        Value::Text(text) => {
            let whole = text.trim_end_matches('0').strip_suffix('.').unwrap_or(text);
            Ok(scalar::integer(&whole.replace('_', "")).and_then(|wide| wide.try_into().ok()).unwrap_or(0))
        }
        other => Err(other.unfit("a number")),
    }
}

pub(super) fn to_float(value: &Value) -> Outcome<f64> {
    match value {
        Value::Float(float) => Ok(*float),
        Value::Text(text) => Ok(text.parse().unwrap_or(0.0)),
        other => Ok(to_int(other)? as f64),
    }
}

pub(super) fn finite(float: f64) -> Outcome<Value> {
    if float.is_finite() { Ok(Value::Float(float)) } else { Err("infinity and NaN have no JSON form".into()) }
}

fn fold(args: Args<'_>, operation: fn(i64, i64) -> Option<i64>) -> Outcome<Value> {
    let mut result = to_int(args.any(0))?;
    for index in args.from(1) {
        result = operation(result, to_int(args.any(index))?).ok_or(OVERFLOW)?;
    }
    Ok(Value::Int(result))
}

fn divide(args: Args<'_>, operation: fn(i64, i64) -> Option<i64>) -> Outcome<Value> {
    if to_int(args.any(1))? == 0 { Err("division by zero".into()) } else { fold(args, operation) }
}
