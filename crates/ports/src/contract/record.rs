use futures_util::future::join_all;
use toolgate_domain::{ClientRequest, GroupSet, Mode, PrivilegeGroup, Session, Surface, limits};
use uuid::Uuid;

use super::{commit, path};
use crate::{Clock, Entry, Store, SystemClock};

fn session() -> Session {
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
        version: 0,
    }
}

/// An entry that writes the next version of `read`.
fn next(read: &Session, mode: Mode) -> Entry {
    let request = ClientRequest { mode, ..read.request };
    Entry { revision: Some(0), ..Entry::writing(Session { request, ..read.clone() }) }
}

pub async fn sessions_load_back(store: &dyn Store) {
    let mut narrowed = session();
    narrowed.request.privileges = GroupSet::of(&[PrivilegeGroup::UseGit]);
    narrowed.request.unprompted = GroupSet::of(&[]);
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
