//! The applier, all of which is the real one.

use std::time::Duration;

use rondo_api::messages::ApplyWork;
use rondo_reconcile::execute::Clusters;
use rondo_reconcile::reconciler::{Reconciler, UnrecordedObjects};

use super::{Sent, StageError};
use crate::process::Context;

pub async fn handle(context: &Context, work: &ApplyWork) -> Result<Sent, StageError> {
    let options = &context.options;
    let reconciler = Reconciler {
        clusters: Clusters {
            home: &context.home,
            targets: &context.targets,
            settings: &options.apply,
            field_manager: &options.field_manager,
            left_by_eno: &context.left_by_eno,
        },
        sealing: &context.sealing,
        slots: &context.slots,
        uninstall_checks: &context.uninstall_checks,
        shard: &options.shard,
        prune_limit: options.prune_limit,
        release_deadline: Duration::from_secs(300),
        object_rate: None,
        clock: &|| context.clock.now(),
        announcer: context,
    };

    let mut unrecorded = UnrecordedObjects::default();
    let receipt = reconciler.reconcile(work, &mut unrecorded).await;
    reconciler.retract(unrecorded).await;
    Ok(Sent::Receipt(receipt?.into()))
}
