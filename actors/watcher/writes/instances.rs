//! Writes an instance of an API, and its Composition.

use jiff::Timestamp;
use rondo_api::{Composition, Severity, keys, reasons};
use rondo_cluster::{Error, Path};
use rondo_objects::compare::merge_diff;
use rondo_objects::identity::{self, Key};
use rondo_objects::words::cause;
use rondo_schedule::watcher::Written;
use rondo_store::records;
use rondo_telemetry::events::Warning;
use rondo_typed::instance::{self, Action, Instance, Status};
use rondo_typed::member;
use serde_json::{Value, json};

use super::compositions;
use super::definitions::{adding_finalizer, removing_finalizer};
use super::error::{WriteFailure, is_permanent};
use crate::runtime::context::Context;

pub struct InstanceWriter<'a> {
    pub context: &'a Context,
    /// The name of the instance's CRD.
    pub crd: &'a str,
    pub instance: &'a Instance,
}

impl InstanceWriter<'_> {
    pub async fn carry_out(&self, action: Action) -> Result<Written, WriteFailure> {
        let home = &self.context.home;
        let metadata = &self.instance.metadata;
        let composition_write = match action {
            Action::Hold => return Ok(self.patch(adding_finalizer(metadata)).await?),
            Action::LetGo(composition) => return self.remove_finalizer(composition).await,
            Action::RecordPin(pin) => {
                return Ok(self.patch(json!({"metadata": {"annotations": {keys::PINNED: pin}}})).await?);
            }
            Action::Status(status) => return Ok(self.write_status(status).await?),
            Action::Create(new) => compositions::create(home, &Key::of(metadata).namespace, &new).await,
            Action::Update(read_and_next) => compositions::update(home, &read_and_next[0], &read_and_next[1]).await,
            Action::Delete(composition) => compositions::delete(home, &composition).await,
        };

        if let Err(refusal) = &composition_write
            && is_permanent(refusal)
        {
            let why = format!("cannot write its Composition: {refusal}");
            let stall = cause(reasons::APPLY_FAILED, Severity::Stalled, why);
            self.write_status(instance::with_cause(self.instance, &stall, Timestamp::now())).await?;
        }
        Ok(composition_write?)
    }

    /// Lets the instance go, unless a fresh read shows that it still has the Composition with this key.
    async fn remove_finalizer(&self, composition: Option<Key>) -> Result<Written, WriteFailure> {
        if let Some(key) = composition
            && let Some(found) = records::get_if_served::<Composition>(&self.context.home, &key).await?
            && member::crd_of(&found) == Some(self.crd)
        {
            return Err(WriteFailure::UncachedComposition(key));
        }
        // The answer is not cached, since the instance may be gone with this write.
        self.patch(removing_finalizer(&self.instance.metadata)).await?;
        Ok(Written::default())
    }

    /// The instance's author may have no right to see the Composition, so a stall is also an Event of the instance.
    async fn write_status(&self, status: Status) -> Result<Written, Error> {
        let instance = self.instance;
        if status == instance.status {
            return Ok(Written::default());
        }
        let written = self.patch(json!({"status": merge_diff(&json!(instance.status), &json!(status))})).await?;

        let mut conditions = status.conditions.iter();
        if let Some(stall) = conditions.find(|condition| condition.r#type == "Stalled" && condition.status == "True") {
            let kind = identity::kind(&instance.api_version, &instance.kind);
            let warning = Warning { reason: &stall.reason, message: &stall.message, related: None };
            self.context.warn_of(&kind, &instance.metadata, warning).await;
        }
        Ok(written)
    }

    async fn patch(&self, patch: Value) -> Result<Written, Error> {
        let key = Key::of(&self.instance.metadata);
        let path = Path::defined_by(self.crd, &self.instance.api_version, &key.namespace).named(&key.name);
        let written = records::patch_at(&self.context.home, path, &self.instance.metadata, patch).await?;
        Ok(Written { instance: Some(written), ..Written::default() })
    }
}
