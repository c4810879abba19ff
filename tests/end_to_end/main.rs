#![allow(clippy::unwrap_used, clippy::indexing_slicing, clippy::panic)]

mod administration;
mod approvals;
mod cases;
mod check;
mod decisions;
mod input_limits;
mod permissions;
mod server;
mod sessions;
mod start_up;
mod stores;
mod tool_rules;
