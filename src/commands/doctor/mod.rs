//! `rondo doctor`: checks an installation, and says what to do about each fault. Each module holds one group of checks.

mod admission;
mod crds;
mod rights;
mod sealing_key;
mod stages;

use std::process::ExitCode;

use anyhow::Result;
use rondo_objects::words::count;
use serde::Serialize;
use serde_json::json;

use crate::screen::{self, BOLD, DIM, Format, GREEN, JSON_VERSION, RED, YELLOW, paint};
use crate::session::{self, KubeFlags, StageFlags};

#[derive(clap::Args)]
#[command(mut_arg("namespace", |arg| arg.hide(true)))]
pub struct Args {
    /// Text for people, or JSON for programs
    #[arg(short, long, value_name = "FORMAT", default_value = "text")]
    output: Format,
    #[command(flatten)]
    kube: KubeFlags,
    #[command(flatten)]
    stages: StageFlags,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[serde(rename_all = "lowercase")]
enum State {
    Ok,
    /// The check could not be made.
    Unknown,
    Fault,
}

/// What one check has found.
#[derive(Serialize)]
struct Finding {
    check: &'static str,
    state: State,
    message: String,
    /// What to do about a fault.
    #[serde(skip_serializing_if = "String::is_empty")]
    remedy: String,
}

impl Finding {
    fn ok(check: &'static str, message: impl Into<String>) -> Self {
        Self { check, state: State::Ok, message: message.into(), remedy: String::new() }
    }

    fn unknown(check: &'static str, why: impl std::fmt::Display) -> Self {
        Self { state: State::Unknown, ..Self::ok(check, format!("not checked: {why}")) }
    }

    fn fault(check: &'static str, message: impl Into<String>, remedy: impl Into<String>) -> Self {
        Self { check, state: State::Fault, message: message.into(), remedy: remedy.into() }
    }
}

pub fn run(args: Args) -> Result<ExitCode> {
    session::run(async {
        let (cluster, _) = args.kube.connect().await?;
        let stages = args.stages.connect().await;
        let installation = &stages.installation;
        let (crds, rights, admission, key, pipeline) = tokio::join!(
            crds::check(&cluster),
            rights::check(&cluster, installation),
            admission::check(&cluster),
            sealing_key::check(&cluster, installation),
            stages.read(&cluster),
        );
        let mut findings = vec![crds, rights, admission, key];
        findings.extend(stages::check(&pipeline, installation));
        match args.output {
            Format::Json => screen::data(&format!("{:#}", json!({"version": JSON_VERSION, "checks": findings})))?,
            Format::Text => screen::show(draw(&findings))?,
        };
        let has_fault = findings.iter().any(|finding| finding.state == State::Fault);
        Ok(if has_fault { ExitCode::FAILURE } else { ExitCode::SUCCESS })
    })
}

fn draw(findings: &[Finding]) -> String {
    let mut lines = Vec::new();
    for Finding { check, state, message, remedy } in findings {
        let sign = match state {
            State::Ok => paint(GREEN, "✓"),
            State::Unknown => paint(YELLOW, "?"),
            State::Fault => paint(RED, "✗"),
        };
        lines.push(format!("{sign} {} {}", paint(BOLD, &format!("{check:13}")), screen::printable(message)));
        if !remedy.is_empty() {
            lines.push(format!("{:16}{} {}", "", paint(DIM, "→"), screen::printable(remedy)));
        }
    }
    let number = |state| findings.iter().filter(|finding| finding.state == state).count();
    let unchecked = match number(State::Unknown) {
        0 => String::new(),
        checks => format!(", and {} could not be made", count(checks, "check")),
    };
    let faults = match number(State::Fault) {
        0 => "No fault".into(),
        faults => count(faults, "fault"),
    };
    format!("{}\n\n{faults} found{unchecked}.", lines.join("\n"))
}
