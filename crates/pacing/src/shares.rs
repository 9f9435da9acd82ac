//! The rule by which tenants share slots.
//!
//! A free slot goes to the waiting tenant that holds the fewest. A slot that hangs in a webhook or a function cannot be
//! taken back, so a quarter of the slots is a reserve for newcomers. Of 64 slots, a first tenant can get 48. A second
//! can then get 4 of the remaining 16, a third 3, and so on.
//!
//! Tenants that are named `GROUP/NAME` form a group. Groups are compared first, and then the tenants within one. An
//! eighth of the slots is reserved against whole groups, so that a group gains little by having many tenants.

use std::collections::{HashMap, VecDeque};

/// Who holds how many slots, and the waiters `W` of each tenant.
pub(crate) struct Shares<W> {
    size: usize,
    taken: usize,
    /// Counts the waiters that have ever come.
    arrivals: u64,
    tenants: HashMap<String, Tenant<W>>,
    /// How many slots each group holds, if it holds any.
    groups: HashMap<String, usize>,
}

struct Tenant<W> {
    held: usize,
    /// The waiters, each with its number of arrival.
    waiting: VecDeque<(u64, W)>,
}

/// A tenant's group, which is its own name if it has none.
pub(crate) fn group(tenant: &str) -> &str {
    tenant.split_once('/').map_or(tenant, |(group, _)| group)
}

impl<W> Shares<W> {
    /// `size` slots, all free.
    pub fn new(size: usize) -> Self {
        Self { size, taken: 0, arrivals: 0, tenants: HashMap::new(), groups: HashMap::new() }
    }

    /// Changes the number of slots. Slots that are taken beyond the new number stay taken.
    pub fn resize(&mut self, size: usize) {
        self.size = size;
    }

    /// How many slots a tenant or a group holds.
    pub fn held(&self, name: &str) -> usize {
        match self.groups.get(name) {
            Some(held) => *held,
            None => self.tenants.get(name).map_or(0, |tenant| tenant.held),
        }
    }

    /// Adds a waiter.
    pub fn ask(&mut self, tenant: &str, waiter: W) {
        self.arrivals += 1;
        let tenant = self.tenants.entry(tenant.into()).or_insert_with(|| Tenant { held: 0, waiting: VecDeque::new() });
        tenant.waiting.push_back((self.arrivals, waiter));
    }

    /// Drops the waiters of a tenant that have given up.
    pub fn withdraw(&mut self, tenant: &str, gave_up: impl Fn(&W) -> bool) {
        self.update(tenant, |tenant| tenant.waiting.retain(|(_, waiter)| !gave_up(waiter)));
    }

    /// Frees a slot.
    pub fn release(&mut self, tenant: &str) {
        self.taken = self.taken.saturating_sub(1);
        if let Some(held) = self.groups.get_mut(group(tenant)) {
            *held -= 1;
            if *held == 0 {
                self.groups.remove(group(tenant));
            }
        }
        self.update(tenant, |tenant| tenant.held = tenant.held.saturating_sub(1));
    }

    /// Gives a slot to the next waiter, if one may have it.
    pub fn grant(&mut self) -> Option<(String, W)> {
        let name = self.next_in_line()?.to_owned();
        let tenant = self.tenants.get_mut(&name)?;
        let (_, waiter) = tenant.waiting.pop_front()?;

        tenant.held += 1;
        self.taken += 1;
        *self.groups.entry(group(&name).into()).or_default() += 1;
        Some((name, waiter))
    }

    /// Of the tenants that may have a slot, the one whose group holds the fewest. Then the tenant's own slots decide,
    /// and then who has waited longest.
    fn next_in_line(&self) -> Option<&str> {
        let candidates = self.tenants.iter().filter_map(|(name, tenant)| {
            let (arrival, _) = tenant.waiting.front()?;
            let held_by_group = self.groups.get(group(name)).copied().unwrap_or(0);
            let is_allowed = self.may_take(tenant.held, self.size / 4) && self.may_take(held_by_group, self.size / 8);
            is_allowed.then_some((held_by_group, tenant.held, *arrival, name.as_str()))
        });
        candidates.min().map(|(.., name)| name)
    }

    /// A slot of the `reserve` goes only to somebody who holds less than a quarter of what is still free.
    fn may_take(&self, held: usize, reserve: usize) -> bool {
        let free = self.size.saturating_sub(self.taken);
        free > reserve.max(1) || held * 4 < free
    }

    /// Changes a tenant, and forgets it if it then neither holds nor waits.
    fn update(&mut self, name: &str, change: impl FnOnce(&mut Tenant<W>)) {
        let Some(tenant) = self.tenants.get_mut(name) else { return };
        change(tenant);
        if tenant.held == 0 && tenant.waiting.is_empty() {
            self.tenants.remove(name);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn flood(shares: &mut Shares<()>, tenant: &str) -> usize {
        for _ in 0..100 {
            shares.ask(tenant, ());
        }
        while shares.grant().is_some() {}
        shares.held(tenant)
    }

    #[test]
    fn tenants_whose_slots_hang_leave_some_for_newcomers() {
        let mut shares = Shares::new(64);
        assert_eq!(["a", "b", "c", "d", "e", "f"].map(|tenant| flood(&mut shares, tenant)), [48, 4, 3, 2, 2, 1]);
        assert_eq!([1, 2, 3, 10].map(|size| flood(&mut Shares::new(size), "a")), [1, 1, 2, 8]);
    }

    #[test]
    fn a_group_leaves_some_for_its_own_newcomers_and_for_others() {
        let mut shares = Shares::new(64);
        assert_eq!(
            ["a/1", "a/2", "a/3", "a/4", "a/5", "b/1"].map(|tenant| flood(&mut shares, tenant)),
            [48, 4, 3, 1, 0, 2]
        );
    }

    #[test]
    fn busy_tenants_end_up_with_equal_shares() {
        let mut shares = Shares::new(32);
        assert_eq!(["early", "late"].map(|tenant| flood(&mut shares, tenant)), [24, 2]);
        for _ in 0..40 {
            shares.release("early");
            while shares.grant().is_some() {}
        }
        assert_eq!([shares.held("early"), shares.held("late")], [12, 12]);
    }
}
