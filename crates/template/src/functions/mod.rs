//! The functions that a template can call: Go's own, and those of Helm that always give the same result.

mod args;
mod cases;
pub(crate) mod dicts;
mod encoding;
mod floats;
mod lists;
mod logic;
mod numbers;
mod paths;
mod printf;
mod prose;
mod regex;
mod strings;
mod to_json;
mod to_toml;
pub(crate) mod to_yaml;
mod versions;

use std::collections::HashMap;
use std::ops::RangeInclusive;
use std::sync::LazyLock;

pub(crate) use self::args::Args;
use crate::pieces::Origin;
use crate::text::Text;
use crate::value::Value;
use crate::{Outcome, print};

/// The complaint of `index`, which `await` takes for a missing value.
pub(crate) const OUT_OF_RANGE: &str = "the index is out of range";

/// As the upper end of a count of arguments.
const MANY: usize = usize::MAX;

pub(crate) struct Function {
    pub(crate) name: &'static str,
    count: RangeInclusive<usize>,
    pub(crate) body: Body,
    strings: Strings,
}

/// Where the strings in a function's result come from.
#[derive(Clone, Copy)]
enum Strings {
    /// It makes them, so they have the origin of its arguments.
    Made,
    /// The same, but they are codes, which stay strings even if they happen to be all digits.
    Encoded,
    /// It passes them on, with their pieces.
    Kept,
    /// It changes the argument at this index, and the pieces in that stay apart if they can.
    Changed(usize),
}

type Run = fn(Args<'_>) -> Outcome<Value>;

/// All but the first two need the interpreter's help.
#[derive(Clone, Copy)]
pub(crate) enum Body {
    Plain(Run),
    /// Its errors are the author's own words, and get no prefix.
    Speaking(Run),
    /// Evaluates arguments only until one has this truth.
    FirstThatIs(bool),
    Include,
    Tpl,
    Lookup,
    Await,
    Nothing,
}

const fn plain(name: &'static str, count: RangeInclusive<usize>, run: Run) -> Function {
    Function { name, count, body: Body::Plain(run), strings: Strings::Made }
}

const fn encoder(name: &'static str, run: Run) -> Function {
    Function { name, count: 1..=1, body: Body::Plain(run), strings: Strings::Encoded }
}

const fn keeping(name: &'static str, count: RangeInclusive<usize>, run: Run) -> Function {
    special(name, count, Body::Plain(run))
}

const fn changing(name: &'static str, count: usize, subject: usize, run: Run) -> Function {
    Function { name, count: count..=count, body: Body::Plain(run), strings: Strings::Changed(subject) }
}

const fn special(name: &'static str, count: RangeInclusive<usize>, body: Body) -> Function {
    Function { name, count, body, strings: Strings::Kept }
}

impl Function {
    /// Runs its body, and gives the strings of the result their origin.
    pub(crate) fn run(&self, run: Run, args: Args<'_>) -> Outcome<Value> {
        if let Strings::Changed(subject) = self.strings {
            let mut values = args.values.to_vec();
            let mut change = |part: &Text| {
                values[subject] = Value::Text(part.clone());
                print::to_text(&run(Args { values: &values, ..args })?)
            };
            return args.text(subject)?.changed(self.name, &mut change).map(Value::Text);
        }
        let result = run(args)?;
        if matches!(self.strings, Strings::Kept) || !matches!(result, Value::Text(_) | Value::List(_) | Value::Dict(_))
        {
            return Ok(result);
        }
        let mut origin = Origin::Template;
        for value in args.values {
            origin = origin.max(value.origin(0)?);
        }
        match (origin, self.strings) {
            (Origin::Untyped, Strings::Encoded) => result.with_origin(Origin::Typed, 0),
            _ => result.with_origin(origin, 0),
        }
    }

    pub(crate) fn check_count(&self, given: usize) -> Outcome<()> {
        let wanted = match (*self.count.start(), *self.count.end()) {
            _ if self.count.contains(&given) => return Ok(()),
            (min, MANY) => format!("at least {min}"),
            (min, max) if min == max => min.to_string(),
            (min, max) => format!("{min} to {max}"),
        };
        Err(format!("wrong number of arguments for {}: expected {wanted}, found {given}", self.name))
    }
}

static TEMPLATES: &[Function] = &[special("include", 2..=2, Body::Include), special("tpl", 2..=2, Body::Tpl)];

/// Those whose results Helm cannot give without a cluster, or at all.
static CLUSTER: &[Function] = &[
    keeping("raw", 1..=1, |a| a.any(0).with_origin(Origin::Template, 0)),
    special("lookup", 4..=4, Body::Lookup),
    special("await", 1..=1, Body::Await),
    special("nothing", 0..=0, Body::Nothing),
];

static ALL: &[&[Function]] = &[
    TEMPLATES,
    cases::ALL,
    dicts::ALL,
    encoding::ALL,
    floats::ALL,
    lists::ALL,
    logic::ALL,
    numbers::ALL,
    paths::ALL,
    printf::ALL,
    prose::ALL,
    regex::ALL,
    strings::ALL,
    versions::ALL,
];

/// A method that takes one argument. Its object comes first.
pub(crate) fn method(name: &str) -> Option<&'static Function> {
    versions::METHODS.iter().find(|method| method.name.strip_prefix('.') == Some(name))
}

pub(crate) fn find(name: &str) -> Option<&'static Function> {
    static BY_NAME: LazyLock<HashMap<&str, &Function>> = LazyLock::new(|| {
        ALL.iter().copied().flatten().chain(CLUSTER).map(|function| (function.name, function)).collect()
    });
    // Helm's `mustToJson` reports the errors that its `toJson` hides. Here every function reports them.
    let lenient = || {
        let (initial, rest) = name.strip_prefix("must")?.split_at_checked(1)?;
        BY_NAME.get(&*format!("{}{rest}", initial.to_ascii_lowercase()))
    };
    BY_NAME.get(name).or_else(lenient).copied()
}

/// Why a function that Helm or Sprig has is left out on purpose.
pub(crate) fn why_withheld(name: &str) -> Option<&'static str> {
    Some(match name {
        "randAlpha"
        | "randAlphaNum"
        | "randAscii"
        | "randBytes"
        | "randInt"
        | "randNumeric"
        | "shuffle"
        | "uuidv4"
        | "bcrypt"
        | "htpasswd"
        | "encryptAES"
        | "genCA"
        | "genCAWithKey"
        | "genPrivateKey"
        | "genSelfSignedCert"
        | "genSelfSignedCertWithKey"
        | "genSignedCert"
        | "genSignedCertWithKey" => {
            "it is random, so every synthesis would change the objects; use spec.generate, or pass the value in through an input"
        }
        "now" | "ago" | "date" | "dateInZone" | "dateModify" | "htmlDate" | "htmlDateInZone" | "toDate"
        | "unixEpoch" | "durationRound" => {
            "templates have no clock, so that the same inputs always give the same objects"
        }
        "env" | "expandenv" => "templates cannot read the worker's environment; .Env holds the composition's variables",
        "getHostByName" => "templates cannot reach the network",
        _ => return None,
    })
}

#[cfg(test)]
mod tests {
    #[test]
    fn every_function_is_compared_with_helm() {
        let cases = include_str!("../../tests/engine/helm.txt");
        let words: Vec<_> = cases.split(|c: char| !c.is_alphanumeric()).collect();
        let names = super::ALL.iter().copied().flatten().map(|function| function.name);
        assert_eq!(names.filter(|name| !words.contains(name)).collect::<Vec<_>>(), [""; 0]);
    }
}
