//! The type that kubectl gives to an unquoted YAML scalar: YAML 1.1 without base 60 and timestamps, then JSON.

use serde_json::Value;

/// What a scalar with no quotes and no tag is.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum PlainScalar {
    /// Such as `~`, `null` or nothing.
    Null,
    /// Such as `true` or `no`.
    Bool(bool),
    /// Such as `3`, `0644` or `1_000`.
    Int(i64),
    /// Such as `1.5`, `1e3` or `.inf`.
    Float(f64),
    /// Anything else is a string.
    Text,
}

/// The length of `false`, the longest word that is not text.
const LONGEST_KEYWORD: usize = 5;

/// The type and value of a scalar with no quotes and no tag.
pub fn resolve(text: &str) -> PlainScalar {
    match text.as_bytes().first() {
        None => PlainScalar::Null,
        Some(b'0'..=b'9' | b'+' | b'-' | b'.') => resolve_number(text),
        Some(_) if text.len() > LONGEST_KEYWORD => PlainScalar::Text,
        Some(_) => match text {
            "~" | "null" | "Null" | "NULL" => PlainScalar::Null,
            "y" | "Y" | "yes" | "Yes" | "YES" | "on" | "On" | "ON" | "true" | "True" | "TRUE" => {
                PlainScalar::Bool(true)
            }
            "n" | "N" | "no" | "No" | "NO" | "off" | "Off" | "OFF" | "false" | "False" | "FALSE" => {
                PlainScalar::Bool(false)
            }
            _ => PlainScalar::Text,
        },
    }
}

fn resolve_number(text: &str) -> PlainScalar {
    if matches!(text, ".nan" | ".NaN" | ".NAN") {
        return PlainScalar::Float(f64::NAN);
    }
    if matches!(text.strip_prefix(['+', '-']).unwrap_or(text), ".inf" | ".Inf" | ".INF") {
        return PlainScalar::Float(f64::INFINITY);
    }
    if text.starts_with("._") {
        return PlainScalar::Text;
    }

    let digits = text.replace('_', "");
    match integer(&digits) {
        Some(wide) if let Ok(int) = i64::try_from(wide) => PlainScalar::Int(int),
        Some(wide) if u64::try_from(wide).is_ok() => PlainScalar::Float(wide as f64),
        // A float that overflows stays text, which saves hashes such as 12e03456.
        _ => match digits.parse::<f64>() {
            Ok(float) if float.is_finite() => PlainScalar::Float(float),
            _ => PlainScalar::Text,
        },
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
    let digits = unsigned.get(prefix..)?;
    // Rust would accept a second sign here.
    if digits.starts_with('+') {
        return None;
    }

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

/// Whether a text is a number or a boolean that prints back the same: `3` and `true`, but not `1.10` or `no`.
pub fn is_usual_spelling(text: &str) -> bool {
    match resolve(text) {
        PlainScalar::Bool(truth) => truth.to_string() == text,
        PlainScalar::Int(int) => int.to_string() == text,
        PlainScalar::Float(float) => float.is_finite() && float.fract() != 0.0 && float.to_string() == text,
        PlainScalar::Null | PlainScalar::Text => false,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_spelling_that_prints_back_the_same_is_usual() {
        for text in ["3", "-3", "0.5", "true"] {
            assert!(is_usual_spelling(text), "{text}");
        }
        for text in ["1.10", "1.0", "no", "True", "0644", "1e3", "+3", "null", "", "a"] {
            assert!(!is_usual_spelling(text), "{text}");
        }
    }
}
