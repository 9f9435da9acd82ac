//! Reads the inputs of a run from the API server, never from a cache.

use std::cell::Cell;
use std::collections::BTreeMap;

use futures::future::try_join_all;
use rondo_api::messages::ObjectRef;
use rondo_api::{Composition, InputRevision, Ref, Synthesizer};
use rondo_cluster::{Cluster, Error, Resource, Source};
use rondo_objects::identity::{self, Key};
use rondo_objects::{lists, selector};
use rondo_status::inputs::{self, Lack};
use rondo_store::Tenancy;
use serde_json::Value;

use crate::{Input, Problem};

/// The inputs that exist, in the order of the refs. Those that `snapshots` has a key of need not exist.
pub async fn read(
    home: &Cluster,
    tenancy: &Tenancy,
    composition: &Composition,
    synthesizer: &Synthesizer,
    snapshots: &BTreeMap<String, i64>,
) -> Result<Vec<Input>, Problem> {
    let read = async |reference: &Ref| {
        let optional = reference.optional || snapshots.contains_key(&reference.key);
        read_one(home, tenancy, composition, &Ref { optional, ..reference.clone() }).await
    };
    Ok(try_join_all(synthesizer.spec.refs.iter().map(read)).await?.into_iter().flatten().collect())
}

/// The revision of each input, as the status records it.
pub fn revisions(found: &[Input]) -> Vec<InputRevision> {
    found.iter().map(|input| inputs::revision_of(&input.key, &input.object)).collect()
}

/// The input of one ref. `None` if the ref is optional and has no object.
pub async fn read_one(
    home: &Cluster,
    tenancy: &Tenancy,
    composition: &Composition,
    reference: &Ref,
) -> Result<Option<Input>, Problem> {
    let failed = |error| Problem::request_failed(&format!("read input {:?}", reference.key), &error);
    let input = |object| Some(Input { key: reference.key.clone(), object });

    let Some(bound) = inputs::bound(reference, composition) else { return absent(reference, &Lack::Unbound) };
    let Some(resource) = home.resolve_any(&inputs::kind(reference)).await.map_err(failed)? else {
        return absent(reference, &Lack::Unserved);
    };
    let reader = tenancy.acting_for(home, composition);

    if let Some(selector) = &reference.resource.selector {
        admit(tenancy, composition, reference, &identity::object(&resource.kind, &bound))?;
        let selector = selector::to_query(selector).map_err(Problem::permanent)?;
        return match list(&reader, &resource, &bound.namespace, &selector).await.map_err(failed)? {
            Some(matches) => Ok(input(matches)),
            None => Err(too_many(&format!("input {:?}", reference.key))),
        };
    }

    let key = Key::new(resource.scope(&bound.namespace), &bound.name);
    admit(tenancy, composition, reference, &identity::object(&resource.kind, &key))?;
    match reader.get::<Value>(&resource.path(&key.namespace, &key.name)).await {
        Ok(Some(object)) => Ok(input(object)),
        Ok(None) => absent(reference, &Lack::Absent(key)),
        Err(error) => {
            // This 404 is for the whole kind, so what discovery said of it is out of date.
            if error.code() == 404 {
                home.forget(&resource.kind);
            }
            Err(failed(error))
        }
    }
}

/// The list of all objects that match a selector. `None` if there are too many, since a part of them would mislead.
pub(crate) async fn list(
    cluster: &Cluster,
    resource: &Resource,
    namespace: &str,
    selector: &str,
) -> Result<Option<Value>, Error> {
    let source = Source { path: resource.collection(namespace).with("labelSelector", selector), metadata_only: false };
    let count = Cell::new(0);
    let parse_within_limit = |json: &str| {
        count.set(count.get() + 1);
        (count.get() <= lists::MAX_ITEMS).then(|| serde_json::from_str(json))
    };
    let (items, _) = cluster.list(&source, parse_within_limit).await?;

    let items: Result<Vec<Value>, _> = items.into_iter().collect();
    let items = items.map_err(|error| Error::Garbled(error.to_string()))?;
    if count.get() > lists::MAX_ITEMS {
        return Ok(None);
    }
    Ok(Some(lists::new(&resource.kind, items)))
}

pub(crate) fn too_many(what: &str) -> Problem {
    Problem::Permanent(format!("{what} matches more than the limit of {} objects", lists::MAX_ITEMS))
}

/// The result for a ref that has no object: nothing if the ref is optional, and otherwise an error.
pub fn absent(reference: &Ref, lack: &Lack) -> Result<Option<Input>, Problem> {
    if reference.optional { Ok(None) } else { Err(Problem::Permanent(lack.explain(reference))) }
}

/// Checks that an object may fill a ref. The wrong API version is an error even for an optional ref.
pub fn admit(tenancy: &Tenancy, composition: &Composition, reference: &Ref, object: &ObjectRef) -> Result<(), Problem> {
    let wanted = inputs::kind(reference);
    if !reference.resource.version.is_empty() && object.kind != wanted {
        return Err(Problem::Permanent(format!(
            "input {:?} asks for {}, but the cluster has {} as {}",
            reference.key, wanted.api_version, wanted.kind, object.kind.api_version
        )));
    }
    if tenancy.no_cross_namespace_bindings
        && let Some(why) = inputs::trespass(reference, composition, &Key::new(&object.namespace, &object.name))
    {
        return Err(Problem::permanent(why));
    }
    Ok(())
}
