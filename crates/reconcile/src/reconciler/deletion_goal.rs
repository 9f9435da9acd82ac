//! Reads what decides whether a deleted Composition's objects go with it. [`crate::deletion`] decides.

use std::cell::RefCell;
use std::collections::HashMap;
use std::rc::Rc;
use std::time::Duration;

use rondo_api::{Cause, Composition, Severity, Symphony, reasons};
use rondo_cluster::{Cluster, Error, Path};
use rondo_objects::identity::Key;
use rondo_objects::meta::{self, terminating};
use rondo_objects::words::cause;
use rondo_pacing::SharedRead;
use rondo_store::records;
use rondo_typed::member;
use tokio::time::Instant;

use crate::deletion::{self, Circumstances};
use crate::gate::Approvals;
use crate::plan::Goal;

/// Why a deleted Composition has no goal yet.
pub enum DeletionGoalError {
    /// A person has to fix something, which the status is to show.
    Blocked(Cause),
    /// A read failed.
    Read(Error),
}

impl From<Error> for DeletionGoalError {
    fn from(error: Error) -> Self {
        Self::Read(error)
    }
}

/// Finds out whether CRDs are being deleted. Reading one costs the API server more than deleting a small app does, so
/// the deletions that are under way together share their reads.
#[derive(Default)]
pub struct UninstallChecks(RefCell<HashMap<String, Rc<SharedRead<bool>>>>);

impl UninstallChecks {
    /// Whether a CRD is being deleted, or is gone, by a read that begins after this call.
    async fn is_going(&self, home: &Cluster, crd: &str) -> Result<bool, Error> {
        let shared = self.0.borrow_mut().entry(crd.into()).or_default().clone();
        shared.get(Instant::now(), Duration::ZERO, is_going(home, &Path::crd(crd))).await
    }
}

/// The goal of a deleted Composition's reconcile, and the approvals that count for it.
pub async fn read(
    home: &Cluster,
    crds: &UninstallChecks,
    composition: &Composition,
) -> Result<(Goal, Approvals), DeletionGoalError> {
    let circumstances = read_circumstances(home, crds, composition).await?;
    let goal = deletion::goal(&composition.metadata, &circumstances).map_err(DeletionGoalError::Blocked)?;
    let notice = deletion::parents_notice(&composition.metadata, &circumstances).unwrap_or_default();
    Ok((goal, Approvals::of(composition).with_parents(notice)))
}

async fn read_circumstances(
    home: &Cluster,
    crds: &UninstallChecks,
    composition: &Composition,
) -> Result<Circumstances, DeletionGoalError> {
    let uninstalling = || Circumstances { is_uninstalling: true, ..Default::default() };
    if crds.is_going(home, "compositions.eno.azure.io").await? {
        return Ok(uninstalling());
    }

    let namespace = Key::of(&composition.metadata).namespace;
    let mut found = Circumstances::default();
    if let Some(crd) = member::crd_of(composition)
        && let Some(instance) = member::object(composition)
    {
        // Deleting a CRD deletes every instance, which nobody has asked for one by one.
        if crds.is_going(home, crd).await? {
            return Ok(uninstalling());
        }
        let path = Path::defined_by(crd, &instance.kind.api_version, &namespace).named(&instance.name);
        found.instance = match home.get_metadata(&path).await {
            Err(error) if error.code() == 403 => {
                let why = format!("cannot tell whether its instance is being deleted: {error}");
                return Err(DeletionGoalError::Blocked(cause(reasons::APPLY_FAILED, Severity::Stalled, why)));
            }
            read => read?,
        };
        if found.instance.as_ref().is_some_and(|instance| !terminating(instance)) {
            found.namespace_is_going = is_namespace_going(home, &namespace).await?;
        }
    }

    if let Some(owner) = meta::controller(&composition.metadata, "Symphony") {
        let symphony = records::get_if_served::<Symphony>(home, &Key::new(&namespace, &owner.name)).await?;
        found.symphony = symphony.map(|symphony| symphony.metadata);
    }
    Ok(found)
}

/// Whether a namespace is being deleted, or is gone.
pub async fn is_namespace_going(home: &Cluster, namespace: &str) -> Result<bool, Error> {
    is_going(home, &Path::collection("v1", "namespaces", "").named(namespace)).await
}

async fn is_going(home: &Cluster, path: &Path) -> Result<bool, Error> {
    Ok(home.get_metadata(path).await?.is_none_or(|found| terminating(&found)))
}
