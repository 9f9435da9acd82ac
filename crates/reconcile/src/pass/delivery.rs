//! What a pass decides when it delivers the objects as ManifestWorks.

use std::collections::{HashMap, HashSet};

use rondo_api::messages::ObjectRef;
use rondo_api::{KindRef, Live, ResourceState, keys};
use rondo_manifest::marks::Origin;
use rondo_manifest::policy::{Deletion, Modes, Write};
use rondo_manifest::readiness::Verdict;
use rondo_manifest::{desired, marks};
use rondo_objects::identity::{Identity, is_container, is_unnamed, subject};
use rondo_objects::json::combine;
use rondo_objects::{kinds, stateful_set};
use serde_json::{Value, json};

use super::{Action, Change, Fault, Goal, KEEPS_ITS_PODS, Outcome, Pass, Task, View, changed_fields, stray};
use crate::gate::{self, DeletedBy, Permit, Purpose, Refusal, Request};
use crate::hub::{self, Draft, Fate, Item, Work};
use crate::order;
use crate::reach::{self, Permission};

/// A fault, and the entry that is to blame if one is.
pub type Blame = (Option<usize>, Fault);
type Holders<'a> = HashMap<Identity, (&'a Work, &'a Item)>;

/// What the works are to hold.
pub struct Delivery {
    /// Each entry's object, and the way back.
    objects: Vec<ObjectRef>,
    entry_of: HashMap<Identity, usize>,
    wanted: Vec<Identity>,
    items: Vec<Item>,
    /// The entries that wait for an earlier group, or for a value.
    held_back: HashSet<usize>,
    brake: Option<String>,
    /// The StatefulSets that keep their pods until a person approves.
    unshrunk: Vec<(usize, Refusal)>,
}

/// Where each delivered object is: of two works, the later.
fn holders<'a>(works: impl IntoIterator<Item = &'a Work>) -> Holders<'a> {
    works.into_iter().flat_map(|work| work.items().iter().map(move |held| (held.identity(), (work, held)))).collect()
}

/// The same, without the works that are being deleted.
fn homes(works: &[Work]) -> Holders<'_> {
    holders(works.iter().filter(|work| !work.leaving()))
}

/// The objects in those works that are not wanted.
fn unwanted<'a>(works: &'a [Work], wanted: &[Identity]) -> impl Iterator<Item = (Identity, &'a Item)> + use<'a> {
    let mut unwanted = homes(works);
    for object in wanted {
        unwanted.remove(object);
    }
    unwanted.into_iter().map(|(identity, (_, held))| (identity, held))
}

impl Pass<'_> {
    /// The manifests to deliver, given each entry's object. Nothing is delivered from an output with a part that cannot be.
    pub fn deliverables(&self, objects: &[ObjectRef]) -> Result<Vec<(usize, Value)>, Blame> {
        let wanted =
            objects.iter().enumerate().filter(|(index, _)| self.pruning() && !self.entries[*index].stored.deleted);
        let manifest = |(index, object)| {
            let manifest = self.deliverable(index, object).map_err(|fault| (Some(index), fault));
            manifest.map(|manifest| Some((index, manifest?))).transpose()
        };
        wanted.filter_map(manifest).collect()
    }

    /// Decides what the works are to hold. `plural` names the resources that the hub has.
    pub fn plan_delivery(
        &self,
        objects: Vec<ObjectRef>,
        mut manifests: Vec<(usize, Value)>,
        works: &[Work],
        plural: impl Fn(&KindRef) -> Option<String>,
    ) -> Result<Delivery, Blame> {
        let homes = homes(works);
        let unshrunk = self.keep_from_shrinking(&mut manifests, &homes);
        let items = self.items(manifests, &homes, plural)?;
        let (mut held_back, wanted) =
            (self.held_back(&items, &homes), items.iter().map(|(_, item)| item.identity()).collect());
        held_back
            .extend((0..self.entries.len()).filter(|index| self.pruning() && self.entries[*index].awaits().is_some()));
        let as_delivered = |(index, item): (usize, Item)| match held_back.contains(&index) {
            true => homes.get(&item.identity()).map(|(_, held)| Item::clone(held)),
            false => Some(item),
        };
        let items = items.into_iter().filter_map(as_delivered).collect();
        let entry_of = objects.iter().enumerate().map(|(index, object)| (object.into(), index)).collect();
        let mut delivery = Delivery { objects, entry_of, wanted, items, held_back, brake: None, unshrunk };
        delivery.brake = self.hub_brake(&delivery, works);
        Ok(delivery)
    }

    /// The works as they are to be written.
    pub fn drafts<'a>(&self, delivery: &'a Delivery, works: &'a [Work]) -> Vec<Draft<'a>> {
        let fate = |held: &Value| match delivery.held_back.is_empty() {
            true => Fate::from(self.ask_gate(delivery, held, self.removal_purpose())),
            // What runs of the old version may need what the new one drops.
            false => Fate::Hold,
        };
        let lasting = |manifest: &Value| {
            matches!(
                self.ask_gate(delivery, manifest, Purpose::Teardown(DeletedBy::Person)),
                Err(Refusal::Protected | Refusal::InDoubt)
            )
        };
        hub::lay_out(works, &delivery.items, lasting, fate)
    }

    /// Takes in what the works were before a delivery, and are after it.
    pub fn delivery_made(&mut self, delivery: Delivery, before: &[Work], after: &[Work]) {
        self.report.changes = changes(&self.task, before, after, |held| match self.task.goal {
            Goal::Release => Fate::Release,
            _ => self.ask_gate(&delivery, held, self.removal_purpose()).into(),
        });
        let refusal = |(identity, held): (Identity, &Item)| {
            let refusal = self.ask_gate(&delivery, &held.manifest, self.removal_purpose()).err()?;
            (!refusal.is_final()).then_some((identity, refusal))
        };
        let refusals = unwanted(after, &delivery.wanted).filter_map(refusal).collect();
        self.record_delivery(delivery.objects, &delivery.wanted, &delivery.held_back, after, refusals);
        for (index, refusal) in delivery.unshrunk {
            if !delivery.held_back.contains(&index) {
                let fault = Fault::refused(KEEPS_ITS_PODS, refusal);
                self.entries[index].stored.state.reconciliation_error = fault.cause.message.clone();
                self.faults[index] = Some(fault);
            }
        }
    }

    /// Takes in that a delivery failed. A fault of no one object is shown on `works`, which names them as a whole.
    pub fn delivery_failed(&mut self, (culprit, fault): Blame, works: ObjectRef) {
        let index = culprit.unwrap_or_else(|| self.add(works));
        let state = ResourceState { reconciliation_error: fault.cause.message.clone(), ..Default::default() };
        self.record(vec![(index, Outcome { fault: Some(fault), ..Outcome::of(state) })]);
    }

    fn add(&mut self, object: ObjectRef) -> usize {
        self.entries.push(stray(object, Value::Null));
        self.faults.push(None);
        self.entries.len() - 1
    }

    /// The wanted manifests as items, each with the index of its entry.
    fn items(
        &self,
        manifests: Vec<(usize, Value)>,
        homes: &Holders,
        plural: impl Fn(&KindRef) -> Option<String>,
    ) -> Result<Vec<(usize, Item)>, Blame> {
        let scaled: HashSet<_> = manifests.iter().filter_map(|(_, manifest)| hub::scale_target(manifest)).collect();
        let plural_in =
            |(index, crd): &(usize, Value)| Some((*index, crd["spec"]["names"]["plural"].as_str()?.to_string()));
        let plurals: HashMap<usize, String> = manifests.iter().filter_map(plural_in).collect();
        let item = |index: usize, manifest: Value| {
            let (entry, object) = (&self.entries[index], subject(&manifest, ""));
            let defined = self.index.definition(&object).and_then(|crd| plurals.get(&crd).cloned());
            let plural = defined.or_else(|| plural(&object.kind));
            let wish = hub::Wish {
                entry,
                modes: &self.static_modes(entry)?,
                manifest,
                plural: plural.as_deref(),
                autoscaled: scaled.contains(&(object.kind.kind.clone(), object.namespace.clone(), object.name.clone())),
                composition: self.task.composition,
                hash_key: entry.stored.content.as_ref()?.sealed.then_some(&self.task.hash_key),
            };
            Item::new(wish, homes.get(&(&object).into()).copied()).map_err(Fault::stalled)
        };
        let numbered = |(index, manifest)| Ok((index, item(index, manifest).map_err(|fault| (Some(index), fault))?));
        manifests.into_iter().map(numbered).collect()
    }

    /// The entries behind the first readiness group that is not ready. Their objects stay in the works as they are.
    fn held_back(&self, items: &[(usize, Item)], homes: &Holders) -> HashSet<usize> {
        let ordered = |(index, _): &(usize, Item)| {
            let entry = &self.entries[*index];
            self.static_modes(entry).is_ok_and(|modes| hub::is_ordered(entry, &modes))
        };
        if self.task.dry_run || !items.iter().any(ordered) {
            return HashSet::new();
        }
        let items: HashMap<usize, &Item> = items.iter().map(|(index, item)| (*index, item)).collect();
        let lets_pass = |index: &usize| {
            if self.entries[*index].awaits().is_some() {
                return order::lets_pass(&self.entries[*index]);
            }
            let Some(item) = items.get(index) else { return true };
            let home = homes.get(&item.identity()).filter(|(_, held)| held.is_judged_as(item));
            home.is_some_and(|(work, held)| {
                order::lets_pass_as(&self.entries[*index], &self.delivered(*index, work, held))
            })
        };
        let groups = order::waves(&self.entries).into_iter().map(|wave| wave.steps.concat());
        groups.skip_while(|members| members.iter().all(lets_pass)).skip(1).flatten().collect()
    }

    /// The state of an entry whose manifest is in a work.
    fn delivered(&self, index: usize, work: &Work, item: &Item) -> ResourceState {
        let entry = &self.entries[index];
        let auto_health = self.static_modes(entry).is_ok_and(|modes| modes.auto_health);
        let since = self.latched(index);
        let state = ResourceState { reconciled: true, synthesis: self.token(index), ..Default::default() };
        let verdict =
            hub::judge(work, item, &entry.rules.checks, auto_health, since.is_some() && !state.synthesis.is_empty());
        match hub::screened(verdict, work, item, self.has_secrets) {
            Verdict::Ready(_) => ResourceState { ready: since.or(Some(self.now())), ..state },
            Verdict::Waiting(waiting) => ResourceState { waiting, ..state },
            Verdict::Failed(waiting) => {
                ResourceState { waiting, live: Some(Live { failed: true, ..Default::default() }), ..state }
            }
        }
    }

    /// An entry's manifest as it goes into a work; none if its reconciliation is disabled.
    fn deliverable(&self, index: usize, object: &ObjectRef) -> Result<Option<Value>, Fault> {
        let (entry, modes) = (&self.entries[index], self.static_modes(&self.entries[index])?);
        if is_unnamed(&object.kind) {
            return Ok(None);
        }
        if let Some(feature) = hub::unsupported(entry, &modes) {
            return Err(Fault::stalled(format!("{feature} cannot cross a ManifestWork hub")));
        }
        self.check_scope(object)?;
        let owner = self.task.owner;
        if owner
            .reach
            .as_ref()
            .is_some_and(|reach| reach::permission(reach, &owner.key.namespace, object) != Permission::Granted)
        {
            return Err(Fault::stalled(reach::refusal_to_write(object)));
        }
        let mut manifest = hub::as_stored(desired::clean(self.manifest(entry, None)?, object));
        if modes.deletion == Deletion::Orphan {
            combine(&mut manifest, json!({"metadata": {"annotations": {keys::KEEP: marks::ORPHAN}}}));
        }
        match hub::size(&manifest) {
            size if size > hub::LIMIT => {
                Err(Fault::stalled(format!("it has {size} bytes, and a ManifestWork holds {}", hub::LIMIT)))
            }
            _ => Ok((modes.write != Write::Disabled).then_some(manifest)),
        }
    }

    /// Whether the agent may be made to delete a delivered object.
    fn ask_gate(&self, delivery: &Delivery, held: &Value, purpose: Purpose) -> Result<Permit, Refusal> {
        let entry = delivery.entry_of.get(&Identity::from(&subject(held, ""))).copied();
        let over_limit = if purpose == Purpose::Prune { delivery.brake.as_deref() } else { None };
        self.ask_gate_of_delivered(entry, held, purpose, over_limit)
    }

    /// The same for the object of this entry, if one names it. Only its manifest can be seen from here.
    pub fn ask_gate_of_delivered(
        &self,
        entry: Option<usize>,
        manifest: &Value,
        purpose: Purpose,
        over_limit: Option<&str>,
    ) -> Result<Permit, Refusal> {
        let object = subject(manifest, "");
        let stored = entry.map(|index| &self.entries[index].stored);
        let head = stored.map(|stored| stored.head.get());
        let head = head.as_deref().unwrap_or(manifest);
        let modes = Modes::for_removal(head, self.task.composition).map_err(|_| Refusal::InDoubt)?;
        let is_orphan =
            modes.deletion == Deletion::Orphan || entry.is_none() && marks::is_kept_as(manifest, marks::ORPHAN);
        // From here nobody can see what a Namespace or CRD would take along.
        let protected = is_container(&object.kind)
            || marks::protected(manifest)
            || stored.is_some_and(|stored| stored.patch)
            || !modes.prune
            || modes.hands_off()
            || is_orphan && purpose != Purpose::Prune;
        let request = Request::new(purpose, &object, manifest, Origin::Made, self.task.approvals);
        gate::decide_blindly(&Request { protected, disposable: gate::is_disposable(head), over_limit, ..request })
    }

    /// Gives each StatefulSet that may not shrink the pods that it has, and returns why.
    fn keep_from_shrinking(&self, manifests: &mut [(usize, Value)], homes: &Holders) -> Vec<(usize, Refusal)> {
        let mut refusals = Vec::new();
        for (index, manifest) in manifests {
            let object = subject(manifest, "");
            let Some((_, held)) = homes.get(&(&object).into()) else { continue };
            if !kinds::is_stateful_set(&object.kind) || !stateful_set::sheds_claims(&held.manifest, manifest) {
                continue;
            }
            let request = Request::new(Purpose::Shrink, &object, &held.manifest, Origin::Made, self.task.approvals);
            if let Err(refusal) =
                gate::decide_blindly(&Request { disposable: gate::is_disposable(manifest), ..request })
            {
                stateful_set::keep_pods(manifest, &held.manifest);
                refusals.push((*index, refusal));
            }
        }
        refusals
    }

    /// How the prune limit is passed, if it is.
    fn hub_brake(&self, delivery: &Delivery, works: &[Work]) -> Option<String> {
        let Goal::Apply(limit) = self.task.goal else { return None };
        let is_pruned = |(_, held): &(Identity, &Item)| {
            Fate::from(self.ask_gate(delivery, &held.manifest, Purpose::Prune)) != Fate::Release
        };
        self.exceeded(limit, unwanted(works, &delivery.wanted).filter(is_pruned).count())
    }

    /// Sets each entry's state from the works, and adds an entry for what they hold that no slice names.
    fn record_delivery(
        &mut self,
        mut objects: Vec<ObjectRef>,
        wanted: &[Identity],
        held_back: &HashSet<usize>,
        works: &[Work],
        mut refusals: HashMap<Identity, Refusal>,
    ) {
        let holders = holders(works);
        let wanted: HashSet<&Identity> = wanted.iter().collect();
        let named: HashSet<Identity> = objects.iter().map(Identity::from).collect();
        let mut unnamed: Vec<_> = holders
            .iter()
            .filter(|(identity, _)| !named.contains(identity))
            .map(|(_, (_, held))| subject(&held.manifest, ""))
            .collect();
        unnamed.sort();
        for object in unnamed {
            self.add(object.clone());
            objects.push(object);
        }
        for (index, object) in objects.iter().enumerate() {
            let (identity, old) = (Identity::from(object), &self.entries[index].stored.state);
            let reporter = || works.iter().find(|work| work.report(&identity).is_some());
            let ready = old.ready.clone().or(Some(self.now()));
            let waits = |waiting: String| ResourceState { reconciled: true, waiting, ..Default::default() };
            let state =
                match (wanted.contains(&identity), holders.get(&identity).map(|(work, _)| *work).or_else(reporter)) {
                    _ if let Some(why) = self.entries[index].awaits().filter(|_| self.pruning()) => {
                        ResourceState { waiting: why.into(), ..Default::default() }
                    }
                    (true, _)
                        if held_back.contains(&index) && !(old.reconciled && old.synthesis == self.token(index)) =>
                    {
                        ResourceState::default()
                    }
                    (true, _)
                        if let Some((work, item)) =
                            holders.get(&identity).filter(|_| !self.entries[index].stored.deleted) =>
                    {
                        self.delivered(index, work, item)
                    }
                    (false, Some(_)) if let Some(refusal) = refusals.remove(&identity) => {
                        let fault = self.faults[index].insert(refusal.into());
                        ResourceState { reconciliation_error: fault.cause.message.clone(), ..Default::default() }
                    }
                    (false, Some(_)) if !held_back.is_empty() => ResourceState::default(),
                    (false, Some(work)) => {
                        waits(format!("it leaves ManifestWork {} when the agent has caught up", work.name()))
                    }
                    _ => ResourceState { ready, ..self.finished(None) },
                };
            self.entries[index].stored.state = state;
        }
    }
}

/// What two states of the works mean for the objects in them.
fn changes(task: &Task, before: &[Work], after: &[Work], fate: impl Fn(&Value) -> Fate) -> Vec<Change> {
    let delivered = |works| homes(works).into_iter().map(|(id, (_, held))| (id, &held.manifest));
    let mut was: HashMap<Identity, &Value> = delivered(before).collect();
    let change = |held: &Value, action, fields| Change { object: subject(held, ""), action, fields, view: None };
    let mut changes: Vec<Change> = delivered(after)
        .map(|(identity, held)| match was.remove(&identity) {
            None => Change { view: View::of(task, &Value::Null, held), ..change(held, Action::Created, Vec::new()) },
            Some(old) if old == held => change(held, Action::Unchanged, Vec::new()),
            Some(old) => {
                Change { view: View::of(task, old, held), ..change(held, Action::Updated, changed_fields(old, held)) }
            }
        })
        .collect();
    changes.extend(was.into_values().map(|held| {
        change(held, if fate(held) == Fate::Delete { Action::Deleted } else { Action::Released }, Vec::new())
    }));
    changes.sort_by(|a, b| a.object.cmp(&b.object));
    changes
}
