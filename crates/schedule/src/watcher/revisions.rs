//! Makes, marks and drops the revisions of each Synthesizer, and finds the one that a Composition is to render.

use std::rc::Rc;
use std::time::Duration;

use rondo_api::{Composition, Severity, Synthesizer, reasons};
use rondo_objects::identity::Key;
use rondo_objects::words::cause;

use super::queue::{Item, Priority};
use super::{Moment, Watcher, Write, WriteError};
use crate::rollout::{Revision, Rollout, Source, Upkeep};

/// Between tries of a write that was refused, and between searches for revisions that nothing uses.
const PAUSE: Duration = Duration::from_secs(10);
/// A revision whose Synthesizer this watcher has never seen is left for this long, since a restore may be under way.
const RESTORE: Duration = Duration::from_secs(3600);

#[derive(Default)]
pub struct Revisions {
    /// Whether the last write for the Synthesizer was that of a revision.
    writing: bool,
    /// Why that failed, and when it is tried again.
    refused: Option<(String, Moment)>,
    /// How many there were when none could go, and when to search again.
    searched: (usize, Moment),
}

impl Watcher {
    /// What a Composition is to render, once that is known. If its turn has come, that is recorded in it.
    pub(super) fn source(&mut self, next: &mut Composition, synthesizer: &Rc<Synthesizer>) -> Option<Source> {
        let name = Key::of(&synthesizer.metadata).name;
        let (history, rollout) = (self.cache.history(&name), Rollout::of(synthesizer, self.cache.history(&name)));
        let refused = || Some(&self.rollouts.get(&name)?.revisions.refused.as_ref()?.0);
        let obstacle = self.cache.without_revisions.as_ref().or_else(refused);
        let is_chosen = synthesizer.spec.rollout.is_some() || next.spec.synthesizer.revision.is_some();
        let is_known = rollout.is_some() || synthesizer.spec.rollout.is_none() && history.newest(synthesizer).is_some();
        if synthesizer.spec.rollout.is_none() || next.status.turn.as_ref().is_some_and(|turn| turn.synthesizer != name)
        {
            (next.status.turn, next.status.health) = Default::default();
        }
        match obstacle.filter(|_| !is_known) {
            None if !is_known => {
                self.queue.add(Item::Rollout(name));
                return None;
            }
            Some(why) if is_chosen => {
                let why = format!(
                    "Synthesizer {name} can have no revisions: {why}; apply the CRDs and roles of this release"
                );
                return Some(Source::missing(
                    next,
                    synthesizer,
                    cause(reasons::MISSING_REVISION, Severity::Stalled, why),
                ));
            }
            _ => rollout.into_iter().for_each(|rollout| rollout.take_turn(next, self.now.time)),
        }
        Some(Source::of(next, synthesizer, history))
    }

    /// True if there is one to make, and all else has to wait for it.
    pub(super) fn make_revision(&mut self, name: &str, synthesizer: &Synthesizer) -> bool {
        let create = self.cache.history(name).to_create(synthesizer).filter(|_| self.cache.without_revisions.is_none());
        create.is_some_and(|create| {
            self.write_revision(name, create);
            self.remember(name).revisions.refused.is_none()
        })
    }

    pub(super) fn tend_revisions(&mut self, name: &String, synthesizer: &Synthesizer) {
        let mark = self.cache.history(name).to_mark(synthesizer);
        if let Some(upkeep) = mark.or_else(|| self.surplus(name, Some(synthesizer))) {
            self.write_revision(name, upkeep);
        }
    }

    /// Those of a Synthesizer that does not exist go when no Composition uses them.
    pub(super) fn drop_revisions(&mut self, name: &String) {
        let (seen, now) = (self.rollouts.contains_key(name), self.now.time);
        let is_old =
            |one: &Revision| one.metadata.creation_timestamp.as_ref().is_some_and(|made| made.0 + RESTORE < now);
        let oldest = self.cache.history(name).all().next().map(|(_, revision)| revision);
        match oldest {
            None => _ = self.rollouts.remove(name),
            Some(oldest) if !seen && !is_old(oldest) => self.queue.after(RESTORE / 4, Item::Rollout(name.clone())),
            Some(_) => self.surplus(name, None).into_iter().for_each(|upkeep| self.write_revision(name, upkeep)),
        }
    }

    fn surplus(&mut self, name: &String, synthesizer: Option<&Synthesizer>) -> Option<Upkeep> {
        let (now, count) = (self.now.moment, self.cache.history(name).all().count());
        let (last_count, next_search) =
            self.cache.history(name).has_surplus(synthesizer).then(|| self.remember(name).revisions.searched)?;
        if count != last_count || now >= next_search {
            if let Some(delete) = self.cache.history(name).to_delete(synthesizer, &self.cache.members_of(name)) {
                return Some(delete);
            }
            self.remember(name).revisions.searched = (count, now + PAUSE);
        }
        self.queue.after(PAUSE, Item::Rollout(name.clone()));
        None
    }

    fn write_revision(&mut self, name: &str, upkeep: Upkeep) {
        let (now, item) = (self.now.moment, Item::Rollout(name.into()));
        match self.remember(name).revisions.refused {
            Some((_, again)) if now < again => self.queue.at(again, item),
            _ => {
                let writing =
                    self.try_write(item, Priority::Dispatch(crate::owed::Trigger::Initial), Write::Revision(upkeep));
                self.remember(name).revisions.writing |= writing;
            }
        }
    }

    /// Takes note of how a write has ended. If revisions cannot be made, those Compositions go on that need none.
    pub(super) fn revision_written(&mut self, item: &Item, error: Option<&WriteError>) {
        let Item::Rollout(name) = item else { return };
        let Some(revisions) = self.rollouts.get_mut(name).map(|rollout| &mut rollout.revisions) else { return };
        if std::mem::take(&mut revisions.writing) {
            let refused =
                error.filter(|error| error.lasting).map(|error| (error.message.clone(), self.now.moment + PAUSE));
            if std::mem::replace(&mut revisions.refused, refused).is_some() != revisions.refused.is_some() {
                self.cache.wake_members(name, &mut self.queue);
            }
        }
    }
}
