//! Makes the writes that the watcher has decided on.

mod compositions;
mod definitions;
mod error;
mod instances;
mod namespaces;
mod slices;
mod symphonies;
mod synthesizers;

use rondo_schedule::watcher::{Write, WriteError, Written};

pub use self::compositions::report_dispatch;
use self::error::WriteFailure;
use self::instances::InstanceWriter;
use crate::runtime::context::Context;

pub async fn make(context: &Context, write: Write) -> Result<Written, WriteError> {
    Ok(route(context, write).await?)
}

async fn route(context: &Context, write: Write) -> Result<Written, WriteFailure> {
    let home = &context.home;
    Ok(match write {
        Write::AddFinalizer(metadata) => compositions::add_finalizer(home, &metadata).await?,
        Write::Status(read, next, trigger) => compositions::write_status(context, &read, &next, trigger).await?,
        Write::Conform(read, next) => compositions::update(home, &read, &next).await?,
        Write::RemoveFinalizer(read, symphony) => compositions::remove_finalizer(context, &read, symphony).await?,
        Write::DeleteSlice(slice) => slices::delete_unless_needed(home, &slice).await?,
        Write::Symphony(symphony, actions) => symphonies::carry_out(home, &symphony, actions).await?,
        Write::Rollout(metadata, patch, notice) => synthesizers::patch(context, &metadata, patch, notice).await?,
        Write::Upkeep(upkeep) => synthesizers::keep_up(context, upkeep).await?,
        Write::ApiFinalizer(metadata, change) => definitions::change_finalizer(home, &metadata, change).await?,
        Write::Define(crd) => definitions::define(home, &crd).await?,
        Write::Undefine(watch) => definitions::undefine(home, watch).await?,
        Write::Instance(crd, instance, action) => {
            InstanceWriter { context, crd: &crd, instance: &instance }.carry_out(action).await?
        }
        Write::RecoverNamespace(name, recreated) => namespaces::recover(home, &name, recreated).await?,
    })
}
