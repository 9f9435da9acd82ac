//! Splits a template into text and the tokens of its actions.

use rondo_yaml::scalar;

use crate::budget::Charge;
use crate::{AtLine, Outcome, TemplateError};

/// Covers a token and the part of the tree that is made from it.
const TOKEN_BYTES: usize = 384;
const SPACE: [char; 4] = [' ', '\t', '\r', '\n'];

#[derive(Clone, PartialEq)]
pub(crate) enum Kind<'a> {
    Text(&'a str),
    Open,
    Close,
    /// A keyword or a function.
    Word(&'a str),
    /// With its `$`.
    Variable(&'a str),
    /// Without its dot.
    Field(&'a str),
    Dot,
    String(String),
    Int(i64),
    Float(f64),
    Pipe,
    Comma,
    Declare,
    Assign,
    LeftParen,
    RightParen,
    End,
}

#[derive(Clone)]
pub(crate) struct Token<'a> {
    pub(crate) kind: Kind<'a>,
    pub(crate) start: usize,
    pub(crate) end: usize,
    pub(crate) line: usize,
}

pub(crate) fn tokens<'a>(source: &'a str, charge: &mut Charge) -> Result<Vec<Token<'a>>, TemplateError> {
    let mut lexer = Lexer { source, offset: 0, line: 1, tokens: Vec::new(), charge };
    lexer.run().at(lexer.line)?;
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
    fn rest(&self) -> &'a str {
        &self.source[self.offset..]
    }

    fn skip(&mut self, bytes: usize) {
        self.line += self.rest()[..bytes].matches('\n').count();
        self.offset += bytes;
    }

    fn skip_space(&mut self) -> bool {
        let bytes = self.rest().len() - self.rest().trim_start_matches(SPACE).len();
        self.skip(bytes);
        bytes > 0
    }

    fn emit(&mut self, kind: Kind<'a>, bytes: usize) -> Outcome<()> {
        self.charge.grow(TOKEN_BYTES + bytes)?;
        self.tokens.push(Token { kind, start: self.offset, end: self.offset + bytes, line: self.line });
        self.skip(bytes);
        Ok(())
    }

    fn run(&mut self) -> Outcome<()> {
        loop {
            let rest = self.rest();
            let (text, action) = rest.split_at(rest.find("{{").unwrap_or(rest.len()));
            let trims = action.strip_prefix("{{-").is_some_and(|after| after.starts_with(SPACE));
            match if trims { text.trim_end_matches(SPACE) } else { text } {
                "" => self.skip(text.len()),
                kept => self.emit(Kind::Text(kept), text.len())?,
            }
            if action.is_empty() {
                return self.emit(Kind::End, 0);
            }
            self.skip(if trims { "{{- ".len() } else { "{{".len() });
            if self.rest().starts_with("/*") { self.comment()? } else { self.action()? }
        }
    }

    fn comment(&mut self) -> Outcome<()> {
        let length = self.rest()[2..].find("*/").ok_or("unclosed comment")?;
        self.skip(length + "/**/".len());
        if self.close() { Ok(()) } else { Err("a comment must be followed directly by }}".into()) }
    }

    /// Passes the end of an action if that comes next, and the space that it trims.
    fn close(&mut self) -> bool {
        if self.rest().starts_with("}}") {
            self.skip("}}".len());
        } else if self.rest().starts_with(SPACE) && self.rest().trim_start_matches(SPACE).starts_with("-}}") {
            self.skip_space();
            self.skip("-}}".len());
            self.skip_space();
        } else {
            return false;
        }
        true
    }

    fn action(&mut self) -> Outcome<()> {
        let first_line = self.line;
        self.emit(Kind::Open, 0)?;
        loop {
            let (start, line) = (self.offset, self.line);
            if self.close() {
                self.tokens.push(Token { kind: Kind::Close, start, end: start, line });
                return Ok(());
            }
            if self.skip_space() {
                continue;
            }
            match token(self.rest()) {
                Ok((kind, bytes)) => self.emit(kind, bytes)?,
                Err(cause) if self.rest().split("{{").next().is_some_and(|ahead| ahead.contains("}}")) => {
                    return Err(cause);
                }
                // What followed a forgotten `}}` was read as tokens, so the error in it would mislead.
                Err(_) => {
                    self.line = first_line;
                    return Err("unclosed action: }} is missing".into());
                }
            }
        }
    }
}

fn token(rest: &str) -> Outcome<(Kind<'_>, usize)> {
    Ok(match rest.as_bytes() {
        [b'|', ..] => (Kind::Pipe, 1),
        [b',', ..] => (Kind::Comma, 1),
        [b'(', ..] => (Kind::LeftParen, 1),
        [b')', ..] => (Kind::RightParen, 1),
        [b'=', ..] => (Kind::Assign, 1),
        [b':', b'=', ..] => (Kind::Declare, 2),
        [b'`', ..] => {
            let (raw, _) = rest[1..].split_once('`').ok_or("unclosed raw string")?;
            (Kind::String(raw.replace('\r', "")), raw.len() + 2)
        }
        [b'"', ..] => {
            let (bytes, length) = unquote(rest, '"')?;
            (Kind::String(String::from_utf8(bytes).map_err(|_| "a string is not valid UTF-8")?), length)
        }
        [b'\'', ..] => {
            let (bytes, length) = unquote(rest, '\'')?;
            let character = match bytes[..] {
                [byte] => Some(char::from(byte)),
                _ => String::from_utf8(bytes).ok().and_then(|text| text.parse().ok()),
            };
            let character = character.ok_or("single quotes hold one character; write a string in double quotes")?;
            (Kind::Int(u32::from(character).into()), length)
        }
        [b'0'..=b'9' | b'+' | b'-', ..] | [b'.', b'0'..=b'9', ..] => number(rest)?,
        [b'$', ..] => {
            let length = 1 + name(&rest[1..])?.len();
            (Kind::Variable(&rest[..length]), length)
        }
        [b'.', ..] => match name(&rest[1..])? {
            "" => (Kind::Dot, 1),
            field => (Kind::Field(field), 1 + field.len()),
        },
        _ => match name(rest)? {
            "" => {
                return Err(format!("unexpected {:?} in an action", rest.chars().next().unwrap_or_default()));
            }
            word => (Kind::Word(word), word.len()),
        },
    })
}

fn name(rest: &str) -> Outcome<&str> {
    let (name, after) = rest.split_at(rest.find(|c: char| !c.is_alphanumeric() && c != '_').unwrap_or(rest.len()));
    if after.starts_with("-}}") {
        return Err("-}} needs a space before it".into());
    }
    if after.starts_with('-') {
        return Err("a name cannot hold '-'; reach such a key with index, as in: index .Inputs \"my-key\"".into());
    }
    Ok(name)
}

fn number(rest: &str) -> Outcome<(Kind<'_>, usize)> {
    let continues = |pair: &&[u8]| matches!(pair, [b'e' | b'E', b'+' | b'-'] | [_, b'.' | b'_' | b'0'..=b'9' | b'a'..=b'z' | b'A'..=b'Z']);
    let length = 1 + rest.as_bytes().windows(2).take_while(continues).count();
    let digits = rest[..length].replace('_', "");
    let kind = match scalar::integer(&digits) {
        Some(wide) => i64::try_from(wide).ok().map(Kind::Int),
        None if digits.contains(['.', 'e', 'E']) => {
            digits.parse().ok().filter(|f: &f64| f.is_finite()).map(Kind::Float)
        }
        None => None,
    };
    Ok((kind.ok_or("malformed or too large number")?, length))
}

/// Returns the bytes that a quoted literal stands for, and its length in the source.
fn unquote(literal: &str, quote: char) -> Outcome<(Vec<u8>, usize)> {
    let mut bytes = Vec::new();
    let mut rest = &literal[1..];
    loop {
        let (plain, after) = rest.split_at(rest.find([quote, '\\', '\n']).ok_or("unclosed string")?);
        bytes.extend_from_slice(plain.as_bytes());
        rest = &after[1..];
        match after.as_bytes()[0] {
            b'\n' => return Err("unclosed string".into()),
            b'\\' => {
                rest = unescape(rest, &mut bytes).ok_or("unknown escape in a string; backquotes need no escapes")?
            }
            _ => return Ok((bytes, literal.len() - rest.len())),
        }
    }
}

/// Reads what follows a backslash, and returns the text after it.
fn unescape<'a>(rest: &'a str, bytes: &mut Vec<u8>) -> Option<&'a str> {
    let code = |from, to, radix| u32::from_str_radix(rest.get(from..to)?, radix).ok();
    let (byte, length) = match rest.bytes().next()? {
        b'a' => (0x07, 1),
        b'b' => (0x08, 1),
        b't' => (b'\t', 1),
        b'n' => (b'\n', 1),
        b'v' => (0x0b, 1),
        b'f' => (0x0c, 1),
        b'r' => (b'\r', 1),
        same @ (b'\\' | b'"' | b'\'') => (same, 1),
        b'x' => (u8::try_from(code(1, 3, 16)?).ok()?, 3),
        b'0'..=b'7' => (u8::try_from(code(0, 3, 8)?).ok()?, 3),
        letter @ (b'u' | b'U') => {
            let length = if letter == b'u' { 5 } else { 9 };
            bytes.extend(char::from_u32(code(1, length, 16)?)?.encode_utf8(&mut [0; 4]).bytes());
            return rest.get(length..);
        }
        _ => return None,
    };
    bytes.push(byte);
    rest.get(length..)
}
