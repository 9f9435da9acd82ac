//! All the text of a chart and its values. It is digested, and searched for what the chart may ask for.

use std::fs::{self, File};
use std::io::{self, Read};
use std::path::Path;
use std::sync::LazyLock;

use flate2::read::GzDecoder;
use regex_automata::meta::Regex;

/// The most that Helm unpacks.
pub(super) const MAX_UNPACKED_BYTES: u64 = 100 << 20;
/// How deep charts may lie within charts, and folders within folders.
pub(super) const MAX_DEPTH: usize = 32;
/// The functions that give something else each time.
const RANDOM_FUNCTIONS: &str = r"rand[A-Z]\w*|gen[A-Z]\w*|uuidv4|shuffle|bcrypt|htpasswd|encryptAES";

/// Which functions a chart seems to call, of those whose result does not follow from its values.
#[derive(Clone, Copy, Debug)]
pub struct FunctionsCalled {
    /// `lookup`.
    pub lookup: bool,
    /// Any function that gives random values.
    pub random: bool,
    /// `now`.
    pub now: bool,
}

/// The values, and then the names and contents of the chart's files.
pub(super) struct ChartText(String);

impl ChartText {
    pub fn read(chart: &Path, values: &str) -> io::Result<Self> {
        let mut bytes = values.as_bytes().to_vec();
        append(chart, 0, &mut bytes)?;
        Ok(Self(String::from_utf8_lossy(&bytes).into_owned()))
    }

    pub fn as_str(&self) -> &str {
        &self.0
    }

    pub fn functions_called(&self) -> FunctionsCalled {
        static CALLS: LazyLock<[Option<Regex>; 3]> = LazyLock::new(|| ["lookup", RANDOM_FUNCTIONS, "now"].map(call_of));
        let [lookup, random, now] =
            CALLS.each_ref().map(|call| call.as_ref().is_some_and(|call| call.is_match(&self.0)));
        FunctionsCalled { lookup, random, now }
    }
}

/// Matches a name that fits the pattern `functions`, where a template can call a function.
fn call_of(functions: &str) -> Option<Regex> {
    Regex::new(&format!(r"(?-u)(\{{\{{-?|[(|=]|\b(if|with|range))\s*({functions})\b")).ok()
}

fn append(path: &Path, depth: usize, bytes: &mut Vec<u8>) -> io::Result<()> {
    if path.is_dir() {
        return append_folder(path, depth, bytes);
    }

    let file = File::open(path)?;
    let allowance = MAX_UNPACKED_BYTES.saturating_sub(bytes.len() as u64);
    if path.extension().is_some_and(|extension| extension == "tgz") {
        // A tar file holds its files as they are, those of its subcharts too. A damaged one is for Helm to report.
        let _ = GzDecoder::new(file).take(allowance).read_to_end(bytes);
    } else {
        file.take(allowance).read_to_end(bytes)?;
    }
    Ok(())
}

fn append_folder(folder: &Path, depth: usize, bytes: &mut Vec<u8>) -> io::Result<()> {
    let mut entries = fs::read_dir(folder)?.map(|entry| Ok(entry?.path())).collect::<io::Result<Vec<_>>>()?;
    if depth >= MAX_DEPTH {
        return Ok(());
    }
    entries.sort();
    for entry in entries {
        bytes.extend(entry.file_name().unwrap_or_default().as_encoded_bytes());
        append(&entry, depth + 1, bytes)?;
    }
    Ok(())
}
