//! Reads the inputs of a run afresh.

use std::cell::Cell;

use futures::future::try_join_all;
use rondo_api::messages::ObjectRef;
use rondo_api::{Composition, InputRevision, Ref, Synthesizer};
use rondo_cluster::{Cluster, Error, Resource, Source};
use rondo_objects::identity::{self, Key};
use rondo_objects::{lists, selector};
use rondo_status::inputs::{self, Lack};
use rondo_store::Tenancy;
use serde_json::Value;

use super::Problem;
use crate::Input;

/// The inputs that exist, in the order of the refs, and their revisions.
pub async fn read(
    home: &Cluster,
    tenancy: &Tenancy,
    composition: &Composition,
    synthesizer: &Synthesizer,
) -> Result<(Vec<Input>, Vec<InputRevision>), Problem> {
    let found =
        try_join_all(synthesizer.spec.refs.iter().map(|reference| read_one(home, tenancy, composition, reference)))
            .await?;
    let found: Vec<Input> = found.into_iter().flatten().collect();
    let revisions = found.iter().map(|input| inputs::revision_of(&input.key, &input.object)).collect();
    Ok((found, revisions))
}

/// One input, unless it is optional and does not exist.
pub async fn read_one(
    home: &Cluster,
    tenancy: &Tenancy,
    composition: &Composition,
    reference: &Ref,
) -> Result<Option<Input>, Problem> {
    let failed = |error| Problem::of(&format!("read input {:?}", reference.key), &error);
    let Some(bound) = inputs::bound(reference, composition) else { return absent(reference, &Lack::Unbound) };
    let Some(resource) = home.resolve_any(&inputs::kind(reference)).await.map_err(failed)? else {
        return absent(reference, &Lack::Unserved);
    };
    if let Some(selector) = &reference.resource.selector {
        admit(tenancy, composition, reference, &identity::object(&resource.kind, &bound))?;
        let selector = selector::spelled(selector).map_err(Problem::Lasting)?;
        let matches = list(&tenancy.acting_for(home, composition), &resource, &bound.namespace, &selector).await;
        let object = matches.map_err(failed)?.ok_or_else(|| too_many(&format!("input {:?}", reference.key)))?;
        return Ok(Some(Input { key: reference.key.clone(), object }));
    }
    let object = Key::new(resource.scope(&bound.namespace), &bound.name);
    admit(tenancy, composition, reference, &identity::object(&resource.kind, &object))?;
    match tenancy.acting_for(home, composition).get::<Value>(&resource.path(&object.namespace, &object.name)).await {
        Ok(Some(object)) => Ok(Some(Input { key: reference.key.clone(), object })),
        Ok(None) => absent(reference, &Lack::Absent(object)),
        Err(error) => {
            if error.code() == 404 {
                home.forget(&resource.kind);
            }
            Err(failed(error))
        }
    }
}

/// All objects that meet a selector, unless there are too many. It is never a part of them.
pub(super) async fn list(
    cluster: &Cluster,
    resource: &Resource,
    namespace: &str,
    selector: &str,
) -> Result<Option<Value>, Error> {
    let source = Source { path: resource.collection(namespace).with("labelSelector", selector), metadata_only: false };
    let count = Cell::new(0);
    let read = |json: &str| (count.replace(count.get() + 1) < lists::MAX_ITEMS).then(|| serde_json::from_str(json));
    let items: Result<_, _> = cluster.list(&source, read).await?.0.into_iter().collect();
    let items = items.map_err(|error| Error::Garbled(error.to_string()))?;
    Ok((count.get() <= lists::MAX_ITEMS).then(|| lists::new(&resource.kind, items)))
}

pub(super) fn too_many(what: &str) -> Problem {
    Problem::Lasting(format!("{what} matches more than the limit of {} objects", lists::MAX_ITEMS))
}

/// What it means for a ref that it has no object.
pub fn absent(reference: &Ref, lack: &Lack) -> Result<Option<Input>, Problem> {
    if reference.optional { Ok(None) } else { Err(Problem::Lasting(lack.explain(reference))) }
}

/// Checks that an object may fill a ref. Not even an optional input is absent for being in the wrong version.
pub fn admit(tenancy: &Tenancy, composition: &Composition, reference: &Ref, object: &ObjectRef) -> Result<(), Problem> {
    let kind = inputs::kind(reference);
    if !reference.resource.version.is_empty() && object.kind != kind {
        let (key, wanted, served) = (&reference.key, &kind.api_version, &object.kind.api_version);
        return Err(Problem::Lasting(format!(
            "input {key:?} asks for {wanted}, but the cluster has {} as {served}",
            kind.kind
        )));
    }
    let trespass = inputs::trespass(reference, composition, &Key::new(&object.namespace, &object.name));
    trespass.filter(|_| tenancy.no_cross_namespace_bindings).map_or(Ok(()), |why| Err(Problem::Lasting(why)))
}
