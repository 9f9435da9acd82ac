//! Rondo's CRDs accept and store whatever Eno's do.
//!
//! `fixtures/eno-schema.jsonl` records the facts of Eno's CRDs, so the comparison needs none of Eno's files. The ignored
//! test checks that record against the real ones, and rewrites it if `RONDO_UPDATE` is set.

use std::collections::BTreeMap;

use crate::support::*;

const RECORD: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/system/fixtures/eno-schema.jsonl");

/// The keywords by which a schema refuses a value. Rondo may leave one out, but not add or change one.
const BOUNDS: [&str; 9] =
    ["enum", "pattern", "minimum", "maximum", "minLength", "maxLength", "minItems", "maxItems", "maxProperties"];

/// The schema of every field of a CRD, by its path, such as `Composition.spec.bindings[].key`.
fn fields(crd: &Value) -> BTreeMap<String, &Value> {
    let kind = crd["spec"]["names"]["kind"].as_str().unwrap();
    let mut open = vec![(kind.to_owned(), &crd["spec"]["versions"][0]["schema"]["openAPIV3Schema"])];
    let mut found = BTreeMap::new();
    while let Some((path, schema)) = open.pop() {
        for (name, field) in schema["properties"].as_object().into_iter().flatten() {
            open.push((format!("{path}.{name}"), field));
        }
        for key in ["items", "additionalProperties"] {
            if schema[key].is_object() {
                open.push((format!("{path}[]"), &schema[key]));
            }
        }
        found.insert(path, schema);
    }
    found
}

/// The items of an array, or none if the value is absent.
fn list(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

/// How a CRD is addressed and listed.
fn outline(crd: &Value) -> Value {
    let version = &crd["spec"]["versions"][0];
    json!({
        "crd": crd["metadata"]["name"],
        "names": crd["spec"]["names"],
        "scope": crd["spec"]["scope"],
        "version": version["name"],
        "subresources": version["subresources"],
        "columns": Value::from_iter(list(&version["additionalPrinterColumns"]).iter().map(|one| one["name"].clone())),
    })
}

/// The lines of the record for one CRD: its outline, and then what each field accepts.
fn facts(crd: &Value) -> Vec<Value> {
    let mut lines = vec![outline(crd)];
    for (path, schema) in fields(crd) {
        let mut line = json!({"field": path});
        for key in ["type", "x-kubernetes-int-or-string", "default", "required"].iter().chain(&BOUNDS) {
            if !schema[key].is_null() {
                line[key] = schema[key].clone();
            }
        }
        if let Some(rules) = schema["x-kubernetes-validations"].as_array() {
            line["rules"] = rules.len().into();
        }
        lines.push(line);
    }
    lines
}

/// The lines of the record.
fn recorded() -> Vec<Value> {
    let text = std::fs::read_to_string(RECORD).unwrap();
    text.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
}

#[test]
fn each_of_enos_crds_has_the_same_names_and_keeps_its_columns() {
    let ours = Vec::from_iter(rondo_api::crds().iter().map(outline));
    let enos = Vec::from_iter(recorded().into_iter().filter(|line| line["crd"].is_string()));

    assert_eq!(enos.len(), 4);
    for eno in enos {
        let mut own = ours.iter().find(|own| own["crd"] == eno["crd"]).unwrap().clone();
        own["columns"].as_array_mut().unwrap().retain(|column| list(&eno["columns"]).contains(column));
        assert_eq!(own, eno);
    }
}

#[test]
fn each_of_enos_fields_accepts_all_that_it_does_under_eno() {
    let crds = rondo_api::crds();
    let ours = BTreeMap::from_iter(crds.iter().flat_map(fields));
    let recorded = recorded();
    let enos = BTreeMap::from_iter(recorded.iter().filter_map(|line| Some((line["field"].as_str()?, line))));
    assert!(enos.len() > 300);

    for (&path, eno) in &enos {
        let own = ours.get(path).unwrap_or_else(|| panic!("{path} is missing"));
        for key in ["type", "x-kubernetes-int-or-string"] {
            assert_eq!(own[key], eno[key], "{key} of {path}");
        }
        // Rondo gives a new object an empty status, so that tools do not take it for ready.
        if !path.ends_with(".status") {
            assert_eq!(own["default"], eno["default"], "the default of {path}");
        }
        for key in BOUNDS {
            assert!(own[key].is_null() || own[key] == eno[key], "{key} of {path}");
        }
        for name in list(&own["required"]) {
            assert!(list(&eno["required"]).contains(name), "{path} requires {name}");
        }

        // A rule of Rondo's own must concern a field that Eno lacks.
        let mut added_fields = Vec::from_iter(own["properties"].as_object().into_iter().flat_map(|all| all.keys()));
        added_fields.retain(|name| !enos.contains_key(&*format!("{path}.{name}")));
        let concerns_added_field = |rule: &Value| {
            let rule = rule["rule"].as_str().unwrap();
            added_fields.iter().any(|name| rule.contains(&format!("has(self.{name})")))
        };
        let other_rules = list(&own["x-kubernetes-validations"]).iter().filter(|rule| !concerns_added_field(rule));
        assert_eq!(other_rules.count() as u64, eno["rules"].as_u64().unwrap_or(0), "the rules of {path}");
    }
}

#[test]
#[ignore = "it needs RONDO_SAMPLES"]
fn the_record_is_true_to_enos_files() {
    let mut lines = Vec::new();
    for plural in ["compositions", "resourceslices", "symphonies", "synthesizers"] {
        lines.extend(facts(&parse(&sample(&format!("eno-crds/eno.azure.io_{plural}.yaml")))[0]));
    }
    if std::env::var_os("RONDO_UPDATE").is_some() {
        std::fs::write(RECORD, String::from_iter(lines.iter().map(|line| format!("{line}\n")))).unwrap();
    }
    assert_eq!(recorded(), lines);
}
