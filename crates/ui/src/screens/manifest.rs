//! The manifest of one object.

use anyhow::Result;
use maud::html;
use rondo_api::Composition;
use rondo_inspect::records;
use rondo_inspect::status::Manifest;
use rondo_objects::identity::describe;

use super::Screen;
use super::widgets::{Tone, card, notice, paged, short};
use crate::query::Query;
use crate::site::Site;

/// Bytes of text to a page, which escaping can make six times as many.
const PAGE_BYTES: usize = 28_000;

pub async fn screen(site: &Site, query: &Query) -> Result<Screen> {
    let key = query.key();
    let composition: Composition = records::get(site.home(), &key).await?;
    let Manifest { object, yaml, note } = site.reader.manifest(&composition, query.get("object")).await?;
    let title = short(&describe(&object), 400);
    let pieces = pieces(&yaml);
    let page = paged(&pieces, 1, "manifest", query, "page");
    let body = html! {
        .title { div {
            p.crumbs { a href="./" { "Fleet" } " / " a href=(Query::of(&key).to("composition")) { (key) } }
            h1 { (title) }
            p.dim { (short(&object.kind.api_version, 300)) }
        } }
        @if let Some(note) = note { (notice(Tone::Idle, html! { (note) })) }
        @for piece in page.items {
            @let text = html! { pre #manifest tabindex="0" { (piece) } };
            (card("The manifest of the current synthesis", page.links.clone(), text))
        }
    };
    Ok(Screen::live(title, body))
}

/// Divides a text after whole lines where it can.
fn pieces(mut text: &str) -> Vec<&str> {
    let mut pieces = Vec::new();
    while !text.is_empty() {
        let most = text.floor_char_boundary(PAGE_BYTES);
        let end = match text[..most].rfind('\n') {
            Some(line_end) if most < text.len() && line_end > PAGE_BYTES / 2 => line_end + 1,
            _ => most,
        };
        pieces.push(&text[..end]);
        text = &text[end..];
    }
    pieces
}
