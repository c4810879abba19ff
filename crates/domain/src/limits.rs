//! Every limit on input, in one place. `docs/limits.md` lists them for users.

use std::num::NonZeroU32;
use std::time::Duration;

const HOUR: u64 = 60 * 60;
const DAY: u64 = 24 * HOUR;

pub const GROUP_DEPTH: usize = 20;
pub const PATH_CHARS: usize = 2048;
pub const NAME_CHARS: usize = 255;
pub const REASON_CHARS: usize = 1000;
pub const BULK_RULES: usize = 100;
/// In a top-level group with all below it, and in the instance by itself.
pub const RULES_PER_TENANT: usize = 250_000;
pub const PERSONAL_RULES: usize = 1000;
pub const MCP_TOOLS_PER_GROUP: usize = 5000;
pub const TOOLS_PER_REPORT: usize = 100;
pub const TOOL_DEFINITION_BYTES: usize = 64 << 10;
/// A user's oldest reports make way for their newest, and never for another user's.
pub const SIGHTINGS_PER_USER: usize = 1000;
pub const LISTED_SIGHTINGS: usize = 2000;
pub const MCP_MESSAGE_BYTES: usize = 64 << 20;
pub const MCP_OPEN_REQUESTS: usize = 1024;
pub const LIVE_TOKENS_PER_USER: usize = 1000;
pub const PAGE_SIZE: usize = 1000;
pub const DEFAULT_PAGE_SIZE: usize = 100;
pub const POLICY_FILE_BYTES: usize = 64 << 20;
/// Keys and values, which take far more memory than their text.
pub const POLICY_FILE_WORDS: usize = 2_000_000;
/// Of an audit export or a backup.
pub const AUDIT_LINE_BYTES: usize = 64 << 20;

/// The longest that a signed policy can be given.
pub const POLICY_TOKEN_LIFE: Duration = Duration::from_secs(DAY);
pub const DEFAULT_TOKEN_LIFE: Duration = Duration::from_secs(90 * DAY);
pub const TOKEN_LIFE: Duration = Duration::from_secs(366 * DAY);
/// How long a token is still listed after it has ended.
pub const ENDED_TOKEN_KEPT: Duration = Duration::from_secs(7 * DAY);
pub const BROWSER_SIGN_IN_LIFE: Duration = Duration::from_secs(12 * HOUR);
/// Of a sign-in link, and of the credential that one command gets through the browser.
pub const SHORT_SIGN_IN_LIFE: Duration = Duration::from_secs(15 * 60);
pub const FORM_BYTES: usize = 1 << 20;
/// A session ends this long after its last turn.
pub const SESSION_IDLE: Duration = Duration::from_secs(DAY);

pub const APPROVALS_PER_SESSION: usize = 500;
pub const PENDING_REQUESTS_PER_SESSION: usize = 20;
pub const LISTED_REQUESTS: usize = 50;
pub const APPROVAL_REQUEST_LIFE: Duration = Duration::from_secs(HOUR);
/// The call that an approval request holds, as JSON.
pub const APPROVAL_REQUEST_BYTES: usize = 2 << 20;
pub const PROGRAMS_PER_RECEIPT: usize = 16;
pub const RECEIPT_DETAILS_BYTES: usize = 64 << 10;
pub const RECEIPTS_PER_UPLOAD: usize = 500;
pub const RECORDED_CALL_BYTES: usize = 64 << 10;

/// Calls that a plan tries, over all scopes.
pub const VERDICTS_PER_PLAN: usize = 200_000;
pub const REVISIONS_PER_PAGE: usize = 50;
pub const REPLAY_GROUPS: usize = 1000;
pub const REPLAY_USERS_PER_GROUP: usize = 100;

/// Room for the contents of a large file.
pub const CALL_BYTES: usize = 8 << 20;
pub const PATHS_PER_CALL: usize = 10_000;
pub const SESSION_BODY_BYTES: usize = 64 << 10;
pub const GRAPHQL_BODY_BYTES: usize = 1 << 20;
/// Above the 13 levels of the usual introspection query.
pub const GRAPHQL_DEPTH: usize = 20;
pub const GRAPHQL_NESTING: usize = 48;
pub const GRAPHQL_COMPLEXITY: usize = 20_000;
pub const HEADER_BYTES: usize = 32 << 10;
pub const HEADERS: usize = 100;
pub const CONNECTIONS: usize = 4096;
/// Past this many, an address that has its share gets no more, which leaves room for the others.
pub const CROWDED_CONNECTIONS: usize = 3072;
pub const CONNECTIONS_PER_ADDRESS: usize = 32;
/// Over all requests under way, beyond the first [`SMALL_BODY_BYTES`] of each.
pub const BODIES_IN_MEMORY_BYTES: usize = 128 << 20;
pub const SMALL_BODY_BYTES: usize = 64 << 10;
/// From one address.
pub const FAILED_SIGN_INS_PER_SECOND: NonZeroU32 = NonZeroU32::new(20).unwrap();
pub const FAILED_SIGN_INS_AT_ONCE: NonZeroU32 = NonZeroU32::new(200).unwrap();
/// How long a client may leave an answer unread.
pub const WRITE_TIME: Duration = Duration::from_secs(30);
pub const HEADER_READ_TIME: Duration = Duration::from_secs(30);
pub const BODY_READ_TIME: Duration = Duration::from_secs(30);

/// How long an agent's request waits for the store before it is answered degraded.
pub const STORE_DEADLINE: Duration = Duration::from_millis(1500);
/// Records waiting for their group commit.
pub const RECORD_QUEUE: usize = 8192;
pub const CACHED_SESSIONS: usize = 20_000;
