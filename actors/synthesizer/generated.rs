//! Gets a run its generated values.
//!
//! The first values of a Composition are stored only when its function has succeeded. By then its output is known, and
//! so is whether older data is about, for which new values would be the wrong ones.

use futures::{StreamExt, TryStreamExt, stream};
use rondo_api::messages::ObjectRef;
use rondo_api::{Composition, Generate};
use rondo_cluster::{Cluster, Error};
use rondo_functions::function::Problem;
use rondo_functions::function::generated::{Store, preview};
use rondo_manifest::marks::Owner;
use rondo_objects::meta::terminating;
use rondo_objects::target::managed_cluster;
use rondo_reconcile::hub;
use rondo_slices::codec::Content;
use rondo_slices::synthesized::Run;
use rondo_slices::{generated, survivors};
use serde_json::Value;

use super::Purpose;
use crate::runtime::context::Context;

/// How many objects are looked for at once.
const WIDTH: usize = 8;

/// The generated values of one run.
#[derive(Default)]
pub struct Values {
    /// Their Secret, if any are wanted.
    pub secret: Option<Value>,
    /// Where they are to go, if they have been drawn for this run and are not stored yet.
    unstored: Option<Store>,
}

impl Values {
    pub async fn get(
        context: &Context,
        composition: &Composition,
        wanted: &[Generate],
        purpose: Purpose,
        run: &mut Run,
    ) -> Result<Self, Problem> {
        if wanted.is_empty() {
            return Ok(Self::default());
        }
        let store = Store::open(&context.home, &context.config.tenancy, composition).await;
        let store = store.map_err(|error| Problem::of("read the generated values", &error))?;
        if purpose == Purpose::Preflight {
            return Ok(Self { secret: Some(preview(composition, wanted, &store.secret)?), unstored: None });
        }
        if store.secret.is_null() && composition.status.current_synthesis.is_none() {
            return Ok(Self { secret: Some(store.draw(composition, wanted, run)?), unstored: Some(store) });
        }
        Ok(Self { secret: Some(store.complete(composition, wanted, run).await?), unstored: None })
    }

    /// Stores values that were drawn for this output. It fails if the Composition seems to have had others before.
    pub async fn keep(
        self,
        context: &Context,
        composition: &Composition,
        wanted: &[Generate],
        output: &[Content],
        run: &mut Run,
    ) -> Result<(), Problem> {
        let Some((store, secret)) = self.unstored.zip(self.secret) else { return Ok(()) };
        if let Some(survivor) = find_survivor(context, composition, output).await?
            && let Some(why) = generated::refusal_beside(&survivor, composition, wanted, &mut run.generated)
        {
            return Err(Problem::Lasting(why));
        }
        store.create(&secret, composition, wanted, run).await
    }
}

/// An object that may hold or use earlier values. A restore can bring it back before their Secret.
async fn find_survivor(
    context: &Context,
    composition: &Composition,
    output: &[Content],
) -> Result<Option<ObjectRef>, Problem> {
    let target = context.targets.connect_as(composition).await;
    let target = target.map_err(|why| Problem::Passing(format!("cannot reach the target: {why}")))?;
    let owner = Owner::of(composition, "", &context.config.field_manager);
    let failed = |error| Problem::of("look for objects that it has applied", &error);

    let (kinds, suspects) = match managed_cluster(composition) {
        Some(_) => (vec![hub::kind()], Vec::new()),
        None => (survivors::usual_kinds(), survivors::suspects(output, composition)),
    };
    let stays = |live: &Value| !terminating(live);
    let marked =
        rondo_reconcile::execute::labelled_where(&target, &kinds, &owner.set, &owner.key.namespace, stays).await;
    if let Some(first) = marked.map_err(failed)?.into_iter().next() {
        return Ok(Some(first));
    }
    let found = stream::iter(&suspects).map(|suspect| if_survivor(&target, &owner, suspect)).buffered(WIDTH);
    let found: Vec<_> = found.try_collect().await.map_err(failed)?;
    Ok(found.into_iter().flatten().next())
}

async fn if_survivor(target: &Cluster, owner: &Owner, suspect: &ObjectRef) -> Result<Option<ObjectRef>, Error> {
    let Some(resource) = target.resolve_any(&suspect.kind).await? else { return Ok(None) };
    let object = resource.normalise(suspect);
    match target.get_metadata(&resource.path(&object.namespace, &object.name)).await {
        Ok(Some(live)) if survivors::is_survivor(&live, &object, owner) => Ok(Some(object)),
        Err(error) if error.code() != 403 => Err(error),
        Ok(_) | Err(_) => Ok(None),
    }
}
