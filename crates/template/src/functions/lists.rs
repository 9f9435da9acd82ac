//! Functions on lists. None changes its argument.

use super::args::Args;
use super::function::{Function, MANY, keeping};
use super::logic::deep_equal;
use super::strings;
use crate::budget::Charge;
use crate::error::ErrorCause;
use crate::print;
use crate::text::{Buffer, Text};
use crate::value::Value;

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
    keeping("chunk", 2..=2, chunk),
    keeping("seq", 1..=3, seq),
    keeping("prepend", 2..=2, |a| Value::list([a.any(1)].into_iter().chain(a.list(0)?).cloned())),
    keeping("concat", 0..=MANY, concat),
    keeping("slice", 1..=3, slice),
    keeping("has", 2..=2, |a| Ok(Value::Bool(!a.any(1).is_absent() && contains(a.list(1)?, a.any(0))?))),
    keeping("compact", 1..=1, |a| Value::list(a.list(0)?.iter().filter(|item| item.is_true()).cloned())),
    keeping("uniq", 1..=1, |a| filter_out(a.list(0)?, contains)),
    keeping("without", 1..=MANY, |a| filter_out(a.list(0)?, |_, item| contains(&a.values[1..], item))),
    keeping("toStrings", 1..=1, |a| {
        Value::try_list(a.list(0)?.iter().map(|item| print::to_text(item).map(Value::Text)))
    }),
    keeping("sortAlpha", 1..=1, sort_alpha),
    keeping("until", 1..=1, |a| steps(0, a.int(0)?, a.int(0)?.signum())),
    keeping("untilStep", 3..=3, |a| steps(a.int(0)?, a.int(1)?, a.int(2)?)),
];

fn append(args: Args<'_>) -> Result<Value, ErrorCause> {
    Value::list(args.list(0)?.iter().chain([args.any(1)]).cloned())
}

fn chunk(args: Args<'_>) -> Result<Value, ErrorCause> {
    let size = args.count(0)?;
    if size == 0 {
        return Err(ErrorCause::new("the size is 0"));
    }
    Value::try_list(args.list(1)?.chunks(size).map(|chunk| Value::list(chunk.iter().cloned())))
}

fn concat(args: Args<'_>) -> Result<Value, ErrorCause> {
    let lists = args.indexes_from(0).map(|index| args.list(index)).collect::<Result<Vec<_>, _>>()?;
    Value::list(lists.into_iter().flatten().cloned())
}

/// As in a shell: `LAST`, `FIRST LAST` or `FIRST STEP LAST`, and the result is text.
fn seq(args: Args<'_>) -> Result<Value, ErrorCause> {
    let count = args.values.len();
    let first = if count > 1 { args.int(0)? } else { 1 };
    let last = args.int(count - 1)?;
    let direction = if last < first { -1 } else { 1 };
    let step = if count > 2 { args.int(1)? } else { direction };

    match &steps(first, last.saturating_add(direction), step)? {
        Value::List(numbers) => strings::joined(numbers, &Text::new(" ")?, Buffer::append),
        other => Ok(other.clone()),
    }
}

fn len(args: Args<'_>) -> Result<Value, ErrorCause> {
    let length = match args.any(0) {
        Value::List(list) => list.len(),
        Value::Dict(dict) => dict.entries().len(),
        Value::Text(_) | Value::Binary(_) => args.bytes(0)?.len(),
        other => return Err(other.type_error("a list, dict or string")),
    };
    Ok(Value::Int(length as i64))
}

fn slice(args: Args<'_>) -> Result<Value, ErrorCause> {
    let bound = |index, default| if index < args.values.len() { args.count(index) } else { Ok(default) };
    if let Value::Text(text) = args.any(0) {
        return strings::cut(text, bound(1, 0)?, bound(2, text.len())?);
    }

    let list = args.list(0)?;
    match list.get(bound(1, 0)?..bound(2, list.len())?) {
        Some(items) => Value::list(items.iter().cloned()),
        None => Err(ErrorCause::new("the bounds are out of range")),
    }
}

fn contains(items: &[Value], wanted: &Value) -> Result<bool, ErrorCause> {
    for item in items {
        if deep_equal(item, wanted, 0)? {
            return Ok(true);
        }
    }
    Ok(false)
}

/// Leaves out each item that is `unwanted`, given the items kept before it.
fn filter_out(
    items: &[Value],
    unwanted: impl Fn(&[Value], &Value) -> Result<bool, ErrorCause>,
) -> Result<Value, ErrorCause> {
    let mut kept = Vec::new();
    for item in items {
        if !unwanted(&kept, item)? {
            kept.push(item.clone());
        }
    }
    Value::list(kept)
}

fn sort_alpha(args: Args<'_>) -> Result<Value, ErrorCause> {
    // As in Helm, a value that is no list counts as a list of one.
    let items = args.list(0).unwrap_or(args.values);
    let mut texts = items.iter().map(print::to_text).collect::<Result<Vec<_>, ErrorCause>>()?;
    // A sort cannot be stopped, and a short list can hold one huge string many times. Counting each copy bounds it.
    let _charge = Charge::new(texts.iter().map(|text| text.len()).fold(0, usize::saturating_add))?;
    texts.sort();
    Value::list(texts.into_iter().map(Value::Text))
}

/// The numbers from `start` up to or down to `stop`, without `stop` itself.
fn steps(start: i64, stop: i64, step: i64) -> Result<Value, ErrorCause> {
    let never_arrives = step == 0 || (start < stop) != (step > 0);
    let count = if never_arrives { 0 } else { start.abs_diff(stop).div_ceil(step.unsigned_abs()) };
    let count = usize::try_from(count).unwrap_or(usize::MAX);
    // Refuses a huge list before any of it is built.
    Charge::new(count.saturating_mul(size_of::<Value>()))?;
    Value::list(std::iter::successors(Some(start), |at| at.checked_add(step)).take(count).map(Value::Int))
}
