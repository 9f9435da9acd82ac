//! Connects to NATS.

use std::path::PathBuf;
use std::sync::Arc;

use async_nats::{ConnectErrorKind, ConnectOptions, Event, ServerAddr, jetstream};
use percent_encoding::percent_decode_str;
use rondo_plan::backoff;

use crate::{Bus, Error, Names, cannot};

/// Where NATS is, and how to log in.
#[derive(Clone)]
pub struct Address {
    /// One or more URLs, separated by commas. They may hold a user and password, or a token.
    pub urls: String,
    /// A credentials file.
    pub credentials: Option<PathBuf>,
}

impl From<&str> for Address {
    fn from(urls: &str) -> Self {
        Self { urls: urls.into(), credentials: None }
    }
}

impl Address {
    async fn options(&self, client_name: &str) -> Result<(Vec<ServerAddr>, ConnectOptions), Error> {
        let servers: Result<Vec<ServerAddr>, _> = self.urls.split(',').map(|url| url.trim().parse()).collect();
        let servers = servers.map_err(cannot("read the NATS URL"))?;
        let plain = |text: &str| percent_decode_str(text).decode_utf8_lossy().into_owned();
        let mut options = match servers.iter().find_map(|server| Some((server.username()?, server.password()))) {
            Some((user, Some(password))) => ConnectOptions::with_user_and_password(plain(user), plain(password)),
            Some((token, None)) => ConnectOptions::with_token(plain(token)),
            None => ConnectOptions::new(),
        };
        if let Some(file) = &self.credentials {
            options = options
                .credentials_file(file)
                .await
                .map_err(cannot(format!("read the NATS credentials {}", file.display())))?;
        }
        let options = options.name(client_name).max_reconnects(None).event_callback(|event| async move {
            match event {
                Event::Disconnected => tracing::warn!("lost the connection to NATS"),
                Event::ServerError(error) => tracing::warn!(%error, "NATS refused something"),
                other => tracing::debug!(event = %other, "NATS"),
            }
        });
        Ok((servers, options))
    }
}

impl Bus {
    /// Connects, waiting for as long as no server answers. A bad URL or credential is an error.
    pub async fn connect(address: &Address, names: Names, client_name: &str) -> Result<Self, Error> {
        let mut failures = 0;
        loop {
            let (servers, options) = address.options(client_name).await?;
            match options.connect(servers).await {
                Ok(client) => {
                    let jetstream = jetstream::new(client.clone());
                    return Ok(Self { client, jetstream, names: Arc::new(names), locks: Arc::default() });
                }
                Err(error)
                    if matches!(
                        error.kind(),
                        ConnectErrorKind::Io | ConnectErrorKind::TimedOut | ConnectErrorKind::Dns
                    ) =>
                {
                    failures += 1;
                    tracing::warn!(%error, "waiting for NATS");
                    tokio::time::sleep(backoff::WATCH.delay(failures, client_name)).await;
                }
                Err(error) => return Err(cannot("connect to NATS")(error)),
            }
        }
    }
}
