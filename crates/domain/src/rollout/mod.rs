//! What a change to policy would do, and what earlier ones did.

mod comparison;
mod example;
mod history;
mod preview;
mod replay;
mod warnings;

pub use history::{Edit, Revised};
pub use preview::{Preview, Shift};
pub use replay::{Group, Groups, Replay, Replayer};
pub use warnings::Warning;
