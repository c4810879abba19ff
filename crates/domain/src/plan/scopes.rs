use std::sync::Arc;

use super::Plan;
use crate::authority::NO_SCOPE;
use crate::{
    ActionType, Change, Credential, Definition, Refusal, ScopeKind, ScopePath, Settings, Timestamp,
    ToolName, Username, limits,
};

impl Plan {
    /// Makes a group or a project. That takes an Owner of its parent.
    pub fn create_scope(&mut self, path: &ScopePath, kind: ScopeKind) -> Result<(), Refusal> {
        let parent = path.parent().unwrap_or_else(ScopePath::instance);
        let parent = self.world.writable(&self.actor, &parent)?;
        let fault = if let Some(existing) = self.world.scope(path.as_str()) {
            format!("the {} {path} already exists", existing.kind)
        } else if parent.kind == ScopeKind::Project {
            format!("{} is a project, and nothing can be made inside a project", parent.path)
        } else if kind == ScopeKind::Project && parent.path.is_instance() {
            format!("a project belongs in a group: write it as <group>/{path}")
        } else if kind == ScopeKind::Group && path.depth() > limits::GROUP_DEPTH {
            format!("groups nest at most {} deep", limits::GROUP_DEPTH)
        } else {
            let created_in = self.world.revision;
            return self.push(Change::CreateScope { path: path.clone(), kind, created_in });
        };
        Err(Refusal::Value(fault))
    }

    /// Deletes a scope with all below it, and revokes the agent tokens bound there.
    pub fn delete_scope(&mut self, path: &ScopePath, kind: ScopeKind) -> Result<(), Refusal> {
        let parent = path.parent().ok_or(NO_SCOPE)?;
        self.world.writable(&self.actor, &parent)?;
        self.world.scope(path.as_str()).filter(|scope| scope.kind == kind).ok_or(NO_SCOPE)?;

        // Deleting a scope and making it again would shed its stricter settings.
        let inherited = self.world.policy(&parent, None);
        for scope in self.world.subtree(path).filter(|s| s.layer.settings != Settings::default()) {
            let own = self.world.policy(&scope.path, None);
            if let Some(key) = inherited.settings().loosened_value(own.settings()) {
                let what = || format!("deleting {}, which has a stricter {key},", scope.path);
                self.require_loosening(&scope.path, what)?;
            }
        }

        let is_bound_here = |credential: &&Arc<Credential>| {
            let bound = credential.agent.as_ref().and_then(|grant| grant.scope.as_ref());
            bound.is_some_and(|bound| path.contains(bound))
        };
        let bound: Vec<_> = self.world.credentials().filter(is_bound_here).cloned().collect();
        for credential in bound {
            self.revoke(&credential)?;
        }
        self.push(Change::DeleteScope { path: path.clone() })
    }

    /// Erases the arguments recorded at or below a scope before `until`, which it gives back. The receipts stay.
    pub fn erase_arguments(
        &mut self,
        path: &ScopePath,
        until: Option<Timestamp>,
        username: Option<Username>,
    ) -> Result<Timestamp, Refusal> {
        self.world.writable(&self.actor, path)?;
        self.require_loosening(path, || "erasing recorded arguments".into())?;
        if let Some(name) = username.as_ref().filter(|name| self.world.account(name).is_none()) {
            return Err(Refusal::Value(format!("there is no user {name}; nothing was erased")));
        }
        let (reach, until) = (
            self.world.audit_reach(&self.actor, path)?,
            until.unwrap_or(self.now + std::time::Duration::from_millis(1)),
        );
        self.push(Change::EraseArguments {
            path: reach.scope,
            since: reach.since,
            until,
            username,
        })?;
        Ok(until)
    }

    /// Adds an MCP tool to the catalogue of a group and all below it. What is not given stays as it was.
    pub fn register_mcp_tool(
        &mut self,
        path: &ScopePath,
        name: &str,
        action_type: Option<ActionType>,
        pinned: Option<&Definition>,
    ) -> Result<(), Refusal> {
        let scope = self.world.writable(&self.actor, path)?;
        let name: ToolName = name.parse()?;
        let tools = &scope.layer.mcp_tools;
        let fault = if name.mcp_server().is_none() {
            format!("{name} is not an MCP tool name: write mcp__<server>__<tool>")
        } else if scope.kind == ScopeKind::Project {
            format!("MCP tools are registered for a group, and {path} is a project")
        } else if tools.len() >= limits::MCP_TOOLS_PER_GROUP && !tools.contains_key(&name) {
            format!("{path} already has {} MCP tools; remove some first", tools.len())
        } else {
            let mut registration = tools.get(&name).cloned().unwrap_or(ActionType::Write.into());
            registration.action_type = action_type.unwrap_or(registration.action_type);
            if let Some(Definition { text, digest }) = pinned {
                (registration.pin, registration.definition) =
                    (Some(*digest), Some(text.as_str().into()));
            }
            return self.push(Change::SetMcpTool {
                path: path.clone(),
                name,
                registration: Some(registration),
            });
        };
        Err(Refusal::Value(fault))
    }

    /// Takes an MCP tool out of the catalogue. Asks and denies on it still hold; allows lapse.
    pub fn unregister_mcp_tool(&mut self, path: &ScopePath, name: &str) -> Result<(), Refusal> {
        let scope = self.world.writable(&self.actor, path)?;
        let name: ToolName = name.parse()?;
        if !scope.layer.mcp_tools.contains_key(&name) {
            return Err(Refusal::UnknownTool(format!("{name} is not registered at {path}")));
        }
        self.push(Change::SetMcpTool { path: path.clone(), name, registration: None })
    }
}
