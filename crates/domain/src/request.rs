use serde::{Deserialize, Serialize};

use crate::error::choice;
use crate::{GroupSet, PrivilegeGroup, Surface, Timestamp};

choice! {
    #[derive(Default)]
    pub enum Mode { Plan, #[default] Build, Auto }
}

const PLAN_GROUPS: GroupSet = GroupSet::of(&[
    PrivilegeGroup::ReadOnlyGitlab,
    PrivilegeGroup::ReadOnlyFiles,
    PrivilegeGroup::UseNetwork,
    PrivilegeGroup::AgentInternal,
]);

/// What the client asks for. Beyond engaging auto mode, it can only shrink the policy.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub struct ClientRequest {
    pub mode: Mode,
    /// The groups that the client wants offered.
    pub privileges: GroupSet,
    /// The groups that the client will run without a prompt.
    pub unprompted: GroupSet,
}

impl ClientRequest {
    /// A request that narrows nothing beyond what `mode` does.
    pub fn new(mode: Mode) -> Self {
        Self { mode, privileges: GroupSet::ALL, unprompted: GroupSet::ALL }
    }

    pub fn offered(&self) -> GroupSet {
        match self.mode {
            Mode::Plan => self.privileges.intersection(PLAN_GROUPS),
            Mode::Build | Mode::Auto => self.privileges,
        }
    }
}

/// Everything besides the rules that a verdict depends on.
#[derive(Debug, Clone, Copy)]
pub struct Context {
    pub surface: Surface,
    pub request: ClientRequest,
    pub now: Timestamp,
    /// The rules are only the last known ones: keep their denies and allow nothing.
    pub degraded: bool,
    /// Audit-only rules count as enforced, to learn what they would do.
    pub observing: bool,
}

impl Context {
    pub fn new(surface: Surface, mode: Mode, now: Timestamp) -> Self {
        Self { surface, request: ClientRequest::new(mode), now, degraded: false, observing: false }
    }
}
