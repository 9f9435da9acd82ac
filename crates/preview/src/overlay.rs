//! Applies an author's files in dry runs, to learn what the cluster would then hold.

use futures::{StreamExt, TryStreamExt, stream};
use rondo_api::messages::ObjectRef;
use rondo_api::{Api, Synthesizer};
use rondo_cluster::{Cluster, Path, Verb};
use rondo_manifest::{desired, marks};
use rondo_objects::compare::merge_diff;
use rondo_objects::identity::{self, Key, describe, is_crd, subject, version_number};
use rondo_objects::json::{combine, text};
use rondo_objects::meta;
use rondo_slices::conceal::essence;
use rondo_slices::mask::Mask;
use rondo_typed::definition;
use serde_json::{Value, json};

use super::{Diagnostic, FileObjects};

const WIDTH: usize = 16;

/// The files, laid over the cluster.
pub struct Overlay {
    /// Their objects once applied.
    pub given: FileObjects,
    /// Each as it is now; null if it does not exist.
    pub before: Vec<Value>,
    changed: Vec<bool>,
}

impl Overlay {
    /// `offline` has the same objects, and stands in for those that the server cannot take before others exist.
    pub async fn new(
        home: &Cluster,
        manifests: &[Value],
        offline: &FileObjects,
        namespace: &str,
    ) -> Result<Self, Diagnostic> {
        let apply = async |(index, manifest): (usize, &Value)| {
            let tried = try_out(home, manifest, offline, namespace).await.map_err(|why| {
                let mut mask = Mask::default();
                mask.learn(manifest);
                Diagnostic::new(Some(index), "", format!("{}: {}", describe(&subject(manifest, "")), mask.hide(&why)))
            })?;
            Ok::<_, Diagnostic>(tried.unwrap_or_else(|| (Value::Null, offline.object(index).clone())))
        };
        let (before, mut after): (Vec<_>, Vec<_>) =
            stream::iter(manifests.iter().enumerate()).map(apply).buffered(WIDTH).try_collect().await?;
        let differ = |(old, new): (&Value, &mut Value)| {
            let changed = essence(old.clone()) != essence(new.clone());
            // A dry run keeps the version, by which a change to an input is told.
            let next = version_number(text(old, "/metadata/resourceVersion")).saturating_add(changed.into());
            rondo_objects::json::set(
                new,
                "/metadata/resourceVersion",
                if old.is_null() { Value::Null } else { next.to_string().into() },
            );
            changed
        };
        let changed = before.iter().zip(&mut after).map(differ).collect();
        Ok(Self { given: FileObjects::new(after), before, changed })
    }

    /// Whether this is the index of an object that the files would create or change.
    pub fn changes(&self, index: Option<usize>) -> bool {
        index.is_some_and(|index| self.changed[index])
    }

    /// Those objects, each with whether it is new.
    pub fn changed(&self) -> impl Iterator<Item = (ObjectRef, bool)> {
        let indexes = self.given.indexes().into_iter().filter(|index| self.changed[*index]);
        indexes.map(|index| (subject(self.given.object(index), ""), self.before[index].is_null()))
    }
}

/// An object before and after a dry run. `None` if it needs a Namespace, CRD or API of the files first.
async fn try_out(
    home: &Cluster,
    manifest: &Value,
    offline: &FileObjects,
    namespace: &str,
) -> Result<Option<(Value, Value)>, String> {
    let named = subject(manifest, namespace);
    let synthesizers = offline.all::<Synthesizer>("Synthesizer").unwrap_or_default();
    let has_the_kind = |api: &Api| definition::kind(api) == named.kind;
    let definer = synthesizers.iter().map(|(_, one)| one).find(|one| one.spec.api.as_ref().is_some_and(has_the_kind));
    let Some(resource) = home.resolve(&named.kind).await.map_err(|error| error.to_string())? else {
        let defines = |crd: &Value| {
            is_crd(&subject(crd, "").kind)
                && identity::defined_by(crd) == (identity::group(&named.kind), &named.kind.kind)
        };
        return match definer.is_some() || offline.indexes().into_iter().any(|index| defines(offline.object(index))) {
            true => Ok(None),
            false => Err(format!("the cluster at {} has no such kind in {}", home.url(), named.kind.api_version)),
        };
    };
    let path = resource.path(&named.namespace, &named.name);
    let live = home.get::<Value>(&path).await.map_err(|error| error.to_string())?.unwrap_or_default();
    let (verb, manager, body) = next_apply(&live, manifest);
    // As in kubectl, an unknown field is an error.
    let path = path.with("fieldManager", manager).with("fieldValidation", "Strict").with("dryRun", "All");
    match home.write(verb, &path, &body).await {
        Ok(after) => Ok(Some((live, after))),
        // The files have been checked against the schema that they bring.
        Err(error) if error.code() != 403 && redefines(home, definer).await => {
            let mut after = live.clone();
            combine(&mut after, body);
            Ok(live.is_object().then_some((live, after)))
        }
        Err(error) => {
            let missing = error.rejection().and_then(|rejection| rejection.missing_namespace());
            let given = missing.and_then(|name| offline.find(&identity::kind("v1", "Namespace"), &Key::new("", name)));
            given.map(|_| None).ok_or_else(|| error.to_string())
        }
    }
}

/// Whether a given Synthesizer has another API than it has in the cluster.
async fn redefines(home: &Cluster, given: Option<&Synthesizer>) -> bool {
    let Some(given) = given else { return false };
    let live = home.get::<Synthesizer>(&Path::of::<Synthesizer>(&Key::of(&given.metadata))).await;
    live.is_ok_and(|live| live.is_none_or(|live| live.spec.api != given.spec.api))
}

/// The write that whoever applied an object last would send next, so that fields which the file has lost are removed.
fn next_apply<'a>(live: &'a Value, manifest: &Value) -> (Verb, &'a str, Value) {
    let applied = |entry: &&Value| entry["operation"] == "Apply" && entry["subresource"].is_null();
    let largest =
        marks::managed_fields(live).iter().filter(applied).max_by_key(|one| one["fieldsV1"].to_string().len());
    let mut body = desired::for_apply(manifest);
    match (serde_json::from_str(marks::annotation(live, meta::LAST_APPLIED)), largest) {
        (Ok(last), _) => {
            // kubectl always keeps the map, since it holds that annotation.
            rondo_objects::json::set(&mut body, "/metadata/annotations", json!({}));
            let mut patch = merge_diff(&desired::for_apply(&last), &body);
            combine(&mut patch, body);
            (Verb::Merge, "kubectl-client-side-apply", patch)
        }
        (Err(_), largest) => (Verb::Apply, largest.map_or("kubectl", |entry| text(entry, "/manager")), body),
    }
}
