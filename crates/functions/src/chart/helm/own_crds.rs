//! Tells a chart of the kinds that its own `crds/` folders define, since those are applied before the rest.

use std::path::Path;

use serde_json::Value;

use super::archive::ChartFiles;
use super::capabilities::Capabilities;
use super::session::Session;
use super::{crds, location};
use crate::Error;

/// Adds the kinds of a chart's CRDs, and of those of the subcharts that these `values` leave on. Returns the
/// capabilities with the CRDs of all subcharts, which is what the digests of stored releases cover.
pub(super) async fn add_to(
    capabilities: &mut Capabilities,
    session: &Session,
    chart: &Path,
    values: &str,
) -> Result<Capabilities, Error> {
    let path = chart.to_owned();
    let (of_subcharts, own): (Vec<_>, Vec<_>) =
        session.offload(move |_| Ok(read(&path))).await?.into_iter().partition(|crd| crd.is_in_subchart);
    for crd in own {
        capabilities.add_crd(&crd.manifest);
    }

    // Helm is asked which subcharts are on only if that makes a difference.
    let mut with_all = capabilities.clone();
    let mut makes_a_difference = false;
    for crd in of_subcharts {
        makes_a_difference |= with_all.add_crd(&crd.manifest);
    }
    if makes_a_difference {
        for crd in enabled(session, chart, values, &capabilities.version).await? {
            capabilities.add_crd(&crd);
        }
    }
    Ok(with_all)
}

struct Crd {
    manifest: Value,
    is_in_subchart: bool,
}

/// A file that cannot be read here is reported when the chart is rendered.
fn read(chart: &Path) -> Vec<Crd> {
    let mut found = Vec::new();
    for file in crds::files(chart).unwrap_or_default() {
        let manifests = manifests(file.text.as_bytes()).into_iter();
        found.extend(manifests.map(|manifest| Crd { manifest, is_in_subchart: file.is_in_subchart }));
    }
    found
}

fn manifests(yaml: &[u8]) -> Vec<Value> {
    rondo_yaml::objects(yaml).unwrap_or_default().into_iter().map(|located| located.object).collect()
}

/// The CRDs that Helm would install. No template runs for this, since one may fail on a wrong answer.
async fn enabled(session: &Session, chart: &Path, values: &str, kubernetes: &str) -> Result<Vec<Value>, Error> {
    let only_crds = location::of_copy(session, chart, "only-crds", ChartFiles::remove_templates).await?;
    let mut command = session.command(&["template", "--include-crds", "--skip-schema-validation", "--values=-"]);
    command.arg(format!("--kube-version={kubernetes}")).arg("--").arg(only_crds);
    let printed = session.run(command, values.as_bytes()).await?;
    session.offload(move |_| Ok(manifests(&printed))).await
}
