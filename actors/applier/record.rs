//! Answers a pass's questions from the cluster that holds the Compositions.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use futures::FutureExt;
use futures::future::LocalBoxFuture;
use rondo_api::Composition;
use rondo_api::messages::ObjectRef;
use rondo_apply::cluster::{Cluster, Error, Path};
use rondo_apply::pass::{Presence, Record};
use rondo_bus::Keys;
use rondo_plan::identity::{self, Identity, Key};
use rondo_plan::{dependencies, meta, stored, update};
use serde_json::Value;
use tokio::sync::{Mutex, OnceCell};

use crate::records;

/// Whether a pass that began from `began` may go on now that the Composition is `now`.
pub fn still_applies(began: &Composition, now: &Composition) -> bool {
    began.metadata.uid == now.metadata.uid
        && identity::current_uuid(began) == identity::current_uuid(now)
        && began.spec.service_account_name == now.spec.service_account_name
        && dependencies::applicable(now)
        && meta::context(began) == meta::context(now)
}

pub struct Live<'a> {
    home: &'a Cluster,
    composition: &'a Composition,
    keys: Arc<Keys>,
    /// When the last check began, and what it found.
    checked: Mutex<(Instant, bool)>,
    previous: OnceCell<HashMap<Identity, String>>,
}

impl<'a> Live<'a> {
    pub fn new(home: &'a Cluster, composition: &'a Composition, keys: Arc<Keys>) -> Self {
        Self { home, composition, keys, checked: Mutex::new((Instant::now(), true)), previous: OnceCell::new() }
    }

    async fn read_previous(&self) -> Result<HashMap<Identity, String>, Error> {
        let (slices, _) =
            records::slices(self.home, self.composition, self.composition.status.previous_synthesis.as_ref()).await?;
        let objects = stored::read(&slices, &*self.keys, &identity::job(self.composition, "")).objects.into_iter();
        Ok(objects
            .filter(|one| !one.deleted && !one.patch)
            .filter_map(|one| Some((Identity::from(&one.object), one.content.ok()?.text)))
            .collect())
    }
}

impl Record for Live<'_> {
    fn is_current(&self, age: Duration) -> LocalBoxFuture<'_, Result<bool, Error>> {
        let asked = Instant::now();
        async move {
            // Callers that queue here share the next read, which begins after all of them asked.
            let mut checked = self.checked.lock().await;
            if checked.1 && checked.0 + age <= asked {
                let began = Instant::now();
                let now = records::get::<Composition>(self.home, &Key::of(&self.composition.metadata)).await?;
                *checked = (began, now.is_some_and(|now| still_applies(self.composition, &now)));
            }
            Ok(checked.1)
        }
        .boxed_local()
    }

    fn previous<'a>(&'a self, object: &'a ObjectRef) -> LocalBoxFuture<'a, Result<Option<Value>, Error>> {
        async move {
            let manifests = self.previous.get_or_try_init(|| self.read_previous()).await?;
            Ok(manifests.get(&object.into()).and_then(|text| serde_json::from_str(text).ok()))
        }
        .boxed_local()
    }

    fn presence<'a>(&'a self, composition: &'a Key) -> LocalBoxFuture<'a, Result<Presence, Error>> {
        presence(self.home, composition).boxed_local()
    }
}

pub async fn presence(home: &Cluster, composition: &Key) -> Result<Presence, Error> {
    Ok(match home.get_metadata(&Path::of::<Composition>(composition)).await? {
        None => Presence::Gone,
        Some(found) if update::terminating(&found) => Presence::Leaving,
        Some(_) => Presence::Alive,
    })
}
