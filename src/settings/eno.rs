//! Reads the arguments of Eno's Deployments as those of `rondo run`.

use std::collections::BTreeSet;
use std::ffi::{OsStr, OsString};

const RENEWAL_IS_AUTOMATIC: &str = "the Lease is renewed after a third of --leader-election-lease-duration";

/// Eno's flags that do nothing here, each with the reason. All take a value.
const IGNORED_FLAGS: [(&str, &str); 6] = [
    ("status-log-frequency", "each step of a synthesis is logged as it happens"),
    ("leader-election-resource-lock", "the lock is always a Lease"),
    ("leader-election-lease-renew-deadline", RENEWAL_IS_AUTOMATIC),
    ("leader-election-lease-retry", RENEWAL_IS_AUTOMATIC),
    ("self-healing-grace-period", "a lost slice is replaced at once"),
    ("timeout", "each request has a time limit of its own"),
];

/// A command line in the form that clap takes.
pub struct Translated {
    pub arguments: Vec<OsString>,
    /// A warning for each flag that was left out.
    pub warnings: Vec<String>,
}

/// Translates the command line of `rondo run`, whose flags are `run_flags`. That of another command is left as it is.
///
/// Go programs also take a long flag with one dash. A container's arguments replace the image's `run`, so the name of
/// the command may be missing.
pub fn translate(mut arguments: Vec<OsString>, run_flags: &BTreeSet<String>) -> Translated {
    let is_known_flag = |argument: &OsStr| {
        flag_name(argument).is_some_and(|name| run_flags.contains(name) || reason_to_ignore(name).is_some())
    };
    if arguments.get(1).is_some_and(|first| is_known_flag(first)) {
        arguments.insert(1, "run".into());
    }
    if arguments.get(1).is_none_or(|command| command != "run") {
        return Translated { arguments, warnings: Vec::new() };
    }

    let mut translated = Translated { arguments: Vec::new(), warnings: Vec::new() };
    let mut remaining = arguments.into_iter();
    while let Some(argument) = remaining.next() {
        let text = argument.to_string_lossy();
        if let Some(name) = flag_name(&argument)
            && let Some(reason) = reason_to_ignore(name)
        {
            translated.warnings.push(format!("--{name} has no effect: {reason}"));
            if !text.contains('=') {
                // The next argument is the flag's value.
                remaining.next();
            }
        } else if is_known_flag(&argument) && !text.starts_with("--") {
            translated.arguments.push(format!("-{text}").into());
        } else {
            translated.arguments.push(argument);
        }
    }
    translated
}

/// The name in an argument such as `-name`, `--name` or `--name=value`.
fn flag_name(argument: &OsStr) -> Option<&str> {
    let flag = argument.to_str()?.strip_prefix('-')?;
    flag.strip_prefix('-').unwrap_or(flag).split('=').next()
}

fn reason_to_ignore(flag: &str) -> Option<&'static str> {
    IGNORED_FLAGS.iter().find(|(name, _)| *name == flag).map(|(_, reason)| *reason)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn translated(line: &str) -> (String, usize) {
        let Translated { arguments, warnings } =
            translate(line.split(' ').map(OsString::from).collect(), &["qps".into()].into());
        (arguments.join(" ".as_ref()).to_string_lossy().into(), warnings.len())
    }

    #[test]
    fn only_the_arguments_of_run_are_translated() {
        assert_eq!(translated("rondo -qps -1 -timeout 1m --timeout=1m -h"), ("rondo run --qps -1 -h".into(), 2));
        assert_eq!(translated("rondo run -qps=5 -unknown"), ("rondo run --qps=5 -unknown".into(), 0));
        for line in ["rondo", "rondo --help", "rondo dev --timeout 1m"] {
            assert_eq!(translated(line), (line.into(), 0));
        }
    }
}
