//! The controllers of Kubernetes that delete things: the garbage collector, and those of Namespaces and CRDs.

use serde_json::Value;

use crate::object::{Id, drop_empty_fields, finalizers, is_terminating, owners};
use crate::server::Server;

/// Holds a CRD until its resources are gone.
pub(crate) const CRD_FINALIZER: &str = "customresourcecleanup.apiextensions.k8s.io";
/// Holds an object until its dependents no longer name it as their owner.
pub(crate) const ORPHAN_FINALIZER: &str = "orphan";

/// One write that a controller has to make.
enum Chore {
    Delete,
    RemoveOwner { uid: Value },
    RemoveFinalizer(&'static str),
    EraseNamespace,
}

impl Server {
    /// Whether [`Server::run_controller`] would change anything.
    pub fn has_controller_work(&mut self) -> bool {
        self.may_have_chores = self.may_have_chores && self.next_chore().is_some();
        self.may_have_chores
    }

    /// Lets one of Kubernetes' controllers make one write, if any has one to make.
    pub fn run_controller(&mut self) {
        let Some((id, chore)) = self.next_chore() else { return };
        let mut object = Value::clone(&self.objects()[&id]);

        match chore {
            Chore::Delete => return self.begin_deletion(&id, object),
            Chore::EraseNamespace => return self.erase(&id),
            Chore::RemoveOwner { uid } => {
                let others = owners(&object).iter().filter(|owner| owner["uid"] != uid).cloned().collect();
                object["metadata"]["ownerReferences"] = others;
            }
            Chore::RemoveFinalizer(name) => {
                let others = finalizers(&object).iter().filter(|finalizer| *finalizer != name).cloned().collect();
                object["metadata"]["finalizers"] = others;
            }
        }
        drop_empty_fields(&mut object);
        self.store_or_finish_deletion(&id, object);
    }

    fn next_chore(&self) -> Option<(Id, Chore)> {
        self.objects().iter().find_map(|(id, object)| {
            if is_terminating(object) { self.chore_of_deletion(id, object) } else { self.chore_of_garbage(id, object) }
        })
    }

    /// An object whose owners are all gone is garbage.
    fn chore_of_garbage(&self, id: &Id, object: &Value) -> Option<(Id, Chore)> {
        let exists = |owner: &Value| {
            let mut namesakes = self.objects().iter().filter(|(id, _)| owner["name"] == id.name);
            namesakes.any(|(_, other)| other["metadata"]["uid"] == owner["uid"])
        };
        let is_garbage = !owners(object).is_empty() && !owners(object).iter().any(exists);
        is_garbage.then(|| (id.clone(), Chore::Delete))
    }

    fn chore_of_deletion(&self, id: &Id, object: &Value) -> Option<(Id, Chore)> {
        let has_finalizer = |name: &str| finalizers(object).iter().any(|finalizer| finalizer == name);

        if has_finalizer(ORPHAN_FINALIZER) {
            let uid = &object["metadata"]["uid"];
            let is_dependent = |other: &Value| owners(other).iter().any(|owner| owner["uid"] == *uid);
            return Some(match self.objects().iter().find(|(_, other)| is_dependent(other)) {
                Some((dependent, _)) => (dependent.clone(), Chore::RemoveOwner { uid: uid.clone() }),
                None => (id.clone(), Chore::RemoveFinalizer(ORPHAN_FINALIZER)),
            });
        }

        if id.is_namespace() {
            let last = finalizers(object).is_empty().then(|| (id.clone(), Chore::EraseNamespace));
            return self.chore_of_emptying(|other| other.namespace == id.name, last);
        }
        if has_finalizer(CRD_FINALIZER) {
            let spec = &object["spec"];
            let is_defined = |other: &Id| spec["group"] == other.group && spec["names"]["kind"] == other.kind;
            return self.chore_of_emptying(is_defined, Some((id.clone(), Chore::RemoveFinalizer(CRD_FINALIZER))));
        }
        None
    }

    /// Deletes the next object inside of a Namespace or CRD. When all of them are gone, `last` is due.
    fn chore_of_emptying(&self, is_inside: impl Fn(&Id) -> bool, last: Option<(Id, Chore)>) -> Option<(Id, Chore)> {
        let contents: Vec<_> = self.objects().iter().filter(|(id, _)| is_inside(id)).collect();
        if contents.is_empty() {
            return last;
        }
        let (next, _) = contents.into_iter().find(|(_, object)| !is_terminating(object))?;
        Some((next.clone(), Chore::Delete))
    }
}
