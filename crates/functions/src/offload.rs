//! Runs heavy work on a thread of its own, which is told to stop when nobody waits for it any more.

use std::time::Duration;
use std::{io, thread};

use rondo_limits::{STACK_BYTES, Stop};
use tokio::sync::oneshot;

use crate::Error;

/// Runs `work` on a new thread. Unlike tokio's blocking pool, a new thread has a known stack and fresh thread-locals.
pub(crate) async fn run<T: Send + 'static>(
    work: impl FnOnce(&Stop) -> Result<T, Error> + Send + 'static,
) -> Result<T, Error> {
    let stop = Stop::default();
    let _guard = stop.on_drop();
    let (sender, receiver) = oneshot::channel();

    let work_and_reply = move || {
        let mut result = work(&stop);
        // Whatever the work has made of the refusal, the cause is other runs, so another try may succeed.
        if stop.share.refused() {
            result = Err(Error::Crowded);
        }
        _ = sender.send(result);
    };
    let thread = thread::Builder::new().name("rondo-render".into()).stack_size(STACK_BYTES);
    thread.spawn(work_and_reply).map_err(Error::worker("start a thread"))?;

    receiver.await.map_err(io::Error::other).map_err(Error::worker("finish the run"))?
}

/// Like [`run`], but gives up once `spent` and the time of `work` add up to `limit`.
pub(crate) async fn run_within<T: Send + 'static>(
    limit: Duration,
    spent: Duration,
    work: impl FnOnce(&Stop) -> Result<T, Error> + Send + 'static,
) -> Result<T, Error> {
    match tokio::time::timeout(limit.saturating_sub(spent), run(work)).await {
        Ok(result) => result,
        Err(_elapsed) => Err(Error::Timeout { limit, stderr: String::new() }),
    }
}
