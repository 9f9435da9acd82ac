//! The publishers' file layout on loopback, with scripts that only state a version as the programs.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::process::Command;
use std::sync::{Arc, Mutex};
use std::{fs, thread};

use ring::digest::{Algorithm, SHA256, SHA512, digest};
use tempfile::TempDir;

use crate::support::script;

/// What goes wrong with the NATS archive.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Fault {
    None,
    Altered,
    Truncated,
    Missing,
    Unlisted,
    Stalled,
}

pub struct Mirror {
    pub url: String,
    pub fault: Arc<Mutex<Fault>>,
    requests: Arc<Mutex<Vec<String>>>,
}

impl Mirror {
    pub fn start(fault: Fault) -> Mirror {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let url = format!("http://{}", listener.local_addr().unwrap());
        let mirror = Mirror { url, fault: Arc::new(Mutex::new(fault)), requests: Arc::default() };
        let files = files();
        let fault = mirror.fault.clone();
        let requests = mirror.requests.clone();
        thread::spawn(move || {
            for stream in listener.incoming().flatten() {
                let head = BufReader::new(&stream).lines().map_while(Result::ok).take_while(|line| !line.is_empty());
                let path = head.collect::<String>().split(' ').nth(1).unwrap_or_default().to_owned();
                let fault = *fault.lock().unwrap();
                requests.lock().unwrap().push(path.clone());
                let body = files.iter().find(|(name, _)| *name == path).map(|(_, body)| body.clone());
                respond(stream, &path, body, fault);
            }
        });
        mirror
    }

    /// How often an archive whose name starts with `name` was asked for.
    pub fn downloads(&self, name: &str) -> usize {
        self.requests.lock().unwrap().iter().filter(|path| is_archive(path, name)).count()
    }
}

fn is_archive(path: &str, name: &str) -> bool {
    path.ends_with(".tar.gz") && path.rsplit('/').next().unwrap().starts_with(name)
}

fn respond(mut stream: TcpStream, path: &str, body: Option<Vec<u8>>, fault: Fault) {
    let affected = if fault == Fault::Unlisted { path.ends_with("SHA256SUMS") } else { is_archive(path, "nats") };
    let fault = if affected { fault } else { Fault::None };
    let mut body = match body {
        Some(body) if fault != Fault::Missing => body,
        _ => return stream.write_all(b"HTTP/1.0 404 Not Found\r\n\r\n").unwrap(),
    };
    match fault {
        // The gzip header's time stamp: the archive still unpacks.
        Fault::Altered => body[4] ^= 1,
        Fault::Unlisted => body = b"00  another.zip\n".into(),
        _ => {}
    }
    write!(stream, "HTTP/1.0 200 OK\r\nContent-Length: {}\r\n\r\n", body.len()).unwrap();
    let sent = if matches!(fault, Fault::Truncated | Fault::Stalled) { body.len() / 2 } else { body.len() };
    let _ = stream.write_all(&body[..sent]);
    if fault == Fault::Stalled {
        let _ = stream.read(&mut [0]);
    }
}

/// Each release file and checksum file, by its path on the mirror.
fn files() -> Vec<(String, Vec<u8>)> {
    let os = if cfg!(target_os = "macos") { "darwin" } else { "linux" };
    let processor = if cfg!(target_arch = "aarch64") { "arm64" } else { "amd64" };

    let envtest_name = format!("envtest-v1.34.1-{os}-{processor}.tar.gz");
    let envtest_at =
        format!("/github.com/kubernetes-sigs/controller-tools/releases/download/envtest-v1.34.1/{envtest_name}");
    let envtest = archive(
        "controller-tools/envtest",
        &[("etcd", "etcd Version: 3.6.4"), ("kube-apiserver", "Kubernetes v1.34.1")],
    );

    let manager_at = format!("/dl.k8s.io/release/v1.34.1/bin/{os}/{processor}/kube-controller-manager");
    let manager = b"#!/bin/sh\necho Kubernetes v1.34.1\n".to_vec();

    let nats_name = format!("nats-server-v2.15.3-{os}-{processor}");
    let nats_at = "/github.com/nats-io/nats-server/releases/download/v2.15.3";
    let nats = archive(&nats_name, &[("nats-server", "nats-server: v2.15.3")]);
    let nats_sums = format!("00  {nats_name}.tar.gz.sbom\n{}  {nats_name}.tar.gz\n", checksum(&SHA256, &nats));

    let helm_name = format!("helm-v4.2.0-{os}-{processor}.tar.gz");
    let helm = archive(&format!("{os}-{processor}"), &[("helm", "v4.2.0+g3e5ed4b")]);

    let kubectl_at = format!("/dl.k8s.io/release/v1.34.1/bin/{os}/{processor}/kubectl");
    let kubectl = b"#!/bin/sh\necho Client Version: v1.34.1\n".to_vec();

    vec![
        (format!("/get.helm.sh/{helm_name}.sha256sum"), format!("{}  {helm_name}\n", checksum(&SHA256, &helm)).into()),
        (format!("/get.helm.sh/{helm_name}"), helm),
        (format!("{kubectl_at}.sha256"), checksum(&SHA256, &kubectl).into()),
        (kubectl_at, kubectl),
        (format!("{envtest_at}.sha512"), format!("{}  /{envtest_name}\n", checksum(&SHA512, &envtest)).into()),
        (envtest_at, envtest),
        (format!("{manager_at}.sha256"), checksum(&SHA256, &manager).into()),
        (manager_at, manager),
        (format!("{nats_at}/SHA256SUMS"), nats_sums.into()),
        (format!("{nats_at}/{nats_name}.tar.gz"), nats),
    ]
}

/// A `.tar.gz` with a script for each program, which prints the given version.
fn archive(folder: &str, programs: &[(&str, &str)]) -> Vec<u8> {
    let root = TempDir::new().unwrap();
    for (name, version) in programs {
        script(&root.path().join(folder).join(name), &format!("echo {version}"));
    }
    assert!(Command::new("tar").args(["-czf", "archive", folder]).current_dir(&root).status().unwrap().success());
    fs::read(root.path().join("archive")).unwrap()
}

fn checksum(algorithm: &'static Algorithm, bytes: &[u8]) -> String {
    data_encoding::HEXLOWER.encode(digest(algorithm, bytes).as_ref())
}
