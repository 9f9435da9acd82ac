//! The type that kubectl gives to an unquoted YAML scalar: YAML 1.1 without base 60 and timestamps, then JSON.

use serde_json::Value;

#[derive(Clone, Copy, PartialEq)]
pub enum Plain {
    Null,
    Bool(bool),
    Int(i64),
    Float(f64),
    Text,
}

pub fn resolve(text: &str) -> Plain {
    match text.as_bytes().first() {
        None => Plain::Null,
        Some(b'0'..=b'9' | b'+' | b'-' | b'.') => number(text),
        Some(_) if text.len() > 5 => Plain::Text,
        Some(_) => match text {
            "~" | "null" | "Null" | "NULL" => Plain::Null,
            "y" | "Y" | "yes" | "Yes" | "YES" | "on" | "On" | "ON" | "true" | "True" | "TRUE" => Plain::Bool(true),
            "n" | "N" | "no" | "No" | "NO" | "off" | "Off" | "OFF" | "false" | "False" | "FALSE" => Plain::Bool(false),
            _ => Plain::Text,
        },
    }
}

fn number(text: &str) -> Plain {
    if matches!(text, ".nan" | ".NaN" | ".NAN") {
        return Plain::Float(f64::NAN);
    }
    if matches!(text.strip_prefix(['+', '-']).unwrap_or(text), ".inf" | ".Inf" | ".INF") {
        return Plain::Float(f64::INFINITY);
    }
    if text.starts_with("._") {
        return Plain::Text;
    }
    let digits = text.replace('_', "");
    match integer(&digits) {
        Some(wide) if let Ok(int) = i64::try_from(wide) => Plain::Int(int),
        Some(wide) if u64::try_from(wide).is_ok() => Plain::Float(wide as f64),
        // A float that overflows stays text, which saves hashes such as 12e03456.
        _ => digits.parse().ok().filter(|float: &f64| float.is_finite()).map_or(Plain::Text, Plain::Float),
    }
}

/// Parses an integer as Go spells it: with an optional sign, and `0x`, `0b`, `0o` or just `0` for another base.
pub fn integer(text: &str) -> Option<i128> {
    let unsigned = text.strip_prefix(['+', '-']).unwrap_or(text);
    let (radix, prefix) = match unsigned.as_bytes() {
        [b'0', b'x' | b'X', ..] => (16, 2),
        [b'0', b'b' | b'B', ..] => (2, 2),
        [b'0', b'o' | b'O', ..] => (8, 2),
        [b'0', _, ..] => (8, 1),
        _ => (10, 0),
    };
    let digits = unsigned.get(prefix..).filter(|digits| !digits.starts_with('+'))?;
    let magnitude = i128::from(u64::from_str_radix(digits, radix).ok()?);
    Some(if text.starts_with('-') { -magnitude } else { magnitude })
}

/// A whole float becomes an integer, as it does on kubectl's way through JSON. JSON has no infinity or NaN.
pub(crate) fn from_float(float: f64) -> Option<Value> {
    if float.fract() == 0.0 && float.abs() < i64::MAX as f64 {
        return Some(Value::from(float as i64));
    }
    serde_json::Number::from_f64(float).map(Value::Number)
}

/// Whether a text is a number or a boolean, and would be printed back the same: `3` and `true`, but not `1.10` or `no`.
pub fn is_usual_spelling(text: &str) -> bool {
    match resolve(text) {
        Plain::Bool(truth) => truth.to_string() == text,
        Plain::Int(int) => int.to_string() == text,
        Plain::Float(float) => float.is_finite() && float.fract() != 0.0 && float.to_string() == text,
        Plain::Null | Plain::Text => false,
    }
}
