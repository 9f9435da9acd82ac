//! Assembles a `kube::Client` for one set of credentials, from kube-client's layers and Rondo's [`Dialer`].
//!
//! `kube::Client::try_from` takes neither a connector nor credentials from its caller.

use std::sync::Arc;

use http::header::{AUTHORIZATION, USER_AGENT};
use http::{HeaderName, HeaderValue, Request};
use hyper_rustls::{FixedServerNameResolver, HttpsConnector, HttpsConnectorBuilder};
use hyper_util::client::legacy;
use hyper_util::rt::TokioTimer;
use kube::client::middleware::ExtraHeadersLayer;
use kube::client::{Body, ConfigExt};
use rustls::crypto::ring::sign::any_supported_type;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer, ServerName};
use rustls::sign::{CertifiedKey, SingleCertAndKey};
use tower::{BoxError, ServiceBuilder};

use crate::credentials::{Credentials, Identity};
use crate::error::ClientError;
use crate::{Config, Dialer};

/// A header map panics when it is full, and a tenant's kubeconfig can list any number of groups.
const MAX_IMPERSONATION_HEADERS: usize = 1000;

/// A request extension with the user to impersonate, in place of any that the kubeconfig names.
#[derive(Clone)]
pub(crate) struct Impersonate(pub HeaderValue);

/// Runs the pool's tasks on the current runtime, unless that has ended.
///
/// An actor's thread drops its unfinished requests after it has left its runtime. A connection that returns to the pool
/// then asks for a task, on which `tokio::spawn` would panic.
#[derive(Clone)]
struct WhileRunning;

impl<F: Future<Output = ()> + Send + 'static> hyper::rt::Executor<F> for WhileRunning {
    fn execute(&self, task: F) {
        if let Ok(runtime) = tokio::runtime::Handle::try_current() {
            runtime.spawn(task);
        }
    }
}

pub(crate) fn build(config: &Config, credentials: &Credentials) -> Result<kube::Client, ClientError> {
    let connector = connector(config, credentials.identity.as_ref())?;
    let pool = legacy::Builder::new(WhileRunning).pool_timer(TokioTimer::new()).build(connector);

    let authorization = credentials.authorization.clone();
    let sign = move |mut request: Request<Body>| {
        let headers = request.headers_mut();
        headers.insert(USER_AGENT, HeaderValue::from_static(concat!("rondo/", env!("CARGO_PKG_VERSION"))));
        if let Some(authorization) = &authorization {
            headers.insert(AUTHORIZATION, authorization.clone());
        }
        request
    };

    let service = ServiceBuilder::new()
        .layer(config.inner.base_uri_layer())
        .layer(impersonation_layer(&config.inner)?)
        .map_request(override_impersonation)
        .map_request(sign)
        .map_err(BoxError::from)
        .service(pool);
    Ok(kube::Client::new(service, &config.default_namespace))
}

fn connector(config: &Config, identity: Option<&Identity>) -> Result<HttpsConnector<Dialer>, ClientError> {
    // Given a user, kube-client would run its plugin here.
    let server = config.clone().anonymous().inner;
    let mut tls = server.rustls_client_config().map_err(|error| ClientError::Tls(error.into()))?;
    if let Some(identity) = identity {
        tls.client_auth_cert_resolver = Arc::new(SingleCertAndKey::from(certified_key(identity)?));
    }

    let mut builder = HttpsConnectorBuilder::new().with_tls_config(tls).https_or_http();
    if let Some(name) = server.tls_server_name {
        let name = ServerName::try_from(name).map_err(|_| ClientError::InvalidServerName)?;
        builder = builder.with_server_name_resolver(FixedServerNameResolver::new(name));
    }

    let dialer = Dialer::new(config.proxy.clone(), server.root_cert.unwrap_or_default());
    Ok(builder.enable_http1().wrap_connector(dialer))
}

/// kube-client hands the certificate to rustls's builder, which refuses X.509 v1 although API servers take it.
fn certified_key(identity: &Identity) -> Result<CertifiedKey, ClientError> {
    let chain = match CertificateDer::pem_slice_iter(&identity.certificate).collect::<Result<Vec<_>, _>>() {
        Ok(chain) if !chain.is_empty() => chain,
        _ => return Err(ClientError::CertificateNotPem),
    };
    let key = PrivateKeyDer::from_pem_slice(&identity.key).map_err(|_| ClientError::KeyNotPem)?;
    let key = any_supported_type(&key).map_err(|_| ClientError::UnsupportedKey)?;
    Ok(CertifiedKey::new(chain, key))
}

/// Adds the headers for a kubeconfig's `as`, `as-uid`, `as-groups` and `as-user-extra`.
fn impersonation_layer(config: &kube::Config) -> Result<ExtraHeadersLayer, ClientError> {
    let layer = config.extra_headers_layer().map_err(|_| ClientError::InvalidImpersonation)?;

    let user = &config.auth_info;
    let names = user.impersonate.iter().chain(&user.impersonate_uid).chain(user.impersonate_groups.iter().flatten());
    let extras = user.impersonate_user_extra.iter().flatten().flat_map(|(_, values)| values);
    if names.chain(extras).count() > MAX_IMPERSONATION_HEADERS {
        return Err(ClientError::TooManyImpersonations(MAX_IMPERSONATION_HEADERS));
    }
    Ok(layer)
}

/// A request that is made as a ServiceAccount must not keep the groups that the kubeconfig impersonates.
fn override_impersonation(mut request: Request<Body>) -> Request<Body> {
    let Some(Impersonate(user)) = request.extensions_mut().remove() else { return request };

    let headers = request.headers_mut();
    let configured: Vec<HeaderName> =
        headers.keys().filter(|name| name.as_str().starts_with("impersonate-")).cloned().collect();
    for name in configured {
        headers.remove(name);
    }
    headers.insert("impersonate-user", user);
    request
}

#[cfg(test)]
mod tests {
    use std::convert::Infallible;

    use futures::FutureExt;
    use serde_json::{Value, json};
    use tower::ServiceExt;

    use super::*;

    fn config(user: Value) -> kube::Config {
        let mut config = kube::Config::new("https://localhost".parse().unwrap());
        config.auth_info = serde_json::from_value(user).unwrap();
        config
    }

    #[test]
    fn a_service_account_replaces_all_that_the_kubeconfig_impersonates() {
        let config = config(json!({"as": "ann", "as-groups": ["a", "b"], "as-user-extra": {"a/b": ["c"]}}));
        let sent = |request| {
            let service = ServiceBuilder::new()
                .layer(impersonation_layer(&config).unwrap())
                .map_request(override_impersonation)
                .service_fn(async |request: Request<Body>| Ok::<_, Infallible>(request.headers().clone()));
            let headers = service.oneshot(request).now_or_never().unwrap().unwrap();
            Vec::from_iter(headers.iter().map(|(name, value)| format!("{name}: {}", value.to_str().unwrap())))
        };

        assert_eq!(
            sent(Request::new(Body::empty())),
            ["impersonate-user: ann", "impersonate-group: a", "impersonate-group: b", "impersonate-extra-a%2fb: c"]
        );
        let mut request = Request::new(Body::empty());
        request.extensions_mut().insert(Impersonate(HeaderValue::from_static("robot")));
        assert_eq!(sent(request), ["impersonate-user: robot"]);
    }

    #[test]
    fn impersonation_that_no_request_could_carry_is_refused() {
        let refusal = |user| impersonation_layer(&config(user)).err();
        assert!(matches!(refusal(json!({"as": "a\nb"})), Some(ClientError::InvalidImpersonation)));
        assert!(refusal(json!({"as-groups": vec!["a"; 1000]})).is_none());
        assert!(matches!(refusal(json!({"as-groups": vec!["a"; 1001]})), Some(ClientError::TooManyImpersonations(_))));
    }
}
