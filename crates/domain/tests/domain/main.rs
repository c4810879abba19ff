#![allow(clippy::unwrap_used, clippy::indexing_slicing, clippy::panic)]

mod auto_mode;
mod editing;
mod generated;
mod lists;
mod resolution;
mod support;
