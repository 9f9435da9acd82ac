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
use rondo_objects::identity::{self, text};
use rondo_objects::meta;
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

    fn is_first(&self) -> bool {
        self.0.ends_with("0.1.0")
    }

    /// Each Composition with its current slices.
    fn syntheses(&self) -> Vec<(Composition, Vec<ResourceSlice>)> {
        let slices: Vec<ResourceSlice> = self.read("slices").iter().map(whole).map(packing::unpack).collect();
        let with_slices = |composition: Composition| {
            let names = composition.status.current_synthesis.iter().flat_map(|current| &current.resource_slices);
            let find = |name: &str| slices.iter().find(|slice| slice.metadata.name.as_deref() == Some(name)).unwrap();
            let own = names.map(|slice| find(&slice.name).clone()).collect();
            (composition, own)
        };
        self.read("compositions").iter().map(whole).map(with_slices).collect()
    }
}

/// Reads a value, and checks that no field of it is lost.
#[track_caller]
fn whole<T: DeserializeOwned + Serialize>(value: &Value) -> T {
    let read: T = serde_json::from_value(value.clone()).unwrap();
    let again = json!(read);
    assert!(again.clone().with(value.clone()) == again, "{value:.2000} became {again:.2000}");
    read
}

fn message<T: DeserializeOwned + Serialize>(body: &Value) -> T {
    rondo_bus::decode::<T>(body.to_string().as_bytes()).unwrap();
    whole(&body.clone().with(json!({"version": null})))
}

#[test]
fn slices_open_and_objects_are_still_ours_and_unchanged() {
    let keys = Keys::new(&KEY, []).unwrap();
    for recording in recordings() {
        let (objects, mut seen) = (recording.read("objects"), BTreeSet::new());
        for (composition, slices) in recording.syntheses() {
            let contents = stored::read(&slices, &keys, &identity::job(&composition, ""));
            assert_eq!(contents.unreadable, []);
            let (owner, mut output) = (Owner::of(&composition, "", "eno"), Vec::new());
            for entry in contents.objects {
                let content = entry.content.unwrap();
                let Some(live) = objects.iter().find(|live| live.name() == entry.object.name) else {
                    seen.insert(match entry.state {
                        ResourceState { hooks: Some(hooks), .. } if hooks.done => "hooks",
                        ResourceState { live: None, .. } if awaited::is_held(&entry.head.get()) => "awaited",
                        // Only one of its objects is recorded.
                        ResourceState { live: Some(_), .. } if owner.key.name == "packed" => "packed",
                        _ => panic!("{:?} is not recorded", entry.object),
                    });
                    output.push(content);
                    continue;
                };
                assert_eq!(owner.judge(live, &entry.object, None), Ownership::Marked);
                seen.insert(match &slices[entry.places[0].0].spec.resources[entry.places[0].1] {
                    _ if entry.places.iter().any(|(slice, _)| *slice != entry.places[0].0) => "spanning",
                    _ if content.sealed => "sealed",
                    first if first.deleted => "tombstone",
                    first if first.encoded.is_some() => "compressed",
                    _ => "plain",
                });
                if entry.deleted {
                    continue;
                }
                // The mark holds a hash of the content, so this also shows that every byte was read back.
                let manifest: Value = serde_json::from_str(&content.text).unwrap();
                let modes = Modes::parse(&manifest, &meta::cel_view(&composition)).unwrap();
                let (body, key) = (desired::clean(manifest, &entry.object), content.sealed.then(|| keys.hash_key()));
                let mark = Desired::new(body, &entry.object, &modes, &owner, &entry.since, key.as_ref()).mark;
                assert_eq!(mark, marks::annotation(live, keys::HASH));
                assert_eq!(update::observe(live, &mark, "eno").fields, entry.state.live.unwrap().fields);
                output.push(content);
            }
            let next = slicing::slice(&composition, "next", output, &slices, &keys, slicing::Layout::Packed).unwrap();
            assert_eq!(next.tombstones, usize::from(owner.key.name == "app"));
            if let Some(progress) = composition.status.current_synthesis.as_ref().and_then(|one| one.progress.as_ref())
            {
                assert_eq!(progress.context, meta::context(&composition));
            }
        }
        let later = ["awaited", "hooks", "packed"].into_iter().filter(|_| !recording.is_first());
        assert_eq!(seen, later.chain(["compressed", "plain", "sealed", "spanning", "tombstone"]).collect());
    }
}

#[test]
fn revisions_and_generated_values_open() {
    for recording in recordings().into_iter().filter(|recording| !recording.is_first()) {
        let revisions = Vec::from_iter(recording.read("revisions").iter().map(whole::<SynthesizerRevision>));
        let mut specs = revisions.iter().map(|revision| rondo_schedule::rollout::as_synthesizer(revision).spec);
        let (spec, secret) = (specs.find(|spec| !spec.generate.is_empty()).unwrap(), &recording.read("generated")[0]);
        let values = rondo_slices::generated::values(secret, &spec.generate).unwrap();
        assert_eq!(json!(values), json!({"password": plain(secret, "password")}));
    }
}

#[test]
fn messages_are_read_on_the_same_subjects() {
    let keys = Keys::new(&KEY, []).unwrap();
    for recording in recordings() {
        let mut seen = BTreeSet::new();
        for recorded in recording.read("messages") {
            let (subject, body) = (text(&recorded, "/subject"), &recorded["body"]);
            let tokens: Vec<_> = subject.split('.').collect();
            let names: Names = tokens[0].parse().unwrap();
            match tokens[1..] {
                ["work", "synthesize", ..] => {
                    assert_eq!(names.work(Stage::Synthesizer, &message::<SynthesizeWork>(body).job), subject);
                }
                ["work", "apply", ..] => {
                    assert_eq!(names.work(Stage::Applier, &message::<ApplyWork>(body).job), subject)
                }
                ["work", "slice", ..] => {
                    let SliceWork { job, key_id, data, object } = message(body);
                    assert_eq!(names.work(Stage::Slicer, &job), subject);
                    if object.is_empty() {
                        let sealed = BASE64_STANDARD.decode(data).unwrap();
                        let packed = keys.open(&key_id, &codec::context("output", &job), &sealed).unwrap();
                        let output = serde_json::from_slice(&codec::unpack(&packed, &mut (1 << 24)).unwrap()).unwrap();
                        assert!(!whole::<Synthesized>(&output).manifests.is_empty());
                        seen.insert("output".to_owned());
                    }
                }
                ["request", ..] => drop(message::<Request>(body)),
                ["receipt"] => drop(message::<Receipt>(body)),
                ["event", ..] => drop(message::<Event>(body)),
                ["dead", ..] => drop(message::<DeadLetter>(body)),
                _ => panic!("{subject} is unknown"),
            }
            seen.insert(tokens[if tokens[1] == "work" { 2 } else { 1 }].to_owned());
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
            assert!(
                kept.clone().with(json!({"spec": stored["spec"], "status": stored["status"]})) == kept,
                "{}",
                fresh
            );
            world.delete(&fresh);
        }
    }
}
