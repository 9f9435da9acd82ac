//! Draws a Composition from its inputs, through its Synthesizer and groups, to its objects.

use std::cmp::Ordering;

use maud::{Markup, html};
use rondo_inspect::status::{Detail, Health, Part, State};
use rondo_objects::identity::{Key, describe, is_pseudo};

use super::widgets::{Tone, paged, short};
use crate::query::Query;

/// How many objects one drawing has, and how many inputs.
const OBJECTS: usize = 60;
const INPUTS: usize = 24;
/// The height of a row and of a node, in pixels.
const ROW: usize = 62;
const NODE: usize = 52;
/// Where each column begins and ends, in percent of the width.
const SOURCES: (f32, f32) = (0.0, 19.0);
const FUNCTION: (f32, f32) = (23.0, 40.0);
const GROUPS: (f32, f32) = (44.0, 55.0);
const OUTPUTS: (f32, f32) = (59.0, 100.0);

pub fn tone(part: &Part) -> Tone {
    match part.state {
        State::Failed => Tone::Bad,
        State::Ready if part.relapse().is_some() => Tone::Bad,
        _ if part.drift.is_some() => Tone::Alert,
        State::Waiting => Tone::Busy,
        State::Idle => Tone::Idle,
        State::Ready => Tone::Good,
    }
}

/// How a part stands, in words.
pub fn remarks(part: &Part) -> String {
    let state = match part.state {
        State::Ready if part.relapse().is_some() => "Was ready",
        State::Ready => "Ready",
        State::Waiting => "Waiting",
        State::Idle => "Idle",
        State::Failed => "Failed",
    };
    let health = match &part.health {
        Some(Health::Healthy) if part.state == State::Ready => Some("healthy".into()),
        Some(Health::Unknown) => Some("health unknown".into()),
        _ => part.relapse().map(|why| format!("unhealthy: {why}")),
    };
    let said = [
        Some(state.into()),
        Some(part.message.clone()),
        health,
        part.drift.as_ref().map(|what| format!("drifted: {what}")),
    ];
    Vec::from_iter(said.into_iter().flatten().filter(|text: &String| !text.is_empty())).join(" · ")
}

struct Node {
    column: (f32, f32),
    row: usize,
    tone: Tone,
    kind: String,
    name: String,
    remarks: String,
    link: Option<String>,
}

impl Node {
    fn of(part: &Part, column: (f32, f32), row: usize, own_namespace: &str, link: Option<String>) -> Self {
        let object = &part.object;
        let namespace = if object.namespace == own_namespace { "" } else { &object.namespace };
        let (kind, name) = match is_pseudo(&object.kind) {
            true => (String::new(), describe(object)),
            false => (object.kind.kind.clone(), Key::new(namespace, &object.name).to_string()),
        };
        let remarks =
            if part.key.is_empty() { remarks(part) } else { format!("Input {} · {}", part.key, remarks(part)) };
        Self { column, row, tone: tone(part), kind, name, remarks, link }
    }

    fn middle(&self) -> usize {
        self.row * ROW + NODE / 2
    }

    fn edge_to(&self, next: &Self) -> String {
        let (from, to, y, next_y) = (self.column.1, next.column.0, self.middle(), next.middle());
        let bend = from.midpoint(to);
        // The edges of a fan share one trunk.
        match y.cmp(&next_y) {
            Ordering::Equal => format!("M{from} {y}H{to}"),
            Ordering::Less => format!("M{from} {y}H{bend}V{}q0 10 .8 10H{to}", next_y - 10),
            Ordering::Greater => format!("M{from} {y}H{}q.8 0 .8 -10V{next_y}H{to}", bend - 0.8),
        }
    }

    fn draw(&self) -> Markup {
        let (name, remarks) = (short(&self.name, 120), short(&self.remarks, 240));
        let text = html! { b { span.dim { (self.kind) } " " (name) } small { (remarks) } };
        html! {
            foreignObject x={ (self.column.0) "%" } y=(self.row * ROW) width={ (self.column.1 - self.column.0) "%" } height=(NODE) {
                a.node.(self.tone) href=[&self.link] title={ (self.kind) " " (name) "\n" (remarks) } { (text) }
            }
        }
    }
}

/// The drawing, and the links to its other pages.
pub fn draw(detail: &Detail, query: &Query) -> (Markup, Markup) {
    let (namespace, this) = (&detail.row.namespace, Query::of(&detail.row.key()));
    let mut objects = Vec::from_iter(
        detail.groups.iter().enumerate().flat_map(|(index, group)| group.objects.iter().map(move |part| (index, part))),
    );
    // What is wrong comes on the first page.
    if objects.len() > OBJECTS {
        objects.sort_by_key(|(_, part)| {
            [Tone::Bad, Tone::Alert, Tone::Busy].iter().position(|one| *one == tone(part)).unwrap_or(3)
        });
    }
    let page = paged(&objects, OBJECTS, "composition", query, "page");
    let mut shown = page.items.to_vec();
    shown.sort_by_key(|(group, _)| *group);

    let sources = sources(detail);
    let link = Some(Query::named(&detail.source.object.name).to("synthesizer"))
        .filter(|_| !detail.source.object.name.is_empty());
    let function = Node::of(&detail.source, FUNCTION, 0, "", link);
    let (mut edges, mut nodes) = (Vec::from_iter(sources.iter().map(|one| one.edge_to(&function))), Vec::new());
    let (mut row, mut previous) = (0, None);
    for members in shown.chunk_by(|a, b| a.0 == b.0) {
        let group = &detail.groups[members[0].0];
        let tones = Vec::from_iter(group.objects.iter().map(tone));
        let worst = [Tone::Bad, Tone::Alert, Tone::Busy, Tone::Idle].into_iter().find(|one| tones.contains(one));
        let remarks = format!("{} of {} OK", tones.iter().filter(|one| **one == Tone::Good).count(), tones.len());
        let name = format!("Group {}", group.group);
        let node = Node {
            column: GROUPS,
            row,
            tone: worst.unwrap_or(Tone::Good),
            kind: String::new(),
            name,
            remarks,
            link: None,
        };
        // A later group waits for the one above it.
        edges.push(previous.replace(row).map_or_else(
            || function.edge_to(&node),
            |above| format!("M{} {}V{}", GROUPS.0.midpoint(GROUPS.1), above * ROW + NODE, row * ROW),
        ));
        let leaf = |(offset, (_, part)): (usize, &(usize, &Part))| {
            Node::of(part, OUTPUTS, row + offset, namespace, Some(this.with("object", &part.id).to("manifest")))
        };
        let leaves = Vec::from_iter(members.iter().enumerate().map(leaf));
        edges.extend(leaves.iter().map(|leaf| node.edge_to(leaf)));
        nodes.extend([node].into_iter().chain(leaves));
        row += members.len();
    }
    if shown.is_empty() {
        let (name, remarks) = ("No objects".into(), "It has none so far".into());
        nodes.push(Node { column: OUTPUTS, row, tone: Tone::Idle, kind: String::new(), name, remarks, link: None });
        edges.extend(nodes.iter().map(|node| function.edge_to(node)));
    }
    let height = row.max(sources.len()) * ROW - (ROW - NODE);
    let drawing = html! {
        .graph {
            svg width="100%" height=(height) role="group" aria-label="From the inputs to the objects" {
                svg viewBox={ "0 0 100 " (height) } preserveAspectRatio="none" aria-hidden="true" { path.edges d=(edges.concat()) {} }
                @for node in sources.iter().chain([&function]).chain(&nodes) { (node.draw()) }
            }
        }
    };
    (drawing, page.links)
}

/// The Composition or its instance, then its inputs and dependencies.
fn sources(detail: &Detail) -> Vec<Node> {
    let row = &detail.row;
    let (kind, name) = detail.instance.as_ref().map_or(("Composition", &row.name), |one| (&one.kind.kind, &one.name));
    let own = Node {
        column: SOURCES,
        row: 0,
        tone: row.standing().into(),
        kind: kind.into(),
        name: name.clone(),
        remarks: row.status.clone(),
        link: None,
    };
    let inputs = detail.inputs.iter().map(|part| (part, None));
    let dependencies = detail
        .dependencies
        .iter()
        .map(|part| (part, Some(Query::of(&Key::new(&part.object.namespace, &part.object.name)).to("composition"))));
    let mut parts = Vec::from_iter(inputs.chain(dependencies));
    let more = parts.len().saturating_sub(INPUTS);
    parts.sort_by_key(|(part, _)| more > 0 && tone(part) == Tone::Good);
    let nodes = parts
        .into_iter()
        .take(INPUTS)
        .zip(1..)
        .map(|((part, link), at)| Node::of(part, SOURCES, at, &row.namespace, link));
    let (name, remarks) = (format!("{more} more"), "rondo status lists them all".into());
    let rest = (more > 0).then_some(Node {
        column: SOURCES,
        row: INPUTS + 1,
        tone: Tone::Idle,
        kind: String::new(),
        name,
        remarks,
        link: None,
    });
    [own].into_iter().chain(nodes).chain(rest).collect()
}
