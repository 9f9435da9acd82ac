//! Keeps the sealing keys of a worker in step with the Secret that holds them.

use std::cell::RefCell;
use std::rc::Rc;
use std::sync::Arc;

use anyhow::{Context as _, Result};
use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use rondo_cluster::{Cluster, Path, Source};
use rondo_slices::keys::Keys;
use serde_json::{Value, json};
use tokio::sync::Mutex;
use tokio_util::task::AbortOnDropHandle;

use crate::records;

/// The Secret of the system namespace that holds the sealing keys.
pub const SECRET: &str = "rondo-sealing-key";
/// The entry that seals. Any other entry of the Secret only opens.
const ACTIVE: &str = "key";

/// The sealing keys of one worker.
pub struct Sealing {
    home: Cluster,
    namespace: String,
    /// Emptied whenever the Secret changes.
    cached: Rc<RefCell<Option<Arc<Keys>>>>,
    changes: Rc<std::cell::Cell<u64>>,
    loading: Mutex<()>,
    _watch: AbortOnDropHandle<()>,
}

impl Sealing {
    /// Follows the Secret in this namespace.
    pub fn new(home: &Cluster, namespace: &str) -> Self {
        let (home, namespace) = (home.clone(), namespace.to_string());
        let (cached, changes) = (Rc::new(RefCell::new(None)), Rc::new(std::cell::Cell::new(0)));
        let source = Source {
            path: secrets(&namespace).with("fieldSelector", &format!("metadata.name={SECRET}")),
            metadata_only: true,
        };
        let watch = {
            let (home, cached, changes) = (home.clone(), cached.clone(), changes.clone());
            async move {
                let forget = |_, _| {
                    cached.take();
                    changes.set(changes.get() + 1);
                };
                home.watch_always(&source, |_| Some(()), forget).await;
            }
        };
        Self {
            home,
            namespace,
            cached,
            changes,
            loading: Mutex::default(),
            _watch: AbortOnDropHandle::new(tokio::task::spawn_local(watch)),
        }
    }

    /// The keys. If one of the `needed` ids is unknown they are read again, since the watch may be behind.
    pub async fn keys<'a>(&self, needed: impl Iterator<Item = &'a str> + Clone) -> Result<Arc<Keys>> {
        let usable =
            || self.cached.borrow().clone().filter(|keys| needed.clone().all(|id| id.is_empty() || keys.knows(id)));
        if let Some(keys) = usable() {
            return Ok(keys);
        }
        let _turn = self.loading.lock().await;
        if let Some(keys) = usable() {
            return Ok(keys);
        }
        let changes = self.changes.get();
        let keys = Arc::new(
            self.load()
                .await
                .with_context(|| format!("cannot get the sealing key from Secret {}/{SECRET}", self.namespace))?,
        );
        self.cached.replace(Some(keys.clone()).filter(|_| changes == self.changes.get()));
        Ok(keys)
    }

    /// The keys that these slices were sealed with, as far as they are to be had.
    pub async fn keys_for(&self, slices: &[rondo_api::ResourceSlice]) -> Result<Arc<Keys>> {
        let encoded = slices.iter().flat_map(|slice| &slice.spec.resources).filter_map(|entry| entry.encoded.as_ref());
        self.keys(encoded.map(|encoded| encoded.key_id.as_str())).await
    }

    async fn load(&self) -> Result<Keys> {
        let path = secrets(&self.namespace).named(SECRET);
        let secret = match self.home.get::<Value>(&path).await? {
            Some(secret) => secret,
            None => {
                self.create().await?;
                self.home.get(&path).await?.context("it was deleted as soon as it was made")?
            }
        };
        keys_in(&secret)
    }

    /// Another process may get there first, which is as good.
    async fn create(&self) -> Result<()> {
        let material = Keys::generate().context("the system has no randomness to give")?;
        let secret = json!({"metadata": {"name": SECRET}, "data": {ACTIVE: BASE64_STANDARD.encode(material)}});
        match records::create_in_own_namespace(&self.home, &secrets(&self.namespace), &self.namespace, &secret).await {
            Err(error) if error.code() != 409 => Err(error.into()),
            _ => Ok(()),
        }
    }
}

/// The Secret, if it exists.
pub async fn read(home: &Cluster, namespace: &str) -> Result<Option<Value>, rondo_cluster::Error> {
    home.get(&secrets(namespace).named(SECRET)).await
}

/// The keys that the Secret holds.
pub fn keys_in(secret: &Value) -> Result<Keys> {
    let decode = |value: &Value| BASE64_STANDARD.decode(value.as_str()?).ok();
    let all: Vec<_> = secret["data"].as_object().into_iter().flatten().filter_map(|(_, value)| decode(value)).collect();
    let active = decode(&secret["data"][ACTIVE]).unwrap_or_default();
    Keys::new(&active, all.iter().map(Vec::as_slice))
        .with_context(|| format!("its entry {ACTIVE:?} must hold at least 32 bytes"))
}

/// The keys, for one who writes nothing: a stand-in if there are none yet, or they may not be read.
pub async fn peek(home: &Cluster, namespace: &str) -> Result<Keys> {
    match read(home, namespace).await {
        Ok(Some(secret)) => keys_in(&secret),
        Err(error) if error.code() != 403 => Err(error.into()),
        Ok(None) | Err(_) => stand_in(),
    }
    .with_context(|| format!("cannot get the sealing key from Secret {namespace}/{SECRET}"))
}

/// Keys that open nothing that is stored.
pub fn stand_in() -> Result<Keys> {
    Keys::generate().and_then(|material| Keys::new(&material, [])).context("the system has no randomness to give")
}

fn secrets(namespace: &str) -> Path {
    Path::collection("v1", "secrets", namespace)
}
