//! Which unwanted objects have to go so that a ResourceQuota admits new ones.

use std::collections::BTreeMap;

use serde_json::Value;

use crate::identity::text;
use crate::quantity::Quantity;

/// The resources of which each object of the kind uses one.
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
        let amounts = |list: &str| -> Option<Amounts> {
            let pairs = list.split(',').map(|pair| pair.split_once('='));
            pairs.map(|pair| Some((pair?.0.into(), amount(pair?.1)?))).collect()
        };
        Some(Self {
            quota: quota.into(),
            requested: amounts(requested)?,
            used: amounts(used)?,
            limited: amounts(limited)?,
        })
    }
}

/// The fewest of the live objects `old` whose removal admits all that was refused; `None` if even all of them would
/// not. They are of the kind and namespace of the refused ones, and of equals the earlier is taken.
pub fn make_room(refusals: &[Exceeded], old: &[&Value]) -> Option<Vec<usize>> {
    // For each quota and resource: the sum that is asked for, and the least that was free.
    let mut demand: BTreeMap<(&str, &str), (i128, i128)> = BTreeMap::new();
    for refusal in refusals {
        for (resource, requested) in &refusal.requested {
            let free = refusal.limited.get(resource)?.checked_sub(*refusal.used.get(resource)?)?;
            let (asked, least) = demand.entry((&refusal.quota, resource)).or_insert((0, free));
            (*asked, *least) = (asked.checked_add(*requested)?, free.min(*least));
        }
    }
    let (mut chosen, mut taken) = (Vec::<usize>::new(), vec![false; old.len()]);
    for ((_, resource), (asked, free)) in demand {
        let frees: Vec<i128> = old.iter().map(|live| usage(live, resource)).collect();
        let mut short =
            chosen.iter().fold(asked.checked_sub(free)?, |short, index| short.saturating_sub(frees[*index]));
        while short > 0 {
            let left = (0..old.len()).filter(|index| !taken[*index] && frees[*index] > 0);
            let best = left.min_by_key(|index| -frees[*index].min(short))?;
            (taken[best], short) = (true, short - frees[best].min(short));
            chosen.push(best);
        }
    }
    Some(chosen)
}

fn amount(text: &str) -> Option<i128> {
    Quantity::parse(text)?.thousandths()
}

/// What a live object uses of a resource that a quota counts for its kind. What is not understood counts as nothing.
fn usage(live: &Value, resource: &str) -> i128 {
    let (spec, one) = (&live["spec"], |holds: bool| i128::from(holds) * 1000);
    let items = |list: &'_ Value| list.as_array().cloned().unwrap_or_default();
    let of = |holder: &Value, side: &str, name: &str| holder["resources"][side][name].as_str().and_then(amount);
    let (class, resource) = resource.split_once(".storageclass.storage.k8s.io/").unwrap_or(("", resource));
    let ended = live["kind"] == "Pod" && matches!(text(live, "/status/phase"), "Succeeded" | "Failed");
    match resource {
        _ if resource.starts_with("count/") => one(true),
        _ if ended || !class.is_empty() && spec["storageClassName"] != class => 0,
        _ if COUNTED.contains(&resource) => one(true),
        "services.loadbalancers" => one(spec["type"] == "LoadBalancer"),
        "services.nodeports" => items(&spec["ports"]).iter().map(|port| one(port["nodePort"].is_number())).sum(),
        "requests.storage" => of(spec, "requests", "storage").unwrap_or(0),
        _ => {
            let sided = resource.split_once('.').filter(|(side, _)| matches!(*side, "requests" | "limits"));
            let (side, name) = sided.unwrap_or(("requests", resource));
            items(&spec["containers"]).iter().filter_map(|one| of(one, side, name)).fold(0, i128::saturating_add)
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn room(refused: &[(&str, &str, &str, &str)], old: &[Value]) -> Option<Vec<usize>> {
        let parse = |(name, requested, used, limited): &(&str, &str, &str, &str)| {
            let message = format!(
                "x is forbidden: exceeded quota: q, requested: {name}={requested}, used: {name}={used}, limited: {name}={limited}"
            );
            Exceeded::parse(&message).unwrap()
        };
        make_room(&refused.iter().map(parse).collect::<Vec<_>>(), &old.iter().collect::<Vec<_>>())
    }

    #[test]
    fn as_many_go_as_are_refused() {
        let (old, full) = ([json!({}), json!({}), json!({})], ("secrets", "1", "3", "3"));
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

        let pod = |cpu: &str, phase: &str| json!({"kind": "Pod", "spec": {"containers": [{"resources": {"limits": {"cpu": cpu}}}]}, "status": {"phase": phase}});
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
