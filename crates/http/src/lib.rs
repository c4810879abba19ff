//! What every transport needs: the listener, authentication, bounded bodies and problem documents.

mod extract;
mod listen;
mod problem;

pub use extract::{Authenticated, read_bytes, read_json};
pub use listen::serve;
pub use problem::Problem;
