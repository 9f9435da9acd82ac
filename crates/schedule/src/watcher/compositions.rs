//! Routes what concerns one Composition to the two controllers that look after it.
//!
//! A shard may have tens of thousands of Compositions, so the controllers keep their state in one shared table.

use std::collections::HashMap;
use std::rc::Rc;

use rondo_api::Composition;
use rondo_api::messages::{REFRESHED, Receipt};
use rondo_objects::identity::{self, Key};
use rondo_objects::meta;
use rondo_objects::words::first_few;

use super::context::Context;
use super::effect::{Effect, WorkKind};
use super::event::News;
use super::queue::Item;
use super::reconciles::Reconciles;
use super::rollouts::Rollouts;
use super::syntheses::{Syntheses, SynthesisRecord};
use super::unwritten;
use super::watch_id::WatchId;
use super::watches::Concern;

/// What is remembered about one Composition of the shard.
struct CompositionRecord {
    uid: String,
    synthesis: SynthesisRecord,
    reconciles: Reconciles,
}

impl CompositionRecord {
    fn new(composition: &Composition) -> Self {
        Self {
            uid: meta::uid(&composition.metadata).into(),
            synthesis: SynthesisRecord::default(),
            reconciles: Reconciles::new(composition),
        }
    }
}

#[derive(Default)]
pub struct Compositions {
    records: HashMap<Key, Box<CompositionRecord>>,
}

impl Compositions {
    /// Looks at a Composition, which is `None` if it has been deleted or has left the shard.
    pub fn look(
        &mut self,
        cx: &mut Context,
        syntheses: &mut Syntheses,
        rollouts: &mut Rollouts,
        key: &Key,
        stored: Option<Rc<Composition>>,
    ) {
        let composition = unwritten::view(cx, key, stored.as_ref());

        // The record is out of the table during the look, so that a panic leaves no half-updated record behind.
        let mut record = self.records.remove(key);
        let uid = composition.as_ref().map(|composition| meta::uid(&composition.metadata));
        if let Some(mut gone) = record.take_if(|record| Some(record.uid.as_str()) != uid) {
            syntheses.leave_synthesizer(cx, rollouts, key, &mut gone.synthesis);
            cx.watches.unsubscribe(key, &mut cx.effects);
            cx.outbox.settle(key, WorkKind::Synthesis);
            cx.outbox.settle(key, WorkKind::Reconcile);
        }
        let Some((stored, composition)) = stored.zip(composition) else { return };
        let mut record = record.unwrap_or_else(|| Box::new(CompositionRecord::new(&composition)));

        if cx.settings.duty.includes_syntheses() {
            syntheses.look(cx, rollouts, key, &composition, &mut record.synthesis);
        }

        let is_overdue = unwritten::is_overdue(cx, key);
        if is_overdue {
            unwritten::write(cx, stored.clone(), &composition);
        }

        if cx.cache.is_complete() {
            if cx.settings.duty.includes_reconciles() {
                // The applier may not have heeded an unwritten status, so it is asked again once that is written.
                record.reconciles.look(cx, key, if is_overdue { &stored } else { &composition });
            }
            cx.outbox.forget_inherited(key, WorkKind::Reconcile);
        }
        self.records.insert(key.clone(), record);
    }

    /// Takes the receipt of a refresh or of a reconcile.
    pub fn receive(&mut self, cx: &mut Context, receipt: Receipt) {
        let key = Key::from(&receipt.job);
        let Some(record) = self.records.get_mut(&key) else { return };
        if receipt.token == REFRESHED {
            record.synthesis.refreshes.ended(&receipt.job.synthesis);
            cx.queue.add(Item::Composition(key));
        } else if cx.settings.duty.includes_reconciles() && record.uid == receipt.job.uid {
            record.reconciles.receive(cx, key, receipt);
        }
    }

    /// Takes the report of a metadata watch, and queues the Compositions that it concerns.
    pub fn watch_reported(&mut self, cx: &mut Context, id: &WatchId, news: News) {
        let denial = if let News::Denied(why) = &news { Some(why.clone()) } else { None };
        match cx.watches.report(id, news, cx.cache.event_number) {
            Concern::Nobody => {}
            Concern::Object { key: object, mut interested, set } => {
                if id.is_by_label()
                    && let Some(owner) = set.and_then(|set| cx.cache.by_set.get(&set))
                {
                    interested.push(owner.clone());
                }
                for key in interested {
                    if let Some(record) = self.records.get_mut(&key) {
                        record.reconciles.object_changed(id, &object);
                    }
                    cx.queue.add(Item::Composition(key));
                }
            }
            Concern::Everything { subscribers, is_broken } => {
                for key in subscribers {
                    match self.records.get_mut(&key) {
                        Some(record) if is_broken => record.reconciles.watch_broke(id),
                        Some(record) => record.reconciles.watch_answered(id),
                        None => {}
                    }
                    cx.queue.add(Item::Composition(key));
                }
                if let Some(why) = denial {
                    let kind = id.kind().kind;
                    let warning = format!("cannot watch {kind}, so applied objects of this kind are polled: {why}");
                    cx.effects.push(Effect::Warn(warning));
                }
                if id.is_by_label() {
                    warn_of_ownerless_objects(cx, id);
                }
            }
        }
    }
}

/// Marked objects whose Composition is gone are never deleted, but somebody should know of them.
fn warn_of_ownerless_objects(cx: &mut Context, id: &WatchId) {
    let mut examples = Vec::new();
    for (set, object) in cx.watches.sets(id) {
        if !cx.cache.by_set.contains_key(set)
            && let Some(object) = cx.watches.reference(id, object)
        {
            examples.push(identity::describe(&object));
        }
    }
    if !examples.is_empty() {
        let names = first_few(examples);
        cx.effects.push(Effect::Warn(format!(
            "these carry the marks of a Composition that this cluster does not have, and stay: {names}"
        )));
    }
}
