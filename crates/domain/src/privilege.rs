use serde::{Deserialize, Serialize};

use crate::error::choice;

choice! {
    /// A named set of tools. Each tool is in one. The first eight are in GitLab's order.
    pub enum PrivilegeGroup {
        ReadWriteFiles,
        ReadOnlyGitlab,
        ReadWriteGitlab,
        RunCommands,
        UseGit,
        RunMcpTools,
        StartFlows,
        ReadOnlyFiles,
        UseNetwork,
        AgentInternal,
    }
}

impl PrivilegeGroup {
    /// GitLab's number for the group, if it has one.
    pub fn number(self) -> Option<u8> {
        (self <= Self::ReadOnlyFiles).then_some(self as u8 + 1)
    }
}

/// A set of privilege groups, written as a list of names.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(from = "Vec<PrivilegeGroup>", into = "Vec<PrivilegeGroup>")]
pub struct GroupSet(u16);

impl GroupSet {
    pub const ALL: Self = Self::of(PrivilegeGroup::ALL);

    pub const fn of(mut groups: &[PrivilegeGroup]) -> Self {
        let mut bits = 0;
        while let [first, rest @ ..] = groups {
            bits |= 1 << *first as u16;
            groups = rest;
        }
        Self(bits)
    }

    pub fn contains(self, group: PrivilegeGroup) -> bool {
        self.0 & (1 << group as u16) != 0
    }

    pub fn intersection(self, other: Self) -> Self {
        Self(self.0 & other.0)
    }

    pub fn without(self, group: PrivilegeGroup) -> Self {
        Self(self.0 & !(1 << group as u16))
    }

    pub fn is_subset(self, other: Self) -> bool {
        self.intersection(other) == self
    }

    pub fn iter(self) -> impl Iterator<Item = PrivilegeGroup> {
        PrivilegeGroup::ALL.iter().copied().filter(move |group| self.contains(*group))
    }

    /// GitLab's numbers for the groups that have one.
    pub fn numbers(self) -> Vec<u8> {
        self.iter().filter_map(PrivilegeGroup::number).collect()
    }
}

impl From<Vec<PrivilegeGroup>> for GroupSet {
    fn from(groups: Vec<PrivilegeGroup>) -> Self {
        Self::of(&groups)
    }
}

impl From<GroupSet> for Vec<PrivilegeGroup> {
    fn from(set: GroupSet) -> Self {
        set.iter().collect()
    }
}
