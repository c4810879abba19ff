//! What applying some documents would change, in their scopes and below.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::comparison::Comparison;
use super::{Edit, Warning};
use crate::document::content_digest;
use crate::{Digest, Planned, PolicyDocument, ScopePath, Timestamp, Verdict, World};

/// A verdict that changes.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Shift {
    pub subject: String,
    pub before: Verdict,
    pub after: Verdict,
    /// Surfaces, with `local auto` for auto mode.
    pub on: Vec<String>,
    /// The first few of them.
    pub scopes: Vec<ScopePath>,
    pub scope_count: usize,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Preview {
    /// Names the documents and the policy that they were held against.
    pub fingerprint: Digest,
    pub changes: Vec<Edit>,
    pub verdicts: Vec<Shift>,
    /// Calls that were not tried in every scope, because the limit on the work was reached.
    pub calls_left_out: usize,
    pub warnings: Vec<Warning>,
}

impl World {
    /// Changes when a document does, or any policy above, at or below their scopes.
    pub fn fingerprint(&self, documents: &[PolicyDocument]) -> Digest {
        let near =
            documents.iter().flat_map(|it| self.chain(&it.scope).chain(self.subtree(&it.scope)));
        let near: BTreeMap<_, _> = near
            .filter(|scope| !scope.layer.is_silent())
            .map(|scope| (&scope.path, &scope.layer))
            .collect();
        let stored: Vec<_> = near
            .into_iter()
            .map(|(path, it)| {
                (
                    path,
                    content_digest(&it.settings, &it.rules),
                    it.mcp_tools.keys().collect::<Vec<_>>(),
                )
            })
            .collect();
        let wanted: Vec<_> = documents
            .iter()
            .map(|it| (&it.scope, content_digest(&it.settings, &it.rules), &it.mcp_tools))
            .collect();
        Digest::of_json(&(stored, wanted))
    }
}

impl Preview {
    /// `planned` is what the documents make of `before`, if they change it.
    pub fn new(
        before: &World,
        planned: Option<&Planned>,
        documents: &[PolicyDocument],
        now: Timestamp,
    ) -> Self {
        let after = planned.map_or(before, |planned| &planned.world);
        let mut changes: Vec<Edit> =
            planned.iter().flat_map(|planned| &planned.events).map(Into::into).collect();
        changes.sort_by(|a, b| (&a.scope, &a.subject).cmp(&(&b.scope, &b.subject)));
        let changed = changes.iter().map(|edit| &edit.scope).collect();
        let Comparison { shifts, calls_left_out, .. } =
            Comparison::of([before, after], &changed, now);
        Self {
            fingerprint: before.fingerprint(documents),
            verdicts: shifts,
            calls_left_out,
            warnings: documents
                .iter()
                .flat_map(|it| it.warnings(&after.policy(&it.scope, None), now))
                .collect(),
            changes,
        }
    }
}

impl Shift {
    /// Its scopes in a few words.
    pub fn places(&self) -> String {
        let named =
            self.scopes.iter().take(2).map(ScopePath::as_str).collect::<Vec<_>>().join(", ");
        if self.scope_count > 2 {
            format!("{named} and {} more", self.scope_count - 2)
        } else {
            named
        }
    }
}
