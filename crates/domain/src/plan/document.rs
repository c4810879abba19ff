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
    /// Makes each scope match its document, creating it and the groups above it if need be.
    /// Ancestors come first. Every refused rule of a document is named.
    pub fn match_documents(&mut self, documents: &[PolicyDocument]) -> Result<(), Refusal> {
        documents.iter().try_for_each(|document| self.match_document(document))
    }

    /// Checks that the actor may change the scope, or the nearest above it that exists.
    pub fn require_owner_of(&self, path: &ScopePath) -> Result<(), Refusal> {
        let nearest = self.world.chain(path).last().ok_or(NO_SCOPE)?;
        self.world.writable(&self.actor, &nearest.path).map(drop)
    }

    fn match_document(&mut self, document: &PolicyDocument) -> Result<(), Refusal> {
        let (path, source) = (&document.scope, &document.source);
        self.prepare_scope(document)?;
        let mut faults = Vec::from_iter(
            self.set_settings(path, document.settings)
                .err()
                .map(|why| (None, source.locate(None, why))),
        );

        let holder = Holder::Scope(path.clone());
        let stored = self.world.layer(&holder).map(|layer| layer.rules.clone()).unwrap_or_default();
        for (id, _) in stored.iter().filter(|(id, _)| document.rules.get(*id).is_none()) {
            self.delete_rule(&holder, id)?;
        }
        for (id, rule) in document.rules.iter().filter(|(id, rule)| stored.get(*id) != Some(rule)) {
            let refusal = self.put_rule(&holder, rule.clone()).err();
            faults.extend(refusal.map(|why| (source.lines.get(&id), source.locate(Some(id), why))));
        }
        faults.sort();
        let faults: Vec<_> = faults.into_iter().map(|(_, fault)| fault).collect();
        if faults.is_empty() { Ok(()) } else { Err(Refusal::Value(faults.join("\n"))) }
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
                let why = format!(
                    "{} was also edited outside this file, and applying it would undo that; \
                     see `toolgate history` for the edits, copy those to keep into the file, \
                     and start once with --overwrite-edits",
                    scope.path
                );
                return Err(Refusal::Value(document.source.locate(None, why)));
            }
        }
        self.match_document(document)?;
        self.push(Change::MarkApplied { path: document.scope.clone(), digest: wanted })
    }

    fn prepare_scope(&mut self, document: &PolicyDocument) -> Result<(), Refusal> {
        self.make_scope_and_tools(document).map_err(|refusal| match refusal {
            Refusal::Value(why) => Refusal::Value(document.source.locate(None, why)),
            other => other,
        })
    }

    fn make_scope_and_tools(&mut self, document: &PolicyDocument) -> Result<(), Refusal> {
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
