//! How resolvers reach the service, and how its errors become GraphQL's.

use std::sync::Arc;

use async_graphql::{Context, ErrorExtensions, Result};
use toolgate_domain::{Plan, Refusal, ScopePath};
use toolgate_service::{Caller, Error, Service, View};

pub struct Api {
    pub service: Arc<Service>,
    pub caller: Caller,
}

/// A mutation's result, or the refused value that goes in its payload's `errors`.
pub type Edited<T> = Result<(T, View), String>;

pub fn api<'c>(context: &Context<'c>) -> Result<&'c Api> {
    context.data()
}

pub fn view(context: &Context) -> Result<View> {
    let api = api(context)?;
    api.service.view(&api.caller).coded()
}

pub async fn edit<T>(
    context: &Context<'_>,
    edit: impl Fn(&mut Plan) -> Result<T, Refusal>,
) -> Result<Edited<T>> {
    let api = api(context)?;
    refusable(api.service.edit(&api.caller, edit).await)
}

/// Sets a refused value, which belongs in the payload, apart from top-level errors.
pub fn refusable<T>(result: Result<T, Error>) -> Result<Result<T, String>> {
    match result {
        Err(Error::Refused(Refusal::Value(message))) => Ok(Err(message)),
        other => other.map(Ok).coded(),
    }
}

/// Splits an edit into the payload's result and its `errors`.
pub fn split<T>(edited: Result<T, String>) -> (Option<T>, Vec<String>) {
    edited.map_or_else(|message| (None, vec![message]), |done| (Some(done), Vec::new()))
}

pub fn path(text: &str) -> Result<ScopePath> {
    text.parse::<ScopePath>().coded()
}

pub trait Coded<T> {
    /// Makes an error a top-level one, with a `code` for programs.
    fn coded(self) -> Result<T>;
}

impl<T, E: Into<Error>> Coded<T> for Result<T, E> {
    fn coded(self) -> Result<T> {
        self.map_err(|error| {
            let error = error.into();
            let code = match &error {
                Error::Unauthenticated => "UNAUTHENTICATED",
                Error::Refused(Refusal::NotFound(_)) => "NOT_FOUND",
                Error::Refused(Refusal::Forbidden(_)) => "FORBIDDEN",
                Error::Refused(Refusal::UnknownTool(_)) => "UNKNOWN_TOOL",
                Error::Refused(Refusal::Value(_)) => "INVALID",
                _ => "UNAVAILABLE",
            };
            if let Error::Unavailable(cause) = &error {
                tracing::warn!(%cause, "a GraphQL operation could not use the store");
            }
            async_graphql::Error::new(error.to_string())
                .extend_with(|_, more| more.set("code", code))
        })
    }
}

/// Declares a mutation's input and payload with the fields that all of them have.
macro_rules! mutation_types {
    (
        $input:ident { $($input_fields:tt)* }
        $payload:ident { $($(#[$meta:meta])* $field:ident: $type:ty),* $(,)? }
    ) => {
        #[derive(async_graphql::InputObject)]
        pub struct $input {
            /// Echoed in the payload.
            client_mutation_id: Option<String>,
            $($input_fields)*
        }

        #[derive(async_graphql::SimpleObject)]
        pub struct $payload {
            client_mutation_id: Option<String>,
            /// Why the change was refused. If there are any, nothing was stored.
            errors: Vec<String>,
            $($(#[$meta])* $field: $type),*
        }

        impl $input {
            fn payload(self, errors: Vec<String> $(, $field: $type)*) -> async_graphql::Result<Option<$payload>> {
                Ok(Some($payload { client_mutation_id: self.client_mutation_id, errors $(, $field)* }))
            }
        }
    };
}
pub(crate) use mutation_types;

/// Reads the id of a `what`. One that is malformed names nothing.
pub fn uuid(text: &str, what: &'static str) -> Result<uuid::Uuid> {
    text.trim().parse().map_err(|_| Refusal::NotFound(what)).coded()
}
