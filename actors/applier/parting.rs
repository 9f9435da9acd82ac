//! Reads what decides whether a deleted Composition's objects go with it.

use rondo_api::{Cause, Composition, Severity, Symphony, reasons};
use rondo_cluster::{Cluster, Error, Path};
use rondo_objects::identity::Key;
use rondo_objects::meta;
use rondo_objects::meta::terminating;
use rondo_objects::words::cause;
use rondo_reconcile::gate::Approvals;
use rondo_reconcile::parting::{self, Circumstances};
use rondo_reconcile::pass::Goal;
use rondo_store::records;
use rondo_typed::member;

/// The goal of a deleted Composition's pass with the decisions that count for it, or what keeps it from having one.
pub async fn parting_goal(
    home: &Cluster,
    composition: &Composition,
) -> Result<Result<(Goal, Approvals), Cause>, Error> {
    let is_going =
        async |path: Path| Ok::<_, Error>(home.get_metadata(&path).await?.is_none_or(|one| terminating(&one)));
    let namespace = Key::of(&composition.metadata).namespace;
    let mut found = Circumstances {
        is_uninstalling: is_going(Path::crd("compositions.eno.azure.io")).await?,
        ..Default::default()
    };
    if let Some((crd, instance)) = member::crd_of(composition).zip(member::object(composition))
        && !found.is_uninstalling
    {
        // Deleting a CRD deletes every instance, which nobody has asked for one by one.
        found.is_uninstalling = is_going(Path::crd(crd)).await?;
        if !found.is_uninstalling {
            let path = Path::defined_by(crd, &instance.kind.api_version, &namespace).named(&instance.name);
            found.instance = match home.get_metadata(&path).await {
                Err(error) if error.code() == 403 => {
                    let why = format!("cannot tell whether its instance is being deleted: {error}");
                    return Ok(Err(cause(reasons::APPLY_FAILED, Severity::Stalled, why)));
                }
                read => read?,
            };
        }
        if found.instance.as_ref().is_some_and(|instance| !terminating(instance)) {
            found.namespace_is_going = is_going(Path::collection("v1", "namespaces", "").named(&namespace)).await?;
        }
    }
    if let Some(owner) = meta::controller(&composition.metadata, "Symphony")
        && !found.is_uninstalling
    {
        let symphony = records::get_if_served::<Symphony>(home, &Key::new(&namespace, &owner.name)).await?;
        found.symphony = symphony.map(|symphony| symphony.metadata);
    }
    let notice = parting::parents_notice(&composition.metadata, &found).unwrap_or_default();
    let approvals = Approvals::of(composition).with_parents(notice);
    Ok(parting::goal(&composition.metadata, &found).map(|goal| (goal, approvals)))
}
