//! What the watches show of a Composition's inputs.

use rondo_api::{Composition, GROUP, InputRevision, Ref, Synthesizer};
use rondo_objects::identity::{Key, is_kind, version_number};
use rondo_objects::selector;
use rondo_status::inputs::{self, Lack};
use rondo_status::lifecycle;

use super::watches::{Health, Interests};
use super::{Scope, WatchId, Watcher};

/// What the watches show of a Composition's inputs.
#[derive(Default)]
pub(super) struct Inputs {
    pub found: Vec<InputRevision>,
    /// A sentence for each that is in the way.
    pub missing: Vec<String>,
    /// The keys of those whose version has gone back, as after a restore.
    pub rewound: Vec<String>,
}

/// The watch that shows an input.
fn scope(reference: &Ref, bound: &Key) -> Result<Scope, String> {
    Ok(match &reference.resource.selector {
        Some(selector) => Scope::Selected(bound.namespace.clone(), selector::spelled(selector)?),
        // Its metadata does not show whether its outputs have changed.
        None if is_kind(&inputs::kind(reference), GROUP, "Composition") => {
            Scope::Selected(String::new(), String::new())
        }
        None => Scope::All,
    })
}

impl Watcher {
    /// The inputs as the watches show them; `None` until all of those have listed.
    pub(super) fn inputs(
        &self,
        key: &Key,
        composition: &Composition,
        synthesizer: &Synthesizer,
        interests: &mut Interests,
    ) -> Option<Inputs> {
        let (Inputs { mut found, mut missing, mut rewound }, mut known) = (Inputs::default(), true);
        let read = |key: &str| lifecycle::newest(composition)?.input_revisions.iter().find(|input| input.key == key);
        for reference in &synthesizer.spec.refs {
            let lack = |lack: Lack| (!reference.optional).then(|| lack.explain(reference));
            let Some(bound) = inputs::bound(reference, composition) else {
                missing.extend(lack(Lack::Unbound));
                continue;
            };
            let scope = match scope(reference, &bound) {
                Ok(scope) => scope,
                Err(why) => {
                    missing.push(format!("the selector of input {:?} is invalid: {why}", reference.key));
                    continue;
                }
            };
            let watch = self.watches.find_shared(interests, WatchId::home(&inputs::kind(reference), scope), &bound);
            let confined = self.settings.confine_bindings && watch.health == Health::Live;
            let problem = match (watch.health, watch.sighting) {
                _ if confined && let Some(why) = inputs::trespass(reference, composition, &watch.key) => Some(why),
                (Health::Starting, _) => {
                    known = false;
                    None
                }
                (Health::Unserved, _) => lack(Lack::Unserved),
                // Not even an optional input is taken for absent because it cannot be seen.
                (Health::Denied(why) | Health::Failing(why), _) => {
                    Some(format!("input {:?} cannot be watched: {why}", reference.key))
                }
                // The last run has seen more than a watch that is broken.
                (Health::Live, _)
                    if watch.troubled
                        && (reference.optional || watch.list.is_some() && read(&reference.key).is_some()) =>
                {
                    found.extend(read(&reference.key).cloned());
                    None
                }
                (Health::Live, _) if let Some(list) = watch.list => {
                    found.push(inputs::revision(&reference.key, &list.to_string(), |_| None));
                    None
                }
                (Health::Live, None) => lack(Lack::Absent(watch.key)),
                (Health::Live, Some(seen)) => {
                    // A list that began after the status was seen cannot be behind what that says was read.
                    let older = |read: &InputRevision| {
                        version_number(&seen.revision.resource_version) < version_number(&read.resource_version)
                    };
                    if self.cache.seen.get(key).is_some_and(|seen| *seen < watch.listed)
                        && read(&reference.key).is_some_and(older)
                    {
                        rewound.push(reference.key.clone());
                    }
                    found.push(InputRevision { key: reference.key.clone(), ..seen.revision.clone() });
                    None
                }
            };
            missing.extend(problem);
        }
        known.then_some(Inputs { found, missing, rewound })
    }
}
