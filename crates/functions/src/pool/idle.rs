//! Hands pods from run to run, and says when a pool needs another.

use std::cell::RefCell;
use std::collections::{HashMap, VecDeque};
use std::rc::Rc;
use std::time::Duration;

use tokio::sync::oneshot::{self, Receiver, Sender};
use tokio::time::Instant;

use crate::function::Problem;
use crate::pods::Pool;

/// A pod takes seconds to start, so a run waits this long for a busy one before it asks for another.
pub const PATIENCE: Duration = Duration::from_millis(250);
/// How long a pool makes do with the pods it has after one more could not be had.
const AFTER_FAILURE: Duration = Duration::from_secs(10);
/// How long the runs of an empty pool wait for its first pod. After that only the one that asked for it does.
const COLD_START: Duration = Duration::from_secs(5);

/// Counts a pod, starting or started, as one of its pool's until it is dropped.
#[derive(Clone, Default)]
pub struct Member(Rc<()>);

pub type Held<P> = (P, Member);
type Answer<P> = Result<Held<P>, Problem>;

pub struct Idle<P> {
    idle: RefCell<HashMap<Pool, Stock<P>>>,
    max_idle: usize,
}

struct Stock<P> {
    /// The most recently used is last and goes first, so that surplus pods time out.
    idle: Vec<(Held<P>, Instant)>,
    waiters: VecDeque<Sender<Answer<P>>>,
    members: Member,
    starting: usize,
    /// How many pods have started, whether or not they are left.
    started: usize,
    /// Unset until one pod has started, so that a bad image costs one pod and not one for each run.
    grows_from: Option<Instant>,
    /// When the pool last went from no pod to one that is starting.
    cold_since: Instant,
    /// Whether runs were sent back to the queue during that start.
    turned_away: bool,
    /// Why it failed, and until when those runs are told so.
    failure: Option<(Problem, Instant)>,
}

impl<P> Stock<P> {
    fn size(&self) -> usize {
        Rc::strong_count(&self.members.0) - 1
    }

    fn failure(&self) -> Option<&Problem> {
        self.failure.as_ref().filter(|(_, until)| Instant::now() < *until).map(|(problem, _)| problem)
    }
}

impl<P> Idle<P> {
    pub fn new(max_idle: usize) -> Self {
        Self { idle: RefCell::default(), max_idle }
    }

    fn with<T>(&self, pool: &Pool, change: impl FnOnce(&mut Stock<P>) -> T) -> T {
        let mut idle = self.idle.borrow_mut();
        let stock = idle.entry(pool.clone()).or_insert_with(|| Stock {
            idle: Vec::new(),
            waiters: VecDeque::new(),
            members: Member::default(),
            starting: 0,
            started: 0,
            grows_from: None,
            cold_since: Instant::now(),
            turned_away: false,
            failure: None,
        });
        stock.waiters.retain(|waiter| !waiter.is_closed());
        change(stock)
    }

    /// Joins the queue for a pod.
    pub fn ask(&self, pool: &Pool) -> Receiver<Answer<P>> {
        let (sender, receiver) = oneshot::channel();
        self.with(pool, |stock| match stock.idle.pop() {
            Some((held, _)) => drop(sender.send(Ok(held))),
            None => stock.waiters.push_back(sender),
        });
        receiver
    }

    pub fn is_empty(&self, pool: &Pool) -> bool {
        self.with(pool, |stock| stock.size() == 0)
    }

    /// Why a run that has started no pod itself must not wait for one.
    pub fn refusal(&self, pool: &Pool) -> Option<Problem> {
        self.with(pool, |stock| {
            let stuck = stock.starting > 0 && stock.size() == stock.starting && stock.cold_since.elapsed() > COLD_START;
            stock.turned_away |= stuck;
            if stuck { Some(Problem::Busy) } else { stock.failure().cloned() }
        })
    }

    /// Tells a run that has waited so long whether to start a pod. If it does, it must report to [`Self::started`].
    pub fn grow(&self, pool: &Pool, waited: Duration) -> Option<Member> {
        self.with(pool, |stock| {
            let overdue = waited >= PATIENCE && stock.grows_from.is_some_and(|from| from <= Instant::now());
            // A pool at most doubles, since many pods that start at once slow each other and the runs that they are for.
            let has_room = stock.starting < stock.started;
            let grows = stock.starting < stock.waiters.len() && (stock.size() == 0 || overdue && has_room);
            if grows && stock.size() == 0 {
                (stock.cold_since, stock.turned_away) = (Instant::now(), false);
            }
            stock.starting += usize::from(grows);
            grows.then(|| stock.members.clone())
        })
    }

    pub fn started(&self, pool: &Pool, result: Result<P, Problem>, member: Member) {
        self.with(pool, |stock| {
            stock.starting -= 1;
            stock.started += usize::from(result.is_ok());
        });
        let problem = match result {
            Ok(pod) => {
                // What the first pod can work off in the time of another start needs no second one.
                let pause = |stock: &Stock<P>| stock.cold_since.elapsed().clamp(PATIENCE, COLD_START);
                self.with(pool, |stock| stock.grows_from = stock.grows_from.or(Some(Instant::now() + pause(stock))));
                return self.put(pool, (pod, member));
            }
            Err(problem) => problem,
        };
        drop(member);
        self.with(pool, |stock| {
            stock.grows_from = Some(Instant::now() + AFTER_FAILURE);
            // While the pool has other pods, they serve its runs.
            if stock.size() == 0 {
                stock.grows_from = None;
                stock.failure = stock.turned_away.then(|| (problem.clone(), Instant::now() + AFTER_FAILURE));
                stock.waiters.drain(..).for_each(|waiter| drop(waiter.send(Err(problem.clone()))));
            }
        });
    }

    /// Gives a pod to the run that has waited longest, or else keeps it if there is room.
    pub fn put(&self, pool: &Pool, held: Held<P>) {
        self.with(pool, |stock| match stock.waiters.pop_front() {
            Some(waiter) => drop(waiter.send(Ok(held))),
            None if pool.reuses() => stock.idle.push((held, Instant::now())),
            None => {}
        });
        let mut idle = self.idle.borrow_mut();
        if idle.values().map(|stock| stock.idle.len()).sum::<usize>() > self.max_idle {
            let stocked = idle.values_mut().filter(|stock| !stock.idle.is_empty());
            if let Some(stock) = stocked.min_by_key(|stock| stock.idle.first().map(|(_, since)| *since)) {
                stock.idle.remove(0);
            }
        }
    }

    /// Drops the idle pods that `keep` declines, given how long each has been idle.
    pub fn retain(&self, keep: impl Fn(&Pool, &P, Duration) -> bool) {
        self.idle.borrow_mut().retain(|pool, stock| {
            stock.idle.retain(|((pod, _), since)| keep(pool, pod, since.elapsed()));
            stock.size() > 0 || stock.failure().is_some() || stock.waiters.iter().any(|waiter| !waiter.is_closed())
        });
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn pool(uid: &str) -> Pool {
        let synthesizer = serde_json::from_value(json!({"metadata": {"uid": uid}})).unwrap();
        Pool::of(&synthesizer, &Default::default(), &rondo_objects::identity::job(&Default::default(), "1"))
    }

    fn got(turn: &mut Receiver<Answer<u8>>) -> Option<Held<u8>> {
        turn.try_recv().ok()?.ok()
    }

    #[test]
    fn a_bad_image_costs_one_pod_and_fails_every_waiter() {
        let (idle, pool) = (Idle::<u8>::new(8), pool("a"));
        let turns = [idle.ask(&pool), idle.ask(&pool)];
        let member = idle.grow(&pool, Duration::ZERO).unwrap();
        assert!(idle.grow(&pool, Duration::MAX).is_none());
        idle.started(&pool, Err(Problem::Lasting("no image".into())), member);
        for mut turn in turns {
            assert!(matches!(turn.try_recv(), Ok(Err(Problem::Lasting(why))) if why == "no image"));
        }
    }

    #[test]
    fn a_pool_that_cannot_grow_shares_the_pod_it_has() {
        let (idle, pool) = (Idle::new(8), pool("a"));
        let (mut first, mut second) = (idle.ask(&pool), idle.ask(&pool));
        idle.started(&pool, Ok(7), idle.grow(&pool, Duration::ZERO).unwrap());
        let held = got(&mut first).unwrap();
        idle.with(&pool, |stock| stock.grows_from = Some(Instant::now()));
        assert!(idle.grow(&pool, Duration::ZERO).is_none());
        idle.started(&pool, Err(Problem::Lasting("quota".into())), idle.grow(&pool, PATIENCE).unwrap());
        idle.put(&pool, held);
        assert_eq!(got(&mut second).unwrap().0, 7);
    }

    #[test]
    fn a_pool_waits_as_long_as_its_first_pod_took_and_then_doubles() {
        let (idle, pool, start) = (Idle::new(8), pool("a"), Duration::from_secs(4));
        let _turns = [(); 9].map(|()| idle.ask(&pool));
        let first = idle.grow(&pool, Duration::ZERO).unwrap();
        idle.with(&pool, |stock| stock.cold_since -= start);
        let earliest = Instant::now() + start;
        idle.started(&pool, Ok(0), first);
        assert!(idle.with(&pool, |stock| stock.grows_from.replace(Instant::now())).unwrap() >= earliest);
        for count in [1, 2, 4] {
            let more = Vec::from_iter(std::iter::from_fn(|| idle.grow(&pool, PATIENCE)));
            assert_eq!(more.len(), count);
            more.into_iter().for_each(|member| idle.started(&pool, Ok(0), member));
        }
    }

    #[test]
    fn the_longest_idle_pod_makes_room() {
        let idle = Idle::new(1);
        for (uid, pod) in [("a", 1), ("b", 2)] {
            let turn = idle.ask(&pool(uid));
            let member = idle.grow(&pool(uid), Duration::ZERO).unwrap();
            drop(turn);
            idle.started(&pool(uid), Ok(pod), member);
        }
        assert!(got(&mut idle.ask(&pool("a"))).is_none());
        assert_eq!(got(&mut idle.ask(&pool("b"))).unwrap().0, 2);
    }
}
