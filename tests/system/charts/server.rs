//! A chart repository and an OCI registry in one server on loopback.

use std::collections::HashMap;
use std::fs;
use std::io::{BufRead, BufReader, Write};
use std::net::{TcpListener, TcpStream};
use std::path::Path;
use std::process::Command;
use std::sync::{Arc, Mutex};

use ring::digest::{SHA256, digest};

use super::helm;
use crate::support::{Value, base64, json};

pub const USER: &str = "reader";
pub const PASSWORD: &str = "open sesame";
const MANIFEST: &str = "application/vnd.oci.image.manifest.v1+json";

/// Serves the chart `web` under `/public` and `/private`, of which the second wants a password. An archive's name
/// does not tell its version. The server also acts as an HTTP proxy that has these files for any host.
pub struct Server {
    pub address: String,
    state: Arc<Mutex<State>>,
}

#[derive(Default)]
struct State {
    versions: Vec<String>,
    /// By the path after `/public` or `/private`.
    files: HashMap<String, Vec<u8>>,
    /// The paths among `files` that count as downloads.
    archives: Vec<String>,
    downloads: usize,
}

impl Server {
    pub fn start() -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let server = Self { address: listener.local_addr().unwrap().to_string(), state: Arc::default() };
        let state = server.state.clone();
        std::thread::spawn(move || {
            for stream in listener.incoming().flatten() {
                let state = state.clone();
                std::thread::spawn(move || answer(stream, &state));
            }
        });
        server
    }

    /// Packages a version of `web` with these files.
    pub fn publish(&self, version: &str, files: &[(&str, &str)]) {
        let folder = tempfile::tempdir().unwrap();
        let metadata = chart_metadata(version).to_string();
        for (name, text) in files.iter().chain([&("Chart.yaml", metadata.as_str())]) {
            let path = folder.path().join("web").join(name);
            fs::create_dir_all(path.parent().unwrap()).unwrap();
            fs::write(path, text).unwrap();
        }
        self.publish_folder(&folder.path().join("web"), version);
    }

    /// Packages a chart as a version of `web`.
    pub fn publish_folder(&self, chart: &Path, version: &str) {
        let folder = tempfile::tempdir().unwrap();
        let mut package = Command::new(helm());
        let packaged =
            package.args(["package", "--version", version]).arg(chart).current_dir(&folder).output().unwrap();
        assert!(packaged.status.success(), "{packaged:?}");
        let archive = fs::read(folder.path().read_dir().unwrap().next().unwrap().unwrap().path()).unwrap();
        let metadata = chart_metadata(version).to_string().into_bytes();

        let mut state = self.state.lock().unwrap();
        let manifest = json!({
            "schemaVersion": 2,
            "mediaType": MANIFEST,
            "config": descriptor("application/vnd.cncf.helm.config.v1+json", &metadata),
            "layers": [descriptor("application/vnd.cncf.helm.chart.content.v1.tar+gzip", &archive)],
        });
        let manifest = manifest.to_string().into_bytes();

        state.versions.push(version.into());
        let entry = |version| {
            json!({
                "apiVersion": "v2",
                "name": "web",
                "version": version,
                "urls": [format!("{version}/chart.tgz")],
            })
        };
        let index =
            json!({"apiVersion": "v1", "entries": {"web": state.versions.iter().map(entry).collect::<Value>()}});
        let tags = json!({"name": "web", "tags": state.versions});

        let archives = [format!("/{version}/chart.tgz"), format!("/web/blobs/{}", digest_of(&archive))];
        state.files.extend(archives.clone().map(|path| (path, archive.clone())));
        state.archives.extend(archives);
        state.files.extend([
            ("/index.yaml".into(), index.to_string().into()),
            ("/web/tags/list".into(), tags.to_string().into()),
            (format!("/web/blobs/{}", digest_of(&metadata)), metadata),
            (format!("/web/manifests/{}", digest_of(&manifest)), manifest.clone()),
            (format!("/web/manifests/{version}"), manifest),
        ]);
    }

    /// Serves a file, in place of any that has this path.
    pub fn put(&self, path: &str, content: impl Into<Vec<u8>>) {
        self.state.lock().unwrap().files.insert(path.into(), content.into());
    }

    /// How often an archive was sent.
    pub fn downloads(&self) -> usize {
        self.state.lock().unwrap().downloads
    }
}

fn chart_metadata(version: &str) -> Value {
    json!({"apiVersion": "v2", "name": "web", "version": version})
}

fn digest_of(bytes: &[u8]) -> String {
    format!("sha256:{}", data_encoding::HEXLOWER.encode(digest(&SHA256, bytes).as_ref()))
}

fn descriptor(media_type: &str, bytes: &[u8]) -> Value {
    json!({"mediaType": media_type, "digest": digest_of(bytes), "size": bytes.len()})
}

/// Answers one request. A registry's paths begin with `/v2`, and are otherwise laid out like a repository's.
fn answer(mut stream: TcpStream, state: &Mutex<State>) -> Option<()> {
    let head: Vec<_> =
        BufReader::new(&stream).lines().map_while(Result::ok).take_while(|line| !line.is_empty()).collect();
    let (method, rest) = head.first()?.split_once(' ')?;
    let target = rest.split([' ', '?']).next()?;
    let target = target.strip_prefix("http://").and_then(|url| Some(&url[url.find('/')?..])).unwrap_or(target);
    let target = target.trim_start_matches("/v2");
    let (area, path) = target[1..].split_once('/').unwrap_or_default();
    let path = format!("/{path}");
    let admitted = area == "public" || head.iter().any(|line| line.ends_with(&base64(format!("{USER}:{PASSWORD}"))));

    let mut state = state.lock().unwrap();
    let (status, body) = match state.files.get(&path) {
        _ if !admitted => ("401 Unauthorized\r\nWWW-Authenticate: Basic realm=\"charts\"", Vec::new()),
        Some(file) => ("200 OK", file.clone()),
        None => ("404 Not Found", Vec::new()),
    };
    if admitted && method == "GET" && state.archives.contains(&path) {
        state.downloads += 1;
    }

    let kind = if path.contains("/manifests/") { MANIFEST } else { "application/octet-stream" };
    let headers = format!("Content-Type: {kind}\r\nDocker-Content-Digest: {}\r\nConnection: close", digest_of(&body));
    write!(stream, "HTTP/1.1 {status}\r\n{headers}\r\nContent-Length: {}\r\n\r\n", body.len()).ok()?;
    stream.write_all(if method == "HEAD" { &[] } else { &body }).ok()
}
