//! Hands pods from run to run, and says when a pool needs another.

use std::cell::RefCell;
use std::collections::{HashMap, VecDeque};
use std::rc::Rc;
use std::time::Duration;

use rondo_plan::pods::Pool;
use tokio::sync::oneshot::{self, Receiver, Sender};
use tokio::time::Instant;

use crate::synthesizer::Problem;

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

pub struct Shelves<P> {
    shelves: RefCell<HashMap<Pool, Shelf<P>>>,
    max_idle: usize,
}

struct Shelf<P> {
    /// The most recently used is last and goes first, so that surplus pods time out.
    idle: Vec<(Held<P>, Instant)>,
    waiters: VecDeque<Sender<Answer<P>>>,
    members: Member,
    starting: usize,
    /// Unset until one pod has started, so that a bad image costs one pod and not one for each run.
    grows_from: Option<Instant>,
    /// When the pool last went from no pod to one that is starting.
    cold_since: Instant,
    /// Whether runs were sent back to the queue during that start.
    turned_away: bool,
    /// Why it failed, and until when those runs are told so.
    failure: Option<(Problem, Instant)>,
}

impl<P> Shelf<P> {
    fn size(&self) -> usize {
        Rc::strong_count(&self.members.0) - 1
    }

    fn failure(&self) -> Option<&Problem> {
        self.failure.as_ref().filter(|(_, until)| Instant::now() < *until).map(|(problem, _)| problem)
    }
}

impl<P> Shelves<P> {
    pub fn new(max_idle: usize) -> Self {
        Self { shelves: RefCell::default(), max_idle }
    }

    fn with<T>(&self, pool: &Pool, change: impl FnOnce(&mut Shelf<P>) -> T) -> T {
        let mut shelves = self.shelves.borrow_mut();
        let shelf = shelves.entry(pool.clone()).or_insert_with(|| Shelf {
            idle: Vec::new(),
            waiters: VecDeque::new(),
            members: Member::default(),
            starting: 0,
            grows_from: None,
            cold_since: Instant::now(),
            turned_away: false,
            failure: None,
        });
        shelf.waiters.retain(|waiter| !waiter.is_closed());
        change(shelf)
    }

    /// Joins the queue for a pod.
    pub fn ask(&self, pool: &Pool) -> Receiver<Answer<P>> {
        let (sender, receiver) = oneshot::channel();
        self.with(pool, |shelf| match shelf.idle.pop() {
            Some((held, _)) => drop(sender.send(Ok(held))),
            None => shelf.waiters.push_back(sender),
        });
        receiver
    }

    pub fn is_empty(&self, pool: &Pool) -> bool {
        self.with(pool, |shelf| shelf.size() == 0)
    }

    /// Why a run that has started no pod itself must not wait for one.
    pub fn refusal(&self, pool: &Pool) -> Option<Problem> {
        self.with(pool, |shelf| {
            let stuck = shelf.starting > 0 && shelf.size() == shelf.starting && shelf.cold_since.elapsed() > COLD_START;
            shelf.turned_away |= stuck;
            if stuck { Some(Problem::Busy) } else { shelf.failure().cloned() }
        })
    }

    /// Tells a run that has waited so long whether to start a pod. If it does, it must report to [`Self::started`].
    pub fn grow(&self, pool: &Pool, waited: Duration) -> Option<Member> {
        self.with(pool, |shelf| {
            let overdue = waited >= PATIENCE && shelf.grows_from.is_some_and(|from| from <= Instant::now());
            let grows = shelf.starting < shelf.waiters.len() && (shelf.size() == 0 || overdue);
            if grows && shelf.size() == 0 {
                (shelf.cold_since, shelf.turned_away) = (Instant::now(), false);
            }
            shelf.starting += usize::from(grows);
            grows.then(|| shelf.members.clone())
        })
    }

    pub fn started(&self, pool: &Pool, result: Result<P, Problem>, member: Member) {
        self.with(pool, |shelf| shelf.starting -= 1);
        let problem = match result {
            Ok(pod) => {
                self.with(pool, |shelf| *shelf.grows_from.get_or_insert(Instant::now() + PATIENCE));
                return self.put(pool, (pod, member));
            }
            Err(problem) => problem,
        };
        drop(member);
        self.with(pool, |shelf| {
            shelf.grows_from = Some(Instant::now() + AFTER_FAILURE);
            // While the pool has other pods, they serve its runs.
            if shelf.size() == 0 {
                shelf.grows_from = None;
                shelf.failure = shelf.turned_away.then(|| (problem.clone(), Instant::now() + AFTER_FAILURE));
                shelf.waiters.drain(..).for_each(|waiter| drop(waiter.send(Err(problem.clone()))));
            }
        });
    }

    /// Gives a pod to the run that has waited longest, or else keeps it if there is room.
    pub fn put(&self, pool: &Pool, held: Held<P>) {
        self.with(pool, |shelf| match shelf.waiters.pop_front() {
            Some(waiter) => drop(waiter.send(Ok(held))),
            None if pool.reuses() => shelf.idle.push((held, Instant::now())),
            None => {}
        });
        let mut shelves = self.shelves.borrow_mut();
        if shelves.values().map(|shelf| shelf.idle.len()).sum::<usize>() > self.max_idle {
            let stocked = shelves.values_mut().filter(|shelf| !shelf.idle.is_empty());
            if let Some(shelf) = stocked.min_by_key(|shelf| shelf.idle.first().map(|(_, since)| *since)) {
                shelf.idle.remove(0);
            }
        }
    }

    /// Drops the idle pods that `keep` declines, given how long each has been idle.
    pub fn retain(&self, keep: impl Fn(&Pool, &P, Duration) -> bool) {
        self.shelves.borrow_mut().retain(|pool, shelf| {
            shelf.idle.retain(|((pod, _), since)| keep(pool, pod, since.elapsed()));
            shelf.size() > 0 || shelf.failure().is_some() || shelf.waiters.iter().any(|waiter| !waiter.is_closed())
        });
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn pool(uid: &str) -> Pool {
        let synthesizer = serde_json::from_value(json!({"metadata": {"uid": uid}})).unwrap();
        Pool::of(&synthesizer, &rondo_plan::identity::job(&Default::default(), "1"))
    }

    fn got(turn: &mut Receiver<Answer<u8>>) -> Option<Held<u8>> {
        turn.try_recv().ok()?.ok()
    }

    #[test]
    fn a_bad_image_costs_one_pod_and_fails_every_waiter() {
        let (shelves, pool) = (Shelves::<u8>::new(8), pool("a"));
        let turns = [shelves.ask(&pool), shelves.ask(&pool)];
        let member = shelves.grow(&pool, Duration::ZERO).unwrap();
        assert!(shelves.grow(&pool, Duration::MAX).is_none());
        shelves.started(&pool, Err(Problem::Lasting("no image".into())), member);
        for mut turn in turns {
            assert!(matches!(turn.try_recv(), Ok(Err(Problem::Lasting(why))) if why == "no image"));
        }
    }

    #[test]
    fn a_pool_that_cannot_grow_shares_the_pod_it_has() {
        let (shelves, pool) = (Shelves::new(8), pool("a"));
        let (mut first, mut second) = (shelves.ask(&pool), shelves.ask(&pool));
        shelves.started(&pool, Ok(7), shelves.grow(&pool, Duration::ZERO).unwrap());
        let held = got(&mut first).unwrap();
        shelves.with(&pool, |shelf| shelf.grows_from = Some(Instant::now()));
        assert!(shelves.grow(&pool, Duration::ZERO).is_none());
        shelves.started(&pool, Err(Problem::Lasting("quota".into())), shelves.grow(&pool, PATIENCE).unwrap());
        shelves.put(&pool, held);
        assert_eq!(got(&mut second).unwrap().0, 7);
    }

    #[test]
    fn the_longest_idle_pod_makes_room() {
        let shelves = Shelves::new(1);
        for (uid, pod) in [("a", 1), ("b", 2)] {
            let turn = shelves.ask(&pool(uid));
            let member = shelves.grow(&pool(uid), Duration::ZERO).unwrap();
            drop(turn);
            shelves.started(&pool(uid), Ok(pod), member);
        }
        assert!(got(&mut shelves.ask(&pool("a"))).is_none());
        assert_eq!(got(&mut shelves.ask(&pool("b"))).unwrap().0, 2);
    }
}
