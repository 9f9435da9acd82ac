//! Finds the Compositions that the arguments of a command refer to.

use std::collections::BTreeMap;

use anyhow::{Result, bail};
use rondo_api::{Composition, Synthesizer};
use rondo_cluster::{Cluster, Path};
use rondo_inspect::records;
use rondo_objects::identity::Key;
use rondo_objects::selector;
use rondo_typed::member;

/// Parses the name of a Composition, which is `NAME` or, as events and tables show it, `NAMESPACE/NAME`.
pub fn parse_key(name: &str, default_namespace: &str) -> Key {
    Key::parse(name).unwrap_or_else(|| Key::new(default_namespace, name))
}

/// Finds the Composition that a name on the command line refers to. `A/B` is first tried as a namespace and a name, and
/// then, as in kubectl, as the kind and the name of an instance.
pub async fn find_composition(cluster: &Cluster, name: &str, namespace: &str) -> Result<Composition> {
    let key = parse_key(name, namespace);
    // An error is held back, since nobody need have rights in a "namespace" that is really the kind of an instance.
    let read_error = match cluster.get(&Path::of::<Composition>(&key)).await {
        Ok(Some(composition)) => return Ok(composition),
        Ok(None) => None,
        Err(error) => Some(records::failure(cluster, &error)),
    };

    let may_be_instance = name.contains('/');
    if may_be_instance && let Some(composition) = find_by_instance(cluster, namespace, &key.namespace, &key.name).await
    {
        return Ok(composition);
    }

    if let Some(error) = read_error {
        return Err(error);
    }
    if may_be_instance {
        bail!("Composition {key} does not exist, and nor does one for an instance {name} in {namespace}");
    }
    bail!("Composition {key} does not exist")
}

/// Finds the Composition that belongs to an instance. A list that fails counts as empty.
async fn find_by_instance(cluster: &Cluster, namespace: &str, kind: &str, name: &str) -> Option<Composition> {
    let compositions = records::list::<Composition>(cluster, Path::all::<Composition>(namespace)).await.ok()?;
    compositions.into_iter().find(|composition| member::is_named(composition, kind, name))
}

/// Lists the Compositions of all namespaces that use the Synthesizer called `name`. A Composition may choose its
/// Synthesizer by labels, so `synthesizers` has to hold all that there are.
pub async fn compositions_using(
    cluster: &Cluster,
    name: &str,
    synthesizers: &BTreeMap<String, Synthesizer>,
) -> Result<Vec<Composition>> {
    let mut compositions = records::list::<Composition>(cluster, Path::all::<Composition>("")).await?;
    compositions.retain(|composition| {
        let picked = selector::pick_synthesizer(&composition.spec.synthesizer, synthesizers);
        picked.is_ok_and(|synthesizer| synthesizer.metadata.name.as_deref() == Some(name))
    });
    Ok(compositions)
}
