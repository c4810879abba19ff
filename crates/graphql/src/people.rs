//! Users, their roles and their tokens.

use async_graphql::{Context, ID, Object, Result, SimpleObject};
use toolgate_domain::{
    Account, AgentGrant, Credential, Refusal, Surface, Timestamp, TokenRequest, Username,
};
use toolgate_service::NewToken;

use crate::context::{Coded, edit, mutation_types, path, split, view};
use crate::enums::{AgentSurface, MemberRole, TokenKind};
use crate::paging::{self, Paged};

#[derive(SimpleObject)]
pub struct User {
    username: String,
    admin: bool,
    disabled: bool,
}

impl From<&Account> for User {
    fn from(account: &Account) -> Self {
        Self {
            username: account.user.username.to_string(),
            admin: account.user.admin,
            disabled: account.user.disabled,
        }
    }
}

#[derive(SimpleObject)]
pub struct Member {
    username: String,
    role: MemberRole,
    /// The scope that gives the role: the one asked for, or an ancestor.
    full_path: ID,
}

#[derive(SimpleObject)]
pub struct Token {
    id: ID,
    name: String,
    kind: TokenKind,
    surface: Option<AgentSurface>,
    scope: Option<ID>,
    created_at: Timestamp,
    expires_at: Timestamp,
    revoked_at: Option<Timestamp>,
}

impl From<&Credential> for Token {
    fn from(credential: &Credential) -> Self {
        let agent = credential.agent.as_ref();
        Self {
            id: credential.id.into(),
            name: credential.name.clone(),
            kind: if agent.is_some() { TokenKind::Agent } else { TokenKind::Personal },
            surface: agent.map(|grant| grant.surface.into()),
            scope: agent.and_then(|grant| grant.scope.as_ref()).map(Into::into),
            created_at: credential.created_at,
            expires_at: credential.expires_at,
            revoked_at: credential.revoked_at,
        }
    }
}

#[derive(Default)]
pub struct PeopleQueries;

#[Object]
impl PeopleQueries {
    async fn current_user(&self, context: &Context<'_>) -> Result<Option<User>> {
        Ok(Some(view(context)?.account(None).coded()?.into()))
    }

    /// For admins.
    #[graphql(complexity = "paging::cost(child_complexity)")]
    async fn users(
        &self,
        context: &Context<'_>,
        first: Option<i32>,
        after: Option<String>,
    ) -> Result<Option<Paged<User>>> {
        let view = view(context)?;
        let accounts =
            view.accounts().coded()?.map(|account| (account.user.username.clone(), account));
        paging::forward(accounts, first, after, User::from).map(Some)
    }

    /// Everyone with a role in the scope, inherited roles included.
    #[graphql(complexity = "paging::cost(child_complexity)")]
    async fn members(
        &self,
        context: &Context<'_>,
        full_path: ID,
        first: Option<i32>,
        after: Option<String>,
    ) -> Result<Option<Paged<Member>>> {
        let view = view(context)?;
        let members = view.members(&path(&full_path)?).coded()?;
        let keyed =
            members.into_iter().map(|member| (format!("{} {}", member.2, member.0), member));
        let node = |(username, role, scope): (&Username, _, _)| Member {
            username: username.to_string(),
            role: MemberRole::from(role),
            full_path: ID::from(scope),
        };
        paging::forward(keyed, first, after, node).map(Some)
    }

    /// The caller's tokens, oldest first. An admin may name another user.
    #[graphql(complexity = "paging::cost(child_complexity)")]
    async fn tokens(
        &self,
        context: &Context<'_>,
        username: Option<String>,
        first: Option<i32>,
        after: Option<String>,
    ) -> Result<Option<Paged<Token>>> {
        let view = view(context)?;
        let username = username.map(|name| name.parse::<Username>()).transpose().coded()?;
        let tokens = view.account(username.as_ref()).coded()?.credentials.iter();
        paging::forward(tokens.map(|(id, token)| (*id, &**token)), first, after, Token::from)
            .map(Some)
    }
}

mutation_types!(CreateUserInput { username: String, admin: Option<bool> } CreateUserPayload {});
mutation_types! {
    UpdateUserInput {
        username: String,
        admin: Option<bool>,
        /// Disabling a user revokes all their tokens.
        disabled: Option<bool>,
    }
    UpdateUserPayload {}
}
mutation_types!(SetMemberInput { full_path: ID, username: String, role: MemberRole } SetMemberPayload {});
mutation_types!(RemoveMemberInput { full_path: ID, username: String } RemoveMemberPayload {});
mutation_types!(RevokeTokenInput { id: ID } RevokeTokenPayload {});
mutation_types! {
    CreateTokenInput {
        /// The caller if omitted. Another user takes an admin.
        username: Option<String>,
        name: String,
        kind: TokenKind,
        /// For an agent token; `LOCAL` if omitted. Another surface takes an admin.
        surface: Option<AgentSurface>,
        /// Binds an agent token to this scope and those below it.
        scope: Option<ID>,
        /// Within a year; 90 days from now if omitted.
        expires_at: Option<Timestamp>,
    }
    CreateTokenPayload {
        id: Option<ID>,
        /// Shown only here; the server keeps its hash.
        token: Option<String>,
        expires_at: Option<Timestamp>,
    }
}

impl CreateTokenInput {
    fn request(&self, caller: &Username) -> Result<TokenRequest, Refusal> {
        let agent = match self.kind {
            TokenKind::Agent => Some(AgentGrant {
                surface: self.surface.map_or(Surface::Local, Into::into),
                scope: self.scope.as_ref().map(|scope| scope.parse()).transpose()?,
            }),
            TokenKind::Personal if self.surface.is_none() && self.scope.is_none() => None,
            TokenKind::Personal => {
                return Err(Refusal::Value("only an agent token has a surface or a scope".into()));
            }
        };
        let username = self.username.as_ref().map_or(Ok(caller.clone()), |name| name.parse())?;
        Ok(TokenRequest { username, name: self.name.clone(), agent, expires_at: self.expires_at })
    }
}

#[derive(Default)]
pub struct PeopleMutations;

#[Object]
impl PeopleMutations {
    /// For admins.
    async fn create_user(
        &self,
        context: &Context<'_>,
        input: CreateUserInput,
    ) -> Result<Option<CreateUserPayload>> {
        let admin = input.admin.unwrap_or_default();
        let (_, errors) =
            split(edit(context, |plan| plan.create_user(&input.username, admin)).await?);
        input.payload(errors)
    }

    /// For admins.
    async fn update_user(
        &self,
        context: &Context<'_>,
        input: UpdateUserInput,
    ) -> Result<Option<UpdateUserPayload>> {
        let edited = edit(context, |plan| {
            let username = input.username.parse()?;
            plan.world().require_admin(plan.actor(), "change users")?;
            input.admin.map_or(Ok(()), |admin| plan.set_admin(&username, admin))?;
            input.disabled.map_or(Ok(()), |disabled| plan.set_disabled(&username, disabled))
        });
        let (_, errors) = split(edited.await?);
        input.payload(errors)
    }

    async fn set_member(
        &self,
        context: &Context<'_>,
        input: SetMemberInput,
    ) -> Result<Option<SetMemberPayload>> {
        let (scope, role) = (path(&input.full_path)?, Some(input.role.into()));
        let (_, errors) =
            split(edit(context, |plan| plan.set_member(&scope, &input.username, role)).await?);
        input.payload(errors)
    }

    async fn remove_member(
        &self,
        context: &Context<'_>,
        input: RemoveMemberInput,
    ) -> Result<Option<RemoveMemberPayload>> {
        let scope = path(&input.full_path)?;
        let (_, errors) =
            split(edit(context, |plan| plan.set_member(&scope, &input.username, None)).await?);
        input.payload(errors)
    }

    async fn create_token(
        &self,
        context: &Context<'_>,
        input: CreateTokenInput,
    ) -> Result<Option<CreateTokenPayload>> {
        let caller = view(context)?.account(None).coded()?.user.username.clone();
        let (done, errors) =
            split(edit(context, |plan| NewToken::plan(plan, &input.request(&caller)?)).await?);
        let Some((NewToken { credential, secret }, _)) = done else {
            return input.payload(errors, None, None, None);
        };
        input.payload(errors, Some(credential.id.into()), Some(secret), Some(credential.expires_at))
    }

    /// One of the caller's own tokens; an admin may revoke any.
    async fn revoke_token(
        &self,
        context: &Context<'_>,
        input: RevokeTokenInput,
    ) -> Result<Option<RevokeTokenPayload>> {
        let id = input.id.parse().map_err(|_| Refusal::NotFound("token")).coded()?;
        let (_, errors) = split(edit(context, |plan| plan.revoke_token(id)).await?);
        input.payload(errors)
    }
}
