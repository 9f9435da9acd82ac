//! What a revision or a rollback would change across the fleet.

use std::rc::Rc;

use anyhow::{Result, bail};
use maud::{Markup, html};
use rondo_inspect::text;
use rondo_objects::identity::describe;
use rondo_objects::words::count;
use rondo_preview::{CompositionDiff, Summary};

use super::Screen;
use super::widgets::{Tone, card, composition_link, difference, empty, notice, number, paged, short, synthesizer_link};
use crate::previews::{PreviewProgress, PreviewSubject, RevisionChange};
use crate::query::Query;
use crate::site::Site;

const GROUPS_PER_PAGE: usize = 4;
/// The most names, and the most messages, that a group shows.
const NAMED: usize = 8;
/// The most changes that a group shows.
const CHANGES: usize = 8;
const CHANGE_BYTES: usize = 2500;
/// A change of so many lines is folded at first.
const FOLDED_LINES: usize = 24;

pub fn screen(site: &Rc<Site>, query: &Query) -> Result<Screen> {
    let name = query.get("name");
    let run = query.number("run").unwrap_or(0);
    let change = match (query.number("rollback"), query.number("revision")) {
        (Some(revision), _) => RevisionChange::RollBack(revision),
        (None, Some(revision)) => RevisionChange::RollOut(revision),
        (None, None) => bail!("the address names no revision"),
    };
    let job = site.previews.job(site, PreviewSubject { synthesizer: name.into(), change, run });
    let PreviewProgress { done, all } = job.progress.get();

    let title = match change {
        RevisionChange::RollBack(revision) => format!("A rollback to revision {revision}"),
        RevisionChange::RollOut(revision) => format!("Revision {revision} for all"),
    };
    let body = html! {
        .title {
            div {
                p.crumbs { a href="./synthesizers" { "Synthesizers" } " / " (synthesizer_link(name)) }
                h1 { (title) }
                p.dim { "A preview, which writes nothing. It was begun " (text::age(Some(job.began))) "." }
            }
            .actions {
                a.button href=(query.with("run", run.wrapping_add(1)).to("preview")) { "Preview again" }
                @if let RevisionChange::RollBack(revision) = change {
                    a.button href=(Query::named(name).with("action", "undo").with("revision", revision).to("confirm")) {
                        "Undo"
                    }
                }
            }
        }
        #result {
            @match job.result.get() {
                None => .blank.loading role="status" {
                    h3 { "Working it out" }
                    p { (number(done)) " of " (number(all)) " Compositions" }
                    progress max=(all.max(1)) value=(done) {}
                },
                Some(Err(error)) => (notice(Tone::Bad, html! { (short(&format!("{error:#}"), 2000)) })),
                Some(Ok(groups)) => (report(groups, query)),
            }
        }
    };
    Ok(Screen::live(title, body))
}

fn tone(action: &str) -> Tone {
    match text::sign(action) {
        '+' => Tone::Good,
        '~' => Tone::Busy,
        _ => Tone::Bad,
    }
}

fn report(groups: &[Vec<CompositionDiff>], query: &Query) -> Markup {
    let Summary { affected, changing, failing, actions, volumes } = Summary::of(groups, &[]);
    let notable = Vec::from_iter(groups.iter().filter(|group| !group[0].is_quiet()));
    let page = paged(&notable, GROUPS_PER_PAGE, "preview", query, "page");
    html! {
        .tiles #summary {
            .tile.plain { span { "Would change" } b { (number(changing)) small { " of " (number(affected)) } } }
            .tile.bad.none[failing == 0] { span { "Would fail" } b { (number(failing)) } }
            @for (action, verb, objects) in &actions {
                .tile.plain.(tone(action.as_str())) { span { "Objects to " (verb) } b { (number(objects.len())) } }
            }
        }
        @if !volumes.is_empty() {
            (card(&format!("{} would be deleted", count(volumes.len(), "volume claim")), html! {}, html! {
                ul.list {
                    @for claim in volumes.iter().take(NAMED) {
                        li.marked.bad {
                            div { b { (claim.namespace) "/" (claim.name) } p { (short(&claim.message, 400)) } }
                        }
                    }
                }
            }))
        }
        @if notable.is_empty() {
            .card { (empty("Nothing would change", html! { "No object of these Compositions would be written." })) }
        }
        @for group in page.items { (section(group)) }
        (page.links)
    }
}

/// A group, by the example of its first member.
fn section(group: &[CompositionDiff]) -> Markup {
    let CompositionDiff { composition, changes, errors, notes, .. } = &group[0];
    let title =
        if group.len() > 1 { format!("{} Compositions alike", number(group.len())) } else { "1 Composition".into() };
    let body = html! {
        .group {
            @if group.len() > 1 {
                p.others {
                    "Also: "
                    @for other in group.iter().skip(1).take(NAMED) { (composition_link(&other.composition)) " " }
                    @if group.len() > NAMED + 1 { "and " (number(group.len() - NAMED - 1)) " more" }
                }
            }
            @for error in errors.iter().take(NAMED) { (notice(Tone::Bad, html! { (short(error, 500)) })) }
            @for note in notes.iter().take(NAMED) { (notice(Tone::Alert, html! { (short(note, 300)) })) }
            @for change in changes.iter().take(CHANGES) {
                @let action = change.action.as_str();
                details open[change.diff.lines().count() < FOLDED_LINES] {
                    summary {
                        span.verb.(tone(action)) { (text::sign(action)) " " (action) }
                        " " (short(&describe(&change.object), 200))
                    }
                    (difference(&change.diff, CHANGE_BYTES, "rondo diff"))
                }
            }
            @if changes.len() > CHANGES {
                p.dim { "And " (number(changes.len() - CHANGES)) " more objects, which rondo diff shows." }
            }
        }
    };
    card(&title, html! { "Shown for " (composition_link(composition)) }, body)
}
