//! What one user has asked of the API server, by its audit log.

use std::fs::File;
use std::io::{BufRead, BufReader, Seek, SeekFrom};
use std::path::{Path, PathBuf};

use rondo_objects::json::text;
use serde_json::Value;

/// One line of the audit log.
#[derive(Clone, Debug)]
pub struct Request {
    pub verb: String,
    pub resource: String,
    pub name: String,
    pub dry_run: bool,
}

impl Request {
    pub fn writes(&self) -> bool {
        !["get", "list", "watch"].contains(&self.verb.as_str()) && !self.dry_run
    }
}

/// Follows the log from where it ended at the start. All tests share one log, so no line is read twice.
pub struct RequestLog {
    file: PathBuf,
    /// The user's name as it stands in a line.
    quoted_user: String,
    offset: u64,
    requests: Vec<Request>,
}

impl RequestLog {
    pub fn new(file: &Path, user: &str) -> Self {
        let offset = std::fs::metadata(file).unwrap().len();
        Self { file: file.into(), quoted_user: format!("\"{user}\""), offset, requests: Vec::new() }
    }

    /// All of the user's requests so far.
    pub fn read(&mut self) -> Vec<Request> {
        let mut reader = BufReader::new(File::open(&self.file).unwrap());
        reader.seek(SeekFrom::Start(self.offset)).unwrap();
        let mut line = Vec::new();
        // A line without its end is still being written.
        while reader.read_until(b'\n', &mut line).unwrap() > 0 && line.ends_with(b"\n") {
            self.offset += line.len() as u64;
            if String::from_utf8_lossy(&line).contains(&self.quoted_user)
                && let Ok(event) = serde_json::from_slice(&line)
            {
                self.requests.push(request(&event));
            }
            line.clear();
        }
        self.requests.clone()
    }
}

fn request(event: &Value) -> Request {
    Request {
        verb: text(event, "/verb").into(),
        resource: text(event, "/objectRef/resource").into(),
        name: text(event, "/objectRef/name").into(),
        dry_run: text(event, "/requestURI").contains("dryRun"),
    }
}
