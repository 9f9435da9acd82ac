//! Stands in for the API server while `helm` renders, so that it needs no credentials and can write nothing.
//!
//! Helm learns the capabilities, and then checks whether each object exists, by aggregated discovery. Its `lookup` asks
//! for one API version at a time. The two are given different names for each resource, which tells their reads apart.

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

use super::Capabilities;

const JSON: &str = "application/json";
const AGGREGATED: &str = "application/json;g=apidiscovery.k8s.io;v=v2;as=APIGroupDiscoveryList";
/// Before a kind, the name of its resource for lookups.
const LOOKUP: &str = "lookup-";

pub(super) struct Server {
    listener: TcpListener,
    /// The start of every path. Other programs of this machine cannot guess it.
    secret: String,
}

impl Server {
    pub(super) async fn bind() -> io::Result<Self> {
        Ok(Self {
            listener: TcpListener::bind("127.0.0.1:0").await?,
            secret: format!("/{}/", uuid::Uuid::new_v4().simple()),
        })
    }

    pub(super) fn kubeconfig(&self) -> io::Result<String> {
        let server = format!("http://{}{}", self.listener.local_addr()?, self.secret.trim_end_matches('/'));
        let (clusters, contexts) = (
            json!([{"name": "run", "cluster": {"server": server}}]),
            json!([{"name": "run", "context": {"cluster": "run"}}]),
        );
        Ok(json!({"apiVersion": "v1", "kind": "Config", "clusters": clusters, "contexts": contexts, "current-context": "run"}).to_string())
    }

    /// Answers until it fails. `lookup` gives an object, or with an empty name a list, if there is one to give.
    pub(super) async fn serve(
        &self,
        capabilities: &Capabilities,
        lookup: &impl AsyncFn(ObjectRef) -> Option<Value>,
    ) -> io::Error {
        let answer = async |request: Request<Incoming>| {
            let path = request.uri().path().strip_prefix(&self.secret).filter(|_| request.method() == Method::GET);
            let segments = Vec::from_iter(
                path.unwrap_or_default().split('/').map(|one| percent_decode_str(one).decode_utf8_lossy()),
            );
            let found = route(&Vec::from_iter(segments.iter().map(AsRef::as_ref)), capabilities, lookup).await;
            let absent = || {
                (
                    JSON,
                    json!({"apiVersion": "v1", "kind": "Status", "status": "Failure", "reason": "NotFound", "code": 404}),
                )
            };
            let (status, (kind, body)) =
                found.map_or_else(|| (StatusCode::NOT_FOUND, absent()), |found| (StatusCode::OK, found));
            let mut response = Response::new(body.to_string());
            *response.status_mut() = status;
            response.headers_mut().insert(CONTENT_TYPE, HeaderValue::from_static(kind));
            Ok::<_, Infallible>(response)
        };
        let mut connections = FuturesUnordered::new();
        loop {
            tokio::select! {
                accepted = self.listener.accept() => match accepted {
                    Ok((stream, _)) => connections.push(http1::Builder::new().serve_connection(TokioIo::new(stream), service_fn(&answer))),
                    Err(error) => return error,
                },
                Some(_) = connections.next() => {}
            }
        }
    }
}

async fn route(
    path: &[&str],
    capabilities: &Capabilities,
    lookup: &impl AsyncFn(ObjectRef) -> Option<Value>,
) -> Option<(&'static str, Value)> {
    let (api, rest) = match path {
        ["version"] => return Some((JSON, version(&capabilities.version))),
        [root @ ("api" | "apis")] => return Some((AGGREGATED, groups(capabilities, *root == "api"))),
        ["api", version, rest @ ..] => (version.to_string(), rest),
        ["apis", group, version, rest @ ..] => (format!("{group}/{version}"), rest),
        _ => return None,
    };
    let (namespace, resource, name) = match *rest {
        [] => return Some((JSON, resources(&api, capabilities))),
        ["namespaces", namespace, resource] => (namespace, resource, ""),
        ["namespaces", namespace, resource, name] => (namespace, resource, name),
        [resource] => ("", resource, ""),
        [resource, name] => ("", resource, name),
        _ => return None,
    };
    let kind = identity::kind(&api, resource.strip_prefix(LOOKUP)?);
    Some((JSON, lookup(identity::object(&kind, &Key::new(namespace, name))).await?))
}

fn version(whole: &str) -> Value {
    let mut numbers = whole.trim_start_matches('v').split('.');
    json!({"gitVersion": whole, "major": numbers.next(), "minor": numbers.next()})
}

/// Every kind is said to have namespaces. Only a real read needs to know better.
fn groups(capabilities: &Capabilities, core: bool) -> Value {
    let apis = capabilities.apis.iter().map(|(api, kinds)| (api.split_once('/').unwrap_or(("", api)), kinds));
    let apis = Vec::from_iter(apis.filter(|((group, _), _)| group.is_empty() == core));
    let group = |versions: &[((&str, &str), &std::collections::BTreeSet<String>)]| {
        let version = |((group, version), kinds): &((&str, &str), &std::collections::BTreeSet<String>)| {
            let resource = |kind: &String| {
                let (name, kind) = (kind.to_lowercase(), json!({"group": group, "version": version, "kind": kind}));
                json!({"resource": format!("unseen-{name}"), "singularResource": name, "responseKind": kind, "scope": "Namespaced", "verbs": ["get"]})
            };
            json!({"version": version, "resources": Value::from_iter(kinds.iter().map(resource))})
        };
        json!({"metadata": {"name": versions[0].0.0}, "versions": Value::from_iter(versions.iter().map(version))})
    };
    let items = Value::from_iter(apis.chunk_by(|a, b| a.0.0 == b.0.0).map(group));
    json!({"apiVersion": "apidiscovery.k8s.io/v2", "kind": "APIGroupDiscoveryList", "items": items})
}

fn resources(api: &str, capabilities: &Capabilities) -> Value {
    let resource = |kind: &String| json!({"name": format!("{LOOKUP}{kind}"), "kind": kind, "namespaced": true, "verbs": ["get", "list"]});
    let resources = Value::from_iter(capabilities.apis.get(api).into_iter().flatten().map(resource));
    json!({"apiVersion": "v1", "kind": "APIResourceList", "groupVersion": api, "resources": resources})
}
