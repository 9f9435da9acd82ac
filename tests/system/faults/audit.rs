//! Checks in the API server's audit log that nothing forbidden has happened, not even for a moment.
//!
//! [`Audit::read`] rebuilds from the log every version of each Composition, what each version of an input asked for,
//! and Rondo's writes and deletes. Each `check_` method then holds that record against one guarantee. Objects are named
//! as in [`tenants`], so an object's name tells which Composition it belongs to.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::io::{BufRead, BufReader};
use std::path::Path;

use jiff::Timestamp;
use rondo_api::keys;
use rondo_devcluster::ControlPlane;
use rondo_manifest::marks;
use rondo_objects::identity::{digest, version_number};
use rondo_objects::json::text;

use super::tenants;
use crate::support::*;

/// A Composition as one write left it.
struct Version {
    /// Its resourceVersion.
    number: u64,
    uid: String,
    /// The earliest time at which the Composition can have been in this state.
    earliest: Timestamp,
    /// Whether this write itself named the current synthesis.
    commits: bool,
    deleting: bool,
    ready: bool,
    in_flight: Synthesis,
    current: Synthesis,
    /// The objects that this write approves the deletion of, as the status named them at that moment.
    approves: Vec<String>,
}

impl Version {
    /// What the UUID of a synthesis ends with, if it is dispatched for this version.
    fn digest(&self) -> String {
        digest(&[&self.uid, &self.number.to_string()], 12)
    }

    /// Whether a synthesis is in flight or current in this version.
    fn mentions(&self, uuid: &str) -> bool {
        self.in_flight.uuid == uuid || self.current.uuid == uuid
    }
}

#[derive(Debug)]
struct Synthesis {
    uuid: String,
    /// The resourceVersion of its input.
    input: u64,
    /// Its revision, if a rollout chose that.
    revision: Option<i64>,
}

impl Synthesis {
    /// Reads one synthesis of a Composition's status. An absent one has an empty UUID.
    fn read(status: &Value) -> Self {
        Self {
            uuid: text(status, "/uuid").into(),
            input: version_number(text(status, "/inputRevisions/0/resourceVersion")),
            revision: if status["pinned"] == true { status["revision"].as_i64() } else { None },
        }
    }
}

/// A delete of Rondo's that succeeded.
struct Deletion {
    is_data: bool,
    namespace: String,
    name: String,
    /// The resourceVersion in its precondition, or 0 if it had none.
    version: u64,
    ended: Timestamp,
}

/// What the audit log shows, and what in it breaks a guarantee.
#[derive(Default)]
pub struct Audit {
    /// The versions of each Composition, oldest first, by namespace and name.
    histories: BTreeMap<(String, String), Vec<Version>>,
    /// The objects that each version of an input asks for, by its resourceVersion.
    inputs: HashMap<u64, Vec<Value>>,
    /// The resourceVersion with which each object was created, by UID.
    created: HashMap<String, u64>,
    /// The objects behind a gate, as Rondo wrote them.
    held_writes: Vec<Value>,
    deletions: Vec<Deletion>,
    violations: Vec<String>,
    commits: usize,
    /// How often a tenant has got a revision after the canary.
    pub turns: usize,
    /// How many claims have been deleted because somebody approved that.
    pub approved_deletions: usize,
    /// When Rondo last tried to write anything but its Lease.
    pub last_write: Timestamp,
}

impl Audit {
    /// Reads the log, and panics at what is forbidden. A killed API server leaves `gaps`: writes that it did not log.
    pub fn check(plane: &ControlPlane, gaps: bool) -> Self {
        let mut audit = Self::read(plane.audit_log().unwrap());
        audit.check_commits(gaps);
        audit.backdate_unlogged_commits();
        audit.check_deletions();
        audit.check_data();
        audit.check_held_writes();
        audit.check_turns();
        assert!(audit.violations.is_empty(), "the audit log shows that\n{}", audit.violations.join("\n"));
        assert!(audit.commits > 0 && !audit.deletions.is_empty(), "the audit log shows nothing to judge");
        audit
    }

    /// Reads the log without checking any guarantee.
    pub fn read(log: &Path) -> Self {
        let mut audit = Self::default();
        let read_verbs = ["get", "list", "watch"].map(|verb| format!("\"verb\":\"{verb}\""));
        for line in BufReader::new(std::fs::File::open(log).unwrap()).lines() {
            let line = line.unwrap();
            // Most lines are reads, and searching a line is much faster than parsing it.
            if read_verbs.iter().any(|verb| line.contains(verb)) {
                continue;
            }
            // A line may be cut short, by a kill or because it is still being written.
            if let Ok(event) = serde_json::from_str(&line) {
                audit.record(&event);
            }
        }
        for history in audit.histories.values_mut() {
            history.sort_by_key(|version| (version.number, version.earliest));
        }
        audit
    }

    /// Whether an object was created when its Composition no longer wanted it, and has not been wanted since.
    pub fn created_late(&self, live: &Value) -> bool {
        let created = self.created.get(&live.uid()).copied().unwrap_or(live.version());
        let versions = since(self.history(text(live, "/metadata/namespace"), live.name()), created);
        let unwanted = |version: &Version| {
            version.deleting
                || version.current.uuid.is_empty()
                || self.wanted_by(version).is_some_and(|wanted| !includes(wanted, live.name()))
        };
        !versions.is_empty() && versions.iter().all(unwanted)
    }

    /// The history of the Composition that an object is named after.
    fn history(&self, namespace: &str, object: &str) -> &[Version] {
        let tenant = object.split('.').next().unwrap();
        self.histories.get(&(namespace.into(), tenant.into())).map_or(&[], Vec::as_slice)
    }

    /// The versions that the Composition of a deleted object can have had by the time of the delete.
    fn history_until(&self, deletion: &Deletion) -> &[Version] {
        let history = self.history(&deletion.namespace, &deletion.name);
        match history.iter().rposition(|version| version.earliest < deletion.ended) {
            Some(last) => &history[..=last],
            None => &[],
        }
    }

    /// The objects that a version's current synthesis was asked for, if the log has its input.
    fn wanted_by(&self, version: &Version) -> Option<&[Value]> {
        self.inputs.get(&version.current.input).map(Vec::as_slice)
    }

    pub fn summary(&self) -> String {
        let deletions = self.deletions.len();
        let approved = self.approved_deletions;
        format!(
            "{} commits, {deletions} deletions ({approved} of approved data) and {} turns judged",
            self.commits, self.turns
        )
    }

    /// Takes in one write from the log.
    fn record(&mut self, event: &Value) {
        let resource = text(event, "/objectRef/resource");
        let namespace = text(event, "/objectRef/namespace");
        let name = text(event, "/objectRef/name");
        let verb = text(event, "/verb");
        let code = event["responseStatus"]["code"].as_u64();
        let by_rondo = text(event, "/impersonatedUser/username").starts_with("rondo-");
        let ended = text(event, "/stageTimestamp").parse().unwrap();

        if by_rondo && resource != "leases" {
            self.last_write = self.last_write.max(ended);
        }
        let failed = code.is_some_and(|code| code >= 300);
        if failed || text(event, "/requestURI").contains("dryRun") {
            return;
        }
        let Some(after) = event.get("responseObject") else {
            // The log has the bodies of every kind that a tenant has, so Rondo has no business deleting another.
            if by_rondo && verb.starts_with("delete") && resource != "resourceslices" {
                self.violations
                    .push(format!("{resource} {namespace}/{name} was deleted at {ended}, and the log has no more"));
            }
            return;
        };

        let number = version_number(text(after, "/metadata/resourceVersion"));
        if resource == "compositions" {
            self.record_composition(event, after, number);
        } else if by_rondo && tenants::is_foreign(name) {
            self.violations.push(format!("{namespace}/{name} is not Rondo's, and got a {verb} at {ended}"));
        } else if name.strip_suffix(".bad").is_some_and(|tenant| tenant != tenants::CANARY) {
            self.violations.push(format!("a bad revision got past the canary, and made {name} at {ended}"));
        } else if verb == "delete" {
            if by_rondo {
                self.deletions.push(Deletion {
                    is_data: resource == "persistentvolumeclaims",
                    namespace: namespace.into(),
                    name: name.into(),
                    version: version_number(text(event, "/requestObject/preconditions/resourceVersion")),
                    ended,
                });
            }
        } else if name.ends_with(".in") {
            self.inputs.insert(number, tenants::wanted(after));
        } else {
            if code == Some(201) {
                self.created.insert(after.uid(), number);
            }
            if by_rondo && tenants::is_behind_gate(name) {
                self.held_writes.push(after.clone());
            }
        }
    }

    fn record_composition(&mut self, event: &Value, after: &Value, number: u64) {
        let key = (text(event, "/objectRef/namespace").into(), text(event, "/objectRef/name").into());
        let history = self.histories.entry(key).or_default();
        // A Composition that had no finalizer yet is deleted at once, and the answer has no resourceVersion.
        let number = if number > 0 { number } else { history.iter().map(|old| old.number).max().unwrap_or(0) };
        let status = &after["status"];
        history.push(Version {
            number,
            uid: after.uid(),
            earliest: text(event, "/requestReceivedTimestamp").parse().unwrap(),
            commits: !text(event, "/requestObject/status/currentSynthesis/uuid").is_empty(),
            deleting: after.terminating() || event["verb"] == "delete",
            ready: status["currentSynthesis"].get("ready").is_some(),
            in_flight: Synthesis::read(&status["inFlightSynthesis"]),
            current: Synthesis::read(&status["currentSynthesis"]),
            approves: approved(&event["requestObject"], after),
        });
    }

    /// Only the synthesis in flight commits, and never with an older input than it had at its dispatch, or than the
    /// synthesis that it replaces.
    fn check_commits(&mut self, gaps: bool) {
        for ((namespace, name), history) in &self.histories {
            for index in 1..history.len() {
                let before = &history[index - 1];
                let after = &history[index];
                if !is_commit(before, after) {
                    continue;
                }
                self.commits += 1;

                let was_dispatched = if before.in_flight.uuid == after.current.uuid {
                    after.current.input >= before.in_flight.input
                } else if before.in_flight.uuid.is_empty() && after.current.uuid.ends_with(&before.digest()) {
                    // The dispatch was not written, and was made for the very version that the commit replaces.
                    true
                } else {
                    // The dispatch may lie in a gap, unless the log shows that the synthesis is an old one.
                    gaps && !history[..index].iter().any(|old| old.mentions(&after.current.uuid))
                };
                if !was_dispatched || after.current.input < before.current.input {
                    self.violations.push(format!(
                        "{namespace}/{name} committed {:?} out of order at {}: {:?} was in flight and {:?} current",
                        after.current, after.earliest, before.in_flight, before.current
                    ));
                }
            }
        }
    }

    /// A new current synthesis that a write shows but did not name was committed in a gap of the log. That may have
    /// been at any time since the version before. The checks of deletions need these times.
    fn backdate_unlogged_commits(&mut self) {
        for history in self.histories.values_mut() {
            for index in 1..history.len() {
                if is_commit(&history[index - 1], &history[index]) && !history[index].commits {
                    history[index].earliest = history[index - 1].earliest;
                }
            }
        }
    }

    /// Each delete needs proof that it was allowed.
    fn check_deletions(&mut self) {
        for deletion in &self.deletions {
            if !self.was_allowed(deletion) {
                let Deletion { namespace, name, ended, .. } = deletion;
                self.violations
                    .push(format!("{namespace}/{name} was deleted at {ended}, and nothing shows that it could go"));
            }
        }
    }

    /// Whether a delete had a precondition, and its Composition let the object go at some moment since the object was
    /// last written.
    fn was_allowed(&self, deletion: &Deletion) -> bool {
        if deletion.version == 0 {
            return false;
        }
        let history = self.history_until(deletion);
        if deletion.name.ends_with(".shared") {
            // The tenant that a shared object is named after always wants it, and has said so once it is ready.
            return !history.iter().any(|version| version.ready);
        }
        since(history, deletion.version).iter().any(|version| self.lets_go(version, &deletion.name))
    }

    /// Whether a Composition is being deleted, or does not want an object and holds nothing back that could need it.
    fn lets_go(&self, version: &Version, object: &str) -> bool {
        if version.deleting {
            return true;
        }
        let Some(wanted) = self.wanted_by(version) else { return false };
        let waits_for_gate = tenants::has_gate(wanted) && !tenants::is_pruned_before_gate(object);
        !includes(wanted, object) && !waits_for_gate
    }

    /// A claim goes only while its Composition is being deleted, or in a synthesis in which somebody has approved that.
    fn check_data(&mut self) {
        for deletion in self.deletions.iter().filter(|deletion| deletion.is_data) {
            let history = self.history_until(deletion);
            let since_last_write = since(history, deletion.version);
            let claim = format!("PersistentVolumeClaim {}/{}", deletion.namespace, deletion.name);
            let is_approval = |version: &Version| {
                version.approves.contains(&claim)
                    && since_last_write.iter().any(|later| later.current.uuid == version.current.uuid)
            };
            if history.iter().any(is_approval) {
                self.approved_deletions += 1;
            } else if !since_last_write.iter().any(|version| version.deleting) {
                self.violations.push(format!("{claim} was deleted at {}, and nobody had said so", deletion.ended));
            }
        }
    }

    /// No revision but the first is dispatched for a tenant before the canary has been ready with it.
    fn check_turns(&mut self) {
        for ((namespace, name), history) in &self.histories {
            if name == tenants::CANARY {
                continue;
            }
            let mut seen = HashSet::from([1]);
            for version in history {
                let Some(revision) = version.in_flight.revision.or(version.current.revision) else { continue };
                if !seen.insert(revision) {
                    continue;
                }
                self.turns += 1;

                let canary_history = &self.histories[&(namespace.clone(), tenants::CANARY.into())];
                let canary_was_ready = canary_history.iter().any(|canary| {
                    canary.number < version.number && canary.ready && canary.current.revision == Some(revision)
                });
                if !canary_was_ready {
                    self.violations
                        .push(format!("{name} got {:?} before its turn, at {}", version.in_flight, version.earliest));
                }
            }
        }
    }

    /// An object behind a gate never gets a value that only inputs with a shut gate have asked for.
    fn check_held_writes(&mut self) {
        let ungated = self.inputs.values().filter(|wanted| !tenants::has_gate(wanted)).flatten();
        let allowed: HashSet<_> = ungated.map(|object| (object.name(), text(object, "/data/k"))).collect();
        for written in &self.held_writes {
            if !allowed.contains(&(written.name(), text(written, "/data/k"))) {
                self.violations.push(format!("{} got {} from behind a shut gate", written.name(), written["data"]));
            }
        }
    }
}

/// Whether a Composition got another current synthesis from one version to the next.
fn is_commit(before: &Version, after: &Version) -> bool {
    before.uid == after.uid && before.current.uuid != after.current.uuid
}

/// The held objects whose ids a request to change a Composition approves.
fn approved(request: &Value, composition: &Value) -> Vec<String> {
    let ids = Vec::from_iter(marks::annotation(request, keys::APPROVE_DELETION).split(','));
    let held = composition["status"]["heldDeletions"].as_array().into_iter().flatten();
    held.filter(|one| ids.contains(&text(one, "/id"))).map(|one| text(one, "/object").into()).collect()
}

fn includes(objects: &[Value], name: &str) -> bool {
    objects.iter().any(|object| object.name() == name)
}

/// The version that stood at a resourceVersion, and those after it.
fn since(history: &[Version], number: u64) -> &[Version] {
    &history[history.iter().rposition(|version| version.number < number).unwrap_or(0)..]
}
