//! The applier: takes a Composition's lock, has [`Reconciler`] reconcile it, and publishes what came of that.

use std::rc::Rc;

use actix::{Actor, AsyncContext, Handler, ResponseFuture, Supervised};
use futures::FutureExt;
use futures::future::LocalBoxFuture;
use jiff::Timestamp;
use rondo_api::messages::ApplyWork;
use rondo_reconcile::plan::{Action, Report};
use rondo_reconcile::reconciler::{
    Announcement, Announcer, ReconcileError, ReconcileSlots, Reconciler, UninstallChecks, UnrecordedObjects,
};
use rondo_store::sealing::Sealing;
use rondo_telemetry::events::Warning;
use rondo_telemetry::metrics;

use crate::runtime::context::Context;
use crate::runtime::supervisor::Life;
use crate::runtime::worker::{self, Failure, Handled, Work};

/// The actor of the apply stage.
#[derive(Clone)]
pub struct Applier {
    context: Rc<Context>,
    life: Life,
    sealing: Rc<Sealing>,
    slots: ReconcileSlots,
    uninstall_checks: Rc<UninstallChecks>,
}

impl Actor for Applier {
    type Context = actix::Context<Self>;

    fn started(&mut self, mailbox: &mut Self::Context) {
        let actor = self.clone();
        let address = mailbox.address().recipient();
        let width = worker::in_hand(actor.context.config.max_concurrent_reconciles);
        self.life.run::<Self>(mailbox, async move {
            worker::serve(actor.context, address, width, &actor.life.stopping).await
        });
    }
}

impl Supervised for Applier {}

impl Handler<Work<ApplyWork>> for Applier {
    type Result = ResponseFuture<Handled>;

    fn handle(&mut self, work: Work<ApplyWork>, _: &mut Self::Context) -> Self::Result {
        let actor = self.clone();
        work.run(async move |work, _| actor.process(work).await)
    }
}

impl Applier {
    pub fn new(context: Rc<Context>, life: Life) -> Self {
        let sealing = Rc::new(Sealing::new(&context.home, &context.config.system_namespace));
        let slots = ReconcileSlots::new(context.config.max_concurrent_reconciles);
        Self { context, life, sealing, slots, uninstall_checks: Rc::default() }
    }

    async fn process(&self, work: ApplyWork) -> Result<(), Failure> {
        let lock = self.context.bus.lock(&work.job).await?.ok_or(Failure::Busy)?;
        let reconciler = self.reconciler();
        let mut unrecorded = UnrecordedObjects::default();

        let reconcile = async {
            reconciler.reconcile(&work, &mut unrecorded).await.map_err(|error| match error {
                ReconcileError::Busy => Failure::Busy,
                error => error.into(),
            })
        };
        let receipt = lock.during(reconcile).await;
        reconciler.retract(unrecorded).await;

        self.context.bus.send_receipt(&receipt?).await;
        Ok(())
    }

    fn reconciler(&self) -> Reconciler<'_> {
        let config = &self.context.config;
        Reconciler {
            clusters: self.context.clusters(),
            sealing: &self.sealing,
            slots: &self.slots,
            uninstall_checks: &self.uninstall_checks,
            shard: &config.shard,
            prune_limit: config.prune_limit,
            release_deadline: config.release_deadline,
            object_rate: config.rates.objects.as_ref(),
            clock: &Timestamp::now,
            announcer: self,
        }
    }
}

impl Announcer for Applier {
    fn announce<'a>(&'a self, announcement: Announcement<'a>) -> LocalBoxFuture<'a, ()> {
        match announcement {
            Announcement::Changes(report) => async { count_actions(report) }.boxed_local(),
            Announcement::Event { kind, composition, synthesis, data } => {
                self.context.report(kind, composition, synthesis, data).boxed_local()
            }
            Announcement::Warning { composition, reason, message, related } => {
                self.context.warn(composition, Warning { reason, message, related: Some(related) }).boxed_local()
            }
        }
    }
}

fn count_actions(report: &Report) {
    for change in report.changes.iter().filter(|change| change.action != Action::Unchanged) {
        metrics::count_action(change.action.as_str());
    }
}
