//! The health of a Composition's objects after a pass. Readiness lasts once it is reached, and this does not.

use rondo_api::{KindRef, Severity};
use rondo_manifest::policy::Modes;
use rondo_manifest::readiness::{self, Verdict, health};
use rondo_objects::identity::{describe, digest, text};
use rondo_objects::kinds;
use rondo_objects::words::shorten;
use rondo_slices::entry::{self, Entry};
use rondo_slices::mask::Mask;
use rondo_slices::messages;
use rondo_status::health::Finding;
use serde_json::Value;

use super::{Report, Task};

const MESSAGE: usize = 400;

/// Whether an object of this kind can be unhealthy.
fn has_health(kind: &KindRef) -> bool {
    const BUILT_IN: [&str; 8] = [
        "CustomResourceDefinition",
        "DaemonSet",
        "Deployment",
        "Job",
        "PersistentVolumeClaim",
        "Pod",
        "ReplicaSet",
        "StatefulSet",
    ];
    kinds::is_custom(kind) || BUILT_IN.contains(&kind.kind.as_str())
}

/// Whether an entry's live object can tell more than its readiness has.
pub fn is_telling(entry: &Entry, composition: &Value) -> bool {
    let state = &entry.stored.state;
    entry.wanted()
        && state.reconciled
        // A Job that its TTL has removed, or what is left as somebody deleted it.
        && !state.live.as_ref().is_some_and(|live| live.gone)
        && (has_health(&entry.stored.object.kind) || !entry.rules.checks.is_empty())
        && Modes::parse(&entry.stored.head.get(), composition).is_ok_and(|modes| !modes.hands_off())
}

impl Report {
    /// The entries whose live objects have to be read. Behind a hub none can be.
    pub fn to_check(&self, task: &Task) -> Vec<usize> {
        let direct = (0..self.entries.len()).filter(|_| task.managed_cluster.is_none());
        direct.filter(|index| self.is_own(*index) && is_telling(&self.entries[*index], task.composition)).collect()
    }

    /// What the states and the objects that were read amount to. One that does not exist is null.
    pub fn health(&self, task: &Task, read: &[(usize, Result<Value, String>)]) -> Finding {
        let (mut troubles, mut generations) = (Vec::new(), String::new());
        let has_secrets = messages::has_secrets(&self.entries);
        for (index, live) in read {
            let verdict = live.as_ref().map(|live| judge(&self.entries[*index], live, task.composition, has_secrets));
            live.iter().for_each(|live| {
                generations += &format!("{} {},", text(live, "/metadata/uid"), live["metadata"]["generation"])
            });
            match verdict {
                Ok(Verdict::Ready(_)) => {}
                Ok(Verdict::Waiting(why)) => troubles.push((false, true, *index, why)),
                Ok(Verdict::Failed(why)) => troubles.push((true, true, *index, why)),
                Err(why) => troubles.push((false, false, *index, format!("it cannot be read: {why}"))),
            }
        }
        for (index, Entry { stored, .. }) in self.entries.iter().enumerate().filter(|(index, _)| self.is_own(*index)) {
            let state = &stored.state;
            match self.faults[index].as_ref().filter(|_| !state.reconciled) {
                // Data that waits for a person is no fault of any revision.
                Some(_) if self.undecided.contains(&index) => {}
                Some(fault) => {
                    troubles.push((fault.severity == Severity::Stalled, false, index, fault.message.clone()))
                }
                None if stored.deleted || state.reconciled && state.ready.is_some() => {}
                None if state.waiting.is_empty() => {
                    troubles.push((false, false, index, "it has yet to be applied".into()))
                }
                None => troubles.push((
                    state.live.as_ref().is_some_and(|live| live.failed),
                    false,
                    index,
                    state.waiting.clone(),
                )),
            }
        }
        let generations = digest(&[&generations], 12);
        let shown = troubles.iter().any(|(_, shown, ..)| *shown);
        let Some((failed, _, index, why)) = troubles.into_iter().min_by_key(|(failed, shown, ..)| (!failed, !shown))
        else {
            return Finding { generations, ..Finding::default() };
        };
        let mut mask = Mask::default();
        entry::learn_secrets(&mut mask, &self.entries);
        let trouble = shorten(&mask.hide(&format!("{}: {why}", describe(&self.entries[index].stored.object))), MESSAGE);
        Finding { trouble, failed, shown, generations }
    }
}

/// By the object's readiness checks, and then by the rules of kstatus. One that does not exist is null.
pub fn judge(entry: &Entry, live: &Value, composition: &Value, has_secrets: bool) -> Verdict {
    let generation = live["metadata"]["generation"].as_i64();
    let mut conditions = live["status"]["conditions"].as_array().into_iter().flatten();
    let is_old = |condition: &Value| {
        condition["observedGeneration"].as_i64().is_some_and(|observed| Some(observed) < generation)
    };
    let verdict = match readiness::judge(&entry.rules.checks, live, composition) {
        _ if live.is_null() => Verdict::Waiting("it does not exist".into()),
        waiting @ Verdict::Waiting(_) => health::failure(live).map_or(waiting, Verdict::Failed),
        // If a pod needs it, that pod's health tells.
        _ if health::unused_claim_class(live).is_some() => Verdict::Ready(None),
        _ if conditions.any(|condition| condition["type"] == "Ready" && is_old(condition)) => {
            Verdict::Waiting("its controller has yet to see its change".into())
        }
        _ => health::judge(live),
    };
    messages::screened(verdict, live, has_secrets)
}
