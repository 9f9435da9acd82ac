//! Finds the field names in a template that its data cannot have, without running the template.
//!
//! At run time a misspelt field is merely missing, which `if` and `default` take to mean that something should be left
//! out. So every branch is read beforehand, following each value through variables, `with`, `range`, `dict` and
//! `include` to its place in the [outline](Host::outline) of the data. A value that cannot be followed may have any
//! field.
//!
//! One place in a template can see several values, as in a helper that two parts of the data share. A name there is a
//! typo only if none of those values has it.

mod calls;
mod known;

use std::collections::HashSet;
use std::mem;
use std::rc::Rc;

use self::known::{DataPath, KnownValue, SyntaxSite};
use crate::error::{ErrorCause, TemplateError};
use crate::host::Host;
use crate::syntax::{Definitions, Node, Operand, Pipeline, Program, Template};
use crate::value::Value;

/// Templates that call each other with ever new data are followed only so far.
const MAX_DEPTH: usize = 200;
const MAX_STEPS: usize = 1_000_000;

/// Only the first typo is reported, but some suspects may turn out to exist after all.
const MAX_SUSPECTS: usize = 100;

/// Fails at the first name that the host's outline lacks.
pub(crate) fn check(program: &Program, host: &dyn Host) -> Result<(), TemplateError> {
    let outline = host.outline();
    if outline.is_null() {
        return Ok(());
    }

    let mut checker = FieldChecker {
        host,
        definitions: &program.definitions,
        variables: Vec::new(),
        suspects: Vec::new(),
        changed_paths: Vec::new(),
        plausible: HashSet::new(),
        visited: HashSet::new(),
        depth: 0,
        steps: 0,
    };
    checker.visit_template(&program.main, KnownValue::Data { path: DataPath::default(), outline });

    match mem::take(&mut checker.suspects).into_iter().find(|suspect| checker.is_typo(suspect)) {
        Some(typo) => Err(typo.error),
        None => Ok(()),
    }
}

struct FieldChecker<'a> {
    host: &'a dyn Host,
    definitions: &'a Definitions,
    /// The variables of the template that is being read, by slot.
    variables: Vec<KnownValue<'a>>,
    suspects: Vec<Suspect>,
    /// The paths at and below which the template may itself add fields to the data.
    changed_paths: Vec<DataPath>,
    /// The mentions at which some value may have the field.
    plausible: HashSet<Mention>,
    /// The templates that have been read with a part of the data as their dot, each with that part's path.
    visited: HashSet<(String, DataPath)>,
    depth: usize,
    steps: usize,
}

/// A field's name at one place in the template.
#[derive(PartialEq, Eq, Hash)]
struct Mention {
    site: SyntaxSite,
    name: Rc<str>,
}

/// A field that the outline lacks.
struct Suspect {
    path: DataPath,
    mention: Mention,
    error: TemplateError,
}

impl<'a> FieldChecker<'a> {
    fn is_typo(&self, suspect: &Suspect) -> bool {
        let may_be_added = self.changed_paths.iter().any(|changed| suspect.path.is_within(changed));
        !may_be_added && !self.plausible.contains(&suspect.mention)
    }

    /// Goes one level down. Returns `None` if a limit has been reached.
    fn deeper<T>(&mut self, visit: impl FnOnce(&mut Self) -> T) -> Option<T> {
        self.steps += 1;
        if self.depth == MAX_DEPTH || self.steps > MAX_STEPS {
            return None;
        }
        self.depth += 1;
        let result = visit(self);
        self.depth -= 1;
        Some(result)
    }

    fn visit_template(&mut self, template: &Template, dot: KnownValue<'a>) {
        let mut variables = vec![dot.clone()];
        variables.resize(template.slots, KnownValue::Opaque);

        let callers_variables = mem::replace(&mut self.variables, variables);
        self.visit_block(&template.body, &dot);
        self.variables = callers_variables;
    }

    fn visit_named_template(&mut self, name: &str, dot: KnownValue<'a>) {
        let may_show_more = match &dot {
            KnownValue::Data { path, .. } => self.visited.insert((name.into(), path.clone())),
            KnownValue::Dict(_) | KnownValue::List(_) | KnownValue::Either(_) => true,
            KnownValue::Opaque | KnownValue::Text(_) | KnownValue::Position(_) => false,
        };
        if may_show_more && let Some(template) = self.definitions.get(name) {
            self.visit_template(template, dot);
        }
    }

    fn visit_block(&mut self, nodes: &[Node], dot: &KnownValue<'a>) {
        for node in nodes {
            if self.deeper(|this| this.visit_node(node, dot)).is_none() {
                return;
            }
        }
    }

    fn visit_node(&mut self, node: &Node, dot: &KnownValue<'a>) {
        match node {
            Node::Text { .. } | Node::Break | Node::Continue => {}
            Node::Action(pipeline) => _ = self.visit_pipeline(pipeline, dot),
            Node::Choice { branches, otherwise } => {
                for branch in branches {
                    let condition = self.visit_pipeline(&branch.condition, dot);
                    self.visit_block(&branch.body, if branch.moves_dot { &condition } else { dot });
                }
                self.visit_block(otherwise, dot);
            }
            Node::Range { over, body, otherwise } => {
                let element = self.visit_pipeline(over, dot).element();
                // The last variable gets the element, and the one before it, if any, gets the key.
                for (slot, known) in over.targets.iter().rev().zip([element.clone(), KnownValue::Opaque]) {
                    self.variables[*slot] = if over.declares { known } else { KnownValue::Opaque };
                }
                self.visit_block(body, &element);
                self.visit_block(otherwise, dot);
            }
            Node::TemplateCall { name, argument, .. } => {
                if let Some(argument) = argument {
                    let argument = self.visit_pipeline(argument, dot);
                    self.visit_named_template(name, argument);
                }
            }
        }
    }

    fn visit_pipeline(&mut self, pipeline: &Pipeline, dot: &KnownValue<'a>) -> KnownValue<'a> {
        let mut known = self.visit_operand(&pipeline.first, dot);
        for call in &pipeline.rest {
            known = self.visit_call(call, Some(known), dot);
        }
        for slot in &pipeline.targets {
            // After `=` in a branch, a variable may hold either value.
            self.variables[*slot] = if pipeline.declares { known.clone() } else { KnownValue::Opaque };
        }
        known
    }

    fn visit_operand(&mut self, operand: &Operand, dot: &KnownValue<'a>) -> KnownValue<'a> {
        let known = self.deeper(|this| match operand {
            Operand::Dot => dot.clone(),
            Operand::Constant(Value::Text(text)) => KnownValue::Text(text.as_str().into()),
            Operand::Constant(Value::Int(int)) => {
                usize::try_from(*int).map_or(KnownValue::Opaque, KnownValue::Position)
            }
            Operand::Constant(_) => KnownValue::Opaque,
            Operand::Variable(slot) => this.variables[*slot].clone(),
            Operand::Call(call) => this.visit_call(call, None, dot),
            Operand::Pipeline(pipeline) => this.visit_pipeline(pipeline, dot),
            Operand::Fields { base, names, line, .. } => {
                let mut known = this.visit_operand(base, dot);
                for name in names {
                    known = this.visit_field(&known, name, SyntaxSite::of(operand, *line));
                }
                known
            }
        });
        known.unwrap_or(KnownValue::Opaque)
    }

    /// What is known of a field of `parent`, which may be one of several values.
    fn visit_field(&mut self, parent: &KnownValue<'a>, name: &str, site: SyntaxSite) -> KnownValue<'a> {
        let mut found = Vec::new();
        for alternative in parent.alternatives() {
            found.extend(self.field_of_alternative(alternative, name, site));
        }
        if !found.is_empty() {
            self.plausible.insert(Mention { site, name: name.into() });
        }
        if found.len() == 1 { found.remove(0) } else { KnownValue::either(found) }
    }

    /// `None` if `parent` does not have the field. If `parent` is a part of the data, the field becomes a suspect.
    fn field_of_alternative(
        &mut self,
        parent: &KnownValue<'a>,
        name: &str,
        site: SyntaxSite,
    ) -> Option<KnownValue<'a>> {
        let (path, outline) = match parent {
            KnownValue::Data { path, outline } => (path, *outline),
            KnownValue::Dict(entries) => return entries.borrow().get(name).cloned(),
            _ => return Some(KnownValue::Opaque),
        };
        let Some(fields) = outline["properties"].as_object() else { return Some(parent.element()) };
        if let Some(outline) = fields.get(name) {
            return Some(KnownValue::Data { path: path.join(name), outline });
        }
        if outline.get("additionalProperties").is_some() {
            return Some(KnownValue::Opaque);
        }

        if self.suspects.len() < MAX_SUSPECTS {
            let known: Vec<&str> = fields.keys().map(String::as_str).collect();
            let message = self.host.explain_unknown_field(&path.text, name, &known);
            self.suspects.push(Suspect {
                path: path.join(name),
                mention: Mention { site, name: name.into() },
                error: ErrorCause::new(message).at(site.line),
            });
        }
        None
    }
}
