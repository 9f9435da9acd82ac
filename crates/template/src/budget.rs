//! The time and memory of one run.
//!
//! Whatever holds memory on a template's behalf holds a [`Charge`] for it, which gives the bytes back when dropped. A
//! run has a thread to itself, so its account is thread-local, and a value needs no reference to it.

use std::cell::{Cell, RefCell};

use rondo_limits::Stop;
use rondo_yaml::ReadLimits;

use crate::error::{CauseKind, ErrorCause};

const MAX_BYTES: usize = 512 << 20;

thread_local! {
    static BYTES_IN_USE: Cell<usize> = const { Cell::new(0) };
    static STOP: RefCell<Stop> = RefCell::default();
}

/// Ties this thread to a run.
pub(crate) fn start(stop: &Stop) {
    STOP.set(stop.clone());
}

/// Fails if the run should stop. Every loop whose length a template controls must call this, or [`Charge::grow`].
pub(crate) fn check_stop() -> Result<(), ErrorCause> {
    if STOP.with_borrow(Stop::requested) {
        return Err(CauseKind::Stopped.into());
    }
    Ok(())
}

/// What is left of the budget, for the YAML and JSON readers.
pub(crate) fn read_limits() -> ReadLimits {
    STOP.with_borrow(|stop| ReadLimits::new(BYTES_IN_USE.get(), MAX_BYTES, stop))
}

/// Bytes that count against the limit until this is dropped.
#[derive(Default)]
pub(crate) struct Charge(usize);

impl Charge {
    pub(crate) fn new(bytes: usize) -> Result<Self, ErrorCause> {
        let mut charge = Self(0);
        charge.grow(bytes)?;
        Ok(charge)
    }

    pub(crate) fn grow(&mut self, bytes: usize) -> Result<(), ErrorCause> {
        let in_use = BYTES_IN_USE.get().saturating_add(bytes);
        if in_use > MAX_BYTES {
            return Err(CauseKind::OutOfMemory { max_bytes: MAX_BYTES }.into());
        }
        STOP.with_borrow(|stop| stop.share.cover(in_use)).map_err(CauseKind::SharedMemory)?;

        BYTES_IN_USE.set(in_use);
        self.0 += bytes;
        check_stop()
    }

    pub(crate) fn shrink(&mut self, bytes: usize) {
        let bytes = bytes.min(self.0);
        self.0 -= bytes;
        BYTES_IN_USE.set(BYTES_IN_USE.get().saturating_sub(bytes));
    }
}

impl Drop for Charge {
    fn drop(&mut self) {
        self.shrink(self.0);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_charge_counts_until_it_is_dropped() {
        let all = Charge::new(MAX_BYTES).unwrap();
        assert!(Charge::new(1).is_err());

        drop(all);
        assert!(Charge::new(1).is_ok());
    }
}
