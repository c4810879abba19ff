use async_graphql::{Context, ID, Object, Result, SimpleObject};
use toolgate_domain::ScopeKind::{Group, Project};
use toolgate_domain::{self as domain, ScopePath};

use crate::context::{edit, mutation_types, path, split, view};
use crate::enums::ScopeKind;
use crate::paging::{self, Paged};

#[derive(SimpleObject)]
pub struct Scope {
    full_path: ID,
    kind: ScopeKind,
}

#[derive(Default)]
pub struct ScopeQueries;

#[Object]
impl ScopeQueries {
    /// The scopes at or below `fullPath` in which the caller has a role, by path.
    #[graphql(complexity = "paging::cost(child_complexity)")]
    async fn scopes(
        &self,
        context: &Context<'_>,
        full_path: Option<ID>,
        kind: Option<ScopeKind>,
        first: Option<i32>,
        after: Option<String>,
    ) -> Result<Option<Paged<Scope>>> {
        let view = view(context)?;
        let top = full_path.map_or(Ok(ScopePath::instance()), |text| path(&text))?;
        let scopes =
            view.scopes(&top).map(|(path, kind)| (path.clone(), (path, ScopeKind::from(kind))));
        let wanted = scopes.filter(|(_, (_, actual))| kind.is_none_or(|kind| kind == *actual));
        paging::forward(wanted, first, after, |(path, kind)| Scope { full_path: path.into(), kind })
            .map(Some)
    }
}

mutation_types!(CreateGroupInput { full_path: ID } CreateGroupPayload {});
mutation_types!(CreateProjectInput { full_path: ID } CreateProjectPayload {});
mutation_types!(DeleteGroupInput { full_path: ID } DeleteGroupPayload {});
mutation_types!(DeleteProjectInput { full_path: ID } DeleteProjectPayload {});

async fn create(
    context: &Context<'_>,
    full_path: &str,
    kind: domain::ScopeKind,
) -> Result<Vec<String>> {
    Ok(split(edit(context, |plan| plan.create_scope(&full_path.parse()?, kind)).await?).1)
}

async fn delete(
    context: &Context<'_>,
    full_path: &str,
    kind: domain::ScopeKind,
) -> Result<Vec<String>> {
    let scope = path(full_path)?;
    Ok(split(edit(context, |plan| plan.delete_scope(&scope, kind)).await?).1)
}

#[derive(Default)]
pub struct ScopeMutations;

#[Object]
impl ScopeMutations {
    /// Takes an Owner of the parent, which must exist; a top-level group takes an admin.
    async fn create_group(
        &self,
        context: &Context<'_>,
        input: CreateGroupInput,
    ) -> Result<Option<CreateGroupPayload>> {
        let errors = create(context, &input.full_path, Group).await?;
        input.payload(errors)
    }

    async fn create_project(
        &self,
        context: &Context<'_>,
        input: CreateProjectInput,
    ) -> Result<Option<CreateProjectPayload>> {
        let errors = create(context, &input.full_path, Project).await?;
        input.payload(errors)
    }

    /// Deletes the group and all below it, with their rules. The audit trail stays.
    async fn delete_group(
        &self,
        context: &Context<'_>,
        input: DeleteGroupInput,
    ) -> Result<Option<DeleteGroupPayload>> {
        let errors = delete(context, &input.full_path, Group).await?;
        input.payload(errors)
    }

    async fn delete_project(
        &self,
        context: &Context<'_>,
        input: DeleteProjectInput,
    ) -> Result<Option<DeleteProjectPayload>> {
        let errors = delete(context, &input.full_path, Project).await?;
        input.payload(errors)
    }
}
