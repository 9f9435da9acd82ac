//! The size of a value, found without writing it out.

use std::io;

use serde_json::Value;

/// A value's length as JSON, unless that passes the limit.
pub fn within(limit: usize, value: &Value) -> Option<usize> {
    let mut left = limit;
    serde_json::to_writer(Meter(&mut left), value).ok()?;
    Some(limit - left)
}

/// A writer that only counts down, and fails when nothing is left.
struct Meter<'a>(&'a mut usize);

impl io::Write for Meter<'_> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        *self.0 = self.0.checked_sub(bytes.len()).ok_or(io::ErrorKind::QuotaExceeded)?;
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
