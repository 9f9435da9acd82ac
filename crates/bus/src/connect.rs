//! Connects to NATS.

use std::error::Error as _;
use std::io;
use std::sync::Arc;
use std::time::Duration;

use async_nats::connection::State;
use async_nats::{ConnectError, ConnectErrorKind, Event, jetstream};
use rondo_pacing::backoff;
use tokio::time::{sleep, timeout};

use crate::address::ConnectAttempt;
use crate::{Address, Bus, Error, Names, Stage};

/// A server that misses a few pings is left for another.
const PING_INTERVAL: Duration = Duration::from_secs(5);
const SINGLE_ATTEMPT_TIMEOUT: Duration = Duration::from_secs(2);

/// What to do if no server answers.
#[derive(Clone, Copy, PartialEq)]
enum IfUnreachable {
    Wait,
    Fail,
}

impl Bus {
    /// Connects, waiting for as long as no server answers. A bad URL or credential is an error.
    pub async fn connect(address: &Address, names: Names, client_name: &str) -> Result<Self, Error> {
        Self::open(address, names, client_name, None, IfUnreachable::Wait).await
    }

    /// Connects if a server answers the first attempt. Once connected, the client reconnects like any other.
    pub async fn connect_once(address: &Address, names: Names, client_name: &str) -> Result<Self, Error> {
        let connecting = Self::open(address, names, client_name, None, IfUnreachable::Fail);
        timeout(SINGLE_ATTEMPT_TIMEOUT, connecting)
            .await
            .map_err(|_| Error::new("connect to NATS", "it does not answer"))?
    }

    /// Connects as one of the four roles, within that role's permissions, and waits for its streams too.
    pub async fn connect_as(address: &Address, names: Names, stage: Stage) -> Result<Self, Error> {
        let client_name = names.service(stage);
        let bus = Self::open(address, names, &client_name, Some(stage), IfUnreachable::Wait).await?;
        bus.await_streams().await?;
        Ok(bus)
    }

    async fn open(
        address: &Address,
        names: Names,
        client_name: &str,
        role: Option<Stage>,
        if_unreachable: IfUnreachable,
    ) -> Result<Self, Error> {
        let mut failures: u32 = 0;
        let client = loop {
            let ConnectAttempt { servers, mut options, description } = address.attempt()?;
            if let Some(stage) = role {
                options = options.custom_inbox_prefix(names.inbox(stage));
            }
            options = options.name(client_name).max_reconnects(None).ping_interval(PING_INTERVAL).event_callback(log);

            match options.connect(servers).await {
                Ok(client) => break client,
                Err(error) if if_unreachable == IfUnreachable::Wait && is_transient(&error) => {
                    tracing::warn!("waiting for {description}: {error}");
                }
                Err(error) => return Err(Error::new(format!("connect to {description}"), error)),
            }
            failures = failures.saturating_add(1);
            sleep(backoff::WATCH.delay(failures, client_name)).await;
        };

        Ok(Self {
            jetstream: jetstream::new(client.clone()),
            client,
            names: Arc::new(names),
            role,
            replicas: address.replicas,
            sizes: address.sizes.clone(),
            limits: Arc::default(),
            write_failures: Arc::default(),
            locks: Arc::default(),
            consumers: Arc::default(),
        })
    }

    /// Whether the connection has a server at this moment.
    pub fn is_connected(&self) -> bool {
        self.client.connection_state() == State::Connected
    }
}

async fn log(event: Event) {
    match event {
        Event::Connected => tracing::info!("connected to NATS"),
        Event::Disconnected => tracing::warn!("lost the connection to NATS"),
        Event::ServerError(error) => tracing::warn!("NATS refused something: {error}"),
        Event::ClientError(error) => tracing::warn!("waiting for NATS: {error}"),
        other => tracing::debug!(event = %other, "NATS"),
    }
}

/// Whether waiting may help. A certificate that either side refuses comes as an I/O error about invalid data.
fn is_transient(error: &ConnectError) -> bool {
    let cause = error.source().and_then(|cause| cause.downcast_ref::<io::Error>()).map(io::Error::kind);
    matches!(error.kind(), ConnectErrorKind::Io | ConnectErrorKind::TimedOut | ConnectErrorKind::Dns)
        && cause != Some(io::ErrorKind::InvalidData)
}
