//! The warm pods in which images run.

use std::rc::Rc;

use rondo_api::Synthesizer;
use rondo_api::messages::Job;
use rondo_plan::synthesized::Run;
use rondo_render::{Error, Invocation, Output};

use super::Problem;
use crate::ImageRuntime;
use crate::context::Context;

pub struct Pods;

impl Pods {
    pub fn new(context: &Context) -> Option<Rc<Self>> {
        (context.config.image_runtime == ImageRuntime::Pod).then(|| Rc::new(Self))
    }

    pub async fn kept_during(&self, work: impl Future<Output = ()>) {
        work.await;
    }

    pub async fn run(
        &self,
        _: &Synthesizer,
        _: &Job,
        _: Invocation,
        _: &mut Run,
    ) -> Result<Result<Output, Error>, Problem> {
        let why = "this version of Rondo cannot run images in pods; use spec.template, or run spec.command with --image-runtime=local";
        Err(Problem::Lasting(format!("Synthesizer error: {why}")))
    }
}
