//! What every release has stored, in `tests/formats`, must mean the same to this one. Those files are never edited.

mod record;

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use rondo_api::messages::{ApplyWork, DeadLetter, Event, Receipt, Request, SliceWork, SynthesizeWork};
use rondo_api::{Composition, ResourceSlice, ResourceState, SynthesizerRevision, keys};
use rondo_bus::{Names, Stage};
use rondo_manifest::desired::{self, Desired};
use rondo_manifest::marks::{self, Owner, Ownership};
use rondo_manifest::policy::Modes;
use rondo_manifest::update;
use rondo_objects::json::text;
use rondo_objects::{identity, meta};
use rondo_slices::codec::{self, Cipher};
use rondo_slices::keys::Keys;
use rondo_slices::synthesized::Synthesized;
use rondo_slices::{awaited, packing, slicing, stored};
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::support::*;

/// The key of all recordings, which has sealed nothing else.
const KEY: [u8; 32] = [1; 32];

fn folder() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/formats")
}

/// The folder of what one release has stored.
struct Recording(PathBuf);

fn recordings() -> Vec<Recording> {
    let all: Vec<_> = folder().read_dir().unwrap().map(|entry| Recording(entry.unwrap().path())).collect();
    assert!(!all.is_empty());
    all
}

impl Recording {
    fn read(&self, name: &str) -> Vec<Value> {
        serde_json::from_slice(&std::fs::read(self.0.join(name).with_extension("json")).unwrap()).unwrap()
    }

    /// Whether this is the recording of 0.1.0, which has no hooks, revisions, awaited values or packed slices.
    fn is_first(&self) -> bool {
        self.0.ends_with("0.1.0")
    }

    /// Each Composition with its current slices.
    fn syntheses(&self) -> Vec<(Composition, Vec<ResourceSlice>)> {
        let slices: Vec<ResourceSlice> = self.read("slices").iter().map(read_losslessly).map(packing::unpack).collect();
        let with_slices = |composition: Composition| {
            let names = composition.status.current_synthesis.iter().flat_map(|current| &current.resource_slices);
            let find = |name: &str| slices.iter().find(|slice| slice.metadata.name.as_deref() == Some(name)).unwrap();
            let own = names.map(|slice| find(&slice.name).clone()).collect();
            (composition, own)
        };
        self.read("compositions").iter().map(read_losslessly).map(with_slices).collect()
    }
}

/// Reads a value, and checks that no field of it is lost.
#[track_caller]
fn read_losslessly<T: DeserializeOwned + Serialize>(value: &Value) -> T {
    let read: T = serde_json::from_value(value.clone()).unwrap();
    let again = json!(read);
    assert!(again.clone().with(value.clone()) == again, "{value:.2000} became {again:.2000}");
    read
}

/// Checks that the bus accepts a message, and reads it without losing a field. The bus itself takes off `version`.
fn read_message<T: DeserializeOwned + Serialize>(body: &Value) -> T {
    rondo_bus::decode::<T>(body.to_string().as_bytes()).unwrap();
    read_losslessly(&body.clone().with(json!({"version": null})))
}

#[test]
fn slices_open_and_objects_are_still_ours_and_unchanged() {
    let keys = Keys::new(&KEY, []).unwrap();
    for recording in recordings() {
        let objects = recording.read("objects");
        let mut seen = BTreeSet::new();
        for (composition, slices) in recording.syntheses() {
            let contents = stored::read(&slices, &keys, &identity::job(&composition, ""));
            assert_eq!(contents.unreadable, []);
            let owner = Owner::of(&composition, "", "eno");
            let mut output = Vec::new();
            for entry in contents.objects {
                let content = entry.content.unwrap();
                let Some(live) = objects.iter().find(|live| live.name() == entry.object.name) else {
                    seen.insert(match entry.state {
                        ResourceState { hooks: Some(hooks), .. } if hooks.done => "hooks",
                        ResourceState { live: None, .. } if awaited::is_held(&entry.head.get()) => "awaited",
                        // Only one of this Composition's objects is recorded.
                        ResourceState { live: Some(_), .. } if owner.key.name == "packed" => "packed",
                        _ => panic!("{:?} is not recorded", entry.object),
                    });
                    output.push(content);
                    continue;
                };
                assert_eq!(owner.ownership(live, &entry.object, None), Ownership::Marked);

                let (first_slice, index) = entry.places[0];
                let first_part = &slices[first_slice].spec.resources[index];
                let form = if entry.places.iter().any(|(slice, _)| *slice != first_slice) {
                    "spanning"
                } else if content.sealed {
                    "sealed"
                } else if first_part.deleted {
                    "tombstone"
                } else if first_part.encoded.is_some() {
                    "compressed"
                } else {
                    "plain"
                };
                seen.insert(form);
                if entry.deleted {
                    continue;
                }

                // The mark holds a hash of the content, so this also shows that every byte was read back.
                let manifest: Value = serde_json::from_str(&content.text).unwrap();
                let modes = Modes::parse(&manifest, &meta::cel_view(&composition)).unwrap();
                let body = desired::clean(manifest, &entry.object);
                let key = content.sealed.then(|| keys.hash_key());
                let mark = Desired::new(body, &entry.object, &modes, &owner, &entry.since, key.as_ref()).mark;
                assert_eq!(mark, marks::annotation(live, keys::HASH));
                assert_eq!(update::observe(live, &mark, "eno").fields, entry.state.live.unwrap().fields);
                output.push(content);
            }

            // The same output again deletes nothing but the one object that `app` was already about to prune.
            let next = slicing::slice(&composition, "next", output, &slices, &keys, slicing::Layout::Compact).unwrap();
            assert_eq!(next.tombstones, usize::from(owner.key.name == "app"));
            if let Some(current) = &composition.status.current_synthesis
                && let Some(progress) = &current.progress
            {
                assert_eq!(progress.context, meta::context(&composition));
            }
        }

        let mut forms = BTreeSet::from(["compressed", "plain", "sealed", "spanning", "tombstone"]);
        if !recording.is_first() {
            forms.extend(["awaited", "hooks", "packed"]);
        }
        assert_eq!(seen, forms);
    }
}

#[test]
fn revisions_and_generated_values_open() {
    for recording in recordings().into_iter().filter(|recording| !recording.is_first()) {
        let revisions = Vec::from_iter(recording.read("revisions").iter().map(read_losslessly::<SynthesizerRevision>));
        let mut specs = revisions.iter().map(|revision| rondo_schedule::rollout::as_synthesizer(revision).spec);
        let spec = specs.find(|spec| !spec.generate.is_empty()).unwrap();
        let secret = &recording.read("generated")[0];

        let values = rondo_slices::generated::read_values(secret, &spec.generate).unwrap();
        assert_eq!(json!(values), json!({"password": plain(secret, "password")}));
    }
}

#[test]
fn messages_are_read_on_the_same_subjects() {
    let keys = Keys::new(&KEY, []).unwrap();
    for recording in recordings() {
        let mut seen = BTreeSet::new();
        for recorded in recording.read("messages") {
            let subject = text(&recorded, "/subject");
            let body = &recorded["body"];
            let tokens: Vec<_> = subject.split('.').collect();
            let names: Names = tokens[0].parse().unwrap();
            match tokens[1..] {
                ["work", "synthesize", ..] => {
                    assert_eq!(names.work(Stage::Synthesizer, &read_message::<SynthesizeWork>(body).job), subject);
                }
                ["work", "apply", ..] => {
                    assert_eq!(names.work(Stage::Applier, &read_message::<ApplyWork>(body).job), subject)
                }
                ["work", "slice", ..] => {
                    let SliceWork { job, key_id, data, object } = read_message(body);
                    assert_eq!(names.work(Stage::Slicer, &job), subject);
                    if object.is_empty() {
                        let sealed = BASE64_STANDARD.decode(data).unwrap();
                        let packed = keys.open(&key_id, &codec::context("output", &job), &sealed).unwrap();
                        let output = serde_json::from_slice(&codec::unpack(&packed, &mut (1 << 24)).unwrap()).unwrap();
                        assert!(!read_losslessly::<Synthesized>(&output).manifests.is_empty());
                        seen.insert("output".to_owned());
                    }
                }
                ["request", ..] => drop(read_message::<Request>(body)),
                ["receipt"] => drop(read_message::<Receipt>(body)),
                ["event", ..] => drop(read_message::<Event>(body)),
                ["dead", ..] => drop(read_message::<DeadLetter>(body)),
                _ => panic!("{subject} is unknown"),
            }
            let sort = if tokens[1] == "work" { tokens[2] } else { tokens[1] };
            seen.insert(sort.to_owned());
        }

        assert_eq!(
            Vec::from_iter(seen),
            ["apply", "dead", "event", "output", "receipt", "request", "slice", "synthesize"]
        );
    }
}

#[test]
fn the_crds_keep_every_stored_field() {
    let world = World::idle();
    for recording in recordings() {
        for stored in [recording.read("compositions"), recording.read("slices")].concat() {
            let fresh = object(text(&stored, "/apiVersion"), text(&stored, "/kind"), stored.name());
            world.create_as("test", &fresh.clone().with(json!({"spec": stored["spec"]})));

            let kept = world.set_status(&fresh, stored["status"].clone());

            // Merging the recording into what the server kept changes nothing, unless the server has pruned a field.
            let merged = kept.clone().with(json!({"spec": stored["spec"], "status": stored["status"]}));
            assert!(merged == kept, "{fresh}");
            world.delete(&fresh);
        }
    }
}
