//! `rondo synthesize`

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
use rondo_objects::words::count;
use rondo_objects::{meta, selector};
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
        let mut request = Request { id: uuid::Uuid::new_v4().to_string(), ..Default::default() };
        let (members, source) = match args.synthesizer {
            Some(name) => {
                let members = users_of(&cluster, &name).await?;
                request.synthesizer = name;
                (members, Source { path: Path::all::<Composition>(""), metadata_only: false })
            }
            None => {
                let composition = session::composition(&cluster, &args.name.unwrap_or_default(), &namespace).await?;
                let key = Key::of(&composition.metadata);
                let found = (vec![composition], session::only(&key));
                (request.namespace, request.name) = (key.namespace, key.name);
                found
            }
        };
        let sent = args.bus.connect().await?.request(&request).await;
        sent.context("is Rondo running with this NATS and --subject-prefix?")?;
        screen::show(format_args!("Requested a synthesis of {}", count(members.len(), "Composition")))?;
        if !args.wait {
            return Ok(ExitCode::SUCCESS);
        }

        let awaited = members.into_iter().map(|one| (Key::of(&one.metadata), one)).collect();
        let mut wait = Wait { id: &request.id, awaited, failed: false };
        if let Ok(result) = tokio::time::timeout(args.timeout, wait.follow(&cluster, source)).await {
            result?;
        }
        for (key, composition) in &wait.awaited {
            let Row { status, message, .. } = Row::of(composition);
            let why = match composition.status.requests.seen.contains(&request.id) {
                true => format!("{status}: {message}"),
                false => "no watcher has taken the request".into(),
            };
            screen::error(&format!("Composition {key} is not ready after {:?}: {why}", args.timeout));
        }
        Ok(if wait.failed || !wait.awaited.is_empty() { ExitCode::FAILURE } else { ExitCode::SUCCESS })
    })
}

async fn users_of(cluster: &Cluster, name: &str) -> Result<Vec<Composition>> {
    let synthesizers = records::synthesizers(cluster, "").await?;
    ensure!(synthesizers.contains_key(name), "Synthesizer {name} does not exist");
    let mut all = records::list::<Composition>(cluster, Path::all::<Composition>("")).await?;
    all.retain(|one| {
        let picked = selector::pick_synthesizer(&one.spec.synthesizer, &synthesizers);
        !meta::deleting(&one.metadata) && picked.is_ok_and(|picked| Key::of(&picked.metadata).name == name)
    });
    Ok(all)
}

/// Follows the statuses, which keep the outcome, rather than the events, which may be lost.
struct Wait<'a> {
    id: &'a str,
    /// Those with no outcome yet, as last seen.
    awaited: BTreeMap<Key, Composition>,
    failed: bool,
}

impl Wait<'_> {
    async fn follow(&mut self, cluster: &Cluster, source: Source) -> Result<()> {
        let mut changes = pin!(session::changes::<Composition>(cluster, source));
        while !self.awaited.is_empty()
            && let Some(change) = changes.try_next().await?
        {
            match change {
                Change::Listed(all) => {
                    let mut all: BTreeMap<_, _> = all.into_iter().map(|one| (Key::of(&one.metadata), one)).collect();
                    let keys: Vec<_> = self.awaited.keys().cloned().collect();
                    keys.iter().try_for_each(|key| self.see(key, all.remove(key)))?;
                }
                Change::Applied(one) => self.see(&Key::of(&one.metadata), Some(one))?,
                Change::Removed(one) => self.see(&Key::of(&one.metadata), None)?,
                Change::Failed(_) | Change::Listing => {}
            }
        }
        Ok(())
    }

    fn see(&mut self, key: &Key, now: Option<Composition>) -> Result<()> {
        if self.awaited.remove(key).is_none() {
            return Ok(());
        }
        let state = match &now {
            Some(composition) => request::state(composition, self.id),
            None => RequestState::Stuck("it was deleted".into()),
        };
        match state {
            RequestState::Ready => drop(screen::show(format_args!("Composition {key} is {}", paint(GREEN, "ready")))?),
            RequestState::Stuck(why) => {
                self.failed = true;
                screen::error(&format!("Composition {key}: {why}"));
            }
            RequestState::InProgress => self.awaited.extend(now.map(|now| (key.clone(), now))),
        }
        Ok(())
    }
}
