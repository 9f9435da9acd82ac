//! `rondo manifests` prints an installation: the CRDs, the admission policies, and what the Helm chart renders.

pub mod admission;
mod chart;
pub mod nats;

use std::process::ExitCode;

use anyhow::{Result, bail};
use rondo_bus::Names;
use serde_json::{Value, json};

pub use self::chart::Part;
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
    /// The image of the bundled NATS, such as a mirror's copy [default: the one on Docker Hub]
    #[arg(long, value_name = "IMAGE", conflicts_with = "nats_url")]
    nats_image: Option<String>,
    /// Leave the pods' user and group for the cluster to assign, as OpenShift requires
    #[arg(long)]
    assigned_user: bool,
    /// The namespace of the stages; it must exist, unless it is PREFIX-system
    #[arg(long, value_name = "NAMESPACE", default_value = DEFAULT_NAMESPACE, value_parser = namespace_name)]
    pub system_namespace: String,
    /// Begins every subject, and the name of every object
    #[arg(long, value_name = "PREFIX", default_value = "rondo")]
    pub subject_prefix: Names,
    #[command(flatten)]
    rights: Rights,
}

/// The rights that depend on what Synthesizers do, and not on Rondo.
#[derive(clap::Args)]
#[command(next_help_heading = "Rights")]
struct Rights {
    /// The resources that Synthesizers may read, as in configmaps,ingresses.networking.k8s.io [default: *]
    #[arg(long, value_name = "RESOURCES", value_delimiter = ',')]
    inputs: Option<Vec<String>>,
    /// The resources that they may write [default: *]
    #[arg(long, value_name = "RESOURCES", value_delimiter = ',')]
    outputs: Option<Vec<String>>,
    /// The names of the ServiceAccounts that Compositions may act as [default: *]
    #[arg(long, value_name = "NAMES", value_delimiter = ',')]
    service_accounts: Option<Vec<String>>,
    /// The API groups in which Synthesizers may define kinds [default: * if --outputs is, and otherwise none]
    #[arg(long, value_name = "GROUPS", value_delimiter = ',')]
    api_groups: Option<Vec<String>>,
}

impl Rights {
    /// The chart's value `rights`, which has a list for each flag that was given.
    fn values(&self) -> Value {
        let flags = [
            ("inputs", &self.inputs),
            ("outputs", &self.outputs),
            ("serviceAccounts", &self.service_accounts),
            ("apiGroups", &self.api_groups),
        ];
        let mut values = json!({});
        for (name, list) in flags {
            if let Some(list) = list {
                // `--inputs=` gives one empty item, and means none.
                values[name] = list.iter().filter(|item| !item.is_empty()).cloned().collect();
            }
        }
        values
    }
}

fn namespace_name(name: &str) -> Result<String> {
    let is_plain = name.chars().all(|c| c.is_ascii_lowercase() || c.is_ascii_digit() || c == '-');
    if !is_plain || !(1..=63).contains(&name.len()) || name.trim_matches('-') != name {
        bail!("expected up to 63 lower-case letters, digits and inner dashes");
    }
    Ok(name.into())
}

impl Install {
    /// The name of one of its objects.
    pub fn name(&self, part: &str) -> String {
        format!("{}-{part}", self.subject_prefix.prefix())
    }

    fn labels(&self, component: &str) -> Value {
        json!({
            "app.kubernetes.io/name": "rondo",
            "app.kubernetes.io/instance": self.subject_prefix.prefix(),
            "app.kubernetes.io/component": component,
        })
    }

    /// The admission policies, with the roles that they ask for.
    pub fn policies(&self) -> Vec<Value> {
        [admission::objects(self), admission::rights_guard(self).into()].concat()
    }

    /// The objects of one part of the chart.
    pub fn render(&self, part: Part) -> Result<Vec<Value>> {
        let mut values = json!({
            "image": self.image,
            "assignedUser": self.assigned_user,
            "subjectPrefix": self.subject_prefix.prefix(),
            "nats": {"url": self.nats_url.as_deref().unwrap_or_default(), "tls": self.nats_tls},
            "rights": self.rights.values(),
        });
        if let Some(image) = &self.nats_image {
            values["nats"]["image"] = image.as_str().into();
        }
        chart::render(part, &self.system_namespace, &values)
    }

    /// The namespaces, ServiceAccounts, roles and admission policies, which is all but the CRDs and the pods.
    pub fn access_objects(&self) -> Result<Vec<Value>> {
        let mut objects = Vec::new();
        // A namespace of another name may hold other things, which uninstalling must not delete with it.
        if self.system_namespace == self.name("system") {
            let labels = json!({"pod-security.kubernetes.io/enforce": "restricted"});
            let metadata = json!({"name": self.system_namespace, "labels": labels});
            objects.push(json!({"apiVersion": "v1", "kind": "Namespace", "metadata": metadata}));
        }
        objects.extend(self.render(Part::Rights)?);
        objects.extend(self.policies());
        Ok(objects)
    }
}

pub fn run(args: &Args) -> Result<ExitCode> {
    screen::data(to_yaml(args)?.trim_end())?;
    Ok(ExitCode::SUCCESS)
}

/// The objects that the flags ask for, as a YAML stream.
pub fn to_yaml(args: &Args) -> Result<String> {
    let install = &args.install;
    if install.system_namespace == install.name("functions") {
        bail!("--system-namespace cannot be {}, where functions run", install.system_namespace);
    }
    // Not a value parser's job, since its error would repeat the password.
    if install.nats_url.as_ref().is_some_and(|urls| urls.contains('@')) {
        bail!("--nats-url has credentials, which would be readable in the Deployments; put them in each role's Secret");
    }
    let mut objects = if args.no_crds { Vec::new() } else { rondo_api::crds().to_vec() };
    if !args.crds_only {
        objects.extend(install.access_objects()?);
        objects.extend(install.render(Part::Nats)?);
        objects.extend(install.render(Part::Stages)?);
    }
    let documents: Vec<String> = objects.iter().map(rondo_inspect::text::yaml).collect::<Result<_>>()?;
    Ok(documents.join("---\n"))
}
