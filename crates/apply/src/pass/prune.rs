//! Which objects are removed when: tombstones and strays in a pass, and everything when the Composition is deleted.

use std::collections::BTreeSet;

use futures::{StreamExt, stream};
use rondo_api::messages::ObjectRef;
use rondo_api::{KindRef, keys};
use rondo_plan::codec::{self, Content};
use rondo_plan::entry::{Entry, Index};
use rondo_plan::identity::{self, Key, is_container};
use rondo_plan::marks::Ownership;
use rondo_plan::order;
use rondo_plan::policy::{Modes, PruneLimit};
use rondo_plan::stored::Stored;
use serde_json::Value;

use super::outcome::{Fault, Outcome};
use super::remove::DELETION;
use super::{Pass, WIDTH};
use crate::cluster::{Cluster, Error, Source};

/// The objects of some kinds that carry a set's label. Kinds that may not be listed everywhere are looked for in
/// `namespace`, and skipped if that is refused too.
pub async fn labelled(
    cluster: &Cluster,
    kinds: &[KindRef],
    set: &str,
    namespace: &str,
) -> Result<Vec<ObjectRef>, Error> {
    let mut found = BTreeSet::new();
    for kind in kinds {
        let Some(resource) = cluster.resolve_any(kind).await? else { continue };
        let reduce = |json: &str| {
            let live: Value = serde_json::from_str(json).ok()?;
            Some(identity::object(&resource.kind, &Key::of_live(&live)))
        };
        for scope in ["", namespace] {
            // From the server's cache: scanning storage for each deleted Composition would not scale.
            let path = resource
                .collection(scope)
                .with("labelSelector", &format!("{}={set}", keys::SET))
                .with("resourceVersion", "0");
            match cluster.list(&Source { path, metadata_only: true }, reduce).await {
                Ok((objects, _)) => found.extend(objects),
                Err(error) if matches!(error.code(), 403 | 405) => continue,
                Err(error) if error.code() == 404 => cluster.forget(&resource.kind),
                Err(error) => return Err(error),
            }
            break;
        }
    }
    Ok(found.into_iter().collect())
}

impl Pass<'_> {
    /// Adds a tombstone for each of these objects that is ours and that no entry speaks for.
    pub(super) async fn add_strays(&mut self, candidates: Vec<ObjectRef>) {
        let pass = &*self;
        let listed = |object: &ObjectRef| {
            let mut entries = pass.index.naming(object).map(|index| &pass.entries[index].stored);
            entries.any(|stored| !(stored.deleted && stored.state.deleted))
        };
        let examine = |object: ObjectRef| async move {
            match pass.locate(&object).await {
                Ok(Some((place, Some(live)))) if !listed(&place.object) => {
                    (pass.task.owner.judge(&live, &place.object, None) == Ownership::Marked)
                        .then(|| stray(place.object, codec::stub(&live, false)))
                }
                Ok(_) => None,
                // The fault shows when it is read again for removal.
                Err(_) => Some(stray(object, Value::Null)),
            }
        };
        let unlisted: BTreeSet<_> = candidates.into_iter().filter(|object| !listed(object)).collect();
        let mut strays: Vec<_> =
            stream::iter(unlisted).map(examine).buffered(WIDTH).filter_map(std::future::ready).collect().await;
        for stray in &mut strays {
            // One that has come back after its prune still has a tombstone, which knows its group.
            if let Some(tombstone) = self.index.naming(&stray.stored.object).next() {
                stray.rules.group.number = self.entries[tombstone].rules.group.number;
            }
        }
        if !strays.is_empty() {
            self.entries.extend(strays);
            self.faults.resize(self.entries.len(), None);
            self.index = Index::new(&self.entries);
        }
    }

    /// Why nothing may be pruned, if the limit is passed.
    pub(super) fn brake(&self, limit: PruneLimit) -> Option<String> {
        let doomed = |entry: &&Entry| {
            let stored = &entry.stored;
            stored.deleted
                && !stored.state.reconciled
                && Modes::for_removal(&stored.head, self.task.composition)
                    .is_ok_and(|modes| modes.prune && !modes.hands_off())
        };
        (limit != PruneLimit::None).then(|| self.exceeded(limit, self.entries.iter().filter(doomed).count()))?
    }

    /// Objects that have come since must not make a prune look smaller, so each tombstone remembers how many there were.
    pub(super) fn exceeded(&self, limit: PruneLimit, pruned: usize) -> Option<String> {
        let pending =
            self.entries.iter().map(|entry| &entry.stored).filter(|stored| stored.deleted && !stored.state.deleted);
        let before = pending.filter_map(|stored| usize::try_from(stored.among).ok().filter(|among| *among > 0)).min();
        let kept = || self.entries.iter().filter(|entry| entry.wanted()).count();
        limit.exceeded(pruned, before.map_or_else(kept, |before| before.saturating_sub(pruned)), self.task.synthesis)
    }

    pub(super) fn prunes_in_its_group(&self, index: usize) -> bool {
        let entry = &self.entries[index];
        entry.rules.group.explicit && !is_container(&entry.stored.object.kind)
    }

    /// Removes those of these tombstones that are not done, with Namespaces and CRDs last.
    pub(super) async fn prune(&mut self, tombstones: &[usize], brake: &Option<String>) {
        let pending = tombstones.iter().copied().filter(|index| {
            let state = &self.entries[*index].stored.state;
            !state.deleted && (!state.follow || self.task.hints.all || self.recheck.contains(index))
        });
        let (containers, others): (Vec<_>, Vec<_>) =
            pending.partition(|index| is_container(&self.entries[*index].stored.object.kind));
        for step in [others, containers] {
            self.each(&step, async |pass, index| Some(pass.remove(index, brake.as_deref()).await)).await;
        }
    }

    /// Those of these tombstones whose objects hold what a new object was refused: its quota, port or host.
    pub(super) async fn in_the_way(&self, tombstones: Vec<usize>) -> Vec<usize> {
        let refusals = self.faults.iter().zip(&self.entries).filter(|(_, entry)| entry.wanted());
        let refusals: Vec<_> =
            refusals.filter_map(|(fault, entry)| Some((fault.as_ref()?.rejection.as_ref()?, entry))).collect();
        // Two Compositions that swap objects would each wait for the other. Handing one over deletes nothing.
        let contested = self
            .entries
            .iter()
            .any(|entry| entry.wanted() && entry.stored.state.follow && !entry.stored.state.reconciled);
        let mut blocking = Vec::new();
        for index in tombstones {
            let old = &self.entries[index].stored;
            let rivals: Vec<_> =
                refusals.iter().filter(|(_, new)| new.stored.object.kind.kind == old.object.kind.kind).collect();
            // One whose deletion has begun has nothing more to lose.
            if old.state.reconciled {
                blocking.push(index);
            } else if (!rivals.is_empty() || contested)
                && let Ok(Some((place, Some(live)))) = self.locate(&old.object).await
            {
                let blocks = |(rejection, new): &&(&Box<_>, &Entry)| {
                    let manifest = self.manifest(new, None).unwrap_or_default();
                    rondo_plan::rejection::Rejection::blocked_by(
                        rejection,
                        (&new.stored.object, &manifest),
                        (&place.object, &live),
                    )
                };
                let claimed = contested && self.heir(&live).await.is_ok_and(|heir| heir.is_some());
                blocking.extend((claimed || rivals.iter().any(blocks)).then_some(index));
            }
        }
        blocking
    }

    /// Removes everything, in the order of the deletion groups.
    pub(super) async fn tear_down(&mut self) {
        self.add_strays(self.task.hints.strays.clone()).await;
        let (ungrouped, stages) = order::teardown(&self.entries);
        // What earlier passes recorded is about applying, and says nothing of this.
        // An object that was seen off and is labelled all the same may have been created again by a stale applier.
        let labelled: BTreeSet<_> =
            self.task.hints.strays.iter().flat_map(|object| self.index.naming(object)).collect();
        for (index, Entry { stored, .. }) in self.entries.iter_mut().enumerate() {
            let returned = labelled.contains(&index) && stored.state.deleted && !stored.deleted && !stored.patch;
            if returned || stored.state.synthesis != DELETION && !(stored.deleted && stored.state.deleted) {
                stored.prior = stored.applied();
                let state = &mut stored.state;
                (state.deleted, state.reconciled, state.follow, state.ready) = (false, false, false, None);
                (state.waiting, state.reconciliation_error) = Default::default();
            }
        }
        self.each(&ungrouped, async |pass, index| pass.tear(index).await).await;
        for stage in stages {
            if stage.after_ungrouped && !self.all(ungrouped.iter().copied(), |state| state.deleted) {
                break;
            }
            self.each(&stage.members, async |pass, index| pass.tear(index).await).await;
            if !self.all(stage.members, |state| state.deleted) {
                break;
            }
        }
    }

    async fn tear(&self, index: usize) -> Option<Outcome> {
        let stored = &self.entries[index].stored;
        if stored.state.deleted || stored.state.follow && !self.task.hints.all && !self.recheck.contains(&index) {
            return None;
        }
        if !stored.patch {
            return Some(self.remove(index, None).await);
        }
        let last_act = async {
            let acts = self.task.goal == super::Goal::Delete && self.acts_on_deletion(index).await?;
            Ok::<_, Fault>(if acts { self.patch(index).await?.and_then(|outcome| outcome.change) } else { None })
        };
        Some(match last_act.await {
            Ok(change) => Outcome { change, ..Outcome::of(self.finished(None)) },
            Err(fault) => self.failed(index, fault).await,
        })
    }
}

/// A tombstone that is in no slice.
pub(super) fn stray(object: ObjectRef, head: Value) -> Entry {
    let stored = Stored {
        places: Vec::new(),
        object,
        patch: false,
        deleted: true,
        content: Ok(Content::default()),
        head,
        since: String::new(),
        among: 0,
        prior: None,
        from_eno: false,
        state: Default::default(),
    };
    let mut entry = Entry::from(stored);
    // Its group is lost with its slice, so it waits for all the rest.
    entry.rules.group.number = i64::MAX;
    entry
}
