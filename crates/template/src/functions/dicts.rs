//! Functions on dicts. `set`, `unset` and the merges change their first argument, as in Helm.

use std::collections::BTreeSet;
use std::rc::Rc;

use super::args::Args;
use super::function::{Function, MANY, keeping};
use crate::budget;
use crate::error::{CauseKind, ErrorCause};
use crate::value::{Dict, Missing, Value, descend};

pub(super) static ALL: &[Function] = &[
    keeping("dict", 0..=MANY, dict),
    keeping("index", 1..=MANY, index),
    keeping("get", 2..=2, get),
    keeping("hasKey", 2..=2, |a| Ok(Value::Bool(entry_of(a.any(0), a.text(1)?)?.is_some()))),
    keeping("dig", 3..=MANY, dig),
    keeping("set", 3..=3, set),
    keeping("unset", 2..=2, unset),
    keeping("keys", 1..=MANY, keys),
    keeping("values", 1..=1, |a| Value::list(a.dict(0)?.entries().values().cloned())),
    keeping("pluck", 1..=MANY, pluck),
    keeping("pick", 1..=MANY, |a| select(a, Selection::Named)),
    keeping("omit", 1..=MANY, |a| select(a, Selection::Others)),
    keeping("merge", 1..=MANY, |a| merge_all(a, OnConflict::KeepTarget)),
    keeping("mergeOverwrite", 1..=MANY, |a| merge_all(a, OnConflict::Overwrite)),
    keeping("deepCopy", 1..=1, |a| deep_copy(a.any(0), 0)),
];

fn dict(args: Args<'_>) -> Result<Value, ErrorCause> {
    if !args.values.len().is_multiple_of(2) {
        return Err(ErrorCause::new("the last key has no value"));
    }
    Value::dict(args.indexes_from(0).step_by(2).map(|index| Ok((args.printed(index)?, args.any(index + 1).clone()))))
}

/// The value of a key. A dict that is absent has no keys.
fn entry_of(holder: &Value, key: &str) -> Result<Option<Value>, ErrorCause> {
    match holder {
        Value::Dict(dict) => Ok(dict.get(key)),
        Value::Missing(_) | Value::Null => Ok(None),
        other => Err(other.type_error("a dict")),
    }
}

fn get(args: Args<'_>) -> Result<Value, ErrorCause> {
    match entry_of(args.any(0), args.text(1)?)? {
        Some(value) => Ok(value),
        None => Ok(Value::Missing(Missing { expression: args.source.clone(), equals_blank: true })),
    }
}

fn set(args: Args<'_>) -> Result<Value, ErrorCause> {
    args.dict(0)?.insert(args.text(1)?.clone(), args.any(2).clone())?;
    Ok(args.any(0).clone())
}

fn unset(args: Args<'_>) -> Result<Value, ErrorCause> {
    args.dict(0)?.remove(args.text(1)?);
    Ok(args.any(0).clone())
}

/// The values that several dicts have for one key.
fn pluck(args: Args<'_>) -> Result<Value, ErrorCause> {
    let key = args.text(0)?;
    Value::try_list(args.values[1..].iter().filter_map(|holder| entry_of(holder, key).transpose()))
}

fn index(args: Args<'_>) -> Result<Value, ErrorCause> {
    let mut value = args.any(0).clone();
    for position in args.indexes_from(1) {
        value = match &value {
            Value::Missing(_) | Value::Null => return Ok(args.missing()),
            Value::Dict(dict) => dict.get(args.text(position)?).unwrap_or_else(|| args.missing()),
            Value::List(list) => list.get(args.count(position)?).ok_or(CauseKind::IndexOutOfRange)?.clone(),
            other => return Err(other.type_error("a list or dict")),
        };
    }
    Ok(value)
}

/// `dig KEY… DEFAULT DICT`
fn dig(args: Args<'_>) -> Result<Value, ErrorCause> {
    let fallback = args.values.len() - 2;
    let mut value = args.last().clone();
    for position in 0..fallback {
        match entry_of(&value, args.text(position)?)? {
            Some(found) => value = found,
            None => return Ok(args.any(fallback).clone()),
        }
    }
    Ok(value)
}

fn keys(args: Args<'_>) -> Result<Value, ErrorCause> {
    let dicts =
        args.indexes_from(0).map(|index| Ok(args.dict(index)?.entries())).collect::<Result<Vec<_>, ErrorCause>>()?;
    Value::list(dicts.iter().flat_map(|entries| entries.keys()).cloned().map(Value::Text))
}

/// Which entries of a dict `pick` and `omit` keep.
#[derive(Clone, Copy)]
enum Selection {
    Named,
    Others,
}

fn select(args: Args<'_>, selection: Selection) -> Result<Value, ErrorCause> {
    let named = args.indexes_from(1).map(|index| args.text(index)).collect::<Result<BTreeSet<_>, _>>()?;
    let entries = args.dict(0)?.entries();
    let kept = entries.iter().filter(|(key, _)| match selection {
        Selection::Named => named.contains(key),
        Selection::Others => !named.contains(key),
    });
    Value::dict(kept.map(|(key, value)| Ok((key.clone(), value.clone()))))
}

/// What a merge does with a key that both dicts have, unless both values are dicts themselves.
#[derive(Clone, Copy, PartialEq)]
enum OnConflict {
    /// As in Helm, this still replaces what is empty in the target (`false` and `0` too), and never copies a null.
    KeepTarget,
    Overwrite,
}

fn merge_all(args: Args<'_>, on_conflict: OnConflict) -> Result<Value, ErrorCause> {
    let target = args.dict(0)?;
    for index in args.indexes_from(1) {
        merge(target, args.dict(index)?, on_conflict, 0)?;
    }
    Ok(args.any(0).clone())
}

fn merge(target: &Rc<Dict>, source: &Dict, on_conflict: OnConflict, depth: usize) -> Result<(), ErrorCause> {
    let depth = descend(depth)?;
    let (entries, _charge) = source.snapshot()?;
    for (key, value) in entries {
        budget::check_stop()?;
        let existing = target.get(&key);
        if let (Some(Value::Dict(existing)), Value::Dict(value)) = (&existing, &value) {
            merge(existing, value, on_conflict, depth)?;
            continue;
        }

        let fills_gap = !matches!(value, Value::Null) && !existing.as_ref().is_some_and(Value::is_true);
        if fills_gap || on_conflict == OnConflict::Overwrite {
            target.insert(key, value)?;
        }
    }
    Ok(())
}

pub(crate) fn deep_copy(value: &Value, depth: usize) -> Result<Value, ErrorCause> {
    let depth = descend(depth)?;
    match value {
        Value::List(list) => Value::try_list(list.iter().map(|item| deep_copy(item, depth))),
        Value::Dict(dict) => {
            Value::dict(dict.entries().iter().map(|(key, entry)| Ok((key.clone(), deep_copy(entry, depth)?))))
        }
        scalar => Ok(scalar.clone()),
    }
}
