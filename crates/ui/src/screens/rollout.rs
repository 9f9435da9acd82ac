//! A rollout as a picture: a cell for each Composition, by step.

use maud::{Markup, html};
use rondo_api::Synthesizer;
use rondo_inspect::fleet::{Member, Progress};
use rondo_objects::identity::Key;
use rondo_schedule::rollout::step_name;

use super::widgets::{Tone, badge, composition_link, empty, number, paged, short};
use crate::query::Query;

/// About so many bytes of a screen go to cells. A step that has more is paged.
const BYTES_FOR_CELLS: usize = 80_000;
/// The bytes of a cell's markup, without the two mentions of its Composition.
const CELL_BYTES: usize = 110;
const MAX_CELLS: usize = 240;

/// The Compositions of one step, by their [`Progress`].
type StepMembers<'a> = [Vec<&'a Member>; Progress::ALL.len()];

/// The colour of a cell, and the word for it.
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
    let steps = by_step(synthesizer, members);
    let longest = members.iter().map(|member| member.row.name.len() + member.row.namespace.len()).max().unwrap_or(0);
    let cells = (BYTES_FOR_CELLS / (CELL_BYTES + 2 * longest) / steps.len().max(1)).clamp(1, MAX_CELLS);

    html! {
        @if members.is_empty() {
            (empty("No Compositions", html! { "None of those that this page sees uses this Synthesizer." }))
        } @else {
            ol.steps {
                @for (index, step) in steps.iter().enumerate() {
                    li { (about(synthesizer, index)) (step_cells(step, index, cells, query)) }
                }
            }
        }
        (blockers(synthesizer))
    }
}

/// The steps of the policy, and after them one for all other Compositions if there are any.
fn by_step<'a>(synthesizer: &Synthesizer, members: &[&'a Member]) -> Vec<StepMembers<'a>> {
    let named = synthesizer.spec.rollout.as_ref().map_or(0, |policy| policy.steps.len());
    let mut steps = vec![StepMembers::default(); named + 1];
    for member in members {
        if let Some(step) = steps.get_mut(member.place.step) {
            step[member.place.progress as usize].push(member);
        }
    }
    steps.pop_if(|rest| rest.iter().all(Vec::is_empty));
    steps
}

/// A step's name, its phase in a rollout that is under way, and what it waits for.
fn about(synthesizer: &Synthesizer, index: usize) -> Markup {
    let policy = synthesizer.spec.rollout.as_ref();
    let name = match policy {
        Some(policy) if !policy.steps.is_empty() => step_name(policy, index),
        _ => "All",
    };
    let rule = policy.and_then(|policy| policy.steps.get(index));
    let under_way = synthesizer.status.rollout.as_ref().filter(|rollout| rollout.number > rollout.ended);

    html! {
        .about {
            h3 { (name) }
            @if let Some(status) = under_way.and_then(|rollout| rollout.steps.get(index)) {
                (badge(Tone::of_phase(&status.phase), &status.phase))
            }
            p.dim {
                @if let Some(rule) = rule {
                    @if rule.approval { "Needs approval. " }
                    @if !rule.soak.is_empty() { "Soaks for " (rule.soak) "." }
                }
            }
        }
    }
}

fn step_cells(step: &StepMembers, index: usize, page_size: usize, query: &Query) -> Markup {
    let all = step.concat();
    let page = paged(&all, page_size, "synthesizer", query, &format!("step{index}"));
    html! {
        div {
            .legend {
                @for (progress, members) in Progress::ALL.into_iter().zip(step) {
                    @let (tone, word) = look(progress);
                    @if !members.is_empty() { span.marked.(tone) { (number(members.len())) " " (word) } }
                }
                @if all.is_empty() { span.dim { "It has no Compositions." } }
                (page.links)
            }
            .cells { @for member in page.items { (cell(member)) } }
        }
    }
}

fn blockers(synthesizer: &Synthesizer) -> Markup {
    let blockers = synthesizer.status.rollout.as_ref().map_or(&[][..], |rollout| &rollout.blockers);
    html! {
        @if !blockers.is_empty() {
            ul.list #blockers {
                @for blocker in blockers.iter().take(10) {
                    li.marked.(if blocker.failed { Tone::Bad } else { Tone::Busy }) {
                        div {
                            (composition_link(&Key::parse(&blocker.composition).unwrap_or_default()))
                            p { (short(&blocker.message, 400)) }
                        }
                    }
                }
            }
        }
    }
}

fn cell(Member { row, place, .. }: &Member) -> Markup {
    let key = row.key();
    let (tone, word) = look(place.progress);
    let link = Query::of(&key).to("composition");
    html! { a.(tone) href=(link) title={ (key) ": " (word) ", revision " (place.revision) } {} }
}
