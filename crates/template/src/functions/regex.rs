//! Regular expressions in Go's dialect.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::iter;
use std::rc::Rc;

use regex_automata::meta::Regex;

use super::args::Args;
use super::function::{Function, Subject, changing, making};
use crate::budget::Charge;
use crate::error::ErrorCause;
use crate::print;
use crate::value::Value;

pub(super) static ALL: &[Function] = &[
    making("regexMatch", 2..=2, is_match),
    making("regexFind", 2..=2, find),
    making("regexFindAll", 3..=3, find_all),
    changing("regexReplaceAll", 3..=3, Subject(1), |a| replace_all(a, Replacement::Expanded)),
    changing("regexReplaceAllLiteral", 3..=3, Subject(1), |a| replace_all(a, Replacement::Literal)),
    making("regexSplit", 3..=3, split),
    making("regexQuoteMeta", 1..=1, quote_meta),
];

const MAX_PATTERN_BYTES: usize = 16 << 10;
const MAX_GROUPS: usize = 100;
const MAX_COMPILED_BYTES: usize = 1 << 20;
/// The size of the automaton times that of the text, with which the time of a search grows at worst. One search cannot
/// be stopped.
const MAX_WORK: u64 = 1 << 34;
const MAX_CACHED: usize = 16;

thread_local! {
    static COMPILED: RefCell<BTreeMap<String, Rc<Regex>>> = const { RefCell::new(BTreeMap::new()) };
}

/// The first argument compiled, and the second, which is the text to search.
fn regex_and_text(args: Args<'_>) -> Result<(Rc<Regex>, &str), ErrorCause> {
    let pattern = args.text(0)?;
    let text = args.text(1)?;
    let regex = compile_cached(pattern)?;
    if (regex.memory_usage() as u64).saturating_mul(text.len() as u64) > MAX_WORK {
        return Err(ErrorCause::new("the text is longer than the limit for a pattern of this size"));
    }
    Ok((regex, text))
}

fn compile_cached(pattern: &str) -> Result<Rc<Regex>, ErrorCause> {
    COMPILED.with_borrow_mut(|compiled| {
        if let Some(regex) = compiled.get(pattern) {
            return Ok(regex.clone());
        }
        if compiled.len() == MAX_CACHED {
            compiled.clear();
        }
        let regex = Rc::new(compile(pattern)?);
        compiled.insert(pattern.into(), regex.clone());
        Ok(regex)
    })
}

fn compile(pattern: &str) -> Result<Regex, ErrorCause> {
    const TOO_LARGE: &str = "the pattern is larger than the limit";
    if pattern.len() > MAX_PATTERN_BYTES {
        return Err(ErrorCause::new(TOO_LARGE));
    }
    let config = Regex::config().nfa_size_limit(Some(MAX_COMPILED_BYTES));
    match Regex::builder().configure(config).build(&rondo_go_regex::to_rust(pattern)) {
        Ok(regex) if regex.captures_len() <= MAX_GROUPS => Ok(regex),
        // The whole message quotes the pattern, which may come from an input. Its last line is the cause alone.
        Err(ref error) if let Some(syntax) = error.syntax_error() => {
            let message = syntax.to_string();
            Err(ErrorCause::new(format!(
                "the pattern is invalid: {}",
                message.rsplit("error: ").next().unwrap_or_default()
            )))
        }
        _ => Err(ErrorCause::new(TOO_LARGE)),
    }
}

/// The third argument, where a negative count means all.
fn max_results(args: Args<'_>) -> Result<usize, ErrorCause> {
    Ok(args.int(2)?.try_into().unwrap_or(usize::MAX))
}

fn is_match(args: Args<'_>) -> Result<Value, ErrorCause> {
    let (regex, text) = regex_and_text(args)?;
    Ok(Value::Bool(regex.is_match(text)))
}

fn find(args: Args<'_>) -> Result<Value, ErrorCause> {
    let (regex, text) = regex_and_text(args)?;
    Value::text(regex.find(text).map_or("", |found| &text[found.range()]))
}

fn find_all(args: Args<'_>) -> Result<Value, ErrorCause> {
    let (regex, text) = regex_and_text(args)?;
    Value::try_list(regex.find_iter(text).take(max_results(args)?).map(|found| Value::text(&text[found.range()])))
}

#[derive(Clone, Copy)]
enum Replacement {
    /// `$1` and `${name}` stand for groups of the match.
    Expanded,
    Literal,
}

fn replace_all(args: Args<'_>, kind: Replacement) -> Result<Value, ErrorCause> {
    let (regex, text) = regex_and_text(args)?;
    let replacement = args.text(2)?;
    let references = match kind {
        Replacement::Expanded => replacement.matches('$').count(),
        Replacement::Literal => 0,
    };

    Value::build_text(|out| {
        let mut done = 0;
        for captures in regex.captures_iter(text) {
            let Some(found) = captures.get_match() else { break };
            out.push(&text[done..found.start()])?;
            done = found.end();

            if references == 0 {
                out.append(replacement)?;
            } else {
                // Refuses a huge expansion before it is built.
                Charge::new(references.saturating_mul(found.len()))?;
                out.push_from(&captures.interpolate_string(text, replacement), replacement.origin())?;
            }
        }
        out.push(&text[done..])
    })
}

fn split(args: Args<'_>) -> Result<Value, ErrorCause> {
    let (regex, text) = regex_and_text(args)?;
    let max_fields = max_results(args)?;

    // Go does not split at an empty match at either end.
    let matches = regex.find_iter(text).filter(|found| found.end() > 0 && found.start() < text.len());
    let separators = matches.map(|found| found.range()).take(max_fields.saturating_sub(1));
    let end_of_text = iter::once(text.len()..text.len());

    let mut start = 0;
    Value::try_list(separators.chain(end_of_text).take(max_fields).map(|separator| {
        let field = &text[start..separator.start];
        start = separator.end;
        Value::text(field)
    }))
}

fn quote_meta(args: Args<'_>) -> Result<Value, ErrorCause> {
    let escape = |c| if r"\.+*?()|[]{}^$".contains(c) { Some(format!("\\{c}")) } else { None };
    Value::build_text(|out| print::escaped(out, args.text(0)?, escape))
}
