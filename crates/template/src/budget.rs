//! The time and memory of one run.
//!
//! A run has a thread to itself, so its account is thread-local, and a value can give its memory back when dropped.

use std::cell::{Cell, RefCell};

use rondo_limits::Stop;
use rondo_yaml::Limits;

use crate::Outcome;

const MAX_MEMORY: usize = 512 << 20;

thread_local! {
    static IN_USE: Cell<usize> = const { Cell::new(0) };
    static STOP: RefCell<Stop> = RefCell::default();
}

pub(crate) fn start(stop: &Stop) {
    STOP.set(stop.clone());
}

/// Every loop whose length a template controls must call this, or [`Charge::grow`].
pub(crate) fn step() -> Outcome<()> {
    if STOP.with_borrow(Stop::requested) { Err("the template was stopped".into()) } else { Ok(()) }
}

/// What is left, for the YAML and JSON readers.
pub(crate) fn reading_limits() -> Limits {
    STOP.with_borrow(|stop| Limits::new(IN_USE.get(), MAX_MEMORY, stop))
}

/// Bytes that count against the limit until this is dropped.
#[derive(Default)]
pub(crate) struct Charge(usize);

impl Charge {
    pub(crate) fn new(bytes: usize) -> Outcome<Self> {
        let mut charge = Self(0);
        charge.grow(bytes)?;
        Ok(charge)
    }

    pub(crate) fn grow(&mut self, bytes: usize) -> Outcome<()> {
        let in_use = IN_USE.get().saturating_add(bytes);
        if in_use > MAX_MEMORY {
            return Err(format!("the template needs more than the limit of {} MiB of memory", MAX_MEMORY >> 20));
        }
        STOP.with_borrow(|stop| stop.share.cover(in_use)).map_err(|error| error.to_string())?;
        IN_USE.set(in_use);
        self.0 += bytes;
        step()
    }

    pub(crate) fn shrink(&mut self, bytes: usize) {
        let bytes = bytes.min(self.0);
        self.0 -= bytes;
        IN_USE.set(IN_USE.get().saturating_sub(bytes));
    }
}

impl Drop for Charge {
    fn drop(&mut self) {
        self.shrink(self.0);
    }
}
