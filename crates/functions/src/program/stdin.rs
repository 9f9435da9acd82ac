//! The ResourceList that a program reads.

use serde_json::{Map, Value, json};

use crate::Input;

const INPUT_KEY: &str = "eno.azure.io/input-key";

/// The inputs as a ResourceList, on one line of JSON.
pub(super) fn encode(inputs: Vec<Input>, optional_refs: Vec<String>) -> String {
    let mut list = json!({
        "apiVersion": "config.kubernetes.io/v1",
        "kind": "ResourceList",
        "functionConfig": {"apiVersion": "v1", "kind": "ConfigMap", "optionalRefs": optional_refs},
    });
    list["items"] = inputs.into_iter().map(annotated).collect();
    format!("{list}\n")
}

/// An input's object, with its key in an annotation.
fn annotated(Input { key, mut object }: Input) -> Value {
    let mut place = &mut object;
    for field in ["metadata", "annotations", INPUT_KEY] {
        if !place.is_object() {
            *place = Map::new().into();
        }
        place = &mut place[field];
    }
    *place = key.into();
    object
}
