//! A rollout as a picture: a cell for each Composition, by step.

use maud::{Markup, html};
use rondo_api::Synthesizer;
use rondo_inspect::fleet::{Member, Progress};
use rondo_objects::identity::Key;
use rondo_schedule::rollout::step_name;

use super::widgets::*;
use crate::query::Query;

/// About so many bytes of a screen go to cells. A step that has more is paged.
const ROOM: usize = 80_000;
const MOST: usize = 240;

fn look(progress: Progress) -> (Tone, &'static str) {
    match progress {
        Progress::Failed => (Tone::Bad, "failed"),
        Progress::Stalled => (Tone::Alert, "stalled"),
        Progress::Updating => (Tone::Busy, "updating"),
        Progress::Updated => (Tone::Good, "up to date"),
        Progress::Waiting => (Tone::Idle, "waiting"),
        Progress::Exempt => (Tone::Paused, "pinned or suspended"),
    }
}

pub fn draw(synthesizer: &Synthesizer, members: &[&Member], query: &Query) -> Markup {
    let (policy, state) = (synthesizer.spec.rollout.as_ref(), synthesizer.status.rollout.as_ref());
    let mut steps =
        vec![<[Vec<&Member>; Progress::ALL.len()]>::default(); policy.map_or(0, |policy| policy.steps.len()) + 1];
    for member in members {
        steps.get_mut(member.place.step).into_iter().for_each(|step| step[member.place.progress as usize].push(member));
    }
    let last = steps.len() - 1;
    let shown = Vec::from_iter(
        steps.iter().enumerate().filter(|(index, step)| *index < last || step.iter().any(|some| !some.is_empty())),
    );
    let longest = members.iter().map(|member| member.row.name.len() + member.row.namespace.len()).max().unwrap_or(0);
    let cells = (ROOM / (110 + 2 * longest) / shown.len().max(1)).clamp(1, MOST);
    html! {
        @if members.is_empty() { (empty("No Compositions", html! { "None of those that this page sees uses this Synthesizer." })) } @else {
            ol.steps {
                @for (index, step) in shown {
                    @let all = step.concat();
                    @let page = paged(&all, cells, "synthesizer", query, &format!("step{index}"));
                    @let rule = policy.and_then(|policy| policy.steps.get(index));
                    li {
                        .about {
                            h3 { (policy.filter(|_| last > 0).map_or("All", |policy| step_name(policy, index))) }
                            @if let Some(status) = state.filter(|state| state.number > state.ended).and_then(|state| state.steps.get(index)) {
                                (badge(Tone::of_phase(&status.phase), &status.phase))
                            }
                            p.dim {
                                @if rule.is_some_and(|rule| rule.approval) { "Needs approval. " }
                                @if let Some(soak) = rule.map(|rule| &rule.soak).filter(|soak| !soak.is_empty()) { "Soaks for " (soak) "." }
                            }
                        }
                        div {
                            .legend {
                                @for (progress, some) in Progress::ALL.into_iter().zip(step).filter(|(_, some)| !some.is_empty()) {
                                    span.marked.(look(progress).0) { (number(some.len())) " " (look(progress).1) }
                                }
                                @if all.is_empty() { span.dim { "It has no Compositions." } }
                                (page.links)
                            }
                            .cells { @for member in page.items { (cell(member)) } }
                        }
                    }
                }
            }
        }
        @if let Some(state) = state.filter(|state| !state.blockers.is_empty()) {
            ul.list #blockers {
                @for one in state.blockers.iter().take(10) {
                    li.marked.(if one.failed { Tone::Bad } else { Tone::Busy }) {
                        div { (composition_link(&Key::parse(&one.composition).unwrap_or_default())) p { (short(&one.message, 400)) } }
                    }
                }
            }
        }
    }
}

fn cell(Member { row, place, .. }: &Member) -> Markup {
    let (key, (tone, word)) = (row.key(), look(place.progress));
    html! { a.(tone) href=(Query::of(&key).to("composition")) title={ (key) ": " (word) ", revision " (place.revision) } {} }
}
