//! Keeps the values that a chart makes anew each time, where Helm would not have rendered it again or would have seen
//! more.
//!
//! Passwords, certificates and times are found by rendering twice. Every place at which the two renderings differ is
//! *unstable*, and gets back the value that it has had before.

use std::collections::BTreeMap;

use rondo_api::{Composition, FunctionResult};
use rondo_objects::identity::{describe, is_secret, subject};
use rondo_objects::words::first_few;

use super::helm::RenderAs;
use super::objects::{ChartObject, comparable, is_ordinary};
use super::previous::PreviousObjects;
use super::release::{self, Operation};
use super::renderer::{Lookups, Renderer, Rendering};
use super::unstable;
use crate::Problem;
use crate::output::{info, warning};

/// Where a chart puts the checksums that restart its pods at a change.
const CHECKSUMS: &str = "/spec/template/metadata/annotations";

/// A sentence that ends with the first few of some items, unless there are none.
pub(super) fn listing(sentence: &str, items: Vec<String>) -> Option<String> {
    if items.is_empty() {
        return None;
    }
    Some(format!("{sentence}: {}", first_few(items)))
}

/// Says which places have kept their values, if any have.
pub(super) fn kept_values_note(places: Vec<String>) -> Option<FunctionResult> {
    let sentence = "the chart makes these anew each time, and they keep their values until its next change";
    listing(sentence, places).map(info)
}

pub(super) struct ValueKeeper<'a> {
    pub renderer: Renderer<'a>,
    pub previous: &'a PreviousObjects<'a>,
}

impl ValueKeeper<'_> {
    /// For a current synthesis with no record to compare: renders the chart as it was rendered then. If only unstable
    /// places differ from the stored output, the result replaces the objects of `rendering`, and this returns true.
    pub async fn reproduce_stored_output(
        &self,
        composition: &Composition,
        rendering: &mut Rendering,
    ) -> Result<bool, Problem> {
        let (render_as, lookups) = match release::recorded(composition) {
            Some(release) if release.install => (RenderAs::Install, Lookups::Live),
            Some(_) => (RenderAs::Upgrade, Lookups::Live),
            // Release 0.1.0 stored no record. It rendered each chart as an install, and its lookups found nothing.
            None => (RenderAs::Install, Lookups::Empty),
        };
        let mut objects = match self.renderer.render(render_as, lookups).await {
            Ok(again) => again.objects,
            // A chart that fails in this way cannot be the one that gave the stored output.
            Err(Problem::Permanent(_)) => return Ok(false),
            Err(transient) => return Err(transient),
        };

        let later = self.renderer.render_later(render_as, lookups).await?;
        let places = self.keep_unstable(&mut objects, &later).await?;
        if matches!(lookups, Lookups::Live) {
            self.keep_what_depends_on_lookups(&mut objects).await?;
        }
        if self.previous.differs_from(&objects) {
            return Ok(false);
        }

        rendering.objects = objects;
        rendering.output.results.extend(kept_values_note(places));
        Ok(true)
    }

    /// Renders a release whose objects exist, with the values that they have. `first` is an earlier rendering.
    pub async fn render_for_takeover(&self, first: &[ChartObject]) -> Result<Rendering, Problem> {
        self.renderer.let_time_pass().await;
        let mut rendering = self.renderer.render_existing().await?;
        let places = self.keep_unstable(&mut rendering.objects, first).await?;
        rendering.output.results.extend(kept_values_note(places));
        self.keep_what_depends_on_lookups(&mut rendering.objects).await?;
        Ok(rendering)
    }

    /// Keeps unstable values although the chart has changed, and returns their places. It does so in all objects,
    /// since a Secret's certificate may have to fit a webhook's. Only checksums are new, so that pods restart.
    pub async fn keep_across_change(
        &self,
        objects: &mut [ChartObject],
        operation: Operation,
    ) -> Result<Vec<String>, Problem> {
        let new_checksums: Vec<_> = objects.iter().map(|object| object.manifest.pointer(CHECKSUMS).cloned()).collect();
        let later = self.renderer.render_later(operation.render_as(), Lookups::Live).await?;
        let places = self.keep_unstable(objects, &later).await?;

        for (object, checksums) in objects.iter_mut().zip(new_checksums) {
            if let (Some(place), Some(checksums)) = (object.manifest.pointer_mut(CHECKSUMS), checksums) {
                *place = checksums;
            }
        }
        Ok(places)
    }

    /// Keeps unstable values out of a preview, and returns a warning if there are any. They would make each
    /// Composition's difference unlike all the others, and hide the real change.
    pub async fn keep_for_preview(
        &self,
        objects: &mut [ChartObject],
        operation: Operation,
    ) -> Result<Option<FunctionResult>, Problem> {
        let calls = self.renderer.chart.calls;
        if !calls.random && !calls.now {
            return Ok(None);
        }
        let later = self.renderer.render_later(operation.render_as(), Lookups::Live).await?;
        let places = self.keep_unstable(objects, &later).await?;
        let sentence = "the chart asks for the time or for chance, so these get new values that are not shown";
        Ok(listing(sentence, places).map(warning))
    }

    /// Keeps the values of Secrets, and returns a warning if that changes any. Behind a hub, a chart cannot
    /// see its Secrets, and has given them new values.
    pub async fn keep_unseen_secrets(
        &self,
        objects: &mut [ChartObject],
        operation: Operation,
    ) -> Result<Option<FunctionResult>, Problem> {
        let mut kept = Vec::new();
        for ChartObject { manifest, .. } in objects.iter_mut().filter(|object| is_secret(&object.manifest)) {
            let previous = self.previous.get(manifest).await?;
            let mut secret = comparable(manifest.clone());
            if unstable::restore_secret(&mut secret, &previous) {
                kept.push(describe(&subject(manifest, "")));
                *manifest = secret;
            }
        }

        if !kept.is_empty() {
            self.keep_across_change(objects, operation).await?;
        }
        let sentence = "since a lookup found nothing that it might have, these keep their values";
        Ok(listing(sentence, kept).map(warning))
    }

    /// At the install the lookups found nothing, and a live value such as a checksum may still tell of that.
    async fn keep_what_depends_on_lookups(&self, objects: &mut [ChartObject]) -> Result<(), Problem> {
        match self.renderer.render(RenderAs::Install, Lookups::Empty).await {
            Ok(at_install) => self.keep_unstable(objects, &at_install.objects).await.map(drop),
            Err(Problem::Permanent(_)) => Ok(()),
            Err(transient) => Err(transient),
        }
    }

    /// Restores the previous values wherever `objects` differ from another rendering, and returns those places.
    async fn keep_unstable(&self, objects: &mut [ChartObject], others: &[ChartObject]) -> Result<Vec<String>, Problem> {
        let mut counterparts = BTreeMap::new();
        for other in others.iter().filter(|other| is_ordinary(&other.manifest)) {
            counterparts.entry(subject(&other.manifest, "")).or_insert(&other.manifest);
        }

        let mut places = Vec::new();
        for ChartObject { manifest, .. } in objects.iter_mut().filter(|object| is_ordinary(&object.manifest)) {
            let named = subject(manifest, "");
            let Some(&other) = counterparts.get(&named) else { continue };
            if other == manifest {
                continue;
            }
            *manifest = comparable(manifest.take());
            let previous = self.previous.get(manifest).await?;
            for path in unstable::restore(manifest, &comparable(other.clone()), &previous) {
                places.push(format!("{} of {}", path.trim_start_matches('.'), named.kind.kind));
            }
        }
        Ok(places)
    }
}
