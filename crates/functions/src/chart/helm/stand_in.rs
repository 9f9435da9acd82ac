//! Stands in for the API server while `helm` renders, so that Helm needs no credentials and can write nothing.
//!
//! Helm reads objects for two reasons: to check whether each object of the output exists, and for the chart's `lookup`
//! calls. Only the second may reach the cluster. Helm finds the resources for the first by aggregated discovery, and
//! those for the second by asking for one API version at a time. So the two kinds of discovery give each resource
//! different names, and the path of a read shows what it is for.

use std::collections::BTreeSet;
use std::convert::Infallible;
use std::io;

use futures::StreamExt;
use futures::stream::FuturesUnordered;
use http::header::{CONTENT_TYPE, HeaderValue};
use http::{Method, Request, Response, StatusCode};
use hyper::body::Incoming;
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper_util::rt::TokioIo;
use percent_encoding::percent_decode_str;
use rondo_api::messages::ObjectRef;
use rondo_objects::identity::{self, Key};
use serde_json::{Value, json};
use tokio::net::TcpListener;

use super::capabilities::Capabilities;

const JSON: &str = "application/json";
const AGGREGATED_DISCOVERY: &str = "application/json;g=apidiscovery.k8s.io;v=v2;as=APIGroupDiscoveryList";
/// With a kind after it, the name of the resource that lookups read.
const LOOKUP_PREFIX: &str = "lookup-";
/// With a kind after it, the name of the resource that Helm's own checks read. Such an object is never found.
const UNSEEN_PREFIX: &str = "unseen-";

pub(super) struct StandInServer {
    listener: TcpListener,
    /// The start of every path, between slashes. Other programs of this machine cannot guess it.
    secret_prefix: String,
}

/// What a path asks for.
#[derive(Debug, PartialEq)]
enum Route {
    Version,
    CoreGroup,
    NamedGroups,
    /// The resources of one API version.
    Resources(String),
    Lookup(ObjectRef),
}

impl StandInServer {
    pub async fn bind() -> io::Result<Self> {
        let listener = TcpListener::bind("127.0.0.1:0").await?;
        Ok(Self { listener, secret_prefix: format!("/{}/", uuid::Uuid::new_v4().simple()) })
    }

    pub fn kubeconfig(&self) -> io::Result<String> {
        let server = format!("http://{}{}", self.listener.local_addr()?, self.secret_prefix.trim_end_matches('/'));
        let kubeconfig = json!({
            "apiVersion": "v1",
            "kind": "Config",
            "clusters": [{"name": "run", "cluster": {"server": server}}],
            "contexts": [{"name": "run", "context": {"cluster": "run"}}],
            "current-context": "run",
        });
        Ok(kubeconfig.to_string())
    }

    /// Answers requests until it cannot accept a connection. `look_up` gives an object, or with an empty name a list.
    pub async fn serve(
        &self,
        capabilities: &Capabilities,
        look_up: &impl AsyncFn(ObjectRef) -> Option<Value>,
    ) -> io::Error {
        let answer =
            async |request: Request<Incoming>| Ok::<_, Infallible>(self.answer(request, capabilities, look_up).await);
        let mut connections = FuturesUnordered::new();
        loop {
            tokio::select! {
                accepted = self.listener.accept() => match accepted {
                    Ok((stream, _)) => {
                        let stream = TokioIo::new(stream);
                        connections.push(http1::Builder::new().serve_connection(stream, service_fn(&answer)));
                    }
                    Err(error) => return error,
                },
                Some(_) = connections.next() => {}
            }
        }
    }

    async fn answer(
        &self,
        request: Request<Incoming>,
        capabilities: &Capabilities,
        look_up: &impl AsyncFn(ObjectRef) -> Option<Value>,
    ) -> Response<String> {
        if request.method() != Method::GET {
            return not_found();
        }
        let Some(route) = request.uri().path().strip_prefix(&self.secret_prefix).and_then(Route::parse) else {
            return not_found();
        };
        match route {
            Route::Version => respond(JSON, &version(&capabilities.version)),
            Route::CoreGroup => respond(AGGREGATED_DISCOVERY, &group_list(capabilities, str::is_empty)),
            Route::NamedGroups => respond(AGGREGATED_DISCOVERY, &group_list(capabilities, |group| !group.is_empty())),
            Route::Resources(api) => respond(JSON, &lookup_resources(&api, capabilities)),
            Route::Lookup(object) => match look_up(object).await {
                Some(found) => respond(JSON, &found),
                None => not_found(),
            },
        }
    }
}

impl Route {
    fn parse(path: &str) -> Option<Self> {
        let decoded: Vec<_> = path.split('/').map(|segment| percent_decode_str(segment).decode_utf8_lossy()).collect();
        let segments: Vec<&str> = decoded.iter().map(AsRef::as_ref).collect();

        let (api, rest) = match &segments[..] {
            ["version"] => return Some(Self::Version),
            ["api"] => return Some(Self::CoreGroup),
            ["apis"] => return Some(Self::NamedGroups),
            ["api", version, rest @ ..] => (version.to_string(), rest),
            ["apis", group, version, rest @ ..] => (format!("{group}/{version}"), rest),
            _ => return None,
        };
        let (namespace, resource, name) = match *rest {
            [] => return Some(Self::Resources(api)),
            ["namespaces", namespace, resource] => (namespace, resource, ""),
            ["namespaces", namespace, resource, name] => (namespace, resource, name),
            [resource] => ("", resource, ""),
            [resource, name] => ("", resource, name),
            _ => return None,
        };
        let kind = identity::kind(&api, resource.strip_prefix(LOOKUP_PREFIX)?);
        Some(Self::Lookup(identity::object(&kind, &Key::new(namespace, name))))
    }
}

fn respond(content_type: &'static str, body: &Value) -> Response<String> {
    let mut response = Response::new(body.to_string());
    response.headers_mut().insert(CONTENT_TYPE, HeaderValue::from_static(content_type));
    response
}

fn not_found() -> Response<String> {
    let status = json!({"apiVersion": "v1", "kind": "Status", "status": "Failure", "reason": "NotFound", "code": 404});
    let mut response = respond(JSON, &status);
    *response.status_mut() = StatusCode::NOT_FOUND;
    response
}

fn version(whole: &str) -> Value {
    let mut numbers = whole.trim_start_matches('v').split('.');
    json!({"gitVersion": whole, "major": numbers.next(), "minor": numbers.next()})
}

/// One version of an API group.
struct ApiVersion<'a> {
    group: &'a str,
    version: &'a str,
    kinds: &'a BTreeSet<String>,
}

/// The aggregated discovery of the groups whose names are `wanted`.
fn group_list(capabilities: &Capabilities, wanted: impl Fn(&str) -> bool) -> Value {
    let mut apis = Vec::new();
    for (api, kinds) in &capabilities.apis {
        let (group, version) = api.split_once('/').unwrap_or(("", api));
        if wanted(group) {
            apis.push(ApiVersion { group, version, kinds });
        }
    }

    let mut groups = Vec::new();
    for of_one_group in apis.chunk_by(|one, next| one.group == next.group) {
        let versions: Value = of_one_group.iter().map(unseen_resources).collect();
        groups.push(json!({"metadata": {"name": of_one_group[0].group}, "versions": versions}));
    }
    json!({"apiVersion": "apidiscovery.k8s.io/v2", "kind": "APIGroupDiscoveryList", "items": groups})
}

/// Every kind is said to have namespaces, here and for lookups. Only a real read needs to know better.
fn unseen_resources(api: &ApiVersion<'_>) -> Value {
    let resource = |kind: &String| {
        let name = kind.to_lowercase();
        json!({
            "resource": format!("{UNSEEN_PREFIX}{name}"),
            "singularResource": name,
            "responseKind": {"group": api.group, "version": api.version, "kind": kind},
            "scope": "Namespaced",
            "verbs": ["get"],
        })
    };
    let resources: Value = api.kinds.iter().map(resource).collect();
    json!({"version": api.version, "resources": resources})
}

fn lookup_resources(api: &str, capabilities: &Capabilities) -> Value {
    let resource = |kind: &String| {
        let name = format!("{LOOKUP_PREFIX}{kind}");
        json!({"name": name, "kind": kind, "namespaced": true, "verbs": ["get", "list"]})
    };
    let resources: Value = capabilities.apis.get(api).into_iter().flatten().map(resource).collect();
    json!({"apiVersion": "v1", "kind": "APIResourceList", "groupVersion": api, "resources": resources})
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_resources_of_lookups_reach_the_cluster() {
        let deployment = identity::object(&identity::kind("apps/v1", "Deployment"), &Key::new("shop", "a:b"));
        assert_eq!(
            Route::parse("apis/apps/v1/namespaces/shop/lookup-Deployment/a%3Ab"),
            Some(Route::Lookup(deployment))
        );
        assert_eq!(Route::parse("api/v1/lookup-Namespace/shop"), Some(Route::Lookup(identity::namespace("shop"))));
        assert_eq!(Route::parse("apis/apps/v1/namespaces/shop/unseen-deployment/web"), None);
        assert_eq!(Route::parse("api/v1/namespaces/shop/secrets"), None);
    }
}
