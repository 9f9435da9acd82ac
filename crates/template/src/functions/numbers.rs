//! Conversions to numbers, and arithmetic.

use rondo_yaml::scalar;

use super::args::Args;
use super::function::{Function, MANY, making};
use crate::error::ErrorCause;
use crate::value::Value;

pub(super) static ALL: &[Function] = &[
    making("int", 1..=1, |a| to_int(a.any(0)).map(Value::Int)),
    making("int64", 1..=1, |a| to_int(a.any(0)).map(Value::Int)),
    making("atoi", 1..=1, |a| Ok(Value::Int(a.text(0)?.parse().unwrap_or(0)))),
    making("toDecimal", 1..=1, |a| Ok(Value::Int(i64::from_str_radix(&a.printed(0)?, 8).unwrap_or(0)))),
    making("float64", 1..=1, |a| finite(to_float(a.any(0))?)),
    making("add", 1..=MANY, |a| fold(a, i64::checked_add)),
    making("add1", 1..=1, |a| to_int(a.any(0))?.checked_add(1).map(Value::Int).ok_or_else(overflow)),
    making("sub", 2..=2, |a| fold(a, i64::checked_sub)),
    making("mul", 1..=MANY, |a| fold(a, i64::checked_mul)),
    making("div", 2..=2, |a| divide(a, i64::checked_div)),
    making("mod", 2..=2, |a| divide(a, i64::checked_rem)),
    making("max", 1..=MANY, |a| fold(a, |left, right| Some(left.max(right)))),
    making("min", 1..=MANY, |a| fold(a, |left, right| Some(left.min(right)))),
    making("floor", 1..=1, |a| finite(to_float(a.any(0))?.floor())),
    making("ceil", 1..=1, |a| finite(to_float(a.any(0))?.ceil())),
];

fn overflow() -> ErrorCause {
    ErrorCause::new("the result does not fit in 64 bits")
}

/// As in Helm, a string that is no integer counts as 0.
fn to_int(value: &Value) -> Result<i64, ErrorCause> {
    match value {
        Value::Int(int) => Ok(*int),
        Value::Float(float) => Ok(*float as i64),
        Value::Bool(truth) => Ok((*truth).into()),
        Value::Text(text) => {
            // Helm reads `3.00` as 3.
            let whole = text.trim_end_matches('0').strip_suffix('.').unwrap_or(text);
            let wide = scalar::integer(&whole.replace('_', "")).unwrap_or(0);
            Ok(wide.try_into().unwrap_or(0))
        }
        other => Err(other.type_error("a number")),
    }
}

pub(super) fn to_float(value: &Value) -> Result<f64, ErrorCause> {
    match value {
        Value::Float(float) => Ok(*float),
        Value::Text(text) => Ok(text.parse().unwrap_or(0.0)),
        other => Ok(to_int(other)? as f64),
    }
}

/// A float as a value, unless it is one that no manifest can hold.
pub(super) fn finite(float: f64) -> Result<Value, ErrorCause> {
    if float.is_finite() { Ok(Value::Float(float)) } else { Err(ErrorCause::new("infinity and NaN have no JSON form")) }
}

/// Combines all arguments from left to right. `operation` gives `None` on overflow.
fn fold(args: Args<'_>, operation: fn(i64, i64) -> Option<i64>) -> Result<Value, ErrorCause> {
    let mut result = to_int(args.any(0))?;
    for index in args.indexes_from(1) {
        result = operation(result, to_int(args.any(index))?).ok_or_else(overflow)?;
    }
    Ok(Value::Int(result))
}

fn divide(args: Args<'_>, operation: fn(i64, i64) -> Option<i64>) -> Result<Value, ErrorCause> {
    if to_int(args.any(1))? == 0 { Err(ErrorCause::new("division by zero")) } else { fold(args, operation) }
}
