//! Whether a Composition may take over an object that exists, and is no living Composition's.

use rondo_api::keys;
use rondo_api::messages::ObjectRef;
use rondo_objects::json::{items, text};
use serde_json::Value;

use crate::marks::{self, Adopts, Owner};

/// The kinds of Flux that label their objects, each with the prefix of those labels.
const FLUX_LABELS: [(&str, &str); 2] =
    [("Kustomization", "kustomize.toolkit.fluxcd.io"), ("HelmRelease", "helm.toolkit.fluxcd.io")];

/// Why `live` may not be taken over without `rondo.dev/adopt`, if it may not.
pub fn refusal(owner: &Owner, object: &ObjectRef, live: &Value) -> Option<String> {
    if owner.had(live, object) {
        return None;
    }
    // A Helm release of the Composition's own name is its predecessor, not a rival.
    if owner.adopts == Adopts::Unclaimed && owner.was_helms(live) {
        return None;
    }
    let manager = match (managing_tool(live), owner.adopts) {
        (Some(tool), _) => tool,
        (None, Adopts::Nothing) => likely_manager(live),
        (None, Adopts::Unclaimed) => return None,
    };
    Some(format!(
        "it exists, and {manager} seems to manage it; to take it over, put the annotation {}: \"true\" in its manifest \
         or on the Composition",
        keys::ADOPT
    ))
}

/// The tool or controller that visibly claims a live object.
fn managing_tool(live: &Value) -> Option<String> {
    let label = |key: &str| live["metadata"]["labels"][key].as_str().unwrap_or_default();
    for (kind, prefix) in FLUX_LABELS {
        let name = label(&format!("{prefix}/name"));
        if !name.is_empty() {
            return Some(format!("Flux's {kind} {}/{name}", label(&format!("{prefix}/namespace"))));
        }
    }

    let release = marks::annotation(live, "meta.helm.sh/release-name");
    if !release.is_empty() {
        return Some(format!("Helm release {}/{release}", marks::annotation(live, "meta.helm.sh/release-namespace")));
    }

    let tracking_id = marks::annotation(live, "argocd.argoproj.io/tracking-id");
    let applications = [tracking_id.split(':').next().unwrap_or_default(), label("argocd.argoproj.io/instance")];
    if let Some(application) = applications.into_iter().find(|name| !name.is_empty()) {
        return Some(format!("Argo CD's application {application}"));
    }
    if marks::is_written_by_argo_cd(live) {
        return Some("Argo CD".into());
    }

    let controller = items(&live["metadata"]["ownerReferences"]).iter().find(|owner| owner["controller"] == true)?;
    Some(format!("the controller of {} {}", text(controller, "/kind"), text(controller, "/name")))
}

/// The best guess at who looks after an object that nobody claims.
fn likely_manager(live: &Value) -> String {
    if let Some(former) = marks::former_owner(live) {
        return format!("the former Composition {former}");
    }
    let writers = marks::managed_fields(live).iter().filter(|entry| text(entry, "/subresource").is_empty());
    match writers.min_by_key(|entry| text(entry, "/time")) {
        Some(first) => format!("the field manager {}", text(first, "/manager")),
        None => "somebody else".into(),
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    /// The refusal of a ConfigMap with this metadata; empty if it is adopted.
    fn refused(adopts: Adopts, metadata: Value) -> String {
        let composition = serde_json::from_value(json!({"metadata": {"name": "c", "namespace": "home"}})).unwrap();
        let manifest = json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "a"}});
        let object = rondo_objects::identity::subject(&manifest, "home");
        let owner = Owner { adopts, ..Owner::of(&composition, "", "eno") };
        refusal(&owner, &object, &json!({"metadata": metadata})).unwrap_or_default()
    }

    fn helm(name: &str) -> Value {
        json!({"annotations": {"meta.helm.sh/release-name": name, "meta.helm.sh/release-namespace": "home"}})
    }

    #[test]
    fn no_composition_takes_what_another_tool_claims() {
        let flux = json!({"kustomize.toolkit.fluxcd.io/name": "apps", "kustomize.toolkit.fluxcd.io/namespace": "flux"});
        for (metadata, manager) in [
            (helm("other"), "Helm release home/other"),
            (json!({"labels": flux}), "Flux's Kustomization flux/apps"),
            (json!({"annotations": {"argocd.argoproj.io/tracking-id": "shop:/ConfigMap:a/a"}}), "application shop "),
            (json!({"managedFields": [{"manager": "argocd-controller"}]}), "Argo CD"),
            (json!({"ownerReferences": [{"kind": "Cluster", "name": "db", "controller": true}]}), "of Cluster db"),
        ] {
            for adopts in [Adopts::Nothing, Adopts::Unclaimed] {
                let message = refused(adopts, metadata.clone());
                assert!(message.contains(manager) && message.contains(keys::ADOPT), "{manager}: {message}");
            }
        }
    }

    #[test]
    fn only_a_bare_composition_takes_what_is_unclaimed() {
        for (metadata, manager) in [
            (json!({"managedFields": [{"manager": "kubectl-create"}]}), "the field manager kubectl-create"),
            (json!({"ownerReferences": [{"kind": "Cluster", "name": "db"}]}), "somebody else"),
            (json!({"annotations": {keys::RELEASED_BY: "home/other"}}), "Composition home/other"),
            (json!({"annotations": {keys::RELEASED_BY: "away/c"}}), "Composition away/c"),
            (helm("c"), "Helm release home/c"),
        ] {
            assert_eq!(refused(Adopts::Unclaimed, metadata.clone()), "");
            assert!(refused(Adopts::Nothing, metadata).contains(manager), "{manager}");
        }
    }

    #[test]
    fn any_composition_takes_back_what_a_namesake_has_released() {
        for released in ["home/c", "home/c,adopted"] {
            assert_eq!(refused(Adopts::Nothing, json!({"annotations": {keys::RELEASED_BY: released}})), "");
        }
    }
}
