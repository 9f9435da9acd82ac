//! Checks an object against the schema of its CRD, as the API server would for `kubectl apply`.

use boon::{Compiler, ErrorKind, InstanceToken, SchemaIndex, Schemas, Type, ValidationError};
use rondo_objects::expr::{Expr, Scope};
use rondo_objects::identity::text;
use rondo_objects::words::{advice, closest};
use serde_json::{Value, json};

use super::{defaults, outline};

/// What is wrong with an object.
#[derive(Clone, Debug, PartialEq)]
pub struct Flaw {
    /// The JSON pointer of the field.
    pub pointer: String,
    /// The field's name, and the problem.
    pub message: String,
}

impl Flaw {
    /// A flaw of the field at a pointer.
    pub fn at(pointer: &str, problem: impl std::fmt::Display) -> Self {
        let name = pointer.trim_start_matches('/').replace('/', ".").replace("~1", "/").replace("~0", "~");
        Self { pointer: pointer.into(), message: format!("{name} {problem}") }
    }
}

/// The pointer of a field within another.
pub fn below(pointer: &str, key: &str) -> String {
    format!("{pointer}/{}", key.replace('~', "~0").replace('/', "~1"))
}

/// A schema, ready for use.
pub struct Validator {
    schema: Value,
    compiled: (Schemas, SchemaIndex),
}

impl Validator {
    /// For the values of any schema in a CRD's notation.
    pub fn new(schema: Value) -> Result<Self, String> {
        let (mut compiler, mut compiled, url) = (Compiler::new(), Schemas::new(), "urn:rondo:schema");
        let complaint = |error| format!("{error:#}").replace(url, "").split_whitespace().collect::<Vec<_>>().join(" ");
        // A reference must not lead to a file.
        compiler.use_loader(Box::new(boon::SchemeUrlLoader::new()));
        compiler.add_resource(url, json_schema(schema.clone())).map_err(complaint)?;
        let index = compiler.compile(url, &mut compiled).map_err(complaint)?;
        Ok(Self { schema, compiled: (compiled, index) })
    }

    /// The first thing that is wrong with a value, once it has its defaults.
    pub fn check(&self, value: &Value) -> Result<(), Flaw> {
        let (mut value, root) = (value.clone(), Field::root(&self.schema));
        defaults::fill(&mut value, &self.schema);
        self.compiled.0.validate(&value, self.compiled.1).map_err(|error| root.explain(&error))?;
        root.check_rules(&value)
    }
}

/// The schema of a CRD's objects as people write them. The server knows metadata by itself, and ignores a status.
pub fn schema_of(crd: &Value) -> Value {
    let mut versions = crd["spec"]["versions"].as_array().into_iter().flatten();
    let mut schema =
        versions.find(|one| one["storage"] == true).map_or(Value::Null, |one| one["schema"]["openAPIV3Schema"].clone());
    let texts = json!({"type": "object", "additionalProperties": {"type": "string"}});
    let metadata = json!({"type": "object", "properties": {
        "name": {}, "namespace": {}, "labels": texts, "annotations": texts, "finalizers": {}, "ownerReferences": {},
        "generateName": {}, "uid": {}, "resourceVersion": {}, "generation": {}, "creationTimestamp": {},
        "deletionTimestamp": {}, "deletionGracePeriodSeconds": {}, "managedFields": {}, "selfLink": {},
    }});
    if let Some(properties) = schema.get_mut("properties").and_then(Value::as_object_mut) {
        properties.extend([("metadata".into(), metadata), ("status".into(), json!({}))]);
    }
    schema
}

/// The same rules in JSON Schema. It refuses unknown fields, and requires none that has a default.
pub fn json_schema(mut schema: Value) -> Value {
    let Some(rules) = schema.as_object_mut() else { return schema };
    let mut take = |key: &str| rules.remove(key).is_some_and(|value| value == true);
    let (is_open, nullable) =
        (take("x-kubernetes-preserve-unknown-fields") | take("x-kubernetes-embedded-resource"), take("nullable"));
    take("$ref");
    take("$schema");
    for (flag, bound) in [("exclusiveMinimum", "minimum"), ("exclusiveMaximum", "maximum")] {
        let bound = rules.remove(flag).filter(|flag| *flag == true).and_then(|_| rules.remove(bound));
        rules.extend(bound.map(|bound| (flag.into(), bound)));
    }
    for (key, nested) in rules.iter_mut() {
        match (key.as_str(), nested) {
            ("properties", Value::Object(all)) => all.values_mut().for_each(|one| *one = json_schema(one.take())),
            ("items" | "additionalProperties", one) => *one = json_schema(one.take()),
            ("type", name) if nullable => *name = json!([name, "null"]),
            _ => {}
        }
    }
    let is_closed = schema["properties"].is_object() || schema["type"] == "object";
    if is_closed && !is_open && schema.get("additionalProperties").is_none() {
        schema["additionalProperties"] = false.into();
    }
    if schema["x-kubernetes-list-type"] == "set" {
        schema["uniqueItems"] = true.into();
    }
    if let Some(required) = schema["required"].as_array() {
        let lacks_a_default =
            |name: &&Value| schema["properties"][name.as_str().unwrap_or_default()].get("default").is_none();
        schema["required"] = required.iter().filter(lacks_a_default).cloned().collect();
    }
    schema
}

/// A place in an object.
struct Field<'a> {
    root: &'a Value,
    schema: &'a Value,
    pointer: String,
    /// As in `spec.refs[0].key`.
    name: String,
}

impl<'a> Field<'a> {
    fn root(schema: &'a Value) -> Self {
        Self { root: schema, schema, pointer: String::new(), name: String::new() }
    }

    fn child(&self, key: &str) -> Self {
        let (name, schema) = match self.schema["type"] == "array" {
            true => (format!("{}[{key}]", self.name), &self.schema["items"]),
            false => {
                (format!("{}.{key}", self.name).trim_start_matches('.').into(), outline::of_field(self.schema, key))
            }
        };
        Self { root: self.root, schema, pointer: below(&self.pointer, key), name }
    }

    fn flaw(&self, problem: &str) -> Flaw {
        Flaw { pointer: self.pointer.clone(), message: format!("{} {problem}", self.name).trim_start().into() }
    }

    /// Words the first of the validator's complaints. A misspelt field comes first, since it explains a missing one.
    fn explain(&self, error: &ValidationError) -> Flaw {
        if let Some(cause) = error.causes.iter().min_by_key(|cause| matches!(cause.kind, ErrorKind::Required { .. })) {
            return self.explain(cause);
        }
        let field = error.instance_location.tokens.iter().fold(Self::root(self.root), |field, token| match token {
            InstanceToken::Prop(key) => field.child(key),
            InstanceToken::Item(index) => field.child(&index.to_string()),
        });
        match &error.kind {
            ErrorKind::AdditionalProperties { got } if let Some(key) = got.first() => field.unknown(key),
            ErrorKind::Required { want } if let Some(key) = want.first() => field.child(key).flaw("is missing"),
            ErrorKind::Enum { want } => field.flaw(&format!(
                "is not one of {}",
                Vec::from_iter(want.iter().map(|one| one.as_str().map_or(one.to_string(), String::from))).join(", ")
            )),
            ErrorKind::Type { got, want } => field.flaw(match (want.iter().find(|one| *one != Type::Null), got) {
                (Some(Type::String), Type::Boolean | Type::Number) => "is not a string; quote it",
                (Some(Type::String), _) => "is not a string",
                (Some(Type::Object), _) => "is not a map",
                (Some(Type::Array), _) => "is not a list",
                (Some(Type::Boolean), _) => "is not true or false",
                (Some(Type::Number), _) => "is not a number",
                _ => "is not a whole number",
            }),
            other => field.flaw(&format!("is invalid: {other}")),
        }
    }

    /// A rule that compares with the stored object does not parse, and is left to the server.
    fn check_rules(&self, value: &Value) -> Result<(), Flaw> {
        match value {
            Value::Array(items) => {
                items.iter().enumerate().try_for_each(|(at, item)| self.child(&at.to_string()).check_rules(item))?
            }
            Value::Object(fields) => fields.iter().try_for_each(|(key, field)| self.child(key).check_rules(field))?,
            _ => {}
        }
        if let Some((keys, items)) = self.schema["x-kubernetes-list-map-keys"].as_array().zip(value.as_array()) {
            let key = |item: &Value| Value::from_iter(keys.iter().map(|key| item[key.as_str().unwrap_or("")].clone()));
            let mut seen = std::collections::HashSet::new();
            if let Some(at) = items.iter().position(|item| !seen.insert(key(item).to_string())) {
                return Err(self.child(&at.to_string()).flaw("has the key of an earlier item"));
            }
        }
        let scope = Scope { object: value, composition: &Value::Null, path_managed: None };
        let broken = |rule: &&Value| {
            Expr::parse(text(rule, "/rule")).and_then(|rule| rule.eval(&scope)).is_ok_and(|holds| holds == false)
        };
        let broken = self.schema["x-kubernetes-validations"].as_array().into_iter().flatten().find(broken);
        broken.map_or(Ok(()), |rule| match text(rule, "/message") {
            "" => Err(self.flaw(&format!("breaks the rule {}", text(rule, "/rule")))),
            message => Err(self.flaw(&format!("is invalid: {message}"))),
        })
    }

    fn unknown(&self, key: &str) -> Flaw {
        let known = self.schema["properties"].as_object().into_iter().flat_map(|known| known.keys());
        let similar = closest(key, known.clone().map(String::as_str));
        let advice = match self.elsewhere(key).filter(|_| similar.is_none()) {
            Some(place) => format!("; did you mean {place}?"),
            None if known.clone().next().is_none() => "; there are no fields here".into(),
            None => advice(key, known.map(String::as_str), "the fields here are"),
        };
        self.child(key).flaw(&format!("is an unknown field{advice}"))
    }

    /// The place that has a field of this name, for one that is indented wrongly.
    fn elsewhere(&self, key: &str) -> Option<String> {
        let below = |field: &Self| {
            let mut children = field.schema["properties"].as_object()?.iter();
            let (name, _) = children.find(|(_, child)| child["properties"].get(key).is_some())?;
            Some(field.child(name).child(key).name)
        };
        below(self).or_else(|| below(&Self::root(self.root)))
    }
}
