//! Runs a program, and again with the answers for as long as its output asks for lookups.

use rondo_api::messages::Job;
use rondo_api::{Composition, Synthesizer};
use rondo_objects::identity::{self, Key, RONDO_VERSION, text};
use rondo_objects::words::first_few;
use rondo_slices::synthesized::Run;
use serde_json::Value;

use super::sight::Sight;
use super::{Problem, Runtimes};
use crate::{Input, Invocation, Output, local};

/// How often a program is run again for its lookups.
const ROUNDS: usize = 5;

pub async fn call(
    runtimes: &Runtimes<'_>,
    synthesizer: &Synthesizer,
    (composition, job): (&Composition, &Job),
    (mut invocation, sight): (Invocation, &Sight<'_>),
    run: &mut Run,
) -> Result<Output, Problem> {
    let (spec, given, mut rounds) = (&synthesizer.spec, invocation.inputs.len(), 0);
    loop {
        let output = match runtimes.pods {
            None if !runtimes.local_commands => {
                return Err(Problem::Lasting(format!(
                    "the command of Synthesizer {} is not run on this machine, where it would have your rights; \
                     if you trust it, pass --run-commands to `rondo render` or `rondo diff`",
                    Key::of(&synthesizer.metadata)
                )));
            }
            None => local::run(&spec.command, invocation.clone()).await?,
            Some(pods) => pods.run(synthesizer, composition, job, invocation.clone(), run).await??,
        };
        let is_lookup = |item: &&Value| item["kind"] == "Lookup" && item["apiVersion"] == RONDO_VERSION;
        let asked = Vec::from_iter(
            output.items.iter().filter(is_lookup).map(|item| (text(item, "/metadata/name"), &item["resource"])),
        );
        if asked.is_empty() {
            return Ok(output);
        }
        if rounds == ROUNDS {
            let keys = first_few(asked.iter().map(|(key, _)| key.to_string()).collect());
            return Err(Problem::of_function(format!(
                "it still asks for lookups after the limit of {ROUNDS} rounds: {keys}"
            )));
        }
        for (key, resource) in asked {
            let is_taken = spec.refs.iter().any(|one| one.key == key)
                || invocation.inputs[..given].iter().any(|one| one.key == key);
            if key.is_empty() || is_taken {
                return Err(Problem::of_function(format!(
                    "a Lookup needs a metadata.name that no input has, and has {key:?}"
                )));
            }
            let [api_version, kind, namespace, name] =
                ["/apiVersion", "/kind", "/namespace", "/name"].map(|field| text(resource, field));
            let object =
                sight.ask(identity::object(&identity::kind(api_version, kind), &Key::new(namespace, name))).await?;
            invocation.inputs.retain(|input| input.key != key);
            invocation.inputs.push(Input { key: key.into(), object });
        }
        rounds += 1;
    }
}
