//! The one rule by which tenants share slots: for functions, for passes, and for requests to an API server.
//!
//! A free slot goes to the waiting tenant that holds the fewest. The last quarter is kept for tenants that hold next to
//! none, because a slot that hangs in a webhook or a function cannot be taken back. Tenants named `GROUP/NAME` are one
//! group, which counts as one tenant first. So the last eighth is kept from a group with many tenants too.

use std::collections::{HashMap, VecDeque};

/// Slots, and the waiters `W` of each tenant.
pub struct Shares<W> {
    size: usize,
    taken: usize,
    arrivals: u64,
    tenants: HashMap<String, Tenant<W>>,
    /// The slots that each group holds.
    groups: HashMap<String, usize>,
}

struct Tenant<W> {
    held: usize,
    waiting: VecDeque<(u64, W)>,
}

/// A tenant's group, which is its own name if it has none.
pub fn group(tenant: &str) -> &str {
    tenant.split_once('/').map_or(tenant, |(group, _)| group)
}

impl<W> Shares<W> {
    /// So many slots, all free.
    pub fn new(size: usize) -> Self {
        Self { size, taken: 0, arrivals: 0, tenants: HashMap::new(), groups: HashMap::new() }
    }

    /// Changes the number of slots. Those that are taken beyond it stay taken.
    pub fn resize(&mut self, size: usize) {
        self.size = size;
    }

    /// How many slots a tenant or a group holds.
    pub fn held(&self, tenant: &str) -> usize {
        self.groups.get(tenant).copied().or_else(|| Some(self.tenants.get(tenant)?.held)).unwrap_or(0)
    }

    /// Adds a waiter.
    pub fn ask(&mut self, tenant: &str, waiter: W) {
        self.arrivals += 1;
        let new = || Tenant { held: 0, waiting: VecDeque::new() };
        self.tenants.entry(tenant.into()).or_insert_with(new).waiting.push_back((self.arrivals, waiter));
    }

    /// Drops those of a tenant's waiters that have given up.
    pub fn withdraw(&mut self, tenant: &str, gave_up: impl Fn(&W) -> bool) {
        self.change(tenant, |tenant| tenant.waiting.retain(|(_, waiter)| !gave_up(waiter)));
    }

    /// Frees a slot.
    pub fn release(&mut self, tenant: &str) {
        self.taken = self.taken.saturating_sub(1);
        match self.groups.get_mut(group(tenant)) {
            Some(held @ 2..) => *held -= 1,
            _ => _ = self.groups.remove(group(tenant)),
        }
        self.change(tenant, |tenant| tenant.held = tenant.held.saturating_sub(1));
    }

    fn change(&mut self, name: &str, change: impl FnOnce(&mut Tenant<W>)) {
        let Some(tenant) = self.tenants.get_mut(name) else { return };
        change(tenant);
        if tenant.held == 0 && tenant.waiting.is_empty() {
            self.tenants.remove(name);
        }
    }

    /// Gives a slot to the next waiter, if one may have it.
    pub fn grant(&mut self) -> Option<(String, W)> {
        let free = self.size.saturating_sub(self.taken);
        let may_have = |held: usize, kept: usize| free > kept.max(1) || held * 4 < free;
        let waiting = self.tenants.iter_mut().filter(|(_, tenant)| !tenant.waiting.is_empty());
        let ranked = waiting.map(|(name, tenant)| (self.groups.get(group(name)).copied().unwrap_or(0), name, tenant));
        let allowed = ranked
            .filter(|(of_group, _, tenant)| may_have(tenant.held, self.size / 4) && may_have(*of_group, self.size / 8));
        let (_, name, tenant) =
            allowed.min_by_key(|(of_group, _, tenant)| (*of_group, tenant.held, tenant.waiting[0].0))?;
        *self.groups.entry(group(name).into()).or_default() += 1;
        (tenant.held, self.taken) = (tenant.held + 1, self.taken + 1);
        Some((name.clone(), tenant.waiting.pop_front()?.1))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn flood(shares: &mut Shares<()>, tenant: &str) -> usize {
        (0..100).for_each(|_| shares.ask(tenant, ()));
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
