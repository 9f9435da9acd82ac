//! Says what an action will do, and asks.

use anyhow::Result;
use maud::{Markup, html};
use rondo_inspect::actions::{OnComposition, OnRollout};
use rondo_inspect::inputs::InputDifference;
use rondo_inspect::text;
use rondo_objects::words::count;

use super::Screen;
use super::widgets::{Tone, difference, notice, short};
use crate::actions::{Action, Proposal};
use crate::query::Query;
use crate::site::Site;

const DIFFERENCE_BYTES: usize = 10_000;

pub async fn screen(site: &Site, query: &Query) -> Result<Screen> {
    let action = Action::parse(query)?;
    let key = query.key();
    let Proposal { write, details, inputs, token } = action.propose(site, query).await?;
    let forbidden = action.forbidden(site, query).await;
    let label = action.label();

    let title = match action {
        Action::Composition(OnComposition::ApproveDeletions) | Action::Rollout(OnRollout::ApproveDeletions) => {
            format!("Approve the deletions of {key}?")
        }
        Action::Composition(_) => format!("{label} {key}?"),
        Action::Rollout(OnRollout::Approve(_)) => format!("Approve the next step of {key}?"),
        Action::Rollout(_) => format!("{label} the rollout of {key}?"),
    };
    let body = html! {
        form.card.question method="post" action=(query.with("token", token).to("act")) {
            h1 { (title) }
            p { (write.effect) }
            @if !details.is_empty() { (notice(Tone::Alert, html! { (short(&details, 2000)) })) }
            @for InputDifference { input, diff } in &inputs {
                h2 { "Input " (short(input, 400)) }
                @match diff {
                    Some(diff) => (difference(diff, DIFFERENCE_BYTES, "rondo rollout status")),
                    None => p.dim { "Its content is secret or no longer kept, and is not shown." },
                }
            }
            @if !write.objects.is_empty() { (deletions(&write.objects)) }
            p.dim { "It sends this merge patch, with your credentials:" }
            pre { (text::yaml(&write.patch)?) }
            @if let Some(why) = &forbidden { (notice(Tone::Bad, html! { (why) })) }
            .actions {
                a.button #cancel href=(Query::of(&key).to(action.screen())) autofocus { "Cancel" }
                button.button.primary.grave[action.is_grave()] disabled[forbidden.is_some()] { (label) }
            }
        }
    };
    Ok(Screen { title, body, live: false })
}

/// Lists every object that an approval deletes, since the approval is for exactly what was shown.
fn deletions(objects: &[String]) -> Markup {
    html! {
        h2 { (count(objects.len(), "object")) " to delete" }
        ul #doomed {
            @for object in objects { li { (short(object, 1000)) } }
        }
    }
}
