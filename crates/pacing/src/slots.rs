//! Slots that tenants share, by the rule of [`Shares`].

use std::collections::HashMap;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use tokio::sync::oneshot;
use tokio::time::{Instant, timeout_at};

use crate::shares::{Shares, group};

/// Work that has waited so long with no slot granted goes back to its queue, so that it does not keep others out.
const STUCK_AFTER: Duration = Duration::from_millis(500);

/// A limit on how many things run at once, which is fair to tenants.
#[derive(Clone)]
pub struct Slots(Arc<Mutex<Ledger>>);

struct Ledger {
    shares: Shares<oneshot::Sender<Slot>>,
    /// When each tenant and group that holds slots last got one.
    last_grants: HashMap<String, Instant>,
    /// When anybody last got a slot.
    last_grant: Instant,
}

/// A taken slot, until it is dropped.
pub struct Slot {
    /// `None` once the slot has been released.
    slots: Option<Slots>,
    tenant: String,
}

impl Slots {
    /// `size` slots, all free.
    pub fn new(size: usize) -> Self {
        let ledger = Ledger { shares: Shares::new(size), last_grants: HashMap::new(), last_grant: Instant::now() };
        Self(Arc::new(Mutex::new(ledger)))
    }

    /// Waits for a slot.
    pub async fn take(&self, tenant: &str) -> Option<Slot> {
        self.ask(tenant).await.ok()
    }

    /// Waits for a slot for as long as the tenant's own keep turning over or, if it has none, anybody's.
    pub async fn take_unless_stuck(&self, tenant: &str) -> Option<Slot> {
        let mut granted = self.ask(tenant);
        loop {
            let since = self.last_progress(tenant);
            if let Ok(slot) = timeout_at(since + STUCK_AFTER, &mut granted).await {
                return slot.ok();
            }
            if self.last_progress(tenant) == since {
                break;
            }
        }

        drop(granted);
        self.update(|shares| shares.withdraw(tenant, oneshot::Sender::is_closed));
        None
    }

    /// Changes how many slots there are.
    pub fn resize(&self, size: usize) {
        self.update(|shares| shares.resize(size));
    }

    fn ask(&self, tenant: &str) -> oneshot::Receiver<Slot> {
        let (sender, receiver) = oneshot::channel();
        self.update(|shares| shares.ask(tenant, sender));
        receiver
    }

    /// When the tenant last got a slot. If it holds none, when its group did, or else when anybody did.
    fn last_progress(&self, tenant: &str) -> Instant {
        let ledger = self.ledger();
        let own = ledger.last_grants.get(tenant).or(ledger.last_grants.get(group(tenant)));
        own.copied().unwrap_or(ledger.last_grant)
    }

    fn ledger(&self) -> MutexGuard<'_, Ledger> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Makes a change, and hands out the slots that are then free.
    fn update(&self, change: impl FnOnce(&mut Shares<oneshot::Sender<Slot>>)) {
        let Ledger { shares, last_grants, last_grant } = &mut *self.ledger();
        change(shares);

        while let Some((tenant, waiter)) = shares.grant() {
            *last_grant = Instant::now();
            last_grants.insert(tenant.clone(), *last_grant);
            last_grants.insert(group(&tenant).into(), *last_grant);
            if let Err(mut unwanted) = waiter.send(Slot { slots: Some(self.clone()), tenant }) {
                // The slot is released here, since its `drop` would take the lock that is held.
                unwanted.slots = None;
                shares.release(&unwanted.tenant);
            }
        }
        last_grants.retain(|name, _| shares.held(name) > 0);
    }
}

impl Drop for Slot {
    fn drop(&mut self) {
        if let Some(slots) = self.slots.take() {
            slots.update(|shares| shares.release(&self.tenant));
        }
    }
}
