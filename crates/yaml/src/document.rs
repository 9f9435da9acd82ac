//! Values with the lines on which they were written.

use serde_json::Value;

/// An object and where it was written.
#[derive(Clone, Debug, PartialEq)]
pub struct Located {
    /// Always a JSON object. Its fields are not validated.
    pub object: Value,
    /// The line it starts on, from 1. An item of a nested list has the line of that list.
    pub line: usize,
}

/// A top-level value that is not null.
pub struct Document {
    /// A value of any type but null.
    pub value: Value,
    /// The line it starts on, from 1.
    pub line: usize,
    /// Where each element of the field `items` starts, as far as that is known.
    pub(crate) item_lines: Vec<usize>,
}

impl Document {
    pub(crate) fn move_up_one_line(&mut self) {
        self.line -= 1;
        for line in &mut self.item_lines {
            *line -= 1;
        }
    }
}
