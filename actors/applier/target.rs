//! Reaches the cluster that a Composition's objects go to, as whoever may act for it.

use jiff::Timestamp;
use rondo_api::messages::{Hints, ObjectRef};
use rondo_api::{Composition, Severity, keys, reasons};
use rondo_cluster::{Cluster, Error, Path};
use rondo_manifest::marks::Owner;
use rondo_objects::identity::{Key, is_pseudo};
use rondo_objects::meta;
use rondo_objects::target::{self, LOCAL, Target};
use rondo_objects::words::cause;
use rondo_reconcile::pass::still_applies;
use rondo_slices::entry::Entry;
use rondo_store::records;
use rondo_store::targets::{self, Unavailable};

use super::{Applier, Stop, tenant};

pub struct Reached {
    pub cluster: Cluster,
    /// The same with Rondo's own rights, if a deletion has waited too long for those of its ServiceAccount.
    pub fallback: Option<Cluster>,
    pub owner: Owner,
    /// Objects that carry the set's label, if the Composition is being deleted.
    pub strays: Vec<ObjectRef>,
}

fn unavailable(severity: Severity, message: impl Into<String>) -> Stop {
    Stop::Blocked(cause(reasons::TARGET_UNAVAILABLE, severity, message))
}

impl Applier {
    /// `composition` is replaced if its status is written on the way.
    pub(super) async fn reach(
        &self,
        composition: &mut Composition,
        entries: &[Entry],
        hints: &Hints,
    ) -> Result<Reached, Stop> {
        let (config, target) = (&*self.context.config, self.context.targets.of(composition));
        if hints.strays.is_empty() && self.is_bystander(composition, entries) {
            let owner = Owner::of(composition, "", &config.field_manager);
            return Ok(Reached { cluster: self.context.home.clone(), fallback: None, owner, strays: Vec::new() });
        }
        let stranded = self.stranded(composition).await?;
        let own = self.connect(composition, &target, entries, stranded).await?.as_tenant(&tenant(composition));
        let (identity, home) = self.identify(&target, &own).await?;
        let (cluster, fallback) = match target {
            // That kubeconfig is the tenant's own, and says who they are.
            Target::Secret(..) => (own, None),
            Target::Home | Target::Remote => {
                let own = if config.rates.objects.is_some() { own.limited(config.rates.objects.as_ref()) } else { own };
                let impersonates = config.tenancy.service_account(composition).is_some();
                (config.tenancy.acting_for(&own, composition), (stranded && impersonates).then_some(own))
            }
        };

        let owner = Owner::of(composition, &home, &config.field_manager);
        let takeover =
            rondo_reconcile::execute::check_eno_target(&cluster, &config.apply, composition, &owner, entries).await;
        takeover.map_err(|fault| unavailable(fault.cause.severity, fault.cause.message))?;
        self.check_identity(composition, &identity).await?;
        let searched = meta::deleting(&composition.metadata) && target::managed_cluster(composition).is_none();
        let kinds = if searched { composition.status.target.kinds.as_slice() } else { &[] };
        let strays = rondo_reconcile::execute::labelled(
            fallback.as_ref().unwrap_or(&cluster),
            kinds,
            &owner.set,
            &owner.key.namespace,
        )
        .await;
        let unlisted = |error| {
            cause(reasons::APPLY_FAILED, Severity::Retrying, format!("cannot look for remaining objects: {error}"))
        };
        Ok(Reached { strays: strays.map_err(|error| Stop::Blocked(unlisted(error)))?, cluster, fallback, owner })
    }

    /// Whether this process's part has nothing of a Composition, so that its cluster is of no concern to that.
    fn is_bystander(&self, composition: &Composition, entries: &[Entry]) -> bool {
        self.context.config.apply.part(target::managed_cluster(composition)).is_some_and(|part| {
            let (view, deleting) = (meta::cel_view(composition), meta::deleting(&composition.metadata));
            let awaited = deleting && !target::recorded(composition, part.id()).is_empty();
            !awaited && !entries.iter().any(|entry| part.has(&entry.stored, &view, deleting))
        })
    }

    async fn connect(
        &self,
        composition: &Composition,
        target: &Target,
        entries: &[Entry],
        stranded: bool,
    ) -> Result<Cluster, Stop> {
        let (context, deleting, known) =
            (&*self.context, meta::deleting(&composition.metadata), &composition.status.target);
        // The target's identity is recorded before anything is applied, so without it there is nothing to delete.
        let untouched =
            known.cluster.is_empty() && known.parts.is_empty() && !entries.iter().any(|entry| entry.stored.from_eno);
        if deleting && untouched && matches!(target, Target::Secret(..)) {
            return Err(Stop::Abandon(Vec::new()));
        }
        // A fan-out prunes its child when the Secret goes, so there is nobody who would bring that back.
        let nested = meta::label(&composition.metadata, keys::SET).is_some() && self.is_overdue(composition);
        let reader = context.config.tenancy.acting_for(&context.home, composition);
        context.targets.connect(target, &reader).await.map_err(|why| match why {
            Unavailable::NoCredentials(_) | Unavailable::Refused(_)
                if stranded || nested && matches!(why, Unavailable::NoCredentials(_)) =>
            {
                let left = entries
                    .iter()
                    .filter(|entry| !is_pseudo(&entry.stored.object.kind))
                    .map(|entry| &entry.stored)
                    .filter(|stored| !stored.patch && !stored.state.deleted);
                Stop::Abandon(left.map(|stored| stored.object.clone()).collect())
            }
            Unavailable::Failed(error) => error.into(),
            // A deletion has its deadline to watch for.
            why => unavailable(if deleting { Severity::Retrying } else { Severity::Stalled }, why.to_string()),
        })
    }

    /// Whether deletion has been waiting past its deadline.
    fn is_overdue(&self, composition: &Composition) -> bool {
        let began = composition.metadata.deletion_timestamp.as_ref();
        let deadline = began.and_then(|began| began.0.checked_add(self.context.config.release_deadline).ok());
        deadline.is_some_and(|deadline| deadline <= Timestamp::now())
    }

    /// Whether it has, in a namespace that is itself being deleted.
    async fn stranded(&self, composition: &Composition) -> Result<bool, Stop> {
        if !self.is_overdue(composition) {
            return Ok(false);
        }
        let namespace = Path::collection("v1", "namespaces", "").named(&Key::of(&composition.metadata).namespace);
        Ok(self.context.home.get_metadata(&namespace).await?.is_none_or(|found| meta::terminating(&found)))
    }

    /// The identity of a target, and the home mark for the objects there.
    async fn identify(&self, target: &Target, cluster: &Cluster) -> Result<(String, String), Stop> {
        if *target == Target::Home {
            return Ok((LOCAL.into(), String::new()));
        }
        let failed =
            |error: Error| unavailable(error.severity(), format!("the target cluster at {}: {error}", cluster.url()));
        Ok((targets::identity(cluster).await.map_err(failed)?, self.context.targets.home_identity().await?.into()))
    }

    /// Makes sure that the target is the cluster that it has always been.
    async fn check_identity(&self, composition: &mut Composition, identity: &str) -> Result<(), Stop> {
        let part = self.context.config.apply.part_id(target::managed_cluster(composition));
        if part.is_empty() && !composition.status.target.parts.is_empty() {
            let message = "its objects were applied under --resource-filter; restore the filters, or remove status.target.parts to apply all of them here";
            return Err(unavailable(Severity::Stalled, message));
        }
        match target::recorded(composition, part) {
            // The local identity can wait for the write that ends the pass: it cannot change in between.
            "" if identity == LOCAL && part.is_empty() => {}
            // A part that is done with a deletion has taken itself off the list.
            "" if !part.is_empty() && meta::deleting(&composition.metadata) => {}
            "" => {
                let record = |next: &mut Composition| {
                    let first = target::recorded(next, part).is_empty();
                    target::record(next, part, identity);
                    first && still_applies(composition, next)
                };
                let recorded = records::update_status(&self.context.home, composition.clone(), record).await?;
                *composition = recorded.ok_or(Stop::Superseded)?;
            }
            recorded if recorded == identity => {}
            recorded => {
                let field = if part.is_empty() { "cluster".into() } else { format!("parts.{part}") };
                let message = format!(
                    "the objects are in cluster {recorded}, but the target is now cluster {identity}; restore the kubeconfig, or remove status.target.{field} to start over there"
                );
                return Err(unavailable(Severity::Stalled, message));
            }
        }
        Ok(())
    }
}
