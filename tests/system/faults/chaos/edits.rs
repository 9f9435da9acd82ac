//! What the users of a cluster do while the faults go on.

use rondo_api::{Composition, Decision};
use rondo_cluster::{Path, Source, Verb};
use rondo_inspect::approval::Held;

use crate::faults::{Dice, tenants};
use crate::support::*;

/// So many tenants share an object. It is named after the first, which is never deleted.
const GROUP: usize = 5;
/// The first few tenants get half of the edits, so that old work meets new.
const BUSY: usize = 10;
const SYNTHESIZERS: usize = 10;
/// The parts of [`tenants::objects`] that edits add and remove: the gate and the claim twice as often as the rest.
const PARTS: [char; 10] = ['a', 'b', 'c', 'c', 'h', 'j', 'r', 's', 'g', 'g'];

/// What one user does to one tenant.
enum Edit {
    /// Adds a part to the input, or removes it.
    TogglePart,
    DeleteComposition,
    ChangeSpec,
    TamperWithObject,
    DeleteObject,
    CopyMarks,
    RequestSynthesis,
    ChangeSynthesizer,
}

impl Edit {
    /// The edit for a number below 100.
    fn pick(percentile: usize, tenant: usize) -> Self {
        let is_first_of_group = tenant.is_multiple_of(GROUP);
        match percentile {
            0..65 => Self::TogglePart,
            65..73 if !is_first_of_group => Self::DeleteComposition,
            65..79 => Self::ChangeSpec,
            79..85 => Self::TamperWithObject,
            85..90 => Self::DeleteObject,
            90..95 => Self::CopyMarks,
            95..99 => Self::RequestSynthesis,
            _ => Self::ChangeSynthesizer,
        }
    }
}

/// The users of the tenants, whose edits a seed decides.
pub struct Editor<'a> {
    kube: &'a Kube,
    bus: async_nats::Client,
    dice: Dice,
    /// The parts that each tenant wants.
    parts: Vec<String>,
    /// Data that is too large for one message on the bus. A few tenants have it in their output.
    bulk: String,
    pub edits: usize,
}

fn name(tenant: usize) -> String {
    format!("c{tenant:03}")
}

impl<'a> Editor<'a> {
    /// Creates the tenants.
    pub fn new(kube: &'a Kube, bus: async_nats::Client, tenants: usize, seed: u32) -> Self {
        let dice = Dice::new(seed, "edits");
        let parts = (0..tenants).map(|tenant| ["ahs", "chr", "hjs"][tenant % 3].into()).collect();
        let editor = Self { kube, bus, dice, parts, bulk: base64(noise(40_000)), edits: 0 };
        for tenant in 0..tenants {
            if tenant < SYNTHESIZERS {
                kube.apply(&tenants::synthesizer(&editor.synthesizer(tenant), 0));
            }
            kube.apply(&kv(&format!("{}.theirs", name(tenant)), "theirs"));
            editor.write_input(tenant);
            kube.apply(&editor.composition(tenant));
        }
        super::rollouts::create(kube);
        editor
    }

    fn synthesizer(&self, tenant: usize) -> String {
        format!("{}-{}", self.kube.namespace, tenant % SYNTHESIZERS)
    }

    fn composition(&self, tenant: usize) -> Value {
        tenants::composition(&name(tenant), &self.synthesizer(tenant))
    }

    fn write_input(&self, tenant: usize) {
        let mut objects = tenants::objects(&name(tenant), self.edits, &self.parts[tenant]);
        objects.push(kv(&format!("{}.shared", name(tenant - tenant % GROUP)), "shared"));
        if tenant % 50 == 2 {
            objects.push(kv(&format!("{}.bulk", name(tenant)), &self.bulk));
        }
        self.kube.apply(&tenants::input(&name(tenant), &objects));
    }

    /// Patches an object, unless it is gone.
    fn patch(&self, object: &Value, body: Value) {
        if let Err(error) = self.kube.write(Verb::Merge, self.kube.path(object), "meddler", &body) {
            assert_eq!(error.code(), 404, "{error}");
        }
    }

    /// Deletes an object, unless it is gone.
    fn delete(&self, object: &Value) {
        if let Err(error) = self.kube.try_delete(object) {
            assert_eq!(error.code(), 404, "{error}");
        }
    }

    /// Copies an object's labels and annotations to another object, as some controllers do.
    fn copy_marks(&self, original: &Value, name: &str) {
        if let Some(live) = self.kube.get(original) {
            let marks = json!({"labels": live["metadata"]["labels"], "annotations": live["metadata"]["annotations"]});
            self.kube.apply(&kv(name, "copy").with(json!({"metadata": marks})));
        }
    }

    /// Makes one random edit.
    pub fn edit(&mut self) {
        self.edits += 1;
        super::rollouts::edit(self.kube, self.edits);
        let among = if self.dice.one_in(2) { BUSY } else { self.parts.len() };
        let tenant = self.dice.below(among);
        let composition = self.composition(tenant);
        let name = name(tenant);
        let main = kv(&format!("{name}.main"), "");
        let victim = if self.dice.one_in(3) { kv(&format!("{name}.held"), "") } else { main.clone() };
        let edit = Edit::pick(self.dice.below(100), tenant);
        let part = PARTS[self.dice.below(PARTS.len())];

        match edit {
            Edit::TogglePart => {
                let parts = &mut self.parts[tenant];
                *parts = if parts.contains(part) { parts.replace(part, "") } else { format!("{parts}{part}") };
                self.write_input(tenant);
            }
            Edit::DeleteComposition => return self.delete(&composition),
            Edit::ChangeSpec => {
                let variables = json!([{"name": "EDIT", "value": self.edits.to_string()}]);
                self.patch(&composition, json!({"spec": {"synthesisEnv": variables}}));
            }
            Edit::TamperWithObject => self.patch(&victim, json!({"data": {"k": "tampered"}})),
            Edit::DeleteObject => self.delete(&victim),
            Edit::CopyMarks => self.copy_marks(&main, &format!("{name}.copy")),
            Edit::RequestSynthesis => {
                let subject = format!("{}.request.synthesize", self.kube.namespace);
                let request = json!({"namespace": self.kube.namespace, "name": self::name(tenant - tenant % GROUP)});
                block_on(self.bus.publish(subject, request.to_string().into())).unwrap();
            }
            Edit::ChangeSynthesizer => {
                self.kube.apply(&tenants::synthesizer(&self.synthesizer(tenant), self.edits));
            }
        }
        // A deleted Composition returns with its tenant's next edit, if it has gone by then.
        if !self.kube.exists(&composition) {
            self.kube.apply(&composition);
        }
    }
}

/// Approves the deletions that are held, as `rondo approve` does. What fails is done the next time.
pub fn approve_deletions(kube: &Kube) {
    let all = Path::all::<Composition>(&kube.namespace);
    let listed = block_on(kube.cluster.list(&Source { path: all.clone(), metadata_only: false }, |json| {
        serde_json::from_str::<Composition>(json).ok()
    }));
    let (compositions, _) = listed.unwrap_or_default();
    for composition in compositions {
        let metadata = &composition.metadata;
        if let Ok(write) = Held::of_composition(&composition).plan(Decision::Delete, metadata) {
            let patch = write.patch.with(json!({"metadata": {"resourceVersion": metadata.resource_version}}));
            let _ = kube.write(Verb::Merge, all.clone().named(metadata.name.as_ref().unwrap()), "approver", &patch);
        }
    }
}

/// Lets the claims go that are being deleted, as their controller would. What fails is done the next time.
pub fn release_claims(kube: &Kube) {
    let claims = Path::collection("v1", "persistentvolumeclaims", &kube.namespace);
    let terminating = |json: &str| serde_json::from_str(json).ok().filter(Value::terminating);
    let listed = block_on(kube.cluster.list(&Source { path: claims.clone(), metadata_only: true }, terminating));
    let (terminating_claims, _) = listed.unwrap_or_default();
    for claim in terminating_claims {
        let release = json!({"metadata": {"finalizers": null, "uid": claim.uid()}});
        let _ = kube.write(Verb::Merge, claims.clone().named(claim.name()), "protection", &release);
    }
}
