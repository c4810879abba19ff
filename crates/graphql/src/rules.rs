//! Rules of every kind, as a policy file writes them.

use std::sync::Arc;

use async_graphql::{Context, ID, InputObject, Object, Result, SimpleObject};
use toolgate_domain::matcher::{Kind, PatternSpec};
use toolgate_domain::{
    self as domain, Accesses, Holder, Refusal, RuleDraft, RuleId, Target, Timestamp,
};
use toolgate_service::View;

use crate::context::{Coded, edit, mutation_types, path, split, view};
use crate::enums::AiToolPermission;
use crate::paging::{self, Paged};

/// A rule as it was written. Exactly one of the target fields is set.
#[derive(SimpleObject, Default)]
pub struct Rule {
    /// Unique within its scope.
    id: ID,
    /// The target in words, such as `group use_git`.
    target: String,
    tool: Option<String>,
    group: Option<String>,
    server: Option<String>,
    command: Option<String>,
    read: Option<String>,
    write: Option<String>,
    url: Option<String>,
    /// With `tool`.
    argument: Option<Vec<ArgumentCondition>>,
    flags: Vec<String>,
    env: Vec<String>,
    except: Vec<String>,
    except_commands: Vec<String>,
    web_access: Option<AiToolPermission>,
    local_access: Option<AiToolPermission>,
    /// If null, `webAccess` applies.
    background_access: Option<AiToolPermission>,
    reason: Option<String>,
    audit_only: bool,
    expires_at: Option<Timestamp>,
}

/// One named argument, which must match one of the globs.
#[derive(SimpleObject, InputObject, Clone)]
#[graphql(input_name = "ArgumentConditionInput")]
pub struct ArgumentCondition {
    /// A JSON pointer, such as `/repo`.
    pointer: String,
    globs: Vec<String>,
}

impl From<&domain::Rule> for Rule {
    fn from(rule: &domain::Rule) -> Self {
        let common = Self {
            id: rule.id().into(),
            target: rule.target.to_string(),
            web_access: rule.access.web.map(Into::into),
            local_access: rule.access.local.map(Into::into),
            background_access: rule.access.background.map(Into::into),
            reason: rule.reason.clone(),
            audit_only: rule.audit_only,
            expires_at: rule.expires_at,
            ..Self::default()
        };
        match &rule.target {
            Target::Tool(name) => Self { tool: Some(name.to_string()), ..common },
            Target::Group(group) => Self { group: Some(group.to_string()), ..common },
            Target::Server(name) => Self { server: Some(name.clone()), ..common },
            Target::Pattern(pattern) => {
                let PatternSpec { kind, text, flags, env, except, except_commands } =
                    pattern.spec().clone();
                let [command, read, write, url] =
                    Kind::ALL.map(|of| (of == kind).then(|| text.clone()));
                Self { command, read, write, url, flags, env, except, except_commands, ..common }
            }
            Target::Arguments { tool, pattern } => {
                let conditions = pattern.values().clone().into_iter();
                let argument = Some(
                    conditions
                        .map(|(pointer, globs)| ArgumentCondition { pointer, globs })
                        .collect(),
                );
                Self {
                    tool: Some(tool.to_string()),
                    argument,
                    except: pattern.except().into(),
                    ..common
                }
            }
        }
    }
}

/// A `[[rule]]` of a policy file. Give one target; a list makes a rule for each entry.
#[derive(InputObject, Clone)]
pub struct RuleInput {
    tool: Option<Vec<String>>,
    /// Privilege groups.
    group: Option<Vec<String>>,
    /// MCP servers.
    server: Option<Vec<String>>,
    command: Option<Vec<String>>,
    read: Option<Vec<String>>,
    write: Option<Vec<String>>,
    url: Option<Vec<String>>,
    /// With `tool`: conditions on its named arguments, which must all hold.
    argument: Option<Vec<ArgumentCondition>>,
    /// Optional flags of an allowed command, or of a restriction's exceptions.
    flags: Option<Vec<String>>,
    /// Variables that may be set in front of the same commands.
    env: Option<Vec<String>>,
    /// Patterns of the same kind that the rule leaves alone.
    except: Option<Vec<String>>,
    /// Commands whose operands a restricted path leaves alone.
    except_commands: Option<Vec<String>>,
    /// For each surface that has no value of its own below.
    access: Option<AiToolPermission>,
    web_access: Option<AiToolPermission>,
    local_access: Option<AiToolPermission>,
    background_access: Option<AiToolPermission>,
    reason: Option<String>,
    /// The rule changes no verdict; receipts record what it would have done.
    audit_only: Option<bool>,
    expires_at: Option<Timestamp>,
}

impl From<RuleInput> for RuleDraft {
    fn from(input: RuleInput) -> Self {
        Self {
            tool: input.tool,
            group: input.group,
            server: input.server,
            command: input.command,
            read: input.read,
            write: input.write,
            url: input.url,
            argument: input
                .argument
                .map(|all| all.into_iter().map(|one| (one.pointer, one.globs)).collect()),
            flags: input.flags.unwrap_or_default(),
            env: input.env.unwrap_or_default(),
            except: input.except.unwrap_or_default(),
            except_commands: input.except_commands.unwrap_or_default(),
            access: input.access.map(Into::into),
            surfaces: Accesses {
                web: input.web_access.map(Into::into),
                local: input.local_access.map(Into::into),
                background: input.background_access.map(Into::into),
            },
            reason: input.reason,
            audit_only: input.audit_only.unwrap_or_default(),
            expires_at: input.expires_at,
        }
    }
}

/// A scope, or with `personal` the caller.
fn holder(view: &View, full_path: Option<&ID>, personal: Option<bool>) -> Result<Holder> {
    match (full_path, personal.unwrap_or_default()) {
        (Some(full_path), false) => Ok(Holder::Scope(path(full_path)?)),
        (None, true) => Ok(Holder::User(view.account(None).coded()?.user.username.clone())),
        _ => Err(Refusal::Value("give either fullPath or personal: true".into())).coded(),
    }
}

#[derive(Default)]
pub struct RuleQueries;

#[Object]
impl RuleQueries {
    /// A scope's own rules, or with `personal: true` the caller's.
    #[graphql(complexity = "paging::cost(child_complexity)")]
    async fn rules(
        &self,
        context: &Context<'_>,
        full_path: Option<ID>,
        personal: Option<bool>,
        first: Option<i32>,
        after: Option<String>,
    ) -> Result<Option<Paged<Rule>>> {
        let view = view(context)?;
        let layer = view.layer(&holder(&view, full_path.as_ref(), personal)?).coded()?;
        paging::forward(layer.rules.iter(), first, after, |rule| Rule::from(&**rule)).map(Some)
    }
}

mutation_types! {
    SetRuleInput {
        full_path: Option<ID>,
        /// In place of `fullPath`: one of the caller's own rules, which may only ask or deny.
        personal: Option<bool>,
        rule: RuleInput,
        /// A rule to delete in the same change, for an edit to its target, `auditOnly` or `expiresAt`.
        replaces: Option<ID>,
    }
    SetRulePayload { rules: Option<Vec<Rule>> }
}

mutation_types! {
    DeleteRuleInput { full_path: Option<ID>, personal: Option<bool>, id: ID }
    DeleteRulePayload {}
}

#[derive(Default)]
pub struct RuleMutations;

#[Object]
impl RuleMutations {
    /// Stores a rule in place of the one with the same target, `auditOnly` and `expiresAt`.
    async fn set_rule(
        &self,
        context: &Context<'_>,
        input: SetRuleInput,
    ) -> Result<Option<SetRulePayload>> {
        let holder = holder(&view(context)?, input.full_path.as_ref(), input.personal)?;
        let replaced =
            input.replaces.as_ref().map(|id| id.parse::<RuleId>()).transpose().coded()?;
        let draft = RuleDraft::from(input.rule.clone());
        let (done, errors) =
            split(edit(context, |plan| plan.set_rules(&holder, &draft, replaced)).await?);
        let shown =
            |rules: Vec<Arc<domain::Rule>>| rules.iter().map(|rule| Rule::from(&**rule)).collect();
        input.payload(errors, done.map(|(rules, _)| shown(rules)))
    }

    async fn delete_rule(
        &self,
        context: &Context<'_>,
        input: DeleteRuleInput,
    ) -> Result<Option<DeleteRulePayload>> {
        let holder = holder(&view(context)?, input.full_path.as_ref(), input.personal)?;
        let id = input.id.parse::<RuleId>().coded()?;
        let (_, errors) = split(edit(context, |plan| plan.delete_rule(&holder, id)).await?);
        input.payload(errors)
    }
}
