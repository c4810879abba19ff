use std::sync::Arc;

use super::Plan;
use crate::names::parse_tool;
use crate::resolve::Subject;
use crate::rule_draft::NO_ACCESS;
use crate::{
    Access, Accesses, Change, Holder, Layer, Policy, PrivilegeGroup, Refusal, Rule, RuleDraft,
    RuleId, ScopePath, Surface, Target, ToolName, Verdict, catalogue, limits,
};

/// How a tool's standing rule should change.
#[derive(Debug, Clone, Default)]
pub struct AccessEdit {
    pub set: Accesses,
    /// Surfaces to clear. Those in neither field keep their value.
    pub unset: Vec<Surface>,
}

impl AccessEdit {
    /// An edit after which the rule holds `access` and nothing else.
    pub fn replace(access: Accesses) -> Self {
        let unset = Surface::ALL.iter().copied().filter(|s| access.written(*s).is_none());
        Self { set: access, unset: if access.is_empty() { Vec::new() } else { unset.collect() } }
    }
}

impl Plan {
    /// Edits the standing rule on one tool; clearing its last value deletes it.
    pub fn edit_tool_rule(
        &mut self,
        path: &ScopePath,
        tool: &str,
        edit: &AccessEdit,
    ) -> Result<ToolName, Refusal> {
        let layer = self.world.writable(&self.actor, path)?.layer.clone();
        let name = parse_tool(tool).map_err(|_| self.unknown_tool(path, tool))?;
        if edit.set.is_empty() && edit.unset.is_empty() {
            return Err(Refusal::Value(NO_ACCESS.into()));
        }
        if let Some(surface) = edit.unset.iter().find(|s| edit.set.written(**s).is_some()) {
            return Err(Refusal::Value(format!(
                "{surface} access is both set and unset; choose one"
            )));
        }

        let target = Target::Tool(name.clone());
        let id = RuleId::standing(&target);
        let old = layer.rules.get(id).map(|rule| Rule::clone(rule));
        let old = old.unwrap_or_else(|| Rule::new(target, Accesses::default()));
        let access = Accesses::from_fn(|surface| {
            let kept = old.access.written(surface).filter(|_| !edit.unset.contains(&surface));
            edit.set.written(surface).or(kept)
        });
        if access.is_empty() {
            self.push(Change::DeleteRule { holder: layer.holder.clone(), id })?;
        } else {
            self.put_rule(&layer.holder, Arc::new(Rule { access, ..old }))?;
        }
        Ok(name)
    }

    /// Stores the rules that a draft stands for, and deletes `replaced` if it is not one of them.
    pub fn set_rules(
        &mut self,
        holder: &Holder,
        draft: &RuleDraft,
        replaced: Option<RuleId>,
    ) -> Result<Vec<Arc<Rule>>, Refusal> {
        self.require_holder(holder)?;
        let rules = draft.build().map_err(|faults| {
            Refusal::Value(
                faults.into_iter().map(|fault| fault.message).collect::<Vec<_>>().join("\n"),
            )
        })?;
        if draft.expires_at.is_some_and(|end| end <= self.now) {
            return Err(Refusal::Value(
                "the rule would already have expired; give a later time".into(),
            ));
        }
        if let Some(id) = replaced.filter(|id| rules.iter().all(|rule| rule.id() != *id)) {
            self.delete_rule(holder, id)?;
        }
        let rules: Vec<_> = rules.into_iter().map(Arc::new).collect();
        rules.iter().try_for_each(|rule| self.put_rule(holder, rule.clone()))?;
        Ok(rules)
    }

    /// Stores a rule, replacing the one with the same id.
    pub fn put_rule(&mut self, holder: &Holder, rule: Arc<Rule>) -> Result<(), Refusal> {
        self.require_holder(holder)?;
        rule.check().map_err(|error| Refusal::Value(error.message))?;
        match holder {
            Holder::Scope(path) => self.check_scope_rule(path, &rule)?,
            Holder::User(_) if rule.access.any(|access| access < Access::Ask) => {
                return Err(Refusal::Value("a personal rule may only say ask or deny".into()));
            }
            _ => {}
        }
        self.require_room(holder, &rule)?;
        self.push(Change::PutRule { holder: holder.clone(), rule })
    }

    fn require_room(&self, holder: &Holder, rule: &Rule) -> Result<(), Refusal> {
        let Some(Layer { rules, .. }) = self.world.layer(holder) else { return Ok(()) };
        let (held, most, owner) = match holder.scope() {
            Some(path) => {
                (self.world.rules_in_tenant(path), limits::RULES_PER_TENANT, path.tenant())
            }
            None => (rules.len(), limits::PERSONAL_RULES, "the user"),
        };
        if held >= most && rules.get(rule.id()).is_none() {
            return Err(Refusal::Value(format!(
                "{owner} has reached the limit of {most} rules; delete some first"
            )));
        }
        Ok(())
    }

    pub fn delete_rule(&mut self, holder: &Holder, id: RuleId) -> Result<(), Refusal> {
        self.require_holder(holder)?;
        let rule = self.world.layer(holder).and_then(|layer| layer.rules.get(id));
        rule.ok_or(Refusal::NotFound("rule"))?;
        self.push(Change::DeleteRule { holder: holder.clone(), id })
    }

    /// Checks that the actor may change the holder's rules.
    fn require_holder(&self, holder: &Holder) -> Result<(), Refusal> {
        match holder {
            Holder::Scope(path) => self.world.writable(&self.actor, path).map(drop),
            Holder::User(name) => self.world.own_account(&self.actor, name).map(drop),
            Holder::Enforcer => Err(Refusal::NotFound("scope")),
        }
    }

    /// Checks only the values that change, so that an overridden rule can still be edited.
    fn check_scope_rule(&self, path: &ScopePath, rule: &Rule) -> Result<(), Refusal> {
        let policy = self.world.policy(path, None);
        let Some((own, ancestors)) = policy.layers().split_last() else { return Ok(()) };
        let id = rule.id();
        let old = own.rules.get(id).map(|rule| rule.access).unwrap_or_default();
        let target = &rule.target;

        for &surface in Surface::ALL {
            let newly_allowed = rule.access.on(surface) == Some(Access::Allow)
                && old.on(surface) != Some(Access::Allow);
            if let Some(name) = target.tool()
                && newly_allowed
                && policy.tool(name.as_str()).is_none()
            {
                let unknown = catalogue::unknown_tool(name.as_str(), policy.tools());
                let fix = "to allow an MCP tool, register it first, or allow its whole server";
                return Err(Refusal::UnknownTool(format!("{unknown} ({fix})")));
            }

            let written =
                rule.access.written(surface).filter(|new| old.written(surface) != Some(*new));
            for layer in ancestors {
                let enforced = layer.rules.on_same_target(id).filter(|rule| !rule.audit_only);
                let theirs = enforced.filter_map(|rule| rule.says(surface, self.now)).max();
                if let Some((ours, theirs)) =
                    written.zip(theirs).filter(|(ours, theirs)| ours < theirs)
                {
                    let ancestor = &layer.holder;
                    return Err(Refusal::Value(format!(
                        "{ours} for {target} on {surface} is looser than the {theirs} set by \
                         {ancestor}; write {theirs} or stricter, or change it at {ancestor}"
                    )));
                }
            }

            if newly_allowed && covers_a_default_ask(&policy, target) {
                self.require_loosening(path, || {
                    format!("allowing {target}, which asks by default,")
                })?;
            }
        }
        Ok(())
    }

    fn unknown_tool(&self, path: &ScopePath, name: &str) -> Refusal {
        Refusal::UnknownTool(catalogue::unknown_tool(name, self.world.policy(path, None).tools()))
    }
}

fn covers_a_default_ask(policy: &Policy, target: &Target) -> bool {
    let asks = |subject: Subject| policy.default_for(&subject).verdict == Verdict::Ask;
    match target {
        Target::Tool(tool) | Target::Arguments { tool, .. } => asks(policy.subject(tool.as_str())),
        Target::Pattern(_) => policy.settings().asks_by_default(),
        // These reach unregistered tools, which no default allows.
        Target::Server(_) | Target::Group(PrivilegeGroup::RunMcpTools) => true,
        Target::Group(group) => {
            let mut tools = catalogue::built_in().iter().filter(|tool| tool.group == *group);
            tools.any(|tool| asks(Subject::catalogued(tool)))
        }
    }
}
