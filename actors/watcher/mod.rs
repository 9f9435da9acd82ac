//! The watcher: feeds the state machine of `rondo_schedule::watcher` with events, and carries out its effects.

mod apis;
mod lease;
mod messages;
mod namespaces;
mod objects;
mod requests;
mod rollouts;
mod sources;
mod symphonies;
mod term;
mod writes;

use std::rc::Rc;

use actix::{Actor, Addr, AsyncContext, Handler, Message, ResponseFuture, Supervised};
use rondo_api::messages::Request;
use rondo_schedule::watcher::{Duty, Queued};
use rondo_telemetry::{census, metrics};
use tokio_util::sync::CancellationToken;

use self::lease::Lease;
use self::messages::{Observed, Panicked, Tick};
use self::requests::Requests;
use self::term::Term;
use crate::runtime::context::Context;
use crate::runtime::supervisor::{Life, RESTART_PAUSE};
use crate::runtime::worker::{Handled, Work};

pub struct Watcher {
    context: Rc<Context>,
    life: Life,
    duty: Duty,
    requests: Rc<Requests>,
    /// Present while it is the active one.
    term: Option<Term>,
    terms: u64,
    /// Ends its campaign in good order, when the process stops or the actor has to start over.
    resign: CancellationToken,
}

impl Watcher {
    pub fn new(context: Rc<Context>, life: Life, duty: Duty) -> Self {
        Self {
            requests: Rc::new(Requests::new(context.clone())),
            context,
            life,
            duty,
            term: None,
            terms: 0,
            resign: CancellationToken::new(),
        }
    }
}

impl Actor for Watcher {
    type Context = actix::Context<Self>;

    fn started(&mut self, mailbox: &mut Self::Context) {
        self.resign = self.life.stopping.child_token();
        self.life
            .run::<Self>(mailbox, campaign(self.context.clone(), self.resign.clone(), self.duty, mailbox.address()));
    }
}

impl Supervised for Watcher {
    fn restarting(&mut self, _: &mut Self::Context) {
        self.term = None;
    }
}

/// Waits for the Lease, and is the active watcher for as long as it has that.
async fn campaign(context: Rc<Context>, resign: CancellationToken, duty: Duty, watcher: Addr<Watcher>) {
    let lead = async {
        watcher.do_send(Elected(term::queued(&context).await.unwrap_or_default()));
        std::future::pending::<()>().await;
    };
    // A renewal must not wait in line behind other requests.
    let unlimited = context.home.limited(None).as_tenant("lease");
    let leadership = context.config.leadership.clone().map(|mut leadership| {
        if duty == Duty::Passes {
            leadership.lease.name += &format!("-{}", context.config.names.part());
        }
        leadership
    });
    let mut lease = leadership.as_ref().map(|leadership| Lease::new(&unlimited, leadership));
    let term = async {
        let Some(lease) = &mut lease else { return lead.await };
        lease.acquire().await;
        tokio::select! { () = lease.keep() => tracing::warn!("lost the Lease"), () = lead => {} }
    };
    resign.run_until_cancelled(term).await;
    let _ = watcher.send(Deposed).await;
    if let Some(lease) = &mut lease {
        lease.release().await;
    }
    context.bus.flush().await;
}

/// It is the active watcher from now on, and the bus holds this much from earlier ones.
struct Elected(Queued);

impl Message for Elected {
    type Result = ();
}

impl Handler<Elected> for Watcher {
    type Result = ();

    fn handle(&mut self, Elected(queued): Elected, mailbox: &mut Self::Context) {
        self.terms += 1;
        self.term = Some(Term::begin(self.context.clone(), self.duty, queued, mailbox.address(), self.terms));
    }
}

/// It no longer is.
struct Deposed;

impl Message for Deposed {
    type Result = ();
}

impl Handler<Deposed> for Watcher {
    type Result = ();

    fn handle(&mut self, _: Deposed, _: &mut Self::Context) {
        self.term = None;
    }
}

impl Handler<Observed> for Watcher {
    type Result = ();

    fn handle(&mut self, Observed(number, event): Observed, _: &mut Self::Context) {
        self.term.iter_mut().filter(|_| number == self.terms).zip([event]).for_each(|(term, event)| term.take(event));
    }
}

impl Handler<Tick> for Watcher {
    type Result = ();

    fn handle(&mut self, _: Tick, _: &mut Self::Context) {
        self.term.iter_mut().for_each(Term::work);
    }
}

impl Handler<Panicked> for Watcher {
    type Result = ();

    /// A cache may be stale from here on, so it starts over.
    fn handle(&mut self, _: Panicked, mailbox: &mut Self::Context) {
        metrics::count_panic(self.context.stage);
        self.term = None;
        mailbox.run_later(RESTART_PAUSE, |watcher, _| watcher.resign.cancel());
    }
}

impl Handler<Work<Request>> for Watcher {
    type Result = ResponseFuture<Handled>;

    fn handle(&mut self, work: Work<Request>, _: &mut Self::Context) -> Self::Result {
        let members = self.term.as_ref().map(|term| term.machine.members(&work.message.synthesizer));
        let requests = self.requests.clone();
        work.run(async move |request, attempt| requests.handle(request, attempt, members).await)
    }
}

/// A call for a census, for the metrics.
struct Asked(census::Question);

impl Message for Asked {
    type Result = ();
}

impl Handler<Asked> for Watcher {
    type Result = ();

    fn handle(&mut self, Asked(question): Asked, _: &mut Self::Context) {
        if let Some(term) = self.term.as_ref().filter(|term| term.machine.has_listed()) {
            question.answer(term.machine.compositions(), term.machine.synthesizers());
        }
    }
}
