//! Shares a worker's slots so that no one Synthesizer or target can take them all.

use std::cell::{Cell, RefCell};
use std::collections::HashMap;
use std::rc::{Rc, Weak};
use std::sync::Arc;
use std::time::Duration;

use tokio::sync::{OwnedSemaphorePermit, Semaphore};
use tokio::time::{Instant, timeout_at};

/// A lane that has not moved for this long sends newcomers back to the queue, so that they don't keep others out.
const JAMMED: Duration = Duration::from_millis(500);

pub struct Lanes {
    all: Arc<Semaphore>,
    each: usize,
    lanes: RefCell<HashMap<String, Weak<Lane>>>,
}

struct Lane {
    slots: Arc<Semaphore>,
    moved: Cell<Instant>,
}

/// A taken slot.
pub struct Slot {
    _permits: [OwnedSemaphorePermit; 2],
    _lane: Rc<Lane>,
}

impl Lanes {
    /// `total` slots, of which a quarter, and at least one of several, is out of any one lane's reach.
    pub fn new(total: usize) -> Self {
        let each = total.saturating_sub((total / 4).max(1)).max(1);
        Self { all: Arc::new(Semaphore::new(total)), each, lanes: RefCell::default() }
    }

    /// Takes a slot, waiting for as long as the lane keeps moving.
    pub async fn enter(&self, name: &str) -> Option<Slot> {
        let lane = self.lane(name);
        let mut turn = std::pin::pin!(lane.slots.clone().acquire_owned());
        let own = loop {
            let moved = lane.moved.get();
            match timeout_at(moved + JAMMED, &mut turn).await {
                Ok(permit) => break permit.ok()?,
                Err(_) if lane.moved.get() == moved => return None,
                Err(_) => {}
            }
        };
        let shared = self.all.clone().acquire_owned().await.ok()?;
        lane.moved.set(Instant::now());
        Some(Slot { _permits: [own, shared], _lane: lane })
    }

    fn lane(&self, name: &str) -> Rc<Lane> {
        let mut lanes = self.lanes.borrow_mut();
        lanes.get(name).and_then(Weak::upgrade).unwrap_or_else(|| {
            lanes.retain(|_, lane| lane.strong_count() > 0);
            let lane = Rc::new(Lane { slots: Arc::new(Semaphore::new(self.each)), moved: Cell::new(Instant::now()) });
            lanes.insert(name.into(), Rc::downgrade(&lane));
            lane
        })
    }
}
