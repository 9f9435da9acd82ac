//! Typed access to a function's arguments. Each accessor refuses a missing value, except [`Args::any`].

use std::ops::Range;
use std::rc::Rc;

use crate::error::ErrorCause;
use crate::print;
use crate::text::Text;
use crate::value::{Dict, Value};

/// The arguments of one call.
///
/// The parser has checked how many there are, so a function may index up to its minimum.
#[derive(Clone, Copy)]
pub(crate) struct Args<'a> {
    pub(crate) values: &'a [Value],
    /// The call as it was written.
    pub(crate) source: &'a Text,
}

impl<'a> Args<'a> {
    pub(crate) fn any(self, index: usize) -> &'a Value {
        &self.values[index]
    }

    pub(crate) fn last(self) -> &'a Value {
        self.any(self.values.len() - 1)
    }

    /// The indexes from `first` on.
    pub(super) fn indexes_from(self, first: usize) -> Range<usize> {
        first..self.values.len()
    }

    /// The result of a call that has found nothing.
    pub(crate) fn missing(self) -> Value {
        Value::missing(self.source)
    }

    pub(crate) fn text(self, index: usize) -> Result<&'a Text, ErrorCause> {
        match self.any(index) {
            Value::Text(text) => Ok(text),
            other => Err(other.type_error("a string")),
        }
    }

    /// An argument of any type, as a template would print it.
    pub(super) fn printed(self, index: usize) -> Result<Text, ErrorCause> {
        print::to_text(self.any(index))
    }

    /// A string or binary data.
    pub(super) fn bytes(self, index: usize) -> Result<&'a [u8], ErrorCause> {
        match self.any(index) {
            Value::Binary(binary) => Ok(&binary.bytes),
            _ => Ok(self.text(index)?.as_bytes()),
        }
    }

    pub(super) fn int(self, index: usize) -> Result<i64, ErrorCause> {
        match self.any(index) {
            Value::Int(int) => Ok(*int),
            other => Err(other.type_error("an integer")),
        }
    }

    /// An integer that is not negative.
    pub(super) fn count(self, index: usize) -> Result<usize, ErrorCause> {
        usize::try_from(self.int(index)?).map_err(|_| ErrorCause::new("expected an integer that is not negative"))
    }

    pub(super) fn list(self, index: usize) -> Result<&'a [Value], ErrorCause> {
        match self.any(index) {
            Value::List(list) => Ok(list),
            other => Err(other.type_error("a list")),
        }
    }

    pub(super) fn dict(self, index: usize) -> Result<&'a Rc<Dict>, ErrorCause> {
        match self.any(index) {
            Value::Dict(dict) => Ok(dict),
            other => Err(other.type_error("a dict")),
        }
    }
}
