use super::Plan;
use crate::authority::NO_SCOPE;
use crate::document::content_digest;
use crate::{
    ActionType, Change, Holder, PolicyDocument, Refusal, RuleSet, ScopeKind, ScopePath, Settings,
};

/// Whether a changed policy file may replace edits that were made in other ways.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Overwrite {
    Refuse,
    Allow,
}

impl Plan {
    /// Makes the scope match the document, creating it and the groups above it if need be.
    pub fn apply_document(&mut self, document: &PolicyDocument) -> Result<(), Refusal> {
        let path = &document.scope;
        self.prepare_scope(document)?;
        self.set_settings(path, document.settings)?;

        let holder = Holder::Scope(path.clone());
        let stored = self.world.layer(&holder).map(|layer| layer.rules.clone()).unwrap_or_default();
        for (id, _) in stored.iter().filter(|(id, _)| document.rules.get(*id).is_none()) {
            self.delete_rule(&holder, id)?;
        }
        for (_, rule) in document.rules.iter().filter(|(id, rule)| stored.get(*id) != Some(rule)) {
            self.put_rule(&holder, rule.clone())?;
        }
        let digest = content_digest(&document.settings, &document.rules);
        self.push(Change::MarkApplied { path: path.clone(), digest })
    }

    /// Applies the document if it is new or has changed since it was last applied.
    pub fn apply_changed_document(
        &mut self,
        document: &PolicyDocument,
        overwrite: Overwrite,
    ) -> Result<(), Refusal> {
        self.prepare_scope(document)?;
        let scope = self.world.scope(document.scope.as_str()).ok_or(NO_SCOPE)?;
        let wanted = content_digest(&document.settings, &document.rules);
        let stored = content_digest(&scope.layer.settings, &scope.layer.rules);
        let empty = || content_digest(&Settings::default(), &RuleSet::default());
        if overwrite == Overwrite::Refuse {
            if scope.applied == Some(wanted) {
                return Ok(());
            }
            if stored != wanted && stored != scope.applied.unwrap_or_else(empty) {
                return Err(Refusal::Value(format!(
                    "{} was also edited outside this file, and applying it would undo that; \
                     see auditEvents for the edits, copy those to keep into the file, \
                     and start once with --overwrite-edits",
                    scope.path
                )));
            }
        }
        self.apply_document(document)
    }

    fn prepare_scope(&mut self, document: &PolicyDocument) -> Result<(), Refusal> {
        let PolicyDocument { scope: path, kind, .. } = document;
        let missing: Vec<_> = path.lineage().filter(|p| self.world.scope(p).is_none()).collect();
        for step in missing {
            let step: ScopePath = step.parse()?;
            self.create_scope(&step, if step == *path { *kind } else { ScopeKind::Group })?;
        }
        let scope = self.world.writable(&self.actor, path)?;
        if scope.kind != *kind {
            let actual = scope.kind;
            return Err(Refusal::Value(format!("{path} is a {actual}; write kind = \"{actual}\"")));
        }
        for name in &document.mcp_tools {
            if self.world.policy(path, None).tool(name.as_str()).is_none() {
                self.register_mcp_tool(path, name.as_str(), Some(ActionType::Write), None)?;
            }
        }
        Ok(())
    }
}
