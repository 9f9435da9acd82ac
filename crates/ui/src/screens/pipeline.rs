//! The four stages, and the dead letters.

use maud::{Markup, html};
use rondo_bus::Stage;
use rondo_inspect::pipeline::{DeadLetters, Lease, StageState};
use rondo_objects::words::count;

use super::Screen;
use super::widgets::{Tone, badge, card, notice, number, sentence, short};
use crate::monitor::{RATES, Sample};
use crate::site::Site;

const REPLICAS: usize = 6;
/// The rate that is given in figures is the mean of so many samples.
const SMOOTHED: usize = 5;

pub fn screen(site: &Site) -> Screen {
    let Some(sample) = site.monitor.sample() else {
        return Screen::loading("Pipeline", "The stages are being looked for.");
    };
    let pipeline = &sample.pipeline;
    let prefix = site.config.names.prefix();
    let body = html! {
        .title {
            h1 { "Pipeline" }
            p.dim #lease {
                @match &pipeline.lease {
                    Lease::Held(host) => { "The active watcher is on " (short(host, 100)) "." }
                    Lease::Lapsed => "No watcher holds the Lease.",
                    Lease::Absent => "There is no Lease.",
                    Lease::Unknown(why) => { "The Lease is unknown: " (short(why, 300)) }
                }
            }
        }
        #notices {
            @if let Err(why) = &pipeline.dead_letters {
                (notice(Tone::Alert, html! {
                    "NATS is not at hand, so this is what Kubernetes knows. For queues, rates and dead letters, give "
                    code { "rondo ui" }
                    " a "
                    code { "--nats-url" }
                    ". "
                    span.dim { (sentence(&short(&why.to_string(), 500))) }
                }))
            }
        }
        ol.stages { @for state in &pipeline.stages { (stage(&sample, state)) } }
        @if let Ok(dead) = &pipeline.dead_letters {
            (card("Dead letters", html! { (number(dead.count as usize)) " kept" }, dead_letters(dead, prefix)))
        }
    };
    Screen::live("Pipeline", body)
}

fn stage(sample: &Sample, state: &StageState) -> Markup {
    let job = match state.stage {
        Stage::Watcher => "Notices changes, and takes requests",
        Stage::Synthesizer => "Runs the functions",
        Stage::Slicer => "Stores their output",
        Stage::Applier => "Applies, prunes and repairs",
    };
    let rates = Vec::from_iter(sample.rates.iter().map(|rates| rates[state.stage as usize]));
    let recent = &rates[rates.len().saturating_sub(SMOOTHED)..];
    let is_missing = sample.pipeline.missing().any(|missing| missing.stage == state.stage);

    html! {
        li.card id=(state.stage.as_str()) {
            .head {
                h2 { (state.stage.as_str()) }
                @match state.running {
                    _ if is_missing => (badge(Tone::Bad, "Not running")),
                    Some(running) => (badge(Tone::Good, &count(running, "replica"))),
                    None => (badge(Tone::Idle, "Unknown")),
                }
            }
            p.dim { (job) }
            @if let Some(queue) = &state.queue {
                dl {
                    div { dt { "Waiting" } dd.waiting { (number(queue.waiting as usize)) } }
                    div { dt { "In hand" } dd { (number(queue.in_hand as usize)) } }
                    div {
                        dt { "Per second" }
                        dd.rate {
                            @if recent.is_empty() {
                                "…"
                            } @else {
                                (format!("{:.1}", recent.iter().sum::<f64>() / recent.len() as f64))
                            }
                        }
                    }
                }
                (sparkline(&rates))
            }
            ul {
                @for replica in state.replicas.iter().take(REPLICAS) {
                    li { span { (short(&replica.host, 100)) } span.dim { (short(&replica.version, 20)) } }
                }
                @if state.replicas.len() > REPLICAS { li.dim { "and " (state.replicas.len() - REPLICAS) " more" } }
            }
        }
    }
}

fn sparkline(rates: &[f64]) -> Markup {
    let peak = rates.iter().copied().fold(1.0, f64::max);
    // The line ends at the right edge, however few rates there are.
    let first = RATES + 1 - rates.len().max(1);
    let points = String::from_iter(rates.iter().zip(first..).map(|(rate, x)| format!("L{x} {:.2}", 1.0 - rate / peak)));
    html! {
        svg.spark viewBox={ "1 -0.05 " (RATES - 1) " 1.1" } preserveAspectRatio="none" role="img"
            aria-label="Its rate in the last minutes" {
            path d={ "M1 1H" (first) (points) "V1Z" } {}
        }
    }
}

fn dead_letters(dead: &DeadLetters, prefix: &str) -> Markup {
    html! {
        @if dead.count == 0 {
            p.nothing { "There are none: every message could be handled." }
        } @else {
            table #dead {
                thead { tr { th { "No." } th { "Subject" } th { "Reason" } } }
                tbody {
                    @for (sequence, letter) in &dead.newest {
                        tr {
                            td.fit { (sequence) }
                            td.fit { code { (short(&letter.subject, 80)) } }
                            td.message { (short(&letter.reason, 600)) }
                        }
                    }
                }
            }
            p.nothing {
                "Once its cause is mended, "
                code { "nats request " (prefix) ".replay NUMBER" }
                " sends a letter again."
            }
        }
    }
}
