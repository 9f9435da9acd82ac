//! Programs: functions that read a ResourceList on stdin and write their objects to stdout.
//!
//! A program runs in a [`pod`] of its image, or as a [`local`] child process. It cannot call back into Rondo, so it
//! asks for a lookup by writing a `Lookup` object. Rondo then runs it again with the answer among its inputs.

pub mod local;
pub mod pod;
mod stdin;

use async_trait::async_trait;
use rondo_api::SynthesizerSpec;
use rondo_api::messages::ObjectRef;
use rondo_objects::identity::{self, Key, RONDO_VERSION};
use rondo_objects::json::text;
use rondo_objects::words::first_few;
use rondo_slices::generated;
use rondo_slices::synthesized::Run;
use rondo_typed::member;
use serde_json::{Value, json};

use self::pod::Pods;
use crate::function::{Call, Function, Product};
use crate::{Input, Invocation, Output, Problem};

/// How often a program is run again for its lookups.
const MAX_LOOKUP_ROUNDS: usize = 5;

/// What the API server fills in for a Synthesizer that names no command.
const DEFAULT_COMMAND: &str = "synthesize";

/// Where programs run.
#[derive(Clone, Copy)]
pub(crate) enum Host<'a> {
    /// In pods of their images.
    Pods(&'a Pods),
    /// As children of this process.
    Local,
    /// Nowhere: this is a user's machine, and the user has not allowed it.
    Forbidden,
}

/// The function of a Synthesizer that has `spec.command`.
pub(crate) struct ProgramFunction<'a> {
    pub image: &'a str,
    pub command: &'a [String],
    pub host: Host<'a>,
}

#[async_trait(?Send)]
impl Function for ProgramFunction<'_> {
    async fn run(&self, call: &Call<'_>, mut invocation: Invocation, run: &mut Run) -> Result<Product, Problem> {
        let spec = &call.synthesizer.spec;
        add_implicit_inputs(&mut invocation, call.generated_secret, spec)?;
        let taken_keys = taken_keys(&invocation, spec);

        let mut rounds = 0;
        loop {
            let output = self.run_once(call, invocation.clone(), run).await?;
            let requests = lookup_requests(&output);
            if requests.is_empty() {
                return Ok(Product::Unpatched(output));
            }
            if rounds == MAX_LOOKUP_ROUNDS {
                let keys = first_few(requests.into_iter().map(|request| request.key).collect());
                return Err(Problem::in_function(format!(
                    "it still asks for lookups after the limit of {MAX_LOOKUP_ROUNDS} rounds: {keys}"
                )));
            }

            for LookupRequest { key, object } in requests {
                if key.is_empty() || taken_keys.contains(&key) {
                    return Err(Problem::in_function(format!(
                        "a Lookup needs a metadata.name that no input has, and has {key:?}"
                    )));
                }
                let object = call.lookups.look_up(object).await?;
                invocation.inputs.retain(|input| input.key != key);
                invocation.inputs.push(Input { key, object });
            }
            rounds += 1;
        }
    }
}

impl ProgramFunction<'_> {
    async fn run_once(&self, call: &Call<'_>, invocation: Invocation, run: &mut Run) -> Result<Output, Problem> {
        let has_own_command = !self.command.is_empty() && self.command != [DEFAULT_COMMAND];
        let needs_image = matches!(self.host, Host::Pods(_)) || !has_own_command;
        if needs_image && self.image.is_empty() {
            return Err(Problem::in_function("it has no template, chart or image"));
        }

        match self.host {
            Host::Pods(pods) => pods.run(call, self.command, invocation, run).await,
            Host::Local => Ok(local::run(self.command, invocation).await?),
            Host::Forbidden => Err(Problem::Permanent(format!(
                "the command of Synthesizer {} is not run on this machine, where it would have your rights; \
                 if you trust it, pass --run-commands to `rondo render` or `rondo diff`",
                Key::of(&call.synthesizer.metadata)
            ))),
        }
    }
}

/// Passes the generated values and the instance as inputs, since inputs are all that a program reads.
fn add_implicit_inputs(
    invocation: &mut Invocation,
    generated_secret: Option<&Value>,
    spec: &SynthesizerSpec,
) -> Result<(), Problem> {
    let mut implicit = Vec::new();
    if let Some(secret) = generated_secret {
        implicit.push(generated_input(secret, spec));
    }
    if let Some(instance) = invocation.instance.take() {
        implicit.push(Input { key: member::INPUT.into(), object: instance });
    }

    for input in implicit {
        if spec.refs.iter().any(|reference| reference.key == input.key) {
            return Err(Problem::in_function(
                "no ref may have the key \"generated\" beside spec.generate, or \"instance\" beside spec.api",
            ));
        }
        invocation.inputs.push(input);
    }
    Ok(())
}

/// The Secret of generated values, without the metadata that changes from one run to the next.
fn generated_input(secret: &Value, spec: &SynthesizerSpec) -> Input {
    let keys = spec.generate.iter().map(|wanted| &wanted.key);
    let data: Value = keys.map(|key| (key.clone(), secret["data"][key].clone())).collect();
    let metadata = json!({"name": secret["metadata"]["name"], "namespace": secret["metadata"]["namespace"]});
    let object = json!({"apiVersion": "v1", "kind": "Secret", "metadata": metadata, "data": data});
    Input { key: generated::INPUT.into(), object }
}

/// The keys that no lookup may use: those of the refs, bound or not, and those of the implicit inputs.
fn taken_keys(invocation: &Invocation, spec: &SynthesizerSpec) -> Vec<String> {
    let of_refs = spec.refs.iter().map(|reference| reference.key.clone());
    let of_inputs = invocation.inputs.iter().map(|input| input.key.clone());
    of_refs.chain(of_inputs).collect()
}

/// A `Lookup` object in a program's output.
#[derive(Debug, PartialEq)]
struct LookupRequest {
    /// The key under which the program wants the answer among its inputs.
    key: String,
    object: ObjectRef,
}

fn lookup_requests(output: &Output) -> Vec<LookupRequest> {
    let mut requests = Vec::new();
    for item in &output.items {
        if item["kind"] == "Lookup" && item["apiVersion"] == RONDO_VERSION {
            let kind = identity::kind(text(item, "/resource/apiVersion"), text(item, "/resource/kind"));
            let name = Key::new(text(item, "/resource/namespace"), text(item, "/resource/name"));
            let key = text(item, "/metadata/name").into();
            requests.push(LookupRequest { key, object: identity::object(&kind, &name) });
        }
    }
    requests
}

#[cfg(test)]
mod tests {
    use super::*;

    fn spec(spec: Value) -> SynthesizerSpec {
        serde_json::from_value(spec).unwrap()
    }

    #[test]
    fn generated_values_and_the_instance_become_inputs() {
        let spec = spec(json!({"generate": [{"key": "password"}]}));
        let secret = json!({"metadata": {"name": "s", "resourceVersion": "7"}, "data": {"password": "a", "old": "b"}});
        let mut invocation = Invocation { instance: Some(json!({"kind": "WebApp"})), ..Default::default() };

        add_implicit_inputs(&mut invocation, Some(&secret), &spec).unwrap();

        assert_eq!(taken_keys(&invocation, &spec), ["generated", "instance"]);
        let generated = &invocation.inputs[0].object;
        assert_eq!(generated["data"], json!({"password": "a"}));
        assert!(generated["metadata"]["resourceVersion"].is_null());
    }

    #[test]
    fn a_ref_may_have_an_implicit_key_only_while_that_is_unused() {
        let spec = spec(json!({"refs": [{"key": "instance", "resource": {"kind": "ConfigMap"}}]}));
        assert_eq!(add_implicit_inputs(&mut Invocation::default(), None, &spec), Ok(()));

        let mut of_instance = Invocation { instance: Some(json!({})), ..Default::default() };
        assert!(matches!(add_implicit_inputs(&mut of_instance, None, &spec), Err(Problem::Permanent(_))));
    }

    #[test]
    fn only_rondos_lookup_kind_asks_for_a_lookup() {
        let shop = json!({"apiVersion": "v1", "kind": "Namespace", "name": "shop"});
        let lookup = |api| json!({"apiVersion": api, "kind": "Lookup", "metadata": {"name": "k"}, "resource": shop});
        let output = Output { items: vec![lookup("example.com/v1"), lookup(RONDO_VERSION)], ..Default::default() };
        assert_eq!(lookup_requests(&output), [LookupRequest { key: "k".into(), object: identity::namespace("shop") }]);
    }
}
