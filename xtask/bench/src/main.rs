//! Benchmarks. Each prints a Markdown table; `docs/performance.md` gives the method.

mod beside_opa;
mod client;
mod graphql;
mod growth;
mod hook;
mod lines;
mod mcp;
mod opa;
mod server;
mod soak;

use anyhow::{Result, bail};

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<()> {
    for name in std::env::args().skip(1) {
        match name.as_str() {
            "opa" => beside_opa::run().await,
            "graphql" => graphql::run().await,
            "hook" => hook::run().await,
            "lines" => lines::run().await,
            "mcp" => mcp::run().await,
            "growth" => growth::run().await,
            "soak" => soak::run().await,
            _ => bail!("there is no benchmark {name:?}"),
        }?;
    }
    Ok(())
}
