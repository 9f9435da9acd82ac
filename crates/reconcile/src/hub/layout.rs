//! Decides which ManifestWork holds which object.
//!
//! The works themselves are the record. The agent deletes an object that leaves a work, unless another work has it or
//! the agent has acted on an orphaning rule for it. So an object that is to survive leaves only after one of those, and
//! a change may take several reconciles, each of which waits for the agent's report of the one before:
//!
//! - A desired object is updated where it is. If it outgrows its work, it is first copied to a new one, and leaves the
//!   old one once the agent has applied the copy.
//! - An object that is to be released first gets an orphaning rule, and leaves once the agent has acted on that.
//! - An object that is to be deleted first loses any such rule, and leaves once all desired objects are applied.

use std::collections::HashMap;

use rondo_objects::identity::Identity;
use serde_json::Value;

use super::draft::Draft;
use super::item::Item;
use super::work::{Work, identifier_in};
use crate::gate::{Permit, Refusal};

/// The hub's limit on the manifests of one work, in bytes.
pub const MAX_MANIFEST_BYTES: usize = 500 * 1024;
/// New objects fill a work to this size, which leaves them room to grow and keeps each update small.
const FILL: usize = 64 * 1024;

/// What becomes of a delivered object when it is no longer desired.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Fate {
    /// The object is deleted, once all desired objects have been applied.
    Delete,
    /// The object leaves its work, but stays in the managed cluster.
    Release,
    /// The object stays in its work for now.
    Hold,
}

impl From<Result<Permit, Refusal>> for Fate {
    fn from(answer: Result<Permit, Refusal>) -> Self {
        match answer {
            Ok(_) => Self::Delete,
            Err(refusal) if refusal.is_final() => Self::Release,
            Err(_) => Self::Hold,
        }
    }
}

/// A manifest's size as the hub counts it.
pub fn size(manifest: &Value) -> usize {
    const FRAME: usize = 4;
    // Go writes `<`, `>` and `&` as six bytes each, and so two of the characters whose first byte is 0xE2.
    const ESCAPING: usize = 5;
    let text = manifest.to_string();
    let escaped = text.bytes().filter(|byte| matches!(byte, b'<' | b'>' | b'&' | 0xE2)).count();
    FRAME + text.len() + ESCAPING * escaped
}

/// The bytes that an item adds to a work. The hub does not count `manifestConfigs`, but etcd does.
fn weight(item: &Item) -> usize {
    size(&item.manifest) + size(&item.config)
}

/// The next state of the works, one step nearer to holding just `desired`. No manifest may pass
/// [`MAX_MANIFEST_BYTES`].
///
/// `outlives_work` tells the desired objects that must survive the deletion of their work, so that their orphaning
/// rules are in force before they are needed. `disposal_of` says what becomes of an object that is no longer desired.
pub fn lay_out<'a>(
    works: &'a [Work],
    desired: &[Item],
    outlives_work: impl Fn(&Value) -> bool,
    disposal_of: impl Fn(&Value) -> Fate,
) -> Vec<Draft<'a>> {
    let mut staying: Vec<&Work> = works.iter().filter(|work| !work.leaving()).collect();
    staying.sort_by_key(|work| work.number);
    let survey = Survey::new(&staying, desired);

    let mut drafts = Vec::new();
    let mut moving = Vec::new();
    for work in staying {
        let mut drafter = Drafter::new(work, &survey);
        for held in work.items() {
            let object = held.identity();
            match survey.desired.get(&object) {
                Some(next) => {
                    let disposal = if outlives_work(&next.manifest) { Fate::Release } else { Fate::Delete };
                    drafter.draft_desired(&object, held, next, disposal);
                }
                None => drafter.draft_unwanted(&object, held, disposal_of(&held.manifest)),
            }
        }
        moving.append(&mut drafter.outgrown);
        drafts.push(drafter.finish());
    }

    let first_free_number = works.iter().map(|work| work.number.saturating_add(1)).max().unwrap_or(0);
    let mut packer = Packer::new(drafts, first_free_number);
    for item in moving {
        packer.place(item, Destination::NewWork);
    }
    for item in desired {
        if !survey.homes.contains_key(&item.identity()) {
            packer.place(item, Destination::AnyWork);
        }
    }
    packer.drafts
}

/// What is desired and where things are, across all works.
struct Survey<'a> {
    desired: HashMap<Identity, &'a Item>,
    /// Each object's home, and its item there. An object only ever moves to a new work, so of two works that hold it
    /// the later is its home.
    homes: HashMap<Identity, (&'a Work, &'a Item)>,
    /// Whether every desired object [has arrived](Self::has_arrived).
    all_have_arrived: bool,
}

impl<'a> Survey<'a> {
    /// `works` must be in ascending order.
    fn new(works: &[&'a Work], desired: &'a [Item]) -> Self {
        let desired = desired.iter().map(|item| (item.identity(), item)).collect();
        let mut homes = HashMap::new();
        for &work in works {
            for item in work.items() {
                homes.insert(item.identity(), (work, item));
            }
        }
        let mut survey = Self { desired, homes, all_have_arrived: false };
        survey.all_have_arrived = survey.desired.keys().all(|object| survey.has_arrived(object));
        survey
    }

    /// Whether an object's home holds its desired item, and the agent has applied that.
    fn has_arrived(&self, object: &Identity) -> bool {
        let Some((home, held)) = self.homes.get(object) else { return false };
        self.desired.get(object) == Some(held) && home.has_applied(object)
    }

    fn is_home(&self, work: &Work, object: &Identity) -> bool {
        self.homes.get(object).is_some_and(|(home, _)| home.number == work.number)
    }
}

/// Builds the draft of one existing work, item by item.
struct Drafter<'w, 's> {
    work: &'w Work,
    survey: &'s Survey<'s>,
    draft: Draft<'w>,
    /// The weight of the work, with the updates so far.
    used: usize,
    /// Whether the agent would notice an object leaving the work, and delete it.
    agent_tracks_removals: bool,
    /// The desired items that no longer fit.
    outgrown: Vec<&'s Item>,
}

impl<'w, 's> Drafter<'w, 's> {
    fn new(work: &'w Work, survey: &'s Survey<'s>) -> Self {
        // While a work holds a kind that the agent cannot map, the agent loses track of what else leaves the work.
        let has_unmapped_kind = work.items().iter().any(|held| work.is_unmapped(&held.identity()));
        // When nothing is desired, the whole work is deleted, and that needs no tracking.
        let agent_tracks_removals = survey.desired.is_empty() || (work.is_observed() && !has_unmapped_kind);
        Self {
            work,
            survey,
            draft: Draft { number: work.number, live: Some(work), ..Default::default() },
            used: work.items().iter().map(weight).sum(),
            agent_tracks_removals,
            outgrown: Vec::new(),
        }
    }

    /// Drafts an object that is still desired, as `next`. `disposal` is what the deletion of the work should do to it.
    fn draft_desired(&mut self, object: &Identity, held: &Item, next: &'s Item, disposal: Fate) {
        let mut awaits_orphaning = false;
        if disposal == Fate::Release {
            self.add_orphaning_rule(object);
            awaits_orphaning = !self.is_orphaned(object);
        }

        // The agent gives up owning an object only while it still writes it.
        let becomes_read_only = next.is_read_only() && !held.is_read_only();
        if becomes_read_only && awaits_orphaning {
            self.keep(held);
            return;
        }

        if !self.survey.is_home(self.work, object) {
            // This is the old copy of an object that is moving.
            if awaits_orphaning || !self.survey.has_arrived(object) {
                self.keep(held);
            }
            return;
        }

        // A work that is over the limit already may stay so, but may not grow.
        let used_after = self.used - weight(held) + weight(next);
        if used_after <= MAX_MANIFEST_BYTES.max(self.used) {
            self.used = used_after;
            self.keep(next);
        } else {
            self.outgrown.push(next);
            self.keep(held);
        }
    }

    /// Drafts an object that is no longer desired. It leaves the work only once that has the intended effect.
    fn draft_unwanted(&mut self, object: &Identity, held: &Item, disposal: Fate) {
        let may_leave = match disposal {
            Fate::Delete => self.may_delete(object),
            Fate::Release => {
                self.add_orphaning_rule(object);
                self.is_orphaned(object)
            }
            Fate::Hold => {
                if let Some(rule) = self.existing_rule(object) {
                    self.draft.orphaning_rules.push(rule);
                }
                false
            }
        };
        if !may_leave {
            self.keep(held);
        }
    }

    fn may_delete(&self, object: &Identity) -> bool {
        // An object of an unmapped kind leaves at once, since it keeps the agent from tracking the others.
        if self.work.is_unmapped(object) {
            return true;
        }
        // An orphaned object would be left behind. The draft drops its rule, and the agent has to see that first.
        let has_rule = self.existing_rule(object).is_some();
        self.survey.all_have_arrived && self.agent_tracks_removals && !has_rule
    }

    /// Whether an object can leave the work without being deleted.
    fn is_orphaned(&self, object: &Identity) -> bool {
        let work = self.work;
        let Some(rule) = work.orphaning_rule_for(object) else { return work.is_unmapped(object) };
        let is_in_force = work.orphaning_rules().contains(&rule) || work.orphans_everything();
        is_in_force && (work.has_applied(object) || work.reports_absent(object) || work.is_unmapped(object))
    }

    /// The orphaning rule that the live work has for an object.
    fn existing_rule(&self, object: &Identity) -> Option<Value> {
        self.work.orphaning_rule_for(object).filter(|rule| self.work.orphaning_rules().contains(rule))
    }

    /// Does nothing until the agent has reported the object, since a rule needs the agent's name for its kind.
    fn add_orphaning_rule(&mut self, object: &Identity) {
        if let Some(rule) = self.work.orphaning_rule_for(object) {
            self.draft.orphaning_rules.push(rule);
        }
    }

    fn keep(&mut self, item: &Item) {
        self.draft.items.push(item.clone());
    }

    fn finish(mut self) -> Draft<'w> {
        // A rule outlasts its manifest until the agent has stopped reporting the object.
        let work = self.work;
        let reports_of_held: Vec<&Value> =
            work.items().iter().filter_map(|item| work.report(&item.identity())).collect();
        for report in work.reports() {
            if !reports_of_held.contains(&report)
                && let Some(rule) = identifier_in(report)
                && work.orphaning_rules().contains(&rule)
            {
                self.draft.orphaning_rules.push(rule);
            }
        }

        self.draft.orphaning_rules.sort_by_key(Value::to_string);
        self.draft.orphaning_rules.dedup();
        self.draft
    }
}

/// The works that an item may be put into.
#[derive(Clone, Copy, PartialEq)]
enum Destination {
    AnyWork,
    /// A moving object needs a work with a higher number than its present one, for that to become its home.
    NewWork,
}

/// Puts each item into the first work that has room, or else into a new one.
struct Packer<'a> {
    drafts: Vec<Draft<'a>>,
    /// The weight of each draft.
    used: Vec<usize>,
    next_number: u64,
}

impl<'a> Packer<'a> {
    fn new(drafts: Vec<Draft<'a>>, next_number: u64) -> Self {
        let used = drafts.iter().map(|draft| draft.items.iter().map(weight).sum()).collect();
        Self { drafts, used, next_number }
    }

    fn place(&mut self, item: &Item, destination: Destination) {
        let item_weight = weight(item);
        let with_room = self.drafts.iter().zip(&self.used).position(|(draft, used)| {
            let is_allowed = destination == Destination::AnyWork || draft.live.is_none();
            is_allowed && used + item_weight <= FILL
        });
        let index = with_room.unwrap_or_else(|| self.add_work());
        self.used[index] += item_weight;
        self.drafts[index].items.push(item.clone());
    }

    /// Returns the index of the new draft.
    fn add_work(&mut self) -> usize {
        self.drafts.push(Draft { number: self.next_number, ..Default::default() });
        self.used.push(0);
        self.next_number = self.next_number.saturating_add(1);
        self.drafts.len() - 1
    }
}
