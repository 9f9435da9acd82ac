//! Regular expressions in Go's dialect.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::rc::Rc;

use regex_automata::meta::Regex;
use regex_automata::util::captures::Captures;

use super::{Args, Function, changing, plain};
use crate::budget::Charge;
use crate::value::Value;
use crate::{Outcome, print};

pub(super) static ALL: &[Function] = &[
    plain("regexMatch", 2..=2, |a| prepare(a).map(|(regex, text)| Value::Bool(regex.is_match(text)))),
    plain("regexFind", 2..=2, |a| {
        prepare(a).and_then(|(regex, text)| Value::text(regex.find(text).map_or("", |found| &text[found.range()])))
    }),
    plain("regexFindAll", 3..=3, |a| {
        let (regex, text) = prepare(a)?;
        Value::try_list(regex.find_iter(text).take(at_most(a)?).map(|found| Value::text(&text[found.range()])))
    }),
    changing("regexReplaceAll", 3, 1, |a| replace(a, true)),
    changing("regexReplaceAllLiteral", 3, 1, |a| replace(a, false)),
    plain("regexSplit", 3..=3, split),
    plain("regexQuoteMeta", 1..=1, |a| {
        Value::written(|out| {
            print::escaped(out, a.text(0)?, |c| r"\.+*?()|[]{}^$".contains(c).then(|| format!("\\{c}")))
        })
    }),
];

const MAX_PATTERN_BYTES: usize = 16 << 10;
const MAX_GROUPS: usize = 100;
const MAX_COMPILED_BYTES: usize = 1 << 20;
/// One search cannot be stopped. At worst its time grows with the size of the automaton times that of the text.
const MAX_WORK: u64 = 1 << 34;
const MAX_CACHED: usize = 16;

thread_local! {
    static COMPILED: RefCell<BTreeMap<String, Rc<Regex>>> = const { RefCell::new(BTreeMap::new()) };
}

/// The compiled first argument, and the second.
fn prepare(args: Args<'_>) -> Outcome<(Rc<Regex>, &str)> {
    let (pattern, text): (&str, &str) = (args.text(0)?, args.text(1)?);
    let regex = COMPILED.with_borrow_mut(|compiled| -> Outcome<_> {
        if let Some(regex) = compiled.get(pattern) {
            return Ok(regex.clone());
        }
        if compiled.len() == MAX_CACHED {
            compiled.clear();
        }
        let regex = Rc::new(compile(pattern)?);
        compiled.insert(pattern.into(), regex.clone());
        Ok(regex)
    })?;
    if (regex.memory_usage() as u64).saturating_mul(text.len() as u64) > MAX_WORK {
        return Err("the text is longer than the limit for a pattern of this size".into());
    }
    Ok((regex, text))
}

fn compile(pattern: &str) -> Outcome<Regex> {
    const TOO_LARGE: &str = "the pattern is larger than the limit";
    if pattern.len() > MAX_PATTERN_BYTES {
        return Err(TOO_LARGE.into());
    }
    let config = Regex::config().nfa_size_limit(Some(MAX_COMPILED_BYTES));
    match Regex::builder().configure(config).build(&from_go(pattern)) {
        Ok(regex) if regex.captures_len() <= MAX_GROUPS => Ok(regex),
        // The whole message quotes the pattern, which may come from an input. Its last line is the cause alone.
        Err(ref error) if let Some(syntax) = error.syntax_error() => {
            let message = syntax.to_string();
            Err(format!("the pattern is invalid: {}", message.rsplit("error: ").next().unwrap_or_default()))
        }
        _ => Err(TOO_LARGE.into()),
    }
}

/// Go's `\d`, `\s`, `\w` and `\b` are ASCII, and it takes as literal some punctuation that means something to Rust.
fn from_go(pattern: &str) -> String {
    let mut rust = String::new();
    let mut in_class = false;
    let mut rest = pattern;
    // In a class: whether a range could start from the last character, and whether one has.
    let (mut after_single, mut in_range, mut at_start) = (false, false, false);
    let literal = |c: char| format!(r"\x{{{:x}}}", u32::from(c));
    while let Some(c) = rest.chars().next() {
        let through = |end: &str| rest.find(end).map_or(rest.len(), |at| at + end.len());
        let (was_in_class, mut spelt) = (in_class, String::new());
        let (length, replacement) = match rest.as_bytes() {
            [b'\\', b'Q', ..] if !in_class => {
                spelt.extend(rest[2..through(r"\E")].trim_end_matches(r"\E").chars().map(literal));
                (through(r"\E"), Some(spelt.as_str()))
            }
            // A single digit would be a back reference.
            [b'\\', b'0', ..] | [b'\\', b'1'..=b'7', b'0'..=b'7', ..] => {
                let digits = rest[1..].bytes().take(3).take_while(|digit| matches!(digit, b'0'..=b'7')).count();
                spelt.extend(u32::from_str_radix(&rest[1..=digits], 8).ok().and_then(char::from_u32).map(literal));
                (1 + digits, Some(spelt.as_str()))
            }
            [b'-', after @ ..] if in_class && after_single && !after.starts_with(b"]") => {
                (rest, after_single, in_range) = (&rest[1..], false, true);
                rust.push('-');
                continue;
            }
            // Two of them would subtract one set from another.
            [b'-', ..] if in_class => (1, Some(r"\-")),
            [b'\\', b'd', ..] => (2, Some("[0-9]")),
            [b'\\', b'D', ..] => (2, Some("[^0-9]")),
            [b'\\', b's', ..] => (2, Some(r"[\t\n\f\r ]")),
            [b'\\', b'S', ..] => (2, Some(r"[^\t\n\f\r ]")),
            [b'\\', b'w', ..] => (2, Some("[0-9A-Za-z_]")),
            [b'\\', b'W', ..] => (2, Some("[^0-9A-Za-z_]")),
            [b'\\', b'b', ..] => (2, Some(r"(?-u:\b)")),
            [b'\\', b'B', ..] => (2, Some(r"(?-u:\B)")),
            [b'\\', b'<', ..] => (2, Some("<")),
            [b'\\', b'>', ..] => (2, Some(">")),
            [b'\\', b'p' | b'P' | b'x', b'{', ..] => (through("}"), None),
            [b'\\', ..] => (rest.ceil_char_boundary(2.min(rest.len())), None),
            [b'[', b':', ..] if in_class => (through(":]"), None),
            [b'[', ..] if in_class => (1, Some(r"\[")),
            [b'&', ..] if in_class => (1, Some(r"\&")),
            [b'~', ..] if in_class => (1, Some(r"\~")),
            [b'[', after @ ..] => {
                in_class = true;
                (1 + usize::from(after.starts_with(b"^")), None)
            }
            // A bracket that comes first does not close the class.
            [b']', ..] if at_start => (1, Some(r"\]")),
            [b']', ..] => {
                in_class = false;
                (1, None)
            }
            [b'{', after @ ..] if !after.first().is_some_and(u8::is_ascii_digit) => (1, Some(r"\{")),
            _ => (c.len_utf8(), None),
        };
        let single = !matches!(
            rest.as_bytes(),
            [b'\\', b'd' | b'D' | b's' | b'S' | b'w' | b'W' | b'p' | b'P', ..] | [b'[', b':', ..]
        );
        (after_single, in_range, at_start) = (was_in_class && single && !in_range, false, in_class && !was_in_class);
        rust.push_str(replacement.unwrap_or(&rest[..length]));
        rest = &rest[length..];
    }
    rust
}

/// The third argument, where a negative count means all.
fn at_most(args: Args<'_>) -> Outcome<usize> {
    Ok(args.int(2)?.try_into().unwrap_or(usize::MAX))
}

fn replace(args: Args<'_>, expands: bool) -> Outcome<Value> {
    let ((regex, text), replacement) = (prepare(args)?, args.text(2)?);
    let references = if expands { replacement.matches('$').count() } else { 0 };
    let expanded = |captures: &Captures, length: usize| {
        Charge::new(references.saturating_mul(length)).map(|_| captures.interpolate_string(text, replacement))
    };
    Value::written(|out| {
        let mut done = 0;
        for captures in regex.captures_iter(text) {
            let Some(found) = captures.get_match() else { break };
            out.push(&text[done..found.start()])?;
            if references > 0 {
                out.push_from(&expanded(&captures, found.len())?, replacement.origin())?
            } else {
                out.append(replacement)?
            }
            done = found.end();
        }
        out.push(&text[done..])
    })
}

fn split(args: Args<'_>) -> Outcome<Value> {
    let ((regex, text), most) = (prepare(args)?, at_most(args)?);
    // Go does not split at an empty match at either end.
    let separators = regex.find_iter(text).filter(|found| found.end() > 0 && found.start() < text.len());
    let cuts = separators
        .map(|found| found.range())
        .take(most.saturating_sub(1))
        .chain(std::iter::once(text.len()..text.len()));
    let mut start = 0;
    Value::try_list(cuts.take(most).map(|cut| Value::text(&text[std::mem::replace(&mut start, cut.end)..cut.start])))
}
