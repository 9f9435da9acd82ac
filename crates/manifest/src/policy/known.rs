//! The annotations under `rondo.dev/`. An unknown one is refused, since it may be a mistyped protection.

use rondo_api::keys::{self, RONDO_PREFIX};
use rondo_objects::json::members;
use rondo_objects::words::closest;
use serde_json::Value;

use super::malformed::{Malformed, ValueError};
use crate::stub::CARRIED;

/// The annotations that people write.
const WRITTEN: [&str; 19] = [
    keys::ADOPT,
    keys::APPROVE,
    keys::APPROVE_DELETION,
    keys::APPROVE_PRUNE,
    keys::APPROVE_RELEASE,
    keys::AWAIT,
    keys::DEV_FAIL,
    keys::DRIFT,
    keys::HEALTH,
    keys::IMPORTED_REVISION,
    keys::LIFECYCLE,
    keys::ON_IMMUTABLE,
    keys::OWNER_REFERENCE,
    keys::PAUSE,
    keys::PRUNE,
    keys::PRUNE_LIMIT,
    keys::RESUME,
    keys::ROTATE,
    keys::SKIP_HOOKS,
];

/// The annotations that Rondo or its commands set. A function may copy them from an input.
const SET_BY_RONDO: [&str; 25] = [
    CARRIED,
    keys::CHART_VERSION,
    keys::CLIENT_SIDE,
    keys::DEFINED_AT,
    keys::DEFINED_BY,
    keys::FROM_API,
    keys::HASH,
    keys::HOME,
    keys::HOOK_DIGEST,
    keys::HOOK_RUN,
    keys::INSTANCE_OF,
    keys::KEEP,
    keys::OWNER,
    keys::PINNED,
    keys::PRUNED,
    keys::REACH,
    keys::RELEASE_REVISION,
    keys::RELEASED_BY,
    keys::RIGHTS,
    keys::ROLLOUT_RECORD,
    keys::ROTATED,
    keys::SEEN_VERSION,
    keys::SET,
    keys::STABLE,
    keys::UNDO,
];

/// Fails at the first annotation of an object that has Rondo's prefix and is not Rondo's.
pub fn check_keys(object: &Value) -> Result<(), Malformed> {
    for (key, value) in members(&object["metadata"]["annotations"]) {
        let Some(name) = key.strip_prefix(RONDO_PREFIX) else { continue };
        if WRITTEN.contains(&key.as_str()) || SET_BY_RONDO.contains(&key.as_str()) {
            continue;
        }
        let names = WRITTEN.iter().filter_map(|known| known.strip_prefix(RONDO_PREFIX));
        let problem = match closest(name, names) {
            Some(meant) => ValueError::MistypedKey(format!("{RONDO_PREFIX}{meant}")),
            None => ValueError::UnknownKey,
        };
        return Err(Malformed::new(key, value.as_str().unwrap_or_default(), problem));
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn an_unknown_key_is_refused_with_the_nearest_one() {
        let checked =
            |key: &str| check_keys(&json!({"metadata": {"annotations": {key: "x"}}})).map_err(|e| e.to_string());
        for (typo, meant) in [("on-immutible", keys::ON_IMMUTABLE), ("prun", keys::PRUNE), ("Adopt", keys::ADOPT)] {
            assert!(checked(&format!("rondo.dev/{typo}")).unwrap_err().ends_with(&format!("did you mean {meant}?")));
        }
        assert!(checked("rondo.dev/xyz").unwrap_err().ends_with("no such annotation"));
        for fine in [keys::PRUNE, keys::HASH, "claim.rondo.dev/abc", "example.com/prun"] {
            assert_eq!(checked(fine), Ok(()));
        }
    }
}
