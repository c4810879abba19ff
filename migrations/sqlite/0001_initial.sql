-- One row. Every change to what a verdict or a permission depends on raises the revision.
CREATE TABLE instance (
    id INTEGER PRIMARY KEY CHECK (id = 1),
    revision INTEGER NOT NULL
);
INSERT INTO instance (id, revision) VALUES (1, 0);

-- Recent commits as JSON, so that a replica catches up without a reload. Safe to empty.
CREATE TABLE recent_changes (
    revision INTEGER PRIMARY KEY,
    changes TEXT NOT NULL
);

CREATE TABLE scopes (
    id INTEGER PRIMARY KEY,
    parent_id INTEGER REFERENCES scopes (id) ON DELETE CASCADE,
    path TEXT NOT NULL UNIQUE,
    kind TEXT NOT NULL CHECK (kind IN ('instance', 'group', 'project')),
    created_in INTEGER NOT NULL,
    tool_approval TEXT,
    tool_approval_locked BOOLEAN NOT NULL DEFAULT FALSE,
    auto_mode BOOLEAN,
    auto_mode_locked BOOLEAN NOT NULL DEFAULT FALSE,
    auto_mode_groups TEXT,
    auto_mode_unattended BOOLEAN,
    record_arguments BOOLEAN,
    subgroups_may_loosen BOOLEAN,
    applied_digest TEXT
);
CREATE INDEX scopes_parent ON scopes (parent_id);
INSERT INTO scopes (path, kind, created_in) VALUES ('/', 'instance', 0);

CREATE TABLE users (
    username TEXT PRIMARY KEY,
    admin BOOLEAN NOT NULL,
    disabled BOOLEAN NOT NULL,
    subject TEXT
);

CREATE TABLE members (
    scope_id INTEGER NOT NULL REFERENCES scopes (id) ON DELETE CASCADE,
    username TEXT NOT NULL REFERENCES users (username) ON DELETE CASCADE,
    role TEXT NOT NULL,
    PRIMARY KEY (scope_id, username)
);

-- A token with no surface is a personal one.
CREATE TABLE tokens (
    id TEXT PRIMARY KEY,
    username TEXT NOT NULL REFERENCES users (username) ON DELETE CASCADE,
    name TEXT NOT NULL,
    surface TEXT,
    scope TEXT,
    secret_hash TEXT NOT NULL UNIQUE,
    created_at TEXT NOT NULL,
    expires_at TEXT NOT NULL,
    revoked_at TEXT
);

CREATE TABLE mcp_tools (
    scope_id INTEGER NOT NULL REFERENCES scopes (id) ON DELETE CASCADE,
    name TEXT NOT NULL,
    action_type TEXT NOT NULL,
    pin TEXT,
    definition TEXT,
    PRIMARY KEY (scope_id, name)
);

-- Access: 0 allow, 1 ask, 2 deny, 3 ask unless auto mode.
-- A personal rule has a username and belongs to the instance's namespace.
CREATE TABLE ai_tool_rules (
    id INTEGER PRIMARY KEY,
    namespace_id INTEGER NOT NULL REFERENCES scopes (id) ON DELETE CASCADE,
    project_id INTEGER REFERENCES scopes (id) ON DELETE CASCADE,
    username TEXT REFERENCES users (username) ON DELETE CASCADE,
    rule_id TEXT NOT NULL,
    target_kind TEXT NOT NULL,
    tool_name TEXT NOT NULL,
    tool_source TEXT,
    tool_arguments TEXT,
    web_access SMALLINT CHECK (web_access BETWEEN 0 AND 3),
    local_access SMALLINT CHECK (local_access BETWEEN 0 AND 3),
    background_access SMALLINT CHECK (background_access BETWEEN 0 AND 3),
    reason TEXT,
    audit_only BOOLEAN NOT NULL DEFAULT FALSE,
    expires_at TEXT,
    created_at TEXT NOT NULL DEFAULT CURRENT_TIMESTAMP,
    updated_at TEXT NOT NULL DEFAULT CURRENT_TIMESTAMP,
    CHECK (COALESCE(web_access, local_access, background_access) IS NOT NULL)
);
-- Nulls count as equal.
CREATE UNIQUE INDEX ai_tool_rules_identity
    ON ai_tool_rules (namespace_id, COALESCE(project_id, 0), COALESCE(username, ''), rule_id);
CREATE INDEX ai_tool_rules_project ON ai_tool_rules (project_id);

-- The record names scopes and users by text, so that it outlives them.
CREATE TABLE audit_events (
    id INTEGER PRIMARY KEY,
    created_at TEXT NOT NULL,
    revision INTEGER NOT NULL,
    actor TEXT NOT NULL,
    action TEXT NOT NULL,
    scope TEXT NOT NULL,
    subject TEXT NOT NULL,
    before_value TEXT,
    after_value TEXT
);
CREATE INDEX audit_events_scope ON audit_events (scope, id);

CREATE TABLE sessions (
    id TEXT PRIMARY KEY,
    username TEXT NOT NULL,
    scope TEXT NOT NULL,
    surface TEXT NOT NULL,
    mode TEXT NOT NULL,
    privileges TEXT,
    unprompted TEXT,
    agent TEXT,
    created_at TEXT NOT NULL,
    expires_at TEXT NOT NULL,
    -- JSON: digests and patterns, never arguments.
    approvals TEXT,
    version INTEGER NOT NULL
);

-- `details` is JSON. `recorded_call` is null unless an Owner turned on record_arguments.
CREATE TABLE receipts (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    receipt_id TEXT NOT NULL UNIQUE,
    created_at TEXT NOT NULL,
    revision INTEGER NOT NULL,
    session_id TEXT NOT NULL,
    username TEXT NOT NULL,
    scope TEXT NOT NULL,
    tool TEXT NOT NULL,
    verdict TEXT NOT NULL,
    basis TEXT NOT NULL,
    details TEXT NOT NULL,
    recorded_call TEXT
);
CREATE INDEX receipts_scope ON receipts (scope, id);

-- Receipts counted by day for their scope and each above it.
-- A total has an empty subject.
CREATE TABLE receipt_counts (
    scope TEXT NOT NULL,
    is_total BOOLEAN NOT NULL,
    day INTEGER NOT NULL,
    outcome TEXT NOT NULL,
    subject TEXT NOT NULL,
    calls INTEGER NOT NULL,
    PRIMARY KEY (scope, is_total, day, outcome, subject)
);

-- At most one row: how far receipt_counts reaches.
CREATE TABLE counted (
    id INTEGER PRIMARY KEY CHECK (id = 1),
    last_receipt INTEGER NOT NULL
);

-- Erasures of recorded calls that are under way. Receipts from `below` up have been done.
CREATE TABLE erasures (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    scope TEXT NOT NULL,
    since INTEGER NOT NULL,
    until_at TEXT NOT NULL,
    username TEXT,
    below INTEGER NOT NULL
);

-- Signed statements of how far the hash chains of audit_events and receipts reach.
CREATE TABLE checkpoints (
    number INTEGER PRIMARY KEY,
    created_at TEXT NOT NULL,
    last_receipt INTEGER NOT NULL,
    signed TEXT NOT NULL
);
CREATE INDEX checkpoints_time ON checkpoints (created_at, number);

-- Only pending requests. The call is encrypted under a key that is kept outside the database.
CREATE TABLE approval_requests (
    id TEXT PRIMARY KEY,
    session_id TEXT NOT NULL,
    username TEXT NOT NULL,
    scope TEXT NOT NULL,
    created_at TEXT NOT NULL,
    expires_at TEXT NOT NULL,
    sealed_call TEXT NOT NULL
);
CREATE INDEX approval_requests_user ON approval_requests (username, id);

-- What MCP proxies have reported, for review. It decides nothing, and is safe to empty.
CREATE TABLE mcp_sightings (
    id INTEGER PRIMARY KEY,
    username TEXT NOT NULL,
    scope TEXT NOT NULL,
    tool TEXT NOT NULL,
    digest TEXT NOT NULL,
    definition TEXT NOT NULL,
    revision INTEGER NOT NULL,
    seen_at TEXT NOT NULL,
    UNIQUE (username, scope, tool, digest)
);
CREATE INDEX mcp_sightings_tool ON mcp_sightings (tool);
