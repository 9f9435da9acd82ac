//! Durations in Go's syntax.

use std::time::Duration;

use super::malformed::ValueError;

/// Parses a duration such as `90s` or `1h30m`, which may not be negative.
pub fn parse_duration(text: &str) -> Result<Duration, ValueError> {
    match text.parse::<kube_core::Duration>() {
        Ok(parsed) if !parsed.is_negative() && !text.is_empty() => Ok(parsed.into()),
        _ => Err(ValueError::Expected("a duration such as 90s or 1h30m")),
    }
}
