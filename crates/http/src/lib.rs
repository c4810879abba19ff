//! What every transport needs: the listener, authentication, bounded bodies and problem documents.

mod bodies;
mod connections;
mod extract;
mod listen;
mod observe;
mod problem;
mod tls;

pub use extract::{Authenticated, Peer, read_bytes, read_json};
pub use listen::serve;
pub use problem::Problem;
pub use tls::{Tls, TlsError};
