//! What a revision or a rollback would change across the fleet.

use std::rc::Rc;

use anyhow::{Result, anyhow};
use maud::{Markup, html};
use rondo_inspect::text;
use rondo_objects::identity::describe;
use rondo_objects::words::count;
use rondo_preview::{Outcome, Summary};

use super::Screen;
use super::widgets::*;
use crate::previews::Subject;
use crate::query::Query;
use crate::site::Site;

/// Groups to a page, and for each the most names, messages and changes, and bytes of a change.
const GROUPS: usize = 4;
const NAMED: usize = 8;
const CHANGES: usize = 8;
const CHANGE: usize = 2500;
/// A change of so many lines is folded at first.
const LONG: usize = 24;

pub fn screen(site: &Rc<Site>, query: &Query) -> Result<Screen> {
    let (name, rollback, run) = (query.get("name"), query.number("rollback"), query.number("run").unwrap_or(0));
    let revision = rollback.or(query.number("revision")).ok_or_else(|| anyhow!("the address names no revision"))?;
    let job =
        site.previews.job(site, Subject { synthesizer: name.into(), revision, rollback: rollback.is_some(), run });
    let title = if rollback.is_some() {
        format!("A rollback to revision {revision}")
    } else {
        format!("Revision {revision} for all")
    };
    let (done, all) = job.progress.get();
    let body = html! {
        .title {
            div {
                p.crumbs { a href="./synthesizers" { "Synthesizers" } " / " (synthesizer_link(name)) }
                h1 { (title) }
                p.dim { "A preview, which writes nothing. It was begun " (text::age(Some(job.began))) "." }
            }
            .actions {
                a.button href=(query.with("run", run.wrapping_add(1)).to("preview")) { "Preview again" }
                @if rollback.is_some() { a.button href=(Query::named(name).with("action", "undo").with("revision", revision).to("confirm")) { "Undo" } }
            }
        }
        #result {
            @match job.result.get() {
                None => .blank.loading role="status" { h3 { "Working it out" } p { (number(done)) " of " (number(all)) " Compositions" } progress max=(all.max(1)) value=(done) {} },
                Some(Err(why)) => (notice(Tone::Bad, html! { (short(why, 2000)) })),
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

fn report(groups: &[Vec<Outcome>], query: &Query) -> Markup {
    let Summary { affected, changing, failing, actions, volumes } = Summary::of(groups, &[]);
    let loud = Vec::from_iter(groups.iter().filter(|group| !group[0].is_quiet()));
    let page = paged(&loud, GROUPS, "preview", query, "page");
    html! {
        .tiles #summary {
            .tile.plain { span { "Would change" } b { (number(changing)) small { " of " (number(affected)) } } }
            .tile.bad.none[failing == 0] { span { "Would fail" } b { (number(failing)) } }
            @for (action, verb, objects) in &actions { .tile.plain.(tone(action.as_str())) { span { "Objects to " (verb) } b { (number(objects.len())) } } }
        }
        @if !volumes.is_empty() {
            (card(&format!("{} would be deleted", count(volumes.len(), "volume claim")), html! {}, html! {
                ul.list { @for one in volumes.iter().take(NAMED) { li.marked.bad { div { b { (one.namespace) "/" (one.name) } p { (short(&one.message, 400)) } } } } }
            }))
        }
        @if loud.is_empty() { .card { (empty("Nothing would change", html! { "No object of these Compositions would be written." })) } }
        @for group in page.items { (section(group)) }
        (page.links)
    }
}

/// A group, by the example of its first member.
fn section(group: &[Outcome]) -> Markup {
    let Outcome { composition, changes, errors, notes, .. } = &group[0];
    let title =
        if group.len() > 1 { format!("{} Compositions alike", number(group.len())) } else { "1 Composition".into() };
    let body = html! {
        .group {
            @if group.len() > 1 {
                p.others {
                    "Also: " @for one in group.iter().skip(1).take(NAMED) { (composition_link(&one.composition)) " " }
                    @if group.len() > NAMED + 1 { "and " (number(group.len() - NAMED - 1)) " more" }
                }
            }
            @for error in errors.iter().take(NAMED) { (notice(Tone::Bad, html! { (short(error, 500)) })) }
            @for note in notes.iter().take(NAMED) { (notice(Tone::Alert, html! { (short(note, 300)) })) }
            @for change in changes.iter().take(CHANGES) {
                @let action = change.action.as_str();
                details open[change.diff.lines().count() < LONG] {
                    summary { span.verb.(tone(action)) { (text::sign(action)) " " (action) } " " (short(&describe(&change.object), 200)) }
                    (difference(&change.diff, CHANGE, "rondo diff"))
                }
            }
            @if changes.len() > CHANGES { p.dim { "And " (number(changes.len() - CHANGES)) " more objects, which rondo diff shows." } }
        }
    };
    card(&title, html! { "Shown for " (composition_link(composition)) }, body)
}
