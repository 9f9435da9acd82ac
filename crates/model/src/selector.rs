//! Which objects a list or a watch covers.

use serde_json::Value;

use crate::object::Id;

/// The objects of one kind that meet some conditions.
#[derive(Clone, Debug, PartialEq)]
pub struct Selection {
    /// An empty namespace or name stands for any.
    within: Id,
    labels: Vec<Requirement>,
}

/// One term of a label selector.
#[derive(Clone, Debug, PartialEq)]
enum Requirement {
    Exists(String),
    Absent(String),
    In(String, Vec<String>),
    NotIn(String, Vec<String>),
}

impl Selection {
    /// The objects that `within` names, where an empty namespace or name stands for any, and that meet a label selector.
    pub fn new(within: Id, label_selector: &str) -> Self {
        Self { within, labels: terms(label_selector).into_iter().map(Requirement::parse).collect() }
    }

    /// Whether an object could be selected, whatever its labels are.
    pub(crate) fn covers(&self, id: &Id) -> bool {
        let Id { group, kind, namespace, name } = &self.within;
        *kind == id.kind
            && *group == id.group
            && (namespace.is_empty() || *namespace == id.namespace)
            && (name.is_empty() || *name == id.name)
    }

    pub(crate) fn has_labels(&self, object: &Value) -> bool {
        self.labels.iter().all(|requirement| requirement.is_met_by(&object["metadata"]["labels"]))
    }
}

/// Splits a selector at the commas that are outside of parentheses.
fn terms(selector: &str) -> Vec<&str> {
    let mut is_in_set = false;
    let is_separator = |c: char| {
        if c == '(' || c == ')' {
            is_in_set = c == '(';
        }
        c == ',' && !is_in_set
    };
    selector.split(is_separator).map(str::trim).filter(|term| !term.is_empty()).collect()
}

impl Requirement {
    fn parse(term: &str) -> Self {
        let values = |set: &str| set.trim_matches(['(', ')', ' ']).split(',').map(|one| one.trim().into()).collect();

        if let Some((key, set)) = term.split_once(" notin ").or_else(|| term.split_once("!=")) {
            Self::NotIn(key.trim().into(), values(set))
        } else if let Some((key, set)) = term.split_once(" in ").or_else(|| term.split_once('=')) {
            Self::In(key.trim().into(), values(set.trim_start_matches('=')))
        } else if let Some(key) = term.strip_prefix('!') {
            Self::Absent(key.into())
        } else {
            Self::Exists(term.into())
        }
    }

    fn is_met_by(&self, labels: &Value) -> bool {
        match self {
            Self::Exists(key) => labels[key].is_string(),
            Self::Absent(key) => !labels[key].is_string(),
            Self::In(key, values) => values.iter().any(|value| labels[key] == *value),
            Self::NotIn(key, values) => values.iter().all(|value| labels[key] != *value),
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn every_form_of_term_is_understood() {
        let object = json!({"metadata": {"labels": {"a": "1", "b": "2"}}});
        let selects = |selector| Selection::new(Id::default(), selector).has_labels(&object);

        for selector in ["", "a", "!c", "a=1", "a==1", "a!=2", "c!=1", "a in (0,1),b", "b notin (1, 3)"] {
            assert!(selects(selector), "{selector}");
        }
        for selector in ["c", "!a", "a=2", "a!=1", "a in (2,3)", "a in (0,1),c", "b notin (1,2)"] {
            assert!(!selects(selector), "{selector}");
        }
    }
}
