//! `rondo import`: prints the manifests that take over a chart which Helm, Flux or Argo CD has installed.
//!
//! `helm` and `argocd` each make a `plan` from what that tool has recorded. The plan is rendered as Rondo would render
//! it (`trial`), and is printed only if that gives what is running (`compare`).

mod argocd;
mod compare;
mod helm;
mod plan;
mod trial;
mod values;

use std::process::ExitCode;

use anyhow::{Result, bail};

use self::plan::Plan;
use crate::screen;
use crate::session::{self, KubeFlags};

/// So many differences are listed.
const MAX_LISTED: usize = 20;

#[derive(clap::Subcommand)]
pub enum Source {
    /// Print the Synthesizer and Composition that take over a Helm release, with its values
    Helm(helm::Args),
    /// Print the Synthesizer and Composition that take over an Argo CD Application of a chart, with its values
    Argocd(argocd::Args),
}

/// The flags that every import has.
#[derive(clap::Args)]
struct CommonFlags {
    /// The values that are not secret, as in image,ingress.hosts; all other strings go into a Secret
    #[arg(long, value_name = "PATHS", value_delimiter = ',')]
    public: Vec<String>,
    /// Print the manifests even if applying them would change what is running
    #[arg(long)]
    allow_changes: bool,
    #[command(flatten)]
    kube: KubeFlags,
}

/// A plan that has been tried.
struct Import {
    plan: Plan,
    /// What applying the plan would change.
    differences: Vec<String>,
    /// The edits to the live objects that Rondo would undo.
    drift: Vec<String>,
    /// What the user has to do with the manifests, and about the tool that is being left.
    next_steps: String,
}

pub fn run(source: Source) -> Result<ExitCode> {
    session::run(async {
        match &source {
            Source::Helm(args) => print(&helm::import(args).await?, &args.common),
            Source::Argocd(args) => print(&argocd::import(args).await?, &args.common),
        }
    })
}

fn print(Import { plan, differences, drift, next_steps }: &Import, flags: &CommonFlags) -> Result<ExitCode> {
    let release = &plan.release;
    if !differences.is_empty() {
        if !flags.allow_changes {
            bail!(
                "this chart with these values does not give what {release} runs:{}\nCheck that it is the same chart. If a \
                 post-renderer has made the difference, pass --allow-changes, and repeat its work in spec.patches.",
                listed(differences)
            );
        }
        screen::warning(&format!("applying these would change what {release} runs:{}", listed(differences)));
    }
    let edits = Vec::from_iter(drift.iter().filter(|line| !differences.contains(line)).cloned());
    if !edits.is_empty() {
        screen::warning(&format!(
            "Rondo would undo these edits to the live objects; to keep one, put it into the values or spec.patches:{}",
            listed(&edits)
        ));
    }
    if !plan.lookups.is_empty() {
        let rules = Vec::from_iter(plan.lookups.iter().map(|rule| serde_json::json!(rule).to_string()));
        screen::warning(&format!(
            "the chart looks beyond its namespace, so spec.lookups lets it read:{}",
            listed(&rules)
        ));
    }

    let manifests = plan.manifests(&flags.public)?;
    let documents: Result<Vec<_>> = manifests.iter().map(rondo_inspect::text::yaml).collect();
    screen::data(documents?.join("---\n").trim_end())?;
    if manifests.secret.is_some() {
        eprintln!("The Secret holds the values that --public does not name, so keep it out of Git.");
    }
    eprintln!("{next_steps}");
    Ok(ExitCode::SUCCESS)
}

/// The first few of some lines, each on a new one.
fn listed(lines: &[String]) -> String {
    let mut text = String::from_iter(lines.iter().take(MAX_LISTED).map(|line| format!("\n  {line}")));
    if lines.len() > MAX_LISTED {
        text.push_str(&format!("\n  and {} more", lines.len() - MAX_LISTED));
    }
    text
}
