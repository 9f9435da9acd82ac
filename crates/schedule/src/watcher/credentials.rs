//! Follows the kubeconfig Secret through which a Composition's target is reached.

use rondo_api::Composition;
use rondo_objects::identity::{self, Key};
use rondo_objects::target::Target;

use super::context::Context;
use super::watch_id::{Access, Scope, WatchId};
use super::watches::{Interests, Purpose, WatchHealth};

/// How a Composition's target is reached; `None` until the watch of its Secret has started.
pub fn access(cx: &mut Context, key: &Key, composition: &Composition) -> Option<Access> {
    let target = Target::of(composition, cx.settings.has_remote);
    let Target::Secret(secret, _) = &target else { return Some((target, String::new())) };

    let watch = WatchId::home(&identity::kind("v1", "Secret"), Scope::Named(secret.clone()));
    let mut interests = Interests::default();
    let view = cx.watches.follow(&mut interests, &watch, secret);
    let has_started = view.health != WatchHealth::Starting;
    let version = view.version().cloned().unwrap_or_default();
    cx.subscribe(key, Purpose::Credentials, interests);

    has_started.then_some((target, version))
}
