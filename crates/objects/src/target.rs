//! Which cluster a Composition's objects go to.

use rondo_api::Composition;

use super::identity::Key;

/// The identity that the status records for the cluster that holds the Compositions.
pub const LOCAL: &str = "local";

/// A cluster that objects go to.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Target {
    /// The one that holds the Compositions.
    Home,
    /// The one of `--remote-kubeconfig`.
    Remote,
    /// The one of a Secret's entry.
    Secret(Key, String),
}

impl Target {
    /// A Composition's target, in a process that has a default remote cluster or has none.
    pub fn of(composition: &Composition, has_remote: bool) -> Self {
        let namespace = composition.metadata.namespace.as_deref().unwrap_or_default();
        match composition.spec.target.as_ref().and_then(|target| target.kubeconfig_secret.as_ref()) {
            Some(secret) => Self::Secret(Key::new(namespace, &secret.name), secret.key.clone()),
            None if has_remote && composition.spec.target.is_none() => Self::Remote,
            None => Self::Home,
        }
    }
}

/// The cluster that a part of a Composition has been applied to, or the whole if `part` is empty.
pub fn recorded<'a>(composition: &'a Composition, part: &str) -> &'a str {
    let target = &composition.status.target;
    if part.is_empty() { &target.cluster } else { target.parts.get(part).map_or("", String::as_str) }
}

/// Records that cluster.
pub fn record(composition: &mut Composition, part: &str, cluster: &str) {
    let target = &mut composition.status.target;
    *(if part.is_empty() { &mut target.cluster } else { target.parts.entry(part.into()).or_default() }) =
        cluster.into();
}

/// The managed cluster that a Composition's objects go to, if they go through a hub.
pub fn managed_cluster(composition: &Composition) -> Option<&str> {
    Some(&composition.spec.target.as_ref()?.manifest_work.as_ref()?.cluster)
}
