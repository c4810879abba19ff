//! Each command, as a whole process. They run in order, and later ones read what earlier ones print.

use std::fs::File;
use std::process::Command;
use std::time::Instant;

use anyhow::{Result, ensure};
use toolgate_workload::measure::{heading, median, micros_since, row};
use toolgate_workload::organisation::PERSONAL_TOKEN;

use super::Size;
use crate::server::executable;

/// A command, how often it can be repeated, and the file that its output goes to.
const COMMANDS: [(&str, usize, &str); 28] = [
    ("export acme", 3, "acme.toml"),
    ("check --policy acme.toml -- ls", 3, "out"),
    ("test draft.toml projects", 3, "out"),
    ("plan draft.toml projects", 3, "out"),
    ("replay draft.toml --days 100", 1, "out"),
    ("report --scope acme --days 100", 1, "out"),
    ("apply --yes draft.toml", 1, "out"),
    ("history acme", 3, "out"),
    ("rollback --yes acme 1", 1, "out"),
    ("backstop acme.toml", 3, "claude.json"),
    ("import claude.json --scope acme", 3, "out"),
    ("preset starter", 3, "out"),
    ("schema", 3, "out"),
    ("login --scope acme", 3, "out"),
    ("install claude", 1, "out"),
    ("doctor", 3, "out"),
    ("uninstall claude", 1, "out"),
    ("approvals", 3, "out"),
    ("tools", 3, "out"),
    ("tools register --yes --server seen", 1, "out"),
    ("logout", 1, "out"),
    ("audit export", 1, "audit.jsonl"),
    ("audit verify audit.jsonl", 1, "out"),
    ("backup backup.jsonl", 1, "out"),
    ("restore backup.jsonl --database sqlite:restored.db", 1, "out"),
    ("erase --yes acme", 1, "out"),
    ("admin-token", 3, "out"),
    ("rotate-key", 1, "out"),
];

fn time(Size { server, .. }: &Size, line: &str, output: &str) -> Result<f64> {
    let (folder, mut command) = (server.folder.path(), Command::new(executable("toolgate")?));
    command.env_clear().env("HOME", folder).env("TOOLGATE_DATA_DIR", folder).current_dir(folder);
    command
        .env("TOOLGATE_URL", format!("http://{}", server.address))
        .env("TOOLGATE_TOKEN", PERSONAL_TOKEN);
    command.args(line.split(' ')).stdout(File::create(folder.join(output))?);
    let (started, done) = (Instant::now(), command.output()?);
    let micros = micros_since(started);
    ensure!(
        done.status.success(),
        "{line}: {}{:.2000}",
        String::from_utf8_lossy(&done.stderr),
        std::fs::read_to_string(folder.join(output))?
    );
    if output == "acme.toml" {
        // One rule in a hundred is tightened, and there is a case to test.
        let exported = std::fs::read_to_string(folder.join(output))?;
        let draft = exported.replace("00 ...\"", "00 --dry-run ...\"")
            + "\n[[test]]\ncommand = \"cat secret8/key\"\nexpect = \"deny\"\n";
        std::fs::write(folder.join("draft.toml"), draft)?;
    }
    Ok(micros)
}

pub async fn run([usual, large]: &[Size; 2]) -> Result<()> {
    heading("Usual", "Ten times");
    for (line, runs, output) in COMMANDS {
        let middle =
            |size| (0..runs).map(|_| time(size, line, output)).collect::<Result<_>>().map(median);
        let words: Vec<_> = line
            .split(' ')
            .take(if line.starts_with("audit") || line.starts_with("tools") { 2 } else { 1 })
            .collect();
        row(&format!("`{}`", words.join(" ")), [middle(usual)?, middle(large)?]);
    }
    Ok(())
}
