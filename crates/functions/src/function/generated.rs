//! Reads a Composition's generated values, and stores new ones before any object gets them.

use rondo_api::{Composition, Generate, LookedUp};
use rondo_cluster::{Cluster, Error, OwnRecord, Path, Verb};
use rondo_objects::identity::{describe, text};
use rondo_slices::generated;
use rondo_slices::synthesized::Run;
use rondo_store::Tenancy;
use serde_json::Value;

use super::Problem;

const CONFLICTS: usize = 5;

/// The Secret of a Composition's values, and whoever may read it.
pub struct Store {
    cluster: Cluster,
    collection: Path,
    name: String,
    /// Null if there is none.
    pub secret: Value,
}

impl Store {
    /// Reads it with Rondo's own rights or, if those do not reach, with the Composition's.
    pub async fn open(home: &Cluster, tenancy: &Tenancy, composition: &Composition) -> Result<Self, Error> {
        let object = generated::secret(composition);
        let collection = Path::collection("v1", "secrets", &object.namespace);
        let (path, mut cluster) = (collection.clone().named(&object.name), home.clone());
        let mut found = cluster.get(&path).await;
        if found.as_ref().is_err_and(|error| error.code() == 403) && tenancy.service_account(composition).is_some() {
            cluster = tenancy.acting_for(home, composition);
            found = cluster.get(&path).await;
        }
        Ok(Self { secret: found?.unwrap_or_default(), cluster, collection, name: object.name })
    }

    /// The Secret with new values, for a Composition that has none stored. Should one appear, the run is repeated.
    pub fn draw(&self, composition: &Composition, wanted: &[Generate], run: &mut Run) -> Result<Value, Problem> {
        run.lookups.objects.push(LookedUp {
            object: generated::secret(composition),
            generated: true,
            ..Default::default()
        });
        let blank = Composition { status: Default::default(), ..composition.clone() };
        generated::complete(&blank, wanted, &Value::Null, random).map_err(Problem::Lasting)
    }

    /// Stores what [`Self::draw`] has made. If somebody else has been first, the output has the wrong values.
    pub async fn create(
        self,
        secret: &Value,
        composition: &Composition,
        wanted: &[Generate],
        run: &mut Run,
    ) -> Result<(), Problem> {
        let created: Value = match self.cluster.write(Verb::Create, &self.collection, secret).await {
            Err(error) if error.code() == 409 => return Err(Problem::Busy),
            created => created.map_err(|error| not_stored(composition, &error))?,
        };
        for looked_up in run.lookups.objects.iter_mut().filter(|looked_up| looked_up.generated) {
            looked_up.version = text(&created, "/metadata/resourceVersion").into();
        }
        run.generated = generated::record(composition, wanted);
        Ok(())
    }

    /// The Secret with every wanted value. Of two workers that race, the second takes what the first has stored.
    pub async fn complete(
        mut self,
        composition: &Composition,
        wanted: &[Generate],
        run: &mut Run,
    ) -> Result<Value, Problem> {
        let (object, path) = (generated::secret(composition), self.collection.clone().named(&self.name));
        let failed = |error| not_stored(composition, &error);
        let mut completed = Err(Problem::Passing("the Secret of generated values keeps changing".into()));
        for _ in 0..CONFLICTS {
            let written = match generated::complete(composition, wanted, &self.secret, random) {
                Err(why) => {
                    completed = Err(Problem::Lasting(why));
                    break;
                }
                Ok(next) if next == self.secret => Ok(next),
                Ok(next) if self.secret.is_null() => self.cluster.write(Verb::Create, &self.collection, &next).await,
                Ok(next) => self.cluster.write(Verb::Replace, &path, &next).await,
            };
            match written {
                Err(error) if error.code() == 409 => {
                    self.secret = self.cluster.get(&path).await.map_err(failed)?.unwrap_or_default()
                }
                written => {
                    self.secret = written.map_err(failed)?;
                    (run.generated, completed) = (generated::record(composition, wanted), Ok(()));
                    break;
                }
            }
        }
        let version = text(&self.secret, "/metadata/resourceVersion").into();
        run.lookups.objects.push(LookedUp { object, version, generated: true, ..Default::default() });
        completed.map(|()| self.secret)
    }

    /// Deletes the Secret, if Rondo has stored values in it.
    pub async fn delete(self) -> Result<(), Error> {
        if self.secret["metadata"]["labels"][rondo_api::keys::GENERATED].is_null() {
            return Ok(());
        }
        let permit = OwnRecord::new(Some(text(&self.secret, "/metadata/uid")));
        match self.cluster.delete(&self.collection.named(&self.name), permit).await {
            Err(error) if error.code() != 404 => Err(error),
            _ => Ok(()),
        }
    }
}

fn not_stored(composition: &Composition, error: &Error) -> Problem {
    Problem::of(&format!("store the generated values in {}", describe(&generated::secret(composition))), error)
}

/// The Secret as a preview sees it: what is `stored`, and placeholders for the rest.
pub fn preview(composition: &Composition, wanted: &[Generate], stored: &Value) -> Result<Value, Problem> {
    generated::complete(composition, wanted, stored, generated::placeholder).map_err(Problem::Lasting)
}

fn random(wanted: &Generate) -> String {
    // The first six bytes of such a UUID come straight from the system's random source.
    generated::make(wanted, |characters| characters[(uuid::Uuid::new_v4().as_u128() >> 80) as usize % characters.len()])
}
