//! Draws a Composition from its inputs, through its Synthesizer and groups, to its objects.

use std::cmp::Ordering;

use maud::{Markup, html};
use rondo_inspect::status::{Component, Detail, Health, State};
use rondo_objects::identity::{Key, describe, is_pseudo};

use super::widgets::{Tone, paged, short};
use crate::query::Query;

/// The most objects of one drawing.
const MAX_OBJECTS: usize = 60;
/// The most inputs and dependencies of one drawing.
const MAX_INPUTS: usize = 24;
/// In pixels.
const ROW_HEIGHT: usize = 62;
const NODE_HEIGHT: usize = 52;

/// Where a column begins and ends, in percent of the width.
#[derive(Clone, Copy)]
struct Column {
    left: f32,
    right: f32,
}

const SOURCES: Column = Column { left: 0.0, right: 19.0 };
const FUNCTION: Column = Column { left: 23.0, right: 40.0 };
const GROUPS: Column = Column { left: 44.0, right: 55.0 };
const OUTPUTS: Column = Column { left: 59.0, right: 100.0 };

pub fn tone(part: &Component) -> Tone {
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
pub fn remarks(part: &Component) -> String {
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

    let mut remarks = vec![state.to_owned()];
    if !part.message.is_empty() {
        remarks.push(part.message.clone());
    }
    if let Some(health) = health {
        remarks.push(health);
    }
    if let Some(drift) = &part.drift {
        remarks.push(format!("drifted: {drift}"));
    }
    remarks.join(" · ")
}

/// One box of the drawing.
struct Node {
    column: Column,
    row: usize,
    tone: Tone,
    kind: String,
    name: String,
    remarks: String,
    link: Option<String>,
}

impl Node {
    /// The box of an object. Its namespace is shown unless that is `own_namespace`.
    fn of(part: &Component, column: Column, row: usize, own_namespace: &str, link: Option<String>) -> Self {
        let object = &part.object;
        let namespace = if object.namespace == own_namespace { "" } else { &object.namespace };
        let (kind, name) = if is_pseudo(&object.kind) {
            (String::new(), describe(object))
        } else {
            (object.kind.kind.clone(), Key::new(namespace, &object.name).to_string())
        };
        let remarks =
            if part.key.is_empty() { remarks(part) } else { format!("Input {} · {}", part.key, remarks(part)) };
        Self { column, row, tone: tone(part), kind, name, remarks, link }
    }

    /// A box that stands for no object.
    fn label(column: Column, row: usize, tone: Tone, name: &str, remarks: &str) -> Self {
        Self { column, row, tone, kind: String::new(), name: name.into(), remarks: remarks.into(), link: None }
    }

    fn middle(&self) -> usize {
        self.row * ROW_HEIGHT + NODE_HEIGHT / 2
    }

    /// The SVG path to a node of a later column.
    fn edge_to(&self, next: &Self) -> String {
        let (from, y) = (self.column.right, self.middle());
        let (to, next_y) = (next.column.left, next.middle());
        let bend = from.midpoint(to);
        // The edges of a fan share one trunk.
        match y.cmp(&next_y) {
            Ordering::Equal => format!("M{from} {y}H{to}"),
            Ordering::Less => format!("M{from} {y}H{bend}V{}q0 10 .8 10H{to}", next_y - 10),
            Ordering::Greater => format!("M{from} {y}H{}q.8 0 .8 -10V{next_y}H{to}", bend - 0.8),
        }
    }

    /// The SVG path from the node in an earlier row of the same column.
    fn edge_from_above(&self, row: usize) -> String {
        let x = self.column.left.midpoint(self.column.right);
        format!("M{x} {}V{}", row * ROW_HEIGHT + NODE_HEIGHT, self.row * ROW_HEIGHT)
    }

    fn draw(&self) -> Markup {
        let Column { left, right } = self.column;
        let top = self.row * ROW_HEIGHT;
        let name = short(&self.name, 120);
        let remarks = short(&self.remarks, 240);
        html! {
            foreignObject x={ (left) "%" } y=(top) width={ (right - left) "%" } height=(NODE_HEIGHT) {
                a.node.(self.tone) href=[&self.link] title={ (self.kind) " " (name) "\n" (remarks) } {
                    b { span.dim { (self.kind) } " " (name) }
                    small { (remarks) }
                }
            }
        }
    }
}

/// An object, and the index of its group.
#[derive(Clone, Copy)]
struct GroupedPart<'a> {
    group: usize,
    part: &'a Component,
}

/// The nodes to the right of the function, and the edges that lead to them.
#[derive(Default)]
struct Outputs {
    nodes: Vec<Node>,
    edges: String,
}

/// The drawing, and the links to its other pages.
pub fn draw(detail: &Detail, query: &Query) -> (Markup, Markup) {
    let objects = objects_in_page_order(detail);
    let page = paged(&objects, MAX_OBJECTS, "composition", query, "page");
    let mut shown = page.items.to_vec();
    shown.sort_by_key(|object| object.group);

    let synthesizer = &detail.source.object.name;
    let link = if synthesizer.is_empty() { None } else { Some(Query::named(synthesizer).to("synthesizer")) };
    let function = Node::of(&detail.source, FUNCTION, 0, "", link);
    let sources = sources(detail);
    let outputs = outputs(detail, &shown, &function);

    let edges = String::from_iter(sources.iter().map(|source| source.edge_to(&function))) + &outputs.edges;
    let height = shown.len().max(sources.len()) * ROW_HEIGHT - (ROW_HEIGHT - NODE_HEIGHT);
    let drawing = html! {
        .graph {
            svg width="100%" height=(height) role="group" aria-label="From the inputs to the objects" {
                svg viewBox={ "0 0 100 " (height) } preserveAspectRatio="none" aria-hidden="true" {
                    path.edges d=(edges) {}
                }
                @for node in sources.iter().chain([&function]).chain(&outputs.nodes) { (node.draw()) }
            }
        }
    };
    (drawing, page.links)
}

/// All objects. If they need several pages, the ones with a problem come first.
fn objects_in_page_order(detail: &Detail) -> Vec<GroupedPart<'_>> {
    let mut objects = Vec::new();
    for (index, group) in detail.groups.iter().enumerate() {
        objects.extend(group.objects.iter().map(|part| GroupedPart { group: index, part }));
    }
    if objects.len() > MAX_OBJECTS {
        objects.sort_by_key(|object| match tone(object.part) {
            Tone::Bad => 0,
            Tone::Alert => 1,
            Tone::Busy => 2,
            _ => 3,
        });
    }
    objects
}

/// A row for each of the objects, which are sorted by group, and a node for each group beside its first object.
fn outputs(detail: &Detail, objects: &[GroupedPart], function: &Node) -> Outputs {
    if objects.is_empty() {
        let node = Node::label(OUTPUTS, 0, Tone::Idle, "No objects", "It has none so far");
        return Outputs { edges: function.edge_to(&node), nodes: vec![node] };
    }

    let composition = Query::of(&detail.row.key());
    let mut outputs = Outputs::default();
    let mut row = 0;
    let mut previous_group_row = None;
    for members in objects.chunk_by(|a, b| a.group == b.group) {
        let group = group_node(detail, members[0].group, row);
        // A later group waits for the one above it.
        outputs.edges += &match previous_group_row {
            Some(above) => group.edge_from_above(above),
            None => function.edge_to(&group),
        };
        previous_group_row = Some(row);

        let mut leaves = Vec::new();
        for GroupedPart { part, .. } in members {
            let link = composition.with("object", &part.id).to("manifest");
            let leaf = Node::of(part, OUTPUTS, row, &detail.row.namespace, Some(link));
            outputs.edges += &group.edge_to(&leaf);
            leaves.push(leaf);
            row += 1;
        }
        outputs.nodes.push(group);
        outputs.nodes.extend(leaves);
    }
    outputs
}

/// A group has the tone of its worst object.
fn group_node(detail: &Detail, index: usize, row: usize) -> Node {
    let group = &detail.groups[index];
    let tones = Vec::from_iter(group.objects.iter().map(tone));
    let worst = [Tone::Bad, Tone::Alert, Tone::Busy, Tone::Idle].into_iter().find(|tone| tones.contains(tone));
    let good = tones.iter().filter(|tone| **tone == Tone::Good).count();
    let remarks = format!("{good} of {} OK", tones.len());
    Node::label(GROUPS, row, worst.unwrap_or(Tone::Good), &format!("Group {}", group.group), &remarks)
}

/// The Composition or its instance, then its inputs and dependencies.
fn sources(detail: &Detail) -> Vec<Node> {
    let composition = &detail.row;
    let (kind, name) = match &detail.instance {
        Some(instance) => (instance.kind.kind.as_str(), &instance.name),
        None => ("Composition", &composition.name),
    };
    let own = Node::label(SOURCES, 0, composition.state().into(), name, &composition.status);
    let mut nodes = vec![Node { kind: kind.into(), ..own }];

    let mut parts = Vec::from_iter(detail.inputs.iter().map(|input| (input, None)));
    for dependency in &detail.dependencies {
        let key = Key::new(&dependency.object.namespace, &dependency.object.name);
        parts.push((dependency, Some(Query::of(&key).to("composition"))));
    }
    let left_out = parts.len().saturating_sub(MAX_INPUTS);
    if left_out > 0 {
        // The ones that are well are left out first.
        parts.sort_by_key(|(part, _)| tone(part) == Tone::Good);
    }

    for (part, link) in parts.into_iter().take(MAX_INPUTS) {
        nodes.push(Node::of(part, SOURCES, nodes.len(), &composition.namespace, link));
    }
    if left_out > 0 {
        let name = format!("{left_out} more");
        nodes.push(Node::label(SOURCES, nodes.len(), Tone::Idle, &name, "rondo status lists them all"));
    }
    nodes
}
