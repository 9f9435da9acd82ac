//! Heavy work on a thread of its own, which is told to stop when no one waits for it any more.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;
use std::{io, thread};

use tokio::sync::oneshot;

use crate::{Error, Share};

/// The depth limits of templates assume this much. It is address space: only the pages in use cost memory.
const STACK_BYTES: usize = 32 << 20;

/// Tells work that its result is no longer wanted, or that there is no memory for it.
#[derive(Clone, Default)]
pub(crate) struct Stop {
    flag: Arc<AtomicBool>,
    pub(crate) share: Share,
}

impl Stop {
    pub(crate) fn requested(&self) -> bool {
        self.flag.load(Ordering::Relaxed)
    }
}

struct StopOnDrop(Arc<AtomicBool>);

impl Drop for StopOnDrop {
    fn drop(&mut self) {
        self.0.store(true, Ordering::Relaxed);
    }
}

/// Runs `work` on a new thread. Unlike tokio's blocking pool, that has a known stack and fresh thread-locals.
pub(crate) async fn run<T: Send + 'static>(
    work: impl FnOnce(&Stop) -> Result<T, Error> + Send + 'static,
) -> Result<T, Error> {
    let stop = Stop::default();
    let _guard = StopOnDrop(stop.flag.clone());
    let (sender, receiver) = oneshot::channel();
    thread::Builder::new()
        .name("rondo-render".into())
        .stack_size(STACK_BYTES)
        .spawn(move || {
            let result = work(&stop);
            drop(sender.send(if stop.share.refused() { Err(Error::Crowded) } else { result }));
        })
        .map_err(Error::worker("start a thread"))?;
    receiver.await.map_err(io::Error::other).map_err(Error::worker("finish the run"))?
}

/// Like [`run`], but gives up once `spent` and its own time add up to `limit`.
pub(crate) async fn run_within<T: Send + 'static>(
    limit: Duration,
    spent: Duration,
    work: impl FnOnce(&Stop) -> Result<T, Error> + Send + 'static,
) -> Result<T, Error> {
    let outcome = tokio::time::timeout(limit.saturating_sub(spent), run(work)).await;
    outcome.unwrap_or(Err(Error::Timeout { limit, stderr: String::new() }))
}
