//! GitLab's operations on tool rules.

use std::collections::HashSet;
use std::sync::{Arc, Mutex};

use async_graphql::{Context, ID, InputObject, Object, Result, SimpleObject};
use toolgate_domain::{AccessEdit, Plan, Refusal, ScopePath, ToolFilter, ToolName, limits};
use toolgate_service::View;

use crate::context::{Coded, edit, mutation_types, path, split, view};
use crate::enums::{
    AiBackgroundToolPermission, AiToolAccessType, AiToolActionType, AiToolPermission, AiToolSource,
    accesses,
};
use crate::paging::{self, Paged, Window};
use crate::tool_rule::AiToolRule;

/// Leaves out the tools that meet any of these.
#[derive(InputObject, Default)]
pub struct NegatedAiToolRuleFilterInput {
    search: Option<String>,
    action_type: Option<AiToolActionType>,
    category: Option<String>,
    source: Option<AiToolSource>,
}

impl From<NegatedAiToolRuleFilterInput> for ToolFilter {
    fn from(input: NegatedAiToolRuleFilterInput) -> Self {
        let (action_type, source) =
            (input.action_type.map(Into::into), input.source.map(Into::into));
        Self { search: input.search, action_type, category: input.category, source }
    }
}

fn locate(view: &View, group: &ID, project: Option<&ID>) -> Result<ScopePath> {
    view.locate(&path(group)?, project.map(|project| path(project)).transpose()?.as_ref()).coded()
}

#[derive(Default)]
pub struct ToolRuleQueries;

#[Object]
impl ToolRuleQueries {
    /// Each catalogued tool with its access at a group, the instance (`/`) or a project. All on
    /// one page unless `first` or `last` is given.
    #[graphql(complexity = "paging::cost(child_complexity)")]
    #[allow(clippy::too_many_arguments)]
    async fn ai_tool_rules(
        &self,
        context: &Context<'_>,
        full_path: ID,
        project_path: Option<ID>,
        #[graphql(desc = "A substring of the id or name, in any letter case.")] search: Option<
            String,
        >,
        action_type: Option<AiToolActionType>,
        category: Option<String>,
        source: Option<AiToolSource>,
        not: Option<NegatedAiToolRuleFilterInput>,
        after: Option<String>,
        before: Option<String>,
        first: Option<i32>,
        last: Option<i32>,
    ) -> Result<Option<Paged<AiToolRule>>> {
        let view = view(context)?;
        let policy =
            Arc::new(view.policy(&locate(&view, &full_path, project_path.as_ref())?).coded()?);
        let wanted = ToolFilter::from(NegatedAiToolRuleFilterInput {
            search,
            action_type,
            category,
            source,
        });
        let tools: Vec<_> = wanted.select(&not.unwrap_or_default().into(), &policy).collect();
        let window = Window { after, before, first, last };
        paging::window(
            &tools,
            window,
            |tool| tool.name,
            |tool| AiToolRule::new(&policy, policy.overview(*tool, view.now), view.now),
        )
        .map(Some)
    }
}

mutation_types! {
    UpdateAiToolRuleInput {
        full_path: ID,
        project_path: Option<ID>,
        tool_id: String,
        /// Omitted or null keeps the value.
        web_access: Option<AiToolPermission>,
        local_access: Option<AiToolPermission>,
        background_access: Option<AiBackgroundToolPermission>,
        /// Values to clear. Clearing the last deletes the rule.
        unset_access_types: Option<Vec<AiToolAccessType>>,
    }
    UpdateAiToolRulePayload { tool_rule: Option<AiToolRule> }
}

/// Replaces one tool's rule.
#[derive(InputObject)]
pub struct BulkToolRuleInput {
    tool_id: String,
    web_access: Option<AiToolPermission>,
    local_access: Option<AiToolPermission>,
    background_access: Option<AiBackgroundToolPermission>,
}

#[derive(SimpleObject)]
pub struct BulkToolRuleResult {
    tool_id: String,
    tool_rule: Option<AiToolRule>,
    errors: Vec<String>,
}

mutation_types! {
    BulkUpdateAiToolRulesInput {
        full_path: ID,
        project_path: Option<ID>,
        /// 1 to 100 entries.
        tool_rules: Vec<BulkToolRuleInput>,
    }
    BulkUpdateAiToolRulesPayload {
        /// In input order.
        results: Vec<BulkToolRuleResult>,
    }
}

#[derive(Default)]
pub struct ToolRuleMutations;

#[Object]
impl ToolRuleMutations {
    /// Sets or clears values of one tool's rule.
    async fn update_ai_tool_rule(
        &self,
        context: &Context<'_>,
        input: UpdateAiToolRuleInput,
    ) -> Result<Option<UpdateAiToolRulePayload>> {
        let scope = locate(&view(context)?, &input.full_path, input.project_path.as_ref())?;
        let change = AccessEdit {
            set: accesses(input.web_access, input.local_access, input.background_access),
            unset: input.unset_access_types.iter().flatten().map(|&unset| unset.into()).collect(),
        };
        let (done, errors) = split(
            edit(context, |plan| plan.edit_tool_rule(&scope, &input.tool_id, &change)).await?,
        );
        let rule = done.map(|(name, view)| tool_rule(&view, &scope, &name)).transpose()?;
        input.payload(errors, rule)
    }

    /// Replaces several tools' rules, all or none.
    async fn bulk_update_ai_tool_rules(
        &self,
        context: &Context<'_>,
        input: BulkUpdateAiToolRulesInput,
    ) -> Result<Option<BulkUpdateAiToolRulesPayload>> {
        let scope = locate(&view(context)?, &input.full_path, input.project_path.as_ref())?;
        let entries = &input.tool_rules;
        if !(1..=limits::BULK_RULES).contains(&entries.len()) {
            let message = format!("toolRules takes 1 to {} entries", limits::BULK_RULES);
            return Err(Refusal::Value(message)).coded();
        }
        let refusals = Mutex::new(Vec::new());
        let edited = edit(context, |plan| {
            let outcomes = replace_each(plan, &scope, entries)?;
            if let Ok(mut refusals) = refusals.lock() {
                *refusals = outcomes.iter().map(|outcome| outcome.clone().err()).collect();
            }
            outcomes.into_iter().collect::<Result<Vec<_>, _>>().map_err(Refusal::Value)
        });
        let result = |entry: &BulkToolRuleInput, tool_rule, errors| BulkToolRuleResult {
            tool_id: entry.tool_id.clone(),
            tool_rule,
            errors,
        };
        let (mut results, mut errors) = (Vec::new(), Vec::new());
        if let Ok((names, view)) = edited.await? {
            for (entry, name) in entries.iter().zip(&names) {
                results.push(result(entry, Some(tool_rule(&view, &scope, name)?), Vec::new()));
            }
        } else {
            for (entry, refusal) in entries.iter().zip(refusals.into_inner()?) {
                errors
                    .extend(refusal.iter().map(|message| format!("{}: {message}", entry.tool_id)));
                let message =
                    refusal.unwrap_or("not stored, because another entry was refused".into());
                results.push(result(entry, None, vec![message]));
            }
        }
        input.payload(errors, results)
    }
}

/// Goes on past a refused value, so that each entry gets its own answer.
fn replace_each(
    plan: &mut Plan,
    scope: &ScopePath,
    entries: &[BulkToolRuleInput],
) -> Result<Vec<Result<ToolName, String>>, Refusal> {
    let mut seen = HashSet::new();
    let replace = |entry: &BulkToolRuleInput| {
        let access = accesses(entry.web_access, entry.local_access, entry.background_access);
        match plan.edit_tool_rule(scope, &entry.tool_id, &AccessEdit::replace(access)) {
            Ok(name) if seen.insert(name.clone()) => Ok(Ok(name)),
            Ok(_) => Ok(Err("the tool is listed twice; keep one entry".into())),
            Err(Refusal::Value(message)) => Ok(Err(message)),
            Err(refusal) => Err(refusal),
        }
    };
    entries.iter().map(replace).collect()
}

fn tool_rule(view: &View, scope: &ScopePath, name: &ToolName) -> Result<AiToolRule> {
    let policy = Arc::new(view.policy(scope).coded()?);
    Ok(AiToolRule::new(&policy, policy.overview_of(name, view.now), view.now))
}
