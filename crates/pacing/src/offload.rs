//! Keeps long computations off the thread of an actor, and spares short ones the cost of another thread.

use tokio::task::{JoinError, spawn_blocking};

/// Work on up to so many bytes takes less time than handing it over does.
const MAX_IN_PLACE: usize = 32 << 10;

/// Runs `work`, which goes through about so many `bytes`. If those are many, other tasks go on meanwhile.
pub async fn offload_if_large<T: Send + 'static>(
    bytes: usize,
    work: impl FnOnce() -> T + Send + 'static,
) -> Result<T, JoinError> {
    if bytes > MAX_IN_PLACE { spawn_blocking(work).await } else { Ok(work()) }
}
