//! What the reader needs to read a text in which stand-ins keep the place of strings.

pub use granit_parser::Chomping;
use granit_parser::ScalarStyle;

/// How a scalar was written.
#[derive(Clone, Copy, PartialEq)]
pub enum Style {
    Plain,
    SingleQuoted,
    DoubleQuoted,
    /// With `|` or `>`. The reader has taken `indent` spaces from each line.
    Block {
        indent: usize,
        chomping: Chomping,
    },
}

impl From<ScalarStyle> for Style {
    fn from(style: ScalarStyle) -> Self {
        match style {
            ScalarStyle::Plain { .. } => Self::Plain,
            ScalarStyle::DoubleQuoted { .. } => Self::DoubleQuoted,
            ScalarStyle::Literal { syntax: Some(syntax), .. } | ScalarStyle::Folded { syntax: Some(syntax), .. } => {
                Self::Block { indent: syntax.content_indent as usize, chomping: syntax.chomping }
            }
            _ => Self::SingleQuoted,
        }
    }
}

/// What a scalar with stand-ins is.
pub enum Filled {
    /// This string, whatever it looks like.
    Text(String),
    /// The one value that this JSON holds.
    Json(String),
}

/// Replaces stand-ins.
pub trait Fill {
    /// `None` if the scalar has no stand-in.
    fn fill(&self, scalar: &str, style: Style) -> Result<Option<Filled>, String>;

    /// A whole text with its stand-ins replaced as JSON needs it. `None` if it cannot be JSON.
    fn fill_json(&self, text: &str) -> Option<String>;
}
