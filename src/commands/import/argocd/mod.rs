//! `rondo import argocd`. Argo CD keeps no record of a release, so the plan comes from the Application, and is compared
//! with what Argo CD has left on each object.

mod application;
mod parameters;

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use rondo_api::messages::ObjectRef;
use rondo_cluster::Cluster;
use rondo_manifest::marks;
use rondo_objects::identity::{self, Identity, Key, describe, subject};
use rondo_objects::meta::LAST_APPLIED;
use serde_json::{Value, json};

use super::compare::{self, Live};
use super::trial::Trial;
use super::{CommonFlags, Import, values};
use crate::files;

const GROUP: &str = "argoproj.io";
const DEFAULT_NAMESPACE: &str = "argocd";

#[derive(clap::Args)]
pub struct Args {
    /// The name of the Application, which is in the namespace argocd unless -n names another
    #[arg(required_unless_present = "file")]
    application: Option<String>,
    /// Read the Application from a file, or - for stdin, and take the cluster to be its destination
    #[arg(short, long = "filename", value_name = "PATH")]
    file: Option<PathBuf>,
    /// A file that the Application's valueFiles name; may be repeated
    #[arg(long = "values", value_name = "PATH")]
    value_files: Vec<PathBuf>,
    #[command(flatten)]
    pub(super) common: CommonFlags,
}

pub async fn import(args: &Args) -> Result<Import> {
    let (cluster, _) = args.common.kube.connect().await?;
    let namespace = args.common.kube.namespace().unwrap_or_else(|| DEFAULT_NAMESPACE.into());
    let application = match &args.file {
        Some(file) => from_file(file, args.application.as_deref())?,
        None => from_cluster(&cluster, &Key::new(&namespace, args.application.as_deref().unwrap_or_default())).await?,
    };
    let ObjectRef { namespace, name, .. } = subject(&application, &namespace);

    let mut value_files = Vec::new();
    for path in &args.value_files {
        let read = || values::parse(&std::fs::read(path)?);
        value_files.push(read().with_context(|| format!("cannot read {}", path.display()))?);
    }
    let mut plan =
        application::plan(&application, value_files).with_context(|| format!("cannot import Application {name}"))?;
    values::check_public(&plan.values, &args.common.public)?;

    let rendered = Trial::new(&cluster, &args.common.public)?.render(&mut plan).await?;
    let tracked = application::tracked_objects(&application);
    let differences = differences(&cluster, &rendered, tracked, &plan.release.namespace).await?;

    let drift = compare::drift(&cluster, &rendered, &plan.release.namespace).await?;
    Ok(Import { plan, differences, drift, next_steps: next_steps(&application, &Key::new(&namespace, &name)) })
}

fn next_steps(application: &Value, Key { namespace, name }: &Key) -> String {
    const DANGER: &str = "Never delete it while it has finalizers: Argo CD then deletes the objects.";
    if let Some(manager) = application::manager(application) {
        return format!(
            "The Application is managed by {manager}, which would put its finalizers back. Have that let go of it \
             without deleting it, and import again. {DANGER}"
        );
    }
    // Argo CD gives finalizers to an Application with delete hooks whenever it reconciles it.
    let patch = json!({"metadata": {"annotations": {"argocd.argoproj.io/skip-reconcile": "true"}, "finalizers": null}});
    format!(
        "Remove the Application so that its objects stay, and then apply these before you change anything:\n\n  \
         kubectl -n {namespace} patch applications.{GROUP} {name} --type merge -p '{patch}'\n  \
         kubectl -n {namespace} delete applications.{GROUP} {name}\n\n{DANGER}"
    )
}

fn from_file(file: &Path, name: Option<&str>) -> Result<Value> {
    let is_wanted = |manifest: &Value| {
        let object = subject(manifest, "");
        identity::is_kind(&object.kind, GROUP, "Application") && name.is_none_or(|name| name == object.name)
    };
    let manifests = files::read(&[file.into()])?.into_iter();
    let mut found: Vec<Value> = manifests.map(|manifest| manifest.object).filter(is_wanted).collect();
    ensure!(found.len() < 2, "{} has {} Applications; name one", file.display(), found.len());
    found.pop().with_context(|| format!("{} has no Application {}", file.display(), name.unwrap_or("of Argo CD's")))
}

async fn from_cluster(cluster: &Cluster, key: &Key) -> Result<Value> {
    let object = identity::object(&identity::kind(&format!("{GROUP}/v1alpha1"), "Application"), key);
    let Some(Live { object: application, .. }) = compare::read(cluster, &object).await? else {
        bail!("namespace {} has no Application {}", key.namespace, key.name);
    };
    ensure!(
        application::is_for_own_cluster(&application),
        "Application {key} is for another cluster; save it to a file, and import that with -f and the --context of that \
         cluster"
    );
    Ok(application)
}

/// How the `rendered` objects differ from the live ones, and from those that the Application has `tracked`.
async fn differences(
    cluster: &Cluster,
    rendered: &[Value],
    mut tracked: Vec<ObjectRef>,
    namespace: &str,
) -> Result<Vec<String>> {
    let mut differences = Vec::new();
    for manifest in rendered {
        let object = subject(manifest, namespace);
        // A manifest does not say whether its kind has namespaces.
        let spellings = [&object, &ObjectRef { namespace: String::new(), ..object.clone() }].map(Identity::from);
        tracked.retain(|other| !spellings.contains(&Identity::from(other)));

        match compare::read(cluster, &object).await? {
            None => differences.push(compare::added(&object)),
            Some(_) if compare::is_from_crds_folder(manifest) => {}
            Some(live) => differences.extend(changes(cluster, &object, manifest, &live).await?),
        }
    }
    differences.extend(compare::left_out(cluster, tracked).await?);
    Ok(differences)
}

/// Argo CD's client-side apply leaves the manifest on the object. After a server-side one, only a dry run in Argo CD's
/// name shows what another manifest would change.
async fn changes(cluster: &Cluster, object: &ObjectRef, manifest: &Value, live: &Live) -> Result<Vec<String>> {
    if let Ok(applied) = serde_json::from_str(marks::annotation(&live.object, LAST_APPLIED)) {
        return Ok(compare::changes(object, &applied, manifest, &live.object));
    }

    match compare::changes_in_dry_run(cluster, object, manifest, live, marks::ARGO_CD_MANAGERS[0]).await {
        Ok(changes) => Ok(changes),
        // The server's words may quote a secret value.
        Err(error) if error.code() == 422 => Ok(vec![format!("{} would be refused", describe(object))]),
        Err(error) => Err(error).with_context(|| format!("cannot compare {}", describe(object))),
    }
}
