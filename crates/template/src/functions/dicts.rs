//! Functions on dicts. `set`, `unset` and the merges change their first argument, as in Helm.

use std::collections::BTreeSet;
use std::rc::Rc;

use super::{Args, Function, MANY, OUT_OF_RANGE, keeping};
use crate::value::{Dict, Missing, Value, descend};
use crate::{Outcome, budget};

pub(super) static ALL: &[Function] = &[
    keeping("dict", 0..=MANY, dict),
    keeping("index", 1..=MANY, index),
    keeping("get", 2..=2, |a| {
        let missing = || Value::Missing(Missing { expression: a.source.clone(), equals_blank: true });
        Ok(look_up(a.any(0), a.text(1)?)?.unwrap_or_else(missing))
    }),
    keeping("hasKey", 2..=2, |a| Ok(Value::Bool(look_up(a.any(0), a.text(1)?)?.is_some()))),
    keeping("dig", 3..=MANY, dig),
    keeping("set", 3..=3, |a| a.dict(0)?.insert(a.text(1)?.clone(), a.any(2).clone()).map(|()| a.any(0).clone())),
    keeping("unset", 2..=2, |a| {
        a.dict(0)?.remove(a.text(1)?);
        Ok(a.any(0).clone())
    }),
    keeping("keys", 1..=MANY, keys),
    keeping("values", 1..=1, |a| Value::list(a.dict(0)?.entries().values().cloned())),
    keeping("pluck", 1..=MANY, |a| {
        let key = a.text(0)?;
        Value::try_list(a.values[1..].iter().filter_map(|holder| look_up(holder, key).transpose()))
    }),
    keeping("pick", 1..=MANY, |a| select(a, true)),
    keeping("omit", 1..=MANY, |a| select(a, false)),
    keeping("merge", 1..=MANY, |a| merge_all(a, false)),
    keeping("mergeOverwrite", 1..=MANY, |a| merge_all(a, true)),
    keeping("deepCopy", 1..=1, |a| deep_copy(a.any(0), 0)),
];

fn dict(args: Args<'_>) -> Outcome<Value> {
    if !args.values.len().is_multiple_of(2) {
        return Err("the last key has no value".into());
    }
    Value::dict(args.from(0).step_by(2).map(|index| Ok((args.printed(index)?, args.any(index + 1).clone()))))
}

/// A dict that is absent has no keys.
fn look_up(holder: &Value, key: &str) -> Outcome<Option<Value>> {
    match holder {
        Value::Dict(dict) => Ok(dict.get(key)),
        Value::Missing(_) | Value::Null => Ok(None),
        other => Err(other.unfit("a dict")),
    }
}

fn index(args: Args<'_>) -> Outcome<Value> {
    let mut value = args.any(0).clone();
    for position in args.from(1) {
        value = match &value {
            Value::Missing(_) | Value::Null => return Ok(args.missing()),
            Value::Dict(dict) => dict.get(args.text(position)?).unwrap_or_else(|| args.missing()),
            Value::List(list) => list.get(args.count(position)?).ok_or(OUT_OF_RANGE)?.clone(),
            other => return Err(other.unfit("a list or dict")),
        };
    }
    Ok(value)
}

fn dig(args: Args<'_>) -> Outcome<Value> {
    let fallback = args.values.len() - 2;
    let mut value = args.last().clone();
    for position in 0..fallback {
        match look_up(&value, args.text(position)?)? {
            Some(found) => value = found,
            None => return Ok(args.any(fallback).clone()),
        }
    }
    Ok(value)
}

fn keys(args: Args<'_>) -> Outcome<Value> {
    let dicts = args.from(0).map(|index| Ok(args.dict(index)?.entries())).collect::<Outcome<Vec<_>>>()?;
    Value::list(dicts.iter().flat_map(|entries| entries.keys()).cloned().map(Value::Text))
}

fn select(args: Args<'_>, keep_named: bool) -> Outcome<Value> {
    let named = args.from(1).map(|index| args.text(index)).collect::<Outcome<BTreeSet<_>>>()?;
    let entries = args.dict(0)?.entries();
    let kept = entries.iter().filter(|(key, _)| named.contains(key) == keep_named);
    Value::dict(kept.map(|(key, value)| Ok((key.clone(), value.clone()))))
}

fn merge_all(args: Args<'_>, overwrite: bool) -> Outcome<Value> {
    let target = args.dict(0)?;
    args.from(1).try_for_each(|index| merge(target, args.dict(index)?, overwrite, 0))?;
    Ok(args.any(0).clone())
}

/// Without `overwrite`, Helm still replaces what is empty in the target (`false` and `0` too), and skips nulls.
fn merge(target: &Rc<Dict>, source: &Dict, overwrite: bool, depth: usize) -> Outcome<()> {
    let depth = descend(depth)?;
    let (entries, _charge) = source.snapshot()?;
    for (key, value) in entries {
        budget::step()?;
        match (target.get(&key), &value) {
            (Some(Value::Dict(ours)), Value::Dict(theirs)) => merge(&ours, theirs, overwrite, depth)?,
            (ours, _) if !overwrite && (matches!(value, Value::Null) || ours.as_ref().is_some_and(Value::is_true)) => {}
            _ => target.insert(key, value)?,
        }
    }
    Ok(())
}

pub(crate) fn deep_copy(value: &Value, depth: usize) -> Outcome<Value> {
    let depth = descend(depth)?;
    match value {
        Value::List(list) => Value::try_list(list.iter().map(|item| deep_copy(item, depth))),
        Value::Dict(dict) => {
            Value::dict(dict.entries().iter().map(|(key, entry)| Ok((key.clone(), deep_copy(entry, depth)?))))
        }
        scalar => Ok(scalar.clone()),
    }
}
