//! Connects to NATS.

use std::error::Error as _;
use std::io;
use std::sync::Arc;
use std::time::Duration;

use async_nats::connection::State;
use async_nats::{ConnectError, ConnectErrorKind, Event, jetstream};
use backon::Retryable;
use rondo_pacing::backoff;

use crate::address::Dial;
use crate::{Address, Bus, Error, Names, Stage, cannot};

/// A server that misses a few pings is left for another.
const PING: Duration = Duration::from_secs(5);
const ATTEMPT: Duration = Duration::from_secs(2);

impl Bus {
    /// Connects, waiting for as long as no server answers. A bad URL or credential is an error.
    pub async fn connect(address: &Address, names: Names, client_name: &str) -> Result<Self, Error> {
        Self::open(address, names, client_name, None, true).await
    }

    /// Connects if a server answers the first attempt. Once connected, it reconnects like any other.
    pub async fn connect_once(address: &Address, names: Names, client_name: &str) -> Result<Self, Error> {
        let connecting = tokio::time::timeout(ATTEMPT, Self::open(address, names, client_name, None, false));
        connecting.await.map_err(|_| cannot("connect to NATS")("it does not answer"))?
    }

    /// Connects as one of the four roles, within that role's permissions, and waits for its streams too.
    pub async fn connect_as(address: &Address, names: Names, stage: Stage) -> Result<Self, Error> {
        let bus = Self::open(address, names.clone(), &names.service(stage), Some(stage), true).await?;
        bus.await_streams().await.map(|()| bus)
    }

    async fn open(
        address: &Address,
        names: Names,
        client_name: &str,
        role: Option<Stage>,
        patient: bool,
    ) -> Result<Self, Error> {
        let attempt = || async {
            let Dial { servers, mut options, description } = address.dial().map_err(|error| (error, false))?;
            if let Some(stage) = role {
                options = options.custom_inbox_prefix(names.inbox(stage));
            }
            let options = options.name(client_name).max_reconnects(None).ping_interval(PING).event_callback(note);
            options.connect(servers).await.map_err(|error| {
                let passing = patient && passes(&error);
                if passing {
                    tracing::warn!("waiting for {description}: {error}");
                }
                (cannot(format!("connect to {description}"))(error), passing)
            })
        };
        let client = attempt
            .retry(backoff::WATCH.delays(client_name))
            .when(|(_, passing)| *passing)
            .await
            .map_err(|(error, _)| error)?;
        let jetstream = jetstream::new(client.clone());
        let (names, replicas) = (Arc::new(names), address.replicas);
        let (sizes, (limits, failed, locks)) = (address.sizes.clone(), Default::default());
        Ok(Self { client, jetstream, names, role, replicas, sizes, limits, failed, locks })
    }

    /// Whether it has a server at this moment.
    pub fn is_connected(&self) -> bool {
        self.client.connection_state() == State::Connected
    }
}

async fn note(event: Event) {
    match event {
        Event::Connected => tracing::info!("connected to NATS"),
        Event::Disconnected => tracing::warn!("lost the connection to NATS"),
        Event::ServerError(error) => tracing::warn!("NATS refused something: {error}"),
        Event::ClientError(error) => tracing::warn!("waiting for NATS: {error}"),
        other => tracing::debug!(event = %other, "NATS"),
    }
}

/// Whether waiting may mend it. A certificate that either side refuses comes as an I/O error about invalid data.
fn passes(error: &ConnectError) -> bool {
    let cause = error.source().and_then(|cause| cause.downcast_ref::<io::Error>()).map(io::Error::kind);
    matches!(error.kind(), ConnectErrorKind::Io | ConnectErrorKind::TimedOut | ConnectErrorKind::Dns)
        && cause != Some(io::ErrorKind::InvalidData)
}
