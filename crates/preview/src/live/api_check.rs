//! Checks that Rondo would serve the `spec.api` of a Synthesizer in an author's files.

use rondo_api::Synthesizer;
use rondo_cluster::{Cluster, Path, Source};
use rondo_objects::identity::Key;
use rondo_objects::json::text;
use rondo_objects::words::count;
use rondo_typed::instance::Instance;
use rondo_typed::validate::Flaw;
use rondo_typed::{definition, upkeep};
use serde::Deserialize;
use serde_json::Value;

use crate::FileObjects;

/// Why an API would not be served.
#[derive(Debug, thiserror::Error)]
pub enum ApiError {
    #[error("{}", .0.message)]
    Invalid(Flaw),
    #[error("cannot tell what would become of {crd}: {source}")]
    ReadCrd { crd: String, source: rondo_cluster::Error },
    #[error("{crd} exists, and is not Rondo's to take over")]
    ForeignCrd { crd: String },
    #[error("Synthesizer {owner} has defined {crd} first")]
    AlreadyDefined { crd: String, owner: String },
    #[error("cannot tell what would become of {crd}: {source}")]
    ListInstances { crd: String, source: rondo_cluster::Error },
    #[error("the schema would break {}: {}", count(.broken.len(), "instance"), .broken.join("; "))]
    BreaksInstances { broken: Vec<String> },
}

/// Checks the API, if the Synthesizer has one, against its live CRD and instances.
pub async fn check_api(home: &Cluster, files: &FileObjects, synthesizer: &Synthesizer) -> Result<(), ApiError> {
    let Some(api) = &synthesizer.spec.api else { return Ok(()) };
    let crd = definition::name(api);
    let desired = definition::crd(api).map_err(ApiError::Invalid)?;
    let live = match home.get::<Value>(&Path::crd(&crd)).await {
        Ok(Some(live)) => live,
        Ok(None) => return Ok(()),
        Err(source) => return Err(ApiError::ReadCrd { crd, source }),
    };

    let owner = upkeep::owner(&live);
    if owner.is_empty() {
        return Err(ApiError::ForeignCrd { crd });
    }
    if owner != Key::of(&synthesizer.metadata).name {
        return Err(ApiError::AlreadyDefined { crd, owner: owner.into() });
    }

    let instances =
        list_instances(home, files, &live).await.map_err(|source| ApiError::ListInstances { crd, source })?;
    let broken = upkeep::broken(&desired, &live, instances.iter());
    if broken.is_empty() { Ok(()) } else { Err(ApiError::BreaksInstances { broken }) }
}

/// The live instances of a CRD. Where the files have a new version of one, that version counts.
async fn list_instances(
    home: &Cluster,
    files: &FileObjects,
    crd: &Value,
) -> Result<Vec<Instance>, rondo_cluster::Error> {
    let kind = upkeep::kind(crd);
    let path = Path::collection(&kind.api_version, text(crd, "/spec/names/plural"), "");
    let once_applied = |json: &str| {
        let live: Instance = serde_json::from_str(json).ok()?;
        match files.find(&kind, &Key::of(&live.metadata)) {
            Some((_, from_files)) => Instance::deserialize(from_files).ok(),
            None => Some(live),
        }
    };
    let (instances, _) = home.list(&Source { path, metadata_only: false }, once_applied).await?;
    Ok(instances)
}
