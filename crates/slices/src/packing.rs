//! Stores the entries of a slice as one compressed value, and their states as another.
//!
//! The API server decodes a slice at every step, and many entries cost it more than many bytes do. So the slices of a
//! large output are packed just before they are written, and unpacked as soon as they are read. All other code sees
//! entries and states as in any other slice.

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use rondo_api::{Encoded, Manifest, ResourceSlice, ResourceState, SliceStatus};
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::codec::{self, Unreadable};
use crate::format;

/// The [`Encoded::version`] of the one entry that holds all others.
///
/// The packed value is an entry so that an older reader fails on it, and does not take the slice for an empty one.
const ENCODING: i64 = 2;
/// The most bytes that either value unpacks to, which is what the server would accept unpacked.
const MAX_UNPACKED: usize = 3 << 20;

/// A new slice as it is to be stored. A slice of another format than [`format::PACKED`] is returned as it is.
pub fn pack(mut slice: ResourceSlice) -> Result<ResourceSlice, Unreadable> {
    if slice.spec.format != format::PACKED {
        return Ok(slice);
    }
    // The id of the sealing key stays in view, for whoever checks that an old key is no longer used.
    let key_id = slice.spec.resources.iter().find_map(codec::sealing_key).unwrap_or_default().into();
    let encoded = Encoded { version: ENCODING, key_id, data: encode(&slice.spec.resources)?, ..Default::default() };
    slice.spec.resources = vec![Manifest { encoded: Some(encoded), ..Default::default() }];
    Ok(slice)
}

/// The status that stores these states in a slice.
pub fn status(slice: &ResourceSlice, states: Vec<ResourceState>) -> Result<SliceStatus, Unreadable> {
    if slice.spec.format == format::PACKED {
        Ok(SliceStatus { packed: encode(&states)?, ..Default::default() })
    } else {
        Ok(SliceStatus { resources: states, ..Default::default() })
    }
}

/// A stored slice with its entries and states unpacked.
pub fn unpack(mut slice: ResourceSlice) -> ResourceSlice {
    if slice.spec.format != format::PACKED {
        return slice;
    }

    let encoded = slice.spec.resources.first().and_then(|entry| entry.encoded.as_ref());
    slice.spec.resources = match encoded.and_then(|encoded| decode(&encoded.data)) {
        Some(entries) => entries,
        // An entry that names no object makes a damaged slice count as lost, and not as empty.
        None => vec![Manifest::default()],
    };
    if let Some(states) = decode(&std::mem::take(&mut slice.status.packed)) {
        slice.status.resources = states;
    }
    slice
}

pub(crate) fn encode(value: &impl Serialize) -> Result<String, Unreadable> {
    let json = serde_json::to_vec(value).map_err(codec::damaged)?;
    Ok(BASE64_STANDARD.encode(codec::pack(&json)?))
}

pub(crate) fn decode<T: DeserializeOwned>(text: &str) -> Option<Vec<T>> {
    let compressed = BASE64_STANDARD.decode(text).ok()?;
    let mut allowance = MAX_UNPACKED;
    let json = codec::unpack(&compressed, &mut allowance).ok()?;
    serde_json::from_slice(&json).ok()
}

#[cfg(test)]
mod tests {
    use rondo_objects::identity::job;
    use serde_json::json;

    use super::*;
    use crate::fixtures::{Toy, composition, contents};
    use crate::slicing::{Layout, Sliced, slice};
    use crate::stored::{self, UnreadableEntry};

    fn sliced(objects: usize, current: &[ResourceSlice], layout: Layout) -> Sliced {
        let object = |index| json!({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": format!("p{index}")}});
        slice(&composition(), "1", contents((0..objects).map(object).collect()), current, &Toy("k"), layout).unwrap()
    }

    #[test]
    fn only_a_large_output_is_packed_and_it_comes_back_whole() {
        let small = sliced(400, &[], Layout::Compact).created.remove(0);
        assert_eq!(small.spec.format, format::PLAIN);
        assert_eq!(pack(small.clone()).unwrap(), small);

        let mut large = sliced(401, &[], Layout::Compact).created.remove(0);
        let states = vec![ResourceState { waiting: "for it".into(), ..Default::default() }; 400];
        let stored = ResourceSlice { status: status(&large, states.clone()).unwrap(), ..pack(large.clone()).unwrap() };
        assert_eq!((stored.spec.resources.len(), stored.status.resources.len()), (1, 0));
        assert_eq!(stored.spec.resources[0].encoded.as_ref().unwrap().key_id, "k");
        large.status = SliceStatus { resources: states, ..Default::default() };
        assert_eq!(unpack(pack(large.clone()).unwrap()), large);
        assert_eq!(unpack(stored), large);
    }

    #[test]
    fn the_plain_layout_replaces_packed_slices_and_the_packed_one_keeps_plain_ones() {
        let formats = |sliced: &Sliced| Vec::from_iter(sliced.created.iter().map(|slice| slice.spec.format));
        let packed = sliced(800, &[], Layout::Compact);
        assert_eq!(formats(&packed), [format::PACKED; 2]);
        assert!(sliced(800, &packed.created, Layout::Compact).created.is_empty());
        let plain = sliced(800, &packed.created, Layout::Plain);
        assert_eq!(formats(&plain), [format::PLAIN; 2]);
        assert_eq!(plain.names.len(), 2);
        assert!(sliced(800, &plain.created, Layout::Compact).created.is_empty());
    }

    #[test]
    fn a_damaged_slice_is_never_taken_for_an_empty_one() {
        let bomb = BASE64_STANDARD.encode(codec::pack(&[b" ".repeat(MAX_UNPACKED), b"[]".into()].concat()).unwrap());
        let stored = pack(sliced(401, &[], Layout::Compact).created.remove(0)).unwrap();
        for data in [None, Some("?".into()), Some(encode(&7).unwrap()), Some(bomb)] {
            let mut damaged = stored.clone();
            let encoded = data.map(|data| Encoded { data, ..Default::default() });
            damaged.spec.resources =
                Vec::from_iter(encoded.map(|one| Manifest { encoded: Some(one), ..Default::default() }));
            let contents = stored::read(&[unpack(damaged)], &Toy("k"), &job(&composition(), ""));
            assert!(
                matches!(contents.unreadable[..], [UnreadableEntry { cause: Unreadable::Damaged(_), .. }]),
                "{contents:?}"
            );
        }
    }
}
