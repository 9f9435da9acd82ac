//! Connects to the cluster that a Composition's objects go to, as whoever may act for the Composition.

use std::time::Duration;

use jiff::Timestamp;
use rondo_api::messages::{Hints, ObjectRef};
use rondo_api::{Composition, Severity, keys, reasons};
use rondo_cluster::{Cluster, Error};
use rondo_manifest::marks::Owner;
use rondo_objects::identity::{Key, is_pseudo};
use rondo_objects::meta;
use rondo_objects::target::{self, LOCAL, Target};
use rondo_objects::words::cause;
use rondo_pacing::Rate;
use rondo_slices::entry::Entry;
use rondo_store::records;
use rondo_store::targets::{self, Unavailable};

use super::EarlyStop;
use super::deletion_goal::is_namespace_going;
use super::slots::tenant;
use crate::execute::{self, Clusters};
use crate::plan::still_applies;

/// Finds and checks a Composition's target.
pub struct TargetFinder<'a> {
    pub clusters: Clusters<'a>,
    pub object_rate: Option<&'a Rate>,
    pub release_deadline: Duration,
    pub clock: &'a dyn Fn() -> Timestamp,
}

/// A target that is known to be the right one.
pub struct ReachedTarget {
    /// The target, as whoever acts for the Composition.
    pub cluster: Cluster,
    /// The target with Rondo's own rights, if a deletion has waited too long for those of its ServiceAccount.
    pub with_own_rights: Option<Cluster>,
    pub owner: Owner,
    /// The objects that carry the Composition's label, if the Composition is being deleted.
    pub labelled: Vec<ObjectRef>,
}

/// Whether missing credentials can be expected to come back.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Credentials {
    MayReturn,
    /// The deletion is past its deadline, and the namespace that held the credentials is going too.
    GoneWithNamespace,
}

impl TargetFinder<'_> {
    /// `composition` is replaced if its status is written on the way.
    pub async fn reach(
        &self,
        composition: &mut Composition,
        entries: &[Entry],
        hints: &Hints,
    ) -> Result<ReachedTarget, EarlyStop> {
        let Clusters { home, targets, settings, field_manager, .. } = self.clusters;
        if hints.orphans.is_empty() && self.is_bystander(composition, entries) {
            let owner = Owner::of(composition, "", field_manager);
            return Ok(ReachedTarget { cluster: home.clone(), with_own_rights: None, owner, labelled: Vec::new() });
        }

        let target = targets.of(composition);
        let credentials = self.credentials(composition).await?;
        let own = self.connect(composition, &target, entries, credentials).await?.as_tenant(&tenant(composition));
        let (identity, home_mark) = self.identify(&target, &own).await?;
        let (cluster, with_own_rights) = self.act_for(composition, &target, own, credentials);

        let owner = Owner::of(composition, &home_mark, field_manager);
        execute::check_eno_target(&cluster, settings, composition, &owner, entries)
            .await
            .map_err(|fault| unavailable(fault.cause.severity, fault.cause.message))?;
        self.check_identity(composition, &identity).await?;

        let labelled = find_labelled(with_own_rights.as_ref().unwrap_or(&cluster), composition, &owner).await?;
        Ok(ReachedTarget { cluster, with_own_rights, owner, labelled })
    }

    /// Whether this process's part has nothing of a Composition, so that its target is of no concern to that.
    fn is_bystander(&self, composition: &Composition, entries: &[Entry]) -> bool {
        let Some(part) = self.clusters.settings.part(target::managed_cluster(composition)) else { return false };
        let deleting = meta::deleting(&composition.metadata);
        if deleting && !target::recorded(composition, part.id()).is_empty() {
            // The deletion waits for this part.
            return false;
        }
        let view = meta::cel_view(composition);
        !entries.iter().any(|entry| part.has(&entry.stored, &view, deleting))
    }

    async fn credentials(&self, composition: &Composition) -> Result<Credentials, Error> {
        let namespace = Key::of(&composition.metadata).namespace;
        if self.is_overdue(composition) && is_namespace_going(self.clusters.home, &namespace).await? {
            return Ok(Credentials::GoneWithNamespace);
        }
        Ok(Credentials::MayReturn)
    }

    /// Whether a deletion has been waiting past its deadline.
    fn is_overdue(&self, composition: &Composition) -> bool {
        let Some(began) = &composition.metadata.deletion_timestamp else { return false };
        began.0.checked_add(self.release_deadline).is_ok_and(|deadline| deadline <= (self.clock)())
    }

    async fn connect(
        &self,
        composition: &Composition,
        target: &Target,
        entries: &[Entry],
        credentials: Credentials,
    ) -> Result<Cluster, EarlyStop> {
        let deleting = meta::deleting(&composition.metadata);
        if deleting && matches!(target, Target::Secret(..)) && has_never_applied(composition, entries) {
            return Err(EarlyStop::Abandon(Vec::new()));
        }

        // A fan-out prunes its child when the Secret goes, so there is nobody who would bring that back.
        let is_overdue_child = meta::label(&composition.metadata, keys::SET).is_some() && self.is_overdue(composition);
        let targets = self.clusters.targets;
        let reader = targets.tenancy().acting_for(self.clusters.home, composition);
        targets.connect(target, &reader).await.map_err(|why| match why {
            Unavailable::NoCredentials(_) | Unavailable::Refused(_)
                if credentials == Credentials::GoneWithNamespace =>
            {
                EarlyStop::Abandon(remaining_objects(entries))
            }
            Unavailable::NoCredentials(_) if is_overdue_child => EarlyStop::Abandon(remaining_objects(entries)),
            Unavailable::Failed(error) => error.into(),
            // A deletion has its deadline to watch for.
            why if deleting => unavailable(Severity::Retrying, why.to_string()),
            why => unavailable(Severity::Stalled, why.to_string()),
        })
    }

    /// The identity of a target, and the home mark for the objects there.
    async fn identify(&self, target: &Target, cluster: &Cluster) -> Result<(String, String), EarlyStop> {
        if *target == Target::Home {
            return Ok((LOCAL.into(), String::new()));
        }
        let identity = targets::identity(cluster).await.map_err(|error| {
            unavailable(error.severity(), format!("the target cluster at {}: {error}", cluster.url()))
        })?;
        Ok((identity, self.clusters.targets.home_identity().await?.into()))
    }

    /// The target as whoever acts for the Composition, and with Rondo's own rights if those may be needed.
    fn act_for(
        &self,
        composition: &Composition,
        target: &Target,
        mut own: Cluster,
        credentials: Credentials,
    ) -> (Cluster, Option<Cluster>) {
        // The kubeconfig in a Secret is the tenant's own, and says who they are.
        if matches!(target, Target::Secret(..)) {
            return (own, None);
        }
        if self.object_rate.is_some() {
            own = own.limited(self.object_rate);
        }

        let tenancy = self.clusters.targets.tenancy();
        let acting = tenancy.acting_for(&own, composition);
        if credentials == Credentials::GoneWithNamespace && tenancy.service_account(composition).is_some() {
            (acting, Some(own))
        } else {
            (acting, None)
        }
    }

    /// Makes sure that the target is the cluster that it has always been, and records it the first time.
    async fn check_identity(&self, composition: &mut Composition, identity: &str) -> Result<(), EarlyStop> {
        let part = self.clusters.settings.part_id(target::managed_cluster(composition));
        match compare_identity(composition, part, identity) {
            IdentityCheck::Passed => Ok(()),
            IdentityCheck::Mismatch(message) => Err(unavailable(Severity::Stalled, message)),
            IdentityCheck::RecordFirst => {
                let record = |next: &mut Composition| {
                    let is_first = target::recorded(next, part).is_empty();
                    target::record(next, part, identity);
                    is_first && still_applies(composition, next)
                };
                let home = self.clusters.home;
                let recorded = records::update_status_at(home, composition.clone(), self.clock, record).await?;
                // The slices have been read with the states of the earlier version, which another part may have changed.
                let has_same_states = |new: &Composition| new.status.slice_states == composition.status.slice_states;
                *composition = recorded.filter(has_same_states).ok_or(EarlyStop::Superseded)?;
                Ok(())
            }
        }
    }
}

/// How a target compares with the one in the status.
#[derive(Debug, PartialEq)]
enum IdentityCheck {
    Passed,
    /// The status names no target yet, and has to before anything is applied.
    RecordFirst,
    /// The objects are elsewhere. The message says what a person can do.
    Mismatch(String),
}

fn compare_identity(composition: &Composition, part: &str, identity: &str) -> IdentityCheck {
    if part.is_empty() && !composition.status.target.parts.is_empty() {
        let message = "its objects were applied under --resource-filter; restore the filters, or remove \
                       status.target.parts to apply all of them here";
        return IdentityCheck::Mismatch(message.into());
    }
    match target::recorded(composition, part) {
        // The local identity can wait for the write that ends the reconcile: it cannot change in between.
        "" if identity == LOCAL && part.is_empty() => IdentityCheck::Passed,
        // A part that is done with a deletion has taken itself off the list.
        "" if !part.is_empty() && meta::deleting(&composition.metadata) => IdentityCheck::Passed,
        "" => IdentityCheck::RecordFirst,
        recorded if recorded == identity => IdentityCheck::Passed,
        recorded => {
            let field = if part.is_empty() { "cluster".into() } else { format!("parts.{part}") };
            IdentityCheck::Mismatch(format!(
                "the objects are in cluster {recorded}, but the target is now cluster {identity}; restore the \
                 kubeconfig, or remove status.target.{field} to start over there"
            ))
        }
    }
}

/// The target's identity is recorded before anything is applied, so without it there is nothing to delete.
fn has_never_applied(composition: &Composition, entries: &[Entry]) -> bool {
    let known = &composition.status.target;
    known.cluster.is_empty() && known.parts.is_empty() && !entries.iter().any(|entry| entry.stored.from_eno)
}

/// The objects that have not been deleted or released.
fn remaining_objects(entries: &[Entry]) -> Vec<ObjectRef> {
    let stored = entries.iter().map(|entry| &entry.stored);
    let remaining = stored.filter(|stored| !is_pseudo(&stored.object.kind) && !stored.patch && !stored.state.deleted);
    remaining.map(|stored| stored.object.clone()).collect()
}

/// The objects that carry the label of a Composition that is being deleted. No slice need name them.
async fn find_labelled(
    cluster: &Cluster,
    composition: &Composition,
    owner: &Owner,
) -> Result<Vec<ObjectRef>, EarlyStop> {
    if !meta::deleting(&composition.metadata) || target::managed_cluster(composition).is_some() {
        return Ok(Vec::new());
    }
    let kinds = &composition.status.target.kinds;
    execute::labelled(cluster, kinds, &owner.set, &owner.key.namespace).await.map_err(|error| {
        let message = format!("cannot look for remaining objects: {error}");
        EarlyStop::Blocked(cause(reasons::APPLY_FAILED, Severity::Retrying, message))
    })
}

fn unavailable(severity: Severity, message: impl Into<String>) -> EarlyStop {
    EarlyStop::Blocked(cause(reasons::TARGET_UNAVAILABLE, severity, message))
}

#[cfg(test)]
mod tests {
    use rondo_slices::fixtures::from;
    use serde_json::json;

    use super::*;

    #[test]
    fn a_remote_target_is_recorded_first_and_may_then_never_change() {
        let check = |target, part, identity| {
            let composition = from(json!({"metadata": {"name": "c"}, "status": {"target": target}}));
            compare_identity(&composition, part, identity)
        };
        assert_eq!(check(json!({}), "", LOCAL), IdentityCheck::Passed);
        assert_eq!(check(json!({}), "", "a"), IdentityCheck::RecordFirst);
        assert_eq!(check(json!({}), "part", LOCAL), IdentityCheck::RecordFirst);
        assert_eq!(check(json!({"cluster": "a"}), "", "a"), IdentityCheck::Passed);
        assert!(matches!(check(json!({"cluster": "a"}), "", "b"), IdentityCheck::Mismatch(_)));
        assert!(matches!(check(json!({"parts": {"part": "a"}}), "", "a"), IdentityCheck::Mismatch(_)));
    }
}
