//! Chooses the function that a Synthesizer runs. No other place decides that from the fields of the spec.

use std::time::Duration;

use rondo_api::{Helm, SynthesizerSpec};

use crate::chart::ChartFunction;
use crate::function::Function;
use crate::lookup::{Clusters, Files};
use crate::program::pod::Pods;
use crate::program::{Host, ProgramFunction};
use crate::template_function::TemplateFunction;

/// The kind of function that a Synthesizer has, with the fields that define it.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Runtime<'a> {
    /// The text of `spec.template`.
    Template(&'a str),
    /// The chart of `spec.helm`.
    Chart(&'a Helm),
    /// A program, which is what a Synthesizer with neither of the others has.
    Program {
        /// `spec.image`, which may be empty.
        image: &'a str,
        /// `spec.command`.
        command: &'a [String],
    },
}

impl<'a> Runtime<'a> {
    /// The runtime of a Synthesizer.
    pub fn of(spec: &'a SynthesizerSpec) -> Self {
        if let Some(source) = &spec.template {
            Self::Template(source)
        } else if let Some(helm) = &spec.helm {
            Self::Chart(helm)
        } else {
            Self::Program { image: &spec.image, command: &spec.command }
        }
    }
}

/// What this process offers the functions that it runs.
pub struct Runtimes<'a> {
    /// The time limit of one run.
    pub timeout: Duration,
    /// The pods in which images run. Without them, a program's command is a child of this process.
    pub pods: Option<&'a Pods>,
    /// The clusters that lookups read. Without them, a chart sees Helm's default capabilities.
    pub clusters: Option<Clusters<'a>>,
    /// The user's files, which lookups find in place of the cluster's objects.
    pub files: Option<Files<'a>>,
    /// Whether a command may run as a child of this process.
    pub local_commands: bool,
    /// Whether a chart may be a folder of this machine.
    pub chart_folders: bool,
}

impl<'a> Runtimes<'a> {
    pub(crate) fn function(&self, runtime: Runtime<'a>) -> Box<dyn Function + 'a> {
        match runtime {
            Runtime::Template(source) => Box::new(TemplateFunction { source }),
            Runtime::Chart(spec) => Box::new(ChartFunction { spec, allow_folders: self.chart_folders }),
            Runtime::Program { image, command } => Box::new(ProgramFunction { image, command, host: self.host() }),
        }
    }

    fn host(&self) -> Host<'a> {
        match self.pods {
            Some(pods) => Host::Pods(pods),
            None if self.local_commands => Host::Local,
            None => Host::Forbidden,
        }
    }
}
