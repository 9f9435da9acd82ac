//! The NATS server, spoken to in its own text protocol.

use std::io::{BufRead, BufReader, Write};
use std::net::TcpStream;
use std::time::Duration;

use rondo_devcluster::Nats;
use serde_json::json;

use crate::support::{PROGRAMS, assert_contains, processes_with};

/// The user, password and address.
fn parts(nats: &Nats) -> (&str, &str, &str) {
    let (credentials, address) = nats.url().strip_prefix("nats://").unwrap().split_once('@').unwrap();
    let (user, password) = credentials.split_once(':').unwrap();
    (user, password, address)
}

/// Logs in with `password` and sends one request. Returns the reply, or the server's refusal.
fn request_with(password: &str, nats: &Nats, subject: &str, body: &str) -> String {
    let (user, _, address) = parts(nats);
    let mut stream = TcpStream::connect(address).unwrap();
    stream.set_read_timeout(Some(Duration::from_secs(30))).unwrap();
    let mut lines = BufReader::new(stream.try_clone().unwrap()).lines().map(Result::unwrap);
    assert_contains(&lines.next().unwrap(), &format!(r#""version":"{}""#, nats.version()));
    let connect = json!({ "user": user, "pass": password, "verbose": false });
    let commands = format!("CONNECT {connect}\r\nSUB reply 1\r\nPUB {subject} reply {}\r\n{body}\r\n", body.len());
    stream.write_all(commands.as_bytes()).unwrap();
    lines.find(|line| line.starts_with(['{', '-'])).unwrap()
}

fn request(nats: &Nats, subject: &str, body: &str) -> String {
    request_with(parts(nats).1, nats, subject, body)
}

#[test]
fn a_stream_survives_a_restart_but_not_an_erase() {
    let nats = Nats::start(&PROGRAMS).unwrap();
    request(&nats, "$JS.API.STREAM.CREATE.notes", r#"{"name":"notes","storage":"file"}"#);
    assert_contains(&request(&nats, "notes", "hello"), r#""seq":1"#);

    nats.stop();
    assert!(TcpStream::connect(parts(&nats).2).is_err());
    nats.restart().unwrap();
    assert_contains(&request(&nats, "notes", "again"), r#""seq":2"#);
    nats.restart().unwrap();
    assert_contains(&request(&nats, "$JS.API.STREAM.INFO.notes", ""), r#""messages":2"#);

    nats.erase().unwrap();
    assert_contains(&request(&nats, "$JS.API.STREAM.INFO.notes", ""), "stream not found");
}

#[test]
fn the_password_is_required_and_not_on_show() {
    let nats = Nats::start(&PROGRAMS).unwrap();
    let (_, password, address) = parts(&nats);
    assert!(address.starts_with("127.0.0.1:"));
    assert_contains(&request_with("wrong", &nats, "$JS.API.INFO", ""), "Authorization Violation");
    assert_eq!(processes_with(password), [""; 0]);
    assert!(!format!("{nats:?}").contains(password));
}
