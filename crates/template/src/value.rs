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

use crate::budget::{self, Charge};
use crate::error::ErrorCause;
use crate::text::{Buffer, Origin, Text};

// Roughly what each takes in memory.
const LIST_BYTES: usize = 128;
const ITEM_BYTES: usize = 32;
const DICT_BYTES: usize = 384;
const ENTRY_BYTES: usize = 64;
const BINARY_BYTES: usize = 64;

#[derive(Clone)]
pub(crate) enum Value {
    Missing(Missing),
    Null,
    Bool(bool),
    Int(i64),
    Float(f64),
    Text(Text),
    /// From `b64dec`, when the bytes are not UTF-8.
    Binary(Rc<Binary>),
    List(Rc<List>),
    Dict(Rc<Dict>),
}

/// Something that was looked up and not found. It can be tested and passed on, but not printed.
#[derive(Clone)]
pub(crate) struct Missing {
    /// The expression that has found nothing, as it was written.
    pub(crate) expression: Text,
    /// Helm's `get` returns "" for an absent key, and templates compare with that.
    pub(crate) equals_blank: bool,
}

impl Value {
    /// A string that counts as the author's. See [`Text::new`].
    pub(crate) fn text(text: impl Into<String>) -> Result<Self, ErrorCause> {
        Text::new(text).map(Self::Text)
    }

    pub(crate) fn binary(bytes: Vec<u8>) -> Result<Self, ErrorCause> {
        let charge = Charge::new(bytes.len() + BINARY_BYTES)?;
        Ok(Self::Binary(Rc::new(Binary { bytes, _charge: charge })))
    }

    /// The string that `write` puts into an empty buffer.
    pub(crate) fn build_text(write: impl FnOnce(&mut Buffer) -> Result<(), ErrorCause>) -> Result<Self, ErrorCause> {
        let mut buffer = Buffer::default();
        write(&mut buffer)?;
        buffer.into_text().map(Self::Text)
    }

    pub(crate) fn missing(expression: &Text) -> Self {
        Self::Missing(Missing { expression: expression.clone(), equals_blank: false })
    }

    pub(crate) fn list(items: impl IntoIterator<Item = Self>) -> Result<Self, ErrorCause> {
        Self::try_list(items.into_iter().map(Ok))
    }

    pub(crate) fn try_list(items: impl IntoIterator<Item = Result<Self, ErrorCause>>) -> Result<Self, ErrorCause> {
        let mut list = List { items: Vec::new(), charge: Charge::new(LIST_BYTES)? };
        for item in items {
            list.charge.grow(ITEM_BYTES)?;
            list.items.push(item?);
        }
        Ok(Self::List(Rc::new(list)))
    }

    pub(crate) fn dict(
        entries: impl IntoIterator<Item = Result<(Text, Self), ErrorCause>>,
    ) -> Result<Self, ErrorCause> {
        let mut charge = Charge::new(DICT_BYTES)?;
        let mut map = BTreeMap::new();
        for entry in entries {
            let (key, value) = entry?;
            charge.grow(ENTRY_BYTES)?;
            map.insert(key, value);
        }
        Ok(Self::Dict(Rc::new(Dict { entries: RefCell::new(map), charge: RefCell::new(charge) })))
    }

    /// Converts JSON. Every string and every key gets this origin.
    pub(crate) fn from_json(json: Json, origin: Origin) -> Result<Self, ErrorCause> {
        match json {
            Json::Null => Ok(Self::Null),
            Json::Bool(truth) => Ok(Self::Bool(truth)),
            Json::Number(number) => match number.as_i64() {
                Some(int) => Ok(Self::Int(int)),
                None => Ok(Self::Float(number.as_f64().unwrap_or(0.0))),
            },
            Json::String(text) => Text::of_origin(text, origin).map(Self::Text),
            Json::Array(items) => Self::try_list(items.into_iter().map(|item| Self::from_json(item, origin))),
            Json::Object(fields) => Self::dict(
                fields
                    .into_iter()
                    .map(|(key, field)| Ok((Text::of_origin(key, origin)?, Self::from_json(field, origin)?))),
            ),
        }
    }

    /// The greatest among the origins of the value's strings.
    pub(crate) fn origin(&self) -> Result<Origin, ErrorCause> {
        self.origin_at(0)
    }

    fn origin_at(&self, depth: usize) -> Result<Origin, ErrorCause> {
        let mut origin = Origin::Template;
        match self {
            Self::Text(text) => origin = text.origin(),
            // Binary data does not record where it comes from.
            Self::Binary(_) => origin = Origin::Typed,
            Self::List(list) => {
                for item in list.iter() {
                    origin = origin.max(item.origin_at(descend(depth)?)?);
                }
            }
            Self::Dict(dict) => {
                for (key, entry) in dict.entries().iter() {
                    origin = origin.max(key.origin()).max(entry.origin_at(descend(depth)?)?);
                }
            }
            Self::Missing(_) | Self::Null | Self::Bool(_) | Self::Int(_) | Self::Float(_) => {}
        }
        Ok(origin)
    }

    /// A copy in which every string has this origin.
    pub(crate) fn with_origin(&self, origin: Origin) -> Result<Self, ErrorCause> {
        self.with_origin_at(origin, 0)
    }

    fn with_origin_at(&self, origin: Origin, depth: usize) -> Result<Self, ErrorCause> {
        let member = |value: &Self| value.with_origin_at(origin, descend(depth)?);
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

    /// Whether `if` takes the value for true, which is whether it is not empty.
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

    /// Names the value's type for a message, without showing the value.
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
    pub(crate) fn type_error(&self, wanted: &str) -> ErrorCause {
        ErrorCause::new(match self {
            Self::Missing(missing) => format!("{} is missing", missing.expression.as_str()),
            other => format!("expected {wanted}, found {}", other.describe()),
        })
    }
}

/// Returns the depth for the members of a list or dict that is itself at `depth`.
pub(crate) fn descend(depth: usize) -> Result<usize, ErrorCause> {
    // The host may put what it has read a few levels down, and a template may add a few of its own.
    const LIMIT: usize = 2 * MAX_DEPTH;
    budget::check_stop()?;
    if depth >= LIMIT {
        return Err(ErrorCause::new(format!(
            "a value holds itself, or is nested deeper than the limit of {LIMIT} levels"
        )));
    }
    Ok(depth + 1)
}

pub(crate) struct Binary {
    pub(crate) bytes: Vec<u8>,
    _charge: Charge,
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
    /// The dicts that were given a list or dict after they were made, by address. Every cycle passes through one.
    static MAYBE_CYCLIC: RefCell<BTreeMap<usize, Weak<Dict>>> = const { RefCell::new(BTreeMap::new()) };
}

impl Dict {
    /// The borrow must end before any dict is changed, since two values may be the same dict.
    pub(crate) fn entries(&self) -> Ref<'_, BTreeMap<Text, Value>> {
        self.entries.borrow()
    }

    /// A copy of the entries, for a loop that may change the dict.
    pub(crate) fn snapshot(&self) -> Result<(Vec<(Text, Value)>, Charge), ErrorCause> {
        let entries = self.entries();
        let charge = Charge::new(entries.len() * ITEM_BYTES)?;
        Ok((entries.iter().map(|(key, value)| (key.clone(), value.clone())).collect(), charge))
    }

    pub(crate) fn get(&self, key: &str) -> Option<Value> {
        self.entries().get(key).cloned()
    }

    pub(crate) fn insert(self: &Rc<Self>, key: Text, value: Value) -> Result<(), ErrorCause> {
        if matches!(value, Value::List(_) | Value::Dict(_)) {
            MAYBE_CYCLIC.with_borrow_mut(|dicts| dicts.insert(Rc::as_ptr(self).addr(), Rc::downgrade(self)));
        }
        let replaced = self.entries.borrow_mut().insert(key, value);
        self.charge.borrow_mut().grow(if replaced.is_some() { 0 } else { ENTRY_BYTES })
    }

    pub(crate) fn remove(&self, key: &str) {
        let removed = self.entries.borrow_mut().remove(key);
        if removed.is_some() {
            self.charge.borrow_mut().shrink(ENTRY_BYTES);
        }
    }
}

/// Frees the values that hold themselves. Call it when a run is over.
pub(crate) fn break_cycles() {
    for dict in MAYBE_CYCLIC.take().values().filter_map(Weak::upgrade) {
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
        MAYBE_CYCLIC.with_borrow_mut(|dicts| dicts.remove(&ptr::from_ref(self).addr()));
        dismantle(self.entries.take().into_values().collect());
    }
}

/// Empties each list and dict that is about to go, so that its own `drop` finds nothing to recurse into.
fn dismantle(mut pending: Vec<Value>) {
    while let Some(value) = pending.pop() {
        match value {
            Value::List(mut list) => {
                if let Some(list) = Rc::get_mut(&mut list) {
                    pending.append(&mut list.items);
                }
            }
            Value::Dict(dict) if Rc::strong_count(&dict) == 1 => pending.extend(dict.entries.take().into_values()),
            _ => {}
        }
    }
}
