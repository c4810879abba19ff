use std::collections::HashMap;
use std::sync::Arc;

use toolgate_domain::{ApprovalRequest, AuditEvent, Receipt, Revision, Session};
use uuid::Uuid;

/// What one request leaves behind. Writing it is also its freshness check: it is refused if the
/// policy or the session has moved on from the copy that the answer was made from.
#[derive(Debug, Clone)]
pub struct Entry {
    /// Absent if the policy was already read from the store during this request.
    pub revision: Option<Revision>,
    /// The version of the session that was read; 0 if it has not been stored.
    pub read_version: i64,
    /// Written if its version is past `read_version`.
    pub session: Arc<Session>,
    /// One with the id of a stored receipt is dropped.
    pub receipts: Vec<Receipt>,
    pub events: Vec<AuditEvent>,
    pub opens: Option<ApprovalRequest>,
    /// The approval request to erase.
    pub closes: Option<Uuid>,
}

impl Entry {
    /// Stores the session, as it was read and then changed, as its next version.
    pub fn writing(session: Session) -> Self {
        let read_version = session.version;
        let session = Arc::new(Session { version: read_version + 1, ..session });
        Self::new(read_version, session)
    }

    /// Leaves the session as it is, unless it has yet to be stored.
    pub fn reading(session: &Arc<Session>) -> Self {
        match session.version {
            0 => Self::writing(Session::clone(session)),
            version => Self::new(version, session.clone()),
        }
    }

    fn new(read_version: i64, session: Arc<Session>) -> Self {
        let (revision, receipts, events, opens, closes) = Default::default();
        Self { revision, read_version, session, receipts, events, opens, closes }
    }
    /// Whether all that it writes is one receipt.
    pub fn is_one_receipt(&self) -> bool {
        let Self { receipts, events, opens, closes, revision: _, read_version: _, session: _ } =
            self;
        receipts.len() == 1
            && events.is_empty()
            && opens.is_none()
            && closes.is_none()
            && !self.writes_session()
    }

    pub fn writes_session(&self) -> bool {
        self.session.version != self.read_version
    }
}

/// Which entries a store at `revision`, holding sessions at `versions`, must write. Each entry
/// sees the ones before it, so of two writes from one version of a session only the first counts.
pub fn admit_entries(
    entries: &[Entry],
    revision: Revision,
    mut versions: HashMap<Uuid, i64>,
) -> Vec<bool> {
    let admit = |entry: &Entry| {
        let version = versions.entry(entry.session.id).or_default();
        let fresh =
            entry.revision.is_none_or(|read| read == revision) && *version == entry.read_version;
        if fresh {
            *version = entry.session.version;
        }
        fresh
    };
    entries.iter().map(admit).collect()
}
