//! Tests, comparisons and defaults.

use std::cmp::Ordering;

use super::args::Args;
use super::function::{Function, Implementation, MANY, keeping, special};
use crate::budget;
use crate::error::ErrorCause;
use crate::value::{Missing, Value, descend};

pub(super) static ALL: &[Function] = &[
    special("and", 1..=MANY, Implementation::And),
    special("or", 1..=MANY, Implementation::Or),
    special("required", 2..=2, Implementation::Assertion(required)),
    special("fail", 1..=1, Implementation::Assertion(|a| Err(authors_message(a)))),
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
    keeping("deepEqual", 2..=2, |a| deep_equal(a.any(0), a.any(1), 0).map(Value::Bool)),
    keeping("kindOf", 1..=1, |a| Value::text(kind_name(a.any(0)))),
    keeping("kindIs", 2..=2, |a| Ok(Value::Bool(names_type(a.text(0)?, kind_name(a.any(1)))))),
    keeping("typeOf", 1..=1, |a| Value::text(type_name(a.any(0)))),
    keeping("typeIs", 2..=2, type_is),
    keeping("typeIsLike", 2..=2, type_is),
];

fn type_is(args: Args<'_>) -> Result<Value, ErrorCause> {
    Ok(Value::Bool(names_type(args.text(0)?, type_name(args.any(1)))))
}

fn required(args: Args<'_>) -> Result<Value, ErrorCause> {
    match args.any(1) {
        Value::Missing(_) | Value::Null => Err(authors_message(args)),
        Value::Text(text) if text.is_empty() => Err(authors_message(args)),
        value => Ok(value.clone()),
    }
}

/// The first argument, as an error.
fn authors_message(args: Args<'_>) -> ErrorCause {
    const MAX_BYTES: usize = 16 << 10;
    match args.text(0) {
        // The message ends up in a status. Cutting a long one could leave half a secret, which masking would miss.
        Ok(text) if text.len() > MAX_BYTES => ErrorCause::new("the template failed with a message too long to show"),
        Ok(text) => ErrorCause::new(text.to_string()),
        Err(not_a_string) => not_a_string,
    }
}

fn ternary(args: Args<'_>) -> Result<Value, ErrorCause> {
    match args.any(2) {
        Value::Bool(truth) => Ok(args.any(if *truth { 0 } else { 1 }).clone()),
        other => Err(other.type_error("a boolean")),
    }
}

/// Whether the first argument equals any of the others.
fn equals_any(args: Args<'_>) -> Result<bool, ErrorCause> {
    for index in args.indexes_from(1) {
        budget::check_stop()?;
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

fn ordered(args: Args<'_>, test: fn(Ordering) -> bool) -> Result<Value, ErrorCause> {
    Ok(Value::Bool(compare(args.any(0), args.any(1))?.is_some_and(test)))
}

/// Unlike Go, this compares an integer with a float: a whole number from an input is a float in Helm.
fn compare(left: &Value, right: &Value) -> Result<Option<Ordering>, ErrorCause> {
    match (left, right) {
        (Value::Text(left), Value::Text(right)) => Ok(left.partial_cmp(right)),
        (Value::Int(left), Value::Int(right)) => Ok(left.partial_cmp(right)),
        (Value::Int(left), Value::Float(right)) => Ok((*left as f64).partial_cmp(right)),
        (Value::Float(left), Value::Int(right)) => Ok(left.partial_cmp(&(*right as f64))),
        (Value::Float(left), Value::Float(right)) => Ok(left.partial_cmp(right)),
        (missing @ Value::Missing(_), _) | (_, missing @ Value::Missing(_)) => Err(missing.type_error("a value")),
        _ => Err(ErrorCause::new(format!("cannot compare {} with {}", left.describe(), right.describe()))),
    }
}

/// Equality of whole values, of any types.
pub(super) fn deep_equal(left: &Value, right: &Value, depth: usize) -> Result<bool, ErrorCause> {
    let depth = descend(depth)?;
    match (left, right) {
        (Value::List(left), Value::List(right)) => {
            if left.len() != right.len() {
                return Ok(false);
            }
            for (left, right) in left.iter().zip(right.iter()) {
                if !deep_equal(left, right, depth)? {
                    return Ok(false);
                }
            }
            Ok(true)
        }
        (Value::Dict(left), Value::Dict(right)) => {
            if left.entries().len() != right.entries().len() {
                return Ok(false);
            }
            for ((left_key, left), (right_key, right)) in left.entries().iter().zip(right.entries().iter()) {
                if left_key != right_key || !deep_equal(left, right, depth)? {
                    return Ok(false);
                }
            }
            Ok(true)
        }
        (Value::Bool(left), Value::Bool(right)) => Ok(left == right),
        (Value::Binary(left), Value::Binary(right)) => Ok(left.bytes == right.bytes),
        _ if left.is_absent() => Ok(right.is_absent()),
        _ => Ok(matches!(compare(left, right), Ok(Some(Ordering::Equal)))),
    }
}

/// Whether `asked` is the name of a type. There is one integer type, which answers to both of Go's names.
fn names_type(asked: &str, name: &str) -> bool {
    asked == name || (asked == "int64" && name == "int")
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
