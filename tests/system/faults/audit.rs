//! Judges by the API server's audit log what must never have happened, not even for a moment.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::io::{BufRead, BufReader};
use std::path::Path;

use jiff::Timestamp;
use rondo_api::keys;
use rondo_devcluster::ControlPlane;
use rondo_manifest::marks;
use rondo_objects::identity::{text, version_number};

use super::tenants;
use crate::support::*;

/// A Composition as one write left it.
struct Version {
    number: u64,
    uid: String,
    /// It cannot have been so before this.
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

#[derive(Debug)]
struct Synthesis {
    uuid: String,
    /// The resourceVersion of its input.
    input: u64,
    /// Its revision, if a rollout chose that.
    revision: Option<i64>,
}

struct Deletion {
    is_data: bool,
    namespace: String,
    name: String,
    /// The resourceVersion that it was made conditional on.
    version: u64,
    ended: Timestamp,
}

#[derive(Default)]
pub struct Audit {
    /// By namespace and name.
    histories: BTreeMap<(String, String), Vec<Version>>,
    /// What each version of an input asks for.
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
        audit.check_deletions();
        audit.check_data();
        audit.check_held_writes();
        audit.check_turns();
        assert!(audit.violations.is_empty(), "the audit log shows that\n{}", audit.violations.join("\n"));
        assert!(audit.commits > 0 && !audit.deletions.is_empty(), "the audit log shows nothing to judge");
        audit
    }

    pub fn read(log: &Path) -> Self {
        let mut audit = Self::default();
        let lines = BufReader::new(std::fs::File::open(log).unwrap()).lines();
        let reads = ["get", "list", "watch"].map(|verb| format!("\"verb\":\"{verb}\""));
        let writes = lines.map(Result::unwrap).filter(|line| !reads.iter().any(|read| line.contains(read)));
        writes.filter_map(|line| serde_json::from_str(&line).ok()).for_each(|event| audit.take(&event));
        audit
            .histories
            .values_mut()
            .for_each(|history| history.sort_by_key(|version| (version.number, version.earliest)));
        audit
    }

    /// Whether an object was created when its Composition no longer wanted it, and has not been wanted since.
    pub fn created_late(&self, live: &Value) -> bool {
        let created = self.created.get(&live.uid()).copied().unwrap_or(live.version());
        let versions = since(self.history(text(live, "/metadata/namespace"), live.name()), created);
        let unwanted = |version: &Version| {
            version.deleting
                || version.current.uuid.is_empty()
                || self.asked(version).is_some_and(|all| !names(all, live.name()))
        };
        !versions.is_empty() && versions.iter().all(unwanted)
    }

    /// The history of the Composition that an object is named after.
    fn history(&self, namespace: &str, object: &str) -> &[Version] {
        let tenant = object.split('.').next().unwrap();
        self.histories.get(&(namespace.into(), tenant.into())).map_or(&[], Vec::as_slice)
    }

    fn asked(&self, version: &Version) -> Option<&[Value]> {
        self.inputs.get(&version.current.input).map(Vec::as_slice)
    }

    pub fn summary(&self) -> String {
        let (deletions, approved) = (self.deletions.len(), self.approved_deletions);
        format!(
            "{} commits, {deletions} deletions ({approved} of approved data) and {} turns judged",
            self.commits, self.turns
        )
    }

    fn take(&mut self, event: &Value) {
        let field = |pointer: &str| text(event, pointer);
        let (resource, namespace, name) =
            (field("/objectRef/resource"), field("/objectRef/namespace"), field("/objectRef/name"));
        let (rondo, verb) = (field("/impersonatedUser/username").starts_with("rondo-"), field("/verb"));
        let ended = field("/stageTimestamp").parse().unwrap();
        if rondo && resource != "leases" {
            self.last_write = self.last_write.max(ended);
        }
        if event["responseStatus"]["code"].as_u64() >= Some(300) || field("/requestURI").contains("dryRun") {
            return;
        }
        let Some(after) = event.get("responseObject") else {
            if rondo && verb.starts_with("delete") && resource != "resourceslices" {
                self.violations
                    .push(format!("{resource} {namespace}/{name} was deleted at {ended}, and the log has no more"));
            }
            return;
        };
        let number = version_number(text(after, "/metadata/resourceVersion"));
        if resource == "compositions" {
            let synthesis = |which: &str| Synthesis {
                uuid: text(&after["status"][which], "/uuid").into(),
                input: version_number(text(&after["status"][which], "/inputRevisions/0/resourceVersion")),
                revision: after["status"][which]["revision"]
                    .as_i64()
                    .filter(|_| after["status"][which]["pinned"] == true),
            };
            let history = self.histories.entry((namespace.into(), name.into())).or_default();
            let version = Version {
                // One that had no finalizer yet is gone at once, and the answer has no version.
                number: if number > 0 { number } else { history.iter().map(|old| old.number).max().unwrap_or(0) },
                uid: after.uid(),
                earliest: field("/requestReceivedTimestamp").parse().unwrap(),
                commits: !field("/requestObject/status/currentSynthesis/uuid").is_empty(),
                deleting: after.terminating() || verb == "delete",
                ready: after["status"]["currentSynthesis"].get("ready").is_some(),
                in_flight: synthesis("inFlightSynthesis"),
                current: synthesis("currentSynthesis"),
                approves: approved(&event["requestObject"], after),
            };
            history.push(version);
        } else if rondo && tenants::foreign(name) {
            self.violations.push(format!("{namespace}/{name} is not Rondo's, and got a {verb} at {ended}"));
        } else if name.strip_suffix(".bad").is_some_and(|tenant| tenant != tenants::CANARY) {
            self.violations.push(format!("a bad revision got past the canary, and made {name} at {ended}"));
        } else if verb == "delete" {
            let version = version_number(field("/requestObject/preconditions/resourceVersion"));
            self.deletions.extend(rondo.then(|| Deletion {
                is_data: resource == "persistentvolumeclaims",
                namespace: namespace.into(),
                name: name.into(),
                version,
                ended,
            }));
        } else if name.ends_with(".in") {
            self.inputs.insert(number, tenants::wanted(after));
        } else {
            self.created.extend((event["responseStatus"]["code"] == 201).then(|| (after.uid(), number)));
            self.held_writes.extend((rondo && tenants::behind_gate(name)).then(|| after.clone()));
        }
    }

    /// Only the synthesis in flight commits, and never with an older input than it or its forerunner had seen.
    fn check_commits(&mut self, gaps: bool) {
        for ((namespace, name), history) in &mut self.histories {
            for index in 1..history.len() {
                let (before, after) = (&history[index - 1], &history[index]);
                if before.uid != after.uid || before.current.uuid == after.current.uuid {
                    continue;
                }
                self.commits += 1;
                let known = |old: &Version| [&old.in_flight.uuid, &old.current.uuid].contains(&&after.current.uuid);
                let in_order = match before.in_flight.uuid == after.current.uuid {
                    true => after.current.input >= before.in_flight.input,
                    false => gaps && !history[..index].iter().any(known),
                };
                if !in_order || after.current.input < before.current.input {
                    self.violations.push(format!(
                        "{namespace}/{name} committed {:?} out of order at {}: {:?} was in flight and {:?} current",
                        after.current, after.earliest, before.in_flight, before.current
                    ));
                }
                if !after.commits {
                    history[index].earliest = history[index - 1].earliest;
                }
            }
        }
    }

    /// Each delete needs proof: at some moment since the object was last written, its Composition was being deleted, or
    /// did not want it and had nothing held back that could still need it.
    fn check_deletions(&mut self) {
        let allowed = |Deletion { namespace, name, version, ended, .. }: &Deletion| {
            let history = self.history(namespace, name);
            let past = &history[..history.iter().rposition(|version| version.earliest < *ended).map_or(0, |at| at + 1)];
            let drops =
                |all: &[Value]| !names(all, name) && (!tenants::gated(all) || tenants::pruned_before_gate(name));
            let allows = |version: &Version| version.deleting || self.asked(version).is_some_and(drops);
            match name.ends_with(".shared") {
                _ if *version == 0 => false,
                // The tenant that it is named after always wants it, and has said so once it is ready.
                true => !past.iter().any(|version| version.ready),
                false => since(past, *version).iter().any(allows),
            }
        };
        let say = |Deletion { namespace, name, ended, .. }: &Deletion| {
            format!("{namespace}/{name} was deleted at {ended}, and nothing shows that it could go")
        };
        let violations: Vec<_> = self.deletions.iter().filter(|deletion| !allowed(deletion)).map(say).collect();
        self.violations.extend(violations);
    }

    /// A claim goes only while its Composition is being deleted, or in a synthesis in which somebody has approved that.
    fn check_data(&mut self) {
        let (mut approved, mut violations) = (0, Vec::new());
        for Deletion { namespace, name, version, ended, .. } in self.deletions.iter().filter(|one| one.is_data) {
            let history = self.history(namespace, name);
            let past = &history[..history.iter().rposition(|version| version.earliest < *ended).map_or(0, |at| at + 1)];
            let since_last_write = since(past, *version);
            let claim = format!("PersistentVolumeClaim {namespace}/{name}");
            let is_approved = |approval: &Version| {
                approval.approves.contains(&claim)
                    && since_last_write.iter().any(|later| later.current.uuid == approval.current.uuid)
            };
            if past.iter().any(is_approved) {
                approved += 1;
            } else if !since_last_write.iter().any(|version| version.deleting) {
                violations.push(format!("{claim} was deleted at {ended}, and nobody had said so"));
            }
        }
        self.approved_deletions = approved;
        self.violations.extend(violations);
    }

    /// No revision but the first is dispatched for a tenant before the canary has been ready with it.
    fn check_turns(&mut self) {
        for ((namespace, name), history) in self.histories.iter().filter(|((_, name), _)| name != tenants::CANARY) {
            let mut seen = HashSet::from([None, Some(1)]);
            for version in history.iter().filter(|version| seen.insert(version.in_flight.revision)) {
                let proves = |canary: &Version| {
                    canary.number < version.number
                        && canary.ready
                        && canary.current.revision == version.in_flight.revision
                };
                self.turns += 1;
                if !self.histories[&(namespace.clone(), tenants::CANARY.into())].iter().any(proves) {
                    self.violations
                        .push(format!("{name} got {:?} before its turn, at {}", version.in_flight, version.earliest));
                }
            }
        }
    }

    /// What is behind a gate never gets a value that only inputs with a shut gate have asked for.
    fn check_held_writes(&mut self) {
        let open = self.inputs.values().filter(|all| !tenants::gated(all)).flatten();
        let allowed: HashSet<_> = open.map(|object| (object.name(), text(object, "/data/k"))).collect();
        for written in self.held_writes.iter().filter(|one| !allowed.contains(&(one.name(), text(one, "/data/k")))) {
            self.violations.push(format!("{} got {} from behind a shut gate", written.name(), written["data"]));
        }
    }
}

/// The held objects whose ids a request to change a Composition approves.
fn approved(request: &Value, composition: &Value) -> Vec<String> {
    let ids = Vec::from_iter(marks::annotation(request, keys::APPROVE_DELETION).split(','));
    let held = composition["status"]["heldDeletions"].as_array().into_iter().flatten();
    held.filter(|one| ids.contains(&text(one, "/id"))).map(|one| text(one, "/object").into()).collect()
}

fn names(objects: &[Value], name: &str) -> bool {
    objects.iter().any(|object| object.name() == name)
}

/// The version that stood at a resourceVersion, and those after it.
fn since(history: &[Version], number: u64) -> &[Version] {
    &history[history.iter().rposition(|version| version.number < number).unwrap_or(0)..]
}
