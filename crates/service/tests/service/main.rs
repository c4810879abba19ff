#![allow(clippy::unwrap_used, clippy::indexing_slicing, clippy::panic)]

mod audit;
mod counting;
mod outages;
mod replicas;
mod support;
