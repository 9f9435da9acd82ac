//! A template as a [`Function`].

use async_trait::async_trait;
use rondo_slices::synthesized::Run;

use crate::function::{Call, Function, Product};
use crate::lookup::Visibility;
use crate::{Invocation, Problem, template};

/// The function of a Synthesizer that has `spec.template`.
pub(crate) struct TemplateFunction<'a> {
    pub source: &'a str,
}

#[async_trait(?Send)]
impl Function for TemplateFunction<'_> {
    async fn run(&self, call: &Call<'_>, invocation: Invocation, _: &mut Run) -> Result<Product, Problem> {
        let render = async |invocation| template::run(self.source, invocation).await;
        let output = call.lookups.serve(invocation, Visibility::Everything, render).await?;
        Ok(Product::Unpatched(output))
    }

    /// A template has no random functions, so whatever it puts into a Secret comes from what it has read.
    fn may_invent_secrets(&self) -> bool {
        false
    }
}
