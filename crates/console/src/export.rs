//! The record as CSV, streamed.

use std::sync::Arc;

use axum::body::Body;
use axum::http::header;
use axum::response::IntoResponse;
use futures_util::{StreamExt, stream};
use toolgate_domain::{AuditEvent, Receipt, limits, visible};
use toolgate_service::{AuditQuery, Error, Numbered, Page as Stretch, ReceiptQuery};

use crate::record::{event_query, receipt_query};
use crate::visit::{Page, Visit};

/// A spreadsheet would run a cell that starts like a formula.
fn lines<const N: usize>(rows: impl IntoIterator<Item = [String; N]>) -> Vec<u8> {
    let mut writer = csv::Writer::from_writer(Vec::new());
    for row in rows {
        let cells = row.map(|cell| {
            let is_formula = cell.trim_start().starts_with(['=', '+', '-', '@']);
            if is_formula { format!("'{}", visible(&cell)) } else { visible(&cell) }
        });
        // Writing to memory cannot fail.
        let _ = writer.write_record(cells);
    }
    writer.into_inner().unwrap_or_default()
}

/// `fetch` gives the rows below a number. The first are read at once, so that a refusal is a page.
async fn download<
    T: Send + 'static,
    F: Future<Output = Result<Vec<Numbered<T>>, Error>> + Send,
    const N: usize,
>(
    name: &str,
    headings: [&str; N],
    cells: fn(T) -> [String; N],
    fetch: impl Fn(Option<i64>) -> F + Send + Sync + Clone + 'static,
) -> Page {
    let pages = stream::try_unfold(fetch(None).await?, move |rows| {
        let fetch = fetch.clone();
        async move {
            let Some(last) = rows.last().map(|row| row.number) else { return Ok::<_, Error>(None) };
            Ok(Some((lines(rows.into_iter().map(|row| cells(row.item))), fetch(Some(last)).await?)))
        }
    });
    let headers = [
        (header::CONTENT_TYPE, "text/csv; charset=utf-8".into()),
        (header::CONTENT_DISPOSITION, format!("attachment; filename=\"{name}.csv\"")),
    ];
    Ok((
        headers,
        Body::from_stream(stream::iter([Ok(lines([headings.map(Into::into)]))]).chain(pages)),
    )
        .into_response())
}

fn whole(page: Stretch, below: Option<i64>) -> Stretch {
    Stretch { limit: limits::PAGE_SIZE, below, ..page }
}

pub async fn receipts(visit: Visit) -> Page {
    let asked = Arc::new((receipt_query(&visit)?, visit));
    let headings = [
        "id",
        "time",
        "user",
        "scope",
        "session",
        "tool",
        "programs",
        "verdict",
        "basis",
        "rule",
        "rule_scope",
        "reported_by",
        "call",
    ];
    let cells =
        |Receipt {
             id, at, username, scope, session, tool, verdict, basis, details, call, ..
         }| {
            let (rule, rule_scope) = details
                .rule
                .map(|rule| {
                    (rule.target, rule.scope.map(|scope| scope.to_string()).unwrap_or_default())
                })
                .unwrap_or_default();
            let (programs, reporter) = (
                details.programs.join(" "),
                details.report.map(|report| report.agent).unwrap_or_default(),
            );
            let [id, username, scope, session, verdict, basis] =
                [&id as &dyn ToString, &username, &scope, &session, &verdict, &basis]
                    .map(ToString::to_string);
            [
                id,
                at.to_rfc3339(),
                username,
                scope,
                session,
                tool,
                programs,
                verdict,
                basis,
                rule,
                rule_scope,
                reporter,
                call.unwrap_or_default(),
            ]
        };
    let fetch = move |below| {
        let asked = asked.clone();
        async move {
            let ((scope, is_own, query), visit) = &*asked;
            visit
                .service
                .receipts(
                    &visit.view,
                    scope,
                    *is_own,
                    ReceiptQuery { page: whole(query.page, below), ..query.clone() },
                )
                .await
        }
    };
    download("receipts", headings, cells, fetch).await
}

pub async fn events(visit: Visit) -> Page {
    let asked = Arc::new((visit.scope()?, event_query(&visit.query)?, visit));
    let cells = |AuditEvent { at, revision, actor, action, scope, subject, before, after }| {
        [
            at.to_rfc3339(),
            revision.to_string(),
            actor,
            action,
            scope.to_string(),
            subject,
            before.unwrap_or_default(),
            after.unwrap_or_default(),
        ]
    };
    let fetch = move |below| {
        let asked = asked.clone();
        async move {
            let (scope, query, visit) = &*asked;
            visit
                .service
                .audit_events(
                    &visit.view,
                    scope,
                    &AuditQuery { page: whole(query.page, below), ..query.clone() },
                )
                .await
        }
    };
    download(
        "audit-events",
        ["time", "revision", "actor", "action", "scope", "subject", "before", "after"],
        cells,
        fetch,
    )
    .await
}
