//! Typed access to a function's arguments. Each accessor refuses a missing value, except [`Args::any`].

use std::rc::Rc;

use crate::text::Text;
use crate::value::{Dict, Value};
use crate::{Outcome, print};

/// The parser has checked how many there are, so a function may index up to its minimum.
#[derive(Clone, Copy)]
pub(crate) struct Args<'a> {
    pub(crate) values: &'a [Value],
    /// The call as it was written.
    pub(crate) source: &'a Text,
}

impl<'a> Args<'a> {
    pub(super) fn any(self, index: usize) -> &'a Value {
        &self.values[index]
    }

    pub(crate) fn last(self) -> &'a Value {
        self.any(self.values.len() - 1)
    }

    /// The indexes from `first` on.
    pub(super) fn from(self, first: usize) -> std::ops::Range<usize> {
        first..self.values.len()
    }

    /// The result of a lookup that found nothing.
    pub(super) fn missing(self) -> Value {
        Value::missing(self.source)
    }

    pub(crate) fn text(self, index: usize) -> Outcome<&'a Text> {
        match self.any(index) {
            Value::Text(text) => Ok(text),
            other => Err(other.unfit("a string")),
        }
    }

    pub(super) fn printed(self, index: usize) -> Outcome<Text> {
        print::to_text(self.any(index))
    }

    pub(super) fn bytes(self, index: usize) -> Outcome<&'a [u8]> {
        match self.any(index) {
            Value::Binary(binary) => Ok(&binary.0),
            _ => Ok(self.text(index)?.as_bytes()),
        }
    }

    pub(super) fn int(self, index: usize) -> Outcome<i64> {
        match self.any(index) {
            Value::Int(int) => Ok(*int),
            other => Err(other.unfit("an integer")),
        }
    }

    pub(super) fn count(self, index: usize) -> Outcome<usize> {
        usize::try_from(self.int(index)?).map_err(|_| "expected an integer that is not negative".into())
    }

    pub(super) fn list(self, index: usize) -> Outcome<&'a [Value]> {
        match self.any(index) {
            Value::List(list) => Ok(list),
            other => Err(other.unfit("a list")),
        }
    }

    pub(super) fn dict(self, index: usize) -> Outcome<&'a Rc<Dict>> {
        match self.any(index) {
            Value::Dict(dict) => Ok(dict),
            other => Err(other.unfit("a dict")),
        }
    }
}
