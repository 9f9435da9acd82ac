//! Label selectors: for a Composition's Synthesizer, and for the Compositions of a shard.

use std::borrow::Borrow;
use std::collections::{BTreeMap, BTreeSet};
use std::str::FromStr;

use kube_core::{Expression, ParseExpressionError, Selector, SelectorExt};
use rondo_api::{ObjectMeta, Requirement, Synthesizer, SynthesizerRef};

/// Why a Composition's `spec.synthesizer` picks no Synthesizer.
#[derive(Debug, thiserror::Error)]
pub enum NoSynthesizer {
    /// No Synthesizer has this name.
    #[error("Synthesizer {0:?} does not exist")]
    NotFound(String),
    /// The label selector makes no sense.
    #[error("spec.synthesizer.labelSelector is invalid: {0}")]
    InvalidSelector(ParseExpressionError),
    /// No Synthesizer matches this selector.
    #[error("no Synthesizer has the labels {0}")]
    NoMatch(Selector),
    /// The Synthesizers with these names all match this selector.
    #[error("several Synthesizers have the labels {}: {}", .0, .1.join(", "))]
    Ambiguous(Selector, Vec<String>),
}

/// A part of a selector that cannot be parsed.
#[derive(Debug, PartialEq, Eq, thiserror::Error)]
#[error("{0:?} is not a label requirement")]
pub struct InvalidRequirement(String);

/// The Synthesizer that a reference picks from `all`, which is keyed by name. A name wins over a selector.
pub fn pick_synthesizer<'a, S: Borrow<Synthesizer>>(
    reference: &SynthesizerRef,
    all: &'a BTreeMap<String, S>,
) -> Result<&'a S, NoSynthesizer> {
    let selector = match &reference.label_selector {
        Some(selector) if reference.name.is_empty() => selector.clone(),
        _ => return all.get(&reference.name).ok_or_else(|| NoSynthesizer::NotFound(reference.name.clone())),
    };
    let selector = Selector::try_from(selector).map_err(NoSynthesizer::InvalidSelector)?;

    let matching: Vec<_> =
        all.iter().filter(|(_, candidate)| matches(&selector, &S::borrow(candidate).metadata)).collect();
    match matching.as_slice() {
        [(_, only)] => Ok(only),
        [] => Err(NoSynthesizer::NoMatch(selector)),
        several => Err(NoSynthesizer::Ambiguous(selector, several.iter().map(|(name, _)| name.to_string()).collect())),
    }
}

/// How a requirement tests its label.
#[derive(Clone, Copy)]
enum Operator {
    In,
    NotIn,
    Exists,
    DoesNotExist,
}

impl Operator {
    /// The CRDs admit only these four. Any other word, as in a file that no server has checked, is read as `In`.
    fn of(requirement: &Requirement) -> Self {
        match requirement.operator.as_str() {
            "NotIn" => Self::NotIn,
            "Exists" => Self::Exists,
            "DoesNotExist" => Self::DoesNotExist,
            _ => Self::In,
        }
    }
}

/// Whether an object meets a selector of Rondo's API. `label` gives the value of each of the object's labels.
pub fn selects<'a>(selector: &rondo_api::Selector, label: impl Fn(&str) -> Option<&'a String>) -> bool {
    selector.match_labels.iter().all(|(key, value)| label(key) == Some(value))
        && selector.match_expressions.iter().all(|requirement| meets(requirement, label(&requirement.key)))
}

fn meets(requirement: &Requirement, value: Option<&String>) -> bool {
    let is_listed = value.is_some_and(|value| requirement.values.contains(value));
    match Operator::of(requirement) {
        Operator::In => is_listed,
        Operator::NotIn => !is_listed,
        Operator::Exists => value.is_some(),
        Operator::DoesNotExist => value.is_none(),
    }
}

/// A selector of Rondo's API as the `labelSelector` parameter of a request.
pub fn to_query(selector: &rondo_api::Selector) -> Result<String, InvalidRequirement> {
    let mut terms = Vec::new();
    for (key, value) in &selector.match_labels {
        terms.push(format!("{key}={value}"));
    }
    for requirement in &selector.match_expressions {
        let key = &requirement.key;
        terms.push(match Operator::of(requirement) {
            Operator::Exists => key.clone(),
            Operator::DoesNotExist => format!("!{key}"),
            Operator::In | Operator::NotIn => {
                format!("{key} {} ({})", requirement.operator.to_lowercase(), requirement.values.join(","))
            }
        });
    }

    // A key or value that holds a comma would select something else.
    if let Some(invalid) = terms.iter().find(|term| parse_term(term).is_none()) {
        return Err(InvalidRequirement(invalid.clone()));
    }
    Ok(terms.join(","))
}

fn matches(selector: &Selector, meta: &ObjectMeta) -> bool {
    selector.matches(meta.labels.as_ref().unwrap_or(&BTreeMap::new()))
}

/// The Compositions that one set of actors looks after.
#[derive(Clone, Debug, Default)]
pub struct Shard {
    /// The one namespace that the shard is limited to, if any.
    pub namespace: Option<String>,
    /// The labels that a Composition of the shard has.
    pub labels: Labels,
}

impl Shard {
    /// Whether a Composition belongs to the shard.
    pub fn holds(&self, composition: &ObjectMeta) -> bool {
        self.covers(composition.namespace.as_deref().unwrap_or_default()) && matches(&self.labels.0, composition)
    }

    /// Whether the shard holds every Composition, so that there is no other shard.
    pub fn is_everything(&self) -> bool {
        self.namespace.is_none() && self.labels.0.selects_all()
    }

    /// Whether Compositions of this namespace can belong to the shard.
    pub fn covers(&self, namespace: &str) -> bool {
        self.namespace.as_ref().is_none_or(|own| own == namespace)
    }
}

/// A selector as kubectl spells it: `tier=web,zone in (a,b),!legacy`.
#[derive(Clone, Debug, Default)]
pub struct Labels(Selector);

impl Labels {
    /// Parses a selector. An empty text selects everything.
    pub fn parse(text: &str) -> Result<Self, InvalidRequirement> {
        if text.trim().is_empty() {
            return Ok(Self::default());
        }
        let parse = |term: &str| parse_term(term.trim()).ok_or_else(|| InvalidRequirement(term.into()));
        split_terms(text).map(parse).collect::<Result<_, _>>().map(Self)
    }

    /// Whether the selector matches an object with these labels.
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
    type Err = InvalidRequirement;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        Self::parse(text)
    }
}

/// Splits a selector at the commas that are outside parentheses.
fn split_terms(text: &str) -> impl Iterator<Item = &str> {
    let mut in_parentheses = false;
    text.split(move |c| {
        match c {
            '(' => in_parentheses = true,
            ')' => in_parentheses = false,
            _ => {}
        }
        c == ',' && !in_parentheses
    })
}

/// Parses one requirement, such as `tier=web`, `zone in (a,b)` or `!legacy`.
fn parse_term(text: &str) -> Option<Expression> {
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
    use serde_json::json;

    use super::*;

    #[test]
    fn each_operator_has_its_meaning_and_its_spelling() {
        // The last column is for a listed value, another value, and no label.
        for (operator, query, expected) in [
            ("In", "zone in (a)", [true, false, false]),
            ("NotIn", "zone notin (a)", [false, true, true]),
            ("Exists", "zone", [true, true, false]),
            ("DoesNotExist", "!zone", [false, false, true]),
        ] {
            let requirement = json!({"key": "zone", "operator": operator, "values": ["a"]});
            let selector = serde_json::from_value(json!({"matchExpressions": [requirement]})).unwrap();
            let values = [Some("a".to_owned()), Some("b".to_owned()), None];

            assert_eq!(values.map(|value| selects(&selector, |_| value.as_ref())), expected, "{operator}");
            assert_eq!(to_query(&selector).unwrap(), query);
        }
    }

    #[test]
    fn a_reference_must_pick_exactly_one_synthesizer() {
        let synthesizer = |name: &str| {
            let metadata = json!({"name": name, "labels": {"name": name, "team": "web"}});
            (name.to_owned(), serde_json::from_value::<Synthesizer>(json!({"metadata": metadata})).unwrap())
        };
        let all = BTreeMap::from([synthesizer("a"), synthesizer("b")]);
        let labelled = |key: &str, value: &str| json!({"labelSelector": {"matchLabels": {key: value}}});

        for (reference, expected) in [
            (json!({"name": "a"}), "a"),
            (json!({"name": "c"}), "Synthesizer \"c\" does not exist"),
            (labelled("name", "b"), "b"),
            (labelled("name", "c"), "no Synthesizer has the labels name=c"),
            (labelled("team", "web"), "several Synthesizers have the labels team=web: a, b"),
        ] {
            let answer = match pick_synthesizer(&serde_json::from_value(reference).unwrap(), &all) {
                Ok(picked) => picked.metadata.name.clone().unwrap(),
                Err(error) => error.to_string(),
            };
            assert_eq!(answer, expected);
        }
    }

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
