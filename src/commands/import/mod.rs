//! `rondo import`: prints the manifests that take over a Helm release, from the record that Helm keeps in a Secret.

mod values;

use std::io::Read;
use std::process::ExitCode;

use anyhow::{Context, Result, bail};
use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use rondo_api::API_VERSION;
use rondo_cluster::Path;
use rondo_inspect::records;
use rondo_objects::identity::Key;
use rondo_objects::json::text;
use serde_json::{Value, json};

use crate::screen;
use crate::session::{self, KubeFlags};

/// Helm unpacks no larger record.
const MAX_RECORD_BYTES: u64 = 100 << 20;

#[derive(clap::Subcommand)]
pub enum Source {
    /// Print the Synthesizer and Composition that take over a Helm release, with its values
    Helm(Args),
}

#[derive(clap::Args)]
pub struct Args {
    /// The name of the release
    release: String,
    /// The chart's name in --repo, or an oci:// reference; a release does not record where its chart came from
    #[arg(long, value_name = "REF")]
    chart: String,
    /// The URL of the chart's repository
    #[arg(long, value_name = "URL")]
    repo: Option<String>,
    /// The values that are not secret, as in image,ingress.hosts; all other strings go into a Secret
    #[arg(long, value_name = "PATHS", value_delimiter = ',')]
    public: Vec<String>,
    #[command(flatten)]
    kube: KubeFlags,
}

pub fn run(Source::Helm(args): Source) -> Result<ExitCode> {
    session::run(async {
        let (cluster, namespace) = args.kube.connect().await?;
        let key = Key::new(&namespace, &args.release);
        let selector = format!("owner=helm,name={}", args.release);
        let path = Path::collection("v1", "secrets", &namespace).with("labelSelector", &selector);
        let records: Vec<Value> = records::list(&cluster, path).await?;
        let newest =
            records.iter().max_by_key(|record| text(record, "/metadata/labels/version").parse::<u64>().unwrap_or(0));
        let newest = newest.with_context(|| format!("namespace {namespace} has no Helm release {}", args.release))?;
        let release = unpack(text(newest, "/data/release"))
            .with_context(|| format!("cannot read Secret {}", Key::of_live(newest)))?;
        let status = text(&release, "/info/status");
        if status != "deployed" {
            bail!("the last revision of {key} is {status}, not deployed; upgrade it or roll it back with helm first");
        }

        let objects = objects(&key, &args, &release)?;
        let documents: Result<Vec<_>> = objects.iter().map(rondo_inspect::text::yaml).collect();
        screen::data(documents?.join("---\n").trim_end())?;
        if uses_revision(&release) {
            eprintln!("The chart uses .Release.Revision, which Rondo leaves at 1. The diff shows what that changes.\n");
        }
        let secret = if objects.iter().any(|object| object["kind"] == "Secret") {
            "The Secret holds the values that --public does not name, so keep it out of Git. "
        } else {
            ""
        };
        eprintln!(
            "{secret}Check these with `rondo diff`, and apply them before you change anything. When the Composition is ready, \
             retire Helm's record:\n\n  kubectl delete secret -n {namespace} -l {selector}\n\nNever run `helm uninstall`: it deletes the objects."
        );
        Ok(ExitCode::SUCCESS)
    })
}

/// Helm compresses a release and encodes it, and the Secret encodes that again.
fn unpack(data: &str) -> Result<Value> {
    let packed = BASE64_STANDARD.decode(BASE64_STANDARD.decode(data)?)?;
    let json = flate2::read::GzDecoder::new(&packed[..]).take(MAX_RECORD_BYTES);
    Ok(serde_json::from_reader(std::io::BufReader::new(json))?)
}

fn uses_revision(release: &Value) -> bool {
    let templates = release["chart"]["templates"].as_array().into_iter().flatten();
    let mut texts = templates.filter_map(|template| BASE64_STANDARD.decode(text(template, "/data")).ok());
    texts.any(|bytes| String::from_utf8_lossy(&bytes).contains(".Release.Revision"))
}

/// The Synthesizer and the Composition of a release, after a Secret with its secret values if it has any.
fn objects(key: &Key, args: &Args, release: &Value) -> Result<Vec<Value>> {
    let (template, secrets) = values::split(&release["config"], &args.public)?;
    let name = format!("{}-{}", key.namespace, key.name);
    let mut helm = json!({"chart": args.chart, "version": release["chart"]["metadata"]["version"], "values": template});
    if let Some(repo) = &args.repo {
        helm["repo"] = repo.as_str().into();
    }
    let mut synthesizer =
        json!({"apiVersion": API_VERSION, "kind": "Synthesizer", "metadata": {"name": name}, "spec": {"helm": helm}});
    let metadata = |name: &str| json!({"name": name, "namespace": key.namespace});
    let mut composition = json!({
        "apiVersion": API_VERSION,
        "kind": "Composition",
        "metadata": metadata(&key.name),
        "spec": {"synthesizer": {"name": name}},
    });
    composition["metadata"]["annotations"] = json!({rondo_api::keys::ADOPT: "true"});
    if secrets.is_empty() {
        return Ok(vec![synthesizer, composition]);
    }

    let secret = format!("{}-values", key.name);
    synthesizer["spec"]["refs"] = json!([{"key": values::INPUT, "resource": {"version": "v1", "kind": "Secret"}}]);
    composition["spec"]["bindings"] = json!([{"key": values::INPUT, "resource": {"name": secret}}]);
    Ok(vec![
        json!({"apiVersion": "v1", "kind": "Secret", "metadata": metadata(&secret), "data": secrets}),
        synthesizer,
        composition,
    ])
}
