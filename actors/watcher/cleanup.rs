//! Removes slices that nothing refers to.

use rondo_api::{Composition, ResourceSlice};
use rondo_plan::identity::Key;
use rondo_plan::tracking::Digest;
use rondo_plan::{meta, slicing};

use super::Watcher;
use super::agenda::{Item, Priority, Written};
use crate::records;

/// A slice that the garbage collector has orphaned names no owner, and belongs to whoever lists it.
fn needs(composition: &Composition, slice: &Digest) -> bool {
    let metadata = &composition.metadata;
    (!meta::deleting(metadata) || meta::finalized(metadata)) && slicing::in_use(composition, slice)
}

impl Watcher {
    pub(super) fn slice(&mut self, key: &Key) {
        let Some(slice) = self.fleet.slices.get(key).cloned() else { return };
        self.notice_namespace(&key.namespace);
        let owner = Key::new(&key.namespace, &slice.composition);
        let shard = &self.context.config.shard;
        let mut known =
            self.fleet.users.get(key).chain([owner.clone()]).filter_map(|user| self.fleet.composition(&user));
        if known.any(|composition| needs(composition, &slice) || !shard.holds(&composition.metadata)) {
            return;
        }
        let context = self.context.clone();
        self.agenda.write(Item::Slice(key.clone()), Priority::Cleanup, async move {
            // The cache may be older than the slice. What a read after it does not need, nothing ever will.
            let live = if owner.name.is_empty() {
                None
            } else {
                records::get_if_served::<Composition>(&context.home, &owner).await?
            };
            if !live.is_some_and(|live| needs(&live, &slice))
                && let Some(held) = records::delete::<ResourceSlice>(&context.home, &slice.key, &slice.uid).await?
                && meta::finalized(&held.metadata)
            {
                records::set_finalizer::<ResourceSlice>(&context.home, &held.metadata, false).await?;
            }
            Ok(Written::default())
        });
    }
}
