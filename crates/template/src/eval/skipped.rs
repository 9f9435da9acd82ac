//! Skips an `if`, `with` or `range` whose condition is awaited.
//!
//! Nobody knows yet which part of such a block will run, so none does. The block's tree is read instead, to learn what
//! else has to wait: the variables that the block might set, and the document that it might print into.

use std::slice;

use super::Interpreter;
use super::sink::Sink;
use crate::awaiting::{MarkerKind, ReasonId};
use crate::error::ErrorCause;
use crate::functions::CHANGE_A_DICT;
use crate::syntax::{Call, Node, Operand, Pipeline, Slot};
use crate::value::Value;

/// How many templates deep a skipped block is searched for its first or last line.
const MAX_INCLUDES: usize = 4;

#[derive(Clone, Copy)]
enum Edge {
    First,
    Last,
}

impl Edge {
    fn of<T>(self, mut items: impl DoubleEndedIterator<Item = T>) -> Option<T> {
        match self {
            Self::First => items.next(),
            Self::Last => items.next_back(),
        }
    }
}

impl Interpreter<'_> {
    pub(super) fn skip(&mut self, node: &Node, reason: ReasonId, out: &mut Sink<'_>) -> Result<(), ErrorCause> {
        let nodes = slice::from_ref(node);
        let mut effects = SideEffects::default();
        effects.add_nodes(nodes, InnermostLoop::Running);
        for slot in effects.variables {
            self.variables[slot] = self.awaited.value(reason)?;
        }
        if effects.untraceable {
            self.awaited.block_output(reason);
        }

        let kind = if self.prints_whole_documents(nodes, out) {
            MarkerKind::SkippedDocuments
        } else {
            MarkerKind::SkippedBlock
        };
        out.write_marker(&self.awaited.marker(kind, reason))
    }

    /// Whether a block leaves the documents around it alone: it starts a document, or it stands between two and ends
    /// its own.
    fn prints_whole_documents(&self, nodes: &[Node], out: &Sink<'_>) -> bool {
        let line_at = |edge| self.literal_line_at(edge, nodes, MAX_INCLUDES).unwrap_or_default();
        if line_at(Edge::First).starts_with("---") {
            return true;
        }
        line_at(Edge::Last).ends_with("---") && self.is_between_documents(out)
    }

    fn is_between_documents(&self, out: &Sink<'_>) -> bool {
        let mut lines = out.as_str().lines().rev().map(|line| self.awaited.keep_only_value_markers(line).0);
        lines.find(|line| !line.trim().is_empty()).is_none_or(|line| line.trim() == "---")
    }

    /// The first or last line that a block prints besides comments, if that line is literal text.
    fn literal_line_at<'n>(&'n self, edge: Edge, nodes: &'n [Node], includes_left: usize) -> Option<&'n str> {
        let of_template =
            |name: &str| self.literal_line_at(edge, &self.find_template(name)?.body, includes_left.checked_sub(1)?);
        match edge.of(nodes.iter().filter(|node| may_print_content(node)))? {
            Node::Text { text, .. } => edge.of(content_lines(text)),
            Node::Action(Pipeline { first: Operand::Call(call), .. }) => of_template(included_name(call)?),
            Node::TemplateCall { name, .. } => of_template(name),
            Node::Choice { branches, .. } => self.literal_line_at(edge, &branches.first()?.body, includes_left),
            Node::Range { body, .. } => self.literal_line_at(edge, body, includes_left),
            Node::Action(_) | Node::Break | Node::Continue => None,
        }
    }
}

fn may_print_content(node: &Node) -> bool {
    match node {
        Node::Text { text, .. } => content_lines(text).next().is_some(),
        Node::Action(pipeline) => pipeline.targets.is_empty(),
        _ => true,
    }
}

/// The trimmed lines that are neither blank nor comments.
fn content_lines(text: &str) -> impl DoubleEndedIterator<Item = &str> {
    text.lines().map(str::trim).filter(|line| !line.is_empty() && !line.starts_with('#'))
}

/// The name in `include "name" …`, if the call is one and the name is a constant.
fn included_name(call: &Call) -> Option<&str> {
    match call.arguments.first() {
        Some(Operand::Constant(Value::Text(name))) if call.function.name == "include" => Some(name),
        _ => None,
    }
}

/// What a skipped block might have done besides printing.
#[derive(Default)]
struct SideEffects {
    /// The variables that the block sets.
    variables: Vec<Slot>,
    /// Whether the block changes a dict or leaves a running loop, for which no marker can stand.
    untraceable: bool,
}

/// The loop that a `break` or `continue` belongs to.
#[derive(Clone, Copy, PartialEq)]
enum InnermostLoop {
    /// The loop is around the skipped block.
    Running,
    /// The loop is skipped too.
    Skipped,
}

impl SideEffects {
    fn add_nodes(&mut self, nodes: &[Node], innermost: InnermostLoop) {
        for node in nodes {
            match node {
                Node::Text { .. } | Node::TemplateCall { .. } => {}
                Node::Action(pipeline) => self.add_pipeline(pipeline),
                Node::Choice { branches, otherwise } => {
                    for branch in branches {
                        self.add_pipeline(&branch.condition);
                        self.add_nodes(&branch.body, innermost);
                    }
                    self.add_nodes(otherwise, innermost);
                }
                Node::Range { over, body, otherwise } => {
                    self.add_pipeline(over);
                    self.add_nodes(body, InnermostLoop::Skipped);
                    self.add_nodes(otherwise, innermost);
                }
                Node::Break | Node::Continue => self.untraceable |= innermost == InnermostLoop::Running,
            }
        }
    }

    fn add_pipeline(&mut self, pipeline: &Pipeline) {
        self.variables.extend(&pipeline.targets);
        let mut words = pipeline.source.split([' ', '(', '|', '=', '\n', '\t']);
        self.untraceable |= words.any(|word| CHANGE_A_DICT.contains(&word));
    }
}
