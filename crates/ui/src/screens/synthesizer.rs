//! One Synthesizer: its rollout, revisions and API.

use std::collections::BTreeMap;

use anyhow::{Result, anyhow};
use maud::{Markup, html};
use rondo_api::{Api, Synthesizer, phases};
use rondo_inspect::actions::OnRollout;
use rondo_inspect::rollout::{self, Revision, RolloutSummary};
use rondo_inspect::text;
use rondo_schedule::rollout::{History, UndoRequest, is_paused, undo_target};
use rondo_typed::definition;
use serde_json::{Value, json};

use super::widgets::{Tone, action, badge, card, difference, notice, number, paged, sentence, short};
use super::{Screen, synthesizers};
use crate::actions::Action;
use crate::cache::WatchedKind;
use crate::query::Query;
use crate::site::Site;

const REVISIONS: usize = 12;
const DIFFERENCE_BYTES: usize = 40_000;
const SCHEMA_BYTES: usize = 10_000;

pub async fn screen(site: &Site, query: &Query) -> Result<Screen> {
    let name = query.get("name");
    if !site.cache.has(site.home(), WatchedKind::Synthesizers).await? {
        return Ok(Screen::loading(name, "The Synthesizers are being listed."));
    }
    let (synthesizer, history) = {
        let fleet = site.cache.fleet();
        let found = fleet.synthesizers.get(name).ok_or_else(|| anyhow!("Synthesizer {name} does not exist"))?;
        (found.clone(), fleet.histories.get(name).cloned().unwrap_or_default())
    };
    let buttons = buttons(site, name, &synthesizer, &history).await;

    let mut unread = Vec::new();
    for kind in [WatchedKind::Compositions, WatchedKind::Revisions] {
        match site.cache.has(site.home(), kind).await {
            Ok(true) => {}
            Ok(false) => return Ok(Screen::loading(name, "Its Compositions and revisions are being listed.")),
            Err(error) => unread.push(format!("{error:#}")),
        }
    }

    let fleet = site.cache.fleet();
    let members = Vec::from_iter(fleet.members().filter(|member| member.synthesizer == name));
    let mut users = BTreeMap::<i64, usize>::new();
    for member in &members {
        *users.entry(member.place.revision).or_default() += 1;
    }
    let revisions = rollout::revisions(&synthesizer, &history, |number| users.get(&number).copied().unwrap_or(0));
    let RolloutSummary { phase, message } = rollout::summary(&synthesizer);

    let all = html! { a href=(Query::default().with("synthesizer", name).to("")) { "List its Compositions" } };
    let body = html! {
        .title {
            div {
                p.crumbs { a href="./synthesizers" { "Synthesizers" } }
                h1 { (name) " " @if !synthesizer.status.phase.is_empty() { (badge(Tone::of_phase(phase), phase)) } }
                p.dim {
                    (synthesizers::function(&synthesizer.spec))
                    @if synthesizer.status.revision > 0 {
                        " · revision " (synthesizer.status.revision) " is the newest"
                    }
                    @if let Some(state) = &synthesizer.status.rollout {
                        ", and " (state.stable_revision) " the stable one"
                    }
                }
            }
            .actions { @for button in buttons { (button) } }
        }
        #notices {
            @if phase != phases::COMPLETE && !members.is_empty() {
                (notice(Tone::of_phase(phase), html! { (short(message, 2000)) }))
            }
            @if synthesizer.spec.rollout.is_none() {
                (notice(Tone::Idle, html! {
                    "It has no " code { "spec.rollout" }
                    ", so any synthesis takes the newest revision, and there is nothing to approve, pause or undo."
                }))
            }
            @for why in unread { (notice(Tone::Alert, html! { (short(&why, 1000)) })) }
        }
        (card("Rollout", all, super::rollout::draw(&synthesizer, &members, query)))
        .columns {
            div {
                (revision_table(&synthesizer, &history, &revisions, query))
                @if let Some(api) = &synthesizer.spec.api { (api_card(api)?) }
            }
            div { (comparison(&synthesizer, &history, query)) }
        }
    };
    Ok(Screen::live(name, body))
}

/// A button for each action that is possible now.
async fn buttons(site: &Site, name: &str, synthesizer: &Synthesizer, history: &History) -> Vec<Markup> {
    let mut buttons = Vec::new();
    for candidate in [
        OnRollout::ApproveDeletions,
        OnRollout::Approve(None),
        OnRollout::Resume,
        OnRollout::Pause,
        OnRollout::Undo(UndoRequest::Back),
    ] {
        let is_needless = candidate == OnRollout::Pause && is_paused(synthesizer);
        if !is_needless && candidate.plan(synthesizer, history).is_ok() {
            buttons.push(action(site, &Action::Rollout(candidate), &Query::named(name)).await);
        }
    }
    buttons
}

fn revision_table(synthesizer: &Synthesizer, history: &History, revisions: &[Revision], query: &Query) -> Markup {
    let newest_first = Vec::from_iter(revisions.iter().rev());
    let page = paged(&newest_first, REVISIONS, "synthesizer", query, "revisions");
    let this = Query::named(query.get("name"));
    let can_roll_back_to = |number| {
        synthesizer
            .status
            .rollout
            .as_ref()
            .is_some_and(|state| undo_target(state, history, UndoRequest::Confirmed(number)).is_ok())
    };
    let table = html! {
        table #revisions {
            thead { tr { th { "No." } th { "State" } th { "Made" } th { "In use" } th { "Changes" } th {} } }
            tbody {
                @for Revision { revision, created, compositions, state, changes } in page.items.iter().copied() {
                    tr {
                        td.fit.name { (revision) }
                        td.fit { (state) }
                        td.fit.dim { (text::age(created.as_ref().map(|time| time.0))) }
                        td.fit { (number(*compositions)) }
                        td.clip.dim { (short(&Vec::from_iter(changes.iter().cloned()).join(", "), 200)) }
                        td.fit {
                            @if *revision == synthesizer.status.revision {
                                a href=(this.with("revision", revision).to("preview")) { "Preview" }
                            } @else if can_roll_back_to(*revision) {
                                a href=(this.with("rollback", revision).to("preview")) { "Preview rollback" }
                            }
                        }
                    }
                }
            }
        }
        @if revisions.is_empty() { p.nothing { "It has none yet." } }
    };
    card("Revisions", page.links, table)
}

/// The difference of two revisions. By default it compares the newest with the stable one, or else with the one before.
fn comparison(synthesizer: &Synthesizer, history: &History, query: &Query) -> Markup {
    let numbers = Vec::from_iter(history.all().rev().map(|(number, _)| number).take(100));
    let [newest, before, ..] = numbers[..] else {
        return card("Difference", html! {}, html! { p.nothing { "There is no second revision to compare with." } });
    };
    let default_from = match &synthesizer.status.rollout {
        Some(state) if state.stable_revision != newest && numbers.contains(&state.stable_revision) => {
            state.stable_revision
        }
        _ => before,
    };
    let from = query.number("from").unwrap_or(default_from);
    let to = query.number("to").unwrap_or(newest);

    let choice = |name: &str, label: &str, chosen: i64| {
        html! {
            label {
                (label)
                select name=(name) { @for number in &numbers { option selected[*number == chosen] { (number) } } }
            }
        }
    };
    let form = html! {
        form.compare #filters action="./synthesizer" {
            input type="hidden" name="name" value=(query.get("name"));
            (choice("from", "From ", from)) (choice("to", "to ", to))
        }
    };
    let body = match rollout::difference(synthesizer, history, from, to) {
        Ok(diff) if diff.is_empty() => html! { p.nothing { "They do not differ." } },
        Ok(diff) => difference(&diff, DIFFERENCE_BYTES, "rondo rollout history --diff"),
        Err(error) => html! { p.nothing { (sentence(&error.to_string())) } },
    };
    card("Difference", form, html! { #difference { (body) } })
}

fn api_card(api: &Api) -> Result<Markup> {
    let parts = [("schema", &api.schema), ("types", &api.types), ("openAPIV3Schema", &api.open_api_v3_schema)];
    let schema = Value::from_iter(
        parts.into_iter().filter(|(_, part)| !part.is_empty()).map(|(name, part)| (name, json!(part))),
    );
    let kind = definition::kind(api);
    let named = html! { code { (short(&kind.kind, 80)) " " (short(&kind.api_version, 300)) } };
    Ok(card("API", named, html! { pre #api tabindex="0" { (short(&text::yaml(&schema)?, SCHEMA_BYTES)) } }))
}
