//! Parses a run of nodes, and the actions that begin with a keyword.
//!
//! `opened` is always the line of the action that has opened the block. A method that parses a block stops before the
//! `}}` of its `{{ end }}`, which `parse_action` takes as it does for any action.

use std::mem;
use std::rc::Rc;

use super::Parser;
use super::pipelines::MaxVariables;
use crate::error::{AtLine, ErrorCause, TemplateError};
use crate::syntax::lexer::TokenKind;
use crate::syntax::tree::{Branch, Node, Program, Template};
use crate::text::Text;

/// What has ended a run of nodes. The rest of an `end` or `else` action has not been taken yet.
#[derive(Clone, Copy, PartialEq)]
enum Terminator {
    End,
    Else,
    EndOfSource,
}

impl Parser<'_> {
    pub(super) fn parse_program(mut self) -> Result<Program, TemplateError> {
        let (body, terminator) = self.parse_nodes()?;
        match terminator {
            Terminator::End => Err(self.error("{{end}} has nothing to close")),
            Terminator::Else => Err(self.error("{{else}} is outside if, with and range")),
            Terminator::EndOfSource => Ok(Program {
                main: Template { body, slots: self.scope.slots },
                definitions: Rc::new(self.definitions),
                _charge: self.charge,
            }),
        }
    }

    fn parse_nodes(&mut self) -> Result<(Vec<Node>, Terminator), TemplateError> {
        let mut nodes = Vec::new();
        loop {
            let source_line = self.next.line;
            let line = self.run_time_line();
            match self.take() {
                TokenKind::Text(text) => nodes.push(Node::Text { text: Text::new(text).at(source_line)?, line }),
                TokenKind::Open => {
                    if self.take_if(&TokenKind::Word("end")) {
                        return Ok((nodes, Terminator::End));
                    }
                    if self.take_if(&TokenKind::Word("else")) {
                        return Ok((nodes, Terminator::Else));
                    }
                    if let Some(node) = self.parse_action()? {
                        nodes.push(node);
                    }
                }
                _ => return Ok((nodes, Terminator::EndOfSource)),
            }
        }
    }

    /// Parses from after a `{{` to the end of the action or of its block. A `define` gives no node.
    fn parse_action(&mut self) -> Result<Option<Node>, TemplateError> {
        let opened = self.next.line;
        let node = match self.next.kind {
            TokenKind::Word("if" | "with") => Some(self.scoped(|parser| parser.parse_choice(opened))?),
            TokenKind::Word("range") => Some(self.scoped(|parser| parser.parse_range(opened))?),
            TokenKind::Word("template") => Some(self.parse_template_call()?),
            TokenKind::Word("block") => Some(self.parse_block(opened)?),
            TokenKind::Word("define") => {
                self.parse_define(opened)?;
                None
            }
            TokenKind::Word(keyword @ ("break" | "continue")) => Some(self.parse_loop_exit(keyword)?),
            _ => Some(Node::Action(self.parse_pipeline(MaxVariables::One)?)),
        };
        self.take_close()?;
        Ok(node)
    }

    /// Parses from the `}}` of an opening action to the `else` or `end` of its block.
    fn parse_body(&mut self, opened: usize) -> Result<(Vec<Node>, Terminator), TemplateError> {
        self.take_close()?;
        let (nodes, terminator) = self.nested(|parser| parser.scoped(Self::parse_nodes))?;
        if terminator == Terminator::EndOfSource {
            return Err(ErrorCause::new("the block that starts here has no {{end}}").at(opened));
        }
        Ok((nodes, terminator))
    }

    /// Parses a body that no `else` may follow.
    fn parse_last_body(&mut self, opened: usize) -> Result<Vec<Node>, TemplateError> {
        let (nodes, terminator) = self.parse_body(opened)?;
        if terminator == Terminator::Else {
            return Err(self.error("expected {{end}}, found {{else}}"));
        }
        Ok(nodes)
    }

    /// Parses a chain of `if`, `else if` and `else with` in a loop, so that a long chain needs no depth.
    fn parse_choice(&mut self, opened: usize) -> Result<Node, TemplateError> {
        let mut branches = Vec::new();
        while let TokenKind::Word(keyword @ ("if" | "with")) = self.next.kind {
            self.take();
            let condition = self.parse_pipeline(MaxVariables::One)?;
            let (body, terminator) = self.parse_body(opened)?;
            branches.push(Branch { condition, moves_dot: keyword == "with", body });
            if terminator == Terminator::End {
                return Ok(Node::Choice { branches, otherwise: Vec::new() });
            }
        }
        Ok(Node::Choice { branches, otherwise: self.parse_last_body(opened)? })
    }

    fn parse_range(&mut self, opened: usize) -> Result<Node, TemplateError> {
        self.take();
        let over = self.parse_pipeline(MaxVariables::KeyAndValue)?;

        let was_in_range = mem::replace(&mut self.scope.in_range, true);
        let (body, terminator) = self.parse_body(opened)?;
        self.scope.in_range = was_in_range;

        let otherwise = if terminator == Terminator::Else { self.parse_last_body(opened)? } else { Vec::new() };
        Ok(Node::Range { over, body, otherwise })
    }

    fn parse_loop_exit(&mut self, keyword: &str) -> Result<Node, TemplateError> {
        if !self.scope.in_range {
            return Err(self.error(format!("{{{{{keyword}}}}} is outside a range")));
        }
        self.take();
        Ok(if keyword == "break" { Node::Break } else { Node::Continue })
    }

    /// `template "name"`, with or without an argument.
    fn parse_template_call(&mut self) -> Result<Node, TemplateError> {
        let line = self.run_time_line();
        let name = self.take_keyword_and_name()?;
        let argument = match self.next.kind {
            TokenKind::Close => None,
            _ => Some(self.parse_pipeline(MaxVariables::One)?),
        };
        Ok(Node::TemplateCall { name, argument, line })
    }

    /// `block "name" argument`, which defines a template and calls it.
    fn parse_block(&mut self, opened: usize) -> Result<Node, TemplateError> {
        let line = self.run_time_line();
        let name = self.take_keyword_and_name()?;
        let argument = self.parse_pipeline(MaxVariables::One)?;
        self.parse_named_template(name.clone(), opened)?;
        Ok(Node::TemplateCall { name, argument: Some(argument), line })
    }

    fn parse_define(&mut self, opened: usize) -> Result<(), TemplateError> {
        if self.nesting > 0 {
            return Err(self.error("{{define}} cannot be inside a block"));
        }
        let name = self.take_keyword_and_name()?;
        self.parse_named_template(name, opened)
    }

    fn take_keyword_and_name(&mut self) -> Result<String, TemplateError> {
        self.take();
        let TokenKind::String(name) = self.next.kind.clone() else {
            return Err(self.unexpected("a quoted template name"));
        };
        self.take();
        Ok(name)
    }

    /// Parses the body of a `define` or `block`, and adds it to the definitions.
    fn parse_named_template(&mut self, name: String, opened: usize) -> Result<(), TemplateError> {
        let outer_scope = mem::take(&mut self.scope);
        let body = self.parse_last_body(opened)?;
        let own_scope = mem::replace(&mut self.scope, outer_scope);
        let template = Template { body, slots: own_scope.slots };

        // As in Go, a blank definition gives way to any other.
        if self.definitions.get(&name).is_none_or(|earlier| is_blank(earlier)) {
            self.definitions.insert(name, Rc::new(template));
        } else if !is_blank(&template) {
            return Err(ErrorCause::new("a template of this name is already defined").at(opened));
        }
        Ok(())
    }
}

fn is_blank(template: &Template) -> bool {
    template.body.iter().all(|node| matches!(node, Node::Text { text, .. } if text.trim().is_empty()))
}
