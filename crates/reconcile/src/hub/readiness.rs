//! Whether a delivered object is ready, by what the agent reports.

use rondo_api::keys;
use rondo_manifest::readiness::Check;
use rondo_manifest::{marks, update};
use rondo_objects::health::{self, Verdict, feedback};
use rondo_objects::json::text;
use rondo_slices::messages;
use serde_json::{Value, json};

use super::item::{Item, check_condition};
use super::work::{APPLIED, AVAILABLE, Work, condition};

/// The agent passes the API server's refusals on only as text. These words show one that is permanent.
const PERMANENT_REFUSALS: [&str; 3] = [" is invalid", "is forbidden", "denied the request"];

/// What an object needs in order to be ready, besides being applied and available.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum ReadyWhen<'a> {
    /// Nothing more.
    Available,
    /// The object is healthy by the rules of kstatus.
    Healthy,
    /// All of these readiness checks pass.
    ChecksPass(&'a [Check]),
}

impl<'a> ReadyWhen<'a> {
    /// An object's own checks take the place of `rondo.dev/health: auto`.
    pub fn of(checks: &'a [Check], auto_health: bool) -> Self {
        if !checks.is_empty() {
            Self::ChecksPass(checks)
        } else if auto_health {
            Self::Healthy
        } else {
            Self::Available
        }
    }
}

/// What earlier reconciles of the same synthesis found.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Earlier {
    /// The object has been ready, and now need only stay applied and available.
    Ready,
    /// The object has not been ready yet.
    NotReady,
}

/// The readiness of an item of a work.
pub fn item_readiness(work: &Work, item: &Item, ready_when: ReadyWhen, earlier: Earlier) -> Verdict {
    let report = work.report(&item.identity()).unwrap_or(&Value::Null);
    let delivered = Delivered { work, item, report, ready_when };

    for name in [APPLIED, AVAILABLE] {
        if let Some(readiness) = delivered.unless_condition_holds(name, earlier) {
            return readiness;
        }
    }
    if let Some(degraded) = work.current_condition("Degraded")
        && degraded["status"] == "True"
    {
        return Verdict::Waiting(format!("ManifestWork {} is Degraded: {}", work.name(), text(degraded, "/message")));
    }

    if earlier == Earlier::Ready {
        return Verdict::Ready(None);
    }
    match ready_when {
        ReadyWhen::Available => Verdict::Ready(None),
        ReadyWhen::Healthy => delivered.by_health(),
        ReadyWhen::ChecksPass(checks) => delivered.by_checks(checks),
    }
}

/// An item with the agent's report of it.
struct Delivered<'a> {
    work: &'a Work,
    item: &'a Item,
    /// Null until the agent has reported the object.
    report: &'a Value,
    ready_when: ReadyWhen<'a>,
}

impl Delivered<'_> {
    /// The object's readiness, unless the condition `Applied` or `Available` is true of it.
    fn unless_condition_holds(&self, name: &str, earlier: Earlier) -> Option<Verdict> {
        let work_name = self.work.name();
        let Some(of_work) = self.work.current_condition(name) else {
            return Some(match earlier {
                // What was ready stays so while the agent catches up with the work's other objects.
                Earlier::Ready => Verdict::Ready(None),
                Earlier::NotReady => {
                    Verdict::Waiting(format!("the agent has yet to report ManifestWork {work_name} as {name}"))
                }
            });
        };

        // The work's condition stands in for a missing one of the object. But a work that is available proves nothing
        // about an object that the agent has not looked for yet.
        let of_object = condition(self.report, name);
        let reported = if of_object.is_object() {
            of_object
        } else if name == AVAILABLE && of_work["status"] == "True" {
            return Some(Verdict::Waiting(format!("the agent has yet to find it for ManifestWork {work_name}")));
        } else {
            of_work
        };

        let status = text(reported, "/status");
        if status == "True" {
            return None;
        }
        if name == AVAILABLE && status == "False" && self.is_job_that_has_run() {
            return Some(self.of_expired_job());
        }
        let why = format!("it is not {name} in ManifestWork {work_name}: {}", text(reported, "/message"));
        let is_permanent = name == APPLIED && PERMANENT_REFUSALS.iter().any(|words| why.contains(words));
        Some(if is_permanent { Verdict::Failed(why) } else { Verdict::Waiting(why) })
    }

    /// A Job with a TTL is made read-only once the agent has applied it.
    fn is_job_that_has_run(&self) -> bool {
        update::expires(&self.item.manifest) && self.item.is_read_only()
    }

    /// A Job that its TTL has removed is ready, unless it was last seen to have failed and its health matters.
    fn of_expired_job(&self) -> Verdict {
        if self.ready_when != ReadyWhen::Available
            && let Some(view) = feedback::view(&self.item.manifest, self.report)
            && let Some(why) = health::failure(&view)
        {
            return Verdict::Failed(why);
        }
        Verdict::Ready(None)
    }

    fn by_health(&self) -> Verdict {
        let Some(view) = current_view(self.work, self.item) else { return self.awaiting_status() };
        if is_unused_claim(&view) { Verdict::Ready(None) } else { health::evaluate(&view) }
    }

    fn by_checks(&self, checks: &[Check]) -> Verdict {
        if !self.item.config["conditionRules"].is_array() {
            return Verdict::Failed("the hub is too old for readiness checks, which need conditionRules".into());
        }
        let Some(view) = current_view(self.work, self.item) else { return self.awaiting_status() };

        for (index, check) in checks.iter().enumerate() {
            if let Some(why) = self.why_unmet(index, check) {
                return match health::failure(&view) {
                    Some(failure) => Verdict::Failed(failure),
                    None => Verdict::Waiting(why),
                };
            }
        }
        Verdict::Ready(None)
    }

    fn why_unmet(&self, index: usize, check: &Check) -> Option<String> {
        let name = &check.name;
        let reported = condition(self.report, &check_condition(index));
        if reported["observedGeneration"] != self.work.live["metadata"]["generation"] {
            return Some(format!("the agent has yet to report the check {name}"));
        }
        if reported["status"] == "True" {
            return None;
        }
        if reported["reason"] == "ConditionRuleEvaluated" {
            return Some(format!("the check {name} is false"));
        }
        Some(format!("the agent cannot evaluate the check {name}: {:.200}", text(reported, "/message")))
    }

    fn awaiting_status(&self) -> Verdict {
        Verdict::Waiting(format!("the agent has yet to report its status in ManifestWork {}", self.work.name()))
    }
}

/// What the agent reports of the live object, unless the hash mark shows that to be of an earlier manifest.
pub fn current_view(work: &Work, item: &Item) -> Option<Value> {
    let view = feedback::view(&item.manifest, work.report(&item.identity())?)?;
    let mark = marks::annotation(&item.manifest, keys::HASH);
    (mark.is_empty() || marks::annotation(&view, keys::HASH) == mark).then_some(view)
}

/// Whether a claim waits for its first pod. Its StorageClass cannot be seen from the hub, but a claim that binds at
/// once gets a provisioner's name as soon as it exists.
fn is_unused_claim(view: &Value) -> bool {
    health::unused_claim_class(view).is_some() && marks::annotation(view, health::PROVISIONER).is_empty()
}

/// An item's readiness without the message of its controller, where that may hold a secret value.
pub fn screened(readiness: Verdict, work: &Work, item: &Item, has_secrets: bool) -> Verdict {
    if matches!(readiness, Verdict::Ready(_)) {
        return readiness;
    }
    let view = work.report(&item.identity()).and_then(|report| feedback::view(&item.manifest, report));
    let seen = json!({"spec": item.manifest["spec"], "status": view.unwrap_or_default()["status"]});
    messages::screened(readiness, &seen, has_secrets)
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The readiness of the only object of a work in generation 2. The agent has reported on the generation `observed`,
    /// and `refusal` is its message if it could not apply the object.
    fn readiness(observed: i64, refusal: Option<&str>, ready_when: ReadyWhen, earlier: Earlier) -> &'static str {
        let status = if refusal.is_some() { "False" } else { "True" };
        let conditions = [APPLIED, AVAILABLE]
            .map(|name| json!({"type": name, "status": status, "message": refusal, "observedGeneration": observed}));
        let report =
            json!({"resourceMeta": {"kind": "Pod", "resource": "pods", "name": "a"}, "conditions": conditions});
        let live = json!({
            "metadata": {"generation": 2},
            "spec": {"workload": {"manifests": [{"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "a"}}]}},
            "status": {"conditions": conditions, "resourceStatus": {"manifests": [report]}},
        });
        let work = Work::new(0, live);
        match item_readiness(&work, &work.items()[0], ready_when, earlier) {
            Verdict::Ready(_) => "ready",
            Verdict::Waiting(_) => "waiting",
            Verdict::Failed(_) => "failed",
        }
    }

    #[test]
    fn an_object_is_ready_by_the_report_of_the_present_generation() {
        for (observed, refusal, ready_when, earlier, expected) in [
            (2, None, ReadyWhen::Available, Earlier::NotReady, "ready"),
            (1, None, ReadyWhen::Available, Earlier::NotReady, "waiting"),
            (1, None, ReadyWhen::Available, Earlier::Ready, "ready"),
            (2, None, ReadyWhen::Healthy, Earlier::NotReady, "waiting"),
            (2, None, ReadyWhen::Healthy, Earlier::Ready, "ready"),
            (2, Some("timed out"), ReadyWhen::Available, Earlier::Ready, "waiting"),
            (2, Some("Pod a is invalid"), ReadyWhen::Available, Earlier::Ready, "failed"),
        ] {
            let found = readiness(observed, refusal, ready_when, earlier);
            assert_eq!(found, expected, "{observed} {refusal:?} {ready_when:?} {earlier:?}");
        }
    }
}
