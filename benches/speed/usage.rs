//! The processor time and memory of this process's descendants, from Linux's /proc.

use std::collections::{BTreeMap, HashMap};
use std::fs;
use std::time::Duration;

const TICKS_A_SECOND: f64 = 100.0;

/// Processor seconds so far, by the name of the program.
pub fn processor() -> BTreeMap<String, f64> {
    let read = |entry: fs::DirEntry| {
        let stat = fs::read_to_string(entry.path().join("stat")).ok()?;
        let (id, rest) = stat.split_once(" (")?;
        let (name, rest) = rest.rsplit_once(") ")?;
        let field = |index| rest.split(' ').nth(index)?.parse::<u32>().ok();
        Some((id.parse::<u32>().ok()?, (field(1)?, name.to_string(), field(11)? + field(12)?)))
    };
    let all: HashMap<_, _> = fs::read_dir("/proc").into_iter().flatten().flatten().filter_map(read).collect();
    let mut used = BTreeMap::new();
    for (parent, name, ticks) in all.values() {
        if std::iter::successors(Some(*parent), |id| Some(all.get(id)?.0)).any(|id| id == std::process::id()) {
            *used.entry(name.clone()).or_default() += f64::from(*ticks) / TICKS_A_SECOND;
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
