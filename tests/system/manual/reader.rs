//! Does what the code blocks of a page say. A `yaml` block that begins with `# NAME` is saved as that file, a `diff`
//! block edits a file, and a `text` block is awaited in the output of `rondo dev`. Each command of a `console` block is
//! run until it prints what the page shows.

use std::fs;
use std::path::Path;
use std::process::Command;

use rondo_devcluster::Program;
use tempfile::TempDir;

use crate::author::{Following, run};
use crate::charts::helm;
use crate::support::*;

/// The text of `docs/NAME.md`.
pub fn page(name: &str) -> String {
    fs::read_to_string(format!("{}/docs/{name}.md", env!("CARGO_MANIFEST_DIR"))).unwrap()
}

/// The language and text of each block, without the indent that it has in a list.
pub fn blocks(page: &str) -> Vec<(&str, String)> {
    let fenced = page.split("```").skip(1).step_by(2).map(|block| block.split_once('\n').unwrap());
    Vec::from_iter(fenced.map(|(language, text)| {
        let indent = text.rsplit('\n').next().unwrap();
        (language, text.split_inclusive('\n').map(|line| line.strip_prefix(indent).unwrap_or(line)).collect())
    }))
}

/// Whether an output is what is shown, in which `…` stands for any text. Spacing does not count.
fn shows(output: &str, shown: &str) -> bool {
    let [output, shown] = [output, shown].map(|text| Vec::from_iter(text.split_whitespace()).join(" "));
    let mut parts = Vec::from_iter(shown.split('…'));
    let last = parts.pop().unwrap();
    let Some((first, inner)) = parts.split_first() else { return output == last };
    let Some(mut rest) = output.strip_prefix(first.trim_end()) else { return false };
    for part in inner {
        let Some((_, after)) = rest.split_once(part.trim()) else { return false };
        rest = after;
    }
    rest.ends_with(last.trim_start())
}

#[test]
fn only_an_ellipsis_hides_a_difference() {
    assert!(shows("a  b\nc", "a b\nc\n"));
    assert!(shows("a b\nc d", "a …\nd"));
    assert!(shows("a\nb\nc", "…\nb\n…"));

    assert!(!shows("a\nb", "a"));
    assert!(!shows("a\nb", "b…"));
    assert!(!shows("a\nb\nc", "…c…b…"));
    assert!(!shows("a\nb", "…a"));
}

/// Somebody with an empty folder, and `rondo`, `kubectl` and `helm` on their `PATH`.
pub struct Reader {
    dev: Option<Following>,
    folder: TempDir,
    home: TempDir,
}

impl Reader {
    pub fn new() -> Self {
        programs();
        let home = tempfile::tempdir().unwrap();
        let kubectl = Program::Kubectl.locate(&|_| ()).unwrap();
        for (name, program) in
            [("rondo", Path::new(env!("CARGO_BIN_EXE_rondo"))), ("kubectl", &kubectl), ("helm", helm())]
        {
            std::os::unix::fs::symlink(program, home.path().join(name)).unwrap();
        }
        Self { dev: None, folder: tempfile::tempdir().unwrap(), home }
    }

    pub fn follow(&mut self, page: &str) {
        for (language, text) in blocks(page) {
            match language {
                "yaml" => self.save(&text),
                "diff" => self.edit(&text),
                "text" => self.until_dev_shows(&format!("…{text}…")),
                "console" => {
                    for command in format!("\n{text}").split("\n$ ").skip(1) {
                        let (line, shown) = command.split_once('\n').unwrap_or((command, ""));
                        self.enter(line, shown);
                    }
                }
                other => panic!("a block of {other:?} would not be followed"),
            }
        }
    }

    /// Saves a block under the name in its first line. One that has none is an illustration, and only has to parse.
    fn save(&self, text: &str) {
        let Some(name) = text.lines().next().unwrap().strip_prefix("# ") else {
            rondo_yaml::objects(text.as_bytes()).unwrap();
            return;
        };
        let path = self.folder.path().join(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, text).unwrap();
    }

    /// Applies a diff of one hunk, whose first line is `--- NAME`.
    fn edit(&self, diff: &str) {
        let (heading, lines) = diff.split_once('\n').unwrap();
        let without = |sign: char| -> String {
            lines.lines().filter(|line| !line.starts_with(sign)).map(|line| format!("{}\n", &line[1..])).collect()
        };
        let before = without('+');
        let after = without('-');

        let path = self.folder.path().join(&heading[4..]);
        let text = fs::read_to_string(&path).unwrap();
        assert_has(&text, &before);
        fs::write(path, text.replace(&before, &after)).unwrap();
    }

    /// Runs a command until it prints what is shown. `rondo dev` is left running, in place of any earlier one.
    fn enter(&mut self, line: &str, shown: &str) {
        if line.starts_with("rondo dev") {
            self.dev = None;
            self.dev = Some(Following::start(&mut self.shell(&format!("exec {line}"))));
            return self.until_dev_shows(&format!("{shown}…"));
        }
        // Where the page shows no output, only the exit status can tell of a failure.
        let must_succeed = shown.trim().trim_matches('…').is_empty();
        let mut last = None;
        // A person types more slowly than Rondo works, so the command is repeated until Rondo has caught up.
        wait(&format!("{line} to show\n{shown}"), || {
            let ran = run(self.shell(line).env("HOME", self.home.path()), "");
            if last.as_ref() != Some(&ran.out) {
                eprintln!("$ {line}\n{}", ran.out);
                last = Some(ran.out.clone());
            }
            shows(&ran.out, shown) && (ran.code == 0 || !must_succeed)
        });
    }

    fn until_dev_shows(&self, shown: &str) {
        wait(shown, || shows(&self.dev.as_ref().unwrap().text(), shown));
    }

    /// A second terminal, into which the `export` lines of `rondo dev` have been pasted.
    fn shell(&self, line: &str) -> Command {
        let printed = self.dev.as_ref().map(Following::text).unwrap_or_default();
        let exports = String::from_iter(printed.split_inclusive('\n').filter(|line| line.contains("export ")));
        let path = format!("{}:{}", self.home.path().display(), std::env::var("PATH").unwrap());
        let mut command = Command::new("sh");
        command.args(["-c", &format!("exec 2>&1\n{exports}{line}")]).current_dir(self.folder.path());
        command.env("PATH", path).env("KUBECONFIG", "none");
        command
    }
}
