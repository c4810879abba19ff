#![doc = include_str!("../README.md")]

mod access;
mod activity;
mod approval;
mod audit;
mod authority;
mod bearing;
mod bundle;
mod call;
pub mod catalogue;
mod chain;
mod change;
mod claims;
mod decision;
mod digest;
mod document;
mod error;
mod export;
mod identity;
mod judge;
mod layer;
pub mod limits;
mod lists;
mod mcp;
mod names;
mod overview;
mod path;
mod plan;
mod policy;
mod privilege;
mod receipt;
mod recorded;
mod request;
mod resolve;
mod rollout;
mod rule;
mod rule_draft;
mod rule_set;
mod secrets;
mod session;
mod settings;
mod split;
mod world;

pub use access::{Access, Accesses, Basis, Surface, Verdict};
pub use activity::{Activity, CountKey, Outcome, Tally, day_of};
pub use approval::{
    Answer, Approval, ApprovalRequest, Approvals, Approved, RequestState, RequestStatus,
};
pub use audit::{AuditEvent, AuditReach};
pub use authority::Actor;
pub use bundle::Relevance;
pub use call::{Call, StrictJson};
pub use catalogue::{ActionType, Tool, ToolSource};
pub use chain::{Chain, Checkpoint, Expired, Link, LogRow};
pub use change::Change;
pub use claims::Claims;
pub use decision::{DecidingRule, Decision};
pub use digest::Digest;
pub use document::{PolicyDocument, Source};
pub use error::{Invalid, Refusal, parse_choice, visible};
pub use export::{CheckpointLine, ExportLine, RecordLine, StartLine};
pub use identity::{AgentGrant, Credential, Role, User};
pub use judge::{JudgedPart, Judgement};
pub use layer::{Holder, Layer};
pub use lists::{ListStatus, ToolLists};
pub use mcp::{Definition, Registration, ReviewStatus, SeenTool, Sighting, ToolReview};
pub use names::{ToolName, Username, check_text, parse_server};
pub use overview::{SurfaceOverview, ToolFilter, ToolOverview};
pub use path::{ScopeKind, ScopePath};
pub use plan::{AccessEdit, Identity, Overwrite, Plan, Planned, RoleMapping, TokenRequest};
pub use policy::Policy;
pub use privilege::{GroupSet, PrivilegeGroup};
pub use receipt::{Observation, Origin, Receipt, ReceiptDetails, Report};
pub use request::{ClientRequest, Context, Mode};
pub use resolve::{Cause, RuleRef, Ruling};
pub use rollout::{Edit, Group, Groups, Preview, Replay, Replayer, Revised, Shift, Warning};
pub use rule::{Rule, RuleId, Target};
pub use rule_draft::{Fault, RuleDraft};
pub use rule_set::RuleSet;
pub use session::{Capability, Grant, Session};
pub use settings::{EffectiveSettings, SettingKey, Settings, Sourced, ToolApproval};
pub use split::SplitCall;
pub use toolgate_matcher::{self as matcher, Kind};
pub use world::{Account, Scope, World};

/// A moment, in UTC. Stores keep milliseconds.
pub type Timestamp = chrono::DateTime<chrono::Utc>;

/// Counts committed changes to an instance.
pub type Revision = i64;
