//! The functions that a template can call: Go's own, and those of Helm that always give the same result.
//!
//! Each file has a table `ALL` of its functions. To add a function, put it into a table with one of the constructors in
//! `function.rs`, and add a line to `tests/engine/helm.txt`, which compares its results with those of the real Helm.

mod args;
mod cases;
pub(crate) mod dicts;
mod encodings;
mod floats;
mod function;
mod lists;
mod logic;
mod numbers;
mod parsing;
mod paths;
mod printf;
mod prose;
mod regex;
mod strings;
mod to_json;
mod to_toml;
pub(crate) mod to_yaml;
mod urls;
mod versions;

use std::collections::HashMap;
use std::sync::LazyLock;

pub(crate) use self::args::Args;
pub(crate) use self::function::{Function, Implementation};
use self::function::{keeping, special};
use crate::text::Origin;

/// The functions that change a dict in place, as a template may spell them.
pub(crate) const CHANGE_A_DICT: [&str; 6] =
    ["set", "unset", "merge", "mergeOverwrite", "mustMerge", "mustMergeOverwrite"];

/// The functions that give what Helm's give.
static AS_IN_HELM: &[&[Function]] = &[
    &[special("include", 2..=2, Implementation::Include), special("tpl", 2..=2, Implementation::Tpl)],
    cases::ALL,
    dicts::ALL,
    encodings::ALL,
    floats::ALL,
    lists::ALL,
    logic::ALL,
    numbers::ALL,
    parsing::ALL,
    paths::ALL,
    printf::ALL,
    prose::ALL,
    regex::ALL,
    strings::ALL,
    urls::ALL,
    versions::ALL,
];

/// Helm has `lookup` too, but needs a cluster for it, so the two are not compared.
static LOOKUP: Function = special("lookup", 4..=4, Implementation::Lookup);

/// The functions that Helm lacks.
static NOT_IN_HELM: &[Function] = &[
    // Makes strings from outside the author's own, so that they are read as YAML.
    keeping("raw", 1..=1, |a| a.any(0).with_origin(Origin::Template)),
    special("await", 1..=1, Implementation::Await),
    special("nothing", 0..=0, Implementation::Nothing),
];

pub(crate) fn find(name: &str) -> Option<&'static Function> {
    static BY_NAME: LazyLock<HashMap<&str, &Function>> = LazyLock::new(|| {
        let all = AS_IN_HELM.iter().copied().flatten().chain([&LOOKUP]).chain(NOT_IN_HELM);
        all.map(|function| (function.name, function)).collect()
    });
    if let Some(function) = BY_NAME.get(name) {
        return Some(function);
    }

    // Helm's `mustToJson` reports the errors that its `toJson` hides. Here every function reports them.
    let (initial, rest) = name.strip_prefix("must")?.split_at_checked(1)?;
    let without_must = format!("{}{rest}", initial.to_ascii_lowercase());
    BY_NAME.get(without_must.as_str()).copied()
}

/// A method such as `Compare`, whose arguments are its object and one more.
pub(crate) fn find_method(name: &str) -> Option<&'static Function> {
    versions::METHODS.iter().find(|method| method.name.strip_prefix('.') == Some(name))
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
            "it is random, so every synthesis would change the objects; use spec.generate, or pass the value in \
             through an input"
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
        let names = super::AS_IN_HELM.iter().copied().flatten().map(|function| function.name);
        assert_eq!(names.filter(|name| !words.contains(name)).collect::<Vec<_>>(), [""; 0]);
    }
}
