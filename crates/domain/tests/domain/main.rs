#![allow(clippy::unwrap_used, clippy::indexing_slicing, clippy::panic)]

mod auto_mode;
mod calls;
mod editing;
mod generated;
mod lists;
mod plans;
mod real_bash;
mod resolution;
mod support;
