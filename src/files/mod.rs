//! Reads the manifests that a command is given, and says where in them something is.

mod lines;
mod schema;

use std::collections::BTreeMap;
use std::io::Read;
use std::path::{Path, PathBuf};
use std::rc::Rc;

use anyhow::{Context, Result, anyhow, bail};
use rondo_objects::identity::{describe, is_own, subject};
use rondo_yaml::Located;
pub use schema::{SCHEMAS, api_of, with_defaults};
use serde_json::Value;

const STDIN: &str = "stdin";
const CHART: &str = "/spec/helm/chart";
/// How a function's error names a line of its template.
const TEMPLATE_LINE: &str = "template line ";

/// The flag that names the files.
#[derive(clap::Args)]
pub struct Paths {
    /// A file, a folder of them, or - for stdin; may be repeated
    #[arg(short, long = "filename", value_name = "PATH", required = true, num_args = 1..)]
    pub files: Vec<PathBuf>,
}

struct File {
    name: String,
    bytes: Vec<u8>,
}

/// An object, and where it was read.
#[derive(Clone)]
pub struct Manifest {
    file: Rc<File>,
    line: usize,
    pub object: Value,
}

impl Manifest {
    /// Its file and line.
    pub fn origin(&self) -> String {
        format!("{}:{}", self.file.name, self.line)
    }

    /// Whether it came from stdin, which cannot be read again.
    pub fn is_piped(&self) -> bool {
        self.file.name == STDIN
    }

    /// The folder of a Synthesizer's chart, if that is one.
    pub fn chart_folder(&self) -> Option<&Path> {
        let chart = self.object.pointer(CHART)?.as_str().map(Path::new)?;
        (is_own(&self.object, "Synthesizer") && chart.is_absolute()).then_some(chart)
    }

    /// A message about the field at a JSON pointer, led by its file and line. Lines of a template in that field become
    /// lines of the file.
    pub fn blame(&self, pointer: &str, message: &str) -> String {
        let (name, found) = (&self.file.name, lines::find(&self.file.bytes, self.line, pointer));
        let mut pieces = message.split(TEMPLATE_LINE);
        let (mut text, mut line) = (pieces.next().unwrap_or_default().to_string(), None);
        for piece in pieces {
            let (digits, rest) = piece.split_at(piece.find(|c: char| !c.is_ascii_digit()).unwrap_or(piece.len()));
            match (digits.parse::<usize>().ok().zip(found.block), rest.strip_prefix(": ")) {
                (Some((number, header)), Some(rest)) if line.is_none() => {
                    line = Some(header.saturating_add(number));
                    text.push_str(rest);
                }
                (Some((number, header)), _) => text.push_str(&format!("line {}{rest}", header.saturating_add(number))),
                (None, _) => text.extend([TEMPLATE_LINE, piece]),
            }
        }
        format!("{name}:{}: {text}", line.unwrap_or(found.line))
    }

    fn check(&self) -> Result<()> {
        rondo_slices::output::check_identity(&self.object)
            .map_err(|problem| anyhow!("{}: the object {problem}", self.origin()))?;
        schema::check(&self.object).map_err(|flaw| self.refuse(&flaw.pointer, &flaw.message))?;
        rondo_objects::names::validate(&self.object, &[])
            .map_err(|invalid| self.refuse(invalid.pointer(), &invalid.to_string()))
    }

    fn refuse(&self, pointer: &str, problem: &str) -> anyhow::Error {
        anyhow!(self.blame(pointer, &format!("{}: {problem}", describe(&subject(&self.object, "")))))
    }

    /// Makes the path of a chart independent of the folder that the command runs in.
    fn anchor_chart(&mut self, folder: &Path) -> Result<()> {
        let relative = |chart: &&str| matches!(chart.split('/').next(), Some("." | ".."));
        let chart = self.object.pointer(CHART).and_then(Value::as_str).filter(relative);
        if let Some(chart) = chart.filter(|_| is_own(&self.object, "Synthesizer")) {
            let found = folder.join(chart).canonicalize();
            let found = found.map_err(|error| anyhow!(self.blame(CHART, &format!("chart {chart}: {error}"))))?;
            rondo_objects::json::set(&mut self.object, CHART, found.to_string_lossy().into());
        }
        Ok(())
    }
}

/// The objects in files, folders and `-`.
pub fn read(paths: &[PathBuf]) -> Result<Vec<Manifest>> {
    let mut manifests = Vec::new();
    for path in paths {
        let found = read_path(path)?;
        if found.is_empty() {
            bail!("{} holds no objects", name(path));
        }
        manifests.extend(found);
    }
    check_instances(&manifests)?;
    Ok(manifests)
}

/// Checks the instances of the APIs that the Synthesizers among these define.
pub fn check_instances(manifests: &[Manifest]) -> Result<()> {
    let objects = || manifests.iter().map(|one| &one.object);
    // Of a Synthesizer that is given twice, the later counts.
    let apis: BTreeMap<_, _> =
        objects().filter_map(api_of).map(|api| ((api.group.clone(), api.kind.clone()), api)).collect();
    let checked = apis.values().try_for_each(|api| schema::check_instances(api, objects()));
    checked.map_err(|(index, flaw)| manifests[index].refuse(&flaw.pointer, &flaw.message))
}

/// The objects at one path, which may have none.
pub fn read_path(path: &Path) -> Result<Vec<Manifest>> {
    let mut manifests = Vec::new();
    for file in expand(path).with_context(|| format!("cannot read {}", name(path)))? {
        let mut bytes = Vec::new();
        match is_stdin(&file) {
            true => std::io::stdin().read_to_end(&mut bytes),
            false => std::fs::File::open(&file).and_then(|mut opened| opened.read_to_end(&mut bytes)),
        }
        .with_context(|| format!("cannot read {}", name(&file)))?;
        for mut manifest in parse(&name(&file), bytes)? {
            manifest.anchor_chart(file.parent().unwrap_or(Path::new(".")))?;
            manifests.push(manifest);
        }
    }
    Ok(manifests)
}

pub fn is_stdin(path: &Path) -> bool {
    path == Path::new("-")
}

fn name(path: &Path) -> String {
    if is_stdin(path) { STDIN.into() } else { path.display().to_string() }
}

/// Whether a file of a folder is read. Editors keep their locks and drafts in hidden ones.
pub fn is_manifest(file: &Path) -> bool {
    let known = |ending: &std::ffi::OsStr| ["yaml", "yml", "json"].iter().any(|one| ending.eq_ignore_ascii_case(one));
    file.extension().is_some_and(known)
        && file.file_name().is_some_and(|name| !name.as_encoded_bytes().starts_with(b"."))
}

/// A file itself, or the manifest files directly in a folder, in order.
pub fn expand(path: &Path) -> std::io::Result<Vec<PathBuf>> {
    if is_stdin(path) || !path.is_dir() {
        return Ok(vec![path.into()]);
    }
    let mut files = path.read_dir()?.map(|entry| entry.map(|entry| entry.path())).collect::<Result<Vec<_>, _>>()?;
    files.retain(|file| is_manifest(file) && file.is_file());
    files.sort();
    Ok(files)
}

/// The checked objects of one text.
pub fn parse(name: &str, bytes: Vec<u8>) -> Result<Vec<Manifest>> {
    let objects = rondo_yaml::objects(&bytes).with_context(|| format!("cannot read {name}"))?;
    let file = Rc::new(File { name: name.into(), bytes });
    let manifests: Vec<_> =
        objects.into_iter().map(|Located { object, line }| Manifest { file: file.clone(), line, object }).collect();
    manifests.iter().try_for_each(Manifest::check)?;
    Ok(manifests)
}
