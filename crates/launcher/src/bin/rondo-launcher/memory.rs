//! Counts out-of-memory kills, which a signal alone does not tell from any other kill.

/// The container's own counters under cgroups v2, and under v1.
const COUNTERS: [&str; 2] = ["/sys/fs/cgroup/memory.events", "/sys/fs/cgroup/memory/memory.oom_control"];

/// How many processes of this container the kernel has killed for memory.
pub fn oom_kills() -> u64 {
    COUNTERS.into_iter().find_map(read_counter).unwrap_or(0)
}

fn read_counter(file: &str) -> Option<u64> {
    let text = std::fs::read_to_string(file).ok()?;
    text.lines().find_map(|line| line.strip_prefix("oom_kill ")?.parse().ok())
}
