//! A process that a test has started.

use std::process::Child;

use rustix::process::{Pid, Signal, kill_process};

use super::until;

/// A `rondo run`. Dropping it kills it.
pub struct Process(pub(super) Child);

impl Process {
    pub fn signal(&self, signal: Signal) {
        kill_process(Pid::from_child(&self.0), signal).unwrap();
    }

    /// Ends it in good order.
    pub fn stop(mut self) {
        self.signal(Signal::TERM);
        assert!(self.succeeds());
    }

    pub fn has_ended(&mut self) -> bool {
        self.0.try_wait().unwrap().is_some()
    }

    /// Waits until it has ended.
    pub fn succeeds(&mut self) -> bool {
        until("the process to end", || self.0.try_wait().unwrap()).success()
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        let _ = self.0.kill();
        let _ = self.0.wait();
    }
}
