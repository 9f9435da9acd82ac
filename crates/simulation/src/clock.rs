//! The simulated time, and the tasks that run in it.

use std::time::Duration;

use jiff::Timestamp;
use tokio::runtime::{Builder, Runtime};
use tokio::task::{JoinHandle, LocalSet};
use tokio::time::{Instant, sleep};

/// The time of day at which every simulation begins.
pub const EPOCH: Timestamp = Timestamp::constant(1_900_000_000, 0);

/// Tells a task the simulated time of day.
#[derive(Clone, Copy)]
pub struct Clock {
    began: Instant,
}

impl Clock {
    pub fn now(self) -> Timestamp {
        EPOCH + self.began.elapsed()
    }
}

/// Runs tasks only while time passes. Tokio moves a paused clock when no task can go on, also none on its pool for
/// blocking work. So after any wait, however short, each task has got as far as it can.
pub struct Scheduler {
    tasks: LocalSet,
    runtime: Runtime,
    pub clock: Clock,
    /// How long the simulation has run.
    pub elapsed: Duration,
}

impl Scheduler {
    pub fn new() -> Self {
        let runtime = Builder::new_current_thread().enable_time().start_paused(true).build().unwrap();
        let clock = Clock { began: runtime.block_on(async { Instant::now() }) };
        Self { tasks: LocalSet::new(), runtime, clock, elapsed: Duration::ZERO }
    }

    /// Makes something that reads tokio's clock as it is made.
    pub fn within<T>(&self, make: impl FnOnce() -> T) -> T {
        let _context = self.runtime.enter();
        make()
    }

    pub fn spawn<T: 'static>(&self, task: impl Future<Output = T> + 'static) -> JoinHandle<T> {
        self.tasks.spawn_local(task)
    }

    pub fn pass(&mut self, time: Duration) {
        let began = self.clock.began;
        self.elapsed = self.tasks.block_on(&self.runtime, async {
            sleep(time).await;
            began.elapsed()
        });
    }
}
