//! Reported MCP tool definitions as rows.

use std::collections::BTreeSet;

use toolgate_domain::{AuditReach, Definition, SeenTool, Sighting, ToolName, limits};

use crate::Result;
use crate::connection::{Connection, Required, Row, values};
use crate::log::IN_SUBTREE;

pub async fn add(mut db: Connection, sightings: &[Sighting]) -> Result<()> {
    for Sighting { username, scope, tool, definition, revision, at } in sightings {
        let sql = "INSERT INTO mcp_sightings (username, scope, tool, digest, definition, revision, seen_at)
                   VALUES (?, ?, ?, ?, ?, ?, ?) ON CONFLICT (username, scope, tool, digest)
                   DO UPDATE SET revision = excluded.revision, seen_at = excluded.seen_at";
        let (digest, text) = (definition.digest.to_string(), definition.text.as_str());
        db.execute(
            sql,
            values![username.as_str(), scope.as_str(), tool.as_str(), digest, text, *revision, *at],
        )
        .await?;
    }
    for user in sightings.iter().map(|sighting| sighting.username.as_str()).collect::<BTreeSet<_>>()
    {
        let sql = "DELETE FROM mcp_sightings WHERE username = ? AND id NOT IN
                   (SELECT id FROM mcp_sightings WHERE username = ? ORDER BY seen_at DESC, id DESC LIMIT ?)";
        db.execute(sql, values![user, user, limits::SIGHTINGS_PER_USER as i64]).await?;
    }
    db.commit().await
}

pub async fn seen(
    db: &mut Connection,
    reach: &AuditReach,
    tool: Option<&ToolName>,
) -> Result<Vec<SeenTool>> {
    let sql = format!(
        "SELECT tool, MAX(definition), digest, COUNT(DISTINCT username), MAX(seen_at) FROM mcp_sightings
        WHERE {} AND revision >= ? AND {IN_SUBTREE}
        GROUP BY tool, digest ORDER BY 5 DESC LIMIT ?",
        if tool.is_some() { "tool = ?" } else { "tool <> ?" }
    );
    let (low, high) = reach.scope.descendant_bounds();
    let read = |row: &mut Row| {
        Ok(SeenTool {
            tool: row.parsed().required()?,
            definition: Definition {
                text: row.parsed().required()?,
                digest: row.parsed().required()?,
            },
            reporters: row.integer().required()?,
            last_seen: row.time().required()?,
        })
    };
    db.all(
        &sql,
        values![
            tool.map_or("", ToolName::as_str),
            reach.since,
            reach.scope.as_str(),
            low,
            high,
            limits::LISTED_SIGHTINGS as i64
        ],
        read,
    )
    .await
}
