//! Judges by the API server's audit log what must never have happened, not even for a moment.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::io::{BufRead, BufReader};

use jiff::Timestamp;
use rondo_devcluster::ControlPlane;
use rondo_plan::identity::{text, version_number};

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
}

#[derive(Debug)]
struct Synthesis {
    uuid: String,
    /// The resourceVersion of its input.
    input: u64,
}

struct Deletion {
    namespace: String,
    name: String,
    uid: String,
    ended: Timestamp,
}

#[derive(Default)]
pub struct Audit {
    /// By namespace and name.
    histories: BTreeMap<(String, String), Vec<Version>>,
    /// The names that each version of an input asks for.
    inputs: HashMap<u64, HashSet<String>>,
    /// The last resourceVersion of each object, by UID.
    last_written: HashMap<String, u64>,
    deletions: Vec<Deletion>,
    violations: Vec<String>,
    commits: usize,
    /// When Rondo last tried to write anything but its Lease.
    pub last_write: Timestamp,
}

impl Audit {
    /// Reads the log, and panics at what is forbidden. A killed API server leaves `gaps`: writes that it did not log.
    pub fn check(plane: &ControlPlane, gaps: bool) -> Self {
        let mut audit = Self::default();
        let lines = BufReader::new(std::fs::File::open(plane.audit_log().unwrap()).unwrap()).lines();
        let reads = ["get", "list", "watch"].map(|verb| format!("\"verb\":\"{verb}\""));
        let writes = lines.map(Result::unwrap).filter(|line| !reads.iter().any(|read| line.contains(read)));
        writes.filter_map(|line| serde_json::from_str(&line).ok()).for_each(|event| audit.take(&event));
        audit.check_commits(gaps);
        audit.check_deletions();
        assert!(audit.violations.is_empty(), "the audit log shows that\n{}", audit.violations.join("\n"));
        assert!(audit.commits > 0 && !audit.deletions.is_empty(), "the audit log shows nothing to judge");
        audit
    }

    pub fn summary(&self) -> String {
        format!("{} commits and {} deletions judged", self.commits, self.deletions.len())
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
        let Some(after) = event.get("responseObject") else { return };
        if event["responseStatus"]["code"].as_u64() >= Some(300) || field("/requestURI").contains("dryRun") {
            return;
        }
        let number = version_number(text(after, "/metadata/resourceVersion"));
        if resource == "compositions" {
            let synthesis = |which: &str| Synthesis {
                uuid: text(&after["status"][which], "/uuid").into(),
                input: version_number(text(&after["status"][which], "/inputRevisions/0/resourceVersion")),
            };
            let version = Version {
                number,
                uid: after.uid(),
                earliest: field("/requestReceivedTimestamp").parse().unwrap(),
                commits: !field("/requestObject/status/currentSynthesis/uuid").is_empty(),
                deleting: after.terminating(),
                ready: after["status"]["currentSynthesis"].get("ready").is_some(),
                in_flight: synthesis("inFlightSynthesis"),
                current: synthesis("currentSynthesis"),
            };
            self.histories.entry((namespace.into(), name.into())).or_default().extend((number > 0).then_some(version));
        } else if rondo && tenants::foreign(name) {
            self.violations.push(format!("{namespace}/{name} is not Rondo's, and got a {verb} at {ended}"));
        } else if verb == "delete" {
            let uid = text(after, "/details/uid").into();
            self.deletions.extend(rondo.then(|| Deletion {
                namespace: namespace.into(),
                name: name.into(),
                uid,
                ended,
            }));
        } else if name.ends_with(".in") {
            self.inputs.insert(number, tenants::wanted(after).iter().map(|one| one.name().into()).collect());
        } else {
            let last = self.last_written.entry(after.uid()).or_default();
            *last = number.max(*last);
        }
    }

    /// Only the synthesis in flight commits, and never with an older input than it or its forerunner had seen.
    fn check_commits(&mut self, gaps: bool) {
        for ((namespace, name), history) in &mut self.histories {
            history.sort_by_key(|version| (version.number, version.earliest));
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

    /// An object may be deleted only if, at some moment since it was last written, its Composition did not want it.
    fn check_deletions(&mut self) {
        for Deletion { namespace, name, uid, ended } in &self.deletions {
            let tenant = name.split('.').next().unwrap();
            let history = self.histories.get(&(namespace.clone(), tenant.into())).map_or(&[][..], Vec::as_slice);
            let past = &history[..history.iter().rposition(|version| version.earliest < *ended).map_or(0, |at| at + 1)];
            let written = self.last_written.get(uid).copied().unwrap_or_default();
            let since = &past[past.iter().rposition(|version| version.number < written).unwrap_or(0)..];
            let wants = |version: &Version| {
                !version.deleting && self.inputs.get(&version.current.input).is_some_and(|names| names.contains(name))
            };
            // The tenant that a shared object is named after always wants it, and has said so once it is ready.
            let forbidden = match name.ends_with(".shared") {
                true => past.iter().any(|version| version.ready),
                false => !since.is_empty() && since.iter().all(wants),
            };
            if forbidden {
                self.violations.push(format!("{namespace}/{name} was wanted, and was deleted at {ended}"));
            }
        }
    }
}
