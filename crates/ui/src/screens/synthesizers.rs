//! The list of Synthesizers.

use std::collections::HashMap;

use anyhow::Result;
use maud::html;
use rondo_api::{SynthesizerSpec, phases};
use rondo_inspect::rollout::summary;
use rondo_inspect::status::CompositionState;

use super::Screen;
use super::widgets::{Tone, badge, bar, card, empty, number, paged, short, synthesizer_link};
use crate::cache::WatchedKind;
use crate::query::Query;
use crate::site::Site;

const ROWS: usize = 50;

/// What kind of function a Synthesizer has.
pub fn function(spec: &SynthesizerSpec) -> String {
    match (&spec.template, &spec.helm) {
        (Some(_), _) => "A template".into(),
        (_, Some(helm)) => short(format!("The chart {} {}", helm.chart, helm.version).trim_end(), 120),
        _ => short(&format!("The image {}", spec.image), 120),
    }
}

pub async fn screen(site: &Site, query: &Query) -> Result<Screen> {
    if !site.cache.has(site.home(), WatchedKind::Synthesizers).await? {
        return Ok(Screen::loading("Synthesizers", "The Synthesizers are being listed."));
    }

    let fleet = site.cache.fleet();
    let mut counts = HashMap::<&str, [usize; CompositionState::ALL.len()]>::new();
    for member in fleet.members() {
        counts.entry(&member.synthesizer).or_default()[member.state as usize] += 1;
    }

    let mut all = Vec::from_iter(&fleet.synthesizers);
    // Unfinished rollouts come first.
    all.sort_by_key(|(_, synthesizer)| [phases::COMPLETE, ""].contains(&synthesizer.status.phase.as_str()));
    let page = paged(&all, ROWS, "synthesizers", query, "page");
    let table = html! {
        table #synthesizers {
            thead {
                tr {
                    th { "Name" }
                    th { "Rollout" }
                    th { "Revision" }
                    th { "API" }
                    th { "Function" }
                    th colspan="2" { "Ready" }
                }
            }
            tbody {
                @for (name, synthesizer) in page.items {
                    @let counts = counts.get(name.as_str()).copied().unwrap_or_default();
                    @let phase = summary(synthesizer).phase;
                    tr {
                        td.fit.name { (synthesizer_link(name)) }
                        td.fit {
                            @if synthesizer.status.phase.is_empty() {
                                span.dim { "None yet" }
                            } @else {
                                (badge(Tone::of_phase(phase), phase))
                            }
                        }
                        td.fit { @if synthesizer.status.revision > 0 { (synthesizer.status.revision) } }
                        td.fit { @if let Some(api) = &synthesizer.spec.api { (short(&api.kind, 80)) } }
                        td.clip.dim { (function(&synthesizer.spec)) }
                        td.fit {
                            a href=(Query::default().with("synthesizer", name).to("")) {
                                (number(counts[CompositionState::Ready as usize])) " of " (number(counts.iter().sum()))
                            }
                        }
                        td.share { (bar(CompositionState::ALL.map(Tone::from).into_iter().zip(counts))) }
                    }
                }
            }
        }
    };
    let body = html! {
        .title { h1 { "Synthesizers" } }
        @if all.is_empty() {
            .card { (empty("No Synthesizers yet", html! { code { "rondo init" } " writes one to start from." })) }
        } @else {
            (card("Unfinished rollouts first", page.links, table))
        }
    };
    Ok(Screen::live("Synthesizers", body))
}
