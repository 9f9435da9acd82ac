//! Turns the source of a template into a tree: `lexer` splits the source into tokens, and `parser` builds the `tree`.

mod lexer;
mod literals;
mod parser;
mod tree;

pub(crate) use self::parser::{SourceKind, parse};
pub(crate) use self::tree::{Call, Definitions, Node, Operand, Pipeline, Program, Slot, Template};
