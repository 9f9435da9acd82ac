//! The slices of a large output are stored as one compressed value, and their states as another.
//!
//! The API server decodes a slice at every step, which costs it more for many entries than for many bytes. Only what
//! travels is packed: all that decides sees entries and states as in any other slice.

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use rondo_api::{Encoded, Manifest, ResourceSlice, ResourceState, SliceSpec, SliceStatus};
use serde::Serialize;
use serde::de::DeserializeOwned;

use super::codec::{self, Unreadable};

/// The `spec.format` of a packed slice.
pub const FORMAT: i64 = 3;
/// The version of the one entry that holds the others. It is there so that no earlier reader sees an empty slice.
const ENCODING: i64 = 2;
/// The most that either value unpacks to, which is what the server would take unpacked.
const MAX_UNPACKED: usize = 3 << 20;

/// A new slice as it is stored.
pub fn pack(slice: ResourceSlice) -> Result<ResourceSlice, Unreadable> {
    if slice.spec.format != FORMAT {
        return Ok(slice);
    }
    // The key of its sealed entries stays in view, for whoever checks that an old one is no longer used.
    let mut keys = slice.spec.resources.iter().filter_map(|entry| Some(&entry.encoded.as_ref()?.key_id));
    let key_id = keys.find(|key| !key.is_empty()).cloned().unwrap_or_default();
    let encoded = Encoded { version: ENCODING, key_id, data: encode(&slice.spec.resources)?, ..Default::default() };
    let resources = vec![Manifest { encoded: Some(encoded), ..Default::default() }];
    Ok(ResourceSlice { spec: SliceSpec { resources, ..slice.spec }, ..slice })
}

/// The status that stores a slice's states.
pub fn status(slice: &ResourceSlice, states: Vec<ResourceState>) -> Result<SliceStatus, Unreadable> {
    Ok(match slice.spec.format {
        FORMAT => SliceStatus { packed: encode(&states)?, ..Default::default() },
        _ => SliceStatus { resources: states, ..Default::default() },
    })
}

/// A stored slice with its entries and states. A damaged one has an entry that names no object, and so counts as lost.
pub fn unpack(mut slice: ResourceSlice) -> ResourceSlice {
    if slice.spec.format == FORMAT {
        let encoded = slice.spec.resources.first().and_then(|entry| entry.encoded.as_ref());
        slice.spec.resources = encoded.and_then(|one| decode(&one.data)).unwrap_or_else(|| vec![Manifest::default()]);
        slice.status.resources = decode(&std::mem::take(&mut slice.status.packed)).unwrap_or(slice.status.resources);
    }
    slice
}

fn encode(value: &impl Serialize) -> Result<String, Unreadable> {
    Ok(BASE64_STANDARD.encode(codec::pack(&serde_json::to_vec(value).map_err(codec::damaged)?)?))
}

fn decode<T: DeserializeOwned>(text: &str) -> Option<Vec<T>> {
    let (packed, mut allowance) = (BASE64_STANDARD.decode(text).ok()?, MAX_UNPACKED);
    serde_json::from_slice(&codec::unpack(&packed, &mut allowance).ok()?).ok()
}

#[cfg(test)]
mod tests {
    use rondo_objects::identity::job;
    use serde_json::json;

    use super::*;
    use crate::fixtures::{Toy, composition, contents};
    use crate::slicing::{Layout, Sliced, slice};
    use crate::stored;

    fn sliced(objects: usize, current: &[ResourceSlice], layout: Layout) -> Sliced {
        let object = |index| json!({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": format!("p{index}")}});
        slice(&composition(), "1", contents((0..objects).map(object).collect()), current, &Toy("k"), layout).unwrap()
    }

    #[test]
    fn only_a_large_output_is_packed_and_it_comes_back_whole() {
        let small = sliced(400, &[], Layout::Packed).created.remove(0);
        assert_eq!((small.spec.format, pack(small.clone()).unwrap()), (1, small));

        let mut large = sliced(401, &[], Layout::Packed).created.remove(0);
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
        let packed = sliced(800, &[], Layout::Packed);
        assert_eq!(formats(&packed), [FORMAT; 2]);
        assert!(sliced(800, &packed.created, Layout::Packed).created.is_empty());
        let plain = sliced(800, &packed.created, Layout::Plain);
        assert_eq!((formats(&plain), plain.names.len()), (vec![1; 2], 2));
        assert!(sliced(800, &plain.created, Layout::Packed).created.is_empty());
    }

    #[test]
    fn a_damaged_slice_is_never_taken_for_an_empty_one() {
        let bomb = BASE64_STANDARD.encode(codec::pack(&[b" ".repeat(MAX_UNPACKED), b"[]".into()].concat()).unwrap());
        let stored = pack(sliced(401, &[], Layout::Packed).created.remove(0)).unwrap();
        for data in [None, Some("?".into()), Some(encode(&7).unwrap()), Some(bomb)] {
            let mut damaged = stored.clone();
            let encoded = data.map(|data| Encoded { data, ..Default::default() });
            damaged.spec.resources =
                Vec::from_iter(encoded.map(|one| Manifest { encoded: Some(one), ..Default::default() }));
            let contents = stored::read(&[unpack(damaged)], &Toy("k"), &job(&composition(), ""));
            assert!(matches!(contents.unreadable[..], [(_, Unreadable::Damaged(_))]), "{contents:?}");
        }
    }
}
