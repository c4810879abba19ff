//! Rules as rows of `ai_tool_rules`.

use std::collections::HashSet;
use std::sync::Arc;

use toolgate_domain::{
    Access, Accesses, Change, Holder, Rule, RuleId, ScopePath, Target, ToolSource,
};

use crate::Result;
use crate::connection::{Connection, Required, Row, Value, corrupt, values};

/// An access is stored as its place in this list. The first three are GitLab's numbers.
const ACCESS_CODES: [Access; 4] = [Access::Allow, Access::Ask, Access::Deny, Access::AskUnlessAuto];

pub const SELECT: &str = "
    SELECT rules.id, path, username, target_kind, tool_name, tool_arguments,
           CAST(web_access AS BIGINT), CAST(local_access AS BIGINT),
           CAST(background_access AS BIGINT), reason, audit_only, expires_at
    FROM ai_tool_rules AS rules JOIN scopes ON scopes.id = COALESCE(project_id, namespace_id)";

const NAMESPACE: &str =
    "(SELECT CASE kind WHEN 'project' THEN parent_id ELSE id END FROM scopes WHERE path = ?)";
const PROJECT: &str = "(SELECT id FROM scopes WHERE path = ? AND kind = 'project')";

pub fn read(row: &mut Row) -> Result<Change> {
    let id = row.integer().required()?;
    decode(row).map_err(|error| corrupt(format!("row {id} of ai_tool_rules ({error})")))
}

fn decode(row: &mut Row) -> Result<Change> {
    let path = row.parsed().required()?;
    let holder = row.parsed()?.map_or(Holder::Scope(path), Holder::User);
    let (kind, name, arguments) = (row.text().required()?, row.text().required()?, row.text()?);
    let target = Target::from_parts(kind, name, arguments).map_err(corrupt)?;
    let access = Accesses { web: access(row)?, local: access(row)?, background: access(row)? };
    let (reason, audit_only, expires_at) = (row.parsed()?, row.flag().required()?, row.time()?);
    let rule = Arc::new(Rule { target, access, reason, audit_only, expires_at });
    rule.check().map_err(corrupt)?;
    Ok(Change::PutRule { holder, rule })
}

fn access(row: &mut Row) -> Result<Option<Access>> {
    let decode = |code: i64| {
        let access = usize::try_from(code).ok().and_then(|code| ACCESS_CODES.get(code));
        access.copied().ok_or_else(|| corrupt(format!("{code} is not an access")))
    };
    row.integer()?.map(decode).transpose()
}

fn code(access: Option<Access>) -> Option<i64> {
    (0..).zip(ACCESS_CODES).find_map(|(code, known)| (Some(known) == access).then_some(code))
}

/// The values for `NAMESPACE`, `PROJECT`, `username` and `rule_id`.
fn identity(holder: &Holder, id: RuleId) -> Vec<Value> {
    let path = holder.scope().cloned().unwrap_or_else(ScopePath::instance);
    let username = if let Holder::User(name) = holder { Some(name.as_str()) } else { None };
    values![path.as_str(), path.as_str(), username, id.to_string()]
}

pub async fn put(db: &mut Connection, mut rules: Vec<(&Holder, &Rule)>) -> Result<()> {
    // One statement may write a row only once, so keep the last version of each.
    let mut seen = HashSet::new();
    rules.reverse();
    rules.retain(|(holder, rule)| seen.insert((*holder, rule.id())));
    let statement = [
        "INSERT INTO ai_tool_rules (namespace_id, project_id, username, rule_id, target_kind,
             tool_name, tool_source, tool_arguments, web_access, local_access, background_access,
             reason, audit_only, expires_at) VALUES",
        &format!("({NAMESPACE}, {PROJECT}, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)"),
        "ON CONFLICT (namespace_id, COALESCE(project_id, 0), COALESCE(username, ''), rule_id)
         DO UPDATE SET web_access = excluded.web_access, local_access = excluded.local_access,
             background_access = excluded.background_access, reason = excluded.reason,
             updated_at = CURRENT_TIMESTAMP",
    ];
    db.insert(statement, &rules, |(holder, rule)| {
        let (kind, name, arguments) = rule.target.to_parts();
        let mut row = identity(holder, rule.id());
        row.extend(values![kind, name, rule.target.source().map(ToolSource::as_str), arguments]);
        row.extend(
            [rule.access.web, rule.access.local, rule.access.background].map(|a| code(a).into()),
        );
        row.extend(values![rule.reason.clone(), rule.audit_only, rule.expires_at]);
        Ok(row)
    })
    .await
}

pub async fn delete(db: &mut Connection, holder: &Holder, id: RuleId) -> Result<()> {
    let sql = format!(
        "DELETE FROM ai_tool_rules
         WHERE namespace_id = {NAMESPACE} AND COALESCE(project_id, 0) = COALESCE({PROJECT}, 0)
           AND COALESCE(username, '') = COALESCE(?, '') AND rule_id = ?"
    );
    db.execute(&sql, identity(holder, id)).await
}
