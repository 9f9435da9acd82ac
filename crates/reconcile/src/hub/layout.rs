//! Decides which ManifestWork holds which object.
//!
//! The works themselves are the record. The agent deletes an object that leaves a work, unless another work has it or
//! the agent has acted on an orphaning rule for it. So an object that is to survive leaves only after one of those.

use std::collections::HashMap;

use rondo_objects::compare::merge_diff;
use rondo_objects::identity::Identity;
use rondo_objects::json::combine;
use serde_json::{Value, json};

use super::work::comparable;
use super::{Item, Work};
use crate::gate::{Permit, Refusal};

/// The hub's limit on the manifests of one work.
pub const LIMIT: usize = 500 * 1024;
/// New objects fill a work to this size, which leaves them room to grow and keeps each update small.
const FILL: usize = 64 * 1024;

/// What becomes of a delivered object that is no longer wanted.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Fate {
    /// It is deleted, once all that is wanted has been applied.
    Delete,
    /// It stays in the managed cluster.
    Release,
    /// It stays in its work.
    Hold,
}

impl From<Result<Permit, Refusal>> for Fate {
    fn from(verdict: Result<Permit, Refusal>) -> Self {
        match verdict {
            Ok(_) => Self::Delete,
            Err(refusal) if refusal.is_final() => Self::Release,
            Err(_) => Self::Hold,
        }
    }
}

/// What a work should be. With no manifests it is to be deleted.
#[derive(Clone, Debug, Default)]
pub struct Draft<'a> {
    /// The number that ends its name.
    pub number: u64,
    /// The work as it is, unless it is new.
    pub live: Option<&'a Work>,
    /// Its objects.
    pub items: Vec<Item>,
    rules: Vec<Value>,
}

impl Draft<'_> {
    /// The least merge patch that makes the work what it should be; for a new work, its content.
    pub fn patch(&self) -> Option<Value> {
        let live = self.live.map_or(&Value::Null, |work| &work.live["spec"]);
        let mut spec = if live.is_object() { live.clone() } else { json!({}) };
        let manifests = Vec::from_iter(self.items.iter().map(|item| &item.manifest));
        combine(&mut spec, json!({"workload": {"manifests": manifests}}));
        let (ours, others): (Vec<_>, Vec<_>) =
            self.live.map_or(&[][..], Work::configs).iter().partition(|config| Work::is_ours(config));
        if !ours.into_iter().map(comparable).eq(self.items.iter().map(|item| item.config.clone())) {
            spec["manifestConfigs"] =
                self.items.iter().map(Item::written_config).chain(others.into_iter().cloned()).collect();
        }
        // Somebody who has set the whole work to `Orphan` wants more protection than the rules would give.
        if self.rules != self.live.map_or(&[][..], Work::rules) && live["deleteOption"]["propagationPolicy"] != "Orphan"
        {
            let option = match self.rules.as_slice() {
                [] => json!({"propagationPolicy": "Foreground", "selectivelyOrphans": null}),
                rules => {
                    json!({"propagationPolicy": "SelectivelyOrphan", "selectivelyOrphans": {"orphaningRules": rules}})
                }
            };
            json_patch::merge(&mut spec, &json!({"deleteOption": option}));
        }
        (spec != *live).then(|| json!({"spec": merge_diff(live, &spec)}))
    }
}

/// A manifest's size as the hub counts it, where `<`, `>` and `&` take six bytes each and its frame four.
pub fn size(manifest: &Value) -> usize {
    let text = manifest.to_string();
    4 + text.len() + 5 * text.bytes().filter(|byte| matches!(byte, b'<' | b'>' | b'&' | 0xE2)).count()
}

/// The hub does not count `manifestConfigs`, but etcd does.
fn weight(item: &Item) -> usize {
    size(&item.manifest) + size(&item.config)
}

/// The next state of the works, one step nearer to holding just `wanted`. No manifest may pass [`LIMIT`].
///
/// `lasting` tells the wanted objects that are to outlive their work, so that their rules are in force before need.
pub fn lay_out<'a>(
    works: &'a [Work],
    wanted: &[Item],
    lasting: impl Fn(&Value) -> bool,
    fate: impl Fn(&Value) -> Fate,
) -> Vec<Draft<'a>> {
    let by_identity: HashMap<Identity, &Item> = wanted.iter().map(|item| (item.identity(), item)).collect();
    let mut staying: Vec<&Work> = works.iter().filter(|work| !work.leaving()).collect();
    staying.sort_by_key(|work| work.number);
    // An object only ever moves to a new work, so of two that hold it the later is its home.
    let homes: HashMap<Identity, (&Work, &Item)> =
        staying.iter().flat_map(|work| work.items().iter().map(move |item| (item.identity(), (*work, item)))).collect();
    let arrived = |object: &Identity| {
        homes
            .get(object)
            .is_some_and(|(home, held)| by_identity.get(object) == Some(held) && home.says(object, "Applied", "True"))
    };
    let all_arrived = by_identity.keys().all(arrived);

    let (mut drafts, mut movers) = (Vec::new(), Vec::new());
    for work in staying {
        let mut draft = Draft { number: work.number, live: Some(work), ..Default::default() };
        let mut used: usize = work.items().iter().map(weight).sum();
        // While a work holds a kind that it cannot map, the agent loses track of what else leaves it.
        let confused = work.items().iter().any(|held| work.unmapped(&held.identity()));
        for held in work.items() {
            let object = held.identity();
            let at_home = homes.get(&object).is_some_and(|(home, _)| home.number == work.number);
            let next = by_identity.get(&object).copied();
            let fate = next.map_or_else(
                || fate(&held.manifest),
                |next| if lasting(&next.manifest) { Fate::Release } else { Fate::Delete },
            );
            let ruled = work.rule(&object).filter(|rule| work.rules().contains(rule));
            let safe = match fate {
                Fate::Release => orphaned(work, &object, &mut draft.rules),
                Fate::Delete => true,
                Fate::Hold => {
                    draft.rules.extend(ruled.clone());
                    false
                }
            };
            let stays = match next {
                // The agent gives up owning an object only while it still writes it.
                Some(next) if next.is_read_only() && !held.is_read_only() && !safe => true,
                Some(next) if at_home && used - weight(held) + weight(next) <= LIMIT.max(used) => {
                    used = used - weight(held) + weight(next);
                    draft.items.push(next.clone());
                    continue;
                }
                Some(next) if at_home => {
                    movers.push(next);
                    true
                }
                Some(_) => !(safe && arrived(&object)),
                // The agent has to own it again, and to have seen that, or it would be left behind.
                None if fate == Fate::Delete => {
                    let tracked = wanted.is_empty() || work.observed() && !confused;
                    !(work.unmapped(&object) || all_arrived && tracked && ruled.is_none())
                }
                None => !safe,
            };
            draft.items.extend(stays.then(|| held.clone()));
        }
        keep_rules_of_the_departed(work, &mut draft);
        drafts.push(draft);
    }

    let first_new = works.iter().map(|work| work.number.saturating_add(1)).max().unwrap_or(0);
    let newcomers = wanted.iter().filter(|item| !homes.contains_key(&item.identity()));
    place(
        &mut drafts,
        first_new,
        movers.into_iter().map(|item| (item, true)).chain(newcomers.map(|item| (item, false))),
    );
    drafts
}

/// Whether an object can leave a work without being deleted. If not, `rules` gets what brings that about.
fn orphaned(work: &Work, object: &Identity, rules: &mut Vec<Value>) -> bool {
    let Some(rule) = work.rule(object) else { return work.unmapped(object) };
    let in_force = work.rules().contains(&rule) || work.live["spec"]["deleteOption"]["propagationPolicy"] == "Orphan";
    rules.push(rule);
    in_force
        && (work.says(object, "Applied", "True") || work.says(object, "Available", "False") || work.unmapped(object))
}

/// A rule outlasts its manifest until the agent has stopped reporting the object.
fn keep_rules_of_the_departed(work: &Work, draft: &mut Draft) {
    let held: Vec<_> = work.items().iter().filter_map(|item| work.report(&item.identity())).collect();
    let departed = work.reports().iter().filter(|report| !held.contains(report)).filter_map(Work::rule_for);
    draft.rules.extend(departed.filter(|rule| work.rules().contains(rule)));
    draft.rules.sort_by_key(Value::to_string);
    draft.rules.dedup();
}

/// Puts each manifest in the first work with room, or in a new one if it is moving or there is none.
fn place<'m>(drafts: &mut Vec<Draft>, mut next_number: u64, items: impl Iterator<Item = (&'m Item, bool)>) {
    let mut used: Vec<usize> = drafts.iter().map(|draft| draft.items.iter().map(weight).sum()).collect();
    for (item, moving) in items {
        let size = weight(item);
        let fits = |(draft, used): (&Draft, &usize)| used + size <= FILL && !(moving && draft.live.is_some());
        let index = drafts.iter().zip(&used).position(fits).unwrap_or_else(|| {
            drafts.push(Draft { number: next_number, ..Default::default() });
            used.push(0);
            next_number = next_number.saturating_add(1);
            drafts.len() - 1
        });
        used[index] += size;
        drafts[index].items.push(item.clone());
    }
}
