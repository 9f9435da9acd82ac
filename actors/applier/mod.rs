//! The applier: applies, prunes and judges readiness for one Composition at a time, and writes the outcome.

mod conclude;
mod events;
mod load;
mod parting;
mod retract;
mod target;

use std::rc::Rc;
use std::time::Instant;

use actix::{Actor, AsyncContext, Handler, ResponseFuture, Supervised};
use anyhow::Result;
use jiff::Timestamp;
use rondo_api::messages::{ApplyWork, Hints, ObjectRef, Receipt};
use rondo_api::{Cause, Composition};
use rondo_objects::target::{Target, managed_cluster};
use rondo_objects::{identity, meta};
use rondo_pacing::{Slot, Slots};
use rondo_reconcile::execute::Live;
use rondo_reconcile::pass::{Goal, Report, Task};
use rondo_slices::codec::Cipher;
use rondo_status::dependencies;
use rondo_store::records;
use rondo_store::sealing::Sealing;

use self::load::Loaded;
use self::retract::Unrecorded;
use self::target::Reached;
use crate::runtime::context::Context;
use crate::runtime::supervisor::Life;
use crate::runtime::worker::{self, Failure, Handled, Work};

/// How often a pass starts over for a newer synthesis before its message goes to the back of the queue.
const RESTARTS: usize = 3;

#[derive(Clone)]
pub struct Applier {
    context: Rc<Context>,
    life: Life,
    sealing: Rc<Sealing>,
    /// Shared by Synthesizer, and then by namespace. All clusters of kubeconfig Secrets count as one tenant, so that dead ones hold up no others.
    slots: Slots,
    /// How those share theirs, by namespace and then by Secret.
    remotes: Slots,
}

/// How a pass ended.
enum End {
    /// Its outcome is recorded.
    Recorded(Receipt),
    /// The Composition changed under it.
    Superseded,
}

/// Why there is no pass.
enum Stop {
    /// This goes to the status.
    Blocked(Cause),
    /// The credentials are gone for good, so these objects are left where they are.
    Abandon(Vec<ObjectRef>),
    Superseded,
    /// The cluster that holds the status is what failed.
    Failed(anyhow::Error),
}

impl<E: Into<anyhow::Error>> From<E> for Stop {
    fn from(error: E) -> Self {
        Self::Failed(error.into())
    }
}

impl Actor for Applier {
    type Context = actix::Context<Self>;

    fn started(&mut self, mailbox: &mut Self::Context) {
        let (actor, address) = (self.clone(), mailbox.address().recipient());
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
        let (config, width) = (&context.config, context.config.max_concurrent_reconciles);
        Self {
            sealing: Rc::new(Sealing::new(&context.home, &config.system_namespace)),
            slots: Slots::new(width),
            remotes: Slots::new(width.div_ceil(2)),
            context,
            life,
        }
    }

    async fn process(&self, work: ApplyWork) -> Result<(), Failure> {
        let lock = self.context.bus.lock(&work.job).await?.ok_or(Failure::Busy)?;
        let mut unrecorded = Vec::new();
        let passes = async {
            for _ in 0..RESTARTS {
                if let End::Recorded(receipt) = self.attempt(&work, &mut unrecorded).await? {
                    return Ok(receipt);
                }
            }
            Err(Failure::Busy)
        };
        let receipt = lock.during(passes).await;
        for pass in unrecorded {
            pass.retract(&self.context).await;
        }
        self.context.bus.send_receipt(&Receipt { token: work.token, ..receipt? }).await;
        Ok(())
    }

    async fn attempt(&self, work: &ApplyWork, unrecorded: &mut Vec<Unrecorded>) -> Result<End, Failure> {
        let context = &*self.context;
        let read_at = Instant::now();
        let found = records::get::<Composition>(&context.home, &(&work.job).into()).await?;
        let owed = |found: &Composition| dependencies::applicable(found) && context.config.shard.holds(&found.metadata);
        let Some(mut composition) = found.filter(owed) else {
            return Ok(End::Recorded(Receipt { job: work.job.clone(), ..Default::default() }));
        };
        let _slots = self.take_slots(&composition).await.ok_or(Failure::Busy)?;
        Ok(match self.pass(&mut composition, read_at, &work.hints, unrecorded).await {
            Ok(end) => end,
            Err(Stop::Blocked(cause)) => conclude::blocked(context, composition, cause, &work.hints.check).await?,
            Err(Stop::Abandon(objects)) => conclude::abandon(context, composition, objects).await?,
            Err(Stop::Superseded) => End::Superseded,
            Err(Stop::Failed(error)) => return Err(error.into()),
        })
    }

    async fn take_slots(&self, composition: &Composition) -> Option<[Option<Slot>; 2]> {
        let (remote, tenant) = match self.context.targets.of(composition) {
            Target::Secret(secret, _) => {
                (Some(self.remotes.take_unless_stuck(&secret.to_string()).await?), "remote".into())
            }
            Target::Home | Target::Remote => (None, tenant(composition)),
        };
        Some([remote, Some(self.slots.take_unless_stuck(&tenant).await?)])
    }

    /// `composition` is replaced if its status is written on the way.
    async fn pass(
        &self,
        composition: &mut Composition,
        read_at: Instant,
        hints: &Hints,
        unrecorded: &mut Vec<Unrecorded>,
    ) -> Result<End, Stop> {
        let context = &*self.context;
        let Loaded { goal, approvals, slices, entries, keys } = self.load(composition).await?;
        let Reached { cluster, fallback, owner, strays } = self.reach(composition, &entries, hints).await?;
        let record = Live::new(context.clusters(), composition, read_at, keys.clone());
        let task = Task {
            settings: &context.config.apply,
            owner: &owner,
            composition: &meta::cel_view(composition),
            context: &meta::context(composition),
            synthesis: identity::current_uuid(composition),
            hash_key: keys.hash_key(),
            hints: &Hints { strays: [hints.strays.as_slice(), &strays].concat(), ..hints.clone() },
            managed_cluster: managed_cluster(composition),
            goal,
            approvals: &approvals,
            dry_run: false,
            promised: &[],
            clock: &Timestamp::now,
        };
        let mut report = rondo_reconcile::execute::run(&cluster, &record, task, entries).await;
        // The namespace has taken the ServiceAccount's rights with it, so what remains is released.
        if let Some(own) = fallback.filter(|_| report.forbidden) {
            let Report { entries, changes, .. } = report;
            report = rondo_reconcile::execute::run(&own, &record, Task { goal: Goal::Release, ..task }, entries).await;
            report.changes.splice(..0, changes);
        }
        let objects = retract::created(&report);
        let end = conclude::passed(context, composition.clone(), slices, report).await;
        if !matches!(end, Ok(End::Recorded(_))) && !objects.is_empty() && task.managed_cluster.is_none() {
            unrecorded.push(Unrecorded { composition: composition.clone(), cluster, owner, objects });
        }
        Ok(end?)
    }
}

/// Whose share of passes and requests a Composition uses.
fn tenant(composition: &Composition) -> String {
    let synthesizer = composition.status.current_synthesis.as_ref().map_or("", |current| &current.synthesizer_uid);
    format!("synthesizer {synthesizer}/{}", composition.metadata.namespace.as_deref().unwrap_or_default())
}
