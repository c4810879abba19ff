//! Bounds a query before the library's own limits see it: its parser recurses on brackets, and
//! its checks walk a fragment once for each use.

use std::collections::HashMap;

use async_graphql::parser::types::{ExecutableDocument, Selection, SelectionSet};
use async_graphql::{Name, Request, ServerError};
use toolgate_domain::limits::{GRAPHQL_COMPLEXITY, GRAPHQL_NESTING};

pub fn check(request: &mut Request) -> Result<(), ServerError> {
    if nesting(&request.query) > GRAPHQL_NESTING {
        return Err(too_deep());
    }
    let document = request.parsed_query()?;
    let mut sizes = Sizes { document, fragments: HashMap::new() };
    let operations = document.operations.iter().map(|(_, op)| &op.node.selection_set.node);
    let fragments = document.fragments.values().map(|fragment| &fragment.node.selection_set.node);
    let mut total = 0_usize;
    for selections in operations.chain(fragments) {
        total = total.saturating_add(sizes.of(selections, 0)?);
    }
    if total > GRAPHQL_COMPLEXITY {
        let message =
            format!("the query is too complex: over {GRAPHQL_COMPLEXITY} fields; split it");
        return Err(ServerError::new(message, None));
    }
    Ok(())
}

fn too_deep() -> ServerError {
    let message =
        format!("the query is nested too deep (over {GRAPHQL_NESTING} levels, or in a cycle)");
    ServerError::new(message, None)
}

/// The deepest nesting of brackets outside strings and comments.
fn nesting(query: &str) -> usize {
    let (mut rest, mut depth, mut deepest) = (query.as_bytes(), 0_usize, 0);
    loop {
        rest = match rest {
            [] => return deepest,
            [b'"', b'"', b'"', text @ ..] => match after(text, b"\"\"\"", b"\\\"\"\"") {
                Some(rest) => rest,
                // With no closing quotes the parser reads an empty string and an open one.
                None => return usize::MAX,
            },
            [b'"', text @ ..] => after(text, b"\"", b"\\").unwrap_or_default(),
            [b'#', text @ ..] => {
                let end = text.iter().position(|byte| b"\r\n".contains(byte));
                end.and_then(|end| text.get(end..)).unwrap_or_default()
            }
            [byte, text @ ..] => {
                match byte {
                    b'{' | b'[' | b'(' => depth += 1,
                    b'}' | b']' | b')' => depth = depth.saturating_sub(1),
                    _ => {}
                }
                deepest = deepest.max(depth);
                text
            }
        };
    }
}

/// What follows the first `end` that is not part of an escape.
fn after<'t>(mut text: &'t [u8], end: &[u8], escape: &[u8]) -> Option<&'t [u8]> {
    while !text.starts_with(end) {
        text = text.get(if text.starts_with(escape) { escape.len().max(2) } else { 1 }..)?;
    }
    text.get(end.len()..)
}

/// Counts selections as they are with every fragment written out.
struct Sizes<'d> {
    document: &'d ExecutableDocument,
    fragments: HashMap<&'d Name, usize>,
}

impl<'d> Sizes<'d> {
    fn of(&mut self, selections: &'d SelectionSet, depth: usize) -> Result<usize, ServerError> {
        if depth > GRAPHQL_NESTING {
            return Err(too_deep());
        }
        selections.items.iter().try_fold(0_usize, |total, selection| {
            let inner = match &selection.node {
                Selection::Field(field) => self.of(&field.node.selection_set.node, depth + 1)?,
                Selection::InlineFragment(inline) => {
                    self.of(&inline.node.selection_set.node, depth + 1)?
                }
                Selection::FragmentSpread(spread) => {
                    self.of_fragment(&spread.node.fragment_name.node, depth + 1)?
                }
            };
            Ok(total.saturating_add(inner).saturating_add(1))
        })
    }

    fn of_fragment(&mut self, name: &'d Name, depth: usize) -> Result<usize, ServerError> {
        if let Some(size) = self.fragments.get(name) {
            return Ok(*size);
        }
        let Some(fragment) = self.document.fragments.get(name) else { return Ok(0) };
        let size = self.of(&fragment.node.selection_set.node, depth)?;
        self.fragments.insert(name, size);
        Ok(size)
    }
}

#[cfg(test)]
mod tests {
    use super::nesting;

    #[test]
    fn brackets_in_strings_and_comments_do_not_count() {
        assert_eq!(nesting("{ a(x: [[1]]) }"), 4);
        assert_eq!(nesting(r#"{ a(x: "[[[\"[[", y: "\\", z: [1]) }"#), 3);
        assert_eq!(nesting("{ a(x: \"\"\" \" [[ \\\"\"\" [[ \"\"\") # ]]]] \"\n { b { c } } }"), 3);
    }
}
