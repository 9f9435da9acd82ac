//! The client, and its variants for another user, tenant or rate limit.

use std::sync::Arc;

use rondo_pacing::Rate;

use crate::Error;
use crate::discovery::DiscoveryCache;
use crate::printer_columns::PrinterColumnCache;
use crate::survey::SurveyCache;
use crate::throttle::Throttle;
use crate::transport::Transport;

/// One API server, as one user.
#[derive(Clone)]
pub struct Cluster {
    pub(crate) server: Arc<Server>,
    /// The user to impersonate, in place of any that the kubeconfig names.
    pub(crate) impersonate: Option<Arc<str>>,
    pub(crate) rate: Option<Rate>,
    /// The tenant whose share of the requests in flight this client uses.
    pub(crate) tenant: Arc<str>,
}

/// What all the variants of one client share.
pub(crate) struct Server {
    pub transport: Box<dyn Transport>,
    pub throttle: Throttle,
    pub discovery: DiscoveryCache,
    pub printer_columns: PrinterColumnCache,
    pub survey: SurveyCache,
}

impl Cluster {
    /// A client that sends its requests through `transport`. Nothing is sent yet.
    pub fn new(transport: impl Transport + 'static) -> Self {
        let server = Server {
            transport: Box::new(transport),
            throttle: Throttle::default(),
            discovery: DiscoveryCache::default(),
            printer_columns: PrinterColumnCache::default(),
            survey: SurveyCache::default(),
        };
        Self { server: Arc::new(server), impersonate: None, rate: None, tenant: "".into() }
    }

    /// Fetches the credentials now if they are due.
    pub async fn authenticate(&self) -> Result<(), Error> {
        self.server.transport.authenticate().await
    }

    /// The server's address.
    pub fn url(&self) -> &str {
        self.server.transport.url()
    }

    /// A client for the same server that acts as a ServiceAccount.
    pub fn impersonating(&self, namespace: &str, service_account: &str) -> Self {
        let user = format!("system:serviceaccount:{namespace}:{service_account}");
        Self { impersonate: Some(user.into()), ..self.clone() }
    }

    /// A client for the same server that impersonates no ServiceAccount.
    pub fn as_itself(&self) -> Self {
        Self { impersonate: None, ..self.clone() }
    }

    /// A client for the same server that stays within this tenant's share of the requests in flight.
    pub fn as_tenant(&self, tenant: &str) -> Self {
        Self { tenant: tenant.into(), ..self.clone() }
    }

    /// A client for the same server with this rate limit in place of any other.
    pub fn limited(&self, rate: Option<&Rate>) -> Self {
        Self { rate: rate.cloned(), ..self.clone() }
    }
}
