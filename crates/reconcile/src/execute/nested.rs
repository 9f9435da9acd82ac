//! Looks into a Composition or instance that is an object of another's output.

use std::cell::RefCell;
use std::collections::HashMap;
use std::rc::Rc;

use rondo_api::messages::ObjectRef;
use rondo_api::{Composition, KindRef};
use rondo_objects::identity::Key;
use rondo_objects::kinds::{self, is_composition};
use rondo_status::summary;
use rondo_store::records;
use rondo_typed::member;
use serde_json::Value;
use tokio::sync::OnceCell;

use crate::execute::Executor;
use crate::gate::Loss;
use crate::pass::Fault;

/// What a pass has found of its new nested objects, by kind.
#[derive(Default)]
pub(crate) struct Successors(RefCell<HashMap<KindRef, Rc<OnceCell<Option<ObjectRef>>>>>);

impl Executor<'_> {
    /// The data that deleting a Composition or an instance would lose.
    pub(crate) async fn losses_of_nested(&self, object: &ObjectRef, live: &Value) -> Result<Vec<Loss>, Fault> {
        let itself = || vec![Loss::of(object, live)];
        let is_served_here = self.task.owner.home.is_empty();
        let Some(nested) = self.composition_behind(object).await? else { return Ok(Vec::new()) };
        if is_served_here {
            return Ok(self.record.losses_with(&nested).await?.unwrap_or_else(itself));
        }
        // Another installation serves it, with targets and rights of its own.
        let may_hold_data = nested.status.target.kinds.iter().any(kinds::may_hold_data);
        let is_unknown = nested.status.target.kinds.is_empty() && nested.status.current_synthesis.is_some();
        Ok(if may_hold_data || is_unknown { itself() } else { Vec::new() })
    }

    /// A nested Composition, or the Composition of a nested instance.
    async fn composition_behind(&self, object: &ObjectRef) -> Result<Option<Composition>, Fault> {
        let key = Key::new(&object.namespace, &object.name);
        let key = if is_composition(&object.kind) { key } else { member::key(&object.kind.kind, &key) };
        Ok(records::get(self.cluster, &key).await?)
    }

    /// A new nested Composition, or a new instance of this kind, that has yet to lay claim to its objects.
    pub(crate) async fn awaited_successor(&self, kind: &KindRef) -> Result<Option<ObjectRef>, Fault> {
        let cell = self.awaited_successors.0.borrow_mut().entry(kind.clone()).or_default().clone();
        let search = async || {
            for entry in self.entries.iter().filter(|entry| entry.wanted()) {
                let object = &entry.stored.object;
                let is_nested = is_composition(&object.kind) || object.kind.kind == kind.kind;
                if is_nested
                    && entry.stored.is_new_in(self.task.synthesis)
                    && !self.composition_behind(object).await?.is_some_and(|found| summary::has_come_to_rest(&found))
                {
                    return Ok(Some(object.clone()));
                }
            }
            Ok::<_, Fault>(None)
        };
        cell.get_or_try_init(search).await.cloned()
    }
}
