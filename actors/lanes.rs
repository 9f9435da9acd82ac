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
    all: Lane,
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

impl Lane {
    fn new(slots: usize) -> Self {
        Self { slots: Arc::new(Semaphore::new(slots)), moved: Cell::new(Instant::now()) }
    }

    /// Waits for a slot for as long as the lane keeps moving.
    async fn enter(&self) -> Option<OwnedSemaphorePermit> {
        let mut turn = std::pin::pin!(self.slots.clone().acquire_owned());
        loop {
            let moved = self.moved.get();
            match timeout_at(moved + JAMMED, &mut turn).await {
                Ok(permit) => {
                    self.moved.set(Instant::now());
                    return permit.ok();
                }
                Err(_) if self.moved.get() == moved => return None,
                Err(_) => {}
            }
        }
    }
}

impl Lanes {
    /// `total` slots, of which a quarter, and at least one of several, is out of any one lane's reach.
    pub fn new(total: usize) -> Self {
        let each = total.saturating_sub((total / 4).max(1)).max(1);
        Self { all: Lane::new(total), each, lanes: RefCell::default() }
    }

    /// Takes a slot, unless this lane is jammed. It waits for other lanes, as is right where all work needs a slot.
    pub async fn enter(&self, name: &str) -> Option<Slot> {
        let lane = self.lane(name);
        Some(Slot { _permits: [lane.enter().await?, self.all.slots.clone().acquire_owned().await.ok()?], _lane: lane })
    }

    /// Takes a slot, unless this lane or all of them together are jammed, so that work which needs none gets past.
    pub async fn enter_unless_full(&self, name: &str) -> Option<Slot> {
        let lane = self.lane(name);
        Some(Slot { _permits: [lane.enter().await?, self.all.enter().await?], _lane: lane })
    }

    fn lane(&self, name: &str) -> Rc<Lane> {
        let mut lanes = self.lanes.borrow_mut();
        lanes.get(name).and_then(Weak::upgrade).unwrap_or_else(|| {
            lanes.retain(|_, lane| lane.strong_count() > 0);
            let lane = Rc::new(Lane::new(self.each));
            lanes.insert(name.into(), Rc::downgrade(&lane));
            lane
        })
    }
}
