//! Which objects a patch applies to.

use std::collections::BTreeMap;

use regex_automata::meta::Regex;
use rondo_api::PatchTarget;
use rondo_objects::builtin;
use rondo_objects::identity::{group, subject};
use rondo_objects::json::members;
use rondo_objects::selector::Labels;
use serde_json::Value;

/// A patch does not say which objects it is for.
#[derive(Debug, thiserror::Error)]
pub(super) enum SelectorError {
    #[error("it needs a target, or a patch with a kind and a name")]
    NoTarget,
    #[error("target.{0} is not a regular expression")]
    InvalidPattern(&'static str),
    #[error("target.{field}: {why}")]
    InvalidSelector { field: &'static str, why: String },
}

/// The compiled form of a [`PatchTarget`].
pub(super) struct Selector {
    group: Pattern,
    version: Pattern,
    kind: Pattern,
    name: Pattern,
    namespace: Pattern,
    labels: Labels,
    annotations: Labels,
    /// The namespace of the objects that name none.
    default_namespace: String,
}

impl Selector {
    /// Selects by `target`. `default_namespace` is the Composition's.
    pub fn new(target: &PatchTarget, default_namespace: &str) -> Result<Self, SelectorError> {
        let requirements = |field, text: &str| {
            text.parse::<Labels>().map_err(|why| SelectorError::InvalidSelector { field, why: why.to_string() })
        };
        Ok(Self {
            group: Pattern::new("group", &target.group)?,
            version: Pattern::new("version", &target.version)?,
            kind: Pattern::new("kind", &target.kind)?,
            name: Pattern::new("name", &target.name)?,
            namespace: Pattern::new("namespace", &target.namespace)?,
            labels: requirements("labelSelector", &target.label_selector)?,
            annotations: requirements("annotationSelector", &target.annotation_selector)?,
            default_namespace: default_namespace.into(),
        })
    }

    /// Selects the object that a patch names. An object that names no namespace matches a patch for any.
    pub fn of_object_named_in(patch: &Value) -> Result<Self, SelectorError> {
        let named = subject(patch, "");
        if named.name.is_empty() || named.kind.kind.is_empty() {
            return Err(SelectorError::NoTarget);
        }
        let literal = |text: &str| if text.is_empty() { String::new() } else { format!(r"\Q{text}\E") };
        let target = PatchTarget {
            group: if named.kind.api_version.is_empty() {
                String::new()
            } else {
                format!("(?:{})", literal(group(&named.kind)))
            },
            kind: literal(&named.kind.kind),
            name: literal(&named.name),
            namespace: if has_namespaces(patch) { literal(&named.namespace) } else { String::new() },
            ..Default::default()
        };
        Self::new(&target, &named.namespace)
    }

    pub fn selects(&self, item: &Value) -> bool {
        let object = subject(item, &self.default_namespace);
        let namespace = if has_namespaces(item) { object.namespace.as_str() } else { "" };
        self.group.matches(group(&object.kind))
            && self.version.matches(object.kind.api_version.rsplit('/').next().unwrap_or_default())
            && self.kind.matches(&object.kind.kind)
            && self.name.matches(&object.name)
            && self.namespace.matches(namespace)
            && self.labels.selects(&strings(&item["metadata"]["labels"]))
            && self.annotations.selects(&strings(&item["metadata"]["annotations"]))
    }
}

/// A regular expression in Go's dialect for a whole field. If it is empty, it matches anything.
struct Pattern(Option<Regex>);

impl Pattern {
    fn new(field: &'static str, text: &str) -> Result<Self, SelectorError> {
        if text.is_empty() {
            return Ok(Self(None));
        }
        let regex = Regex::new(&format!("^(?:{})$", rondo_go_regex::to_rust(text)));
        Ok(Self(Some(regex.map_err(|_| SelectorError::InvalidPattern(field))?)))
    }

    fn matches(&self, text: &str) -> bool {
        self.0.as_ref().is_none_or(|regex| regex.is_match(text))
    }
}

/// A custom resource is taken to have namespaces, as it is by Kustomize.
fn has_namespaces(manifest: &Value) -> bool {
    let kind = subject(manifest, "").kind;
    builtin::namespaced(group(&kind), &kind.kind) != Some(false)
}

fn strings(mapping: &Value) -> BTreeMap<String, String> {
    members(mapping).map(|(key, value)| (key.clone(), value.as_str().unwrap_or_default().into())).collect()
}
