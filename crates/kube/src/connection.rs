//! Keeps a server's client up to date with its credentials.
//!
//! Credentials are fetched again when they are due, or when the server refuses them. If they have changed, a new client
//! replaces the old one, since a certificate cannot be changed on an open connection. kube-client does not react to a
//! refusal, and leaves the renewal of certificates to its caller.

use std::sync::Arc;
use std::time::{Duration, Instant};

use kube::config::AuthInfo;
use tokio::sync::Mutex;

use crate::credentials::{Credentials, names_files};
use crate::error::ClientError;
use crate::{Config, client, plugin};

/// How often files are read again, since whoever renews them tells nobody.
const REREAD_INTERVAL: Duration = Duration::from_secs(60);
/// The least time between two fetches, so that a server that refuses everything does not cause one for each request.
const MIN_FETCH_INTERVAL: Duration = Duration::from_secs(1);

/// The way to one server.
pub(crate) struct Connection {
    config: Config,
    session: Mutex<Session>,
}

struct Session {
    client: Client,
    credentials: Credentials,
    /// When the credentials have to be fetched again, if ever.
    due: Option<Instant>,
    last_fetch: Option<Fetch>,
}

struct Fetch {
    ended: Instant,
    result: Result<(), Arc<ClientError>>,
}

/// A client with one set of credentials.
#[derive(Clone)]
pub(crate) struct Client {
    pub inner: kube::Client,
    /// Counts the changes of credentials.
    pub generation: u64,
}

impl Connection {
    /// Finds the mistakes that show without a server or a plugin.
    pub fn new(config: Config) -> Result<Self, ClientError> {
        let user = &config.inner.auth_info;
        let credentials = Credentials::read(user)?;
        let due = if user.exec.is_some() { Some(Instant::now()) } else { next_reread(user) };
        let client = Client { inner: client::build(&config, &credentials)?, generation: 0 };
        Ok(Self { config, session: Mutex::new(Session { client, credentials, due, last_fetch: None }) })
    }

    /// The client to use now.
    pub async fn client(&self) -> Result<Client, Arc<ClientError>> {
        let mut session = self.session.lock().await;
        self.renew_if_due(&mut session).await?;
        Ok(session.client.clone())
    }

    /// The client to use after the server has refused this one's credentials. It is the same if there are no others.
    pub async fn client_after_refusal(&self, refused: &Client) -> Result<Client, Arc<ClientError>> {
        let mut session = self.session.lock().await;
        if session.client.generation == refused.generation {
            self.renew(&mut session).await?;
        } else {
            self.renew_if_due(&mut session).await?;
        }
        Ok(session.client.clone())
    }

    async fn renew_if_due(&self, session: &mut Session) -> Result<(), Arc<ClientError>> {
        if session.due.is_none_or(|due| Instant::now() < due) {
            return Ok(());
        }
        match self.renew(session).await {
            // Files are not replaced in one step, and what was read before may well be good still.
            Err(_) if self.config.inner.auth_info.exec.is_none() => Ok(()),
            result => result,
        }
    }

    /// Fetches the credentials, or repeats the result of a fetch that has only just ended.
    async fn renew(&self, session: &mut Session) -> Result<(), Arc<ClientError>> {
        if let Some(last) = &session.last_fetch
            && last.ended.elapsed() < MIN_FETCH_INTERVAL
        {
            return last.result.clone();
        }
        let result = self.replace_credentials(session).await.map_err(Arc::new);
        session.last_fetch = Some(Fetch { ended: Instant::now(), result: result.clone() });
        result
    }

    async fn replace_credentials(&self, session: &mut Session) -> Result<(), ClientError> {
        let (credentials, due) = fetch(&self.config.inner.auth_info).await?;
        if credentials != session.credentials {
            let inner = client::build(&self.config, &credentials)?;
            session.client = Client { inner, generation: session.client.generation + 1 };
        }
        session.credentials = credentials;
        session.due = due;
        Ok(())
    }
}

/// A user's credentials, and when they are due again. A plugin is asked only if the kubeconfig has no token.
async fn fetch(user: &AuthInfo) -> Result<(Credentials, Option<Instant>), ClientError> {
    let own = Credentials::read(user)?;
    let exec = match &user.exec {
        Some(exec) if own.authorization.is_none() => exec,
        _ => return Ok((own, next_reread(user))),
    };

    let command = exec.command.clone().unwrap_or_default();
    let issued = plugin::run(exec).await.map_err(|cause| ClientError::Plugin { command, cause })?;
    let Credentials { authorization, identity } = issued.credentials;
    Ok((Credentials { authorization, identity: identity.or(own.identity) }, issued.expires))
}

fn next_reread(user: &AuthInfo) -> Option<Instant> {
    names_files(user).then(|| Instant::now() + REREAD_INTERVAL)
}
