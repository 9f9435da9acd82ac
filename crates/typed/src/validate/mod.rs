//! Checks an object against the schema of its CRD, as the API server would for `kubectl apply`.
//!
//! The schema is translated into JSON Schema, which the `boon` crate checks. What JSON Schema cannot say, namely CEL
//! rules and the keys of lists, is checked afterwards. Either way, the first problem is worded for a person.

mod field;
mod flaw;
mod translate;

use boon::{CompileError, Compiler, SchemaIndex, Schemas, SchemeUrlLoader};
use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use serde_json::Value;

use self::field::Field;
pub use self::flaw::{Flaw, below};
pub use self::translate::{json_schema, schema_of};
use crate::defaults;
use crate::schema::ELEMENT_KEYWORDS;

/// The compiler wants a URL for each schema.
const SCHEMA_URL: &str = "urn:rondo:schema";

/// Why a schema does not compile, in one line.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct InvalidSchema(String);

impl From<CompileError> for InvalidSchema {
    fn from(error: CompileError) -> Self {
        let message = format!("{error:#}").replace(SCHEMA_URL, "");
        Self(message.split_whitespace().collect::<Vec<_>>().join(" "))
    }
}

/// Compiles the schema at `location`. The compiler compares each field that it meets with all others that it has yet
/// to compile, which takes seconds for thousands, so it is given the fields one by one.
fn compile_fields_first(
    compiler: &mut Compiler,
    compiled: &mut Schemas,
    schema: &Value,
    location: &str,
) -> Result<SchemaIndex, InvalidSchema> {
    for (name, field) in schema["properties"].as_object().into_iter().flatten() {
        let token = utf8_percent_encode(&below("", name)[1..], NON_ALPHANUMERIC).to_string();
        compile_fields_first(compiler, compiled, field, &format!("{location}/properties/{token}"))?;
    }
    for keyword in ELEMENT_KEYWORDS.into_iter().filter(|keyword| schema[keyword].is_object()) {
        compile_fields_first(compiler, compiled, &schema[keyword], &format!("{location}/{keyword}"))?;
    }
    Ok(compiler.compile(location, compiled)?)
}

/// A compiled schema.
pub struct Validator {
    schema: Value,
    compiled: Schemas,
    root: SchemaIndex,
}

impl Validator {
    /// Compiles a schema in a CRD's notation. It may be that of a whole object or of any field.
    pub fn new(schema: Value) -> Result<Self, InvalidSchema> {
        let mut compiler = Compiler::new();
        // A loader that knows no scheme keeps a `$ref` from reading a file.
        compiler.use_loader(Box::new(SchemeUrlLoader::new()));
        compiler.add_resource(SCHEMA_URL, json_schema(schema.clone()))?;

        let mut compiled = Schemas::new();
        let root = compile_fields_first(&mut compiler, &mut compiled, &schema, &format!("{SCHEMA_URL}#"))?;
        Ok(Self { schema, compiled, root })
    }

    /// Fails with the first thing that is wrong with a value, once the value has its defaults.
    pub fn check(&self, value: &Value) -> Result<(), Flaw> {
        let mut value = value.clone();
        defaults::fill(&mut value, &self.schema);

        let root = Field::root(&self.schema);
        self.compiled.validate(&value, self.root).map_err(|error| root.explain(&error))?;
        root.check_kubernetes_rules(&value)
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_flaw_names_its_field_and_says_what_to_do() {
        let schema = json!({"type": "object", "required": ["name"], "properties": {
            "name": {"type": "string"},
            "ports": {"type": "array", "items": {"type": "integer"}},
            "storage": {"type": "object", "properties": {"gigabytes": {"type": "integer"}}},
        }});
        let validator = Validator::new(schema).unwrap();
        let cases = [
            (json!({}), "name is missing"),
            (json!({"name": 1}), "name is not a string; quote it"),
            (json!({"nane": "a"}), "nane is an unknown field; did you mean name?"),
            (json!({"name": "a", "ports": [1, "b"]}), "ports[1] is not a whole number"),
            (json!({"name": "a", "gigabytes": 1}), "gigabytes is an unknown field; did you mean storage.gigabytes?"),
        ];
        for (value, expected) in cases {
            assert_eq!(validator.check(&value).unwrap_err().message, expected);
        }
    }

    #[test]
    fn a_schema_reads_no_file() {
        let outside = json!({"allOf": [{"$ref": concat!("file://", env!("CARGO_MANIFEST_DIR"), "/Cargo.toml")}]});
        assert!(Validator::new(outside).err().unwrap().to_string().contains("unsupported scheme"));
    }
}
