//! Works out where a Symphony's plans would end, for previews, without writing anything.

use rondo_api::{Composition, Symphony, keys};
use rondo_objects::identity::digest;
use rondo_objects::meta;

use super::plan::{Action, plan};

/// Where a Symphony's writes end.
#[derive(Debug, Default)]
pub struct Foreseen {
    /// The Compositions that the Symphony would have.
    pub members: Vec<Composition>,
    /// The Compositions that it would delete.
    pub deleted: Vec<Composition>,
    /// What its status would say is wrong.
    pub error: String,
}

/// What becomes of the Compositions that a Symphony controls. Each variation takes at most a few rounds.
pub fn foresee(symphony: &Symphony, members: Vec<Composition>) -> Foreseen {
    let mut symphony = Symphony { status: Default::default(), ..symphony.clone() };
    symphony.metadata.finalizers = Some(vec![keys::FINALIZER.into()]);
    let mut end = Foreseen { members, ..Default::default() };

    for _ in 0..symphony.spec.variations.len() * 2 + 4 {
        let before = end.members.clone();
        for action in plan(&symphony, &before.iter().collect::<Vec<_>>()) {
            match action {
                Action::Create(mut member) => {
                    let name = member.metadata.name.as_deref().unwrap_or_default();
                    member.metadata.uid = Some(digest(&[name], 32));
                    member.metadata.generation = Some(1);
                    end.members.push(*member);
                }
                Action::Update(old, mut next) => {
                    next.metadata.generation = Some(meta::generation(&old.metadata) + i64::from(old.spec != next.spec));
                    end.members.retain(|member| *member != *old);
                    end.members.push(*next);
                }
                Action::Delete(old) => {
                    end.members.retain(|member| *member != *old);
                    end.deleted.push(*old);
                }
                Action::Status(status) => return Foreseen { error: status.error, ..end },
                Action::AddFinalizer | Action::RemoveFinalizer => {}
            }
        }
    }
    end
}
