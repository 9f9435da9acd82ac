//! Asks the server what somebody may do.

use serde_json::{Value, json};

use crate::{Cluster, Error, Path, Verb};

/// One thing that RBAC allows or forbids.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Right {
    /// Such as `patch`.
    pub verb: String,
    /// The API group.
    pub group: String,
    /// The plural, perhaps with a slash and a subresource.
    pub resource: String,
    /// Empty for all namespaces.
    pub namespace: String,
    /// Empty for all objects.
    pub name: String,
}

impl Cluster {
    /// Whether a ServiceAccount, given by its namespace and name, has a right; without one, whether the caller has.
    pub async fn allows(&self, account: Option<(&str, &str)>, right: &Right) -> Result<bool, Error> {
        let Right { verb, group, resource, namespace, name } = right;
        let (resource, subresource) = resource.split_once('/').unwrap_or((resource, ""));
        let mut spec = json!({"resourceAttributes": {
            "verb": verb,
            "group": group,
            "resource": resource,
            "subresource": subresource,
            "namespace": namespace,
            "name": name,
        }});
        if let Some((namespace, name)) = account {
            spec["user"] = format!("system:serviceaccount:{namespace}:{name}").into();
            spec["groups"] = json!([
                "system:authenticated",
                "system:serviceaccounts",
                format!("system:serviceaccounts:{namespace}")
            ]);
        }

        let reviews = if account.is_some() { "subjectaccessreviews" } else { "selfsubjectaccessreviews" };
        let path = Path::collection("authorization.k8s.io/v1", reviews, "");
        let review: Value = self.write(Verb::Create, &path, &json!({"spec": spec})).await?;
        Ok(review["status"]["allowed"] == true)
    }
}
