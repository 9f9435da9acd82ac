//! Whether the cluster has the CRDs of this release.

use rondo_cluster::Cluster;
use rondo_objects::words::first_few;
use rondo_store::crds;

use super::Finding;

const CHECK: &str = "CRDs";

pub async fn check(cluster: &Cluster) -> Finding {
    match crds::flaws(cluster).await {
        Ok(flaws) if flaws.is_empty() => {
            Finding::ok(CHECK, format!("all {} are served, and up to date", rondo_api::crds().len()))
        }
        Ok(flaws) => Finding::fault(CHECK, first_few(flaws), format!("Run `{}`.", crds::INSTALL)),
        Err(error) if error.code() == 403 => Finding::unknown(CHECK, error),
        Err(error) => {
            let remedy = "Check --kubeconfig and --context, and that `kubectl get compositions` works.";
            Finding::fault("Kubernetes", format!("{}: {error}", cluster.url()), remedy)
        }
    }
}
