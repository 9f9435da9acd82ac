//! Semantic versions, and ranges of them in Helm's dialect, which differs from Cargo's.

use std::cmp::Ordering;

use semver::{BuildMetadata, Prerelease, Version};

use super::args::Args;
use super::function::{Function, making};
use crate::budget;
use crate::error::ErrorCause;
use crate::text::Text;
use crate::value::Value;

pub(super) static ALL: &[Function] = &[
    making("semver", 1..=1, semver),
    making("semverCompare", 2..=2, |a| satisfies(a.text(0)?, &parse_version(a.text(1)?)?).map(Value::Bool)),
];

/// The methods of a result of `semver`.
pub(super) static METHODS: &[Function] = &[
    making(".Compare", 2..=2, |a| order(a).map(|order| Value::Int(order as i64))),
    making(".Equal", 2..=2, |a| order(a).map(|order| Value::Bool(order.is_eq()))),
    making(".LessThan", 2..=2, |a| order(a).map(|order| Value::Bool(order.is_lt()))),
    making(".GreaterThan", 2..=2, |a| order(a).map(|order| Value::Bool(order.is_gt()))),
];

const MAX_RANGE_BYTES: usize = 4 << 10;
const WILDCARDS: [&str; 3] = ["x", "X", "*"];

/// A version whose later numbers may be left out, such as `1.2` or `1.x`.
struct PartialVersion {
    /// The version with zeros for the numbers that are left out.
    lowest: Version,
    /// How many of the three numbers are given.
    given: usize,
}

impl PartialVersion {
    fn parse(text: &str, wildcards: &[&str]) -> Option<Self> {
        let text = text.strip_prefix('v').unwrap_or(text);
        let (text, build) = text.split_once('+').unwrap_or((text, ""));
        let (text, pre) = text.split_once('-').unwrap_or((text, ""));

        let mut numbers = [0; 3];
        let mut given = 0;
        for word in text.split('.').take_while(|word| !wildcards.contains(word)) {
            *numbers.get_mut(given)? = word.parse().ok()?;
            given += 1;
        }

        let [major, minor, patch] = numbers;
        let pre = Prerelease::new(pre).ok()?;
        let build = BuildMetadata::new(build).ok()?;
        Some(Self { lowest: Version { major, minor, patch, pre, build }, given })
    }

    /// Whether `version` meets the bound that `operator` and this version make. `None` if there is no such operator.
    fn admits(&self, operator: &str, version: &Version) -> Option<bool> {
        let ours = numbers_of(&self.lowest);
        let theirs = numbers_of(version);
        let is_complete = self.given == 3;
        let is_wildcard = self.given == 0;

        let order = version.cmp_precedence(&self.lowest);
        // The order by the given numbers alone. Helm takes `*` for `0.0` here, and for `0.0.0` after `^`, `!=` and `>`.
        let compared = if is_wildcard { 2 } else { self.given };
        let rough_order = theirs[..compared].cmp(&ours[..compared]);
        let is_later_with_same_first = |count: usize| order.is_ge() && theirs[..count] == ours[..count];

        let admits = match operator {
            "" | "=" if is_complete => order.is_eq(),
            "~" | "~>" if is_complete && ours == [0; 3] => order.is_ge(),
            "" | "=" | "~" | "~>" => is_later_with_same_first(self.given.min(2)),
            "^" if is_wildcard => is_later_with_same_first(3),
            "^" => {
                let first_nonzero = ours[..self.given].iter().position(|number| *number > 0);
                is_later_with_same_first(first_nonzero.map_or(self.given, |at| at + 1))
            }
            "!=" if is_complete || is_wildcard || !self.lowest.pre.is_empty() => order.is_ne(),
            "!=" => rough_order.is_ne(),
            ">" if is_complete || is_wildcard => order.is_gt(),
            ">" => rough_order.is_gt(),
            "<=" | "=<" if is_complete => order.is_le(),
            "<=" | "=<" => rough_order.is_le(),
            ">=" | "=>" => order.is_ge(),
            "<" => order.is_lt(),
            _ => return None,
        };
        Some(admits)
    }
}

fn numbers_of(version: &Version) -> [u64; 3] {
    [version.major, version.minor, version.patch]
}

fn parse_version(text: &str) -> Result<Version, ErrorCause> {
    match PartialVersion::parse(text, &[]) {
        Some(partial) => Ok(partial.lowest),
        None => Err(ErrorCause::new("the text is not a semantic version")),
    }
}

/// Compares a method's object with its argument.
fn order(args: Args<'_>) -> Result<Ordering, ErrorCause> {
    let parsed = |at: usize| match args.any(at) {
        Value::Dict(fields) if let Some(Value::Text(text)) = fields.get("String") => parse_version(&text),
        _ => Err(ErrorCause::new("it compares two results of semver")),
    };
    Ok(parsed(0)?.cmp_precedence(&parsed(1)?))
}

/// A dict with the fields that Helm's version has.
fn semver(args: Args<'_>) -> Result<Value, ErrorCause> {
    let version = parse_version(args.text(0)?)?;
    let number = |number: u64| number.try_into().map(Value::Int).map_err(|_| ErrorCause::new("a number is too large"));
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

fn satisfies(range: &str, version: &Version) -> Result<bool, ErrorCause> {
    budget::check_stop()?;
    if range.len() > MAX_RANGE_BYTES {
        return Err(ErrorCause::new("the range of versions is longer than the limit"));
    }

    // Every alternative is read, so that a mistake in a later one is always an error.
    let mut satisfied = false;
    for bounds in range.split("||") {
        satisfied |= meets_all(bounds, version).ok_or_else(|| ErrorCause::new("the range of versions is invalid"))?;
    }
    Ok(satisfied)
}

/// Whether a version meets bounds such as `>=1.2, <2` or `1.2 - 1.4`. `None` if the bounds are invalid.
///
/// A prerelease meets only bounds of which one names a prerelease.
fn meets_all(text: &str, version: &Version) -> Option<bool> {
    let mut meets_all = true;
    let mut allows_prereleases = false;
    for (operator, bound) in parse_bounds(text)? {
        meets_all &= bound.admits(operator, version)?;
        allows_prereleases |= !bound.lowest.pre.is_empty();
    }
    Some(meets_all && (allows_prereleases || version.pre.is_empty()))
}

/// One or more bounds, each with its operator. The span `A - B` gives `>=A` and `<=B`.
fn parse_bounds(mut text: &str) -> Option<Vec<(&str, PartialVersion)>> {
    let is_gap = |c: char| c == ',' || c.is_whitespace();
    let mut bounds = Vec::new();
    let mut in_span = false;
    while let rest = text.trim_start_matches(is_gap)
        && !rest.is_empty()
    {
        let (written_operator, rest) = rest.split_at(rest.find(|c| !"<>=!~^".contains(c))?);
        let rest = rest.trim_start();
        let (bound, rest) = rest.split_once(is_gap).unwrap_or((rest, ""));
        let after_dash = rest.trim_start().strip_prefix("- ");
        let operator = match after_dash {
            Some(_) => ">=",
            None if in_span => "<=",
            None => written_operator,
        };
        bounds.push((operator, PartialVersion::parse(bound, &WILDCARDS)?));
        in_span = after_dash.is_some();
        text = after_dash.unwrap_or(rest);
    }

    if bounds.is_empty() || in_span { None } else { Some(bounds) }
}
