//! What all requests share.

use std::cell::{OnceCell, RefCell};
use std::collections::HashMap;
use std::rc::Rc;
use std::time::{Duration, Instant};

use anyhow::Result;
use rondo_cluster::{Cluster, Right};
use rondo_config::Config;
use rondo_inspect::status::Reader;
use tokio::task::spawn_local;

use crate::cache::Cache;
use crate::monitor::Monitor;
use crate::previews::Previews;

/// How long an answer about a right is believed.
const REVIEW: Duration = Duration::from_secs(10);

pub struct Site {
    pub secret: String,
    pub config: Config,
    pub reader: Reader,
    pub cache: Cache,
    pub monitor: Monitor,
    pub previews: Previews,
    rights: RefCell<HashMap<Right, (Instant, bool)>>,
    started: OnceCell<()>,
}

impl Site {
    pub fn new(config: Config) -> Result<Self> {
        let reader = Reader::new(rondo_kube::connect(config.cluster.clone())?, (&config).into());
        let (cache, monitor, previews, rights, started) = Default::default();
        let secret = uuid::Uuid::new_v4().simple().to_string();
        Ok(Self { secret, config, reader, cache, monitor, previews, rights, started })
    }

    pub fn home(&self) -> &Cluster {
        &self.reader.home
    }

    /// Notes that somebody looks. Before the first does, the page asks nothing of any server.
    pub fn visit(self: &Rc<Self>) {
        self.started.get_or_init(|| {
            let site = self.clone();
            spawn_local(async move {
                tokio::join!(site.cache.follow(site.home(), &site.config.shard), site.monitor.run(&site))
            });
        });
        self.monitor.ask();
    }

    /// Whether RBAC forbids something. If the server does not say, the write itself will.
    pub async fn forbids(&self, right: Right) -> bool {
        self.rights.borrow_mut().retain(|_, (since, _)| since.elapsed() < REVIEW);
        if let Some((_, forbidden)) = self.rights.borrow().get(&right) {
            return *forbidden;
        }
        let forbidden = self.home().allows(None, &right).await.is_ok_and(|allowed| !allowed);
        self.rights.borrow_mut().insert(right, (Instant::now(), forbidden));
        forbidden
    }
}
