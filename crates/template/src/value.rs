//! The values that a template works with.
//!
//! As in Go, dicts are shared and can be changed. So a template can build a value that is arbitrarily deep or holds
//! itself: whatever walks one goes through [`descend`], and dropping one does not recurse.

use std::cell::{Ref, RefCell};
use std::collections::BTreeMap;
use std::ops::Deref;
use std::rc::{Rc, Weak};
use std::{mem, ptr};

use rondo_yaml::MAX_DEPTH;
use serde_json::Value as Json;

use crate::Outcome;
use crate::budget::{self, Charge};
use crate::pieces::Origin;
use crate::text::{Buffer, Text};

const LIST_BYTES: usize = 128;
const ITEM_BYTES: usize = 32;
const DICT_BYTES: usize = 384;
const ENTRY_BYTES: usize = 64;

#[derive(Clone)]
pub(crate) enum Value {
    Missing(Missing),
    Null,
    Bool(bool),
    Int(i64),
    Float(f64),
    Text(Text),
    /// From `b64dec`, when the bytes are not UTF-8.
    Binary(Rc<(Vec<u8>, Charge)>),
    List(Rc<List>),
    Dict(Rc<Dict>),
}

/// Something that was looked up and not found. It can be tested and passed on, but not printed.
#[derive(Clone)]
pub(crate) struct Missing {
    /// The lookup, as it was written.
    pub(crate) expression: Text,
    /// Helm's `get` returns "" for an absent key, and templates compare with that.
    pub(crate) equals_blank: bool,
}

impl Value {
    pub(crate) fn text(text: impl Into<String>) -> Outcome<Self> {
        Text::new(text).map(Self::Text)
    }

    pub(crate) fn written(write: impl FnOnce(&mut Buffer) -> Outcome<()>) -> Outcome<Self> {
        let mut buffer = Buffer::default();
        write(&mut buffer)?;
        buffer.into_text().map(Self::Text)
    }

    pub(crate) fn missing(expression: &Text) -> Self {
        Self::Missing(Missing { expression: expression.clone(), equals_blank: false })
    }

    pub(crate) fn list(items: impl IntoIterator<Item = Self>) -> Outcome<Self> {
        Self::try_list(items.into_iter().map(Ok))
    }

    pub(crate) fn try_list(items: impl IntoIterator<Item = Outcome<Self>>) -> Outcome<Self> {
        let mut list = List { items: Vec::new(), charge: Charge::new(LIST_BYTES)? };
        for item in items {
            list.charge.grow(ITEM_BYTES)?;
            list.items.push(item?);
        }
        Ok(Self::List(Rc::new(list)))
    }

    pub(crate) fn dict(entries: impl IntoIterator<Item = Outcome<(Text, Self)>>) -> Outcome<Self> {
        let mut charge = Charge::new(DICT_BYTES)?;
        let mut map = BTreeMap::new();
        for entry in entries {
            let (key, value) = entry?;
            charge.grow(ENTRY_BYTES)?;
            map.insert(key, value);
        }
        Ok(Self::Dict(Rc::new(Dict { entries: RefCell::new(map), charge: RefCell::new(charge) })))
    }

    /// Its strings, and the keys of its dicts, have this origin.
    pub(crate) fn from_json(json: Json, origin: Origin) -> Outcome<Self> {
        match json {
            Json::Null => Ok(Self::Null),
            Json::Bool(truth) => Ok(Self::Bool(truth)),
            Json::Number(number) => Ok(number.as_i64().map_or(Self::Float(number.as_f64().unwrap_or(0.0)), Self::Int)),
            Json::String(text) => Text::of_origin(text, origin).map(Self::Text),
            Json::Array(items) => Self::try_list(items.into_iter().map(|item| Self::from_json(item, origin))),
            Json::Object(fields) => Self::dict(
                fields
                    .into_iter()
                    .map(|(key, field)| Ok((Text::of_origin(key, origin)?, Self::from_json(field, origin)?))),
            ),
        }
    }

    /// The greatest among the origins of its strings.
    pub(crate) fn origin(&self, depth: usize) -> Outcome<Origin> {
        let mut origin = Origin::Template;
        match self {
            Self::Text(text) => origin = text.origin(),
            Self::Binary(_) => origin = Origin::Typed,
            Self::List(list) => {
                for item in list.iter() {
                    origin = origin.max(item.origin(descend(depth)?)?);
                }
            }
            Self::Dict(dict) => {
                for (key, entry) in dict.entries().iter() {
                    origin = origin.max(key.origin()).max(entry.origin(descend(depth)?)?);
                }
            }
            Self::Missing(_) | Self::Null | Self::Bool(_) | Self::Int(_) | Self::Float(_) => {}
        }
        Ok(origin)
    }

    /// A copy in which every string has this origin.
    pub(crate) fn with_origin(&self, origin: Origin, depth: usize) -> Outcome<Self> {
        let member = |value: &Self| value.with_origin(origin, descend(depth)?);
        match self {
            Self::Text(text) => text.with_origin(origin).map(Self::Text),
            Self::List(list) => Self::try_list(list.iter().map(member)),
            Self::Dict(dict) => {
                Self::dict(dict.entries().iter().map(|(key, entry)| Ok((key.with_origin(origin)?, member(entry)?))))
            }
            other => Ok(other.clone()),
        }
    }

    pub(crate) fn is_absent(&self) -> bool {
        matches!(self, Self::Missing(_) | Self::Null)
    }

    pub(crate) fn is_true(&self) -> bool {
        match self {
            Self::Missing(_) | Self::Null => false,
            Self::Bool(truth) => *truth,
            Self::Int(int) => *int != 0,
            Self::Float(float) => *float != 0.0,
            Self::Text(text) => !text.is_empty(),
            Self::Binary(_) => true,
            Self::List(list) => !list.is_empty(),
            Self::Dict(dict) => !dict.entries().is_empty(),
        }
    }

    pub(crate) fn describe(&self) -> &'static str {
        match self {
            Self::Missing(_) => "a missing value",
            Self::Null => "null",
            Self::Bool(_) => "a boolean",
            Self::Int(_) => "an integer",
            Self::Float(_) => "a float",
            Self::Text(_) => "a string",
            Self::Binary(_) => "binary data",
            Self::List(_) => "a list",
            Self::Dict(_) => "a dict",
        }
    }

    /// The cause to give when this value is not what was `wanted`.
    pub(crate) fn unfit(&self, wanted: &str) -> String {
        match self {
            Self::Missing(missing) => format!("{} is missing", &*missing.expression),
            other => format!("expected {wanted}, found {}", other.describe()),
        }
    }
}

/// Returns the depth for the members of a list or dict that is itself at `depth`.
pub(crate) fn descend(depth: usize) -> Outcome<usize> {
    // The scope puts an input two levels down, and a template may add a few of its own.
    const LIMIT: usize = 2 * MAX_DEPTH;
    budget::step()?;
    if depth >= LIMIT {
        return Err(format!("a value holds itself, or is nested deeper than the limit of {LIMIT} levels"));
    }
    Ok(depth + 1)
}

pub(crate) struct List {
    items: Vec<Value>,
    charge: Charge,
}

impl Deref for List {
    type Target = [Value];

    fn deref(&self) -> &[Value] {
        &self.items
    }
}

pub(crate) struct Dict {
    entries: RefCell<BTreeMap<Text, Value>>,
    charge: RefCell<Charge>,
}

thread_local! {
    /// The dicts that were given a list or dict after they were made. Every cycle passes through one.
    static SUSPECTS: RefCell<BTreeMap<usize, Weak<Dict>>> = const { RefCell::new(BTreeMap::new()) };
}

impl Dict {
    /// The borrow must end before any dict is changed, since two values may be the same dict.
    pub(crate) fn entries(&self) -> Ref<'_, BTreeMap<Text, Value>> {
        self.entries.borrow()
    }

    /// A copy of the entries, for a loop that may change the dict.
    pub(crate) fn snapshot(&self) -> Outcome<(Vec<(Text, Value)>, Charge)> {
        let entries = self.entries();
        let charge = Charge::new(entries.len() * ITEM_BYTES)?;
        Ok((entries.iter().map(|(key, value)| (key.clone(), value.clone())).collect(), charge))
    }

    pub(crate) fn get(&self, key: &str) -> Option<Value> {
        self.entries().get(key).cloned()
    }

    pub(crate) fn insert(self: &Rc<Self>, key: Text, value: Value) -> Outcome<()> {
        if matches!(value, Value::List(_) | Value::Dict(_)) {
            SUSPECTS.with_borrow_mut(|suspects| suspects.insert(Rc::as_ptr(self).addr(), Rc::downgrade(self)));
        }
        let replaced = self.entries.borrow_mut().insert(key, value);
        self.charge.borrow_mut().grow(if replaced.is_some() { 0 } else { ENTRY_BYTES })
    }

    pub(crate) fn remove(&self, key: &str) {
        let removed = self.entries.borrow_mut().remove(key);
        self.charge.borrow_mut().shrink(if removed.is_some() { ENTRY_BYTES } else { 0 });
    }
}

/// Frees the values that hold themselves. Call it when a run is over.
pub(crate) fn break_cycles() {
    for dict in SUSPECTS.take().values().filter_map(Weak::upgrade) {
        drop(dict.entries.take());
    }
}

impl Drop for List {
    fn drop(&mut self) {
        dismantle(mem::take(&mut self.items));
    }
}

impl Drop for Dict {
    fn drop(&mut self) {
        SUSPECTS.with_borrow_mut(|suspects| suspects.remove(&ptr::from_ref(self).addr()));
        dismantle(self.entries.take().into_values().collect());
    }
}

/// Empties each list and dict that is about to go, so that its own `drop` finds nothing to recurse into.
fn dismantle(mut pending: Vec<Value>) {
    while let Some(value) = pending.pop() {
        match value {
            Value::List(mut list) => {
                pending.extend(Rc::get_mut(&mut list).into_iter().flat_map(|list| list.items.drain(..)))
            }
            Value::Dict(dict) if Rc::strong_count(&dict) == 1 => pending.extend(dict.entries.take().into_values()),
            _ => {}
        }
    }
}
