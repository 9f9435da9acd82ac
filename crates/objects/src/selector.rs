//! Label selectors: for a Composition's Synthesizer, and for the Compositions of a shard.

use std::collections::{BTreeMap, BTreeSet};
use std::str::FromStr;

use kube_core::{Expression, Selector, SelectorExt};
use rondo_api::{ObjectMeta, Synthesizer, SynthesizerRef};

/// The Synthesizer that a reference picks, or why it picks none.
pub fn synthesizer<'a, S: std::borrow::Borrow<Synthesizer>>(
    reference: &SynthesizerRef,
    all: &'a BTreeMap<String, S>,
) -> Result<&'a S, String> {
    let Some(selector) = reference.label_selector.clone().filter(|_| reference.name.is_empty()) else {
        return all.get(&reference.name).ok_or_else(|| format!("Synthesizer {:?} does not exist", reference.name));
    };
    let selector =
        Selector::try_from(selector).map_err(|error| format!("spec.synthesizer.labelSelector is invalid: {error}"))?;
    let matching: Vec<_> =
        all.iter().filter(|(_, candidate)| matches(&selector, &S::borrow(candidate).metadata)).collect();
    match matching.as_slice() {
        [(_, only)] => Ok(only),
        [] => Err(format!("no Synthesizer has the labels {selector}")),
        several => {
            let names: Vec<_> = several.iter().map(|(name, _)| name.as_str()).collect();
            Err(format!("several Synthesizers have the labels {selector}: {}", names.join(", ")))
        }
    }
}

/// Whether an object with these labels meets a selector of Rondo's API.
pub fn selects<'a>(selector: &rondo_api::Selector, label: impl Fn(&str) -> Option<&'a String>) -> bool {
    selector.match_labels.iter().all(|(key, value)| label(key) == Some(value))
        && selector.match_expressions.iter().all(|requirement| {
            let (value, operator) = (label(&requirement.key), requirement.operator.as_str());
            let found = value.is_some_and(|value| operator.contains("Exist") || requirement.values.contains(value));
            found != operator.contains("Not")
        })
}

/// The same selector as the API server takes it.
pub fn spelled(selector: &rondo_api::Selector) -> Result<String, String> {
    let labels = selector.match_labels.iter().map(|(key, value)| format!("{key}={value}"));
    let requirements = selector.match_expressions.iter().map(|one| match one.operator.as_str() {
        "Exists" => one.key.clone(),
        "DoesNotExist" => format!("!{}", one.key),
        operator => format!("{} {} ({})", one.key, operator.to_lowercase(), one.values.join(",")),
    });
    // A key or value that holds a comma would select something else.
    let checked =
        |text: String| term(&text).map(|_| text.clone()).ok_or(format!("{text:?} is not a label requirement"));
    Ok(labels.chain(requirements).map(checked).collect::<Result<Vec<_>, _>>()?.join(","))
}

fn matches(selector: &Selector, meta: &ObjectMeta) -> bool {
    selector.matches(meta.labels.as_ref().unwrap_or(&BTreeMap::new()))
}

/// The Compositions that one set of actors looks after.
#[derive(Clone, Debug, Default)]
pub struct Shard {
    /// Only those of this namespace.
    pub namespace: Option<String>,
    /// Only those with these labels.
    pub labels: Labels,
}

impl Shard {
    /// Whether a Composition belongs to the shard.
    pub fn holds(&self, composition: &ObjectMeta) -> bool {
        self.covers(composition.namespace.as_deref().unwrap_or_default()) && matches(&self.labels.0, composition)
    }

    /// Whether it is the only one.
    pub fn is_everything(&self) -> bool {
        self.namespace.is_none() && self.labels.0.selects_all()
    }

    /// Whether Compositions of this namespace can belong to it.
    pub fn covers(&self, namespace: &str) -> bool {
        self.namespace.as_ref().is_none_or(|own| own == namespace)
    }
}

/// A selector as kubectl spells it: `tier=web,zone in (a,b),!legacy`.
#[derive(Clone, Debug, Default)]
pub struct Labels(Selector);

impl Labels {
    /// Whether it selects an object with these labels.
    pub fn selects(&self, labels: &BTreeMap<String, String>) -> bool {
        self.0.matches(labels)
    }
}

impl std::fmt::Display for Labels {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.0.fmt(f)
    }
}

impl FromStr for Labels {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let mut in_list = false;
        let terms = text.split(|c| {
            in_list = c == '(' || in_list && c != ')';
            c == ',' && !in_list
        });
        let parse = |text: &str| term(text.trim()).ok_or_else(|| format!("{text:?} is not a label requirement"));
        terms.filter(|_| !text.trim().is_empty()).map(parse).collect::<Result<_, _>>().map(Self)
    }
}

fn term(text: &str) -> Option<Expression> {
    let value = |text: &str| {
        let text = text.trim();
        text.chars().all(|c| c.is_ascii_alphanumeric() || "-_./".contains(c)).then(|| text.to_string())
    };
    let key = |text: &str| value(text).filter(|key| !key.is_empty());
    if let Some((left, list)) = text.strip_suffix(')').and_then(|text| text.split_once('(')) {
        let values = list.split(',').map(value).collect::<Option<BTreeSet<_>>>()?;
        return match left.trim_end().rsplit_once(' ')? {
            (name, "in") => Some(Expression::In(key(name)?, values)),
            (name, "notin") => Some(Expression::NotIn(key(name)?, values)),
            _ => None,
        };
    }
    if let Some((name, other)) = text.split_once("!=") {
        return Some(Expression::NotEqual(key(name)?, value(other)?));
    }
    if let Some((name, wanted)) = text.split_once("==").or_else(|| text.split_once('=')) {
        return Some(Expression::Equal(key(name)?, value(wanted)?));
    }
    match text.strip_prefix('!') {
        Some(name) => key(name).map(Expression::DoesNotExist),
        None => key(text).map(Expression::Exists),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn selectors_read_as_kubectl_reads_them() {
        let labels = Some([("tier".into(), "web".into()), ("zone".into(), "b".into())].into());
        let meta = ObjectMeta { labels, ..Default::default() };
        let holds = |text: &str| Shard { namespace: None, labels: text.parse().unwrap() }.holds(&meta);
        for text in ["", "tier=web, zone in (a, b),!legacy", "tier==web,zone", "other!=x", "zone notin (a)"] {
            assert!(holds(text) && holds(&text.parse::<Labels>().unwrap().to_string()), "{text}");
        }
        for text in ["tier!=web", "!zone", "zone in (a,c)", "tier=web,other"] {
            assert!(!holds(text), "{text}");
        }
        for text in ["a b", "a in b", "=x", "a,,b", "a in (b", "a>1"] {
            assert!(text.parse::<Labels>().is_err(), "{text}");
        }
    }
}
