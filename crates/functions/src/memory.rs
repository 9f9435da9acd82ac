// MIGRATE: callers should use rondo_limits::{MAX_OUTPUT_BYTES, max_run_bytes}, and this file should go.
pub(crate) use rondo_limits::{MAX_OUTPUT_BYTES as OUTPUT_BYTES, max_run_bytes as run_bytes};
