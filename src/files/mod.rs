//! Reads the manifests that a command is given, and says where in them something is.

mod lines;
mod manifest;
mod schema;

use std::collections::BTreeMap;
use std::ffi::OsStr;
use std::io::Read;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};

pub use self::manifest::{Manifest, parse};
pub use self::schema::{SCHEMAS, api_of, with_defaults};

/// What messages call the path `-`.
const STDIN: &str = "stdin";

/// The flag that names the files.
#[derive(clap::Args)]
pub struct Paths {
    /// A file, a folder of them, or - for stdin; may be repeated
    #[arg(short, long = "filename", value_name = "PATH", required = true, num_args = 1..)]
    pub files: Vec<PathBuf>,
}

/// Reads and checks the objects in files, folders and `-`. Each path must hold at least one.
pub fn read(paths: &[PathBuf]) -> Result<Vec<Manifest>> {
    let mut manifests = Vec::new();
    for path in paths {
        let found = read_path(path)?;
        if found.is_empty() {
            bail!("{} holds no objects", display_name(path));
        }
        manifests.extend(found);
    }
    check_instances(&manifests)?;
    Ok(manifests)
}

/// Checks the instances among the manifests against the APIs that the Synthesizers among them define.
pub fn check_instances(manifests: &[Manifest]) -> Result<()> {
    // If an API is defined twice, the later definition counts.
    let apis: BTreeMap<_, _> = manifests
        .iter()
        .filter_map(|manifest| api_of(&manifest.object))
        .map(|api| ((api.group.clone(), api.kind.clone()), api))
        .collect();
    for checker in apis.values().filter_map(schema::InstanceChecker::new) {
        for manifest in manifests {
            checker.check(&manifest.object).map_err(|flaw| manifest.field_error(&flaw.pointer, &flaw.message))?;
        }
    }
    Ok(())
}

/// Reads the objects at one path, which may have none. Instances are not checked against their APIs.
pub fn read_path(path: &Path) -> Result<Vec<Manifest>> {
    let mut manifests = Vec::new();
    for file in expand(path).with_context(|| format!("cannot read {}", display_name(path)))? {
        let name = display_name(&file);
        let bytes = read_bytes(&file).with_context(|| format!("cannot read {name}"))?;
        for mut manifest in parse(&name, bytes)? {
            manifest.make_chart_path_absolute(file.parent().unwrap_or(Path::new(".")))?;
            manifests.push(manifest);
        }
    }
    Ok(manifests)
}

fn read_bytes(file: &Path) -> std::io::Result<Vec<u8>> {
    if !is_stdin(file) {
        return std::fs::read(file);
    }
    let mut bytes = Vec::new();
    std::io::stdin().read_to_end(&mut bytes)?;
    Ok(bytes)
}

pub fn is_stdin(path: &Path) -> bool {
    path == Path::new("-")
}

fn display_name(path: &Path) -> String {
    if is_stdin(path) { STDIN.into() } else { path.display().to_string() }
}

/// Whether a file in a folder is read. Hidden files are not, since editors keep their locks and drafts in those.
pub fn is_manifest(file: &Path) -> bool {
    let is_known =
        |extension: &OsStr| ["yaml", "yml", "json"].iter().any(|known| extension.eq_ignore_ascii_case(known));
    file.extension().is_some_and(is_known) && !file.file_name().is_some_and(is_hidden)
}

/// Whether the name of a file or folder begins with a dot.
pub fn is_hidden(name: &OsStr) -> bool {
    name.as_encoded_bytes().starts_with(b".")
}

/// The files that a path stands for: a file itself, or the manifest files directly in a folder, sorted by name.
pub fn expand(path: &Path) -> std::io::Result<Vec<PathBuf>> {
    if is_stdin(path) || !path.is_dir() {
        return Ok(vec![path.into()]);
    }
    let mut files = path.read_dir()?.map(|entry| entry.map(|entry| entry.path())).collect::<Result<Vec<_>, _>>()?;
    files.retain(|file| is_manifest(file) && file.is_file());
    files.sort();
    Ok(files)
}
