//! A server's version and all of its kinds at once, which is what a chart wants to know.

use std::sync::Arc;
use std::time::Duration;

use futures::future::join_all;
use http::Method;
use rondo_objects::identity::text;
use serde_json::Value;
use tokio::time::{Instant, timeout};

use crate::{Cluster, Error, JSON, Path};

/// An aggregated API that hangs must not use up a function's time.
const PATIENCE: Duration = Duration::from_secs(10);

/// What a server serves.
#[derive(Debug, Default)]
pub struct Survey {
    /// Such as `v1.34.1`.
    pub version: String,
    /// Each API version, with its kinds or the reason why they are unknown.
    pub apis: Vec<(String, Result<Vec<String>, Error>)>,
}

/// The last survey, and when it ended.
#[derive(Default)]
pub(crate) struct Cache(tokio::sync::Mutex<Option<(Instant, Surveyed)>>);

type Surveyed = Result<Arc<Survey>, Error>;

impl Cluster {
    /// A survey that had not ended `max_age` ago. Callers that wait for one share it, even if it fails.
    pub async fn survey(&self, max_age: Duration) -> Result<Arc<Survey>, Error> {
        let asked = Instant::now();
        let mut last = self.shared.survey.0.lock().await;
        match &*last {
            Some((ended, outcome)) if *ended > asked || outcome.is_ok() && ended.elapsed() < max_age => outcome.clone(),
            _ => {
                let outcome = self.take_survey().await.map(Arc::new);
                last.insert((Instant::now(), outcome)).1.clone()
            }
        }
    }

    async fn take_survey(&self) -> Result<Survey, Error> {
        let version: Value = patiently(self.call(Method::GET, &Path::root("/version"), JSON, None)).await?;
        let versions = patiently(self.api_versions()).await?;
        let kinds = async |version: String| {
            let resources = patiently(self.resources(&version)).await;
            (version, resources.map(|resources| resources.into_iter().map(|resource| resource.kind.kind).collect()))
        };
        Ok(Survey {
            version: text(&version, "/gitVersion").into(),
            apis: join_all(versions.into_iter().map(kinds)).await,
        })
    }
}

async fn patiently<T>(request: impl Future<Output = Result<T, Error>>) -> Result<T, Error> {
    timeout(PATIENCE, request)
        .await
        .map_err(|_| Error::Unreachable(format!("no answer in {} s", PATIENCE.as_secs())))?
}
