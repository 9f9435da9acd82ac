//! The processor time and memory of this process's descendants, from Linux's /proc.

use std::collections::{BTreeMap, HashMap};
use std::fs;
use std::time::Duration;

const TICKS_A_SECOND: f64 = 100.0;

/// What `/proc/ID/stat` says of a process.
struct Stat {
    parent: u32,
    name: String,
    /// Its user and system time together.
    ticks: u32,
}

/// The id and the figures of the process that an entry of `/proc` stands for, if it stands for one.
fn read_stat(entry: fs::DirEntry) -> Option<(u32, Stat)> {
    let line = fs::read_to_string(entry.path().join("stat")).ok()?;
    let (id, rest) = line.split_once(" (")?;
    let (name, rest) = rest.rsplit_once(") ")?;
    let field = |index| rest.split(' ').nth(index)?.parse::<u32>().ok();
    Some((id.parse().ok()?, Stat { parent: field(1)?, name: name.into(), ticks: field(11)? + field(12)? }))
}

/// Processor seconds so far, by the name of the program.
pub fn processor() -> BTreeMap<String, f64> {
    let processes: HashMap<_, _> =
        fs::read_dir("/proc").into_iter().flatten().flatten().filter_map(read_stat).collect();
    let mut used = BTreeMap::new();
    for process in processes.values() {
        let mut ancestors = std::iter::successors(Some(process.parent), |id| Some(processes.get(id)?.parent));
        if ancestors.any(|id| id == std::process::id()) {
            *used.entry(process.name.clone()).or_default() += f64::from(process.ticks) / TICKS_A_SECOND;
        }
    }
    used
}

/// Waits until the servers have finished what an earlier step left them with, or for half a minute.
pub fn settle() {
    let total = || processor().values().sum::<f64>();
    for _ in 0..100 {
        let before = total();
        std::thread::sleep(Duration::from_millis(300));
        if total() - before < 0.05 {
            return;
        }
    }
}

/// The most memory that a process has had resident, in MiB.
pub fn peak_memory(id: u32) -> f64 {
    let status = fs::read_to_string(format!("/proc/{id}/status")).unwrap();
    let line = status.lines().find_map(|line| line.strip_prefix("VmHWM:")).unwrap();
    line.trim().trim_end_matches(" kB").parse::<f64>().unwrap() / 1024.0
}
