//! Tests, comparisons and defaults.

use std::cmp::Ordering;

use super::{Args, Body, Function, MANY, keeping, special};
use crate::value::{Missing, Value, descend};
use crate::{Outcome, budget};

pub(super) static ALL: &[Function] = &[
    special("and", 1..=MANY, Body::FirstThatIs(false)),
    special("or", 1..=MANY, Body::FirstThatIs(true)),
    special("required", 2..=2, Body::Speaking(required)),
    special("fail", 1..=1, Body::Speaking(|a| Err(message(a)?))),
    keeping("not", 1..=1, |a| Ok(Value::Bool(!a.any(0).is_true()))),
    keeping("empty", 1..=1, |a| Ok(Value::Bool(!a.any(0).is_true()))),
    keeping("all", 0..=MANY, |a| Ok(Value::Bool(a.values.iter().all(Value::is_true)))),
    keeping("any", 0..=MANY, |a| Ok(Value::Bool(a.values.iter().any(Value::is_true)))),
    keeping("default", 1..=2, |a| Ok(if a.last().is_true() { a.last() } else { a.any(0) }.clone())),
    keeping("coalesce", 0..=MANY, |a| {
        Ok(a.values.iter().find(|value| value.is_true()).cloned().unwrap_or_else(|| a.missing()))
    }),
    keeping("ternary", 3..=3, ternary),
    keeping("eq", 2..=MANY, |a| equals_any(a).map(Value::Bool)),
    keeping("ne", 2..=2, |a| equals_any(a).map(|equal| Value::Bool(!equal))),
    keeping("lt", 2..=2, |a| ordered(a, Ordering::is_lt)),
    keeping("le", 2..=2, |a| ordered(a, Ordering::is_le)),
    keeping("gt", 2..=2, |a| ordered(a, Ordering::is_gt)),
    keeping("ge", 2..=2, |a| ordered(a, Ordering::is_ge)),
    keeping("deepEqual", 2..=2, |a| same(a.any(0), a.any(1), 0).map(Value::Bool)),
    keeping("kindOf", 1..=1, |a| Value::text(kind_name(a.any(0)))),
    keeping("kindIs", 2..=2, |a| Ok(Value::Bool(is_named(a.text(0)?, kind_name(a.any(1)))))),
    keeping("typeOf", 1..=1, |a| Value::text(type_name(a.any(0)))),
    keeping("typeIs", 2..=2, type_is),
    keeping("typeIsLike", 2..=2, type_is),
];

fn type_is(args: Args<'_>) -> Outcome<Value> {
    Ok(Value::Bool(is_named(args.text(0)?, type_name(args.any(1)))))
}

fn required(args: Args<'_>) -> Outcome<Value> {
    match args.any(1) {
        Value::Missing(_) | Value::Null => Err(message(args)?),
        Value::Text(text) if text.is_empty() => Err(message(args)?),
        value => Ok(value.clone()),
    }
}

/// The message ends up in a status. Cutting a long one could leave half a secret, which masking would miss.
fn message(args: Args<'_>) -> Outcome<String> {
    const MAX_BYTES: usize = 16 << 10;
    let text = args.text(0)?;
    Ok(if text.len() > MAX_BYTES { "the template failed with a message too long to show" } else { text }.into())
}

fn ternary(args: Args<'_>) -> Outcome<Value> {
    match args.any(2) {
        Value::Bool(truth) => Ok(args.any(if *truth { 0 } else { 1 }).clone()),
        other => Err(other.unfit("a boolean")),
    }
}

fn equals_any(args: Args<'_>) -> Outcome<bool> {
    for index in args.from(1) {
        budget::step()?;
        let equal = match (args.any(0), args.any(index)) {
            (Value::Missing(Missing { equals_blank: true, .. }), Value::Text(text))
            | (Value::Text(text), Value::Missing(Missing { equals_blank: true, .. })) => text.is_empty(),
            (left, right) if left.is_absent() || right.is_absent() => left.is_absent() && right.is_absent(),
            (Value::Bool(left), Value::Bool(right)) => left == right,
            (left, right) => compare(left, right)?.is_some_and(Ordering::is_eq),
        };
        if equal {
            return Ok(true);
        }
    }
    Ok(false)
}

fn ordered(args: Args<'_>, test: fn(Ordering) -> bool) -> Outcome<Value> {
    Ok(Value::Bool(compare(args.any(0), args.any(1))?.is_some_and(test)))
}

/// Unlike Go, this compares an integer with a float: a whole number from an input is a float in Helm.
fn compare(left: &Value, right: &Value) -> Outcome<Option<Ordering>> {
    match (left, right) {
        (Value::Text(left), Value::Text(right)) => Ok(left.partial_cmp(right)),
        (Value::Int(left), Value::Int(right)) => Ok(left.partial_cmp(right)),
        (Value::Int(left), Value::Float(right)) => Ok((*left as f64).partial_cmp(right)),
        (Value::Float(left), Value::Int(right)) => Ok(left.partial_cmp(&(*right as f64))),
        (Value::Float(left), Value::Float(right)) => Ok(left.partial_cmp(right)),
        (missing @ Value::Missing(_), _) | (_, missing @ Value::Missing(_)) => Err(missing.unfit("a value")),
        _ => Err(format!("cannot compare {} with {}", left.describe(), right.describe())),
    }
}

/// Equality of whole values, of any types.
pub(super) fn same(left: &Value, right: &Value, depth: usize) -> Outcome<bool> {
    let depth = descend(depth)?;
    let mut equal;
    match (left, right) {
        (Value::List(left), Value::List(right)) => {
            equal = left.len() == right.len();
            for (left, right) in left.iter().zip(right.iter()) {
                equal = equal && same(left, right, depth)?;
            }
        }
        (Value::Dict(left), Value::Dict(right)) => {
            equal = left.entries().len() == right.entries().len();
            for (left, right) in left.entries().iter().zip(right.entries().iter()) {
                equal = equal && left.0 == right.0 && same(left.1, right.1, depth)?;
            }
        }
        (Value::Bool(left), Value::Bool(right)) => equal = left == right,
        (Value::Binary(left), Value::Binary(right)) => equal = left.0 == right.0,
        _ if left.is_absent() => equal = right.is_absent(),
        _ => equal = compare(left, right) == Ok(Some(Ordering::Equal)),
    }
    Ok(equal)
}

/// There is one integer type, which answers to both of Go's names.
fn is_named(asked: &str, name: &str) -> bool {
    asked == name || (asked, name) == ("int64", "int")
}

fn kind_name(value: &Value) -> &'static str {
    match value {
        Value::Missing(_) | Value::Null => "invalid",
        Value::List(_) => "slice",
        Value::Dict(_) => "map",
        scalar => type_name(scalar),
    }
}

pub(super) fn type_name(value: &Value) -> &'static str {
    match value {
        Value::Missing(_) | Value::Null => "<nil>",
        Value::Bool(_) => "bool",
        Value::Int(_) => "int",
        Value::Float(_) => "float64",
        Value::Text(_) | Value::Binary(_) => "string",
        Value::List(_) => "[]interface {}",
        Value::Dict(_) => "map[string]interface {}",
    }
}
