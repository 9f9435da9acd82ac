//! Semantic versions, and ranges of them in Helm's dialect, which differs from Cargo's.

use semver::{BuildMetadata, Prerelease, Version};

use super::{Args, Function, plain};
use crate::text::Text;
use crate::value::Value;
use crate::{Outcome, budget};

pub(super) static ALL: &[Function] = &[
    plain("semver", 1..=1, fields),
    plain("semverCompare", 2..=2, |a| satisfies(a.text(0)?, &version(a.text(1)?)?).map(Value::Bool)),
];

pub(super) static METHODS: &[Function] = &[
    plain(".Compare", 2..=2, |a| order(a).map(|order| Value::Int(order as i64))),
    plain(".Equal", 2..=2, |a| order(a).map(|order| Value::Bool(order.is_eq()))),
    plain(".LessThan", 2..=2, |a| order(a).map(|order| Value::Bool(order.is_lt()))),
    plain(".GreaterThan", 2..=2, |a| order(a).map(|order| Value::Bool(order.is_gt()))),
];

const BAD_RANGE: &str = "the range of versions is invalid";
const MAX_RANGE_BYTES: usize = 4 << 10;

/// A version whose later numbers may be left out.
struct Partial {
    /// With zeros for those.
    lowest: Version,
    given: usize,
}

impl Partial {
    fn parse(text: &str, wildcards: &[&str]) -> Option<Self> {
        let text = text.strip_prefix('v').unwrap_or(text);
        let (text, build) = text.split_once('+').unwrap_or((text, ""));
        let (text, pre) = text.split_once('-').unwrap_or((text, ""));
        let (mut numbers, mut given) = ([0; 3], 0);
        for (index, word) in text.split('.').take_while(|word| !wildcards.contains(word)).enumerate() {
            (*numbers.get_mut(index)?, given) = (word.parse().ok()?, index + 1);
        }
        let [major, minor, patch] = numbers;
        let (pre, build) = (Prerelease::new(pre).ok()?, BuildMetadata::new(build).ok()?);
        Some(Self { lowest: Version { major, minor, patch, pre, build }, given })
    }

    fn admits(&self, operator: &str, version: &Version) -> Option<bool> {
        let numbers = |version: &Version| [version.major, version.minor, version.patch];
        let (ours, theirs) = (numbers(&self.lowest), numbers(version));
        let (order, whole) = (version.cmp_precedence(&self.lowest), self.given == 3);
        let within = |count: usize| order.is_ge() && theirs[..count] == ours[..count];
        // Helm takes `*` for `0.0` here, and for `0.0.0` after `^`, `!=` and `>`.
        let (any, compared) = (self.given == 0, if self.given == 0 { 2 } else { self.given });
        let roughly = theirs[..compared].cmp(&ours[..compared]);
        Some(match operator {
            "" | "=" if whole => order.is_eq(),
            "~" | "~>" if whole && ours == [0; 3] => order.is_ge(),
            "" | "=" | "~" | "~>" => within(self.given.min(2)),
            "^" if any => within(3),
            "^" => within(ours[..self.given].iter().position(|number| *number > 0).map_or(self.given, |at| at + 1)),
            "!=" if whole || any || !self.lowest.pre.is_empty() => order.is_ne(),
            "!=" => roughly.is_ne(),
            ">" if whole || any => order.is_gt(),
            ">" => roughly.is_gt(),
            "<=" | "=<" if whole => order.is_le(),
            "<=" | "=<" => roughly.is_le(),
            ">=" | "=>" => order.is_ge(),
            "<" => order.is_lt(),
            _ => return None,
        })
    }
}

fn version(text: &str) -> Outcome<Version> {
    Partial::parse(text, &[]).map(|partial| partial.lowest).ok_or_else(|| "the text is not a semantic version".into())
}

fn order(args: Args<'_>) -> Outcome<std::cmp::Ordering> {
    let parsed = |at: usize| match args.any(at) {
        Value::Dict(fields) if let Some(Value::Text(text)) = fields.get("String") => version(&text),
        _ => Err("it compares two results of semver".into()),
    };
    Ok(parsed(0)?.cmp_precedence(&parsed(1)?))
}

fn fields(args: Args<'_>) -> Outcome<Value> {
    let version = version(args.text(0)?)?;
    let number = |number: u64| number.try_into().map(Value::Int).map_err(|_| "a number is too large".to_owned());
    let fields = [
        ("Major", number(version.major)),
        ("Minor", number(version.minor)),
        ("Patch", number(version.patch)),
        ("Prerelease", Value::text(version.pre.as_str())),
        ("Metadata", Value::text(version.build.as_str())),
        ("Original", Ok(args.any(0).clone())),
        ("String", Value::text(version.to_string())),
    ];
    Value::dict(fields.map(|(key, value)| Ok((Text::new(key)?, value?))))
}

fn satisfies(range: &str, version: &Version) -> Outcome<bool> {
    budget::step()?;
    if range.len() > MAX_RANGE_BYTES {
        return Err("the range of versions is longer than the limit".into());
    }
    range.split("||").try_fold(false, |any, bounds| Ok(meets_all(bounds, version).ok_or(BAD_RANGE)? || any))
}

/// A prerelease meets only bounds of which one names a prerelease.
fn meets_all(mut text: &str, version: &Version) -> Option<bool> {
    let is_gap = |c: char| c == ',' || c.is_whitespace();
    let (mut met, mut prereleases, mut ends_span) = (None, false, false);
    while let rest = text.trim_start_matches(is_gap)
        && !rest.is_empty()
    {
        let (operator, rest) = rest.split_at(rest.find(|c| !"<>=!~^".contains(c))?);
        let (bound, rest) = rest.trim_start().split_once(is_gap).unwrap_or((rest.trim_start(), ""));
        let span = rest.trim_start().strip_prefix("- ");
        let operator = match span {
            Some(_) => ">=",
            None if ends_span => "<=",
            None => operator,
        };
        let bound = Partial::parse(bound, &["x", "X", "*"])?;
        met = Some(bound.admits(operator, version)? && met.unwrap_or(true));
        prereleases |= !bound.lowest.pre.is_empty();
        (text, ends_span) = (span.unwrap_or(rest), span.is_some());
    }
    Some(met.filter(|_| !ends_span)? && (prereleases || version.pre.is_empty()))
}
