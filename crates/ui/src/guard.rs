//! Keeps out other users of this machine, and other sites that the browser has open.

use std::net::IpAddr;
use std::sync::Arc;

use axum::extract::{Request, State};
use axum::middleware::Next;
use axum::response::{IntoResponse, Response};
use http::header::{HOST, ORIGIN};
use http::uri::Authority;
use http::{HeaderValue, Method, StatusCode, Uri};
use subtle::ConstantTimeEq;

/// Sent with every answer.
const HEADERS: [(&str, &str); 5] = [
    (
        "content-security-policy",
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self' data:; connect-src 'self'; \
         form-action 'self'; base-uri 'none'; frame-ancestors 'none'",
    ),
    ("x-content-type-options", "nosniff"),
    ("referrer-policy", "same-origin"),
    ("cross-origin-resource-policy", "same-origin"),
    ("cache-control", "no-store"),
];

#[derive(Debug, PartialEq, thiserror::Error)]
enum Denial {
    #[error("This page answers only to a loopback address.")]
    ForeignHost,
    #[error("This page answers only to itself.")]
    ForeignOrigin,
    #[error("Open the whole address that rondo has printed.")]
    WrongSecret,
}

/// The middleware around every route.
pub async fn protect(State(secret): State<Arc<str>>, request: Request, next: Next) -> Response {
    let mut response = match admit(&request, &secret) {
        Ok(()) => next.run(request).await,
        Err(denial) => (StatusCode::FORBIDDEN, format!("{denial}\n")).into_response(),
    };
    for (name, value) in HEADERS {
        response.headers_mut().insert(name, HeaderValue::from_static(value));
    }
    response
}

/// Splits a path into the secret and the rest. A cookie would not do for the secret, since the machine's other ports
/// would get it too.
pub fn split_secret(uri: &Uri) -> Option<(&str, &str)> {
    uri.path().strip_prefix('/')?.split_once('/')
}

fn admit<B>(request: &http::Request<B>, secret: &str) -> Result<(), Denial> {
    let header = |name| request.headers().get(name).map(|value| value.to_str().unwrap_or_default());

    // Another site can point a name of its own at loopback. The port is not checked, since it may be that of a tunnel.
    let host = header(HOST).unwrap_or_default();
    if !host.parse::<Authority>().is_ok_and(|authority| is_loopback(authority.host())) {
        return Err(Denial::ForeignHost);
    }

    // Browsers name the origin of every request that can change something.
    let is_own_origin = match header(ORIGIN) {
        Some(origin) => origin.strip_prefix("http://") == Some(host),
        None => [Method::GET, Method::HEAD].contains(request.method()),
    };
    if !is_own_origin {
        return Err(Denial::ForeignOrigin);
    }

    match split_secret(request.uri()) {
        Some((given, _)) if given.as_bytes().ct_eq(secret.as_bytes()).into() => Ok(()),
        _ => Err(Denial::WrongSecret),
    }
}

fn is_loopback(host: &str) -> bool {
    host == "localhost" || host.trim_matches(['[', ']']).parse::<IpAddr>().is_ok_and(|ip| ip.is_loopback())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn ask(method: Method, path: &str, host: &str, origin: Option<&str>) -> Result<(), Denial> {
        let mut request = http::Request::builder().method(method).uri(path).header(HOST, host);
        if let Some(origin) = origin {
            request = request.header(ORIGIN, origin);
        }
        admit(&request.body(()).unwrap(), "secret")
    }

    #[test]
    fn a_request_needs_a_loopback_host_and_the_secret() {
        assert_eq!(ask(Method::GET, "/secret/", "[::1]:9000", None), Ok(()));
        assert_eq!(ask(Method::GET, "/secret/", "localhost.example.com", None), Err(Denial::ForeignHost));
        for path in ["/", "/secret", "/secre/", "//secret/"] {
            assert_eq!(ask(Method::GET, path, "localhost", None), Err(Denial::WrongSecret), "{path}");
        }
    }

    #[test]
    fn a_write_needs_the_pages_own_origin() {
        let post = |origin| ask(Method::POST, "/secret/act", "localhost:1", origin);
        assert_eq!(post(Some("http://localhost:1")), Ok(()));
        assert_eq!(post(Some("http://localhost:2")), Err(Denial::ForeignOrigin));
        assert_eq!(post(None), Err(Denial::ForeignOrigin));
    }
}
