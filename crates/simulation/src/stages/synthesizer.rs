//! The synthesizer: reads the inputs, calls a [`Function`], and has the real code check its output.

use std::collections::BTreeMap;
use std::rc::Rc;

use rondo_api::messages::{Job, SynthesizeWork};
use rondo_api::{Composition, Synthesis, Synthesizer};
use rondo_cluster::Error;
use rondo_functions::snapshots::substitute;
use rondo_functions::{Problem, inputs};
use rondo_objects::identity::Key;
use rondo_objects::meta;
use rondo_schedule::rollout::as_synthesizer;
use rondo_slices::output;
use rondo_slices::synthesized::Run;
use rondo_slices::unwritten;
use rondo_status::{lifecycle, results};
use rondo_store::{Tenancy, records, revisions};
use serde_json::Value;

use super::{Sent, StageError};
use crate::bus::Message;
use crate::function::{Function, FunctionFailed};
use crate::process::{Context, sealing_keys};

pub async fn handle(context: &Context, work: SynthesizeWork) -> Result<Sent, StageError> {
    let job = work.job;
    let dispatch = context.sealing.open_status(work.unwritten.as_ref(), &job).await;
    let found = records::get_to_commit(&context.home, &job, dispatch.as_ref()).await?;
    let Some(stored) = found.filter(|found| lifecycle::may_commit(found, &job, dispatch.as_ref())) else {
        return Ok(Sent::Nothing);
    };
    let composition = unwritten::counting(dispatch.as_ref(), &stored).into_owned();
    let Some(synthesis) = lifecycle::running(&composition) else { return Ok(Sent::Nothing) };

    let mut run = Run { unwritten: dispatch, ..Run::default() };
    let output = match definition(context, &composition, synthesis).await? {
        Some(synthesizer) => render(context, &synthesizer, &composition, &synthesis.snapshots, &job, &mut run).await?,
        None => Err(FunctionFailed("the Synthesizer or its revision does not exist".into())),
    };

    match output {
        Ok(objects) => Ok(Sent::Message(Message::Slice { job, run: Rc::new(run), objects: objects.into() }.into())),
        Err(failure) => {
            run.results.push(results::error_result(failure));
            let clock = || context.clock.now();
            let fail = |next: &mut Composition| lifecycle::fail(next, &job, &run, clock());
            records::update_status_at(&context.home, stored, &clock, fail).await?;
            Ok(Sent::Nothing)
        }
    }
}

/// The Synthesizer as it was when a synthesis was dispatched.
async fn definition(
    context: &Context,
    composition: &Composition,
    synthesis: &Synthesis,
) -> Result<Option<Synthesizer>, Error> {
    let name = &composition.spec.synthesizer.name;
    let Some(present) = records::get::<Synthesizer>(&context.home, &Key::new("", name)).await? else { return Ok(None) };

    let is_same = meta::uid(&present.metadata) == synthesis.synthesizer_uid;
    let was_edited = is_same && meta::generation(&present.metadata) != synthesis.observed_synthesizer_generation;
    if synthesis.pinned {
        return revision(context, name, synthesis.revision).await;
    }
    if was_edited && synthesis.revision > 0 {
        let mut earlier = revision(context, name, synthesis.revision).await?;
        if let Some(earlier) = &mut earlier {
            earlier.metadata.uid = present.metadata.uid;
            earlier.metadata.generation = Some(synthesis.observed_synthesizer_generation);
        }
        return Ok(earlier);
    }
    Ok(Some(present))
}

async fn revision(context: &Context, synthesizer: &str, number: i64) -> Result<Option<Synthesizer>, Error> {
    Ok(revisions::get(&context.home, synthesizer, number).await?.as_ref().map(as_synthesizer))
}

/// The objects of a valid output. What the function has read goes to `run`.
pub async fn render(
    context: &Context,
    synthesizer: &Synthesizer,
    composition: &Composition,
    snapshots: &BTreeMap<String, i64>,
    job: &Job,
    run: &mut Run,
) -> Result<Result<Vec<Value>, FunctionFailed>, StageError> {
    run.synthesizer_uid = meta::uid(&synthesizer.metadata).into();
    run.synthesizer_generation = meta::generation(&synthesizer.metadata);

    let home = &context.home;
    let reading = async {
        let live = inputs::read(home, &Tenancy::default(), composition, synthesizer, snapshots).await?;
        substitute(home, &sealing_keys(), synthesizer, composition, snapshots, live).await
    };
    let found = match reading.await {
        Ok(found) => found,
        Err(Problem::Permanent(why)) => return Ok(Err(FunctionFailed(why))),
        Err(_) => return Err(StageError::InputUnreadable),
    };
    run.inputs = Some(inputs::revisions(&found));
    let objects = found.into_iter().map(|input| (input.key, input.object)).collect();

    let validate = |objects| {
        output::validate(objects, &job.namespace).map_err(|why| FunctionFailed(format!("Invalid output: {why}")))
    };
    Ok(Function::of(synthesizer).call(job, &objects).and_then(validate))
}
