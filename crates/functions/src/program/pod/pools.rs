//! Hands pods from run to run, and decides when a pool needs another pod. Nothing here does I/O.
//!
//! A run joins its pool's queue with [`Pools::enqueue`], and calls [`Pools::try_grow`] from time to time while it
//! waits. An empty pool starts one pod. A pool that has pods grows only for runs that have waited a while, and at most
//! doubles in one step. Whichever pod is free first goes to the run that has waited longest.

use std::cell::RefCell;
use std::collections::{HashMap, VecDeque};
use std::rc::Rc;
use std::time::Duration;

use tokio::sync::oneshot::{self, Receiver, Sender};
use tokio::time::Instant;

use super::pool_key::PoolKey;
use crate::Problem;

/// A pod takes seconds to start, so a run waits this long for a busy one before it asks for another.
pub(super) const WAIT_BEFORE_GROWING: Duration = Duration::from_millis(250);
/// How long a pool makes do with the pods that it has, after another has failed to start.
const PAUSE_AFTER_FAILURE: Duration = Duration::from_secs(10);
/// How long the runs of an empty pool wait for its first pod. After that, only the run that asked for it waits.
const MAX_COLD_WAIT: Duration = Duration::from_secs(5);

/// Counts a pod, starting or started, as one of its pool's until this is dropped.
#[derive(Clone, Default)]
pub(super) struct Membership(Rc<()>);

/// A pod in the hands of a run. Dropping the lease takes the pod out of its pool.
pub(super) struct Lease<P> {
    pub pod: P,
    _membership: Membership,
}

type Grant<P> = Result<Lease<P>, Problem>;

/// All pools of one worker. `P` is the pod, which tests replace with a number.
pub(super) struct Pools<P> {
    pools: RefCell<HashMap<PoolKey, Pool<P>>>,
    /// The most idle pods in all pools together.
    max_idle: usize,
}

struct Pool<P> {
    /// The most recently used pod is last and is taken first, so that surplus pods time out.
    idle: Vec<IdlePod<P>>,
    waiters: VecDeque<Sender<Grant<P>>>,
    members: Membership,
    starting: usize,
    /// How many pods have started, including those that have since ended.
    started: usize,
    /// When the pool may next grow. `None` until a pod has started, so that a bad image costs one pod and not one for
    /// each run.
    grows_from: Option<Instant>,
    /// When the pool last began to start a pod while it had none.
    cold_since: Instant,
    /// Whether runs were sent back to the bus during that start.
    turned_runs_away: bool,
    /// Why that start failed, for the runs that were sent back.
    failure: Option<StartFailure>,
}

struct IdlePod<P> {
    lease: Lease<P>,
    since: Instant,
}

struct StartFailure {
    problem: Problem,
    reported_until: Instant,
}

impl<P> Pool<P> {
    fn new() -> Self {
        Self {
            idle: Vec::new(),
            waiters: VecDeque::new(),
            members: Membership::default(),
            starting: 0,
            started: 0,
            grows_from: None,
            cold_since: Instant::now(),
            turned_runs_away: false,
            failure: None,
        }
    }

    /// How many pods are starting, busy or idle.
    fn size(&self) -> usize {
        Rc::strong_count(&self.members.0) - 1
    }

    fn recent_failure(&self) -> Option<&Problem> {
        let failure = self.failure.as_ref().filter(|failure| Instant::now() < failure.reported_until)?;
        Some(&failure.problem)
    }

    fn is_stuck_starting(&self) -> bool {
        self.starting > 0 && self.size() == self.starting && self.cold_since.elapsed() > MAX_COLD_WAIT
    }

    fn should_grow(&self, waited: Duration) -> bool {
        if self.starting >= self.waiters.len() {
            return false;
        }
        if self.size() == 0 {
            return true;
        }
        let is_due = waited >= WAIT_BEFORE_GROWING && self.grows_from.is_some_and(|from| from <= Instant::now());
        // A pool at most doubles, since many pods that start at once slow each other and the runs that they are for.
        is_due && self.starting < self.started
    }

    fn record_start(&mut self) {
        self.starting -= 1;
        self.started += 1;
        if self.grows_from.is_none() {
            // A queue that the first pod can work off in the time of another start needs no second pod.
            let pause = self.cold_since.elapsed().clamp(WAIT_BEFORE_GROWING, MAX_COLD_WAIT);
            self.grows_from = Some(Instant::now() + pause);
        }
    }

    fn record_failed_start(&mut self, problem: Problem) {
        self.starting -= 1;
        let pause_ends = Instant::now() + PAUSE_AFTER_FAILURE;
        if self.size() > 0 {
            // The other pods go on serving the queue.
            self.grows_from = Some(pause_ends);
            return;
        }

        self.grows_from = None;
        for waiter in self.waiters.drain(..) {
            let _ = waiter.send(Err(problem.clone()));
        }
        self.failure = self.turned_runs_away.then_some(StartFailure { problem, reported_until: pause_ends });
    }

    fn is_in_use(&self) -> bool {
        self.size() > 0 || self.recent_failure().is_some() || self.waiters.iter().any(|waiter| !waiter.is_closed())
    }
}

impl<P> Pools<P> {
    pub fn new(max_idle: usize) -> Self {
        Self { pools: RefCell::default(), max_idle }
    }

    /// Calls `change` on a pool, from whose queue the runs that have given up are removed first.
    fn with<T>(&self, key: &PoolKey, change: impl FnOnce(&mut Pool<P>) -> T) -> T {
        let mut pools = self.pools.borrow_mut();
        let pool = pools.entry(key.clone()).or_insert_with(Pool::new);
        pool.waiters.retain(|waiter| !waiter.is_closed());
        change(pool)
    }

    /// Joins the queue for a pod.
    pub fn enqueue(&self, key: &PoolKey) -> Receiver<Grant<P>> {
        let (sender, receiver) = oneshot::channel();
        self.with(key, |pool| match pool.idle.pop() {
            Some(idle) => drop(sender.send(Ok(idle.lease))),
            None => pool.waiters.push_back(sender),
        });
        receiver
    }

    /// Whether a pool has no pod, not even one that is starting.
    pub fn is_empty(&self, key: &PoolKey) -> bool {
        self.with(key, |pool| pool.size() == 0)
    }

    /// Why a run that has started no pod itself must not wait for one.
    pub fn reason_not_to_wait(&self, key: &PoolKey) -> Option<Problem> {
        self.with(key, |pool| {
            if pool.is_stuck_starting() {
                pool.turned_runs_away = true;
                return Some(Problem::Busy);
            }
            pool.recent_failure().cloned()
        })
    }

    /// Decides whether a run that has `waited` so long starts a pod. If so, it must call [`Self::finish_start`].
    pub fn try_grow(&self, key: &PoolKey, waited: Duration) -> Option<Membership> {
        self.with(key, |pool| {
            if !pool.should_grow(waited) {
                return None;
            }
            if pool.size() == 0 {
                pool.cold_since = Instant::now();
                pool.turned_runs_away = false;
            }
            pool.starting += 1;
            Some(pool.members.clone())
        })
    }

    /// Takes the result of a start that [`Self::try_grow`] allowed.
    pub fn finish_start(&self, key: &PoolKey, result: Result<P, Problem>, membership: Membership) {
        match result {
            Ok(pod) => {
                self.with(key, Pool::record_start);
                self.release(key, Lease { pod, _membership: membership });
            }
            Err(problem) => {
                drop(membership);
                self.with(key, |pool| pool.record_failed_start(problem));
            }
        }
    }

    /// Gives a pod to the run that has waited longest, or else keeps it as idle.
    pub fn release(&self, key: &PoolKey, lease: Lease<P>) {
        self.with(key, |pool| match pool.waiters.pop_front() {
            Some(waiter) => drop(waiter.send(Ok(lease))),
            None if key.reuses_pods() => pool.idle.push(IdlePod { lease, since: Instant::now() }),
            None => {}
        });
        self.enforce_max_idle();
    }

    /// Drops the pod that has been idle longest, if too many are idle.
    fn enforce_max_idle(&self) {
        let mut pools = self.pools.borrow_mut();
        if pools.values().map(|pool| pool.idle.len()).sum::<usize>() <= self.max_idle {
            return;
        }
        let with_idle_pods = pools.values_mut().filter(|pool| !pool.idle.is_empty());
        if let Some(pool) = with_idle_pods.min_by_key(|pool| pool.idle.first().map(|idle| idle.since)) {
            pool.idle.remove(0);
        }
    }

    /// Drops the idle pods that `keep` declines, given how long each has been idle, and forgets unused pools.
    pub fn retain_idle(&self, keep: impl Fn(&PoolKey, &P, Duration) -> bool) {
        self.pools.borrow_mut().retain(|key, pool| {
            pool.idle.retain(|idle| keep(key, &idle.lease.pod, idle.since.elapsed()));
            pool.is_in_use()
        });
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn key(uid: &str) -> PoolKey {
        let synthesizer = serde_json::from_value(json!({"metadata": {"uid": uid}})).unwrap();
        PoolKey::of(&synthesizer, &Default::default(), &rondo_objects::identity::job(&Default::default(), "1"))
    }

    fn got(turn: &mut Receiver<Grant<u8>>) -> Option<Lease<u8>> {
        turn.try_recv().ok()?.ok()
    }

    #[test]
    fn a_bad_image_costs_one_pod_and_fails_every_waiter() {
        let pools = Pools::<u8>::new(8);
        let key = key("a");
        let turns = [pools.enqueue(&key), pools.enqueue(&key)];
        let member = pools.try_grow(&key, Duration::ZERO).unwrap();
        assert!(pools.try_grow(&key, Duration::MAX).is_none());
        pools.finish_start(&key, Err(Problem::Permanent("no image".into())), member);
        for mut turn in turns {
            assert!(matches!(turn.try_recv(), Ok(Err(Problem::Permanent(why))) if why == "no image"));
        }
    }

    #[test]
    fn a_pool_that_cannot_grow_shares_the_pod_it_has() {
        let pools = Pools::new(8);
        let key = key("a");
        let mut first = pools.enqueue(&key);
        let mut second = pools.enqueue(&key);
        pools.finish_start(&key, Ok(7), pools.try_grow(&key, Duration::ZERO).unwrap());
        let held = got(&mut first).unwrap();
        pools.with(&key, |pool| pool.grows_from = Some(Instant::now()));
        assert!(pools.try_grow(&key, Duration::ZERO).is_none());
        pools.finish_start(
            &key,
            Err(Problem::Permanent("quota".into())),
            pools.try_grow(&key, WAIT_BEFORE_GROWING).unwrap(),
        );
        pools.release(&key, held);
        assert_eq!(got(&mut second).unwrap().pod, 7);
    }

    #[test]
    fn a_pool_waits_as_long_as_its_first_pod_took_and_then_doubles() {
        let pools = Pools::new(8);
        let key = key("a");
        let start = Duration::from_secs(4);
        let _turns = [(); 9].map(|()| pools.enqueue(&key));
        let first = pools.try_grow(&key, Duration::ZERO).unwrap();
        pools.with(&key, |pool| pool.cold_since -= start);
        let earliest = Instant::now() + start;
        pools.finish_start(&key, Ok(0), first);
        assert!(pools.with(&key, |pool| pool.grows_from.replace(Instant::now())).unwrap() >= earliest);
        for count in [1, 2, 4] {
            let more = Vec::from_iter(std::iter::from_fn(|| pools.try_grow(&key, WAIT_BEFORE_GROWING)));
            assert_eq!(more.len(), count);
            for member in more {
                pools.finish_start(&key, Ok(0), member);
            }
        }
    }

    #[test]
    fn the_longest_idle_pod_makes_room() {
        let pools = Pools::new(1);
        for (uid, pod) in [("a", 1), ("b", 2)] {
            let turn = pools.enqueue(&key(uid));
            let member = pools.try_grow(&key(uid), Duration::ZERO).unwrap();
            drop(turn);
            pools.finish_start(&key(uid), Ok(pod), member);
        }
        assert!(got(&mut pools.enqueue(&key("a"))).is_none());
        assert_eq!(got(&mut pools.enqueue(&key("b"))).unwrap().pod, 2);
    }
}
