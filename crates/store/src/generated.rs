//! Reads and deletes the Secret that holds a Composition's generated values.

use rondo_api::{Composition, keys};
use rondo_cluster::{Cluster, Error, OwnRecord, Path};
use rondo_objects::json::text;
use rondo_slices::generated;
use serde_json::Value;

use crate::tenancy::Tenancy;

/// The Secret of a Composition's generated values, as it was read.
pub struct GeneratedSecret {
    /// The cluster, as the user who could read the Secret.
    pub cluster: Cluster,
    /// The Secrets of the Composition's namespace.
    pub collection: Path,
    /// The Secret's name.
    pub name: String,
    /// The Secret; null if there is none.
    pub secret: Value,
}

impl GeneratedSecret {
    /// Reads the Secret with Rondo's own rights or, if those do not reach, with the Composition's.
    pub async fn read(home: &Cluster, tenancy: &Tenancy, composition: &Composition) -> Result<Self, Error> {
        let object = generated::secret(composition);
        let collection = Path::collection("v1", "secrets", &object.namespace);
        let path = collection.clone().named(&object.name);

        let mut cluster = home.clone();
        let mut found = cluster.get(&path).await;
        let is_forbidden = found.as_ref().is_err_and(|error| error.code() == 403);
        if is_forbidden && tenancy.service_account(composition).is_some() {
            cluster = tenancy.acting_for(home, composition);
            found = cluster.get(&path).await;
        }
        Ok(Self { secret: found?.unwrap_or_default(), cluster, collection, name: object.name })
    }

    /// Deletes the Secret, if Rondo has stored values in it.
    pub async fn delete(self) -> Result<(), Error> {
        if self.secret["metadata"]["labels"][keys::GENERATED].is_null() {
            return Ok(());
        }
        let permit = OwnRecord::new(Some(text(&self.secret, "/metadata/uid")));
        match self.cluster.delete(&self.collection.named(&self.name), permit).await {
            Err(error) if error.code() != 404 => Err(error),
            _ => Ok(()),
        }
    }
}
