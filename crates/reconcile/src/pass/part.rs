//! Under `--resource-filter` a process applies one part of each Composition. It acts only on its own entries, and reads
//! the states of the others, so that order and readiness hold across the parts.

use rondo_objects::expr::{Expr, ExprError, Scope};
use rondo_objects::identity::digest;
use rondo_slices::stored::Stored;
use serde_json::Value;

use super::Pass;

/// The objects that a filter selects.
#[derive(Clone, Debug)]
pub struct Part {
    id: String,
    filter: Expr,
}

impl Part {
    /// The part whose manifests this CEL expression is true of.
    pub fn parse(filter: &str) -> Result<Self, ExprError> {
        Ok(Self { id: digest(&[filter.trim()], 10), filter: Expr::parse(filter)? })
    }

    /// What names it in statuses and on the bus: a digest of its filter.
    pub fn id(&self) -> &str {
        &self.id
    }

    /// Whether an entry is this part's.
    pub fn has(&self, stored: &Stored, composition: &Value, deleting: bool) -> bool {
        let manifest = stored.content.as_ref().ok().and_then(|content| serde_json::from_str(&content.text).ok());
        let verdict = manifest
            .and_then(|object| self.filter.eval(&Scope { object: &object, composition, path_managed: None }).ok());
        // What is on its way out and has no part goes to the first that sees it: a tombstone from before the division,
        // or an object that no filter selects. If it is in another's cluster after all, its marks give it away there.
        let unclaimed = stored.state.part.is_empty();
        match verdict.and_then(|value| value.as_bool()) {
            Some(selected) => {
                selected
                    || deleting
                        && unclaimed
                        && stored.prior.is_none()
                        && stored.state.live.is_none()
                        && !stored.from_eno
            }
            None => stored.state.part == self.id || unclaimed && (stored.deleted || deleting),
        }
    }
}

impl Pass<'_> {
    /// Finds the entries of other parts.
    pub(super) fn divide(&mut self) {
        let (task, pruning) = (self.task, self.pruning());
        self.report.part = task.settings.part_id(task.managed_cluster).into();
        let part = task.settings.part(task.managed_cluster);
        for (index, entry) in self.entries.iter_mut().enumerate() {
            let own = entry.stored.places.is_empty()
                || part.is_none_or(|part| part.has(&entry.stored, task.composition, !pruning));
            let state = &mut entry.stored.state;
            if own {
                // What another part has recorded may be about another cluster.
                self.recheck.extend((state.part != self.report.part && state.reconciled).then_some(index));
                continue;
            }
            self.report.foreign.insert(index);
            if pruning && !state.synthesis.is_empty() && !state.synthesis.starts_with(task.synthesis) {
                (state.reconciled, state.ready) = (false, None);
            }
        }
    }
}
