//! Functions on lists. None changes its argument.

use super::logic::same;
use super::{Args, Function, MANY, keeping, strings};
use crate::budget::Charge;
use crate::text::{Buffer, Text};
use crate::value::Value;
use crate::{Outcome, print};

pub(super) static ALL: &[Function] = &[
    keeping("list", 0..=MANY, |a| Value::list(a.values.iter().cloned())),
    keeping("tuple", 0..=MANY, |a| Value::list(a.values.iter().cloned())),
    keeping("len", 1..=1, len),
    keeping("first", 1..=1, |a| Ok(a.list(0)?.first().cloned().unwrap_or_else(|| a.missing()))),
    keeping("last", 1..=1, |a| Ok(a.list(0)?.last().cloned().unwrap_or_else(|| a.missing()))),
    keeping("rest", 1..=1, |a| Value::list(a.list(0)?.iter().skip(1).cloned())),
    keeping("initial", 1..=1, |a| Value::list(a.list(0)?.iter().rev().skip(1).rev().cloned())),
    keeping("reverse", 1..=1, |a| Value::list(a.list(0)?.iter().rev().cloned())),
    keeping("append", 2..=2, append),
    keeping("push", 2..=2, append),
    keeping("chunk", 2..=2, |a| {
        let size = Some(a.count(0)?).filter(|size| *size > 0).ok_or("the size is 0")?;
        Value::try_list(a.list(1)?.chunks(size).map(|chunk| Value::list(chunk.iter().cloned())))
    }),
    keeping("seq", 1..=3, seq),
    keeping("prepend", 2..=2, |a| Value::list([a.any(1)].into_iter().chain(a.list(0)?).cloned())),
    keeping("concat", 0..=MANY, |a| {
        Value::list(a.from(0).map(|index| a.list(index)).collect::<Outcome<Vec<_>>>()?.into_iter().flatten().cloned())
    }),
    keeping("slice", 1..=3, slice),
    keeping("has", 2..=2, |a| Ok(Value::Bool(!a.any(1).is_absent() && holds(a.list(1)?, a.any(0))?))),
    keeping("compact", 1..=1, |a| Value::list(a.list(0)?.iter().filter(|item| item.is_true()).cloned())),
    keeping("uniq", 1..=1, |a| sift(a.list(0)?, holds)),
    keeping("without", 1..=MANY, |a| sift(a.list(0)?, |_, item| holds(&a.values[1..], item))),
    keeping("toStrings", 1..=1, |a| {
        Value::try_list(a.list(0)?.iter().map(|item| print::to_text(item).map(Value::Text)))
    }),
    keeping("sortAlpha", 1..=1, sort_alpha),
    keeping("until", 1..=1, |a| a.int(0).and_then(|stop| steps(0, stop, stop.signum()))),
    keeping("untilStep", 3..=3, |a| steps(a.int(0)?, a.int(1)?, a.int(2)?)),
];

fn append(args: Args<'_>) -> Outcome<Value> {
    Value::list(args.list(0)?.iter().chain([args.any(1)]).cloned())
}

/// As in a shell: `LAST`, `FIRST LAST` or `FIRST STEP LAST`, and the result is text.
fn seq(args: Args<'_>) -> Outcome<Value> {
    let count = args.values.len();
    let (first, last) = (if count > 1 { args.int(0)? } else { 1 }, args.int(count - 1)?);
    let direction = if last < first { -1 } else { 1 };
    match &steps(first, last.saturating_add(direction), if count > 2 { args.int(1)? } else { direction })? {
        Value::List(numbers) => strings::joined(numbers, &Text::new(" ")?, Buffer::append),
        other => Ok(other.clone()),
    }
}

fn len(args: Args<'_>) -> Outcome<Value> {
    let length = match args.any(0) {
        Value::List(list) => list.len(),
        Value::Dict(dict) => dict.entries().len(),
        Value::Text(_) | Value::Binary(_) => args.bytes(0)?.len(),
        other => return Err(other.unfit("a list, dict or string")),
    };
    Ok(Value::Int(length as i64))
}

fn slice(args: Args<'_>) -> Outcome<Value> {
    let bound = |index, default| if index < args.values.len() { args.count(index) } else { Ok(default) };
    if let Value::Text(text) = args.any(0) {
        return strings::cut(text, bound(1, 0)?, bound(2, text.len())?);
    }
    let list = args.list(0)?;
    Value::list(list.get(bound(1, 0)?..bound(2, list.len())?).ok_or("the bounds are out of range")?.iter().cloned())
}

fn holds(items: &[Value], wanted: &Value) -> Outcome<bool> {
    for item in items {
        if same(item, wanted, 0)? {
            return Ok(true);
        }
    }
    Ok(false)
}

/// Leaves out each item that is `unwanted`, given the items kept before it.
fn sift(items: &[Value], unwanted: impl Fn(&[Value], &Value) -> Outcome<bool>) -> Outcome<Value> {
    let mut kept = Vec::new();
    for item in items {
        if !unwanted(&kept, item)? {
            kept.push(item.clone());
        }
    }
    Value::list(kept)
}

fn sort_alpha(args: Args<'_>) -> Outcome<Value> {
    let items = args.list(0).unwrap_or(args.values);
    let mut texts = items.iter().map(print::to_text).collect::<Outcome<Vec<_>>>()?;
    // A sort cannot be stopped, and a short list can hold one huge string many times. Counting each copy bounds it.
    let _charge = Charge::new(texts.iter().map(|text| text.len()).fold(0, usize::saturating_add))?;
    texts.sort();
    Value::list(texts.into_iter().map(Value::Text))
}

fn steps(start: i64, stop: i64, step: i64) -> Outcome<Value> {
    let count =
        if step == 0 || (start < stop) != (step > 0) { 0 } else { start.abs_diff(stop).div_ceil(step.unsigned_abs()) };
    let count = usize::try_from(count).unwrap_or(usize::MAX);
    // Refuses a huge list before any of it is built.
    Charge::new(count.saturating_mul(size_of::<Value>()))?;
    Value::list(std::iter::successors(Some(start), |at| at.checked_add(step)).take(count).map(Value::Int))
}
