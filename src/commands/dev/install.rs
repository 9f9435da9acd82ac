//! Installs what Rondo needs in the cluster that `dev` uses.

use anyhow::{Context, Result, bail};
use clap::Parser;
use rondo_cluster::{Cluster, Path, Verb};
use rondo_objects::json::text;
use serde_json::Value;

use super::apply::{Inventory, MANAGER, is_ours};
use super::served;
use crate::commands::manifests::{Install, admission};

/// Applies Rondo's CRDs. A CRD that somebody else installed is left alone, and has to equal this version's.
pub async fn crds(cluster: &Cluster) -> Result<()> {
    for crd in rondo_api::crds() {
        let name = text(&crd, "/metadata/name");
        let path = Path::crd(name).with("fieldManager", MANAGER);
        match cluster.get::<Value>(&Path::crd(name)).await? {
            Some(live) if !is_ours(&live) => {
                // A dry run fills in the server's defaults, so that the two can be compared.
                let ours: Value = cluster.write(Verb::Apply, &path.with("dryRun", "All"), &crd).await?;
                if ours["spec"] != live["spec"] {
                    bail!(
                        "the cluster has another version of the CRD {name}, which dev does not replace; to do so, run \
                         `rondo manifests --crds-only | kubectl apply --server-side --force-conflicts -f -`"
                    );
                }
            }
            _ => {
                cluster.write::<Value>(Verb::Apply, &path, &crd).await?;
            }
        }
        served::wait_for_crd(cluster, &crd).await.with_context(|| name.to_string())?;
    }
    Ok(())
}

/// Applies the admission policies for the authors of Compositions, with the roles that the policies ask for.
pub async fn admission_policies(cluster: &Cluster) -> Result<()> {
    let mut inventory = Inventory::new(cluster, "");
    for object in admission::objects(&Install::try_parse_from(["rondo"])?) {
        inventory.apply_one(&object).await?;
    }
    Ok(())
}
