//! Splits a template into its text and the tokens of its actions.
//!
//! The lexer alternates between text and an action in `{{ }}`. It drops comments, and the space that `{{-` and `-}}`
//! trim, so the parser sees neither. For example:
//!
//! ```text
//! name: {{- .a.b | upper }}
//! Text("name:")  Open  Field("a")  Field("b")  Pipe  Word("upper")  Close  End
//! ```
//!
//! Space within an action gives no token. The parser tells `.a.b` from `.a .b` by the tokens' offsets.

use super::literals::{self, Number};
use crate::budget::Charge;
use crate::error::{AtLine, ErrorCause, TemplateError};

/// Covers a token and the part of the tree that is made from it.
const TOKEN_BYTES: usize = 384;
const SPACE: [char; 4] = [' ', '\t', '\r', '\n'];

#[derive(Clone, Debug, PartialEq)]
pub(super) enum TokenKind<'a> {
    /// What stands between two actions.
    Text(&'a str),
    /// `{{`
    Open,
    /// `}}`
    Close,
    /// A keyword or a function.
    Word(&'a str),
    /// A variable's name, with its `$`.
    Variable(&'a str),
    /// A field's name, without its dot.
    Field(&'a str),
    Dot,
    String(String),
    Int(i64),
    Float(f64),
    Pipe,
    Comma,
    /// `:=`
    Declare,
    /// `=`
    Assign,
    LeftParen,
    RightParen,
    /// The end of the source.
    End,
}

#[derive(Clone)]
pub(super) struct Token<'a> {
    pub(super) kind: TokenKind<'a>,
    /// The offset of the token's first byte in the source.
    pub(super) start: usize,
    pub(super) end: usize,
    pub(super) line: usize,
}

/// `charge` grows with each token.
pub(super) fn tokenize<'a>(source: &'a str, charge: &mut Charge) -> Result<Vec<Token<'a>>, TemplateError> {
    let mut lexer = Lexer { source, offset: 0, line: 1, tokens: Vec::new(), charge };
    lexer.lex_source().at(lexer.line)?;
    Ok(lexer.tokens)
}

struct Lexer<'a, 'c> {
    source: &'a str,
    offset: usize,
    line: usize,
    tokens: Vec<Token<'a>>,
    charge: &'c mut Charge,
}

impl<'a> Lexer<'a, '_> {
    fn lex_source(&mut self) -> Result<(), ErrorCause> {
        loop {
            let rest = self.rest();
            let (text, action) = rest.split_at(rest.find("{{").unwrap_or(rest.len()));
            // Without the space, `{{-3}}` is a number.
            let trims = action.strip_prefix("{{-").is_some_and(|after| after.starts_with(SPACE));

            let kept = if trims { text.trim_end_matches(SPACE) } else { text };
            if kept.is_empty() {
                self.skip(text.len());
            } else {
                self.emit(TokenKind::Text(kept), text.len())?;
            }
            if action.is_empty() {
                return self.emit(TokenKind::End, 0);
            }

            self.skip(if trims { "{{- ".len() } else { "{{".len() });
            if self.rest().starts_with("/*") {
                self.skip_comment()?;
            } else {
                self.lex_action()?;
            }
        }
    }

    fn skip_comment(&mut self) -> Result<(), ErrorCause> {
        let Some(length) = self.rest()["/*".len()..].find("*/") else {
            return Err(ErrorCause::new("unclosed comment"));
        };
        self.skip(length + "/**/".len());
        if !self.skip_close() {
            return Err(ErrorCause::new("a comment must be followed directly by }}"));
        }
        Ok(())
    }

    fn lex_action(&mut self) -> Result<(), ErrorCause> {
        let first_line = self.line;
        self.emit(TokenKind::Open, 0)?;
        loop {
            let close = Token { kind: TokenKind::Close, start: self.offset, end: self.offset, line: self.line };
            if self.skip_close() {
                self.tokens.push(close);
                return Ok(());
            }
            if self.rest().starts_with(SPACE) {
                self.skip_space();
                continue;
            }

            match next_token(self.rest()) {
                Ok((kind, bytes)) => self.emit(kind, bytes)?,
                Err(cause) if self.action_is_closed_later() => return Err(cause),
                // What followed a forgotten `}}` was read as tokens, so the error in that would mislead.
                Err(_) => {
                    self.line = first_line;
                    return Err(ErrorCause::new("unclosed action: }} is missing"));
                }
            }
        }
    }

    /// Whether a `}}` comes before the next `{{`.
    fn action_is_closed_later(&self) -> bool {
        self.rest().split("{{").next().is_some_and(|ahead| ahead.contains("}}"))
    }

    /// Passes the end of an action and the space that it trims. Returns false if something else comes next.
    fn skip_close(&mut self) -> bool {
        let rest = self.rest();
        if rest.starts_with("}}") {
            self.skip("}}".len());
            return true;
        }
        if rest.starts_with(SPACE) && rest.trim_start_matches(SPACE).starts_with("-}}") {
            self.skip_space();
            self.skip("-}}".len());
            self.skip_space();
            return true;
        }
        false
    }

    fn emit(&mut self, kind: TokenKind<'a>, bytes: usize) -> Result<(), ErrorCause> {
        self.charge.grow(TOKEN_BYTES + bytes)?;
        self.tokens.push(Token { kind, start: self.offset, end: self.offset + bytes, line: self.line });
        self.skip(bytes);
        Ok(())
    }

    fn skip_space(&mut self) {
        self.skip(self.rest().len() - self.rest().trim_start_matches(SPACE).len());
    }

    fn skip(&mut self, bytes: usize) {
        self.line += self.rest()[..bytes].matches('\n').count();
        self.offset += bytes;
    }

    fn rest(&self) -> &'a str {
        &self.source[self.offset..]
    }
}

/// The token at the start of `rest`, which is within an action, and its length in bytes.
fn next_token(rest: &str) -> Result<(TokenKind<'_>, usize), ErrorCause> {
    let token = match rest.as_bytes() {
        [b'|', ..] => (TokenKind::Pipe, 1),
        [b',', ..] => (TokenKind::Comma, 1),
        [b'(', ..] => (TokenKind::LeftParen, 1),
        [b')', ..] => (TokenKind::RightParen, 1),
        [b'=', ..] => (TokenKind::Assign, 1),
        [b':', b'=', ..] => (TokenKind::Declare, 2),
        [b'`', ..] => {
            let (string, length) = literals::raw_string(rest)?;
            (TokenKind::String(string), length)
        }
        [b'"', ..] => {
            let (string, length) = literals::string(rest)?;
            (TokenKind::String(string), length)
        }
        // As in Go, a character is a number.
        [b'\'', ..] => {
            let (character, length) = literals::character(rest)?;
            (TokenKind::Int(u32::from(character).into()), length)
        }
        [b'0'..=b'9' | b'+' | b'-', ..] | [b'.', b'0'..=b'9', ..] => match literals::number(rest)? {
            (Number::Int(int), length) => (TokenKind::Int(int), length),
            (Number::Float(float), length) => (TokenKind::Float(float), length),
        },
        [b'$', ..] => {
            let length = 1 + leading_name(&rest[1..])?.len();
            (TokenKind::Variable(&rest[..length]), length)
        }
        [b'.', ..] => match leading_name(&rest[1..])? {
            "" => (TokenKind::Dot, 1),
            field => (TokenKind::Field(field), 1 + field.len()),
        },
        _ => match leading_name(rest)? {
            "" => {
                let found = rest.chars().next().unwrap_or_default();
                return Err(ErrorCause::new(format!("unexpected {found:?} in an action")));
            }
            word => (TokenKind::Word(word), word.len()),
        },
    };
    Ok(token)
}

/// The name at the start of `rest`, which may be empty.
fn leading_name(rest: &str) -> Result<&str, ErrorCause> {
    let length = rest.find(|c: char| !c.is_alphanumeric() && c != '_').unwrap_or(rest.len());
    let (name, after) = rest.split_at(length);
    if after.starts_with("-}}") {
        return Err(ErrorCause::new("-}} needs a space before it"));
    }
    if after.starts_with('-') {
        return Err(ErrorCause::new(
            "a name cannot hold '-'; reach such a key with index, as in: index .Inputs \"my-key\"",
        ));
    }
    Ok(name)
}

#[cfg(test)]
mod tests {
    use super::TokenKind::{Close, End, Field, Int, Open, Pipe, Text, Word};
    use super::*;

    fn kinds(source: &str) -> Vec<TokenKind<'_>> {
        tokenize(source, &mut Charge::default()).unwrap().into_iter().map(|token| token.kind).collect()
    }

    #[test]
    fn trimmed_space_and_comments_leave_no_token() {
        let expected = [Text("name:"), Open, Field("a"), Field("b"), Pipe, Word("upper"), Close, End];
        assert_eq!(kinds("name: {{- .a.b | upper }}{{/* note */ -}}\n"), expected);
    }

    #[test]
    fn a_minus_without_a_space_is_a_sign() {
        assert_eq!(kinds("a {{-3}}"), [Text("a "), Open, Int(-3), Close, End]);
    }
}
