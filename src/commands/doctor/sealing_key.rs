//! Whether the sealing key is there, and usable.

use rondo_api::ResourceSlice;
use rondo_cluster::{Cluster, Error, Path, Source};
use rondo_inspect::Installation;
use rondo_store::sealing::{self, SECRET};

use super::Finding;

const CHECK: &str = "Sealing key";
const RESTORE: &str = "Restore the Secret from a backup. Without one, delete it: Rondo makes a new key, and synthesizes again what the old one sealed.";

pub async fn check(cluster: &Cluster, Installation { namespace, .. }: &Installation) -> Finding {
    let name = format!("Secret {namespace}/{SECRET}");
    match sealing::read(cluster, namespace).await {
        Err(error) => Finding::unknown(CHECK, error),
        Ok(Some(secret)) => match sealing::keys_in(&secret) {
            Ok(_) => Finding::ok(CHECK, format!("{name} holds a usable key")),
            Err(why) => Finding::fault(CHECK, format!("{name} is unusable: {why}"), RESTORE),
        },
        Ok(None) => match is_anything_sealed(cluster).await {
            Ok(false) => Finding::ok(CHECK, "there is none yet; the first synthesis makes one"),
            Ok(true) => Finding::fault(
                CHECK,
                format!("{name} is missing, and there are sealed slices"),
                "Check --system-namespace, or restore the Secret from a backup. Otherwise Rondo makes a new key, and synthesizes again what the old one sealed.",
            ),
            Err(error) => {
                Finding::unknown(CHECK, format!("{name} is missing, and whether it is needed cannot be told: {error}"))
            }
        },
    }
}

async fn is_anything_sealed(cluster: &Cluster) -> Result<bool, Error> {
    let first_key_id = |json: &str| {
        let slice: ResourceSlice = serde_json::from_str(json).ok()?;
        let encoded = slice.spec.resources.into_iter().filter_map(|entry| entry.encoded);
        encoded.map(|encoded| encoded.key_id).find(|key_id| !key_id.is_empty())
    };
    match cluster.list(&Source { path: Path::all::<ResourceSlice>(""), metadata_only: false }, first_key_id).await {
        Err(error) if error.code() == 404 => Ok(false),
        listed => Ok(!listed?.0.is_empty()),
    }
}
