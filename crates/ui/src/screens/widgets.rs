//! What several screens draw.

use maud::{Markup, Render, html};
use rondo_api::phases;
use rondo_inspect::status::{Row, Standing};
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
        class.push_str(["good", "busy", "bad", "alert", "paused", "idle", "leaving"][*self as usize]);
    }
}

impl From<Standing> for Tone {
    fn from(standing: Standing) -> Self {
        [Self::Bad, Self::Busy, Self::Leaving, Self::Paused, Self::Good][standing as usize]
    }
}

impl Tone {
    pub fn of_phase(phase: &str) -> Self {
        match phase {
            phases::COMPLETE => Self::Good,
            phases::AWAITING_APPROVAL => Self::Alert,
            phases::PAUSED => Self::Paused,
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
    badge(row.standing().into(), &short(&row.status, 40))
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

/// A text that takes about so many bytes once it is escaped, which bounds the size of a screen.
pub fn short(text: &str, limit: usize) -> String {
    let cut = shorten(text, limit);
    let escaped = cut.len() + 5 * cut.matches(['"', '&', '<', '>']).count();
    if escaped > 2 * limit { shorten(text, limit / 3) } else { cut }
}

/// A message with a capital and a full stop.
pub fn sentence(text: &str) -> String {
    let mut letters = text.trim_end_matches('.').chars();
    letters.next().into_iter().flat_map(char::to_uppercase).chain(letters).chain(['.']).collect()
}

/// With a comma between the thousands.
pub fn number(value: usize) -> String {
    if value < 1000 { value.to_string() } else { format!("{},{:03}", number(value / 1000), value % 1000) }
}

pub fn composition_link(key: &Key) -> Markup {
    html! { a.name href=(Query::of(key).to("composition")) { span.dim { (key.namespace) "/" } (short(&key.name, 80)) } }
}

pub fn synthesizer_link(name: &str) -> Markup {
    html! { @if !name.is_empty() { a href=(Query::named(name).to("synthesizer")) { (short(name, 80)) } } }
}

/// Lines that are each led by a space, `-` or `+`. `rest` says where the whole is, if it is cut.
pub fn difference(diff: &str, limit: usize, rest: &str) -> Markup {
    let mut room = limit;
    let fits = |line: &String| {
        room.checked_sub(line.len() + 30 + 5 * line.matches(['"', '&', '<', '>']).count())
            .map(|left| room = left)
            .is_some()
    };
    let lines = Vec::from_iter(diff.lines().map(|line| shorten(line, limit / 8)).take_while(fits));
    html! {
        pre.diff tabindex="0" {
            @for line in &lines {
                @match line.chars().next() {
                    Some('+') => ins { (line) },
                    Some('-') => del { (line) },
                    _ => span { (line) },
                }
            }
            @if let more @ 1.. = diff.lines().count() - lines.len() { span.dim { "… and " (number(more)) " more lines, which " (rest) " shows" } }
        }
    }
}

/// The button that leads to the question about an action.
pub async fn action(site: &Site, action: &Action, subject: &Query) -> Markup {
    let (word, label) = action.words();
    match action.forbidden(site, subject).await {
        Some(why) => html! { button.button disabled title=(why) { (label) small { "forbidden" } } },
        None => {
            html! { a.button.primary[word.starts_with("approve")] href=(subject.with("action", word).to("confirm")) { (label) } }
        }
    }
}

/// One page of a list, and the links to the others.
pub struct Page<'a, T> {
    pub items: &'a [T],
    pub links: Markup,
}

/// `parameter` holds the number of the page, from 1.
pub fn paged<'a, T>(all: &'a [T], size: usize, screen: &str, query: &Query, parameter: &str) -> Page<'a, T> {
    let last = all.len().div_ceil(size).max(1);
    let page = query.get(parameter).parse().unwrap_or(1_usize).clamp(1, last);
    let (start, end) = ((page - 1) * size, all.len().min(page * size));
    let link = |label: &str, to: usize| {
        html! {
            @if (1..=last).contains(&to) { a href=(query.with("done", "").with(parameter, to).to(screen)) { (label) } } @else { span.dim { (label) } }
        }
    };
    let links = html! {
        @if last > 1 {
            nav.pages aria-label="Pages" { (link("Previous", page - 1)) span { (number(start + 1)) "–" (number(end)) " of " (number(all.len())) } (link("Next", page + 1)) }
        }
    };
    Page { items: &all[start..end], links }
}

/// Shares of a whole, side by side. The same numbers always stand beside it in words.
pub fn bar(shares: impl Iterator<Item = (Tone, usize)> + Clone) -> Markup {
    let whole = shares.clone().map(|(_, share)| share).sum::<usize>().max(1);
    let starts = shares.scan(0, |sum, (tone, share)| Some((tone, std::mem::replace(sum, *sum + share), share)));
    html! {
        svg.bar viewBox={ "0 0 " (whole) " 1" } preserveAspectRatio="none" aria-hidden="true" {
            @for (tone, start, share) in starts { rect.(tone) x=(start) width=(share) height="1" {} }
        }
    }
}
