//! Plans an edit: checks who may make it and whether it holds, and lists what it changes.

mod document;
mod people;
mod rules;
mod scopes;
mod settings;
mod sign_on;

pub use document::Overwrite;
pub use people::TokenRequest;
pub use rules::AccessEdit;
pub use sign_on::{Identity, RoleMapping};

use crate::{Actor, AuditEvent, Change, Refusal, ScopePath, Timestamp, World};

/// An edit in the making. Each step sees the ones before it. After a refusal, drop the plan.
pub struct Plan {
    world: World,
    actor: Actor,
    now: Timestamp,
    changes: Vec<Change>,
    events: Vec<AuditEvent>,
}

/// What a store must commit, as one transaction, to reach `world`.
#[derive(Debug, Clone)]
pub struct Planned {
    pub world: World,
    pub changes: Vec<Change>,
    pub events: Vec<AuditEvent>,
}

impl Plan {
    pub fn new(world: &World, actor: Actor, now: Timestamp) -> Self {
        let mut world = world.clone();
        world.revision += 1;
        Self { world, actor, now, changes: Vec::new(), events: Vec::new() }
    }

    /// The world as the steps so far leave it.
    pub fn world(&self) -> &World {
        &self.world
    }

    pub fn actor(&self) -> &Actor {
        &self.actor
    }

    pub fn now(&self) -> Timestamp {
        self.now
    }

    /// Gives nothing if the plan changes nothing.
    pub fn finish(self) -> Option<Planned> {
        let Self { world, changes, events, .. } = self;
        (!changes.is_empty()).then_some(Planned { world, changes, events })
    }

    fn push(&mut self, change: Change) -> Result<(), Refusal> {
        let event = AuditEvent::of(&change, &self.world, &self.actor, self.now);
        if event.before != event.after {
            self.world.apply(&change)?;
            self.changes.push(change);
            self.events.push(event);
        }
        Ok(())
    }

    fn require_loosening(
        &self,
        path: &ScopePath,
        what: impl Fn() -> String,
    ) -> Result<(), Refusal> {
        if self.world.may_loosen(&self.actor, path) {
            return Ok(());
        }
        Err(Refusal::Value(format!(
            "{} loosens policy, which takes an admin or an Owner of {}; \
             they can make the change, or turn on subgroups_may_loosen",
            what(),
            path.tenant(),
        )))
    }
}
