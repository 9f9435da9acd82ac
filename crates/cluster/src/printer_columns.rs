//! What the printer columns of a CRD tell about its resources.

use std::collections::HashMap;
use std::time::Duration;

use rondo_objects::health;
use serde_json::Value;
use tokio::sync::Mutex;
use tokio::time::Instant;

use crate::{Cluster, Error, Path};

/// How long an answer is kept. A CRD can be large, and every new resource asks.
const MAX_AGE: Duration = Duration::from_secs(60);

/// For the name of each CRD, whether it shows a `Ready` condition, and when that was read.
#[derive(Default)]
pub(crate) struct PrinterColumnCache(Mutex<HashMap<String, (bool, Instant)>>);

impl Cluster {
    /// Whether the CRD of this name has a printer column for the condition `Ready`. Without the right to read CRDs, it
    /// has none.
    pub async fn shows_ready_condition(&self, crd: &str) -> Result<bool, Error> {
        let mut known = self.server.printer_columns.0.lock().await;
        if let Some((shows, read_at)) = known.get(crd)
            && read_at.elapsed() < MAX_AGE
        {
            return Ok(*shows);
        }

        let shows = match self.as_itself().get::<Value>(&Path::crd(crd)).await {
            Ok(found) => found.is_some_and(|crd| health::shows_ready_condition(&crd)),
            Err(error) if error.code() == 403 => false,
            Err(error) => return Err(error),
        };
        known.insert(crd.into(), (shows, Instant::now()));
        Ok(shows)
    }
}
