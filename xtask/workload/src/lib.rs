//! What the benchmarks share: seeded policy and calls, the same as data for the peers, and timing.

pub mod encoding;
pub mod measure;
pub mod organisation;
pub mod patterns;
