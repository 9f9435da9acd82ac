//! Takes snapshots of deferred inputs, and reads them in place of the live objects.

use std::collections::BTreeMap;

use rondo_api::{Composition, InputSnapshot, InputSource, SnapshotSpec, Synthesizer, keys};
use rondo_cluster::{Cluster, Error, Path, Verb};
use rondo_objects::identity::{self, Key, numbered};
use rondo_objects::lists;
use rondo_slices::codec::{Cipher, Unreadable};
use rondo_slices::snapshot;
use rondo_status::inputs::{self, Lack};
use rondo_store::records;
use serde_json::{Value, json};

use crate::{Input, Problem};

/// Why no snapshot was taken.
#[derive(Debug, thiserror::Error)]
pub enum SnapshotError {
    /// The input could not be read, or the snapshot could not be written.
    #[error(transparent)]
    Request(#[from] Error),
    /// A selector finds more objects than a function may be given.
    #[error("the input matches more than the limit of {} objects", lists::MAX_ITEMS)]
    TooManyObjects,
    /// The input could not be compressed.
    #[error("the input cannot be stored: {0}")]
    Encode(#[from] Unreadable),
}

/// Creates `new` with the present content of its input.
///
/// `latest` is the number of the input's latest snapshot. If that has the same content, it is only annotated with the
/// present version, so that a restore of the input starts no rollout.
pub async fn take(
    home: &Cluster,
    cipher: &dyn Cipher,
    mut new: InputSnapshot,
    latest: Option<i64>,
) -> Result<(), SnapshotError> {
    let live = read_live(home, &new.spec.input).await?;
    let version = (!live.is_null()).then(|| inputs::revision_of(&new.spec.key, &live));

    if let Some(number) = latest
        && let Some(latest) = get(home, &new.spec.synthesizer, number).await?
        && let Ok(stored) = snapshot::decode(&latest.spec, cipher)
        && snapshot::substance(stored) == snapshot::substance(live.clone())
    {
        let seen = version.map(|version| version.resource_version);
        let patch = json!({"metadata": {"annotations": {keys::SEEN_VERSION: seen}}});
        records::patch::<InputSnapshot>(home, &latest.metadata, patch).await?;
        return Ok(());
    }

    new.spec.version = version;
    snapshot::encode(&mut new.spec, &live, cipher)?;
    home.write_briefly(Verb::Create, &Path::all::<InputSnapshot>("").with("fieldManager", "rondo"), &new).await?;
    Ok(())
}

/// An input as it is now; null if it does not exist.
pub async fn read_live(home: &Cluster, input: &InputSource) -> Result<Value, SnapshotError> {
    let Some(resource) = home.resolve_any(&identity::kind(&input.api_version, &input.kind)).await? else {
        return Ok(Value::Null);
    };
    if input.name.is_empty() {
        let list = crate::inputs::list(home, &resource, &input.namespace, &input.selector).await?;
        return list.ok_or(SnapshotError::TooManyObjects);
    }
    Ok(home.get(&resource.path(&input.namespace, &input.name)).await?.unwrap_or_default())
}

/// A Synthesizer's snapshot with this number, if it exists.
pub async fn get(home: &Cluster, synthesizer: &str, number: i64) -> Result<Option<InputSnapshot>, Error> {
    records::get(home, &Key::new("", &numbered(synthesizer, number))).await
}

/// The inputs, with the `wanted` snapshots in place of the live objects. Those are given by the keys of their refs.
///
/// The caller reads the live objects even so, because that checks the Composition's right to them.
pub async fn substitute(
    home: &Cluster,
    cipher: &dyn Cipher,
    synthesizer: &Synthesizer,
    composition: &Composition,
    wanted: &BTreeMap<String, i64>,
    mut live: Vec<Input>,
) -> Result<Vec<Input>, Problem> {
    if wanted.is_empty() {
        return Ok(live);
    }
    let mut inputs = Vec::new();
    for reference in &synthesizer.spec.refs {
        let key = &reference.key;
        let mut object =
            live.extract_if(.., |input| input.key == *key).next().map_or(Value::Null, |input| input.object);
        if let Some(&number) = wanted.get(key)
            && let Some(bound) = inputs::bound(reference, composition)
        {
            let snapshot = find(home, synthesizer, number, &inputs::source(reference, bound.clone())).await?;
            object = content(&snapshot, cipher, object)?;
            if object.is_null() {
                crate::inputs::absent(reference, &Lack::Absent(bound))?;
            }
        }
        if !object.is_null() {
            inputs.push(Input { key: key.clone(), object });
        }
    }
    Ok(inputs)
}

/// The snapshot with a number, provided that it is one of this input. The right to another proves nothing.
async fn find(
    home: &Cluster,
    synthesizer: &Synthesizer,
    number: i64,
    input: &InputSource,
) -> Result<SnapshotSpec, Problem> {
    let name = Key::of(&synthesizer.metadata).name;
    let what = format!("InputSnapshot {}", numbered(&name, number));
    let found =
        get(home, &name, number).await.map_err(|error| Problem::request_failed(&format!("read {what}"), &error))?;

    let cluster_scoped = InputSource { namespace: String::new(), ..input.clone() };
    match found.map(|found| found.spec) {
        Some(spec) if spec.input == *input || (spec.input == cluster_scoped && !input.name.is_empty()) => Ok(spec),
        _ => Err(Problem::Permanent(format!("{what} does not exist"))),
    }
}

/// The content of a snapshot. While its input is unchanged, the `live` object serves, and no key is needed.
fn content(spec: &SnapshotSpec, cipher: &dyn Cipher, live: Value) -> Result<Value, Problem> {
    if !live.is_null() && spec.version == Some(inputs::revision_of(&spec.key, &live)) {
        return Ok(live);
    }
    snapshot::decode(spec, cipher).map_err(|why| {
        Problem::Permanent(format!("InputSnapshot {} cannot be read: {why}", numbered(&spec.synthesizer, spec.number)))
    })
}
