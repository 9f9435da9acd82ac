//! A set of field paths, as `fieldsV1` stores it.
//!
//! That is a tree of steps: `f:name` for a field, `k:{..}` for a keyed list item, `v:..` for an
//! item of a set. A node is in the set if it is `{}`, or has the key `.` beside its children.

use std::collections::BTreeMap;

use serde_json::{Map, Value, json};

/// The key that puts a node with children in the set.
pub(super) const ITSELF: &str = ".";

/// Whether a node of `fieldsV1` is in the set, and not just on the way to others.
pub(super) fn is_member(node: &Map<String, Value>) -> bool {
    node.is_empty() || node.contains_key(ITSELF)
}

/// The JSON inside a `k:` or `v:` step.
pub(super) fn payload(step: &str, prefix: &str) -> Option<Value> {
    serde_json::from_str(step.strip_prefix(prefix)?).ok()
}

/// Whether two steps mean the same. Go escapes some characters that serde does not.
pub(super) fn same_step(a: &str, b: &str) -> bool {
    let same = |prefix| payload(a, prefix).is_some_and(|a| Some(a) == payload(b, prefix));
    a == b || same("k:") || same("v:")
}

/// One node of the tree, with all that is under it.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub(super) struct FieldSet {
    /// Whether this node is itself in the set.
    pub member: bool,
    /// The nodes under this one, by step. No child is empty, since `{}` would make it a member.
    pub children: BTreeMap<String, FieldSet>,
}

impl FieldSet {
    /// The fields of a managedFields entry.
    pub fn of(entry: &Value) -> Self {
        let fields = entry["fieldsV1"].as_object().map(Self::parse).unwrap_or_default();
        Self { member: false, ..fields }
    }

    fn parse(node: &Map<String, Value>) -> Self {
        let mut set = Self { member: is_member(node), ..Self::default() };
        for (step, child) in node.iter().filter(|(step, _)| *step != ITSELF) {
            set.add(step, child.as_object().map(Self::parse).unwrap_or_default());
        }
        set
    }

    pub fn to_json(&self) -> Value {
        let mut node: Map<_, _> = self.children.iter().map(|(step, child)| (step.clone(), child.to_json())).collect();
        if self.member && !node.is_empty() {
            node.insert(ITSELF.to_owned(), json!({}));
        }
        Value::Object(node)
    }

    /// The node under a step, however that is escaped.
    pub fn child(&self, step: &str) -> Option<&Self> {
        let (_, child) = self.children.iter().find(|(known, _)| same_step(step, known))?;
        Some(child)
    }

    pub fn is_empty(&self) -> bool {
        !self.member && self.children.is_empty()
    }

    pub fn len(&self) -> usize {
        usize::from(self.member) + self.children.values().map(Self::len).sum::<usize>()
    }

    /// Adds `fields` under `step`.
    pub fn add(&mut self, step: &str, fields: Self) {
        if !fields.is_empty() {
            self.children.entry(step.to_owned()).or_default().merge(fields);
        }
    }

    pub fn merge(&mut self, other: Self) {
        self.member |= other.member;
        for (step, child) in other.children {
            self.add(&step, child);
        }
    }

    /// Removes and returns what `take` removes and returns from each child.
    pub fn take_from_children(&mut self, mut take: impl FnMut(&str, &mut Self) -> Self) -> Self {
        let mut taken = Self::default();
        self.children.retain(|step, child| {
            taken.add(step, take(step, child));
            !child.is_empty()
        });
        taken
    }

    /// Removes and returns all at or under a dotted path. Its names may have dots of their own.
    pub fn take_under(&mut self, path: &str) -> Self {
        self.take_from_children(|step, child| match step.strip_prefix("f:").and_then(|name| path.strip_prefix(name)) {
            Some("") => std::mem::take(child),
            Some(rest) => rest.strip_prefix('.').map(|rest| child.take_under(rest)).unwrap_or_default(),
            None => Self::default(),
        })
    }
}

impl FromIterator<FieldSet> for FieldSet {
    /// The union.
    fn from_iter<I: IntoIterator<Item = Self>>(sets: I) -> Self {
        let mut union = Self::default();
        for set in sets {
            union.merge(set);
        }
        union
    }
}
