//! Reads the inputs of a run afresh.

use futures::future::try_join_all;
use rondo_api::{Composition, InputRevision, Ref, Synthesizer};
use rondo_apply::cluster::Cluster;
use rondo_plan::identity::Key;
use rondo_plan::inputs;
use rondo_render::Input;
use serde_json::Value;

use super::Problem;
use crate::Tenancy;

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

async fn read_one(
    home: &Cluster,
    tenancy: &Tenancy,
    composition: &Composition,
    reference: &Ref,
) -> Result<Option<Input>, Problem> {
    let absent =
        |lack: inputs::Lack| if reference.optional { Ok(None) } else { Err(Problem::Lasting(lack.explain(reference))) };
    let failed = |error| Problem::of(&format!("read input {:?}", reference.key), &error);
    let Some(bound) = inputs::bound(reference, composition) else { return absent(inputs::Lack::Unbound) };
    let kind = inputs::kind(reference);
    let Some(resource) = home.resolve_any(&kind).await.map_err(failed)? else { return absent(inputs::Lack::Unserved) };
    // Not even an optional input is absent because it was asked for in the wrong version.
    if !reference.resource.version.is_empty() && resource.kind != kind {
        let (key, wanted, served) = (&reference.key, &kind.api_version, &resource.kind.api_version);
        return Err(Problem::Lasting(format!(
            "input {key:?} asks for {wanted}, but the cluster has {} as {served}",
            kind.kind
        )));
    }
    let object = Key::new(resource.scope(&bound.namespace), &bound.name);
    if let Some(why) = inputs::trespass(reference, composition, &object).filter(|_| tenancy.no_cross_namespace_bindings)
    {
        return Err(Problem::Lasting(why));
    }
    match tenancy.acting_for(home, composition).get::<Value>(&resource.path(&object.namespace, &object.name)).await {
        Ok(Some(object)) => Ok(Some(Input { key: reference.key.clone(), object })),
        Ok(None) => absent(inputs::Lack::Absent(object)),
        Err(error) => {
            if error.code() == 404 {
                home.forget(&resource.kind);
            }
            Err(failed(error))
        }
    }
}
