//! Finds what a run has changed and sweeping cannot undo, such as a file in one of the image's volumes.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::fs;
use std::os::unix::ffi::OsStringExt;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

/// The kernel's tables of what outlives a process without being a file, and of the launcher's limits, which a function
/// could change and the next one would inherit.
const TABLES: [&str; 4] = ["/proc/sysvipc/shm", "/proc/sysvipc/sem", "/proc/sysvipc/msg", "/proc/self/limits"];
/// File systems that are writable, but hold no files of a function's.
const KERNEL_FILE_SYSTEMS: [&str; 6] = ["proc", "sysfs", "devpts", "cgroup", "cgroup2", "devtmpfs"];

/// The pod before its first run.
pub struct Baseline {
    scratch: Vec<PathBuf>,
    volumes: Vec<PathBuf>,
    snapshot: Snapshot,
}

/// For each table, file and folder, a text that changes whenever it does.
type Snapshot = BTreeMap<PathBuf, String>;

impl Baseline {
    pub fn take(scratch: &[PathBuf]) -> Self {
        let mounts = fs::read("/proc/self/mounts").unwrap_or_default();
        let mut volumes = volumes(&String::from_utf8_lossy(&mounts));
        volumes.retain(|volume| !scratch.contains(volume));
        Self { scratch: scratch.into(), snapshot: snapshot(&volumes), volumes }
    }

    /// Describes something that is not as it was, if anything is. The text has only paths that existed before the
    /// first run, since a name that a function chose could be secret.
    pub fn residue(&self) -> Option<String> {
        for folder in &self.scratch {
            if fs::read_dir(folder).is_ok_and(|mut entries| entries.next().is_some()) {
                return Some(format!("files in {}", folder.display()));
            }
        }

        let before = &self.snapshot;
        let now = snapshot(&self.volumes);
        let changed = before.keys().chain(now.keys()).find(|path| now.get(*path) != before.get(*path))?;
        let known = changed.ancestors().find(|path| before.contains_key(*path)).unwrap_or(Path::new("/"));
        Some(format!("a change to {}", known.display()))
    }
}

/// The writable mounts. Outside a container, where the root is writable, there is nothing to be gained by looking.
fn volumes(mounts: &str) -> Vec<PathBuf> {
    let mut volumes = Vec::new();
    for line in mounts.lines() {
        let fields: Vec<&str> = line.split(' ').collect();
        let [_, mount_point, file_system, options, ..] = fields[..] else { continue };
        if !options.starts_with("rw") || KERNEL_FILE_SYSTEMS.contains(&file_system) {
            continue;
        }
        let mount_point = unescape(mount_point);
        if mount_point == Path::new("/") {
            return Vec::new();
        }
        if !mount_point.starts_with("/proc") && !mount_point.starts_with("/sys") {
            volumes.push(mount_point);
        }
    }
    volumes
}

/// The kernel writes a space or a backslash as a backslash and three octal digits.
fn unescape(mount_point: &str) -> PathBuf {
    let mut parts = mount_point.split('\\');
    let mut bytes = Vec::from(parts.next().unwrap_or_default());
    for (code, rest) in parts.filter_map(|part| part.split_at_checked(3)) {
        bytes.extend(u8::from_str_radix(code, 8));
        bytes.extend(rest.bytes());
    }
    OsString::from_vec(bytes).into()
}

fn snapshot(volumes: &[PathBuf]) -> Snapshot {
    let mut snapshot = Snapshot::new();
    for table in TABLES {
        snapshot.insert(table.into(), fs::read_to_string(table).unwrap_or_default());
    }
    for volume in volumes {
        add_volume(volume, &mut snapshot);
    }
    snapshot
}

/// Adds the files and folders of one volume, without those of other mounts inside it.
fn add_volume(volume: &Path, snapshot: &mut Snapshot) {
    let Ok(root) = volume.symlink_metadata() else { return };
    let mut pending = vec![volume.to_owned()];
    while let Some(path) = pending.pop() {
        let Ok(found) = path.symlink_metadata() else { continue };
        if found.dev() != root.dev() {
            continue;
        }
        if found.is_dir() {
            pending.extend(fs::read_dir(&path).into_iter().flatten().flatten().map(|entry| entry.path()));
        }
        // Unlike the time of modification, the time of the last change cannot be set by any process.
        if found.is_dir() || found.is_file() {
            snapshot.insert(path, format!("{} {}.{}", found.size(), found.ctime(), found.ctime_nsec()));
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_writable_mounts_of_a_read_only_root_are_volumes() {
        let mounts = "overlay / overlay ro,relatime 0 0\nproc /proc proc rw 0 0\ntmpfs /proc/kcore tmpfs rw 0 0\n\
                      /dev/a /my\\040data ext4 rw,relatime 0 0\n/dev/a /etc/hosts ext4 ro 0 0\n";
        assert_eq!(volumes(mounts), [Path::new("/my data")]);
        assert!(volumes(&mounts.replace("overlay ro", "overlay rw")).is_empty());
    }

    #[test]
    fn a_new_file_deep_in_a_volume_is_residue() {
        let volume = tempfile::tempdir().unwrap();
        let deep = volume.path().join("a/b");
        fs::create_dir_all(&deep).unwrap();
        let volumes = vec![volume.path().to_owned()];
        let baseline = Baseline { scratch: vec![], snapshot: snapshot(&volumes), volumes };
        assert_eq!(baseline.residue(), None);
        fs::write(deep.join("secret"), "").unwrap();
        assert_eq!(baseline.residue(), Some(format!("a change to {}", deep.display())));
    }
}
