//! Gets a run its generated values.
//!
//! The first values of a Composition are stored only when its function has succeeded. By then its output is known, and
//! so is whether older data exists, for which new values would be the wrong ones.

use futures::{StreamExt, TryStreamExt, stream};
use rondo_api::messages::ObjectRef;
use rondo_api::{Composition, Generate};
use rondo_cluster::{Cluster, Error};
use rondo_functions::Problem;
use rondo_functions::generated::{Store, draw, preview};
use rondo_manifest::marks::Owner;
use rondo_objects::meta::terminating;
use rondo_objects::target::managed_cluster;
use rondo_reconcile::execute::labelled_where;
use rondo_reconcile::hub;
use rondo_slices::codec::Content;
use rondo_slices::synthesized::Run;
use rondo_slices::{generated, survivors};
use serde_json::Value;

use crate::runtime::context::Context;

/// How many objects are looked for at once.
const CONCURRENT_READS: usize = 8;

/// What a function is run for.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Purpose {
    Synthesis,
    /// A trial before a rollout, which must store nothing.
    Preflight,
}

/// How a run gets the values that are not stored yet.
#[derive(Debug, PartialEq, Eq)]
enum MissingValues {
    UsePlaceholders,
    StoreAfterRun,
    StoreBeforeRun,
}

impl MissingValues {
    fn decide(purpose: Purpose, composition: &Composition, stored: &Value) -> Self {
        if purpose == Purpose::Preflight {
            Self::UsePlaceholders
        } else if stored.is_null() && composition.status.current_synthesis.is_none() {
            Self::StoreAfterRun
        } else {
            Self::StoreBeforeRun
        }
    }
}

/// The generated values of one run, as a Secret.
pub enum GeneratedValues {
    /// The Synthesizer generates none.
    NotWanted,
    /// Nothing remains to be stored.
    Settled(Value),
    /// These are the Composition's first values, and are not stored yet.
    Drawn { secret: Value, store: Box<Store> },
}

impl GeneratedValues {
    pub async fn get(
        context: &Context,
        composition: &Composition,
        wanted: &[Generate],
        purpose: Purpose,
        run: &mut Run,
    ) -> Result<Self, Problem> {
        if wanted.is_empty() {
            return Ok(Self::NotWanted);
        }
        let store = Store::open(&context.home, &context.config.tenancy, composition).await;
        let store = store.map_err(|error| Problem::request_failed("read the generated values", &error))?;

        Ok(match MissingValues::decide(purpose, composition, &store.secret) {
            MissingValues::UsePlaceholders => Self::Settled(preview(composition, wanted, &store.secret)?),
            MissingValues::StoreAfterRun => {
                Self::Drawn { secret: draw(composition, wanted, run)?, store: store.into() }
            }
            MissingValues::StoreBeforeRun => Self::Settled(store.complete(composition, wanted, run).await?),
        })
    }

    pub fn secret(&self) -> Option<&Value> {
        match self {
            Self::NotWanted => None,
            Self::Settled(secret) | Self::Drawn { secret, .. } => Some(secret),
        }
    }

    /// Stores values that were drawn for this output. This fails if the Composition seems to have had others before.
    pub async fn store_if_new(
        self,
        context: &Context,
        composition: &Composition,
        wanted: &[Generate],
        output: &[Content],
        run: &mut Run,
    ) -> Result<(), Problem> {
        let Self::Drawn { secret, store } = self else { return Ok(()) };
        if let Some(survivor) = find_survivor(context, composition, output).await?
            && let Some(why) = generated::refusal_beside(&survivor, composition, wanted, &mut run.generated)
        {
            return Err(Problem::permanent(why));
        }
        store.create(&secret, composition, wanted, run).await
    }
}

/// An object that may hold or use earlier values. A restore can bring such an object back before the Secret.
async fn find_survivor(
    context: &Context,
    composition: &Composition,
    output: &[Content],
) -> Result<Option<ObjectRef>, Problem> {
    let target = context.targets.connect_as(composition).await;
    let target = target.map_err(|why| Problem::Transient(format!("cannot reach the target: {why}")))?;
    let owner = Owner::of(composition, "", &context.config.field_manager);
    let failed = |error| Problem::request_failed("look for objects that it has applied", &error);

    let (kinds, suspects) = match managed_cluster(composition) {
        Some(_) => (vec![hub::kind()], Vec::new()),
        None => (survivors::usual_kinds(), survivors::suspects(output, composition)),
    };
    let stays = |live: &Value| !terminating(live);
    let marked = labelled_where(&target, &kinds, &owner.set, &owner.key.namespace, stays).await;
    if let Some(first) = marked.map_err(failed)?.into_iter().next() {
        return Ok(Some(first));
    }

    let found =
        stream::iter(&suspects).map(|suspect| check_suspect(&target, &owner, suspect)).buffered(CONCURRENT_READS);
    let found: Vec<_> = found.try_collect().await.map_err(failed)?;
    Ok(found.into_iter().flatten().next())
}

/// The suspect, if it exists and is a survivor. One that may not be read does not count.
async fn check_suspect(target: &Cluster, owner: &Owner, suspect: &ObjectRef) -> Result<Option<ObjectRef>, Error> {
    let Some(resource) = target.resolve_any(&suspect.kind).await? else { return Ok(None) };
    let object = resource.normalise(suspect);
    match target.get_metadata(&resource.path(&object.namespace, &object.name)).await {
        Ok(Some(live)) if survivors::is_survivor(&live, &object, owner) => Ok(Some(object)),
        Err(error) if error.code() != 403 => Err(error),
        Ok(_) | Err(_) => Ok(None),
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn only_the_very_first_values_wait_for_the_output() {
        let new = Composition::default();
        let synthesized = serde_json::from_value(json!({"status": {"currentSynthesis": {}}})).unwrap();
        for (purpose, composition, stored, expected) in [
            (Purpose::Synthesis, &new, Value::Null, MissingValues::StoreAfterRun),
            (Purpose::Synthesis, &new, json!({}), MissingValues::StoreBeforeRun),
            (Purpose::Synthesis, &synthesized, Value::Null, MissingValues::StoreBeforeRun),
            (Purpose::Preflight, &new, Value::Null, MissingValues::UsePlaceholders),
        ] {
            assert_eq!(MissingValues::decide(purpose, composition, &stored), expected);
        }
    }
}
