//! The fleet: counts by state, causes, and a page of Compositions.

use anyhow::Result;
use maud::{Markup, html};
use rondo_inspect::fleet::{Filter, Fleet, Member};
use rondo_inspect::status::CompositionState;

use super::Screen;
use super::widgets::{
    Tone, bar, card, composition_link, empty, notice, number, paged, short, status, synthesizer_link,
};
use crate::cache::WatchedKind;
use crate::query::Query;
use crate::site::Site;

const ROWS: usize = 50;
const CAUSES: usize = 8;
/// How many names a field suggests. Any other can be typed.
const SUGGESTED: usize = 100;
const MESSAGE_BYTES: usize = 300;
const FILTERS: [&str; 6] = ["q", "namespace", "synthesizer", "label", "state", "cause"];

fn word(state: CompositionState) -> String {
    format!("{state:?}")
}

pub async fn screen(site: &Site, query: &Query) -> Result<Screen> {
    if !site.cache.has(site.home(), WatchedKind::Compositions).await? {
        return Ok(Screen::loading("Fleet", "The Compositions are being listed."));
    }
    let fleet = site.cache.fleet();
    let labels = match query.get("label") {
        "" => Ok(None),
        selector => selector.parse().map(Some),
    };
    let filter = Filter {
        search: query.get("q").to_lowercase(),
        namespace: query.get("namespace").into(),
        synthesizer: query.get("synthesizer").into(),
        labels: labels.as_ref().ok().cloned().flatten(),
        state: CompositionState::ALL.into_iter().find(|state| word(*state).eq_ignore_ascii_case(query.get("state"))),
        cause: u64::from_str_radix(query.get("cause"), 16).ok(),
    };
    let filtered = FILTERS.iter().any(|name| !query.get(name).is_empty());

    let overview = fleet.overview(&filter);
    let total = overview.counts.iter().sum::<usize>();
    let rows = paged(&overview.members, ROWS, "", query, "page");
    let causes = paged(&overview.causes, CAUSES, "", query, "causes");
    let first_page = query.with("page", "").with("causes", "");

    let body = html! {
        .title {
            h1 { "Fleet" }
            p.dim {
                (number(total))
                @if total != fleet.members().len() { " of " (number(fleet.members().len())) }
                " Composition"
                @if fleet.members().len() != 1 { "s" }
            }
        }
        nav.tiles aria-label="States" {
            @for (state, count) in CompositionState::ALL.into_iter().zip(overview.counts) {
                @let chosen = filter.state == Some(state);
                @let parameter = if chosen { String::new() } else { word(state).to_lowercase() };
                @let next = first_page.with("cause", "").with("state", parameter);
                a.tile.(Tone::from(state)).none[count == 0] href=(next.to(""))
                    aria-current=[chosen.then_some("true")] {
                    span { (word(state)) }
                    b { (number(count)) }
                }
            }
        }
        (bar(CompositionState::ALL.map(Tone::from).into_iter().zip(overview.counts)))
        (form(&fleet, query, filtered))
        #found {
            @if let Err(why) = &labels {
                (notice(Tone::Bad, html! { "The labels cannot be read: " (short(&why.to_string(), MESSAGE_BYTES)) }))
            } @else if fleet.members().len() == 0 {
                .card {
                    (empty("No Compositions yet", html! {
                        "They appear here as they are created. "
                        code { "rondo init" } " writes a first Synthesizer and an instance."
                    }))
                }
            } @else if overview.members.is_empty() {
                .card { (empty("Nothing matches", html! { "No Composition passes these filters." })) }
            } @else {
                @if !causes.items.is_empty() {
                    (card("Not ready, by cause", causes.links, cause_list(causes.items, &first_page)))
                }
                (card("Compositions", rows.links, table(rows.items)))
            }
        }
    };
    Ok(Screen::live("Fleet", body))
}

fn form(fleet: &Fleet, query: &Query, filtered: bool) -> Markup {
    let field = |name: &str, label: &str, hint: &str| {
        html! {
            label {
                (label)
                input name=(name) type="search" value=(query.get(name)) placeholder=(hint) list=(name)
                    autocomplete="off" spellcheck="false";
            }
        }
    };
    html! {
        form.filters #filters action="./" role="search" {
            (field("q", "Search", "A name or a message; press /"))
            (field("namespace", "Namespace", "All"))
            (field("synthesizer", "Synthesizer", "All"))
            (field("label", "Labels", "ring=canary"))
            @for name in ["state", "cause"] { input type="hidden" name=(name) value=(query.get(name)); }
            button hidden { "Filter" }
            @if filtered { a.button href="./" { "Clear" } } @else { button.button disabled { "Clear" } }
        }
        datalist #namespace { @for name in fleet.namespaces(SUGGESTED) { option value=(name) {} } }
        datalist #synthesizer { @for name in fleet.synthesizers.keys().take(SUGGESTED) { option value=(name) {} } }
    }
}

fn cause_list(causes: &[(&Member, usize)], query: &Query) -> Markup {
    html! {
        table #causes { tbody {
            @for (first, count) in causes {
                tr {
                    td.count {
                        a href=(query.with("cause", format!("{:x}", first.cause)).to(""))
                            title="List those with this cause" {
                            (number(*count))
                        }
                    }
                    td.fit { (status(&first.row)) }
                    td.message { (short(&first.row.message, 2 * MESSAGE_BYTES)) }
                    td.example {
                        (composition_link(&first.row.key()))
                        @if *count > 1 { span.dim { " and " (number(count - 1)) " more" } }
                    }
                }
            }
        } }
    }
}

fn table(members: &[&Member]) -> Markup {
    html! {
        table #compositions {
            thead {
                tr {
                    th { "Name" }
                    th { "Status" }
                    th { "Synthesizer" }
                    th { "Revision" }
                    th { "Synthesized" }
                    th { "Message" }
                }
            }
            tbody {
                @for Member { row, synthesizer, .. } in members.iter().copied() {
                    tr {
                        td.fit { (composition_link(&row.key())) }
                        td.fit { (status(row)) }
                        td.fit { (synthesizer_link(synthesizer)) }
                        td.fit { @if let Some(revision) = row.revision { (revision) } }
                        td.fit.dim { (row.age()) }
                        td.clip.dim { (short(&row.message, MESSAGE_BYTES)) }
                    }
                }
            }
        }
    }
}
