//! The watcher: feeds the state machine of `rondo_schedule::watcher` with events, and carries out its effects.
//!
//! The actor waits for the [`lease`]. While it has that, it runs a [`term`], which holds the state machine and these
//! tasks:
//!
//! - [`sources`] watches Rondo's own kinds, and [`objects`] the metadata of inputs, lookups and applied objects.
//! - [`writes`] makes the writes that the state machine asks for, and [`queues`] publishes its messages.
//! - [`requests`] records the requests for a synthesis that come over the bus.
//!
//! Nothing outlasts a term, so losing the Lease and recovering from a panic are the same thing.

mod lease;
mod messages;
mod objects;
mod paths;
mod queues;
mod requests;
mod sources;
mod term;
mod writes;

use std::rc::Rc;

use actix::{Actor, Addr, AsyncContext, Handler, ResponseFuture, Supervised};
use rondo_api::messages::Request;
use rondo_config::Leadership;
use rondo_schedule::watcher::Duty;
use rondo_telemetry::metrics;
use tokio_util::sync::CancellationToken;

use self::lease::Lease;
use self::messages::{CensusWanted, Deposed, Elected, Events, Observed, Panicked, Tick};
use self::requests::{Members, Requests};
use self::term::{Mailbox, Term};
use crate::runtime::context::Context;
use crate::runtime::supervisor::{Life, RESTART_PAUSE};
use crate::runtime::worker::{Handled, Work};

pub struct Watcher {
    context: Rc<Context>,
    life: Life,
    duty: Duty,
    requests: Rc<Requests>,
    /// Present while this watcher is the active one.
    term: Option<Term>,
    /// The number of the present or the last term. Events of earlier terms may still be in the mailbox.
    term_number: u64,
    /// Ends the campaign in good order, when the process stops or the actor has to start over.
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
            term_number: 0,
            resign: CancellationToken::new(),
        }
    }
}

impl Actor for Watcher {
    type Context = actix::Context<Self>;

    fn started(&mut self, mailbox: &mut Self::Context) {
        self.resign = self.life.stopping.child_token();
        let campaign = campaign(self.context.clone(), self.resign.clone(), self.duty, mailbox.address());
        self.life.run::<Self>(mailbox, campaign);
    }
}

impl Supervised for Watcher {
    fn restarting(&mut self, _: &mut Self::Context) {
        self.term = None;
    }
}

/// Waits for the Lease, and makes the actor the active watcher for as long as it has that.
async fn campaign(context: Rc<Context>, resign: CancellationToken, duty: Duty, watcher: Addr<Watcher>) {
    // A renewal must not wait in line behind other requests.
    let unlimited = context.home.limited(None).as_tenant("lease");
    let leadership = leadership(&context, duty);
    let mut lease =
        leadership.as_ref().map(|leadership| Lease::new(&unlimited, leadership, context.config.chart_folders));

    let lead = async {
        watcher.do_send(Elected(queues::list(&context).await.unwrap_or_default()));
        std::future::pending::<()>().await;
    };
    let term = async {
        let Some(lease) = &mut lease else { return lead.await };
        lease.acquire().await;
        tokio::select! {
            () = lease.keep() => tracing::warn!("lost the Lease"),
            () = lead => {}
        }
    };
    resign.run_until_cancelled(term).await;

    // The term has to end before the Lease is freed for the next watcher.
    let _ = watcher.send(Deposed).await;
    if let Some(lease) = &mut lease {
        lease.release().await;
    }
    context.bus.flush().await;
}

/// The Lease to campaign for, unless leader election is off. Each part of a `--resource-filter` has its own.
fn leadership(context: &Context, duty: Duty) -> Option<Leadership> {
    let mut leadership = context.config.leadership.clone()?;
    if duty == Duty::Reconciles {
        leadership.lease.name += &format!("-{}", context.config.names.part());
    }
    Some(leadership)
}

impl Handler<Elected> for Watcher {
    type Result = ();

    fn handle(&mut self, Elected(queued): Elected, mailbox: &mut Self::Context) {
        self.term_number += 1;
        let address = mailbox.address();
        let mailbox = Mailbox {
            events: Events { watcher: address.clone().recipient(), term: self.term_number },
            ticks: address.clone().recipient(),
            panics: address.clone().recipient(),
            census: address.clone().recipient(),
            requests: address.recipient(),
        };
        self.term = Some(Term::begin(self.context.clone(), self.duty, queued, mailbox));
    }
}

impl Handler<Deposed> for Watcher {
    type Result = ();

    fn handle(&mut self, _: Deposed, _: &mut Self::Context) {
        self.term = None;
    }
}

impl Handler<Observed> for Watcher {
    type Result = ();

    fn handle(&mut self, observed: Observed, _: &mut Self::Context) {
        if observed.term == self.term_number
            && let Some(term) = &mut self.term
        {
            term.handle_event(observed.event);
        }
    }
}

impl Handler<Tick> for Watcher {
    type Result = ();

    fn handle(&mut self, _: Tick, _: &mut Self::Context) {
        if let Some(term) = &mut self.term {
            term.work();
        }
    }
}

impl Handler<Panicked> for Watcher {
    type Result = ();

    /// A cache may be stale from here on, so the watcher starts over.
    fn handle(&mut self, _: Panicked, mailbox: &mut Self::Context) {
        metrics::count_panic(self.context.stage);
        self.term = None;
        mailbox.run_later(RESTART_PAUSE, |watcher, _| watcher.resign.cancel());
    }
}

impl Handler<Work<Request>> for Watcher {
    type Result = ResponseFuture<Handled>;

    fn handle(&mut self, work: Work<Request>, _: &mut Self::Context) -> Self::Result {
        let members = match &self.term {
            Some(term) => {
                term.machine.members(&work.message.synthesizer).map_or(Members::NoSynthesizer, Members::Known)
            }
            None => Members::Unknown,
        };
        let requests = self.requests.clone();
        work.run(async move |request, attempt| requests.handle(request, attempt, members).await)
    }
}

impl Handler<CensusWanted> for Watcher {
    type Result = ();

    fn handle(&mut self, CensusWanted(question): CensusWanted, _: &mut Self::Context) {
        if let Some(term) = &self.term
            && term.machine.has_listed()
        {
            question.answer(term.machine.compositions(), term.machine.synthesizers());
        }
    }
}
