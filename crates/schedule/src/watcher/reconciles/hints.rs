//! Combines the hints that tell the applier which objects deserve a look.

use std::collections::BTreeSet;

use rondo_api::messages::Hints;

/// The most objects that one list of a message names.
pub const MAX_OBJECTS: usize = 1000;

/// New hints together with those of a failed reconcile, within the size of a message.
pub fn merge(new: Hints, unheeded: Hints) -> Hints {
    let changed: BTreeSet<_> = new.changed.into_iter().chain(unheeded.changed).collect();
    let due: BTreeSet<_> = new.due.into_iter().chain(unheeded.due).collect();
    let all = new.all || unheeded.all || changed.len() > MAX_OBJECTS;
    Hints {
        all,
        changed: if all { Vec::new() } else { changed.into_iter().collect() },
        due: due.into_iter().collect(),
        delayed: new.delayed.into_iter().take(MAX_OBJECTS).collect(),
        orphans: new.orphans.into_iter().take(MAX_OBJECTS).collect(),
        check: new.check,
        health: new.health.into_iter().chain(unheeded.health).collect::<BTreeSet<_>>().into_iter().collect(),
    }
}

#[cfg(test)]
mod tests {
    use rondo_api::messages::ObjectRef;

    use super::*;

    #[test]
    fn too_many_changed_objects_become_a_hint_to_look_at_all() {
        let changed = |numbers: std::ops::Range<usize>| Hints {
            changed: numbers.map(|number| ObjectRef { name: number.to_string(), ..Default::default() }).collect(),
            ..Default::default()
        };
        let just_fits = merge(changed(0..600), changed(400..1000));
        assert_eq!((just_fits.all, just_fits.changed.len()), (false, 1000));
        assert_eq!(merge(just_fits, changed(1000..1001)), Hints { all: true, ..Default::default() });
    }
}
