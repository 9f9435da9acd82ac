//! Acts on a wanted object that has been read: creates, updates, compares, or leaves it be.

use rondo_api::ResourceState;
use rondo_api::messages::ObjectRef;
use rondo_manifest::adoption;
use rondo_manifest::marks::{self, Origin, Ownership};
use rondo_manifest::policy::{CHART_CRDS, Write};
use rondo_manifest::update::{self, Purpose, Step};
use rondo_objects::identity::{self, text};
use rondo_objects::{compare, fields, kinds};
use rondo_slices::takeover;
use serde_json::Value;

use crate::execute::Executor;
use crate::execute::write::Wish;
use crate::pass::{Action, Fault, Outcome, blame, changed_fields, fought_over};

impl Executor<'_> {
    pub(crate) async fn settle(&self, wish: &Wish<'_>, live: Option<&Value>) -> Result<Outcome, Fault> {
        let (owner, object) = (self.task.owner, &wish.place.object);
        if wish.modes.hands_off() {
            return self.leave_alone(wish, live).await;
        }
        if wish.entry.left_by_eno() && (!self.due(wish.entry) || self.overruled(wish.index)) {
            return Ok(Outcome::of(self.observed(wish.index, &wish.modes, live)));
        }
        self.check_reach(object).await?;
        let Some(live) = live else { return self.absent(wish).await };
        let ownership = owner.judge(live, object, wish.record.as_ref());
        // Many charts bring a copy of one CRD, each of its own age, and Helm leaves the one that is there.
        if wish.entry.rules.group.number == CHART_CRDS && matches!(ownership, Ownership::Other(_) | Ownership::Free) {
            return Ok(Outcome::of(self.observed(wish.index, &wish.modes, Some(live))));
        }
        if let Ownership::Other(other) = &ownership
            && let Some(outcome) = self.share(wish, live, other.as_ref()).await?
        {
            return Ok(outcome);
        }
        if wish.entry.left_by_eno() && self.as_eno_left_it(wish, live).await? {
            return Ok(Outcome::of(wish.entry.stored.state.clone()));
        }
        let may_adopt = wish.modes.adopt || takeover::is_listed_by_eno(&wish.entry.stored);
        if matches!(ownership, Ownership::Other(_) | Ownership::Free) && !may_adopt {
            self.check_adoption(object, live).await?;
        }
        self.settle_own(wish, live, ownership).await
    }

    /// Fails unless an object that is no living Composition's may be taken over without `rondo.dev/adopt`.
    pub(crate) async fn check_adoption(&self, object: &ObjectRef, live: &Value) -> Result<(), Fault> {
        let Some(refusal) = adoption::refusal(self.task.owner, object, live) else { return Ok(()) };
        if kinds::is_in_every_namespace(object) && self.has_made_namespace(&object.namespace).await? {
            return Ok(());
        }
        Err(Fault::stalled(refusal))
    }

    async fn has_made_namespace(&self, name: &str) -> Result<bool, Fault> {
        let namespace = identity::namespace(name);
        let Some((_, Some(live))) = self.locate(&namespace).await? else { return Ok(false) };
        let record = self.index.naming(&namespace).find_map(|index| self.entries[index].stored.applied());
        let ownership = self.task.owner.judge(&live, &namespace, record.as_ref());
        Ok(self.task.owner.origin(&live, &namespace, &ownership) == Origin::Made)
    }

    /// Settles an existing object that is this Composition's, or that it may take over.
    pub(crate) async fn settle_own(
        &self,
        wish: &Wish<'_>,
        live: &Value,
        ownership: Ownership,
    ) -> Result<Outcome, Fault> {
        let owner = self.task.owner;
        let object = &wish.place.object;
        let adopted = owner.adopted(live, object, &ownership);
        let step = update::step(self.situation(wish), live, ownership == Ownership::Marked, &owner.manager);
        let migrates = || {
            let (entries, api_version) = (marks::managed_fields(live), &object.kind.api_version);
            self.server_side(wish) && self.task.settings.migration.apply(entries, &owner.manager, api_version).is_some()
        };
        let step = if matches!(step, Step::Keep | Step::Compare(Purpose::Change | Purpose::Repair)) && migrates() {
            Step::Write(Purpose::Change)
        } else {
            step
        };
        let (after, purpose) = match step {
            Step::Keep => return Ok(self.done(wish, live).with(Action::Unchanged, object, Vec::new())),
            Step::Tolerate => return Ok(self.tolerated(wish, Some(live), String::new())),
            Step::Mark if self.repair_waits(wish) && wish.applied().is_some() => {
                return Err(fought_over(Some(live), owner));
            }
            Step::Mark => (self.mark(wish, live, adopted).await?, Purpose::Change),
            Step::Write(purpose) | Step::Compare(purpose) => {
                let compared = match step {
                    Step::Compare(_) => self.compare(wish, live, adopted, purpose).await?,
                    _ => None,
                };
                if let Some(outcome) = compared {
                    return Ok(outcome);
                }
                if purpose == Purpose::Repair && self.repair_waits(wish) {
                    return Err(fought_over(Some(live), owner));
                }
                if let Some(refusal) = self.refusal_to_shrink(wish, live).await? {
                    return self.settle_unshrunk(wish, live, ownership, refusal).await;
                }
                match self.update(wish, live, adopted).await {
                    Err(fault) if fault.rejection.as_ref().is_some_and(|rejection| rejection.immutable()) => {
                        return self.recreate(wish, live, &ownership, fault).await;
                    }
                    after => (after?, purpose),
                }
            }
        };
        let changed = changed_fields(live, &after);
        let rewritten = text(&after, "/metadata/resourceVersion") != text(live, "/metadata/resourceVersion");
        let action = match ownership {
            Ownership::Free | Ownership::Other(_) => Action::Adopted,
            _ if changed.is_empty() => Action::Unchanged,
            _ => Action::Updated,
        };
        let drifted = (purpose == Purpose::Repair && rewritten)
            .then(|| self.drifted(object, &after, blame(live, &after, &owner.manager), "repaired"));
        Ok(Outcome { drifted, ..self.done(wish, &after) }
            .with(action, object, changed)
            .showing(&self.task, live, &after))
    }

    /// Dry-runs the write. `None` means that it has to be made.
    async fn compare(
        &self,
        wish: &Wish<'_>,
        live: &Value,
        adopted: bool,
        purpose: Purpose,
    ) -> Result<Option<Outcome>, Fault> {
        let manager = &self.task.owner.manager;
        let after = match self.preview(wish, live, wish.desired.marked(self.task.owner, adopted)).await {
            Err(fault) if purpose != Purpose::Report && !fault.conflict() => return Ok(None),
            after => after?,
        };
        let fingerprint = |object: &Value| fields::fingerprint(marks::managed_fields(object), manager);
        // A field that we no longer hold could change unseen, even if it has our value now.
        let holds_all = purpose == Purpose::Report || fingerprint(live) == fingerprint(&after);
        Ok(match purpose {
            _ if holds_all && compare::changed_paths(live, &after).is_empty() => {
                Some(self.done(wish, live).with(Action::Unchanged, &wish.place.object, Vec::new()))
            }
            Purpose::Report => Some(self.tolerated(wish, Some(live), blame(live, &after, manager))),
            Purpose::Change | Purpose::Repair => None,
        })
    }

    /// Whether a full comparison finds an object of Eno's in order, so that it need not be marked yet.
    async fn as_eno_left_it(&self, wish: &Wish<'_>, live: &Value) -> Result<bool, Fault> {
        if wish.modes.write == Write::CreateOnly {
            return Ok(true);
        }
        Ok(changed_fields(live, &self.preview(wish, live, wish.desired.content.clone()).await?).is_empty())
    }

    async fn absent(&self, wish: &Wish<'_>) -> Result<Outcome, Fault> {
        if let Some(outcome) = self.instead_of_creating(wish)? {
            return Ok(outcome);
        }
        if wish.modes.recreate && wish.record.is_some() {
            self.remove_stranded_pods(wish).await?;
        }
        if let Some(live) = self.create_unshrunk(wish).await? {
            return Box::pin(self.settle_own(wish, &live, Ownership::Marked)).await;
        }
        Ok(self.after_creating(wish, &self.create(wish).await?))
    }

    /// A disabled or referred object: never written, except to take back what we had put on it.
    async fn leave_alone(&self, wish: &Wish<'_>, live: Option<&Value>) -> Result<Outcome, Fault> {
        let released = match live {
            Some(live) => self.let_go(wish.place, live, wish.record.as_ref()).await?,
            None => false,
        };
        let state = match (wish.modes.write, live) {
            (Write::Referred, None) => {
                let state = self.postponed(wish.index, "it is referred to, and does not exist".into());
                ResourceState { follow: true, live: None, synthesis: self.token(wish.index), ..state }
            }
            (write, _) => {
                ResourceState { deleted: write == Write::Disabled, ..self.observed(wish.index, &wish.modes, live) }
            }
        };
        Ok(if released {
            Outcome::of(state).with(Action::Released, &wish.place.object, Vec::new())
        } else {
            Outcome::of(state)
        })
    }
}
