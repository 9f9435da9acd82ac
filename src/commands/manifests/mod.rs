//! `rondo manifests`

pub mod admission;
pub mod nats;
pub mod rbac;
mod stages;
mod workload;

use std::process::ExitCode;

use anyhow::{Result, bail};
use rondo_bus::Names;
use serde_json::{Value, json};

use crate::screen;

const DEFAULT_IMAGE: &str = concat!("rondo:", env!("CARGO_PKG_VERSION"));
const DEFAULT_NAMESPACE: &str = "rondo-system";

#[derive(clap::Args)]
pub struct Args {
    /// Print only the CustomResourceDefinitions
    #[arg(long)]
    crds_only: bool,
    /// Print all but the CustomResourceDefinitions
    #[arg(long, conflicts_with = "crds_only")]
    no_crds: bool,
    #[command(flatten)]
    install: Install,
}

/// One installation: a shard's four stages, with their rights and their NATS.
#[derive(clap::Parser)]
pub struct Install {
    /// Rondo's image
    #[arg(long, default_value = DEFAULT_IMAGE)]
    image: String,
    /// Your own NATS servers, in place of the bundled one
    #[arg(long, value_name = "URLS")]
    nats_url: Option<String>,
    /// Encrypt connections to the bundled NATS, with the Secret PREFIX-nats-tls, which is made if it is missing
    #[arg(long, conflicts_with = "nats_url")]
    pub nats_tls: bool,
    /// The namespace of the stages; it must exist, unless it is PREFIX-system
    #[arg(long, value_name = "NAMESPACE", default_value = DEFAULT_NAMESPACE, value_parser = namespace_name)]
    pub system_namespace: String,
    /// Begins every subject, and the name of every object
    #[arg(long, value_name = "PREFIX", default_value = "rondo")]
    pub subject_prefix: Names,
    #[command(flatten)]
    rights: rbac::Rights,
}

fn namespace_name(name: &str) -> Result<String, &'static str> {
    let plain = name.chars().all(|c| c.is_ascii_lowercase() || c.is_ascii_digit() || c == '-');
    match plain && (1..=63).contains(&name.len()) && name.trim_matches('-') == name {
        true => Ok(name.into()),
        false => Err("expected up to 63 lower-case letters, digits and inner dashes"),
    }
}

impl Install {
    /// The name of one of its objects.
    pub fn name(&self, part: &str) -> String {
        format!("{}-{part}", self.subject_prefix.prefix())
    }

    /// Apart from the stages, because whoever may create or enter a pod has every identity of its namespace.
    pub fn function_namespace(&self) -> String {
        self.name("functions")
    }

    fn labels(&self, component: &str) -> Value {
        json!({
            "app.kubernetes.io/name": "rondo",
            "app.kubernetes.io/instance": self.subject_prefix.prefix(),
            "app.kubernetes.io/component": component,
        })
    }

    /// An object of the system namespace that belongs to a component and is named after it.
    fn object(&self, api_version: &str, kind: &str, component: &str, mut body: Value) -> Value {
        body["apiVersion"] = api_version.into();
        body["kind"] = kind.into();
        body["metadata"] =
            json!({"name": self.name(component), "namespace": self.system_namespace, "labels": self.labels(component)});
        body
    }

    /// Its admission policies, with the roles that they ask for.
    pub fn policies(&self) -> Vec<Value> {
        [admission::objects(self), rbac::guard(self).into()].concat()
    }

    /// Only those that are this installation's alone, since uninstalling deletes them with all that they hold.
    pub fn namespaces(&self) -> Vec<Value> {
        let namespace = |name: String| {
            let labels = json!({"pod-security.kubernetes.io/enforce": "restricted"});
            json!({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": name, "labels": labels}})
        };
        let system = Some(self.name("system")).filter(|own| *own == self.system_namespace);
        system.into_iter().chain([self.function_namespace()]).map(namespace).collect()
    }
}

pub fn run(args: &Args) -> Result<ExitCode> {
    screen::data(stream(args)?.trim_end()).map(|_| ExitCode::SUCCESS)
}

pub fn stream(args: &Args) -> Result<String> {
    let install = &args.install;
    if install.system_namespace == install.function_namespace() {
        bail!("--system-namespace cannot be {}, where functions run", install.system_namespace);
    }
    // Not a value parser's job, since its error would repeat the password.
    if install.nats_url.as_ref().is_some_and(|urls| urls.contains('@')) {
        bail!("--nats-url has credentials, which would be readable in the Deployments; put them in each role's Secret");
    }
    let mut objects = if args.no_crds { Vec::new() } else { rondo_api::crds().to_vec() };
    if !args.crds_only {
        objects.extend(install.namespaces());
        objects.extend(rbac::objects(install));
        objects.extend(install.policies());
        if install.nats_url.is_none() {
            objects.extend(nats::objects(install));
        }
        objects.extend(stages::objects(install));
    }
    let documents: Vec<String> = objects.iter().map(rondo_inspect::text::yaml).collect::<Result<_>>()?;
    Ok(documents.join("---\n"))
}
