//! The actions of the page. Each is proposed first, and carried out only if it is still what was proposed.

use anyhow::{Result, anyhow, bail, ensure};
use rondo_api::{Composition, GROUP, ObjectMeta, Synthesizer};
use rondo_cluster::Right;
use rondo_inspect::actions::{OnComposition, OnRollout, Write, perform};
use rondo_inspect::inputs::{InputDifference, differences};
use rondo_inspect::records;
use rondo_inspect::status::Row;
use rondo_objects::identity::digest;
use rondo_objects::meta;
use rondo_schedule::rollout::{History, UndoRequest};

use crate::query::Query;
use crate::site::Site;

const CHANGED: &str = "it has changed since you were asked, so nothing was done";

/// Something that a button does.
#[derive(Clone, PartialEq)]
pub enum Action {
    Composition(OnComposition),
    Rollout(OnRollout),
}

/// Each action, with its name in an address and the label of its button.
const ALL: [(Action, &str, &str); 9] = [
    (Action::Composition(OnComposition::Synthesize), "synthesize", "Synthesize"),
    (Action::Composition(OnComposition::Suspend), "suspend", "Suspend"),
    (Action::Composition(OnComposition::Resume), "resume", "Resume"),
    (Action::Composition(OnComposition::ApproveDeletions), "approve-prune", "Approve deletion"),
    (Action::Rollout(OnRollout::ApproveDeletions), "approve-deletions", "Approve deletion"),
    (Action::Rollout(OnRollout::Approve(None)), "approve", "Approve"),
    (Action::Rollout(OnRollout::Pause), "pause", "Pause"),
    (Action::Rollout(OnRollout::Resume), "resume-rollout", "Resume"),
    (Action::Rollout(OnRollout::Undo(UndoRequest::Back)), "undo", "Undo"),
];

/// What an action would do now.
pub struct Proposal {
    pub write: Write,
    /// What the action is about, if that needs more than a name.
    pub details: String,
    /// The changes of deferred inputs that an approval lets through.
    pub inputs: Vec<InputDifference>,
    /// Changes when the object is another, or the action would do something else.
    pub token: String,
}

fn token(metadata: &ObjectMeta, write: &Write) -> String {
    digest(&[meta::uid(metadata), &write.patch.to_string(), &write.effect], 16)
}

impl Action {
    pub fn parse(query: &Query) -> Result<Self> {
        let Some((action, ..)) = ALL.into_iter().find(|(_, name, _)| *name == query.get("action")) else {
            bail!("there is no such action");
        };
        match action {
            Self::Rollout(OnRollout::Undo(_)) => {
                // The page always asks, and says so if the revision has failed.
                let request = query.number("revision").map_or(UndoRequest::Back, UndoRequest::Confirmed);
                Ok(Self::Rollout(OnRollout::Undo(request)))
            }
            action => Ok(action),
        }
    }

    /// The action's name in an address.
    pub fn name(&self) -> &'static str {
        self.entry().map_or("", |(_, name, _)| name)
    }

    /// The label of the action's button.
    pub fn label(&self) -> &'static str {
        self.entry().map_or("", |(.., label)| label)
    }

    fn entry(&self) -> Option<(Action, &'static str, &'static str)> {
        let without_revision = match self {
            Self::Rollout(OnRollout::Undo(_)) => &Self::Rollout(OnRollout::Undo(UndoRequest::Back)),
            other => other,
        };
        ALL.into_iter().find(|(action, ..)| action == without_revision)
    }

    /// The screen of the object that the action changes.
    pub fn screen(&self) -> &'static str {
        if matches!(self, Self::Rollout(_)) { "synthesizer" } else { "composition" }
    }

    /// Whether the action may lead to deletions, so that its button is red.
    pub fn is_grave(&self) -> bool {
        matches!(
            self,
            Self::Composition(OnComposition::ApproveDeletions)
                | Self::Rollout(OnRollout::ApproveDeletions | OnRollout::Undo(_))
        )
    }

    /// Why RBAC forbids the action, if it does.
    pub async fn forbidden(&self, site: &Site, subject: &Query) -> Option<String> {
        let key = subject.key();
        let resource = format!("{}s", self.screen());
        let why = format!("Forbidden: you may not patch {} {key}.", self.screen());
        let right =
            Right { verb: "patch".into(), group: GROUP.into(), resource, namespace: key.namespace, name: key.name };
        site.forbids(right).await.then_some(why)
    }

    /// The revisions of a Synthesizer, which only an undo needs.
    async fn history(&self, site: &Site, name: &str) -> Result<History> {
        if let Self::Rollout(OnRollout::Undo(_)) = self {
            records::history(site.home(), name).await
        } else {
            Ok(History::default())
        }
    }

    /// Reads the object, and works out what the action would write.
    pub async fn propose(&self, site: &Site, subject: &Query) -> Result<Proposal> {
        let key = subject.key();
        let mut details = String::new();
        let mut inputs = Vec::new();
        let (write, metadata) = match self {
            Self::Composition(action) => {
                let read: Composition = records::get(site.home(), &key).await?;
                if *action == OnComposition::ApproveDeletions {
                    details = Row::of(&read).message;
                }
                (action.plan(&read), read.metadata)
            }
            Self::Rollout(action) => {
                let read: Synthesizer = records::get(site.home(), &key).await?;
                if matches!(action, OnRollout::Approve(_)) {
                    let history = records::history(site.home(), &key.name).await.unwrap_or_default();
                    inputs = differences(site.home(), &read, &history).await.unwrap_or_default();
                }
                (action.plan(&read, &self.history(site, &key.name).await?), read.metadata)
            }
        };
        let write = write.map_err(|why| anyhow!("{key}: {why}"))?;
        Ok(Proposal { token: token(&metadata, &write), details, inputs, write })
    }

    /// Carries out what was proposed with the query's `token`, and says what it has done.
    pub async fn carry_out(&self, site: &Site, query: &Query) -> Result<String> {
        let key = query.key();
        let agreed = |metadata: &ObjectMeta, write: Write| {
            ensure!(token(metadata, &write) == query.get("token"), CHANGED);
            Ok(write)
        };
        match self {
            Self::Composition(action) => {
                perform(site.home(), &key, |read: &Composition| agreed(&read.metadata, action.plan(read)?)).await
            }
            Self::Rollout(action) => {
                let history = self.history(site, &key.name).await?;
                perform(site.home(), &key, |read: &Synthesizer| agreed(&read.metadata, action.plan(read, &history)?))
                    .await
            }
        }
    }
}
