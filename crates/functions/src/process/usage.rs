//! Watches the memory of a process group. A limit on address space would stop Go, Java and Node.js from starting, and
//! would count each process apart.

use std::collections::HashMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, PoisonError};
use std::time::{Duration, Instant};

use rondo_limits::{Share, max_run_bytes};
use rustix::process::Pid;

use crate::Error;

const INTERVAL: Duration = Duration::from_millis(50);

/// The folders of processes in `/proc`, by the id of their group.
type Groups = HashMap<i32, Vec<PathBuf>>;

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
    members_of(group).iter().filter_map(|process| resident(process)).sum()
}

/// The folders in `/proc` of a group's processes. Listing all processes takes long, so the groups share each list.
fn members_of(group: Pid) -> Vec<PathBuf> {
    static LAST_LIST: Mutex<Option<(Instant, Groups)>> = Mutex::new(None);
    let mut last = LAST_LIST.lock().unwrap_or_else(PoisonError::into_inner);
    last.take_if(|(listed, _)| listed.elapsed() >= INTERVAL);
    let (_, groups) = last.get_or_insert_with(|| (Instant::now(), list_groups()));
    groups.get(&group.as_raw_pid()).cloned().unwrap_or_default()
}

fn list_groups() -> Groups {
    let processes = fs::read_dir("/proc").into_iter().flatten().flatten();
    let numbered = processes.filter(|entry| entry.file_name().as_encoded_bytes().iter().all(u8::is_ascii_digit));
    let mut groups = Groups::new();
    for process in numbered.map(|entry| entry.path()) {
        if let Some(group) = group_of(&process) {
            groups.entry(group).or_default().push(process);
        }
    }
    groups
}

fn read(process: &Path, file: &str) -> Option<String> {
    fs::read(process.join(file)).ok().map(|bytes| String::from_utf8_lossy(&bytes).into_owned())
}

fn group_of(process: &Path) -> Option<i32> {
    // The group is the third field after the program's name, which is in brackets and may hold anything.
    let stat = read(process, "stat")?;
    let (_, after_name) = stat.rsplit_once(')')?;
    after_name.split_whitespace().nth(2)?.parse().ok()
}

/// The bytes that a process holds and that no file backs.
fn resident(process: &Path) -> Option<usize> {
    let status = read(process, "status")?;
    let kibibytes = |line: &str| {
        let value = line.strip_prefix("RssAnon:").or(line.strip_prefix("RssShmem:"))?;
        value.split_whitespace().next()?.parse::<usize>().ok()
    };
    Some(status.lines().filter_map(kibibytes).sum::<usize>() << 10)
}
