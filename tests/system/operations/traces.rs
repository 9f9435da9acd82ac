//! Traces, as an OTLP receiver gets them.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpListener;
use std::sync::Arc;
use std::sync::mpsc::{Receiver, channel};

use opentelemetry_proto::tonic::collector::trace::v1::ExportTraceServiceRequest;
use opentelemetry_proto::tonic::trace::v1::Span;
use prost::Message;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use rustls::{ServerConfig, ServerConnection, StreamOwned};

use super::pki::Pki;
use crate::support::*;

/// Answers one request, and returns its head and spans.
fn receive(stream: impl Read + Write) -> Option<(String, Vec<Span>)> {
    let mut stream = BufReader::new(stream);
    let head: Vec<_> = stream.by_ref().lines().map_while(Result::ok).take_while(|line| !line.is_empty()).collect();
    let length = head.iter().find_map(|line| line.strip_prefix("content-length: "))?.parse().ok()?;
    let mut body = vec![0; length];
    stream.read_exact(&mut body).ok()?;
    stream.get_mut().write_all(b"HTTP/1.1 200 OK\r\ncontent-length: 0\r\nconnection: close\r\n\r\n").ok()?;
    let resources = ExportTraceServiceRequest::decode(body.as_slice()).unwrap().resource_spans;
    let spans = resources.into_iter().flat_map(|resource| resource.scope_spans).flat_map(|scope| scope.spans);
    Some((head.join("\n"), spans.collect()))
}

/// Starts a receiver, with TLS if there is a `pki`. Returns its URL, and each span that it gets with its request's
/// head.
fn receiver(pki: Option<&Pki>) -> (String, Receiver<(String, Span)>) {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let (sender, spans) = channel();
    let scheme = if pki.is_some() { "https" } else { "http" };
    let url = format!("{scheme}://{}", listener.local_addr().unwrap());
    let tls = pki.map(|pki| {
        let chain = vec![CertificateDer::from_pem_file(&pki.certificate).unwrap()];
        #[allow(deprecated, reason = "there is only one provider")]
        let config = ServerConfig::builder().with_no_client_auth();
        Arc::new(config.with_single_cert(chain, PrivateKeyDer::from_pem_file(&pki.key).unwrap()).unwrap())
    });
    std::thread::spawn(move || {
        for stream in listener.incoming().flatten() {
            let received = match tls.clone() {
                Some(tls) => receive(StreamOwned::new(ServerConnection::new(tls).unwrap(), stream)),
                None => receive(stream),
            };
            let Some((head, spans)) = received else { continue };
            for span in spans {
                let _ = sender.send((head.clone(), span));
            }
        }
    });
    (url, spans)
}

#[test]
fn one_synthesis_is_one_trace_across_four_processes() {
    let world = World::idle();
    let (url, received) = receiver(None);
    let processes = rondo_bus::Stage::ALL.map(|role| world.spawn(&["--roles", role.as_str(), "--otlp-endpoint", &url]));

    let uuid = world.running(&[&kv("a", "1")]).uuid();
    let trace = uuid::Uuid::parse_str(&uuid).unwrap();
    processes.into_iter().for_each(Process::stop);

    let mut spans = Vec::new();
    let [root, children @ ..] = ["dispatch", "synthesize", "slice", "apply"].map(|name| {
        until(name, || {
            spans.extend(received.try_iter());
            spans.iter().find(|(_, span)| span.name == name).map(|(_, span)| span.clone())
        })
    });
    assert!(spans.iter().all(|(head, span)| head.starts_with("POST /v1/traces ") && span.trace_id == trace.as_bytes()));
    assert!(root.parent_span_id.is_empty());
    assert!(children.iter().all(|span| span.parent_span_id == root.span_id));
    assert_eq!(children[0].events[0].name, "synthesized");

    let event = world.bus.messages(&format!("{}.event.dispatched", world.namespace)).remove(0);
    let parent = format!("00-{}-{:016x}-01", trace.simple(), u64::from_be_bytes(root.span_id.try_into().unwrap()));
    assert_eq!(event.headers.unwrap().get("traceparent").unwrap().as_str(), parent);
}

#[test]
fn the_standard_variables_serve_over_https_and_a_failure_marks_its_span() {
    let world = World::idle();
    let pki = Pki::new(&world, "receiver");
    let (url, received) = receiver(Some(&pki));
    let mut command = world.run_command(&[]);
    command.envs([
        ("OTEL_EXPORTER_OTLP_TRACES_ENDPOINT", format!("{url}/spans").as_str()),
        ("OTEL_EXPORTER_OTLP_CERTIFICATE", &pki.ca),
        ("OTEL_EXPORTER_OTLP_HEADERS", "tenant=acme"),
        ("OTEL_BSP_SCHEDULE_DELAY", "50"),
    ]);
    let _process = world.spawn_command(command);

    world.app("app").template("{{ .Env.NOBODY }}");

    let (head, span) = until("a span", || received.try_iter().find(|(_, span)| span.name == "synthesize"));
    assert!(head.starts_with("POST /spans ") && head.contains("tenant: acme"), "{head}");
    assert_has(&span.status.unwrap().message, "NOBODY");
}
