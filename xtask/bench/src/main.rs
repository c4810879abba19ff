//! Benchmarks. Each prints a Markdown table; `docs/performance.md` gives the method.

mod client;
mod measure;
mod organisation;
mod rules_service;
mod server;

use anyhow::{Result, ensure};

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

const NAMES: [&str; 1] = ["rules"];

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<()> {
    let chosen: Vec<String> = std::env::args().skip(1).collect();
    ensure!(chosen.iter().all(|name| NAMES.contains(&name.as_str())), "choose from {NAMES:?}");
    let wanted = |name: &str| chosen.is_empty() || chosen.iter().any(|chosen| chosen == name);
    if wanted("rules") {
        rules_service::run().await?;
    }
    Ok(())
}
