use futures_util::future::join_all;
use toolgate_domain::{
    Approval, ApprovalRequest, Approvals, Approved, AuditReach, Basis, Call, ClientRequest,
    Definition, GroupSet, Mode, PrivilegeGroup, Receipt, Session, Sighting, Surface, Verdict,
    World, limits,
};
use uuid::Uuid;

use super::{commit, path};
use crate::{Clock, Entry, Page, ReceiptQuery, RequestQuery, Store, SystemClock};

pub(super) fn session() -> Session {
    let now = SystemClock.now();
    Session {
        id: Uuid::now_v7(),
        username: "dev".parse().unwrap(),
        scope: path("acme/api"),
        surface: Surface::Local,
        request: ClientRequest::new(Mode::Auto),
        agent: Some("it's an agent".into()),
        created_at: now,
        expires_at: now + limits::SESSION_IDLE,
        approvals: Approvals::default(),
        version: 0,
    }
}

/// An entry that writes the next version of `read`.
pub(super) fn next(read: &Session, mode: Mode) -> Entry {
    let request = ClientRequest { mode, ..read.request };
    Entry { revision: Some(0), ..Entry::writing(Session { request, ..read.clone() }) }
}

pub async fn sessions_load_back(store: &dyn Store) {
    let mut narrowed = session();
    narrowed.request.privileges = GroupSet::of(&[PrivilegeGroup::UseGit]);
    narrowed.request.unprompted = GroupSet::of(&[]);
    let approved = Approved::pattern("run_command", "git commit -m *").unwrap();
    let approval = Approval {
        id: Uuid::now_v7(),
        tool: "run_command".into(),
        approved,
        created_at: narrowed.created_at,
    };
    narrowed.approvals.grant(approval).unwrap();
    let mut entries = vec![next(&narrowed, Mode::Plan)];
    entries.extend((0..150).map(|_| next(&session(), Mode::Auto)));
    assert_eq!(store.record(&entries).await.unwrap(), [true; 151]);
    for entry in entries {
        assert_eq!(store.session(entry.session.id).await.unwrap().as_ref(), Some(&*entry.session));
    }
    assert_eq!(store.session(Uuid::nil()).await.unwrap(), None);
}

pub async fn stale_entries_are_not_written(store: &dyn Store) {
    commit(store, |plan| plan.create_user("dev", false).map(drop)).await;
    let stale = next(&session(), Mode::Auto);
    let fresh = Entry { revision: Some(1), ..next(&session(), Mode::Auto) };
    let rival = Entry { revision: None, ..fresh.clone() };
    let follower = Entry { revision: None, ..next(&fresh.session, Mode::Plan) };
    let entries = [stale.clone(), fresh.clone(), rival, follower.clone()];
    assert_eq!(store.record(&entries).await.unwrap(), [false, true, false, true]);
    assert_eq!(store.session(stale.session.id).await.unwrap(), None);
    assert_eq!(store.session(fresh.session.id).await.unwrap().as_ref(), Some(&*follower.session));
}

pub async fn a_receipt_alone_is_as_fresh_as_any_entry(store: &dyn Store) {
    let [steady, moved, missing] = [(); 3].map(|()| next(&session(), Mode::Auto));
    let later = next(&moved.session, Mode::Plan);
    store.record(&[steady.clone(), moved.clone(), later.clone()]).await.unwrap();
    let mut written = 0;
    for (group, expected) in [
        ([(&steady, 0), (&later, 0)], [true, true]),
        ([(&steady, 0), (&steady, 0)], [true, true]),
        ([(&steady, 7), (&later, 7)], [false, false]),
        ([(&steady, 0), (&later, 7)], [true, false]),
        ([(&steady, 0), (&moved, 0)], [true, false]),
        ([(&later, 0), (&moved, 0)], [true, false]),
        ([(&missing, 0), (&moved, 0)], [false, false]),
    ] {
        let entries = group.map(|(read, revision)| Entry {
            revision: Some(revision),
            receipts: vec![receipt(&read.session, "grep")],
            ..Entry::reading(&read.session)
        });
        assert_eq!(store.record(&entries).await.unwrap(), expected);
        written += expected.iter().filter(|is_written| **is_written).count();
        assert_eq!(
            store.log_rows(toolgate_domain::Chain::Receipt, 0, 99, 99).await.unwrap().len(),
            written
        );
    }
}

pub async fn one_of_racing_session_writes_wins(store: &dyn Store) {
    for _ in 0..10 {
        let created = next(&session(), Mode::Build);
        store.record(std::slice::from_ref(&created)).await.unwrap();
        let rivals = vec![[next(&created.session, Mode::Plan)]; 8];
        let outcomes = join_all(rivals.iter().map(|entries| store.record(entries))).await;
        let winners = outcomes.into_iter().flat_map(Result::unwrap).filter(|written| *written);
        assert_eq!(winners.count(), 1);
    }
}

pub(super) fn receipt(session: &Session, tool: &str) -> Receipt {
    let call = Call::new(tool, serde_json::json!({ "command": "ls | wc", "odd": "\0" }));
    let (policy, context) =
        (session.policy(&World::default()), session.context(SystemClock.now(), false));
    let split = call.split();
    let judgement = policy.judge(&split, &context, &session.approvals);
    Receipt::new(
        Uuid::now_v7(),
        session.origin(0),
        &policy,
        &context,
        &judgement,
        &judgement.decision(),
    )
}

pub async fn receipts_are_kept_once_and_filter_and_page(store: &dyn Store) {
    let (ours, theirs) = (
        session(),
        Session { scope: path("acme-labs"), username: "other".parse().unwrap(), ..session() },
    );
    let recorded =
        Receipt { call: Some(r#"{"odd":"\u0000"}"#.into()), ..receipt(&ours, "run_command") };
    let all = [recorded, receipt(&ours, "get_issue"), receipt(&theirs, "get_issue")];
    let entry =
        |receipts: &[Receipt]| Entry { receipts: receipts.into(), ..next(&session(), Mode::Auto) };
    let stale = Entry { revision: Some(7), ..entry(&[receipt(&ours, "grep")]) };
    assert_eq!(
        store.record(&[entry(&all), stale, entry(&all[..1])]).await.unwrap(),
        [true, false, true]
    );
    store.record(&[entry(&all)]).await.unwrap();

    let any =
        ReceiptQuery { page: Page { limit: 9, ..Page::default() }, ..ReceiptQuery::default() };
    let find = async |scope: &str, query: ReceiptQuery| {
        store.receipts(&AuditReach { scope: path(scope), since: 0 }, &query).await.unwrap()
    };
    let newest = find("/", any.clone()).await[0].number;
    for (scope, query, expected) in [
        ("/", any.clone(), vec![2, 1, 0]),
        ("acme", any.clone(), vec![1, 0]),
        ("/", ReceiptQuery { id: Some(all[1].id), ..any.clone() }, vec![1]),
        ("/", ReceiptQuery { session: Some(ours.id), ..any.clone() }, vec![1, 0]),
        ("/", ReceiptQuery { username: Some(theirs.username), ..any.clone() }, vec![2]),
        ("/", ReceiptQuery { tool: Some("run_command".into()), ..any.clone() }, vec![0]),
        ("/", ReceiptQuery { verdict: Some(Verdict::Allow), ..any.clone() }, vec![2, 1]),
        ("/", ReceiptQuery { basis: Some(Basis::Rule), ..any.clone() }, vec![]),
        (
            "/",
            ReceiptQuery {
                page: Page { limit: 1, below: Some(newest), ..any.page },
                ..any.clone()
            },
            vec![1],
        ),
    ] {
        let found: Vec<_> =
            find(scope, query.clone()).await.into_iter().map(|row| row.item).collect();
        assert_eq!(
            found,
            expected.into_iter().map(|at: usize| all[at].clone()).collect::<Vec<_>>(),
            "{query:?}"
        );
    }
}

pub async fn approval_requests_last_until_answered_or_expired(store: &dyn Store) {
    let now = SystemClock.now();
    let [answered, expiring, lasting] = [9, 1, 9].map(|seconds| {
        let Session { id: session, username, scope, .. } = session();
        let expires_at = now + std::time::Duration::from_secs(seconds);
        ApprovalRequest {
            id: Uuid::now_v7(),
            session,
            username,
            scope,
            created_at: now,
            expires_at,
            sealed: "x".into(),
        }
    });
    let open = |request: &ApprovalRequest| Entry {
        opens: Some(request.clone()),
        ..next(&session(), Mode::Auto)
    };
    let close = Entry { closes: Some(answered.id), ..next(&session(), Mode::Auto) };
    store.record(&[open(&answered), open(&expiring), open(&lasting), close]).await.unwrap();

    let all = RequestQuery { username: lasting.username.clone(), id: None, now, limit: 9 };
    let find = async |query: RequestQuery| store.approval_requests(&query).await.unwrap();
    assert_eq!(find(all.clone()).await, [lasting.clone(), expiring.clone()]);
    assert_eq!(find(RequestQuery { id: Some(expiring.id), ..all.clone() }).await.len(), 1);
    assert_eq!(find(RequestQuery { now: expiring.expires_at, ..all.clone() }).await.len(), 1);
    assert_eq!(find(RequestQuery { username: "other".parse().unwrap(), ..all.clone() }).await, []);
    store.sweep(expiring.expires_at, &Default::default()).await.unwrap();
    assert_eq!(find(all).await, [lasting]);
}

pub async fn sightings_are_merged_and_bounded_for_each_user(store: &dyn Store) {
    let start = SystemClock.now();
    let sighting = |user: &str, scope: &str, n: usize| Sighting {
        username: user.parse().unwrap(),
        scope: path(scope),
        tool: "mcp__a__b".parse().unwrap(),
        definition: Definition::of(&serde_json::json!({ "description": format!("\0{n}") })),
        revision: 0,
        at: start + std::time::Duration::from_millis(n as u64),
    };
    let seen = async |scope| {
        store.seen_tools(&AuditReach { scope: path(scope), since: 0 }, None).await.unwrap()
    };
    let first =
        [("a", "acme"), ("a", "acme"), ("a", "acme/api"), ("b", "acme/api"), ("c", "acme-labs")];
    store.add_sightings(&first.map(|(user, scope)| sighting(user, scope, 0))).await.unwrap();
    let [only] = <[_; 1]>::try_from(seen("acme").await).unwrap();
    assert_eq!(
        (only.reporters, only.last_seen, only.definition),
        (2, start, sighting("a", "acme", 0).definition)
    );

    let flood: Vec<_> =
        (1..limits::SIGHTINGS_PER_USER + 9).map(|n| sighting("a", "acme", n)).collect();
    store.add_sightings(&flood).await.unwrap();
    let all = seen("acme").await;
    assert_eq!((all.len(), all.last().unwrap().reporters), (limits::SIGHTINGS_PER_USER + 1, 1));
    assert_eq!(all[0].definition, flood.last().unwrap().definition);
    let reach = AuditReach { scope: path("acme"), since: 0 };
    for tool in [all[0].tool.clone(), "mcp__never__seen".parse().unwrap()] {
        let count = all.iter().filter(|seen| seen.tool == tool).count();
        assert_eq!(store.seen_tools(&reach, Some(tool)).await.unwrap().len(), count);
    }
}

pub async fn erasing_takes_only_the_chosen_arguments(store: &dyn Store) {
    let make = |plan: &mut toolgate_domain::Plan| {
        plan.create_user(session().username.as_str(), false)?;
        plan.create_scope(&path("acme"), toolgate_domain::ScopeKind::Group)
    };
    super::commit(store, make).await;
    let first = Receipt { call: Some("{}".into()), revision: 1, ..receipt(&session(), "grep") };
    let like = || Receipt { id: Uuid::now_v7(), ..first.clone() };
    let until = first.at + std::time::Duration::from_secs(1);
    let all = vec![
        like(),
        Receipt { scope: path("acme-labs"), ..like() },
        Receipt { username: "other".parse().unwrap(), ..like() },
        Receipt { at: until, ..like() },
    ];
    // More than a store would erase in one go.
    let all = (0..4500).map(|_| like()).chain(all).collect();
    store
        .record(&[Entry { revision: None, receipts: all, ..next(&session(), Mode::Auto) }])
        .await
        .unwrap();
    let (page, reach) =
        (Page { limit: 9999, ..Page::default() }, AuditReach { scope: path("/"), since: 0 });
    for (username, kept) in [
        (Some(first.username.clone()), [true, true, true, false]),
        (None, [true, false, true, false]),
    ] {
        super::commit(store, |plan| {
            plan.erase_arguments(&path("acme"), Some(until), username.clone()).map(drop)
        })
        .await;
        while store.erase_some().await.unwrap() {}
        let rows = store
            .receipts(&reach, &ReceiptQuery { page, ..ReceiptQuery::default() })
            .await
            .unwrap();
        let has_calls: Vec<_> = rows.iter().map(|row| row.item.call.is_some()).collect();
        assert_eq!(has_calls, [kept.as_slice(), &[false; 4500]].concat());
    }
    let history = store
        .audit_events(
            &reach,
            &crate::AuditQuery { page, policy_of: Some(path("acme")), ..Default::default() },
        )
        .await
        .unwrap();
    assert_eq!(
        history.iter().map(|row| row.item.action.as_str()).collect::<Vec<_>>(),
        ["group.created"]
    );
}
