//! The Secret that holds a Composition's generated values.
//!
//! New values are stored before any object gets them, so a value that has been applied is never lost. There are two
//! ways to get them:
//!
//! - The first values are drawn in memory ([`draw`]), and stored only when the function has succeeded
//!   ([`Store::create`]).
//! - Later ones are added to the stored Secret before the function runs ([`Store::complete`]).

use rondo_api::{Composition, Generate, LookedUp, keys};
use rondo_cluster::{Cluster, Error, OwnRecord, Path, Verb};
use rondo_objects::identity::describe;
use rondo_objects::json::text;
use rondo_slices::generated;
use rondo_slices::synthesized::Run;
use rondo_store::Tenancy;
use serde_json::Value;

use crate::Problem;

/// How often a write is tried while other workers get in between.
const MAX_CONFLICTS: usize = 5;

/// The Secret of a Composition's generated values, with a client that may read it.
pub struct Store {
    cluster: Cluster,
    collection: Path,
    path: Path,
    /// The Secret as it was last read or written; null if there is none.
    pub secret: Value,
}

impl Store {
    /// Reads the Secret with Rondo's own rights or, if those are not enough, with the Composition's.
    pub async fn open(home: &Cluster, tenancy: &Tenancy, composition: &Composition) -> Result<Self, Error> {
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
        Ok(Self { secret: found?.unwrap_or_default(), cluster, collection, path })
    }

    /// Stores what [`draw`] has made. If another worker was first, the output has the wrong values, and the run is
    /// repeated.
    pub async fn create(
        self,
        secret: &Value,
        composition: &Composition,
        wanted: &[Generate],
        run: &mut Run,
    ) -> Result<(), Problem> {
        let created: Value = match self.cluster.write(Verb::Create, &self.collection, secret).await {
            Ok(created) => created,
            Err(error) if error.code() == 409 => return Err(Problem::Busy),
            Err(error) => return Err(not_stored(composition, &error)),
        };
        for looked_up in run.lookups.objects.iter_mut().filter(|looked_up| looked_up.generated) {
            looked_up.version = text(&created, "/metadata/resourceVersion").into();
        }
        run.generated = generated::record(composition, wanted);
        Ok(())
    }

    /// Stores the wanted values that are missing or due for rotation, and returns the Secret. Of two workers that
    /// race, the second takes what the first has stored.
    pub async fn complete(
        mut self,
        composition: &Composition,
        wanted: &[Generate],
        run: &mut Run,
    ) -> Result<Value, Problem> {
        let failed = |error| not_stored(composition, &error);
        for _ in 0..MAX_CONFLICTS {
            let next = match generated::desired_secret(composition, wanted, &self.secret, random) {
                Ok(next) => next,
                Err(why) => {
                    // The Secret is followed even now, so that fixing it brings another synthesis.
                    follow(composition, &self.secret, run);
                    return Err(Problem::permanent(why));
                }
            };
            match self.write(next).await {
                Ok(secret) => {
                    run.generated = generated::record(composition, wanted);
                    follow(composition, &secret, run);
                    return Ok(secret);
                }
                Err(error) if error.code() == 409 => {
                    self.secret = self.cluster.get(&self.path).await.map_err(failed)?.unwrap_or_default();
                }
                Err(error) => return Err(failed(error)),
            }
        }
        follow(composition, &self.secret, run);
        Err(Problem::transient("the Secret of generated values keeps changing"))
    }

    /// Writes the Secret if it has changed, and returns it as it is stored.
    async fn write(&self, next: Value) -> Result<Value, Error> {
        if next == self.secret {
            Ok(next)
        } else if self.secret.is_null() {
            self.cluster.write(Verb::Create, &self.collection, &next).await
        } else {
            self.cluster.write(Verb::Replace, &self.path, &next).await
        }
    }

    /// Deletes the Secret, if Rondo has stored values in it.
    pub async fn delete(self) -> Result<(), Error> {
        if self.secret["metadata"]["labels"][keys::GENERATED].is_null() {
            return Ok(());
        }
        let permit = OwnRecord::new(Some(text(&self.secret, "/metadata/uid")));
        match self.cluster.delete(&self.path, permit).await {
            Err(error) if error.code() != 404 => Err(error),
            _ => Ok(()),
        }
    }
}

/// A Secret with new values, for a Composition that has none stored. Should one appear, the run is repeated.
pub fn draw(composition: &Composition, wanted: &[Generate], run: &mut Run) -> Result<Value, Problem> {
    follow(composition, &Value::Null, run);
    let without_history = Composition { status: Default::default(), ..composition.clone() };
    generated::desired_secret(&without_history, wanted, &Value::Null, random).map_err(Problem::permanent)
}

/// The Secret as a preview sees it: what is `stored`, and placeholders for the rest.
pub fn preview(composition: &Composition, wanted: &[Generate], stored: &Value) -> Result<Value, Problem> {
    generated::desired_secret(composition, wanted, stored, generated::placeholder).map_err(Problem::permanent)
}

/// Records the Secret among the run's lookups, so that a change to it brings a refresh.
fn follow(composition: &Composition, secret: &Value, run: &mut Run) {
    run.lookups.objects.push(LookedUp {
        object: generated::secret(composition),
        version: text(secret, "/metadata/resourceVersion").into(),
        generated: true,
        ..Default::default()
    });
}

fn not_stored(composition: &Composition, error: &Error) -> Problem {
    let secret = describe(&generated::secret(composition));
    Problem::request_failed(&format!("store the generated values in {secret}"), error)
}

fn random(wanted: &Generate) -> String {
    generated::make(wanted, |characters| {
        // The first six bytes of such a UUID come straight from the system's random source.
        let number = (uuid::Uuid::new_v4().as_u128() >> 80) as usize;
        characters[number % characters.len()]
    })
}
