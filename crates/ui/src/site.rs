//! What all requests share.

use std::cell::{Cell, RefCell};
use std::collections::HashMap;
use std::rc::Rc;
use std::time::{Duration, Instant};

use anyhow::Result;
use rondo_cluster::{Cluster, Right};
use rondo_config::Config;
use rondo_inspect::status::StatusReader;
use tokio::task::spawn_local;

use crate::cache::FleetCache;
use crate::monitor::Monitor;
use crate::previews::Previews;

/// How long an answer about a right is believed.
const REVIEW_LIFETIME: Duration = Duration::from_secs(10);

pub struct Site {
    /// The first segment of every path. It is new at each start.
    pub secret: String,
    pub config: Config,
    pub reader: StatusReader,
    pub cache: FleetCache,
    pub monitor: Monitor,
    pub previews: Previews,
    reviews: RefCell<HashMap<Right, AccessReview>>,
    /// Whether the background tasks run.
    started: Cell<bool>,
}

/// What the API server has said about a right.
struct AccessReview {
    time: Instant,
    forbidden: bool,
}

impl Site {
    pub fn new(config: Config) -> Result<Self> {
        let reader = StatusReader::new(rondo_kube::connect(config.cluster.clone())?, (&config).into());
        Ok(Self {
            secret: uuid::Uuid::new_v4().simple().to_string(),
            config,
            reader,
            cache: FleetCache::default(),
            monitor: Monitor::default(),
            previews: Previews::default(),
            reviews: RefCell::default(),
            started: Cell::new(false),
        })
    }

    pub fn home(&self) -> &Cluster {
        &self.reader.home
    }

    /// Notes that somebody has opened a screen. Until then, the page asks nothing of any server.
    pub fn visit(self: &Rc<Self>) {
        if !self.started.replace(true) {
            let site = self.clone();
            spawn_local(async move {
                tokio::join!(site.cache.follow(site.home(), &site.config.shard), site.monitor.run(&site))
            });
        }
        self.monitor.ask();
    }

    /// Whether RBAC forbids something. If the server does not say, the write itself will.
    pub async fn forbids(&self, right: Right) -> bool {
        self.reviews.borrow_mut().retain(|_, review| review.time.elapsed() < REVIEW_LIFETIME);
        if let Some(review) = self.reviews.borrow().get(&right) {
            return review.forbidden;
        }

        let forbidden = self.home().allows(None, &right).await.is_ok_and(|allowed| !allowed);
        self.reviews.borrow_mut().insert(right, AccessReview { time: Instant::now(), forbidden });
        forbidden
    }
}
