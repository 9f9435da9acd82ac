//! Quota conflicts: which unwanted objects have to be pruned early so that a ResourceQuota admits new ones.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use serde_json::Value;

use crate::json::{items, text};
use crate::quantity::Quantity;

/// One object, in thousandths.
const ONE: i128 = 1000;

/// The quota resources that count objects, although their names do not start with `count/`.
const COUNTED: [&str; 7] =
    ["configmaps", "persistentvolumeclaims", "pods", "replicationcontrollers", "resourcequotas", "secrets", "services"];

/// Amounts in thousandths, by the name of the resource.
type Amounts = BTreeMap<String, i128>;

/// A quota's refusal. It lists only the resources that were exceeded.
#[derive(Clone, Debug, PartialEq)]
pub struct Exceeded {
    /// The name of the ResourceQuota.
    pub quota: String,
    requested: Amounts,
    used: Amounts,
    limited: Amounts,
}

impl Exceeded {
    /// Reads the server's message.
    pub fn parse(message: &str) -> Option<Self> {
        let (quota, rest) = message.split_once("exceeded quota: ")?.1.split_once(", requested: ")?;
        let (requested, rest) = rest.split_once(", used: ")?;
        let (used, limited) = rest.split_once(", limited: ")?;
        Some(Self {
            quota: quota.into(),
            requested: parse_amounts(requested)?,
            used: parse_amounts(used)?,
            limited: parse_amounts(limited)?,
        })
    }
}

/// Parses a list such as `pods=2,limits.cpu=500m`.
fn parse_amounts(list: &str) -> Option<Amounts> {
    let mut amounts = Amounts::new();
    for pair in list.split(',') {
        let (resource, amount) = pair.split_once('=')?;
        amounts.insert(resource.into(), parse_amount(amount)?);
    }
    Some(amounts)
}

fn parse_amount(text: &str) -> Option<i128> {
    Quantity::parse(text)?.thousandths()
}

/// What the refused objects need of one resource of one quota.
struct Demand {
    /// The sum of their requests.
    requested: i128,
    /// The least that any refusal found free.
    free: i128,
}

/// The demands, by quota and resource.
fn demands(refusals: &[Exceeded]) -> Option<BTreeMap<(&str, &str), Demand>> {
    let mut demands = BTreeMap::new();
    for refusal in refusals {
        for (resource, requested) in &refusal.requested {
            let free = refusal.limited.get(resource)?.checked_sub(*refusal.used.get(resource)?)?;
            let key = (refusal.quota.as_str(), resource.as_str());
            let demand = demands.entry(key).or_insert(Demand { requested: 0, free });
            demand.requested = demand.requested.checked_add(*requested)?;
            demand.free = demand.free.min(free);
        }
    }
    Some(demands)
}

/// The indexes of the fewest `unwanted` objects whose removal admits all that was refused. Gives `None` if removing all
/// of them would not be enough.
///
/// The unwanted objects must have the kind and namespace of the refused ones. Of two that free as much, the earlier
/// one is chosen.
pub fn make_room(refusals: &[Exceeded], unwanted: &[&Value]) -> Option<Vec<usize>> {
    let mut chosen: Vec<usize> = Vec::new();
    let mut is_chosen = vec![false; unwanted.len()];
    for ((_, resource), demand) in demands(refusals)? {
        let frees: Vec<i128> = unwanted.iter().map(|live| usage(live, resource)).collect();

        let mut shortfall = demand.requested.checked_sub(demand.free)?;
        for index in &chosen {
            shortfall = shortfall.saturating_sub(frees[*index]);
        }

        while shortfall > 0 {
            let candidates = (0..unwanted.len()).filter(|index| !is_chosen[*index] && frees[*index] > 0);
            let best = candidates.min_by_key(|index| Reverse(frees[*index].min(shortfall)))?;
            shortfall -= frees[best].min(shortfall);
            is_chosen[best] = true;
            chosen.push(best);
        }
    }
    Some(chosen)
}

/// What a live object uses of a resource that a quota counts for its kind. What is not understood counts as nothing.
fn usage(live: &Value, resource: &str) -> i128 {
    let spec = &live["spec"];
    let (class, resource) = resource.split_once(".storageclass.storage.k8s.io/").unwrap_or(("", resource));
    if resource.starts_with("count/") {
        return ONE;
    }

    let has_ended = live["kind"] == "Pod" && matches!(text(live, "/status/phase"), "Succeeded" | "Failed");
    let is_of_other_class = !class.is_empty() && spec["storageClassName"] != class;
    if has_ended || is_of_other_class {
        return 0;
    }
    if COUNTED.contains(&resource) {
        return ONE;
    }

    match resource {
        "services.loadbalancers" if spec["type"] == "LoadBalancer" => ONE,
        "services.loadbalancers" => 0,
        "services.nodeports" => {
            let node_ports = items(&spec["ports"]).iter().filter(|port| port["nodePort"].is_number());
            node_ports.count() as i128 * ONE
        }
        "requests.storage" => declared_amount(spec, "requests", "storage"),
        _ => {
            let (bound, name) = match resource.split_once('.') {
                Some((bound @ ("requests" | "limits"), name)) => (bound, name),
                _ => ("requests", resource),
            };
            let amounts = items(&spec["containers"]).iter().map(|container| declared_amount(container, bound, name));
            amounts.fold(0, i128::saturating_add)
        }
    }
}

/// The amount of a resource in the `requests` or `limits` of a container, or of a claim's spec.
fn declared_amount(holder: &Value, bound: &str, name: &str) -> i128 {
    holder["resources"][bound][name].as_str().and_then(parse_amount).unwrap_or(0)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    /// What `make_room` chooses. Each refusal is a resource with the amounts that were requested, used and allowed.
    fn room(refused: &[(&str, &str, &str, &str)], old: &[Value]) -> Option<Vec<usize>> {
        let parse = |(name, requested, used, limited): &(&str, &str, &str, &str)| {
            let amounts = format!("requested: {name}={requested}, used: {name}={used}, limited: {name}={limited}");
            let message = format!("x is forbidden: exceeded quota: q, {amounts}");
            Exceeded::parse(&message).unwrap()
        };
        make_room(&refused.iter().map(parse).collect::<Vec<_>>(), &old.iter().collect::<Vec<_>>())
    }

    #[test]
    fn as_many_go_as_are_refused() {
        let old = [json!({}), json!({}), json!({})];
        let full = ("secrets", "1", "3", "3");
        assert_eq!(room(&[full], &old), Some(vec![0]));
        assert_eq!(room(&[full, full], &old), Some(vec![0, 1]));
        assert_eq!(room(&[full; 4], &old), None);
        assert_eq!(room(&[("count/widgets.example.com", "1", "5", "2")], &old), None, "the quota was lowered");
    }

    #[test]
    fn only_what_uses_the_exceeded_resource_goes() {
        let services = [json!({"spec": {"type": "ClusterIP"}}), json!({"spec": {"type": "LoadBalancer"}})];
        assert_eq!(room(&[("services.loadbalancers", "1", "1", "1")], &services), Some(vec![1]));
        assert_eq!(room(&[("example.com/unknown", "1", "1", "1")], &services), None);

        let pod = |cpu: &str, phase: &str| {
            let container = json!({"resources": {"limits": {"cpu": cpu}}});
            json!({"kind": "Pod", "spec": {"containers": [container]}, "status": {"phase": phase}})
        };
        let pods = [pod("4", "Succeeded"), pod("250m", "Running"), pod("1500m", "Running")];
        assert_eq!(room(&[("limits.cpu", "1", "1750m", "2")], &pods), Some(vec![2]));
        assert_eq!(room(&[("limits.cpu", "2", "1750m", "2")], &pods), Some(vec![2, 1]));
    }

    #[test]
    fn nothing_goes_for_what_can_never_fit() {
        let claim = [json!({"spec": {"resources": {"requests": {"storage": "10Gi"}}}})];
        assert_eq!(room(&[("requests.storage", "10Ti", "10Gi", "100Gi")], &claim), None);
        assert_eq!(room(&[("requests.storage", "95Gi", "10Gi", "100Gi")], &claim), Some(vec![0]));
        assert_eq!(Exceeded::parse("exceeded quota: q, requested: a=1e999, used: a=1, limited: a=1"), None);
    }
}
