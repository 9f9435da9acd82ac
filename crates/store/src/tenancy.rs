//! Who acts for a Composition.

use rondo_api::Composition;
use rondo_cluster::Cluster;

/// What the authors of Compositions may do.
#[derive(Clone, Debug, Default)]
pub struct Tenancy {
    /// Impersonated for Compositions that name no ServiceAccount.
    pub default_service_account: Option<String>,
    /// Whether bindings must stay in the Composition's namespace.
    pub no_cross_namespace_bindings: bool,
}

impl Tenancy {
    /// The ServiceAccount that acts for a Composition, if one does.
    pub fn service_account<'a>(&'a self, composition: &'a Composition) -> Option<&'a str> {
        let own = composition.spec.service_account_name.as_deref().filter(|name| !name.is_empty());
        own.or(self.default_service_account.as_deref())
    }

    /// A cluster as it is used for a Composition.
    pub fn acting_for(&self, cluster: &Cluster, composition: &Composition) -> Cluster {
        match self.service_account(composition) {
            Some(name) => cluster.impersonating(composition.metadata.namespace.as_deref().unwrap_or_default(), name),
            None => cluster.clone(),
        }
    }
}
