//! What several screens draw.

use maud::{Markup, Render, html};
use rondo_api::phases;
use rondo_inspect::status::{CompositionState, Row};
use rondo_objects::identity::Key;
use rondo_objects::words::shorten;

use crate::actions::Action;
use crate::query::Query;
use crate::site::Site;

/// A colour, and the icon that always goes with it.
#[derive(Clone, Copy, PartialEq)]
pub enum Tone {
    Good,
    Busy,
    Bad,
    /// Somebody has to look, or to say yes.
    Alert,
    Paused,
    Idle,
    Leaving,
}

impl Render for Tone {
    fn render_to(&self, class: &mut String) {
        class.push_str(match self {
            Self::Good => "good",
            Self::Busy => "busy",
            Self::Bad => "bad",
            Self::Alert => "alert",
            Self::Paused => "paused",
            Self::Idle => "idle",
            Self::Leaving => "leaving",
        });
    }
}

impl From<CompositionState> for Tone {
    fn from(state: CompositionState) -> Self {
        match state {
            CompositionState::Stalled => Self::Bad,
            CompositionState::Progressing => Self::Busy,
            CompositionState::Deleting => Self::Leaving,
            CompositionState::Suspended => Self::Paused,
            CompositionState::Ready => Self::Good,
        }
    }
}

impl Tone {
    pub fn of_phase(phase: &str) -> Self {
        match phase {
            phases::COMPLETE => Self::Good,
            phases::AWAITING_APPROVAL => Self::Alert,
            phases::PAUSED => Self::Paused,
            phases::STALLED => Self::Bad,
            phases::ROLLING_BACK | phases::ROLLED_BACK => Self::Bad,
            "Pending" | "Skipped" => Self::Idle,
            _ => Self::Busy,
        }
    }
}

pub fn badge(tone: Tone, word: &str) -> Markup {
    html! { span.badge.(tone) { (word) } }
}

pub fn status(row: &Row) -> Markup {
    badge(row.state().into(), &short(&row.status, 40))
}

pub fn notice(tone: Tone, text: Markup) -> Markup {
    html! { .notice.(tone) { p { (text) } } }
}

pub fn empty(title: &str, text: Markup) -> Markup {
    html! { .blank { h3 { (title) } p { (text) } } }
}

pub fn card(title: &str, aside: Markup, body: Markup) -> Markup {
    html! { section.card { .head { h2 { (title) } .aside { (aside) } } (body) } }
}

/// Cuts a text so that it takes about `limit` bytes once it is escaped, which bounds the size of a screen.
pub fn short(text: &str, limit: usize) -> String {
    let cut = shorten(text, limit);
    if escaped_len(&cut) > 2 * limit { shorten(text, limit / 3) } else { cut }
}

/// The most bytes that a text can take in HTML.
fn escaped_len(text: &str) -> usize {
    text.len() + 5 * text.matches(['"', '&', '<', '>']).count()
}

/// A message with a capital and a full stop.
pub fn sentence(text: &str) -> String {
    let mut letters = text.trim_end_matches('.').chars();
    letters.next().into_iter().flat_map(char::to_uppercase).chain(letters).chain(['.']).collect()
}

/// A number with a comma between the thousands.
pub fn number(value: usize) -> String {
    if value < 1000 { value.to_string() } else { format!("{},{:03}", number(value / 1000), value % 1000) }
}

pub fn composition_link(key: &Key) -> Markup {
    html! { a.name href=(Query::of(key).to("composition")) { span.dim { (key.namespace) "/" } (short(&key.name, 80)) } }
}

pub fn synthesizer_link(name: &str) -> Markup {
    html! { @if !name.is_empty() { a href=(Query::named(name).to("synthesizer")) { (short(name, 80)) } } }
}

/// Draws lines that are each led by a space, `-` or `+`, in up to `limit` bytes. `command` shows what is left out.
pub fn difference(diff: &str, limit: usize, command: &str) -> Markup {
    const TAG_BYTES: usize = 30;
    let mut lines = Vec::new();
    let mut used = 0;
    for line in diff.lines() {
        let line = shorten(line, limit / 8);
        used += escaped_len(&line) + TAG_BYTES;
        if used > limit {
            break;
        }
        lines.push(line);
    }
    let more = diff.lines().count() - lines.len();

    html! {
        pre.diff tabindex="0" {
            @for line in &lines {
                @match line.chars().next() {
                    Some('+') => ins { (line) },
                    Some('-') => del { (line) },
                    _ => span { (line) },
                }
            }
            @if more > 0 { span.dim { "… and " (number(more)) " more lines, which " (command) " shows" } }
        }
    }
}

/// The button that leads to the question about an action.
pub async fn action(site: &Site, action: &Action, subject: &Query) -> Markup {
    let name = action.name();
    let label = action.label();
    match action.forbidden(site, subject).await {
        Some(why) => html! { button.button disabled title=(why) { (label) small { "forbidden" } } },
        None => {
            let link = subject.with("action", name).to("confirm");
            html! { a.button.primary[name.starts_with("approve")] href=(link) { (label) } }
        }
    }
}

/// One page of a list, and the links to the others.
pub struct Page<'a, T> {
    pub items: &'a [T],
    pub links: Markup,
}

/// The page of `all` whose number, from 1, is in the query's `parameter`.
pub fn paged<'a, T>(all: &'a [T], size: usize, screen: &str, query: &Query, parameter: &str) -> Page<'a, T> {
    let last = all.len().div_ceil(size).max(1);
    let page = query.get(parameter).parse().unwrap_or(1_usize).clamp(1, last);
    let start = (page - 1) * size;
    let end = all.len().min(page * size);

    let link = |label: &str, to: usize| {
        html! {
            @if (1..=last).contains(&to) {
                a href=(query.with("done", "").with(parameter, to).to(screen)) { (label) }
            } @else {
                span.dim { (label) }
            }
        }
    };
    let links = html! {
        @if last > 1 {
            nav.pages aria-label="Pages" {
                (link("Previous", page - 1))
                span { (number(start + 1)) "–" (number(end)) " of " (number(all.len())) }
                (link("Next", page + 1))
            }
        }
    };
    Page { items: &all[start..end], links }
}

/// Shares of a whole, side by side. The same numbers always stand beside it in words.
pub fn bar(shares: impl Iterator<Item = (Tone, usize)>) -> Markup {
    let mut segments = Vec::new();
    let mut sum = 0;
    for (tone, share) in shares {
        segments.push(html! { rect.(tone) x=(sum) width=(share) height="1" {} });
        sum += share;
    }
    html! {
        svg.bar viewBox={ "0 0 " (sum.max(1)) " 1" } preserveAspectRatio="none" aria-hidden="true" {
            @for segment in segments { (segment) }
        }
    }
}
