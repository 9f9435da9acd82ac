//! Each example runs.
