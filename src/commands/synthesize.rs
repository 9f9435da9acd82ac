//! `rondo synthesize` asks the watcher for a new synthesis, and can wait for its outcome.

use std::collections::BTreeMap;
use std::pin::pin;
use std::process::ExitCode;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use futures::TryStreamExt;
use rondo_api::Composition;
use rondo_api::messages::Request;
use rondo_cluster::{Change, Cluster, Path, Source};
use rondo_inspect::records;
use rondo_inspect::status::Row;
use rondo_objects::identity::Key;
use rondo_objects::meta;
use rondo_objects::words::count;
use rondo_status::request::{self, RequestState};

use crate::screen::{self, GREEN, paint};
use crate::session::{self, BusFlags, KubeFlags};
use crate::settings;

#[derive(clap::Args)]
pub struct Args {
    /// The Composition, as NAME or NAMESPACE/NAME, or an instance, as KIND/NAME
    #[arg(required_unless_present = "synthesizer", value_parser = clap::builder::NonEmptyStringValueParser::new())]
    name: Option<String>,
    /// Every Composition of this Synthesizer instead, in all namespaces and at once
    #[arg(long, value_name = "NAME", conflicts_with_all = ["name", "namespace"])]
    synthesizer: Option<String>,
    /// Exit with 0 when the new synthesis is ready, and with 1 when it fails
    #[arg(long)]
    wait: bool,
    /// How long --wait waits
    #[arg(long, value_name = "DURATION", default_value = "5m", value_parser = settings::duration)]
    timeout: Duration,
    #[command(flatten)]
    kube: KubeFlags,
    #[command(flatten)]
    bus: BusFlags,
}

pub fn run(args: Args) -> Result<ExitCode> {
    session::run(async {
        let (cluster, namespace) = args.kube.connect().await?;
        let Target { request, compositions, source } = match args.synthesizer {
            Some(name) => Target::synthesizer(&cluster, name).await?,
            None => Target::composition(&cluster, &args.name.unwrap_or_default(), &namespace).await?,
        };
        let bus = args.bus.connect().await?;
        bus.request(&request).await.context("is Rondo running with this NATS and --subject-prefix?")?;
        screen::show(format_args!("Requested a synthesis of {}", count(compositions.len(), "Composition")))?;
        if !args.wait {
            return Ok(ExitCode::SUCCESS);
        }

        let mut waiter = OutcomeWaiter { request_id: request.id, pending: by_key(compositions), has_failure: false };
        // After a timeout, some Compositions are still pending, and those are reported below.
        if let Ok(result) = tokio::time::timeout(args.timeout, waiter.follow(&cluster, source)).await {
            result?;
        }
        waiter.print_pending(args.timeout);
        Ok(if waiter.has_failure || !waiter.pending.is_empty() { ExitCode::FAILURE } else { ExitCode::SUCCESS })
    })
}

/// What is to be synthesized.
struct Target {
    request: Request,
    /// The Compositions that the request is for.
    compositions: Vec<Composition>,
    /// What to watch in order to see those Compositions change.
    source: Source,
}

impl Target {
    /// One Composition, by the name on the command line.
    async fn composition(cluster: &Cluster, name: &str, namespace: &str) -> Result<Self> {
        let composition = session::find_composition(cluster, name, namespace).await?;
        let key = Key::of(&composition.metadata);
        Ok(Self {
            source: session::composition_source(&key),
            request: Request { namespace: key.namespace, name: key.name, ..new_request() },
            compositions: vec![composition],
        })
    }

    /// The Compositions of a Synthesizer, except those that are being deleted.
    async fn synthesizer(cluster: &Cluster, name: String) -> Result<Self> {
        let synthesizers = records::synthesizers(cluster, "").await?;
        ensure!(synthesizers.contains_key(&name), "Synthesizer {name} does not exist");
        let mut compositions = session::compositions_using(cluster, &name, &synthesizers).await?;
        compositions.retain(|composition| !meta::deleting(&composition.metadata));
        Ok(Self {
            source: Source { path: Path::all::<Composition>(""), metadata_only: false },
            request: Request { synthesizer: name, ..new_request() },
            compositions,
        })
    }
}

fn new_request() -> Request {
    Request { id: uuid::Uuid::new_v4().to_string(), ..Default::default() }
}

fn by_key(compositions: Vec<Composition>) -> BTreeMap<Key, Composition> {
    compositions.into_iter().map(|composition| (Key::of(&composition.metadata), composition)).collect()
}

/// Waits for the outcome of a request. It follows the statuses, which keep the outcome, since events may be lost.
struct OutcomeWaiter {
    request_id: String,
    /// The Compositions that have no outcome yet, as they were last seen.
    pending: BTreeMap<Key, Composition>,
    has_failure: bool,
}

impl OutcomeWaiter {
    /// Prints each outcome as it becomes known, until no Composition is pending.
    async fn follow(&mut self, cluster: &Cluster, source: Source) -> Result<()> {
        let mut changes = pin!(session::watch::<Composition>(cluster, source));
        while !self.pending.is_empty()
            && let Some(change) = changes.try_next().await?
        {
            match change {
                Change::Listed(listed) => {
                    let mut listed = by_key(listed);
                    let pending_keys: Vec<_> = self.pending.keys().cloned().collect();
                    for key in pending_keys {
                        self.observe(&key, listed.remove(&key))?;
                    }
                }
                Change::Applied(composition) => self.observe(&Key::of(&composition.metadata), Some(composition))?,
                Change::Removed(composition) => self.observe(&Key::of(&composition.metadata), None)?,
                Change::Failed(_) | Change::Listing => {}
            }
        }
        Ok(())
    }

    /// Takes in the current state of a Composition, which is `None` if it has been deleted.
    fn observe(&mut self, key: &Key, current: Option<Composition>) -> Result<()> {
        if self.pending.remove(key).is_none() {
            return Ok(());
        }
        let Some(composition) = current else {
            self.fail(key, "it was deleted");
            return Ok(());
        };
        match request::state(&composition, &self.request_id) {
            RequestState::Ready => {
                screen::show(format_args!("Composition {key} is {}", paint(GREEN, "ready")))?;
            }
            RequestState::Stuck(reason) => self.fail(key, &reason),
            RequestState::InProgress => {
                self.pending.insert(key.clone(), composition);
            }
        }
        Ok(())
    }

    fn fail(&mut self, key: &Key, reason: &str) {
        self.has_failure = true;
        screen::error(&format!("Composition {key}: {reason}"));
    }

    /// Says of each Composition that is still pending what it waits for.
    fn print_pending(&self, timeout: Duration) {
        for (key, composition) in &self.pending {
            let reason = if composition.status.requests.seen.contains(&self.request_id) {
                let Row { status, message, .. } = Row::of(composition);
                format!("{status}: {message}")
            } else {
                "no watcher has taken the request".into()
            };
            screen::error(&format!("Composition {key} is not ready after {timeout:?}: {reason}"));
        }
    }
}
