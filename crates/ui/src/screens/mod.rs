//! The screens, and the frame around them. Maud escapes every value, and nothing here opts out of that.

pub mod composition;
pub mod confirm;
pub mod fleet;
mod graph;
pub mod manifest;
pub mod pipeline;
pub mod preview;
mod rollout;
pub mod synthesizer;
pub mod synthesizers;
mod widgets;

use http::StatusCode;
use maud::{DOCTYPE, Markup, html};

use self::widgets::{Tone, notice, sentence};
use crate::query::Query;
use crate::site::Site;

/// The tabs, each with its screen first among those that belong to it.
const TABS: [(&str, &[&str]); 3] = [
    ("Fleet", &["", "composition", "manifest"]),
    ("Synthesizers", &["synthesizers", "synthesizer", "preview"]),
    ("Pipeline", &["pipeline"]),
];

/// The part of a page inside the frame.
pub struct Screen {
    pub title: String,
    pub body: Markup,
    /// Whether the browser keeps fetching the screen.
    pub live: bool,
}

impl Screen {
    fn live(title: impl Into<String>, body: Markup) -> Self {
        Self { title: title.into(), body, live: true }
    }

    fn loading(title: &str, what: &str) -> Self {
        Self::live(title, html! { .blank.loading role="status" { h1 { "Loading" } p { (what) } } })
    }
}

/// The screen that explains an error.
pub fn failure(status: StatusCode, error: &anyhow::Error) -> Screen {
    let title = match status {
        StatusCode::FORBIDDEN => "Forbidden",
        StatusCode::BAD_GATEWAY => "The cluster does not answer",
        StatusCode::CONFLICT => "That cannot be done",
        _ => "Not found",
    };
    let why = format!("{error:#}");
    let body = html! {
        .blank.bad role="alert" {
            h1 { (title) }
            p { (widgets::short(&why, 2000)) }
            @if status == StatusCode::FORBIDDEN {
                p {
                    "The page has your own rights. If they cover one namespace, start it with "
                    code { "rondo ui -n NAMESPACE" }
                    "."
                }
            }
            a.button href="./" { "Go to the fleet" }
        }
    };
    Screen::live(title, body)
}

/// The whole page: a screen in its frame. `path` picks the current tab.
pub fn layout(site: &Site, path: &str, query: &Query, Screen { title, body, live }: Screen) -> String {
    let sample = site.monitor.sample();
    let shard = &site.config.shard;
    let page = html! {
        (DOCTYPE)
        html lang="en" {
            head {
                meta charset="utf-8";
                meta name="viewport" content="width=device-width, initial-scale=1";
                title { (title) " · Rondo" }
                link rel="icon" href="icon.svg";
                link rel="stylesheet" href="app.css";
                script src="app.js" {}
            }
            body {
                a.skip href="#app" { "Skip to the content" }
                header {
                    a.brand href="./" { img src="icon.svg" alt=""; "Rondo" }
                    nav aria-label="Screens" {
                        @for (name, screens) in TABS {
                            a href=(Query::default().to(screens[0]))
                                aria-current=[screens.contains(&path).then_some("page")] {
                                (name)
                            }
                        }
                    }
                    span.cluster {
                        (site.home().url())
                        @if let Some(namespace) = &shard.namespace { " · " (namespace) }
                    }
                    @if live { span #pulse { span.on { "Live" } span.off { "Offline" } } }
                    button #theme type="button" aria-label="Switch between light and dark" {}
                }
                #lost role="alert" hidden {
                    (notice(Tone::Bad, html! {
                        "The connection to " code { "rondo" }
                        " is lost, so this is how things last stood. The page keeps trying."
                    }))
                }
                @if !query.get("done").is_empty() {
                    #done role="status" { (notice(Tone::Good, html! { (sentence(query.get("done"))) })) }
                }
                main #app tabindex="-1" data-live[live] {
                    #alerts {
                        @if let Some(error) = site.cache.outage() {
                            (notice(Tone::Bad, html! {
                                "The connection to the cluster is lost, so this is how things last stood: " (error)
                            }))
                        }
                        @for missing in sample.iter().flat_map(|sample| sample.pipeline.missing()) {
                            (notice(Tone::Bad, html! {
                                (sentence(&missing.absence())) " " a href="./pipeline" { "See the pipeline." }
                            }))
                        }
                    }
                    (body)
                }
            }
        }
    };
    page.into_string()
}
