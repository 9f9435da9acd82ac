//! A server's version and all of its kinds at once, which is what a chart wants to know.

use std::sync::Arc;
use std::time::Duration;

use futures::future::join_all;
use rondo_objects::json::text;
use serde_json::Value;
use tokio::sync::Mutex;
use tokio::time::Instant;

use crate::request::{JSON, within};
use crate::{Cluster, Error, Path};

/// An aggregated API that hangs must not use up a function's time.
const STEP_TIMEOUT: Duration = Duration::from_secs(10);

/// What a server serves.
#[derive(Debug, Default)]
pub struct Survey {
    /// Such as `v1.34.1`.
    pub version: String,
    /// Each API version, with its kinds or the reason why they are unknown.
    pub apis: Vec<(String, Result<Vec<String>, Error>)>,
}

#[derive(Default)]
pub(crate) struct SurveyCache(Mutex<Option<LastSurvey>>);

struct LastSurvey {
    ended: Instant,
    result: Result<Arc<Survey>, Error>,
}

impl Cluster {
    /// A survey that had not ended `max_age` ago. Callers that wait for one share it, even if it fails.
    pub async fn survey(&self, max_age: Duration) -> Result<Arc<Survey>, Error> {
        let asked = Instant::now();
        let mut cached = self.server.survey.0.lock().await;
        if let Some(last) = &*cached {
            let ended_while_waiting = last.ended > asked;
            let is_fresh = last.result.is_ok() && last.ended.elapsed() < max_age;
            if ended_while_waiting || is_fresh {
                return last.result.clone();
            }
        }

        let result = self.take_survey().await.map(Arc::new);
        *cached = Some(LastSurvey { ended: Instant::now(), result: result.clone() });
        result
    }

    async fn take_survey(&self) -> Result<Survey, Error> {
        let version: Value = within(STEP_TIMEOUT, self.fetch(&Path::root("/version"), JSON)).await?;
        let api_versions = within(STEP_TIMEOUT, self.api_versions()).await?;

        let with_kinds = async |api_version: String| {
            let resources = within(STEP_TIMEOUT, self.resources(&api_version)).await;
            let kinds = resources.map(|resources| resources.into_iter().map(|resource| resource.kind.kind).collect());
            (api_version, kinds)
        };
        let apis = join_all(api_versions.into_iter().map(with_kinds)).await;
        Ok(Survey { version: text(&version, "/gitVersion").into(), apis })
    }
}
