//! Benchmarks. Each prints a Markdown table; `docs/performance.md` gives the method.

mod client;
mod console;
mod decisions;
mod hook;
mod mcp;
mod measure;
mod organisation;
mod rollout;
mod rules_service;
mod server;
mod workload;

use anyhow::{Result, ensure};

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

const NAMES: [&str; 6] = ["rules", "decisions", "hook", "mcp", "console", "rollout"];

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<()> {
    let chosen: Vec<String> = std::env::args().skip(1).collect();
    ensure!(chosen.iter().all(|name| NAMES.contains(&name.as_str())), "choose from {NAMES:?}");
    let wanted = |name: &str| chosen.is_empty() || chosen.iter().any(|chosen| chosen == name);
    if wanted("rules") {
        rules_service::run().await?;
    }
    if wanted("hook") {
        hook::run().await?;
    }
    if wanted("mcp") {
        mcp::run().await?;
    }
    if wanted("console") {
        console::run().await?;
    }
    if wanted("rollout") {
        rollout::run().await?;
    }
    if wanted("decisions") {
        decisions::run().await?;
    }
    Ok(())
}
