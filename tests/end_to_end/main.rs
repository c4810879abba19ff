#![allow(clippy::unwrap_used, clippy::indexing_slicing, clippy::panic)]

mod administration;
mod approvals;
mod browser;
mod cases;
mod check;
mod console;
mod decisions;
mod hook;
mod hook_faults;
mod input_limits;
mod install;
mod laptop;
mod mcp;
mod mcp_client;
mod mcp_faults;
mod mcp_peers;
mod permissions;
mod policy_tools;
mod rollout;
mod server;
mod sessions;
mod sign_in;
mod start_up;
mod starter;
mod stores;
mod tool_rules;
