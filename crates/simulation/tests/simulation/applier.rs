//! Carries out the steps of a pass. Between any two requests the rest of the world may move, or the applier crash.

use rondo_api::messages::{ApplyWork, ObjectRef, Receipt};
use rondo_api::{Composition, keys};
use rondo_manifest::marks::{self, Origin, Owner, Ownership};
use rondo_manifest::policy::PruneLimit;
use rondo_manifest::update::{self, Purpose};
use rondo_objects::identity::{self, Key, version_number};
use rondo_objects::{meta, target};
use rondo_reconcile::gate::{self, Approvals, DeletedBy, Facts, Refusal, Verdict};
use rondo_reconcile::pass::{
    Conclusion, Fault, Goal, Need, Operation, Outcome, Pass, Report, Settings, Step, Task, Wish, fought_over,
    still_applies,
};
use rondo_schedule::watcher::{Duty, Event};
use rondo_slices::entry::Entry;
use rondo_slices::history::{self, History};
use rondo_slices::stored;
use rondo_status::dependencies;
use serde_json::Value;

use crate::pipeline::NoKeys;
use crate::target::{MANAGER, Name, reference};
use crate::watcher::INTERVALS;
use crate::world::World;

fn name(object: &ObjectRef) -> Name {
    object.name.parse().unwrap()
}

impl World {
    /// `None` if the message has to come again.
    pub fn pass(&mut self, part: &str, work: &ApplyWork) -> Option<()> {
        let mut receipt = Receipt { job: work.job.clone(), ..Default::default() };
        if let Some(mut composition) = self.home.composition.clone().filter(dependencies::applicable) {
            if target::recorded(&composition, part).is_empty() && !meta::deleting(&composition.metadata) {
                composition = self.update_status(|next| {
                    target::record(next, part, "remote");
                    true
                })?;
            }
            receipt = self.pass_over(&composition, part, work)?;
        }
        self.meanwhile()?;
        for _ in 0..self.copies() {
            let listeners =
                self.processes.iter_mut().filter(|process| process.part == part && process.duty != Duty::Syntheses);
            listeners.for_each(|process| {
                process.streams[2].push_back(Event::Receipt(Receipt { token: work.token.clone(), ..receipt.clone() }))
            });
        }
        Some(())
    }

    fn pass_over(&mut self, composition: &Composition, part: &str, work: &ApplyWork) -> Option<Receipt> {
        let (slices, job) =
            (self.home.current_slices(composition), identity::job(composition, identity::current_uuid(composition)));
        assert_eq!(
            slices.len(),
            composition.status.current_synthesis.as_ref()?.resource_slices.len(),
            "a slice was lost"
        );
        let entries = stored::read(&slices, &NoKeys, &job).objects.into_iter().map(Entry::from).collect();
        let report = self.run(composition, part, work, entries)?;
        self.meanwhile()?;
        if report.ends(composition) {
            self.update(|next| next.metadata.finalizers.take().is_some());
            return Some(Receipt { job, ..Default::default() });
        }
        let mut newest = 0;
        for (mut slice, states) in slices.iter().cloned().zip(report.states(&slices)) {
            if let Some(states) = states {
                self.home
                    .slices
                    .get(&Key::of(&slice.metadata).name)
                    .filter(|stored| stored.metadata == slice.metadata)?;
                slice.status.resources = states;
                self.write_slice(slice.clone());
                newest = self.home.version;
            }
            newest = newest.max(version_number(meta::version(&slice.metadata)));
        }
        self.meanwhile().filter(|()| !report.superseded)?;
        let now = self.now().time;
        let conclusion = Conclusion::of(&report, composition, &slices, now);
        let after = self.update_status(|next| conclusion.record(composition, next, now))?;
        self.check_status(&after);
        let (composition_version, slice_version) = (meta::version(&after.metadata).into(), newest.to_string());
        Some(Receipt { job, composition_version, slice_version, retry: conclusion.retry, ..Default::default() })
    }

    fn run(&mut self, composition: &Composition, part: &str, work: &ApplyWork, entries: Vec<Entry>) -> Option<Report> {
        let (deleting, now, mut hints) = (meta::deleting(&composition.metadata), self.now().time, work.hints.clone());
        let labelled = self.target.objects.iter().filter(|(_, live)| deleting && !marks::set_label(live).is_empty());
        hints.strays.extend(labelled.map(|(name, _)| reference(*name)));
        let settings = Settings {
            drift: Default::default(),
            fail_open: false,
            disable_ssa: false,
            no_cluster_scoped: false,
            intervals: INTERVALS,
            migration: Default::default(),
            part: self.parts.iter().find(|one| one.id() == part).cloned(),
        };
        let task = Task {
            settings: &settings,
            owner: &Owner::of(composition, "home", MANAGER),
            composition: &meta::cel_view(composition),
            context: &meta::context(composition),
            synthesis: identity::current_uuid(composition),
            hash_key: [0; 32],
            hints: &hints,
            managed_cluster: None,
            goal: if deleting { Goal::Delete(DeletedBy::Person) } else { Goal::Apply(PruneLimit::None) },
            approvals: &Approvals::of(composition),
            dry_run: false,
            promised: &[],
            clock: &|| now,
        };
        let mut pass = Pass::new(task, entries);
        while let Some(step) = pass.next_step() {
            match step {
                Step::FindStrays(objects) => {
                    let stray = |object| pass.as_stray(object, self.target.objects.get(&name(object))?);
                    let strays = objects.iter().filter_map(stray).collect();
                    pass.add_strays(strays);
                }
                Step::Each(operation, entries) => {
                    let mut outcomes = Vec::new();
                    for index in entries {
                        let fresh = self.is_current(composition);
                        self.meanwhile()?;
                        outcomes.extend(
                            self.operate(&pass, composition, operation, index, fresh).map(|outcome| (index, outcome)),
                        );
                    }
                    pass.record(outcomes);
                }
                Step::FindBlockers(_) | Step::FindFinalizing(_) => pass.found(Vec::new()),
                Step::Deliver(_) => unreachable!("there is no hub"),
            }
        }
        Some(pass.finish(|_| Some(true)))
    }

    fn is_current(&self, composition: &Composition) -> bool {
        self.home.composition.as_ref().is_some_and(|now| still_applies(composition, now))
    }

    /// A write relies on a check that is a moment old, which is `fresh`. A delete makes its own.
    fn operate(
        &mut self,
        pass: &Pass,
        composition: &Composition,
        operation: Operation,
        index: usize,
        fresh: bool,
    ) -> Option<Outcome> {
        let object = &pass.entries[index].stored.object;
        let live = self.target.objects.get(&name(object)).cloned();
        let result = match operation {
            _ if !fresh => Err(Fault { superseded: true, ..Default::default() }),
            Operation::Apply => self.converge(pass, index, live.as_ref()),
            Operation::Repair => return pass.after_repair(index, self.repair(pass, composition, index, live.as_ref())),
            Operation::Remove | Operation::RemoveAndAwait if !pass.needs_removing(index) => Ok(None),
            Operation::Watch if pass.is_watched(index) => Ok(None),
            _ => match live {
                None => Ok(Some(pass.found_gone(index))),
                Some(live) if operation != Operation::Watch => {
                    self.remove(pass, composition, operation, index, &live).map(Some)
                }
                Some(live) if pass.task.owner.judge(&live, object, None) == Ownership::Marked => {
                    Ok(Some(pass.watched(&live)))
                }
                Some(_) => Ok(Some(Outcome::of(pass.postponed(index, String::new())))),
            },
        };
        result.unwrap_or_else(|fault| Some(pass.failure(index, fault, None)))
    }

    fn converge(&mut self, pass: &Pass, index: usize, live: Option<&Value>) -> Result<Option<Outcome>, Fault> {
        assert_eq!(pass.need(index)?, Need::Manifest);
        let entry = &pass.entries[index];
        let wish = pass.wish_of(index, entry, &entry.stored.object, None)?;
        pass.skip(&wish).map_or_else(|| self.settle(pass, &wish, live), Ok).map(Some)
    }

    fn repair(
        &mut self,
        pass: &Pass,
        composition: &Composition,
        index: usize,
        live: Option<&Value>,
    ) -> Result<Option<Outcome>, Fault> {
        let (stored, slices) = (&pass.entries[index].stored, self.home.slices(history::slices(composition)));
        let (Some(record), earlier) =
            (stored.applied(), History::read(&slices, &NoKeys, &identity::job(composition, "")))
        else {
            return Ok(None);
        };
        let marked = live.map(|live| marks::annotation(live, keys::HASH)).filter(|mark| !mark.is_empty());
        let mark = marked.unwrap_or(history::recorded_mark(&record));
        let Some(version) = history::with_mark(&[vec![stored], earlier.of(&stored.object)].concat(), mark, &[0; 32])
        else {
            return Ok(None);
        };
        let entry = history::as_applied(version, stored, &record, mark);
        self.settle(pass, &pass.wish_of(index, &entry, &stored.object, live)?, live).map(Some)
    }

    fn settle(&mut self, pass: &Pass, wish: &Wish, live: Option<&Value>) -> Result<Outcome, Fault> {
        let (owner, name) = (pass.task.owner, name(wish.object));
        let ownership = live.map(|live| (live, owner.judge(live, wish.object, wish.record.as_ref())));
        let adopted = ownership.is_some_and(|(live, ownership)| owner.adopted(live, wish.object, &ownership));
        let mut write = || {
            self.check_write(pass.task.synthesis, name, &wish.desired.content["spec"], wish.held);
            self.apply(name, wish.desired.marked(owner, adopted))
        };
        let Some(live) = live else {
            return Ok(pass.instead_of_creating(wish)?.unwrap_or_else(|| pass.after_creating(wish, &write())));
        };
        let marked = owner.judge(live, wish.object, wish.record.as_ref()) == Ownership::Marked;
        match update::step(pass.situation(wish), live, marked, MANAGER) {
            update::Step::Keep => Ok(pass.done(wish, live)),
            update::Step::Write(Purpose::Repair) | update::Step::Compare(Purpose::Repair)
                if pass.repair_waits(wish) =>
            {
                Err(fought_over(Some(live), owner))
            }
            _ => Ok(pass.done(wish, &write())),
        }
    }

    fn remove(
        &mut self,
        pass: &Pass,
        composition: &Composition,
        operation: Operation,
        index: usize,
        live: &Value,
    ) -> Result<Outcome, Fault> {
        let object = &pass.entries[index].stored.object;
        if pass.spoken_for(index, object, live) {
            return Ok(Outcome::of(pass.finished(None)));
        }
        let facts = Facts { wanted_by: Some(Vec::new()), contents: Some(Default::default()) };
        let request = pass.removal(index, object, live)?;
        let remains = match gate::decide(&request, &facts) {
            Verdict::Refuse(Refusal::AlreadyGoing) => Some(live.clone()),
            Verdict::Refuse(refusal) if !refusal.is_final() => {
                let ids = pass.task.approvals.held(&refusal, true).into_iter().map(|held| held.id);
                self.facts.held.extend(ids.map(|id| (id, live["metadata"]["uid"].clone())));
                return Ok(pass.held(index, live, refusal));
            }
            Verdict::Refuse(_) => {
                let is_ours = request.origin != Origin::Foreign;
                if is_ours {
                    self.check_release(name(object));
                    self.change(name(object), |live| {
                        json_patch::merge(live, &pass.task.owner.release(&live.clone(), None))
                    });
                }
                return Ok(pass.left(index, object, live, is_ours));
            }
            Verdict::Permit(_) if !self.is_current(composition) => {
                return Err(Fault { superseded: true, ..Default::default() });
            }
            Verdict::Permit(_) => {
                self.check_deletion(name(object), pass.entries[index].rules.group.explicit);
                self.delete(name(object))
            }
            question => unreachable!("all facts are known, and the gate says {question:?}"),
        };
        pass.deleted(index, object, live, remains.as_ref(), operation == Operation::RemoveAndAwait)
    }
}
