//! Builds the tree of a template, and resolves its variables and functions.
//!
//! The parser descends recursively and looks one token ahead, or two after a variable or a dot. This file has its state
//! and its handling of tokens, `blocks` has the actions that begin with a keyword, and `pipelines` has the expressions
//! within actions. For example:
//!
//! ```text
//! {{ if .a }}x{{ $y := .b | upper }}{{ end }}
//!
//! Choice [Branch {
//!     condition: Pipeline { first: Fields [a] },
//!     body: [Text "x", Action(Pipeline { targets: [1], first: Fields [b], rest: [Call upper] })],
//! }]
//! ```
//!
//! A variable becomes a slot and a function's name becomes a reference to the function. So an unknown variable or
//! function, or a wrong number of arguments, is an error even in a branch that never runs.

mod blocks;
mod pipelines;

use std::borrow::Cow;
use std::{mem, vec};

use super::lexer::{self, Token, TokenKind};
use super::tree::{Definitions, Program, Slot};
use crate::budget::Charge;
use crate::error::{AtLine, ErrorCause, TemplateError};
use crate::text::Text;

/// How deep blocks and parentheses may nest together.
const MAX_NESTING: usize = 100;
/// How much of an expression an error shows.
const EXCERPT_BYTES: usize = 120;

/// Where the source to parse comes from.
#[derive(Clone, Copy)]
pub(crate) enum SourceKind {
    Template,
    /// The argument of the `tpl` on this line. Errors point to that line and quote none of the source, which may come
    /// from a secret input.
    TplText {
        line: usize,
    },
}

pub(crate) fn parse(source: &str, kind: SourceKind) -> Result<Program, TemplateError> {
    let parsed = Parser::new(source, kind).and_then(Parser::parse_program);
    match (parsed, kind) {
        (Err(error), SourceKind::TplText { line }) => {
            Err(ErrorCause::new(format!("tpl: line {} of its text: {}", error.line, error.cause)).at(line))
        }
        (parsed, _) => parsed,
    }
}

struct Parser<'a> {
    source: &'a str,
    source_kind: SourceKind,
    /// The token that is to be taken next.
    next: Token<'a>,
    /// The tokens after `next`.
    later: vec::IntoIter<Token<'a>>,
    /// Where the last token that was taken ends.
    taken_to: usize,
    nesting: usize,
    scope: TemplateScope<'a>,
    definitions: Definitions,
    charge: Charge,
}

/// What the template being parsed can see. Each `define` starts with a new scope.
struct TemplateScope<'a> {
    /// The visible variables, each at the position of its slot.
    variables: Vec<&'a str>,
    /// The most variables that have been visible at one time.
    slots: usize,
    in_range: bool,
}

impl Default for TemplateScope<'_> {
    fn default() -> Self {
        Self { variables: vec!["$"], slots: 1, in_range: false }
    }
}

impl<'a> TemplateScope<'a> {
    fn declare(&mut self, name: &'a str) -> Slot {
        self.variables.push(name);
        self.slots = self.slots.max(self.variables.len());
        self.variables.len() - 1
    }

    /// The latest declaration hides earlier ones.
    fn find(&self, name: &str) -> Option<Slot> {
        self.variables.iter().rposition(|known| *known == name)
    }
}

impl<'a> Parser<'a> {
    fn new(source: &'a str, source_kind: SourceKind) -> Result<Self, TemplateError> {
        let mut charge = Charge::default();
        let mut later = lexer::tokenize(source, &mut charge)?.into_iter();
        let next = later.next().unwrap_or(Token { kind: TokenKind::End, start: 0, end: 0, line: 1 });
        Ok(Self {
            source,
            source_kind,
            next,
            later,
            taken_to: 0,
            nesting: 0,
            scope: TemplateScope::default(),
            definitions: Definitions::new(),
            charge,
        })
    }

    /// Takes the next token. At the end of the source, that is `End` again and again.
    fn take(&mut self) -> TokenKind<'a> {
        self.taken_to = self.next.end;
        match self.later.next() {
            Some(token) => mem::replace(&mut self.next, token).kind,
            None => TokenKind::End,
        }
    }

    /// Takes the next token if it is this one, and says whether it was.
    fn take_if(&mut self, kind: &TokenKind<'_>) -> bool {
        let found = self.next.kind == *kind;
        if found {
            self.take();
        }
        found
    }

    /// Takes the `}}` that has to come next.
    fn take_close(&mut self) -> Result<(), TemplateError> {
        if self.take_if(&TokenKind::Close) { Ok(()) } else { Err(self.unexpected("}}")) }
    }

    fn after_next(&self) -> Option<&Token<'a>> {
        self.later.as_slice().first()
    }

    /// Whether the next token follows the last one with no space between.
    fn next_is_adjacent(&self) -> bool {
        self.next.start == self.taken_to
    }

    /// An error at the next token.
    fn error(&self, message: impl Into<Cow<'static, str>>) -> TemplateError {
        ErrorCause::new(message).at(self.next.line)
    }

    fn unexpected(&self, wanted: &str) -> TemplateError {
        let found = match self.next.kind {
            TokenKind::Close => "}}",
            _ => self.excerpt(self.next.start, self.next.end),
        };
        self.error(format!("expected {wanted}, found {found}"))
    }

    fn may_quote_source(&self) -> bool {
        matches!(self.source_kind, SourceKind::Template)
    }

    /// The line that an error in the next token's node gets at run time.
    fn run_time_line(&self) -> usize {
        match self.source_kind {
            SourceKind::Template => self.next.line,
            SourceKind::TplText { line } => line,
        }
    }

    fn excerpt(&self, start: usize, end: usize) -> &'a str {
        if !self.may_quote_source() {
            return "something in the text given to tpl";
        }
        let end = self.source.floor_char_boundary(end.min(start + EXCERPT_BYTES));
        self.source.get(start..end).unwrap_or_default()
    }

    /// An excerpt of what has been taken since the offset `start`.
    fn source_since(&self, start: usize) -> Result<Text, TemplateError> {
        Text::new(self.excerpt(start, self.taken_to)).at(self.next.line)
    }

    /// Goes one level down, unless that is too deep.
    fn nested<T>(&mut self, parse: impl FnOnce(&mut Self) -> Result<T, TemplateError>) -> Result<T, TemplateError> {
        if self.nesting == MAX_NESTING {
            return Err(
                self.error(format!("blocks and parentheses nest deeper than the limit of {MAX_NESTING} levels"))
            );
        }
        self.nesting += 1;
        let parsed = parse(self);
        self.nesting -= 1;
        parsed
    }

    /// Forgets afterwards the variables that `parse` declares.
    fn scoped<T>(&mut self, parse: impl FnOnce(&mut Self) -> Result<T, TemplateError>) -> Result<T, TemplateError> {
        let visible = self.scope.variables.len();
        let parsed = parse(self);
        self.scope.variables.truncate(visible);
        parsed
    }
}
