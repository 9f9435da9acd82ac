//! Watches the memory of a process group. A limit on address space would stop Go, Java and Node.js from starting, and
//! would count each process apart.

use std::fs;
use std::path::Path;
use std::time::Duration;

use rustix::process::Pid;

use crate::{Error, Share, memory};

const INTERVAL: Duration = Duration::from_millis(50);

/// Ends when the group uses more than it may.
pub(super) async fn exceeded(group: Pid) -> Error {
    let share = Share::default();
    loop {
        tokio::time::sleep(INTERVAL).await;
        let used = tokio::task::spawn_blocking(move || used_by(group)).await.unwrap_or_default();
        if used > memory::run_bytes() {
            return Error::OutOfMemory;
        }
        if share.cover(used).is_err() {
            return Error::Crowded;
        }
    }
}

/// Only Linux tells. Elsewhere it is 0.
fn used_by(group: Pid) -> usize {
    let processes = fs::read_dir("/proc").into_iter().flatten().flatten();
    let numbered = processes.filter(|entry| entry.file_name().as_encoded_bytes().iter().all(u8::is_ascii_digit));
    numbered.filter_map(|entry| resident(&entry.path(), group)).sum()
}

/// The bytes that a member of the group holds and that no file backs.
fn resident(process: &Path, group: Pid) -> Option<usize> {
    let read = |name| fs::read(process.join(name)).ok().map(|bytes| String::from_utf8_lossy(&bytes).into_owned());
    // The program's name comes before, and may hold anything.
    let own_group: i32 = read("stat")?.rsplit_once(')')?.1.split_whitespace().nth(2)?.parse().ok()?;
    let status = (own_group == group.as_raw_pid()).then(|| read("status"))??;
    let kibibytes = |line: &str| {
        let value = line.strip_prefix("RssAnon:").or(line.strip_prefix("RssShmem:"))?;
        value.split_whitespace().next()?.parse::<usize>().ok()
    };
    Some(status.lines().filter_map(kibibytes).sum::<usize>() << 10)
}
