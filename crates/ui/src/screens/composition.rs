//! One Composition.

use std::time::Duration;

use anyhow::Result;
use maud::{Markup, html};
use rondo_api::Composition;
use rondo_api::messages::Event;
use rondo_inspect::actions::OnComposition;
use rondo_inspect::status::{CompositionState, Detail};
use rondo_inspect::{records, text};
use rondo_objects::identity::{Key, describe};

use super::widgets::{Tone, action, badge, card, notice, number, sentence, short, status, synthesizer_link};
use super::{Screen, graph};
use crate::actions::Action;
use crate::query::Query;
use crate::site::Site;

/// The most entries of each list.
const LISTED: usize = 12;
const MESSAGE_BYTES: usize = 500;
const MAX_OUTPUTS: usize = 30;
const NATS_TIMEOUT: Duration = Duration::from_secs(3);

pub async fn screen(site: &Site, query: &Query) -> Result<Screen> {
    let key = query.key();
    let composition: Composition = records::get(site.home(), &key).await?;
    let (detail, events, buttons) =
        tokio::join!(site.reader.detail(&composition), events(site, &key), buttons(site, &composition));
    let row = &detail.row;
    let (drawing, pages) = graph::draw(&detail, query);

    let body = html! {
        .title {
            div {
                p.crumbs {
                    a href="./" { "Fleet" }
                    " / "
                    a href=(Query::default().with("namespace", &key.namespace).to("")) { (key.namespace) }
                }
                h1 { (key.name) " " (status(row)) }
                p.dim {
                    @if let Some(instance) = &detail.instance { (describe(instance)) " · " }
                    "Synthesizer " (synthesizer_link(&detail.source.object.name))
                    @if let Some(revision) = row.revision { " · revision " (revision) }
                    @if row.synthesized.is_some() { " · synthesized " (row.age()) }
                }
            }
            .actions { @for button in buttons { (button) } }
        }
        #notices {
            @if row.state() != CompositionState::Ready {
                (notice(row.state().into(), html! { (short(&row.message, 4 * MESSAGE_BYTES)) }))
            }
            @if let Some(trouble) = detail.live_trouble() {
                (notice(Tone::Alert, html! { "Right now, " (trouble) "." }))
            }
            @for warning in detail.warnings.iter().take(LISTED) {
                (notice(Tone::Alert, html! { (short(warning, MESSAGE_BYTES)) }))
            }
        }
        (card("From inputs to objects", pages, drawing))
        .columns {
            div { (attention(&detail)) (card("Outputs", html! {}, outputs(&detail))) }
            (card("Recent events", html! {}, events))
        }
    };
    Ok(Screen::live(key.to_string(), body))
}

/// A button for each action that is possible now.
async fn buttons(site: &Site, composition: &Composition) -> Vec<Markup> {
    let toggle = if composition.spec.suspend { OnComposition::Resume } else { OnComposition::Suspend };
    let subject = Query::of(&Key::of(&composition.metadata));
    let mut buttons = Vec::new();
    for candidate in [OnComposition::ApproveDeletions, OnComposition::Synthesize, toggle] {
        if candidate.plan(composition).is_ok() {
            buttons.push(action(site, &Action::Composition(candidate), &subject).await);
        }
    }
    buttons
}

/// Lists the parts that are not well, with the whole of the remarks that the drawing cuts short.
fn attention(detail: &Detail) -> Markup {
    let parts = [&detail.source].into_iter().chain(&detail.inputs).chain(&detail.dependencies).chain(detail.objects());
    let mut parts = Vec::from_iter(parts.filter(|part| ![Tone::Good, Tone::Idle].contains(&graph::tone(part))));
    parts.sort_by_key(|part| graph::tone(part) == Tone::Busy);
    let list = html! {
        ul.list #attention {
            @for part in parts.iter().take(LISTED) {
                li.marked.(graph::tone(part)) {
                    div {
                        b { (short(&describe(&part.object), 200)) }
                        p { (short(&graph::remarks(part), MESSAGE_BYTES)) }
                    }
                }
            }
        }
    };
    let more = html! { @if parts.len() > LISTED { "The first " (LISTED) " of " (number(parts.len())) } };
    html! { @if !parts.is_empty() { (card("Waits, faults and drift", more, list)) } }
}

fn outputs(Detail { outputs, awaited_outputs, results, .. }: &Detail) -> Markup {
    html! {
        table #outputs { tbody {
            @for (name, value) in outputs.iter().take(MAX_OUTPUTS) {
                tr {
                    th scope="row" { (short(name, 100)) }
                    td.message { code { (short(&text::plain(value), MESSAGE_BYTES)) } }
                }
            }
            @if outputs.len() > MAX_OUTPUTS {
                tr { td.dim colspan="2" { "And " (outputs.len() - MAX_OUTPUTS) " more, which rondo status shows." } }
            }
            @for why in awaited_outputs.iter().take(LISTED) {
                tr { td.fit { (badge(Tone::Busy, "Awaited")) } td.message { (short(why, MESSAGE_BYTES)) } }
            }
            @for result in results.iter().take(LISTED) {
                tr { td.message.dim colspan="2" { (short(result, MESSAGE_BYTES)) } }
            }
        } }
        @if outputs.is_empty() && awaited_outputs.is_empty() { p.nothing { "It has no outputs." } }
    }
}

async fn events(site: &Site, key: &Key) -> Markup {
    let Some(bus) = site.monitor.bus() else {
        let why = if site.monitor.sample().is_some() {
            "Events are kept by NATS, which is not at hand."
        } else {
            "Looking for NATS…"
        };
        return html! { p.nothing { (why) } };
    };
    match tokio::time::timeout(NATS_TIMEOUT, bus.recent_events(key, LISTED)).await {
        Ok(Ok(events)) if events.is_empty() => html! { p.nothing { "There have been none in the last day." } },
        Ok(Ok(events)) => html! { table #events { tbody { @for event in &events { (event_row(event)) } } } },
        Ok(Err(error)) => html! { p.nothing { (sentence(&error.to_string())) } },
        Err(_) => html! { p.nothing { "NATS does not answer." } },
    }
}

fn event_row(Event { r#type, time, data, .. }: &Event) -> Markup {
    let kind = r#type.rsplit('.').next().unwrap_or_default();
    let tone = match kind {
        "ready" => Tone::Good,
        "failed" => Tone::Bad,
        "drifted" => Tone::Alert,
        "deleted" => Tone::Leaving,
        _ => Tone::Idle,
    };
    html! {
        tr {
            td.fit.dim title=(short(time, 40)) { (text::age(time.parse().ok())) }
            td.fit { (badge(tone, &short(kind, 20))) }
            td.message { (short(&data.message, MESSAGE_BYTES)) }
        }
    }
}
