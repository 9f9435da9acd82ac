//! What can be known of a template's values without running it.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::rc::Rc;

use serde_json::Value as Json;

/// A value that may be one of more than this many is not followed.
const MAX_ALTERNATIVES: usize = 8;

/// What is known of a value.
#[derive(Clone)]
pub(super) enum Known<'a> {
    Nothing,
    /// It is a constant string.
    Text(Rc<str>),
    /// It is a constant whole number.
    Position(usize),
    /// It is the part of the data that has this path and outline.
    Data {
        path: Path,
        outline: &'a Json,
    },
    /// The template has made it with `dict`.
    Dict(Rc<RefCell<BTreeMap<Rc<str>, Known<'a>>>>),
    /// The template has made it with `list`.
    List(Rc<[Known<'a>]>),
    /// It is one of these, none of which is an `Either` itself.
    Either(Rc<[Known<'a>]>),
}

/// Where a value lies: in the data itself, or in a copy that the template has made and may change.
#[derive(Clone, Default, PartialEq, Eq, Hash)]
pub(super) struct Path {
    /// The node that has made the copy.
    copy: Option<Site>,
    pub text: Rc<str>,
}

impl Path {
    pub fn join(&self, name: &str) -> Self {
        Self { copy: self.copy, text: format!("{}.{name}", self.text).into() }
    }

    pub fn is_within(&self, other: &Self) -> bool {
        let rest = self.text.strip_prefix(&*other.text);
        self.copy == other.copy && rest.is_some_and(|rest| rest.is_empty() || rest.starts_with('.'))
    }
}

/// A node of the syntax tree.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) struct Site {
    address: usize,
    pub line: usize,
}

impl Site {
    pub fn of<T>(node: &T, line: usize) -> Self {
        Self { address: std::ptr::from_ref(node).addr(), line }
    }
}

impl<'a> Known<'a> {
    /// One of these values. Constants and what is empty have no fields to tell of.
    pub fn either(alternatives: impl IntoIterator<Item = Self>) -> Self {
        let flat = alternatives.into_iter().flat_map(|one| one.alternatives().to_vec());
        let all: Vec<Self> = flat.filter(Self::may_have_fields).collect();
        match all.as_slice() {
            [only] => only.clone(),
            _ if all.is_empty() || all.len() > MAX_ALTERNATIVES => Self::Nothing,
            _ => Self::Either(all.into()),
        }
    }

    pub fn alternatives(&self) -> &[Self] {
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
            Self::Nothing | Self::Data { .. } | Self::Either(_) => true,
        }
    }

    /// Any item of a list, or any value of a map.
    pub fn element(&self) -> Self {
        match self {
            Self::Data { path, outline } => {
                let has_fixed_fields = outline.get("properties").is_some();
                let values = if has_fixed_fields { None } else { outline.get("additionalProperties") };
                outline
                    .get("items")
                    .or(values)
                    .map_or(Self::Nothing, |outline| Self::Data { path: path.join("*"), outline })
            }
            Self::List(items) => Self::either(items.iter().cloned()),
            Self::Either(all) => Self::either(all.iter().map(Self::element)),
            Self::Nothing | Self::Text(_) | Self::Position(_) | Self::Dict(_) => Self::Nothing,
        }
    }

    /// All its fields, if they are known.
    pub fn entries(&self) -> Option<BTreeMap<Rc<str>, Self>> {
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

    /// The copy that a call makes.
    pub fn copied_at(&self, site: Site) -> Self {
        match self {
            Self::Data { path, outline } => Self::Data { path: Path { copy: Some(site), ..path.clone() }, outline },
            Self::Dict(entries) => Self::Dict(Rc::new(entries.borrow().clone().into())),
            Self::Either(all) => Self::either(all.iter().map(|one| one.copied_at(site))),
            other => other.clone(),
        }
    }
}
