//! Relay connections.

use async_graphql::connection::{Connection, Edge};
use async_graphql::{OutputType, Result};
use toolgate_domain::{Refusal, Timestamp, limits};
use toolgate_service::{Numbered, Page};

use crate::context::Coded;

pub type Paged<Node> = Connection<String, Node>;

/// What a page costs against the complexity limit, given the cost of one node.
pub fn cost(node: usize) -> usize {
    node.saturating_mul(20).saturating_add(200)
}

fn invalid<T>(message: impl Into<String>) -> Result<T> {
    Err(Refusal::Value(message.into())).coded()
}

fn count(given: Option<i32>) -> Result<Option<usize>> {
    given
        .map(|n| usize::try_from(n).or_else(|_| invalid("first and last cannot be negative")))
        .transpose()
}

/// A bounded page size.
fn size(first: Option<i32>) -> Result<usize> {
    Ok(count(first)?.unwrap_or(limits::DEFAULT_PAGE_SIZE).min(limits::PAGE_SIZE))
}

fn bad_cursor<T>() -> Result<T> {
    invalid("that is not a cursor of this list; use one from its pageInfo or edges")
}

#[derive(Default)]
pub struct Window {
    pub after: Option<String>,
    pub before: Option<String>,
    pub first: Option<i32>,
    pub last: Option<i32>,
}

/// A window on a short list, in either direction; all of it if no size is given.
pub fn window<T, Node: OutputType>(
    items: &[T],
    window: Window,
    cursor: impl Fn(&T) -> &str,
    node: impl Fn(&T) -> Node,
) -> Result<Paged<Node>> {
    let place = |wanted: String| {
        items.iter().position(|item| cursor(item) == wanted).map_or_else(bad_cursor, Ok)
    };
    let mut start = window.after.map(place).transpose()?.map_or(0, |place| place + 1);
    let mut end = window.before.map(place).transpose()?.unwrap_or(items.len()).max(start);
    end = count(window.first)?.map_or(end, |first| end.min(start + first));
    start = count(window.last)?.map_or(start, |last| start.max(end.saturating_sub(last)));
    let mut page = Connection::new(start > 0, end < items.len());
    let shown = items.iter().take(end).skip(start);
    page.edges.extend(shown.map(|item| Edge::new(cursor(item).to_owned(), node(item))));
    Ok(page)
}

/// The next page of a long list whose keys ascend. A cursor outlives the item that it names.
pub fn forward<Key: Ord + ToString + std::str::FromStr, T, Node: OutputType>(
    items: impl Iterator<Item = (Key, T)>,
    first: Option<i32>,
    after: Option<String>,
    node: impl Fn(T) -> Node,
) -> Result<Paged<Node>> {
    let after: Option<Key> =
        after.map(|text| text.parse().or_else(|_| bad_cursor())).transpose()?;
    let mut rest = items.skip_while(|(key, _)| after.as_ref().is_some_and(|after| key <= after));
    let shown = rest.by_ref().take(size(first)?);
    let edges = shown.map(|(key, item)| Edge::new(key.to_string(), node(item))).collect();
    let mut page = Connection::new(after.is_some(), rest.next().is_some());
    page.edges = edges;
    Ok(page)
}

/// Asks the record for one row more than the page holds, to learn whether another follows.
pub fn record_page(
    first: Option<i32>,
    after: Option<String>,
    from: Option<Timestamp>,
    until: Option<Timestamp>,
) -> Result<Page> {
    let below = after.map(|text| text.parse().or_else(|_| bad_cursor())).transpose()?;
    Ok(Page { limit: size(first)? + 1, below, floor: None, from, until })
}

pub fn from_record<T, Node: OutputType + From<Numbered<T>>>(
    rows: Vec<Numbered<T>>,
    asked: Page,
) -> Paged<Node> {
    let mut page = Connection::new(asked.below.is_some(), rows.len() == asked.limit);
    let shown = rows.into_iter().take(asked.limit - 1);
    page.edges.extend(shown.map(|row| Edge::new(row.number.to_string(), row.into())));
    page
}
