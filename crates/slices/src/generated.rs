//! Which generated values a Composition keeps, which are made, and which are lost.

use std::collections::BTreeMap;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use rondo_api::messages::ObjectRef;
use rondo_api::{Composition, Generate, GenerateType, keys};
use rondo_objects::identity::{self, Key, describe, digest, suffixed};
use rondo_objects::json::combine;
use rondo_objects::names::slot;
use rondo_objects::target::managed_cluster;
use rondo_objects::{kinds, meta};
use serde_json::{Value, json};

use crate::entry::Entry;

/// The input under which a program sees them.
pub const INPUT: &str = "generated";
const SUFFIX: &str = "rondo-generated";
const DEFAULT_LENGTH: usize = 32;
/// So many answered rotations are remembered, so that going back to an earlier annotation changes nothing.
const REMEMBERED: usize = 1000;

/// The Secret that holds a Composition's values.
pub fn secret(composition: &Composition) -> ObjectRef {
    let Key { namespace, mut name } = Key::of(&composition.metadata);
    // A Symphony that is restored or made again gives its Compositions new names.
    if let Some(symphony) = meta::controller(&composition.metadata, "Symphony") {
        let slot = slot(&composition.spec.synthesizer);
        // The digest keeps `a-b` and `c` apart from `a` and `b-c`, and from a Composition that is called `a-b-c`.
        name = format!("{}-{slot}-{}", symphony.name, digest(&[&symphony.name, &slot], 8));
    }
    let suffix =
        if name.len() + SUFFIX.len() < 253 { SUFFIX.into() } else { format!("{}-{SUFFIX}", digest(&[&name], 8)) };
    identity::object(&identity::kind("v1", "Secret"), &Key::new(&namespace, &suffixed(&name, &suffix, 253)))
}

/// A value of this shape. `pick` chooses one of the characters that it is given.
pub fn make(wanted: &Generate, mut pick: impl FnMut(&[u8]) -> u8) -> String {
    const HEX: &[u8] = b"0123456789abcdef";
    const PASSWORD: &[u8] = b"xABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwyz0123456789";
    let length = wanted.length.and_then(|length| usize::try_from(length).ok()).unwrap_or(DEFAULT_LENGTH).clamp(4, 1024);
    let shape = match wanted.r#type {
        GenerateType::Uuid => "hhhhhhhh-hhhh-4hhh-vhhh-hhhhhhhhhhhh".into(),
        GenerateType::Hex => "h".repeat(length),
        // With a letter first, YAML never takes it for a number.
        _ => format!("l{}", "p".repeat(length - 1)),
    };
    let fill = |place| match place {
        b'h' => pick(HEX),
        b'v' => pick(&HEX[8..12]),
        b'l' => pick(&PASSWORD[..52]),
        b'p' => pick(PASSWORD),
        fixed => fixed,
    };
    shape.bytes().map(fill).map(char::from).collect()
}

/// What stands for a value in a preview.
pub fn placeholder(wanted: &Generate) -> String {
    make(wanted, |characters| characters[if characters.len() == 16 { 15 } else { 0 }])
}

/// The text for each key in the Composition's `rondo.dev/rotate`.
pub fn rotations(composition: &Composition) -> Result<BTreeMap<&str, &str>, String> {
    let annotation = meta::annotation(&composition.metadata, keys::ROTATE).unwrap_or_default();
    let pairs = annotation.split(',').map(str::trim).filter(|pair| !pair.is_empty());
    pairs
        .map(|pair| {
            pair.split_once('=').map(|(key, text)| (key.trim(), text.trim())).filter(|(_, text)| !text.is_empty())
        })
        .collect::<Option<_>>()
        .ok_or_else(|| format!("the annotation {} is {annotation:?}; expected KEY=ANY_NEW_TEXT", keys::ROTATE))
}

/// What `status.generated` holds once these values exist.
pub fn record(composition: &Composition, wanted: &[Generate]) -> BTreeMap<String, String> {
    let (rotations, mut record) = (rotations(composition).unwrap_or_default(), composition.status.generated.clone());
    for Generate { key, .. } in wanted {
        let text = record.entry(key.clone()).or_default();
        rotations.get(key.as_str()).into_iter().for_each(|asked| *text = asked.to_string());
    }
    record
}

/// The Secret as it has to be, given what is `stored`, which is null if nothing is. It fails if a value is lost.
pub fn complete(
    composition: &Composition,
    wanted: &[Generate],
    stored: &Value,
    mut fresh: impl FnMut(&Generate) -> String,
) -> Result<Value, String> {
    let (object, rotations, mut next) = (secret(composition), rotations(composition)?, stored.clone());
    let metadata = json!({"name": object.name, "namespace": object.namespace, "labels": {keys::GENERATED: "true"}});
    combine(&mut next, json!({"apiVersion": "v1", "kind": "Secret", "metadata": metadata}));
    let answered = stored["metadata"]["annotations"][keys::ROTATED].as_str().unwrap_or_default();
    let mut answered = Vec::from_iter(answered.split_whitespace().map(String::from));
    for one @ Generate { key, .. } in wanted {
        let (asked, recorded) = (rotations.get(key.as_str()), composition.status.generated.get(key));
        let request = asked.map(|text| digest(&[key, text], 12)).filter(|request| !answered.contains(request));
        // A Secret that has come back from a backup has not seen the last request, and must not answer it again.
        let rotates = request.is_some() && asked.copied() != recorded.map(String::as_str);
        let is_absent = stored["data"][key].is_null();
        if is_absent && recorded.is_some() && !rotates {
            return Err(lost(&object, key, stored.is_null()));
        }
        if is_absent || rotates {
            combine(&mut next, json!({"data": {key: BASE64_STANDARD.encode(fresh(one))}}));
        }
        answered.extend(request);
    }
    if !answered.is_empty() {
        let latest = answered[answered.len().saturating_sub(REMEMBERED)..].join(" ");
        combine(&mut next, json!({"metadata": {"annotations": {keys::ROTATED: latest}}}));
    }
    Ok(next)
}

/// Why a Composition with no stored values gets no new ones while `survivor` exists, unless somebody has asked for them
/// since. `recorded` gets what `status.generated` is to hold, so that a rotation that lives in Git is no such request.
pub fn refusal_beside(
    survivor: &ObjectRef,
    composition: &Composition,
    wanted: &[Generate],
    recorded: &mut BTreeMap<String, String>,
) -> Option<String> {
    let mut had_values = composition.clone();
    if had_values.status.generated.is_empty() {
        had_values.status.generated = record(composition, wanted);
        recorded.clone_from(&had_values.status.generated);
    }
    let why = complete(&had_values, wanted, &Value::Null, placeholder).err()?;
    Some(format!("{} is older than this Composition, and {why}", describe(survivor)))
}

fn lost(secret: &ObjectRef, key: &str, whole: bool) -> String {
    let (secret, what) = (describe(secret), if whole { "does not exist" } else { "lacks it" });
    format!(
        "the generated value {key:?} is lost: {secret} {what}; restore that Secret, or annotate the Composition with \
         {}={key}=ANY_NEW_TEXT for a new value",
        keys::ROTATE
    )
}

/// The wanted values of a complete Secret.
pub fn values(secret: &Value, wanted: &[Generate]) -> Result<BTreeMap<String, String>, String> {
    let value = |Generate { key, .. }: &Generate| {
        let bytes = secret["data"][key].as_str().and_then(|text| BASE64_STANDARD.decode(text).ok());
        let text = bytes.and_then(|bytes| String::from_utf8(bytes).ok());
        Ok((key.clone(), text.ok_or_else(|| format!("the generated value {key:?} is not text"))?))
    };
    wanted.iter().map(value).collect()
}

/// Whether something that may need the values outlives a Composition whose deletion has ended with these entries.
pub fn is_still_needed(composition: &Composition, entries: &[Entry]) -> bool {
    let stays = |entry: &Entry| !entry.stored.patch && entry.stored.state.live.as_ref().is_some_and(|live| !live.gone);
    // Claims outlive a StatefulSet, and may outlive what an operator or a nested Composition has made.
    let stores = |kind: &rondo_api::KindRef| {
        ["StatefulSet", "PersistentVolumeClaim"].contains(&kind.kind.as_str()) || kinds::is_custom(kind)
    };
    managed_cluster(composition).is_some()
        || meta::controller(&composition.metadata, "Symphony").is_some()
        || entries.iter().any(stays)
        || composition.status.target.kinds.iter().any(stores)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::fixtures;

    fn wanted() -> Vec<Generate> {
        ["a", "b"].map(|key| Generate { key: key.into(), ..Default::default() }).into()
    }

    /// Runs once with this annotation, making `fresh` for whatever is made.
    fn run(composition: &mut Composition, stored: &mut Value, rotate: &str, fresh: &str) -> Result<String, String> {
        composition.metadata.annotations = Some([(keys::ROTATE.into(), rotate.into())].into());
        *stored = complete(composition, &wanted(), stored, |_| fresh.into())?;
        composition.status.generated = record(composition, &wanted());
        Ok(values(stored, &wanted())?.into_values().collect())
    }

    #[test]
    fn a_value_changes_only_for_a_text_that_is_new() {
        let (mut composition, mut stored) = (fixtures::composition(), Value::Null);
        let steps =
            [("", "11"), ("", "11"), ("a=x", "31"), ("a=x", "31"), ("a=y, b=x", "55"), ("a=x", "55"), ("", "55")];
        for (step, (rotate, expected)) in steps.into_iter().enumerate() {
            assert_eq!(run(&mut composition, &mut stored, rotate, &(step + 1).to_string()).unwrap(), expected);
        }
        // A restore without statuses.
        composition.status = Default::default();
        assert_eq!(run(&mut composition, &mut stored, "a=y", "9").unwrap(), "55");
        assert!(run(&mut composition, &mut stored, "a", "9").unwrap_err().contains("expected KEY=ANY_NEW_TEXT"));
    }

    #[test]
    fn a_lost_value_is_made_again_only_on_request_and_an_old_backup_is_believed() {
        let (mut composition, mut stored) = (fixtures::composition(), Value::Null);
        run(&mut composition, &mut stored, "", "1").unwrap();
        let mut backup = stored.clone();
        run(&mut composition, &mut stored, "a=x", "2").unwrap();
        assert_eq!(run(&mut composition, &mut backup, "a=x", "3").unwrap(), "11");
        for rotate in ["", "a=x", "a=y", "a=x,b=x"] {
            assert!(run(&mut composition, &mut Value::Null, rotate, "3").unwrap_err().contains("is lost"), "{rotate}");
        }
        assert_eq!(run(&mut composition, &mut Value::Null, "a=y,b=y", "4").unwrap(), "44");
    }

    #[test]
    fn each_variation_has_a_secret_of_its_own_whatever_its_composition_is_called() {
        let name = |symphony: &str, synthesizer: Value, called: &str| {
            let mut composition = fixtures::composition();
            let owner = rondo_api::ObjectMeta { name: Some(symphony.into()), ..Default::default() };
            composition.metadata.owner_references = Some(vec![meta::controlled_by("Symphony", &owner)]);
            composition.metadata.name = Some(called.into());
            composition.spec.synthesizer = serde_json::from_value(synthesizer).unwrap();
            secret(&composition).name
        };
        let (named, selected) = (
            |name: &str| json!({"name": name}),
            |tier: &str| json!({"labelSelector": {"matchLabels": {"tier": tier}}}),
        );
        let long = "s".repeat(253);
        let variations = [
            ("a-b", named("c")),
            ("a", named("b-c")),
            ("a.b", named("c")),
            ("a", named("b.c")),
            ("a", selected("web")),
            ("a", selected("db")),
            (&long, named("b")),
            (&long, named("c")),
        ];
        let names = |called| variations.clone().map(|(symphony, synthesizer)| name(symphony, synthesizer, called));
        assert_eq!(names("before"), names("after"));
        assert_eq!(std::collections::BTreeSet::from(names("any")).len(), variations.len());
        assert!(names("any").iter().all(|name| name.len() <= 253));
        // Stored values are found by this name.
        assert_eq!(name("all", named("db"), "any"), "all-db-99521026-rondo-generated");
    }

    #[test]
    fn each_type_has_its_shape() {
        let last = |r#type, length| make(&Generate { r#type, length, key: "k".into() }, |all| all[all.len() - 1]);
        assert_eq!(last(GenerateType::Password, Some(6)), "z99999");
        assert_eq!(last(GenerateType::Hex, None), "f".repeat(32));
        assert_eq!(last(GenerateType::Uuid, Some(6)), "ffffffff-ffff-4fff-bfff-ffffffffffff");
    }
}
