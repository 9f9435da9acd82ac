//! What can be known of a template's values without running it.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::rc::Rc;

use serde_json::Value as Json;

/// A value that may be one of more than this many is not followed.
const MAX_ALTERNATIVES: usize = 8;

/// What is known of a value.
#[derive(Clone)]
pub(super) enum KnownValue<'a> {
    /// The value cannot be followed, so it may have any field.
    Opaque,
    /// A constant string.
    Text(Rc<str>),
    /// A constant whole number that is not negative.
    Position(usize),
    /// The part of the data that has this path and outline.
    Data { path: DataPath, outline: &'a Json },
    /// What the template has made with `dict`.
    Dict(Rc<RefCell<BTreeMap<Rc<str>, KnownValue<'a>>>>),
    /// What the template has made with `list`.
    List(Rc<[KnownValue<'a>]>),
    /// One of these values, none of which is an `Either` itself.
    Either(Rc<[KnownValue<'a>]>),
}

/// Where a value lies: in the data itself, or in a copy that the template has made and may change.
#[derive(Clone, Default, PartialEq, Eq, Hash)]
pub(super) struct DataPath {
    /// The call that has made the copy.
    copy: Option<SyntaxSite>,
    /// Such as `.a.*.b`, where `*` stands for any element.
    pub(super) text: Rc<str>,
}

impl DataPath {
    pub(super) fn join(&self, name: &str) -> Self {
        Self { copy: self.copy, text: format!("{}.{name}", self.text).into() }
    }

    /// Whether this path is `other`, or lies below it.
    pub(super) fn is_within(&self, other: &Self) -> bool {
        let rest = self.text.strip_prefix(&*other.text);
        self.copy == other.copy && rest.is_some_and(|rest| rest.is_empty() || rest.starts_with('.'))
    }
}

/// A node of the syntax tree, told from the others by its address.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) struct SyntaxSite {
    address: usize,
    pub(super) line: usize,
}

impl SyntaxSite {
    pub(super) fn of<T>(node: &T, line: usize) -> Self {
        Self { address: std::ptr::from_ref(node).addr(), line }
    }
}

impl<'a> KnownValue<'a> {
    /// One of these values. Constants and empty collections have no fields, and are left out.
    pub(super) fn either(alternatives: impl IntoIterator<Item = Self>) -> Self {
        let flat = alternatives.into_iter().flat_map(|one| one.alternatives().to_vec());
        let all: Vec<Self> = flat.filter(Self::may_have_fields).collect();
        match all.as_slice() {
            [only] => only.clone(),
            _ if all.is_empty() || all.len() > MAX_ALTERNATIVES => Self::Opaque,
            _ => Self::Either(all.into()),
        }
    }

    pub(super) fn alternatives(&self) -> &[Self] {
        match self {
            Self::Either(all) => all,
            only => std::slice::from_ref(only),
        }
    }

    fn may_have_fields(&self) -> bool {
        match self {
            Self::Text(_) | Self::Position(_) => false,
            Self::Dict(entries) => !entries.borrow().is_empty(),
            Self::List(items) => !items.is_empty(),
            Self::Opaque | Self::Data { .. } | Self::Either(_) => true,
        }
    }

    /// Any item of a list, or any value of a map.
    pub(super) fn element(&self) -> Self {
        match self {
            Self::Data { path, outline } => {
                let has_fixed_fields = outline.get("properties").is_some();
                let map_values = if has_fixed_fields { None } else { outline.get("additionalProperties") };
                match outline.get("items").or(map_values) {
                    Some(outline) => Self::Data { path: path.join("*"), outline },
                    None => Self::Opaque,
                }
            }
            Self::List(items) => Self::either(items.iter().cloned()),
            Self::Either(all) => Self::either(all.iter().map(Self::element)),
            Self::Opaque | Self::Text(_) | Self::Position(_) | Self::Dict(_) => Self::Opaque,
        }
    }

    /// All the fields of the value, if they are known.
    pub(super) fn entries(&self) -> Option<BTreeMap<Rc<str>, Self>> {
        match self {
            Self::Dict(entries) => Some(entries.borrow().clone()),
            Self::Data { path, outline } if outline.get("additionalProperties").is_none() => {
                let entry = |(name, outline): (&String, _)| {
                    (name.as_str().into(), Self::Data { path: path.join(name), outline })
                };
                Some(outline["properties"].as_object()?.iter().map(entry).collect())
            }
            _ => None,
        }
    }

    /// The copy that the call at `site` makes.
    pub(super) fn copied_at(&self, site: SyntaxSite) -> Self {
        match self {
            Self::Data { path, outline } => Self::Data { path: DataPath { copy: Some(site), ..path.clone() }, outline },
            Self::Dict(entries) => Self::Dict(Rc::new(entries.borrow().clone().into())),
            Self::Either(all) => Self::either(all.iter().map(|one| one.copied_at(site))),
            other => other.clone(),
        }
    }
}
