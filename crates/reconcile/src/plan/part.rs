//! Under `--resource-filter` a process applies one *part* of each Composition. It acts only on its own entries, and
//! reads the states of the others, so that order and readiness hold across the parts.

use rondo_objects::expr::{Expr, ExprError, Scope};
use rondo_objects::identity::digest;
use rondo_slices::stored::Stored;
use serde_json::Value;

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

    /// What names the part in statuses and on the bus: a digest of its filter.
    pub fn id(&self) -> &str {
        &self.id
    }

    /// Whether an entry is this part's. `deleting` is whether the Composition is being deleted.
    pub fn has(&self, stored: &Stored, composition: &Value, deleting: bool) -> bool {
        // What is on its way out and has no part goes to the first that sees it: a tombstone from before the division,
        // or an object that no filter selects. If it is in another's cluster after all, its marks give it away there.
        let is_unclaimed = stored.state.part.is_empty();
        match self.selects(stored, composition) {
            Some(true) => true,
            Some(false) => {
                let was_never_applied = stored.prior.is_none() && stored.state.live.is_none() && !stored.from_eno;
                deleting && is_unclaimed && was_never_applied
            }
            None => stored.state.part == self.id || is_unclaimed && (stored.deleted || deleting),
        }
    }

    /// What the filter says of a manifest; `None` if there is no manifest, or the filter fails.
    fn selects(&self, stored: &Stored, composition: &Value) -> Option<bool> {
        let manifest = serde_json::from_str(&stored.content.as_ref().ok()?.text).ok()?;
        self.filter.eval(&Scope { object: &manifest, composition, path_managed: None }).ok()?.as_bool()
    }
}
