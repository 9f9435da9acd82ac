//! Watches the memory of a process group. A limit on address space would stop Go, Java and Node.js from starting, and
//! would count each process apart.

use std::fs;
use std::path::Path;
use std::time::Duration;

use rondo_limits::{Share, max_run_bytes};
use rustix::process::Pid;

use crate::Error;

const INTERVAL: Duration = Duration::from_millis(50);

/// Ends when the group uses more memory than it may.
pub(super) async fn exceeded(group: Pid) -> Error {
    let share = Share::default();
    loop {
        tokio::time::sleep(INTERVAL).await;
        let used = tokio::task::spawn_blocking(move || used_by(group)).await.unwrap_or_default();
        if used > max_run_bytes() {
            return Error::OutOfMemory;
        }
        if share.cover(used).is_err() {
            return Error::Crowded;
        }
    }
}

/// The memory of a group, in bytes. Only Linux has `/proc`, so elsewhere this is 0.
fn used_by(group: Pid) -> usize {
    let processes = fs::read_dir("/proc").into_iter().flatten().flatten();
    let numbered = processes.filter(|entry| entry.file_name().as_encoded_bytes().iter().all(u8::is_ascii_digit));
    numbered.filter_map(|entry| resident(&entry.path(), group)).sum()
}

/// The bytes that a member of the group holds and that no file backs.
fn resident(process: &Path, group: Pid) -> Option<usize> {
    let read = |name| fs::read(process.join(name)).ok().map(|bytes| String::from_utf8_lossy(&bytes).into_owned());

    // The group is the third field after the program's name, which is in brackets and may hold anything.
    let stat = read("stat")?;
    let (_, after_name) = stat.rsplit_once(')')?;
    let own_group: i32 = after_name.split_whitespace().nth(2)?.parse().ok()?;
    if own_group != group.as_raw_pid() {
        return None;
    }

    let status = read("status")?;
    let kibibytes = |line: &str| {
        let value = line.strip_prefix("RssAnon:").or(line.strip_prefix("RssShmem:"))?;
        value.split_whitespace().next()?.parse::<usize>().ok()
    };
    Some(status.lines().filter_map(kibibytes).sum::<usize>() << 10)
}
