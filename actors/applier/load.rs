//! Reads what a pass is about: its goal, and the objects in the slices.

use std::sync::Arc;

use rondo_api::{Composition, ResourceSlice, Severity, reasons};
use rondo_manifest::policy;
use rondo_objects::words::cause;
use rondo_objects::{identity, meta};
use rondo_reconcile::gate::Approvals;
use rondo_reconcile::pass::Goal;
use rondo_slices::entry::Entry;
use rondo_slices::keys::Keys;
use rondo_slices::{check, stored};
use rondo_store::records;

use super::parting::parting_goal;
use super::{Applier, Stop};

/// Slices of more bytes than this are decoded on another thread, so that other passes go on meanwhile.
const DECODED_IN_PLACE: usize = 32 << 10;

pub struct Loaded {
    pub goal: Goal,
    pub approvals: Approvals,
    /// Without their entries.
    pub slices: Vec<ResourceSlice>,
    pub entries: Vec<Entry>,
    pub keys: Arc<Keys>,
}

impl Applier {
    pub(super) async fn load(&self, composition: &Composition) -> Result<Loaded, Stop> {
        let (goal, approvals) = self.goal(composition).await?;
        let (mut slices, missing) =
            records::slices(&self.context.home, composition, composition.status.current_synthesis.as_ref()).await?;
        let unsealed = |error| Stop::Blocked(cause(reasons::APPLY_FAILED, Severity::Retrying, format!("{error:#}")));
        let (keys, composition) = (self.sealing.keys_for(&slices).await.map_err(unsealed)?, composition.clone());
        let manifests = slices.iter().flat_map(|slice| &slice.spec.resources);
        // A little compressed text can stand for much.
        let size: usize = manifests
            .map(|one| one.manifest.len() + one.encoded.as_ref().map_or(0, |encoded| 16 * encoded.data.len()))
            .sum();
        let decode = move || {
            let contents = stored::take(&mut slices, &*keys, &identity::job(&composition, ""));
            check::whole(&composition, &slices, &missing, &contents).map_err(Stop::Blocked)?;
            Ok(Loaded {
                goal,
                approvals,
                slices,
                entries: contents.objects.into_iter().map(Entry::from).collect(),
                keys,
            })
        };
        if size > DECODED_IN_PLACE { tokio::task::spawn_blocking(decode).await? } else { decode() }
    }

    async fn goal(&self, composition: &Composition) -> Result<(Goal, Approvals), Stop> {
        let (home, metadata) = (&self.context.home, &composition.metadata);
        let invalid = |error| {
            Stop::Blocked(cause(reasons::INVALID_ANNOTATION, Severity::Stalled, format!("the Composition's {error}")))
        };
        if !meta::deleting(metadata) {
            return policy::of_composition(composition, self.context.config.prune_limit)
                .map(|limit| (Goal::Apply(limit), Approvals::of(composition)))
                .map_err(invalid);
        }
        policy::check_annotations(&meta::cel_view(composition)).map_err(invalid)?;
        parting_goal(home, composition).await?.map_err(Stop::Blocked)
    }
}
