//! What the reader needs to read a text in which stand-ins keep the place of strings.
//!
//! A template prints a short stand-in for each string that its author did not write. The reader parses the text with
//! the stand-ins in it, and hands each finished scalar to [`FillStandIns`], which puts the strings back. So no
//! character of such a string is ever parsed as YAML.

use std::error::Error;

pub use granit_parser::Chomping;

/// How a scalar was written.
#[derive(Clone, Copy, PartialEq)]
pub enum ScalarStyle {
    /// With no quotes.
    Plain,
    /// As in `'a'`.
    SingleQuoted,
    /// As in `"a"`.
    DoubleQuoted,
    /// With `|` or `>`.
    Block {
        /// How many spaces the reader has taken from each line.
        indent: usize,
        /// What becomes of the last line breaks.
        chomping: Chomping,
    },
}

impl From<granit_parser::ScalarStyle> for ScalarStyle {
    fn from(style: granit_parser::ScalarStyle) -> Self {
        use granit_parser::ScalarStyle::{DoubleQuoted, Folded, Literal, Plain};
        match style {
            Plain { .. } => Self::Plain,
            DoubleQuoted { .. } => Self::DoubleQuoted,
            Literal { syntax: Some(syntax), .. } | Folded { syntax: Some(syntax), .. } => {
                Self::Block { indent: syntax.content_indent as usize, chomping: syntax.chomping }
            }
            _ => Self::SingleQuoted,
        }
    }
}

/// What a scalar is once its stand-ins have been replaced.
pub enum FilledScalar {
    /// This string, whatever it looks like.
    Text(String),
    /// The one value that this JSON holds.
    Json(String),
}

/// Replaces stand-ins.
pub trait FillStandIns {
    /// Replaces the stand-ins of one YAML scalar. Returns `None` if the scalar has none.
    fn fill_scalar(&self, scalar: &str, style: ScalarStyle) -> Result<Option<FilledScalar>, Box<dyn Error>>;

    /// Replaces the stand-ins of a whole text, escaped as JSON needs them. Returns `None` if the text cannot be JSON.
    fn fill_json(&self, text: &str) -> Option<String>;
}
