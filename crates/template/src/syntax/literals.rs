//! Reads numbers, strings and characters as Go spells them.
//!
//! Each function takes the source from the start of a literal on, and returns the literal's value and length in bytes.

use rondo_yaml::scalar;

use crate::error::ErrorCause;

pub(super) enum Number {
    Int(i64),
    Float(f64),
}

pub(super) fn number(rest: &str) -> Result<(Number, usize), ErrorCause> {
    let continues = |pair: &&[u8]| match pair {
        [b'e' | b'E', b'+' | b'-'] => true,
        [_, next] => next.is_ascii_alphanumeric() || matches!(next, b'.' | b'_'),
        _ => false,
    };
    let length = 1 + rest.as_bytes().windows(2).take_while(continues).count();
    match parse_number(&rest[..length].replace('_', "")) {
        Some(number) => Ok((number, length)),
        None => Err(ErrorCause::new("malformed or too large number")),
    }
}

fn parse_number(digits: &str) -> Option<Number> {
    if let Some(wide) = scalar::integer(digits) {
        return i64::try_from(wide).ok().map(Number::Int);
    }
    if !digits.contains(['.', 'e', 'E']) {
        return None;
    }
    digits.parse().ok().filter(|float: &f64| float.is_finite()).map(Number::Float)
}

/// A string in backquotes, which has no escapes.
pub(super) fn raw_string(rest: &str) -> Result<(String, usize), ErrorCause> {
    match rest[1..].split_once('`') {
        Some((raw, _)) => Ok((raw.replace('\r', ""), raw.len() + "``".len())),
        None => Err(ErrorCause::new("unclosed raw string")),
    }
}

/// A string in double quotes.
pub(super) fn string(rest: &str) -> Result<(String, usize), ErrorCause> {
    let (bytes, length) = unquote(rest, '"')?;
    let string = String::from_utf8(bytes).map_err(|_| ErrorCause::new("a string is not valid UTF-8"))?;
    Ok((string, length))
}

/// A character in single quotes.
pub(super) fn character(rest: &str) -> Result<(char, usize), ErrorCause> {
    let (bytes, length) = unquote(rest, '\'')?;
    let character = match bytes[..] {
        [byte] => Some(char::from(byte)),
        _ => String::from_utf8(bytes).ok().and_then(|text| text.parse().ok()),
    };
    match character {
        Some(character) => Ok((character, length)),
        None => Err(ErrorCause::new("single quotes hold one character; write a string in double quotes")),
    }
}

/// Returns the bytes that a quoted literal stands for, and its length in the source.
fn unquote(literal: &str, quote: char) -> Result<(Vec<u8>, usize), ErrorCause> {
    let unclosed = || ErrorCause::new("unclosed string");
    let unknown_escape = || ErrorCause::new("unknown escape in a string; backquotes need no escapes");

    let mut bytes = Vec::new();
    let mut rest = &literal[1..];
    loop {
        let (plain, special) = rest.split_at(rest.find([quote, '\\', '\n']).ok_or_else(unclosed)?);
        bytes.extend_from_slice(plain.as_bytes());
        rest = &special[1..];
        match special.as_bytes()[0] {
            b'\n' => return Err(unclosed()),
            b'\\' => rest = unescape(rest, &mut bytes).ok_or_else(unknown_escape)?,
            _closing_quote => return Ok((bytes, literal.len() - rest.len())),
        }
    }
}

/// Adds to `bytes` what the escape after a backslash stands for, and returns the text after the escape.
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
            let length = if letter == b'u' { "u0000".len() } else { "U00000000".len() };
            let character = char::from_u32(code(1, length, 16)?)?;
            bytes.extend(character.encode_utf8(&mut [0; 4]).bytes());
            return rest.get(length..);
        }
        _ => return None,
    };
    bytes.push(byte);
    rest.get(length..)
}
