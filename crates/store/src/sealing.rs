//! Keeps the sealing keys of a worker in step with the Secret that holds them.

use std::cell::{Cell, RefCell};
use std::rc::Rc;
use std::sync::Arc;

use anyhow::{Context as _, Result};
use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use rondo_api::ResourceSlice;
use rondo_api::messages::{Job, SealedStatus};
use rondo_cluster::{Cluster, Path, Source};
use rondo_slices::keys::Keys;
use rondo_slices::unwritten::UnwrittenStatus;
use serde_json::{Value, json};
use tokio::sync::Mutex;
use tokio_util::task::AbortOnDropHandle;

use crate::records;

/// The Secret of the system namespace that holds the sealing keys.
pub const SECRET: &str = "rondo-sealing-key";
/// The entry that seals. Any other entry of the Secret only opens.
const ACTIVE_ENTRY: &str = "key";
const NO_RANDOMNESS: &str = "the system has no randomness to give";

/// The sealing keys of one worker.
pub struct Sealing(KeySource);

enum KeySource {
    Fixed(Arc<Keys>),
    Secret(WatchedSecret),
}

impl Sealing {
    /// Follows the Secret in this namespace, and creates it when keys are first needed.
    pub fn new(home: &Cluster, namespace: &str) -> Self {
        Self(KeySource::Secret(WatchedSecret::new(home, namespace)))
    }

    /// Always gives these keys, and makes no request.
    pub fn fixed(keys: Arc<Keys>) -> Self {
        Self(KeySource::Fixed(keys))
    }

    /// The keys. If one of the `needed` ids is unknown they are read again, since the watch may be behind.
    pub async fn keys<'a>(&self, needed: impl Iterator<Item = &'a str> + Clone) -> Result<Arc<Keys>> {
        match &self.0 {
            KeySource::Fixed(keys) => Ok(keys.clone()),
            KeySource::Secret(secret) => secret.keys(needed).await,
        }
    }

    /// The keys, including those that these slices were sealed with if the Secret still has them.
    pub async fn keys_for(&self, slices: &[ResourceSlice]) -> Result<Arc<Keys>> {
        let encoded = slices.iter().flat_map(|slice| &slice.spec.resources).filter_map(|entry| entry.encoded.as_ref());
        self.keys(encoded.map(|encoded| encoded.key_id.as_str())).await
    }

    /// The unwritten status that a message about `job` carries. One that cannot be opened is left to the watcher,
    /// which writes it after a while.
    pub async fn open_status(&self, sealed: Option<&SealedStatus>, job: &Job) -> Option<UnwrittenStatus> {
        let sealed = sealed?;
        let keys = self.keys(std::iter::once(sealed.key_id.as_str())).await.ok()?;
        UnwrittenStatus::open(sealed, job, &*keys)
    }
}

struct WatchedSecret {
    home: Cluster,
    namespace: String,
    cache: Rc<KeyCache>,
    /// Lets one read serve all who wait for keys.
    loading: Mutex<()>,
    _watch: AbortOnDropHandle<()>,
}

#[derive(Default)]
struct KeyCache {
    keys: RefCell<Option<Arc<Keys>>>,
    /// How often the watch has reported a change. Keys that were read while this went up may be stale.
    changes: Cell<u64>,
}

impl KeyCache {
    fn invalidate(&self) {
        self.keys.take();
        self.changes.set(self.changes.get() + 1);
    }

    /// The cached keys, if they know all of the `needed` ids.
    fn get<'a>(&self, mut needed: impl Iterator<Item = &'a str>) -> Option<Arc<Keys>> {
        self.keys.borrow().clone().filter(|keys| needed.all(|id| id.is_empty() || keys.knows(id)))
    }
}

impl WatchedSecret {
    fn new(home: &Cluster, namespace: &str) -> Self {
        let cache = Rc::new(KeyCache::default());
        let watch = tokio::task::spawn_local(invalidate_on_change(home.clone(), namespace.into(), cache.clone()));
        Self {
            home: home.clone(),
            namespace: namespace.into(),
            cache,
            loading: Mutex::default(),
            _watch: AbortOnDropHandle::new(watch),
        }
    }

    async fn keys<'a>(&self, needed: impl Iterator<Item = &'a str> + Clone) -> Result<Arc<Keys>> {
        if let Some(keys) = self.cache.get(needed.clone()) {
            return Ok(keys);
        }
        let _turn = self.loading.lock().await;
        if let Some(keys) = self.cache.get(needed) {
            return Ok(keys);
        }

        let changes_before = self.cache.changes.get();
        let keys = Arc::new(self.load().await.with_context(|| cannot_get_key(&self.namespace))?);
        if self.cache.changes.get() == changes_before {
            self.cache.keys.replace(Some(keys.clone()));
        }
        Ok(keys)
    }

    async fn load(&self) -> Result<Keys> {
        if let Some(secret) = read(&self.home, &self.namespace).await? {
            return keys_in(&secret);
        }
        self.create().await?;
        keys_in(&read(&self.home, &self.namespace).await?.context("it was deleted as soon as it was made")?)
    }

    /// Creates the Secret with a new key. If another process creates it first, that key is used.
    async fn create(&self) -> Result<()> {
        let material = Keys::generate().context(NO_RANDOMNESS)?;
        let secret = json!({"metadata": {"name": SECRET}, "data": {ACTIVE_ENTRY: BASE64_STANDARD.encode(material)}});
        match records::create_in_own_namespace(&self.home, &secrets(&self.namespace), &self.namespace, &secret).await {
            Err(error) if error.code() != 409 => Err(error.into()),
            _ => Ok(()),
        }
    }
}

async fn invalidate_on_change(home: Cluster, namespace: String, cache: Rc<KeyCache>) {
    let path = secrets(&namespace).with("fieldSelector", &format!("metadata.name={SECRET}"));
    home.watch_always(&Source { path, metadata_only: true }, |_| Some(()), |_, _| cache.invalidate()).await;
}

/// The Secret, if it exists.
pub async fn read(home: &Cluster, namespace: &str) -> Result<Option<Value>, rondo_cluster::Error> {
    home.get(&secrets(namespace).named(SECRET)).await
}

/// The keys that the Secret holds.
pub fn keys_in(secret: &Value) -> Result<Keys> {
    let decode = |value: &Value| BASE64_STANDARD.decode(value.as_str()?).ok();
    let entries = secret["data"].as_object().into_iter().flatten();
    let all: Vec<_> = entries.filter_map(|(_, value)| decode(value)).collect();
    let active = decode(&secret["data"][ACTIVE_ENTRY]).unwrap_or_default();
    Keys::new(&active, all.iter().map(Vec::as_slice))
        .with_context(|| format!("its entry {ACTIVE_ENTRY:?} must hold at least 32 bytes"))
}

/// The keys, for a command that writes nothing. It gets a stand-in if there are none yet, or it may not read them.
pub async fn peek(home: &Cluster, namespace: &str) -> Result<Keys> {
    let keys = match read(home, namespace).await {
        Ok(Some(secret)) => keys_in(&secret),
        Err(error) if error.code() != 403 => Err(error.into()),
        Ok(None) | Err(_) => stand_in(),
    };
    keys.with_context(|| cannot_get_key(namespace))
}

/// Keys that open nothing that is stored.
pub fn stand_in() -> Result<Keys> {
    Keys::generate().and_then(|material| Keys::new(&material, [])).context(NO_RANDOMNESS)
}

fn cannot_get_key(namespace: &str) -> String {
    format!("cannot get the sealing key from Secret {namespace}/{SECRET}")
}

fn secrets(namespace: &str) -> Path {
    Path::collection("v1", "secrets", namespace)
}
