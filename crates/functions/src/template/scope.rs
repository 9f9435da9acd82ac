//! What a Synthesizer's template can see: its data with the origin of each string, and the objects that it looks up.

use std::mem;

use rondo_objects::identity::{self, Key};
use rondo_objects::lists;
use rondo_objects::words::advice;
use rondo_template::{ErrorCause, Host, LookupArgs, Origin, TemplateData};
use rondo_typed::outline;
use serde_json::Value as Json;
use tokio::sync::oneshot;

use crate::{Input, Invocation};

/// Serves one run of a template from an [`Invocation`].
pub(super) struct TemplateScope(Invocation);

impl TemplateScope {
    pub(super) fn new(call: Invocation) -> Self {
        Self(call)
    }
}

impl Host for TemplateScope {
    fn take_data(&mut self) -> Result<TemplateData, ErrorCause> {
        let call = &mut self.0;
        let inputs = TemplateData::dict(call.inputs.drain(..).map(input_entry))?;
        let mut fields = vec![
            ("Inputs", inputs),
            ("Env", TemplateData::json(call.env.drain(..).collect(), Origin::Untyped)?),
            ("Composition", TemplateData::json(call.composition.take(), Origin::Typed)?),
        ];
        if let Some(instance) = call.instance.take() {
            fields.push(("Instance", instance_data(instance, &call.names["properties"]["Instance"])?));
        }
        if !call.generated.is_empty() {
            let generated = mem::take(&mut call.generated).into_iter().collect();
            fields.push(("Generated", TemplateData::json(generated, Origin::Typed)?));
        }

        TemplateData::dict(fields.into_iter().map(|(name, data)| Ok((name.into(), Origin::Template, data))))
    }

    fn lookup(
        &self,
        LookupArgs { api_version, kind, namespace, name }: LookupArgs<'_>,
    ) -> Result<TemplateData, ErrorCause> {
        let Some(asker) = &self.0.asker else { return TemplateData::dict([]) };
        let object = identity::object(&identity::kind(api_version, kind), &Key::new(namespace, name));

        // Whoever answers reports why a lookup has failed, and drops `reply`.
        let failed = || ErrorCause::new("it has failed");
        let (reply, answer) = oneshot::channel();
        asker.send((object, reply)).map_err(|_| failed())?;
        let answer = answer.blocking_recv().map_err(|_| failed())?;

        let holds_only_strings = api_version == "v1" && matches!(kind, "ConfigMap" | "Secret");
        TemplateData::json(answer, if holds_only_strings { Origin::Untyped } else { Origin::Typed })
    }

    fn outline(&self) -> &Json {
        &self.0.names
    }

    fn explain_unknown_field(&self, parent: &str, name: &str, known: &[&str]) -> String {
        let problem = match parent {
            ".Inputs" => "the Synthesizer has no ref with that key",
            ".Generated" => "spec.generate has no such key",
            _ if parent.starts_with(".Instance.spec") => "the API's schema has no such field",
            _ => "there is no such field",
        };
        let advice = if known.is_empty() { String::new() } else { advice(name, known.iter().copied(), "there are") };
        format!("{parent}.{name}: {problem}{advice}")
    }
}

/// An entry of `.Inputs`. The matches of a selector come as a list object, of which the template sees the items.
fn input_entry(Input { key, mut object }: Input) -> Result<(String, Origin, TemplateData), ErrorCause> {
    if lists::items(&object).is_some() {
        object = object["items"].take();
    }
    Ok((key, Origin::Template, TemplateData::json(object, Origin::Untyped)?))
}

/// Converts a part of an instance. `schema` is the outline of that part.
///
/// A tenant's strings are [`Origin::Typed`]. What the Synthesizer's author has written or allowed in the schema is
/// [`Origin::Allowed`]: a field marked `raw`, a default, and the names of the fields.
fn instance_data(part: Json, schema: &Json) -> Result<TemplateData, ErrorCause> {
    if outline::is_raw(schema) || schema.get("default") == Some(&part) {
        return TemplateData::json(part, Origin::Allowed);
    }

    match part {
        Json::Array(items) => TemplateData::list(items.into_iter().map(|item| instance_data(item, &schema["items"]))),
        Json::Object(fields) => TemplateData::dict(fields.into_iter().map(|(name, field)| {
            let field = instance_data(field, outline::of_field(schema, &name))?;
            let is_in_schema = schema["properties"].get(&name).is_some();
            Ok((name, if is_in_schema { Origin::Allowed } else { Origin::Typed }, field))
        })),
        scalar => TemplateData::json(scalar, Origin::Typed),
    }
}
