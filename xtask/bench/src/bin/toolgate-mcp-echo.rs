//! An MCP server that answers each call with as many bytes as its first argument says.

use std::io::Write;

fn main() -> anyhow::Result<()> {
    let text = "x".repeat(std::env::args().nth(1).unwrap_or_default().parse()?);
    for line in std::io::stdin().lines() {
        let id = line?.parse::<serde_json::Value>()?.get("id").cloned().unwrap_or_default();
        let answer = format!(
            r#"{{"jsonrpc":"2.0","id":{id},"result":{{"content":[{{"type":"text","text":"{text}"}}]}}}}"#
        );
        std::io::stdout().write_all((answer + "\n").as_bytes())?;
    }
    Ok(())
}
