//! Generated values: the random passwords and ids that a Synthesizer's `spec.generate` asks for.
//!
//! The values live in one Secret beside the Composition. Data may depend on a value, so two rules hold.
//!
//! - **A value is made once.** `status.generated` records the keys that have had a value. If such a key is missing from
//!   the Secret, the value is *lost*, and synthesis stops until somebody restores the Secret or asks for a new value.
//! - **A value changes only on request.** A *rotation* is a pair `KEY=TEXT` in the annotation `rondo.dev/rotate`. It is
//!   answered once. The Secret remembers digests of the pairs that it has answered, and the status remembers the last
//!   text for each key, so that restoring either one from a backup does not rotate a value again.

use std::collections::BTreeMap;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use rondo_api::messages::ObjectRef;
use rondo_api::{Composition, Generate, GenerateType, KindRef, keys};
use rondo_objects::identity::{self, Key, describe, digest, suffixed};
use rondo_objects::json::combine;
use rondo_objects::names::slot;
use rondo_objects::target::managed_cluster;
use rondo_objects::{kinds, meta};
use serde_json::{Value, json};

use crate::entry::Entry;

/// The key of the input under which a program sees the values.
pub const INPUT: &str = "generated";
const SECRET_SUFFIX: &str = "rondo-generated";
const MAX_SECRET_NAME: usize = 253;
const DEFAULT_LENGTH: usize = 32;
/// So many answered rotations are remembered, so that going back to an earlier annotation changes nothing.
const REMEMBERED_ROTATIONS: usize = 1000;

const HEX_DIGITS: &[u8] = b"0123456789abcdef";
/// The digits that can begin the fourth group of a version 4 UUID.
const UUID_VARIANTS: &[u8] = b"89ab";
/// `x` comes first because a [`placeholder`] is made of the first character.
const LETTERS: &[u8] = b"xABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwyz";
const LETTERS_AND_DIGITS: &[u8] = b"xABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwyz0123456789";

/// Why a Composition cannot have its generated values. Each needs a person.
#[derive(Debug, thiserror::Error)]
pub enum GeneratedError {
    /// The annotation `rondo.dev/rotate` has this malformed value.
    #[error("the annotation {name} is {0:?}; expected KEY=ANY_NEW_TEXT", name = keys::ROTATE)]
    MalformedRotation(String),
    /// A value has been generated before, and is no longer stored.
    #[error(
        "the generated value {key:?} is lost: {secret} {loss}; restore that Secret, or annotate the Composition with \
         {rotate}={key}=ANY_NEW_TEXT for a new value",
        rotate = keys::ROTATE
    )]
    Lost {
        /// The key of the value.
        key: String,
        /// The Secret that should hold the value, as messages name it.
        secret: String,
        /// What has become of that Secret.
        loss: Loss,
    },
    /// The stored value with this key is not UTF-8 in base64.
    #[error("the generated value {0:?} is not text")]
    NotText(String),
}

/// How a generated value has been lost.
#[derive(Debug, thiserror::Error)]
pub enum Loss {
    /// The whole Secret is gone.
    #[error("does not exist")]
    SecretMissing,
    /// The Secret exists without the key.
    #[error("lacks it")]
    KeyMissing,
}

/// The Secret that holds a Composition's values.
pub fn secret(composition: &Composition) -> ObjectRef {
    let Key { namespace, mut name } = Key::of(&composition.metadata);
    // A Symphony that is restored or made again gives its Compositions new names, so go by the variation instead.
    if let Some(symphony) = meta::controller(&composition.metadata, "Symphony") {
        let slot = slot(&composition.spec.synthesizer);
        // The digest keeps `a-b` and `c` apart from `a` and `b-c`, and from a Composition that is called `a-b-c`.
        name = format!("{}-{slot}-{}", symphony.name, digest(&[&symphony.name, &slot], 8));
    }

    let is_shortened = name.len() + SECRET_SUFFIX.len() >= MAX_SECRET_NAME;
    let suffix = if is_shortened { format!("{}-{SECRET_SUFFIX}", digest(&[&name], 8)) } else { SECRET_SUFFIX.into() };
    let key = Key::new(&namespace, &suffixed(&name, &suffix, MAX_SECRET_NAME));
    identity::object(&identity::kind("v1", "Secret"), &key)
}

/// A value of the wanted type and length. `pick` chooses one of the characters that it is given.
pub fn make(wanted: &Generate, mut pick: impl FnMut(&[u8]) -> u8) -> String {
    let length = wanted.length.and_then(|length| usize::try_from(length).ok()).unwrap_or(DEFAULT_LENGTH).clamp(4, 1024);
    let shape = match wanted.r#type {
        GenerateType::Uuid => "hhhhhhhh-hhhh-4hhh-vhhh-hhhhhhhhhhhh".into(),
        GenerateType::Hex => "h".repeat(length),
        // A password begins with a letter, so that YAML never takes it for a number.
        _ => format!("l{}", "p".repeat(length - 1)),
    };
    let fill = |place| match place {
        b'h' => pick(HEX_DIGITS),
        b'v' => pick(UUID_VARIANTS),
        b'l' => pick(LETTERS),
        b'p' => pick(LETTERS_AND_DIGITS),
        fixed => fixed,
    };
    shape.bytes().map(fill).map(char::from).collect()
}

/// What a preview shows for a value that does not exist yet, such as `xxxx` or `ffff`.
pub fn placeholder(wanted: &Generate) -> String {
    make(wanted, |characters| if characters == HEX_DIGITS { b'f' } else { characters[0] })
}

/// The text for each key in the Composition's annotation `rondo.dev/rotate`.
pub fn rotations(composition: &Composition) -> Result<BTreeMap<&str, &str>, GeneratedError> {
    let annotation = meta::annotation(&composition.metadata, keys::ROTATE).unwrap_or_default();
    let mut rotations = BTreeMap::new();
    for pair in annotation.split(',').map(str::trim).filter(|pair| !pair.is_empty()) {
        match pair.split_once('=') {
            Some((key, text)) if !text.trim().is_empty() => rotations.insert(key.trim(), text.trim()),
            _ => return Err(GeneratedError::MalformedRotation(annotation.into())),
        };
    }
    Ok(rotations)
}

/// What `status.generated` is to hold once the wanted values exist.
pub fn record(composition: &Composition, wanted: &[Generate]) -> BTreeMap<String, String> {
    let rotations = rotations(composition).unwrap_or_default();
    let mut record = composition.status.generated.clone();
    for Generate { key, .. } in wanted {
        let last_text = record.entry(key.clone()).or_default();
        if let Some(text) = rotations.get(key.as_str()) {
            *last_text = text.to_string();
        }
    }
    record
}

/// The Secret as it has to be, given the `stored` one, which is null if there is none. `fresh` makes each new value.
pub fn desired_secret(
    composition: &Composition,
    wanted: &[Generate],
    stored: &Value,
    mut fresh: impl FnMut(&Generate) -> String,
) -> Result<Value, GeneratedError> {
    let object = secret(composition);
    let rotations = rotations(composition)?;

    let mut desired = stored.clone();
    let metadata = json!({"name": object.name, "namespace": object.namespace, "labels": {keys::GENERATED: "true"}});
    combine(&mut desired, json!({"apiVersion": "v1", "kind": "Secret", "metadata": metadata}));

    let answered = stored["metadata"]["annotations"][keys::ROTATED].as_str().unwrap_or_default();
    let mut answered: Vec<String> = answered.split_whitespace().map(String::from).collect();
    for value in wanted {
        let key = &value.key;
        let last_text = composition.status.generated.get(key);

        let mut rotates = false;
        if let Some(text) = rotations.get(key.as_str()) {
            let request = digest(&[key, text], 12);
            if !answered.contains(&request) {
                answered.push(request);
                // A Secret that has come back from a backup has not seen the last request, but the status has.
                rotates = last_text.is_none_or(|last| last != text);
            }
        }

        let is_absent = stored["data"][key].is_null();
        if is_absent && last_text.is_some() && !rotates {
            let loss = if stored.is_null() { Loss::SecretMissing } else { Loss::KeyMissing };
            return Err(GeneratedError::Lost { key: key.clone(), secret: describe(&object), loss });
        }
        if is_absent || rotates {
            combine(&mut desired, json!({"data": {key: BASE64_STANDARD.encode(fresh(value))}}));
        }
    }

    if !answered.is_empty() {
        let latest = answered[answered.len().saturating_sub(REMEMBERED_ROTATIONS)..].join(" ");
        combine(&mut desired, json!({"metadata": {"annotations": {keys::ROTATED: latest}}}));
    }
    Ok(desired)
}

/// Why a Composition without stored values gets no new ones while a [survivor](crate::survivors) exists.
///
/// The values count as lost, so this returns `None` only once somebody has asked to rotate them. On the first refusal,
/// `recorded` gets what `status.generated` is to hold. A rotation that was in the annotation all along, for example
/// because it is kept in Git, is thereby not taken for such a request.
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
    let why = desired_secret(&had_values, wanted, &Value::Null, placeholder).err()?;
    Some(format!("{} is older than this Composition, and {why}", describe(survivor)))
}

/// Reads the wanted values from a Secret that [`desired_secret`] has returned.
pub fn read_values(secret: &Value, wanted: &[Generate]) -> Result<BTreeMap<String, String>, GeneratedError> {
    let mut values = BTreeMap::new();
    for Generate { key, .. } in wanted {
        let value = decode_text(&secret["data"][key]).ok_or_else(|| GeneratedError::NotText(key.clone()))?;
        values.insert(key.clone(), value);
    }
    Ok(values)
}

fn decode_text(encoded: &Value) -> Option<String> {
    String::from_utf8(BASE64_STANDARD.decode(encoded.as_str()?).ok()?).ok()
}

/// Whether the Secret has to stay when the Composition is gone, because something that may need the values outlives it.
///
/// `entries` are the Composition's objects at the end of its deletion.
pub fn is_still_needed(composition: &Composition, entries: &[Entry]) -> bool {
    let is_delivered_by_manifest_work = managed_cluster(composition).is_some();
    let is_a_variation = meta::controller(&composition.metadata, "Symphony").is_some();
    let leaves_objects = entries.iter().any(|entry| !entry.stored.patch && entry.stored.was_last_seen_alive());
    let may_leave_claims = composition.status.target.kinds.iter().any(may_leave_claims);

    is_delivered_by_manifest_work || is_a_variation || leaves_objects || may_leave_claims
}

/// Claims outlive a StatefulSet, and may outlive what an operator or a nested Composition has made.
fn may_leave_claims(kind: &KindRef) -> bool {
    matches!(kind.kind.as_str(), "StatefulSet" | "PersistentVolumeClaim") || kinds::is_custom(kind)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::fixtures;

    fn wanted() -> Vec<Generate> {
        ["a", "b"].map(|key| Generate { key: key.into(), ..Default::default() }).into()
    }

    /// Synthesizes once with this annotation, using `fresh` for each new value. Returns the two values, joined.
    fn run(
        composition: &mut Composition,
        stored: &mut Value,
        rotate: &str,
        fresh: &str,
    ) -> Result<String, GeneratedError> {
        composition.metadata.annotations = Some([(keys::ROTATE.into(), rotate.into())].into());
        *stored = desired_secret(composition, &wanted(), stored, |_| fresh.into())?;
        composition.status.generated = record(composition, &wanted());
        Ok(read_values(stored, &wanted())?.into_values().collect())
    }

    #[test]
    fn a_value_changes_only_for_a_text_that_is_new() {
        let mut composition = fixtures::composition();
        let mut stored = Value::Null;
        let steps =
            [("", "11"), ("", "11"), ("a=x", "31"), ("a=x", "31"), ("a=y, b=x", "55"), ("a=x", "55"), ("", "55")];
        for (step, (rotate, expected)) in steps.into_iter().enumerate() {
            assert_eq!(run(&mut composition, &mut stored, rotate, &(step + 1).to_string()).unwrap(), expected);
        }
        // A restore without statuses.
        composition.status = Default::default();
        assert_eq!(run(&mut composition, &mut stored, "a=y", "9").unwrap(), "55");
        assert!(
            run(&mut composition, &mut stored, "a", "9").unwrap_err().to_string().contains("expected KEY=ANY_NEW_TEXT")
        );
    }

    #[test]
    fn a_lost_value_is_made_again_only_on_request_and_an_old_backup_is_believed() {
        let mut composition = fixtures::composition();
        let mut stored = Value::Null;
        run(&mut composition, &mut stored, "", "1").unwrap();
        let mut backup = stored.clone();
        run(&mut composition, &mut stored, "a=x", "2").unwrap();
        assert_eq!(run(&mut composition, &mut backup, "a=x", "3").unwrap(), "11");
        for rotate in ["", "a=x", "a=y", "a=x,b=x"] {
            assert!(
                run(&mut composition, &mut Value::Null, rotate, "3").unwrap_err().to_string().contains("is lost"),
                "{rotate}"
            );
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
        let named = |name: &str| json!({"name": name});
        let selected = |tier: &str| json!({"labelSelector": {"matchLabels": {"tier": tier}}});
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

    #[test]
    fn a_placeholder_has_the_shape_of_its_type() {
        let of = |r#type| placeholder(&Generate { r#type, length: Some(4), key: "k".into() });
        assert_eq!(of(GenerateType::Password), "xxxx");
        assert_eq!(of(GenerateType::Hex), "ffff");
        assert_eq!(of(GenerateType::Uuid), "ffffffff-ffff-4fff-8fff-ffffffffffff");
    }
}
