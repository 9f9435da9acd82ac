//! Which cluster a Composition's objects go to.

use rondo_api::Composition;

use super::identity::Key;

/// The identity that the status records for the cluster that holds the Compositions.
pub const LOCAL: &str = "local";

/// A cluster that objects go to.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Target {
    /// The cluster that holds the Compositions.
    Home,
    /// The cluster of `--remote-kubeconfig`.
    Remote,
    /// The cluster of a kubeconfig that this Secret holds under this key.
    Secret(Key, String),
}

impl Target {
    /// A Composition's target. `has_remote` is whether the process was given `--remote-kubeconfig`.
    pub fn of(composition: &Composition, has_remote: bool) -> Self {
        let Some(target) = &composition.spec.target else {
            return if has_remote { Self::Remote } else { Self::Home };
        };
        let namespace = composition.metadata.namespace.as_deref().unwrap_or_default();
        match &target.kubeconfig_secret {
            Some(secret) => Self::Secret(Key::new(namespace, &secret.name), secret.key.clone()),
            None => Self::Home,
        }
    }
}

/// The cluster that a part of a Composition has been applied to, or the whole if `part` is empty.
pub fn recorded<'a>(composition: &'a Composition, part: &str) -> &'a str {
    let target = &composition.status.target;
    if part.is_empty() { &target.cluster } else { target.parts.get(part).map_or("", String::as_str) }
}

/// Records the cluster that a part of a Composition is applied to, or the whole if `part` is empty.
pub fn record(composition: &mut Composition, part: &str, cluster: &str) {
    let target = &mut composition.status.target;
    if part.is_empty() {
        target.cluster = cluster.into();
    } else {
        target.parts.insert(part.into(), cluster.into());
    }
}

/// The managed cluster that a Composition's objects go to, if they are delivered in ManifestWorks.
pub fn managed_cluster(composition: &Composition) -> Option<&str> {
    Some(&composition.spec.target.as_ref()?.manifest_work.as_ref()?.cluster)
}
