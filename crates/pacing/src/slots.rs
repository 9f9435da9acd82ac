//! Slots that tenants share, by the rule of [`Shares`].

use std::collections::HashMap;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use tokio::sync::oneshot;
use tokio::time::{Instant, timeout_at};

use crate::shares::{Shares, group};

/// Work that has waited so long with nothing moving goes back to its queue, so that it does not keep others out.
const STUCK: Duration = Duration::from_millis(500);

/// A number of slots.
#[derive(Clone)]
pub struct Slots(Arc<Mutex<State>>);

struct State {
    shares: Shares<oneshot::Sender<Slot>>,
    /// When each tenant and group that holds slots last got one, and when any did.
    moved: HashMap<String, Instant>,
    any_moved: Instant,
}

/// A taken slot, until it is dropped.
pub struct Slot {
    slots: Option<Slots>,
    tenant: String,
}

impl Slots {
    /// So many.
    pub fn new(size: usize) -> Self {
        Self(Arc::new(Mutex::new(State {
            shares: Shares::new(size),
            moved: HashMap::new(),
            any_moved: Instant::now(),
        })))
    }

    /// Waits for a slot.
    pub async fn take(&self, tenant: &str) -> Option<Slot> {
        self.ask(tenant).await.ok()
    }

    /// Waits for a slot for as long as the tenant's own keep turning over or, if it has none, anybody's.
    pub async fn take_unless_stuck(&self, tenant: &str) -> Option<Slot> {
        let moved = || {
            let state = self.state();
            state.moved.get(tenant).or(state.moved.get(group(tenant))).copied().unwrap_or(state.any_moved)
        };
        let mut turn = self.ask(tenant);
        loop {
            let since = moved();
            match timeout_at(since + STUCK, &mut turn).await {
                Ok(slot) => return slot.ok(),
                Err(_) if moved() == since => break,
                Err(_) => {}
            }
        }
        drop(turn);
        self.change(|shares| shares.withdraw(tenant, oneshot::Sender::is_closed));
        None
    }

    /// Changes how many slots there are.
    pub fn resize(&self, size: usize) {
        self.change(|shares| shares.resize(size));
    }

    fn ask(&self, tenant: &str) -> oneshot::Receiver<Slot> {
        let (sender, receiver) = oneshot::channel();
        self.change(|shares| shares.ask(tenant, sender));
        receiver
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Makes a change, and hands out the slots that are then free.
    fn change(&self, change: impl FnOnce(&mut Shares<oneshot::Sender<Slot>>)) {
        let State { shares, moved, any_moved } = &mut *self.state();
        change(shares);
        while let Some((tenant, waiter)) = shares.grant() {
            *any_moved = Instant::now();
            moved.extend([&tenant, group(&tenant)].map(|name: &str| (name.into(), *any_moved)));
            if let Err(mut unwanted) = waiter.send(Slot { slots: Some(self.clone()), tenant }) {
                unwanted.slots = None;
                shares.release(&unwanted.tenant);
            }
        }
        moved.retain(|tenant, _| shares.held(tenant) > 0);
    }
}

impl Drop for Slot {
    fn drop(&mut self) {
        self.slots.take().into_iter().for_each(|slots| slots.change(|shares| shares.release(&self.tenant)));
    }
}
